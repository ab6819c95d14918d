"""Putting an index's subjects into one record, in place of those that hmltc wrote before.

Each subject that hmltc writes is linked by $8 to an 883 (metadata provenance) whose $a starts with `hmltc`. That
link is the only way in which it knows a field for its own, and it changes no other field.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from pymarc import Field, Indicators, Record, Subfield

from hmltc.data.files.marc import heading
from hmltc.data.files.marc_codes import field_links, hmltc_links, machine_links, subject_scheme
from hmltc.exporters.marc.subjects import LOCAL_SCHEME, SubjectCoder, clean, comparable, is_subject, marks_of

# Position 05 is always c (revised). With d (deleted), a paper that left the index would take the library's
# own record with it. 09 is a (Unicode), and 17 and 18 are u (unknown level and form of description).
PARTIAL_LEADER = "00000cam a2200000uu 4500"

_PROVENANCE = "883"
_PROCESS = "hmltc"
_BY_MACHINE = Indicators("0", " ")
_BY_PERSON = Indicators("2", " ")
_GENRE = "655"


@dataclass(frozen=True)
class PaperSubjects:
    """What one index says of one paper."""

    coder: SubjectCoder
    ids: Sequence[str]  # of its direct topics, best first
    scores: Sequence[float] | None = None  # None if a person gave the topics
    model: str = ""
    date: str = ""  # as YYYYMMDD


class _LinkedSubject(NamedTuple):
    subject: Field | None  # None if a cataloguer has deleted it
    provenance: Field


@dataclass(frozen=True)
class MergedFields:
    fields: list[Field]  # Those that stay are the record's own objects, in their order.
    is_changed: bool = False
    is_skipped: bool = False  # since people have indexed it
    added: int = 0  # headings
    removed: int = 0


def merge(record: Record, papers: Sequence[PaperSubjects], *, skip_indexed: bool = False) -> MergedFields:
    """The record's fields with the subjects that these indexes give it. The record itself is not changed.

    With `skip_indexed`, a model adds nothing to a record that people have indexed. A correction still goes in, and
    an earlier subject that the index no longer gives still goes out.
    """
    by_people = _subjects_by_people(record) if skip_indexed else []
    written = _written_by_hmltc(record)
    active = []
    earlier: list[_LinkedSubject] = []
    for paper in papers:
        own = [linked for linked in written if _is_from(paper, linked) and linked not in earlier]
        if paper.scores is not None and any(_is_in_scheme(paper.coder, field) for field in by_people):
            earlier += [linked for linked in own if not _is_still_given(paper, linked)]
        else:
            earlier += own
            active.append(paper)
    is_skipped = len(active) < len(papers)

    outdated = {id(field) for linked in earlier for field in linked}
    fields = [field for field in record.fields if id(field) not in outdated]
    current = list(_new_subjects(fields, active))
    if len(earlier) == len(current) and Counter(map(_content, earlier)) == Counter(map(_content, current)):
        return MergedFields(record.fields, is_skipped=is_skipped)

    for linked in current:
        for field in filter(None, linked):
            _insert(fields, field)
    before = _headings(earlier)
    kept = len(before & _headings(current)) if before else 0
    return MergedFields(fields, True, is_skipped, added=len(current) - kept, removed=len(before) - kept)


def merged_record(papers: Sequence[PaperSubjects], record: Record | None = None) -> Record:
    """A record as it would be exported, to show to people. Without `record`, it has only hmltc's fields."""
    source = Record(leader=PARTIAL_LEADER) if record is None else record
    shown = Record(fields=list(merge(source, papers).fields))
    shown.leader = source.leader
    return shown


def _written_by_hmltc(record: Record) -> list[_LinkedSubject]:
    """A link that other fields use as well is left alone, since a person may have copied the field and edited it."""
    provenance = record.get_fields(_PROVENANCE)
    own = [field for field in provenance if _process(field)[0] == _PROCESS]
    if not own:
        return []
    subjects = [(field, field_links(field)) for field in record.fields if is_subject(field)]
    uses = Counter(link for field in provenance for link in field_links(field))
    written = []
    for field in own:
        links = field_links(field)
        linked = [subject for subject, its_links in subjects if links & its_links]
        if len(linked) <= 1 and all(uses[link] == 1 for link in links):
            written.append(_LinkedSubject(linked[0] if linked else None, field))
    return written


def _process(provenance: Field) -> tuple[str, str]:
    """The program that made a field, and for hmltc its model."""
    program, _, model = (provenance.get("a") or "").strip().partition(" ")
    return program, model


def _is_from(paper: PaperSubjects, linked: _LinkedSubject) -> bool:
    """Another index, of another vocabulary, may write to the same record in a pass of its own."""
    if linked.subject is None:
        return True
    if paper.coder.is_subdivided(linked.subject):  # It holds a person's work now.
        return False
    if _process(linked.provenance)[1] == paper.model:
        return True
    scheme = subject_scheme(linked.subject)
    if scheme in paper.coder.schemes:
        return True
    # It may be from before the vocabulary was named, or be one of a few topics from another vocabulary.
    own_scheme = paper.coder.scheme_by_name(linked.subject)
    return own_scheme is not None and scheme in (own_scheme, LOCAL_SCHEME)


def _is_still_given(paper: PaperSubjects, linked: _LinkedSubject) -> bool:
    marks = marks_of(linked.subject) if linked.subject else set()
    return any(marks & paper.coder.subject(id_).marks for id_ in paper.ids)


def _is_in_scheme(coder: SubjectCoder, field: Field) -> bool:
    """A vocabulary whose code is not known can be told only by its headings."""
    if subject_scheme(field) in coder.schemes:
        return True
    return LOCAL_SCHEME in coder.schemes and coder.scheme_by_name(field) is not None


def _subjects_by_people(record: Record) -> list[Field]:
    """A genre alone does not say what a work is about."""
    not_theirs = machine_links(record) | hmltc_links(record)
    subjects = (field for field in record.fields if is_subject(field) and field.tag != _GENRE)
    return [field for field in subjects if not_theirs.isdisjoint(field_links(field))]


def _new_subjects(fields: Sequence[Field], papers: Sequence[PaperSubjects]) -> Iterator[_LinkedSubject]:
    """Those that the record lacks, each with a link number that it does not use."""
    if not any(paper.ids for paper in papers):
        return
    present = set().union(*(marks_of(field) for field in fields if is_subject(field)))
    taken = {number for field in fields if field.get("8") for number, _ in field_links(field)}
    numbers = (number for number in count(1) if number not in taken)
    for paper in papers:
        for position, id_ in enumerate(paper.ids):
            subject = paper.coder.subject(id_)
            if present.isdisjoint(subject.marks):
                present |= subject.marks
                link = Subfield("8", f"{next(numbers)}\\p")
                field = Field(subject.field.tag, subject.field.indicators, [link, *subject.field.subfields])
                yield _LinkedSubject(field, _provenance(paper, position, link))


def _provenance(paper: PaperSubjects, position: int, link: Subfield) -> Field:
    if paper.scores is None:
        indicators = _BY_PERSON
        values = {"a": f"{_PROCESS} correction"}
    else:
        indicators = _BY_MACHINE
        values = {"a": clean(f"{_PROCESS} {paper.model}"), "c": str(round(paper.scores[position], 4))}
    values |= {"d": paper.date, "q": paper.coder.agency or ""}
    subfields = [Subfield(code, value) for code, value in values.items() if value]
    return Field(_PROVENANCE, indicators, [link, *subfields])


def _content(linked: _LinkedSubject) -> tuple[object, ...]:
    """What must differ for a subject to be written again. Its date alone does not, or every night would change it."""
    subject = linked.subject and _field_content(linked.subject, ignored="89")
    return subject, _field_content(linked.provenance, ignored="89d")


def _field_content(field: Field, ignored: str) -> tuple[object, ...]:
    """Library systems add their own links in $9, close a field with a full stop, and decompose accents."""
    subfields = [
        (code, unicodedata.normalize("NFC", value).rstrip(" ."))
        for code, value in field.subfields
        if code not in ignored
    ]
    return field.tag, field.indicators, *subfields


def _headings(subjects: Sequence[_LinkedSubject]) -> set[str]:
    return {comparable(heading(linked.subject.subfields)) for linked in subjects if linked.subject}


def _insert(fields: list[Field], new: Field) -> None:
    """In the order of tags, but after all the record's own subjects, of which the first is its main one."""
    last_tag = "699" if new.tag.startswith("6") else new.tag
    position = len(fields)
    while position and not (fields[position - 1].tag.isdigit() and fields[position - 1].tag <= last_tag):
        position -= 1
    fields.insert(position, new)
