"""Converters for the values that one system writes in a way of its own."""

from collections.abc import Mapping
from typing import Any

from hmltc.data.files.formulas import unguard_formula
from hmltc.data.readers import values
from hmltc.data.readers.translations import Translations


def dspace_title(cell: Any) -> str | None:
    return _dspace_texts(cell)[0]


def dspace_abstract(cell: Any) -> str:
    return " ".join(_dspace_texts(cell))


def _dspace_texts(cell: Any) -> list[str]:
    found = values.prose(cell)
    if isinstance(found, Mapping):
        found = next(iter(found.values()), None)
    return values.dspace_values(found or "")


def dspace_id(cell: Any) -> str | None:
    return None if cell == "+" else values.code(cell)  # A plus asks DSpace for a new item.


def dspace_action(cell: Any) -> bool:
    return str(cell).strip().lower() in ("expunge", "withdraw")


def scopus_id(cell: Any) -> str | None:
    if cell == "Scopus":
        raise ValueError("is 'Scopus', so the row's cells have slipped from under their headings")
    return values.code(cell)


def datacite_titles(titles: Any) -> str | Translations | None:
    """The main title has no `titleType`. A subtitle is no title by itself."""
    if isinstance(titles, list):
        titles = sorted(titles, key=lambda title: isinstance(title, dict) and bool(title.get("titleType")))
    return values.prose(titles)


def datacite_abstracts(descriptions: Any) -> str | Translations | None:
    """Descriptions also hold methods, tables of contents and series. Some repositories file all as Other."""
    if not isinstance(descriptions, list):
        return values.prose(descriptions)
    described = [entry for entry in descriptions if isinstance(entry, dict) and "description" in entry]
    for kind in ("Abstract", None, "Other"):
        if found := [entry for entry in described if entry.get("descriptionType") == kind]:
            return values.sections(found)
    return None


def unguarded(cell: Any) -> str | None:
    """hmltc's CSV export puts an apostrophe before what a spreadsheet would run as a formula."""
    found = values.code(cell)
    return found and unguard_formula(found)


def exported_topic(cell: Any) -> list[str]:
    topic = unguarded(cell)
    return [topic] if topic else []
