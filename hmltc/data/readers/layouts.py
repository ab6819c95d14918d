"""The columns or keys under which each known system exports a paper's fields."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from hmltc.data.metadata import journal_in
from hmltc.data.readers import quirks, values

# CSL's item types. The others, such as "book", are common words, and so are no evidence by themselves.
_CSL_TYPES = frozenset(
    (
        *("article-journal", "article-magazine", "article-newspaper", "paper-conference", "review-book"),
        *("entry-encyclopedia", "entry-dictionary", "post-weblog", "legal_case", "personal_communication"),
    )
)
_COMMON_CSL_TYPES = frozenset(
    (
        *("article", "book", "chapter", "dataset", "document", "manuscript", "report", "thesis", "webpage"),
        *("patent", "post", "review", "software", "speech", "standard"),
    )
)
ITEM_TYPES = _CSL_TYPES | _COMMON_CSL_TYPES | {"dois"}  # the values of `type` that tell a layout


def key_of(name: str) -> str:
    """A name without its letter case, its spacing, or DSpace's [language]."""
    return re.sub(r"\[[\w*-]*\]\s*$|[\s_\ufeff-]+", "", unicodedata.normalize("NFKC", name).lower())


@dataclass(frozen=True)
class Layout:
    """Names are written as `key_of` gives them, or as JSON has them if they lead into an object.

    The first with a value is used; a + takes them all. For an optional field, the names of `PLAIN` count too.
    """

    name: str
    marks: tuple[str, ...]  # A file has this layout if it has every name in one of these.
    fields: Mapping[str, str]
    converters: Mapping[str, values.Converter] = field(default_factory=dict)  # by name, if not the field's
    split: values.Split | None = None  # how a cell holds a list, if not with semicolons
    # Like `marks`, but any file may have these names. It is read in the same way, and called plain.
    resemblances: tuple[str, ...] = ()
    local_id: str | None = None  # the name of a key that is unique only within a file
    doi: str = "doi"
    alternatives: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # per field, for the notes
    has_keywords_from_labels: bool = False  # If so, a model that read both would learn to copy.


def _datacite(prefix: str, marks: tuple[str, ...]) -> Layout:
    return Layout(
        "DataCite",
        marks,
        {
            "id": f"id {prefix}doi",
            "title": f"{prefix}titles",
            "abstract": f"{prefix}descriptions",
            "keywords": f"{prefix}subjects",
            "authors": f"{prefix}creators",
            "venue": f"{prefix}container",
            "publisher": f"{prefix}publisher",
            "year": f"{prefix}publicationYear",
        },
        {f"{prefix}titles": quirks.datacite_titles, f"{prefix}descriptions": quirks.datacite_abstracts},
        doi="id" if prefix else "doi",
    )


SCOPUS = Layout(
    "Scopus",
    ("eid title",),
    {"id": "eid doi", "title": "title", "abstract": "abstract", "keywords": "authorkeywords"},
    {"eid": quirks.scopus_id},
    resemblances=("sourcetitle title authorkeywords",),
)
WOS_TAGS = Layout(
    "Web of Science",
    ("ti ut", "pt ti"),
    {
        "id": "ut di",
        "title": "ti",
        "abstract": "ab",
        "keywords": "de",
        "labels": "wc",
        "authors": "af au",
        "venue": "so se",
        "publisher": "pu",
    },
    doi="di",
    alternatives={"labels": ("SC", "ID")},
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
        "deleted": "deleted isdeleted tombstone istombstone",
        "authors": "authorfullnames authors author author/s author(s) creators creator authornames authorstring",
        "venue": "venue journal journaltitle journalname journal/book sourcetitle containertitle "
        "conference booktitle series",
        "publisher": "publisher publishername",
        "year": "year publicationyear pubyear py dc.date.issued dcterms.issued issued published "
        "publicationdate pubdate datepublished versions.created date dc.date",
        "body": "body fulltext bodytext",
    },
)
CLASS_COLUMNS = {  # in any layout, with the scheme of each; an entry of `classes` names its own
    "classes": "",
    "dewey": "ddc",
    "mscclass": "msc",
    "acmclass": "acm",
    **{scheme: scheme for scheme in ("ddc", "udc", "lcc", "rvk", "bk", "msc", "jel", "pacs")},
    **{f"dc.subject.{scheme}": scheme for scheme in ("ddc", "udc", "lcc", "rvk", "msc", "jel", "pacs")},
}
HMLTC = Layout(
    "hmltc",
    ("id topic name path score model",),
    {"id": "id", "labels": "topic"},
    {"id": quirks.unguarded, "topic": quirks.exported_topic},
)
_CSL = Layout(
    "CSL",
    (),
    {
        "id": "id doi",
        "title": "title+subtitle",
        "abstract": "abstract",
        "keywords": "keywords keyword",
        "labels": "subject categories",
    },
    {"keyword": partial(values.entries, "keywords", values.at_semicolons_or_commas)},
    local_id="id",
)
_DATACITE_API = _datacite("attributes.", ())
_OPENALEX_SOURCE = {
    "venue": "primary_location.source.display_name host_venue.display_name",
    "publisher": "primary_location.source.host_organization_name host_venue.publisher",
}
_LAYOUTS = (
    HMLTC,
    Layout(
        "Lens",
        ("lensid",),
        {
            "id": "lensid doi",
            "title": "title",
            "abstract": "abstract",
            "keywords": "keywords",
            "labels": "fieldsofstudy",
        },
    ),
    Layout(
        "Dimensions",
        ("publicationid pubyear", "publicationid dimensionsurl", "publicationid rank title"),
        {
            "id": "publicationid doi",
            "title": "title",
            "abstract": "abstract",
            "labels": "fieldsofresearch(anzsrc2020) for(anzsrc)categories",
        },
    ),
    _datacite("", ("titles creators", "titles descriptions", "doi titles")),
    SCOPUS,
    WOS_TAGS,
    Layout(
        "Web of Science",
        ("ut(uniquewosid)",),
        {
            "id": "ut(uniquewosid) doi",
            "title": "articletitle",
            "abstract": "abstract",
            "keywords": "authorkeywords",
            "labels": "woscategories",
        },
        resemblances=("articletitle sourcetitle",),
    ),
    Layout(
        "IEEE Xplore",
        ("documenttitle pdflink", "documenttitle ieeeterms"),
        {
            "id": "doi pdflink",
            "title": "documenttitle",
            "abstract": "abstract",
            "keywords": "authorkeywords",
            "venue": "publicationtitle",
        },
    ),
    Layout(
        "Zotero",
        ("abstractnote", "key itemtype title"),
        {
            "id": "key doi",
            "title": "title",
            "abstract": "abstractnote",
            "keywords": "manualtags+automatictags",
            "venue": "publicationtitle conferencename",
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
            "authors": "dc.contributor.author dc.creator dcterms.creator",
            "venue": "dc.relation.journal dc.relation.ispartof dc.relation.ispartofseries dcterms.ispartof",
            "publisher": "dc.publisher dcterms.publisher",
        },
        {
            "id": quirks.dspace_id,
            "dc.title": quirks.dspace_title,
            "dc.description.abstract": quirks.dspace_abstract,
            "action": quirks.dspace_action,
            "dc.relation.ispartofseries": journal_in,
        },
        values.dspace_values,
    ),
    Layout(
        "SciHTC",
        ("id title subtitle abstract keywords category",),
        {
            "id": "id",
            "title": "title+subtitle",
            "abstract": "abstract",
            "keywords": "keywords",
            "labels": "category",
        },
        resemblances=("title subtitle category",),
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
            "authors": "authorsparsed",
            "venue": "journalref",
        },
        {"categories": partial(values.entries, "labels", str.split), "journalref": journal_in},
    ),
    Layout(
        "OpenAlex",  # as the website exports it: flattened, with bars between a list's entries
        ("id displayname primarytopic.id", "id displayname topics.id", "id displayname ids.openalex"),
        {
            "id": "id doi",
            "title": "title displayname",
            "abstract": "abstractinvertedindex abstract",
            "keywords": "keywords.displayname",
            "labels": "topics.id primarytopic.id",
            "authors": "authorships.author.displayname authorships.rawauthorname",
            **_OPENALEX_SOURCE,
        },
        split=values.at_bars,
        has_keywords_from_labels=True,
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
            "authors": "authorships",
            **_OPENALEX_SOURCE,
        },
        has_keywords_from_labels=True,
    ),
    Layout(
        "Crossref",
        ("doi isreferencedbycount", "doi member prefix", "doi member containertitle"),
        {
            "id": "id doi",
            "title": "title+subtitle",
            "abstract": "abstract",
            "keywords": "keywords",
            "labels": "subject",
        },
        resemblances=("doi containertitle", "doi member", "doi title subtitle", "doi title subject"),
    ),
    Layout(
        "Semantic Scholar",
        ("corpusid", "magfieldofstudy", "paperid fieldsofstudy", "s2fieldsofstudy", "paperabstract"),
        {
            "id": "paperid id corpusid",
            "title": "title",
            "abstract": "abstract paperabstract",
            "keywords": "keywords",
            "labels": "fieldsofstudy magfieldofstudy s2fieldsofstudy",
        },
        resemblances=("fieldsofstudy",),
    ),
)
ANNIF = Layout("Annif", (), {"id": "documentid id", "title": "text", "labels": "subjecturis"})


def layout_of(keys: Collection[str], item_type: str | None = None) -> Layout:
    """The layout of a table with these keys, or of a JSON object whose `type` is one of `ITEM_TYPES`."""

    def has(marks: tuple[str, ...]) -> bool:
        return any(all(key in keys for key in mark.split()) for mark in marks)

    for layout in _LAYOUTS:
        if has(layout.marks):
            return layout
    if item_type == "dois" and "attributes" in keys:
        return _DATACITE_API
    if item_type in _CSL_TYPES and "id" in keys:
        return _CSL
    if item_type in _COMMON_CSL_TYPES and has(("id issued", "id containertitle", "id citationkey")):
        return _CSL
    for layout in _LAYOUTS:
        if has(layout.resemblances):
            return replace(layout, name=PLAIN.name)
    return ANNIF if has(("subjecturis text",)) and "title" not in keys else PLAIN
