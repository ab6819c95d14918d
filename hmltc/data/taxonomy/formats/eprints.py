"""EPrints' subjects: lines of `key:title:parents:depositable`, or `subjects.xml`."""

import re
from collections.abc import Iterable

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.text import text_lines
from hmltc.data.files.xml import Element, first_names, read_elements
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder
from hmltc.data.taxonomy.formats.elements import text_at, texts_at
from hmltc.data.taxonomy.formats.languages import rank_languages
from hmltc.data.taxonomy.names import one_line
from hmltc.data.taxonomy.tree import Taxonomy, Topic

_ROOT = "ROOT"
_SUBJECT = re.compile(r"([^:\s,;]+) ?:(.*):([^:]*): ?(?:[01]|true|false)", re.IGNORECASE)


def is_eprints_list(head: str) -> bool:
    lines = [line for line in map(one_line, head.splitlines()) if _is_content(line)]
    subjects = [subject for line in lines if (subject := _SUBJECT.fullmatch(line))]
    keys = {_ROOT, *(subject[1] for subject in subjects)}
    return 2 * len(subjects) > len(lines) and any(subject[3].strip() in keys for subject in subjects)


def is_eprints_xml(head: str) -> bool:
    names = first_names(head)
    return names[:2] == ["subjects", "subject"] and "subjectid" in names


def read_eprints_list(file: Location, language: str | None) -> Taxonomy:
    builder = TaxonomyBuilder(file)
    for number, line in enumerate(map(one_line, text_lines(file)), 1):
        if not _is_content(line):
            continue
        if not (subject := _SUBJECT.fullmatch(line)):
            raise InputError(
                f"{file}, line {number}: {line[:120]!r} is not an EPrints subject, as the other lines are. "
                "Write key:title:parents:1, or start a comment with #."
            )
        key, title, parents = subject.groups()
        builder.add(_topic(key, [title.strip()], map(str.strip, parents.split(","))), number)
    return builder.build()


def read_eprints_xml(file: Location, language: str | None) -> Taxonomy:
    subjects = []
    for line, subject in read_elements(file, lambda path: path[1:] == ["subject"]):
        if not (key := text_at(subject, "subjectid")):
            raise InputError(f"{file}, line {line}: the subject has no subjectid.")
        subjects.append((line, key, _titles(subject), texts_at(subject, "parents/item")))
    ranks = rank_languages(file, (tag for _, _, titles, _ in subjects for tag in titles), language)
    builder = TaxonomyBuilder(file)
    for line, key, titles, parents in subjects:
        builder.add(
            _topic(key, [titles[tag] for tag in sorted(titles, key=ranks.__getitem__)], parents), line
        )
    return builder.build()


def _is_content(line: str) -> bool:
    return bool(line) and not line.startswith("#")


def _titles(subject: Element) -> dict[str, str]:
    """By language."""
    items = subject.findall("name/item") or [subject]
    return {text_at(item, "lang").lower(): title for item in items if (title := text_at(item, "name"))}


def _topic(key: str, titles: list[str], parents: Iterable[str]) -> Topic:
    """A title often starts with the key, as in `QC Physics`, and then the rest of it is a name too."""
    return Topic(
        id=key,
        name=titles[0] if titles else "",
        parents=tuple(parent for parent in parents if parent not in ("", _ROOT)),
        other_names=(*titles[1:], *(title.removeprefix(f"{key} ") for title in titles if title)),
    )
