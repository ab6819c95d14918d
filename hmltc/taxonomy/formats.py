"""Finding a taxonomy's format from its content."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from hmltc.errors import InputError
from hmltc.files.text import head_text
from hmltc.files.workbook import ZIP_MARK
from hmltc.storage import Location, PathLike
from hmltc.taxonomy.draft import Draft
from hmltc.taxonomy.levels import read_levels
from hmltc.taxonomy.links import read_links
from hmltc.taxonomy.paths import is_path_list, read_path_list, read_paths
from hmltc.taxonomy.skos import read_skos
from hmltc.taxonomy.stored import read_stored, stored_file
from hmltc.taxonomy.table import Table
from hmltc.taxonomy.tree import Taxonomy

_XML = re.compile(r"<[?!]|<[\w.:-]+(?:\s+[\w.:-]+\s*=|\s*>\s*<[\w.:-]+[\s>])")
_JSON = re.compile(r"""\{\s*["}]|\[\s*[\[{\]]""")
_JSON_LD = re.compile(r'"@(?:context|graph|id|type)"\s*:')
_TURTLE = re.compile(
    r"(?:#[^\r\n]*+\s*+)*+(?:@prefix\b|@base\b|prefix\s+[\w.-]*:|base\s*<|(?:<[^<>\n]*>|_:\S+)\s+(?:a\s+<|<[^<>\s]*>\s*[<\"_]))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Format:
    name: str
    fits: Callable[[str], object]  # given the start of the file
    read: Callable[[Location, str | None], Taxonomy]  # given the file and a language


def _read_table(file: Location, language: str | None) -> Taxonomy:
    table, draft = Table.read(file, language), Draft(file)
    if table.headings.levels:
        read_levels(table, draft)
    elif table.has("path") and not table.has("parent"):
        read_paths(table, draft)
    else:
        read_links(table, draft)
    return draft.finish()


_TABLE = Format("table", lambda head: True, _read_table)
FORMATS = (  # The first that fits is taken.
    Format("SKOS in Turtle or N-Triples", _TURTLE.match, partial(read_skos, "Turtle")),
    Format("SKOS in RDF/XML", _XML.match, partial(read_skos, "RDF/XML")),
    Format(
        "SKOS in JSON-LD",
        lambda head: _JSON.match(head) and _JSON_LD.search(head),
        partial(read_skos, "JSON-LD"),
    ),
    Format("hmltc's JSON", _JSON.match, read_stored),
    Format("list of paths", is_path_list, read_path_list),
    _TABLE,
)


def find_format(path: PathLike) -> tuple[Location, Format]:
    file = Location.of(path)
    if not file.exists():
        raise InputError(f"{file} does not exist.")
    if file.is_folder():
        file = stored_file(file)
    head = head_text(file).lstrip()
    if head.startswith(ZIP_MARK) or "\0" in head:
        return file, _TABLE
    return file, next(format_ for format_ in FORMATS if format_.fits(head))


def read_taxonomy(path: PathLike, language: str | None = None) -> Taxonomy:
    file, format_ = find_format(path)
    return format_.read(file, language)
