"""Ontologies in the OBO flat file format, 1.2 and 1.4."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.text import text_lines
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder
from hmltc.data.taxonomy.names import clean_cell
from hmltc.data.taxonomy.tree import Taxonomy, Topic

_START = re.compile(r"\Aformat-version: *\d|^\[Term\][ \t]*\n\s*[a-z_]+:", re.MULTILINE)
_STANZA = re.compile(r"\[(\w+)\]\s*(?:!.*)?")
# The closing quote is optional, since obonet cuts a line at a " !" even between quotes.
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"?\s*(\w*)')
_ESCAPE = re.compile(r"\\(.)")
_PART_OF = ("part_of", "BFO:0000050")
_SYNONYM_TAGS = ("synonym", "exact_synonym", "narrow_synonym", "related_synonym")


class _Stanza(NamedTuple):
    line: int
    kind: str  # empty for the file's header
    tags: list[str]


def is_obo(head: str) -> bool:
    return bool(_START.search(head))


def read_obo(file: Location, language: str | None) -> Taxonomy:
    # obonet's reader of whole files gives no lines, and loses the tags after a blank line in a stanza.
    from obonet.read import parse_stanza, term_tag_singularity

    builder = TaxonomyBuilder(file)
    for stanza in _stanzas(file):
        if stanza.kind != "Term":
            continue
        term = parse_stanza(stanza.tags, term_tag_singularity)
        if not term.get("id"):
            raise InputError(f"{file}, line {stanza.line}: the term has no id.")
        builder.add(_topic(term), stanza.line)
        if term.get("is_obsolete") == "true":
            builder.retire(term["id"], term.get("replaced_by", ()))
    # Links of the kind part_of may make a cycle.
    return builder.build(break_cycles=True)


def _stanzas(file: Location) -> Iterator[_Stanza]:
    stanza = _Stanza(1, "", [])
    for number, line in enumerate(map(clean_cell, text_lines(file)), 1):
        if not line or line.startswith("!"):
            continue
        if start := _STANZA.fullmatch(line):
            yield stanza
            stanza = _Stanza(number, start[1], [])
        elif line.find(":") > 0:
            stanza.tags.append(line)
        elif stanza.kind:
            raise InputError(
                f"{file}, line {number}: {line[:120]!r} is not an OBO line of the form tag: value."
            )
    yield stanza


def _topic(term: dict[str, Any]) -> Topic:
    relationships = [value.split() for value in term.get("relationship", ())]
    wholes = [words[1] for words in relationships if len(words) > 1 and words[0] in _PART_OF]
    synonyms = [_quoted(value) for tag in _SYNONYM_TAGS for value in term.get(tag, ())]
    return Topic(
        id=term["id"],
        name=_unescaped(term.get("name", "")),
        parents=(*filter(None, term.get("is_a", ())), *wholes),
        description=_quoted(term.get("def", ""))[0],
        other_names=tuple(text for text, scope in synonyms if text and scope != "BROAD"),
        other_ids=tuple(filter(None, term.get("alt_id", ()))),
    )


def _quoted(value: str) -> tuple[str, str]:
    """The text in quotes, and the word after it."""
    found = _QUOTED.match(value)
    return (_unescaped(found[1]), found[2]) if found else (_unescaped(value), "")


def _unescaped(text: str) -> str:
    return " ".join(_ESCAPE.sub(lambda escape: " " if escape[1] in "ntW" else escape[1], text).split())
