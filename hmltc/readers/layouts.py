"""The columns or keys under which each known system exports a paper's fields."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from hmltc.readers import values


def key_of(name: str) -> str:
    """A name without its letter case, its spacing, or DSpace's [language]."""
    return re.sub(r"\[[\w*-]*\]\s*$|[\s_\ufeff-]+", "", name.lower())


@dataclass(frozen=True)
class Layout:
    """Names are written as `key_of` gives them. The first with a value is used; a + takes them all."""

    name: str
    marks: tuple[str, ...]  # A file has this layout if it has every name in one of these.
    fields: Mapping[str, str]
    converters: Mapping[str, values.Converter] = field(default_factory=dict)  # by name, if not the field's
    split: values.Split | None = None  # how a cell holds a list, if not with semicolons


def _dspace_title(cell: Any) -> str | None:
    return values.dspace_values(values.prose(cell) or "")[0]


def _dspace_abstract(cell: Any) -> str:
    return " ".join(values.dspace_values(values.prose(cell) or ""))


def _dspace_id(cell: Any) -> str | None:
    return None if cell == "+" else values.code(cell)  # A plus asks DSpace for a new item.


def _dspace_action(cell: Any) -> bool:
    return str(cell).strip().lower() in ("expunge", "withdraw")


def _scopus_id(cell: Any) -> str | None:
    if cell == "Scopus":
        raise ValueError("is 'Scopus', so the row's cells have slipped from under their headings")
    return values.code(cell)


SCOPUS = Layout(
    "Scopus",
    ("eid title", "sourcetitle title authorkeywords"),
    {"id": "eid doi", "title": "title", "abstract": "abstract", "keywords": "authorkeywords"},
    {"eid": _scopus_id},
)
WOS_TAGS = Layout(
    "Web of Science",
    ("ti ut", "pt ti"),
    {"id": "ut di", "title": "ti", "abstract": "ab", "keywords": "de", "labels": "wc"},
)
PLAIN = Layout(
    "plain",
    (),
    {
        "id": "id paperid documentid docid articleid recordid arxivid identifier pmid doi",
        "title": "title documenttitle articletitle papertitle metadata.title",
        "abstract": "abstract abstracttext summary text",
        "keywords": "keywords authorkeywords keyword",
        "labels": "labels label topics categories category subjecturis subjects",
        "deleted": "deleted",
    },
)
_LAYOUTS = (
    SCOPUS,
    WOS_TAGS,
    Layout(
        "Web of Science",
        ("ut(uniquewosid)", "articletitle sourcetitle"),
        {
            "id": "ut(uniquewosid) doi",
            "title": "articletitle",
            "abstract": "abstract",
            "keywords": "authorkeywords",
            "labels": "woscategories",
        },
    ),
    Layout(
        "IEEE Xplore",
        ("documenttitle pdflink", "documenttitle ieeeterms"),
        {"id": "doi pdflink", "title": "documenttitle", "abstract": "abstract", "keywords": "authorkeywords"},
    ),
    Layout(
        "Zotero",
        ("abstractnote", "key itemtype title"),
        {
            "id": "key doi",
            "title": "title",
            "abstract": "abstractnote",
            "keywords": "manualtags+automatictags",
        },
    ),
    Layout(
        "DSpace",
        ("dc.title", "dc.description.abstract", "dcterms.title", "id dc.subject"),
        {
            "id": "id dc.identifier.uri",
            "title": "dc.title dcterms.title",
            "abstract": "dc.description.abstract dcterms.abstract",
            "keywords": "dc.subject+dc.subject.other+dcterms.subject",
            "labels": "dc.subject.classification",
            "deleted": "action",
        },
        {
            "id": _dspace_id,
            "dc.title": _dspace_title,
            "dc.description.abstract": _dspace_abstract,
            "action": _dspace_action,
        },
        values.dspace_values,
    ),
    Layout(
        "SciHTC",
        ("title subtitle category",),
        {
            "id": "id",
            "title": "title+subtitle",
            "abstract": "abstract",
            "keywords": "keywords",
            "labels": "category",
        },
    ),
    Layout(
        "arXiv",
        ("id categories versions", "id categories submitter"),
        {
            "id": "id",
            "title": "title",
            "abstract": "abstract",
            "keywords": "keywords",
            "labels": "categories",
        },
        {"categories": partial(values.entries, "labels", str.split)},
    ),
    Layout(
        "OpenAlex",
        ("abstractinvertedindex", "id displayname publicationyear", "id primarytopic"),
        {
            "id": "id doi",
            "title": "title displayname",
            "abstract": "abstractinvertedindex abstract",
            "keywords": "keywords",
            "labels": "topics primarytopic",
        },
    ),
    Layout(
        "Crossref",
        (
            "doi containertitle",
            "doi isreferencedbycount",
            "doi member",
            "doi title subtitle",
            "doi title subject",
        ),
        {
            "id": "id doi",
            "title": "title+subtitle",
            "abstract": "abstract",
            "keywords": "keywords",
            "labels": "subject",
        },
    ),
    Layout(
        "Semantic Scholar",
        ("corpusid", "magfieldofstudy", "fieldsofstudy", "s2fieldsofstudy", "paperabstract"),
        {
            "id": "paperid id corpusid",
            "title": "title",
            "abstract": "abstract paperabstract",
            "keywords": "keywords",
            "labels": "fieldsofstudy magfieldofstudy s2fieldsofstudy",
        },
    ),
)
ANNIF = Layout("Annif", (), {"id": "documentid id", "title": "text", "labels": "subjecturis"})


def layout_of(keys: Collection[str]) -> Layout:
    for layout in _LAYOUTS:
        if any(all(key in keys for key in mark.split()) for mark in layout.marks):
            return layout
    return ANNIF if "subjecturis" in keys and "text" in keys and "title" not in keys else PLAIN
