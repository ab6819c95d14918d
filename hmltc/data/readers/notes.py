"""What a user should know of how a file was read: what was passed over or guessed, and how to change that."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from hmltc.data.files.source import head_bytes
from hmltc.data.files.text import detect_encoding, is_ascii
from hmltc.data.files.xml import declared_encoding
from hmltc.data.metadata import means_missing
from hmltc.data.paper_fields import LIST_FIELDS, OPTIONAL_FIELDS
from hmltc.data.papers import Papers
from hmltc.data.readers.base import (
    FIELDS,
    SURVEYED_RECORDS,
    Part,
    Record,
    Sampled,
    Source,
    Survey,
    about_some,
)
from hmltc.data.readers.formats import BINARY, FORMATS
from hmltc.data.readers.lookalikes import (
    could_hold,
    field_option,
    is_of_other_things,
    named_like,
    valued_like,
)

_MAX_FILES = 200  # Of more, this many are looked at, evenly spread.
_MAX_BYTES_SEARCHED = 256 << 20  # for a first accent, in all the files together
_FEW_PAPERS = 20  # So few may lack an abstract by chance, as in one night's file of a harvest.
_MAX_OPTIONS = 6
_MAX_NAMES = 20
_NEEDED = ("id", "title", "abstract", "labels")
_AS_A_FIELD = {
    "id": "an id",
    "title": "a title",
    "abstract": "an abstract",
    "keywords": "keywords",
    "labels": "labels",
    "authors": "authors",
    "venue": "a journal or series",
    "publisher": "a publisher",
    "body": "a full text",
}
_UNREAD_BODY_NOTE = (
    "this model does not read full texts. It takes the start of one only for a paper that has no abstract."
)
_UNFINISHED_NOTE = (
    "by its resumptionToken, the page before or after this one is missing. So it is no whole collection, and a paper "
    "that it lacks does not count as deleted. Fetch all of it with: hmltc harvest URL --out FOLDER"
)


def reading_notes(
    sources: Sequence[Source],
    fields: Collection[str] = FIELDS,
    found: Iterable[tuple[Source, Iterable[str]]] = (),
) -> list[str]:
    """Sentences for a command's summary, from the first records of each file. Files that are alike share one.

    Only the `fields` that the command uses are missed or suggested. `found` has what `record_notes` gave while the
    files were read through, since a fault may start after the first records.
    """
    tables = [source for source in sources if not FORMATS[source.format].is_document]
    surveyed = tables[:: max(1, math.ceil(len(tables) / _MAX_FILES))]
    bytes_left = _MAX_BYTES_SEARCHED
    expected = largest_has_abstracts(surveyed)
    notes = []
    for source in surveyed:
        bytes_left -= source.file.info().size or 0
        encoding = encoding_of(source, thorough=bytes_left >= 0)
        own = source_notes(source, survey_of(source), encoding, fields=fields, others_have_abstracts=expected)
        notes.append((source, own))
    if "body" not in fields:
        notes += [(source, [_UNREAD_BODY_NOTE]) for source in sources if FORMATS[source.format].is_document]
    notes += [(source, [_UNFINISHED_NOTE]) for source in sources if not source.is_whole]
    notes += [(source, _about(fields, about_some(sentences))) for source, sentences in found]
    return gathered(notes)


def largest_has_abstracts(sources: Sequence[Source]) -> bool:
    """If so, a small file beside it that has none is not worth a note."""
    tables = [source for source in sources if not FORMATS[source.format].is_document]
    if len(tables) < 2:
        return False
    largest = max(tables, key=lambda source: source.file.info().size or 0)
    return any(paper.record["abstract"] for paper in _with_clean_text(survey_of(largest).papers))


def _about(fields: Collection[str], remarks: Iterable[str]) -> list[str]:
    return [remark for remark in remarks if "labels" in fields or "labels" not in remark]


def gathered(notes: Sequence[tuple[Source, Sequence[str]]]) -> list[str]:
    """Each distinct note once, after the files that it is about."""
    files: dict[str, list[str]] = {}
    for source, sentences in notes:
        for sentence in sentences:
            files.setdefault(sentence, []).append(str(source.file))
    return [f"{_file_list(list(dict.fromkeys(names)))}: {sentence}" for sentence, names in files.items()]


def _file_list(names: Sequence[str]) -> str:
    return " and ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1:,} other files"


def survey_of(source: Source) -> Survey:
    format_ = FORMATS[source.format]
    if format_.survey:
        return format_.survey(source)
    records: list[Record] = []
    for batch in format_.read(Part(source)):
        records += batch.slice(0, SURVEYED_RECORDS - len(records)).to_pylist()
        if len(records) == SURVEYED_RECORDS:
            break
    papers = [record for record in records if not record["problem"] and not record["deleted"]]
    return Survey([Sampled(record, lambda name: []) for record in papers], format_.fields(source))


def encoding_of(source: Source, thorough: bool = True) -> str | None:
    """The encoding in which a file is read. Unless `thorough`, one that starts as ASCII is taken for UTF-8."""
    if source.format in BINARY:
        return None
    if source.options.encoding:
        return source.options.encoding
    if source.members:
        encodings = (detect_encoding(member) for member in source.members[:SURVEYED_RECORDS])
        return next((name for name in encodings if not name.startswith("utf")), "utf-8")
    if declared := declared_encoding(source.file):
        return declared
    return detect_encoding(source.file) if thorough or not is_ascii(head_bytes(source.file)) else "utf-8"


def source_notes(
    source: Source,
    survey: Survey,
    encoding: str | None,
    counts: Mapping[str, int] | None = None,
    fields: Collection[str] = FIELDS,
    *,
    others_have_abstracts: bool = False,
) -> list[str]:
    """The notes on one file, each the end of a sentence. `counts` are `inspect`'s, of the whole file."""
    notes = [] if source.is_whole else [_UNFINISHED_NOTE]
    if encoding and not source.options.encoding and not encoding.startswith("utf"):
        notes.append(
            f"not Unicode, and read as {encoding}. If its letters come out wrong, name the encoding with --encoding."
        )
    papers = _with_clean_text(survey.papers)
    if papers:
        notes += _missing_fields(source, papers, counts, others_have_abstracts)
        notes += _shared_ids(survey.papers)
        if "body" not in fields and any(paper.record["body"] for paper in papers):
            notes.append(_UNREAD_BODY_NOTE)
        notes += _unused_names(source, survey, papers, fields)
    return notes + _about(fields, survey.remarks)


def _with_clean_text(papers: Sequence[Sampled]) -> list[Sampled]:
    """A placeholder such as [No abstract available] is no abstract."""
    cleaned = Papers.from_dicts(paper.record for paper in papers)
    return [Sampled(record, paper.values) for record, paper in zip(cleaned, papers, strict=True)]


def _missing_fields(
    source: Source, papers: Sequence[Sampled], counts: Mapping[str, int] | None, others_have_abstracts: bool
) -> Iterator[str]:
    is_whole = counts is not None or len(papers) < SURVEYED_RECORDS / 2
    counts = counts or {
        "papers": len(papers),
        "made_id": sum(not paper.record["id"].strip() for paper in papers),
        "with_abstract": sum(bool(paper.record["abstract"]) for paper in papers),
        "with_body": sum(bool(paper.record["body"]) for paper in papers),
    }
    if counts["made_id"]:
        whose = "the papers'" if counts["made_id"] == counts["papers"] else "some papers'"
        yield f"{whose} ids were made from the text, so such a paper gets a new id when its text is edited."
    if others_have_abstracts and counts["papers"] < _FEW_PAPERS:
        return
    if not counts["with_abstract"] and not counts["with_body"] and "abstract" not in source.options.fields:
        yield (
            "no paper has an abstract."
            if is_whole
            else "no paper has an abstract, among the first that it holds."
        )


def _shared_ids(papers: Sequence[Sampled]) -> Iterator[str]:
    """A few repeats are revised records. Many, or repeats of a word such as NULL, show that it is no id."""
    records = [paper.record for paper in papers if not paper.record.get("local_id")]
    versions = {(record.get("id"), record.get("title"), record.get("abstract")) for record in records}
    counts = Counter(id_ for id_, _, _ in versions if id_ and id_.strip())
    repeated = sorted((id_ for id_ in counts if counts[id_] > 1), key=lambda id_: (-counts[id_], id_))
    if counts.total() <= 2 * len(counts):
        repeated = list(filter(means_missing, repeated))
    if repeated:
        yield (
            f"different papers have the same id, such as {repeated[0][:80]!r}, and only one of each is kept. "
            "To take ids from elsewhere, add --field id=NAME. To make them from the text, add --field id="
        )


def _unused_names(
    source: Source, survey: Survey, papers: Sequence[Sampled], wanted: Collection[str]
) -> Iterator[str]:
    open_fields = [field for field in _AS_A_FIELD if field in wanted and field not in source.options.fields]
    likely: dict[str, list[str]] = {field: [] for field in open_fields}
    unexplained = []
    for name in survey.unused:
        if "hmltc" in name.lower():  # where its exports put their topics
            continue
        fields = [field for field in open_fields if _fits_by_name(field, name, survey, papers)]
        if not fields and not is_of_other_things(name) and not _is_named_like_any(name):
            fields = [field for field in open_fields if _fits_by_values(field, name, survey, papers)]
            if not fields:
                unexplained.append(name)
        for field in fields:
            likely[field].append(_with_title(name, survey) if field == "title" else name)
    for field, names in likely.items():
        if names:
            yield _suggestion(field, _with_series_joined(field, names, survey))
    is_short_of_fields = any(_all_lack(field, papers) for field in open_fields if field in _NEEDED)
    if unexplained and is_short_of_fields and not survey.is_known_layout:
        yield f"not used: {_name_list(unexplained)}. To take one as a field, add --field FIELD=NAME."


def _with_title(name: str, survey: Survey) -> str:
    """A subtitle is to be added to the title, not to replace it."""
    title = survey.fields.get("title", "")
    is_subtitle = re.search(r"(?i)sub.?tit|untertitel", name)
    return f"{title}+{name}" if is_subtitle and title and " or " not in title else name


def _with_series_joined(field: str, names: Sequence[str], survey: Survey) -> list[str]:
    """Columns such as label, label_2 and label_3 hold one list, of which any one would be a part."""
    if field not in LIST_FIELDS:
        return list(names)
    series: dict[str, list[str]] = {}
    for name in names:
        series.setdefault(_without_number(name), []).append(name)
    taken = survey.fields.get(field, "")
    if _without_number(taken) in series:
        series[_without_number(taken)].insert(0, taken)
    return ["+".join(members) for members in series.values()]


def _without_number(name: str) -> str:
    return re.sub(r"(?<=[^\W\d_]{3})[ _.-]?\d{1,2}$", "", name)


def _is_named_like_any(name: str) -> bool:
    return any(named_like(field, name) for field in _AS_A_FIELD)


def _all_lack(field: str, papers: Sequence[Sampled]) -> bool:
    return not any(paper.record[field] for paper in papers)


def _fits_by_name(field: str, name: str, survey: Survey, papers: Sequence[Sampled]) -> bool:
    if not named_like(field, name) and name not in survey.alternatives.get(field, ()):
        return False
    # A file may well hold several schemes of labels, and an unknown layout a better title or abstract.
    # Otherwise a name matters only for the papers that lack the field.
    may_replace = field == "labels" or (field in _NEEDED and not survey.is_known_layout)
    if field in OPTIONAL_FIELDS and (survey.is_known_layout or not _all_lack(field, papers)):
        return False
    if field == "id":
        may_replace = may_replace and survey.fields.get("id", "").lower() != "id"
    concerned = papers if may_replace else [paper for paper in papers if not paper.record[field]]
    texts = [
        text for paper in concerned if (text := _text(paper, name)) and not _was_read(text, field, paper)
    ]
    return bool(texts) and could_hold(field, texts)


def _fits_by_values(field: str, name: str, survey: Survey, papers: Sequence[Sampled]) -> bool:
    if not _all_lack(field, papers) or (survey.is_known_layout and field != "abstract"):
        return False
    texts = [text for paper in papers if (text := _text(paper, name)) and not _was_read(text, field, paper)]
    return bool(texts) and valued_like(field, texts, len(papers))


def _text(paper: Sampled, name: str) -> str:
    return "; ".join(" ".join(value.split()) for value in paper.values(name) if value.strip())


def _was_read(text: str, field: str, paper: Sampled) -> bool:
    """Whether the paper has this text already: under a second name, or as an XML element round the one read."""
    record = paper.record
    if text in (record["id"], record["title"], record["abstract"]):
        return True
    if field in LIST_FIELDS:
        lists = (record["keywords"], record["labels"])
        return any(entries and all(entry in text for entry in entries) for entries in lists)
    return field == "abstract" and bool(record["title"]) and record["title"] in text


def _suggestion(field: str, names: Sequence[str]) -> str:
    options = " or ".join(field_option(field, name) for name in names[:_MAX_OPTIONS])
    if field == "labels":  # Class numbers among these are used, as evidence.
        return f"{_name_list(names)} could serve as labels. To take them from there, add {options}"
    if len(names) == 1:
        return f"{names[0]!r} is not used, and looks like {_AS_A_FIELD[field]}. To take it, add {options}"
    return f"{_name_list(names)} are not used, and look like {_AS_A_FIELD[field]}. To take one, add {options}"


def _name_list(names: Sequence[str]) -> str:
    listed = ", ".join(repr(name[:80]) for name in names[:_MAX_NAMES])
    return listed + (f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else "")
