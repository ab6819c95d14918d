"""The values of a MARC record under a name such as `245$abnp` or `650:mesh`."""

import re
import string
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import pymarc
from pymarc import Field, Subfield

from hmltc.data.files.marc import (
    heading,
    subject_label,
    without_closing_punctuation,
    without_non_sorting_marks,
)
from hmltc.data.files.marc_codes import (
    CLASSIFICATIONS,
    field_links,
    hmltc_links,
    machine_links,
    subject_scheme,
)
from hmltc.data.metadata import class_number, with_identifier
from hmltc.data.readers.other_schemes import OTHER_SCHEME_NOTE, as_label, is_of_other_scheme

_TAG = r"\d[\dXx]{2}"
_NAME = re.compile(
    rf"(?P<alternate>880-)?(?P<tags>{_TAG}(?:,{_TAG})*)\$?(?P<codes>[a-z0-9]*?)"
    r"(?:(?::|\$2=|\$ind2=)(?P<scheme>[^+]+))?(?P<machine>\+machine)?"
)
_CONTENT_ADVICE = "4"  # first indicator of 520
_NOT_PUBLICATION = ("2", "3")  # second indicators of 264: a distributor, a printer
_LINKAGE = re.compile(r"\s*(\d{3})-(\d+)")
_ENDS_ON_INITIAL = re.compile(r"\b[^\W\d]\.$")
_WORD = re.compile(r"\w")
_NOT_LATIN = re.compile(r"[^\W\0-\u036f\u1e00-\u1eff]")

DATE_IN_008 = "008/07-10"

_MACHINE_MADE_NOTE = (
    "have subjects that an 883 marks as made by software, which are not taken as labels. "
    "To take them, add --field 'labels={}+machine'"
)
_SCHEMES_NOTE = (
    "have subjects of several schemes. All are taken as labels, unless the taxonomy is GND, LCSH, MeSH or FAST. "
    "To choose one by its $2 or second indicator, add --field labels=6XX:gnd, labels=650:2 or the like."
)
_CONTENT_ADVICE_NOTE = (
    "have a 520 of content advice, which is not taken as an abstract. To take it, add --field abstract=520"
)
_ORIGINAL_SCRIPT_NOTE = (
    "also have their title in its original script. To take that, add --field 'title=880-245$abnp'"
)


@dataclass(frozen=True)
class _Selector:
    """A name, parsed."""

    tags: re.Pattern[str]
    codes: str  # of subfields; empty for the whole field
    scheme: str  # a code of $2, or a second indicator; empty for any
    alternate_script: bool  # only the 880s
    with_machine_made: bool


@cache
def _selector(name: str) -> _Selector | None:
    parsed = _NAME.fullmatch(name.strip())
    if not parsed:
        return None
    return _Selector(
        tags=re.compile(parsed["tags"].upper().replace("X", r"\d").replace(",", "|")),
        codes=parsed["codes"],
        scheme=(parsed["scheme"] or "").lower(),
        alternate_script=bool(parsed["alternate"]),
        with_machine_made=bool(parsed["machine"]),
    )


class MarcFields:
    """One record's fields. `labels`, `authors` and `classes` are the names that are read as those.

    What hmltc itself wrote is never read, or a model would learn from its own output, and a night's export would
    change the next night's result.
    """

    def __init__(
        self, record: pymarc.Record, labels: str, authors: str, classes: str, scheme: str = ""
    ) -> None:
        self._scheme = scheme  # the taxonomy's, if only its headings are labels
        self._labels = labels
        self._authors = authors
        self._classes = classes
        self._by_tag: dict[str, list[Field]] = {}
        self._alternates: dict[str, list[Field]] = {}  # the 880s, by the tag that each stands for
        for field in record.fields:
            self._by_tag.setdefault(field.tag, []).append(field)
            if field.tag == "880" and (linkage := _LINKAGE.match(field.get("6") or "")):
                self._alternates.setdefault(linkage[1], []).append(field)
                self._by_tag.setdefault(linkage[1], [])
        self._own_links = hmltc_links(record)
        self._machine_links = machine_links(record) | self._own_links

    def values(self, name: str) -> list[str]:
        """`650$a` gives each such subfield. Several codes, or none, give each field's subfields joined."""
        if name == DATE_IN_008:
            return [data[7:11] for data in self.values("008")]
        selector = _selector(name)
        if selector is None:
            return []
        fields = [
            (tag, field) for tag, field in self._selected(selector) if self._is_read(field, name, selector)
        ]
        if name == self._labels:
            labels = (
                as_label(label, subject_scheme(field, tag), self._scheme)
                for tag, field in fields
                for label in _labels(tag, field, selector.codes)
            )
            return list(dict.fromkeys(labels))  # German records have a subject in both 650 and 689.
        if name == self._authors:
            return [_author(field) for _, field in fields]
        fields = [(tag, field) for tag, field in fields if not self._gives_labels_away(tag, field)]
        if name == self._classes:
            return [number for tag, field in fields for number in _class_numbers(tag, field, selector.codes)]
        return [text for tag, field in fields for text in _texts(tag, field, selector.codes)]

    def _is_read(self, field: Field, name: str, selector: _Selector) -> bool:
        if field.tag == "520" and field.indicator1 == _CONTENT_ADVICE and selector.codes == "ab":
            return False
        if field.tag == "264" and field.indicator2 in _NOT_PUBLICATION and selector.codes == "b":
            return False
        needs_a_person = name in (self._labels, self._classes) and not selector.with_machine_made
        passed_over = self._machine_links if needs_a_person else self._own_links
        return not passed_over or passed_over.isdisjoint(field_links(field))

    def _gives_labels_away(self, tag: str, field: Field) -> bool:
        """Whether a subject or a class number is among the labels, or of a scheme that they are taken from."""
        labels = _selector(self._labels)
        if labels is None or not tag.startswith(("05", "06", "07", "08", "6")):
            return False
        scheme = subject_scheme(field, tag)
        if labels.tags.fullmatch(tag) and labels.scheme in ("", scheme, field.indicator2):
            return True
        return any(
            labels.tags.fullmatch(other) for other, known in CLASSIFICATIONS.items() if known == scheme
        )

    def names(self) -> Iterable[str]:
        return self._by_tag.keys()

    def notes(self, given: Mapping[str, str]) -> tuple[str, ...]:
        """What the mapping passes over in this record."""
        notes = []
        if selector := _selector(self._labels):
            subjects = [
                (tag, field)
                for tag, field in self._selected(selector)
                if not self._own_links or self._own_links.isdisjoint(field_links(field))
            ]
            if not all(self._is_read(field, self._labels, selector) for _, field in subjects):
                notes.append(_MACHINE_MADE_NOTE.format(self._labels))
            schemes = {subject_scheme(field, tag) for tag, field in subjects if tag != "655"} - {""}
            if any(is_of_other_scheme(scheme, self._scheme) for scheme in schemes):
                notes.append(OTHER_SCHEME_NOTE.format("6XX"))
            elif len(schemes) > 1 and "labels" not in given and not self._scheme:
                notes.append(_SCHEMES_NOTE)
        has_advice = any(field.indicator1 == _CONTENT_ADVICE for field in self._by_tag.get("520", []))
        if has_advice and "abstract" not in given:
            notes.append(_CONTENT_ADVICE_NOTE)
        has_unread_title = "245" in self._alternates and self._fields("245")[-1].tag == "245"
        if has_unread_title and "title" not in given:
            notes.append(_ORIGINAL_SCRIPT_NOTE)
        return tuple(notes)

    def _selected(self, selector: _Selector) -> Iterator[tuple[str, Field]]:
        for tag in filter(selector.tags.fullmatch, self._by_tag):
            alternates = self._alternates.get(tag) if selector.alternate_script else None
            for field in alternates or self._fields(tag):
                if not selector.scheme or selector.scheme in (subject_scheme(field, tag), field.indicator2):
                    yield tag, field

    def _fields(self, tag: str) -> list[Field]:
        """The fields with this tag, and the 880s that stand in for those that are empty or absent."""
        regular = self._by_tag[tag]
        alternates = self._alternates.get(tag)
        if not alternates:
            return regular
        if tag == "245" and self._has_abstract_in_other_script():
            return alternates
        filled = [field for field in regular if _WORD.search(" ".join(field.get_subfields("a", "b")))]
        if not filled:
            return alternates
        # Occurrence 0 marks an 880 with no partner. As a summary it repeats the others in another language.
        covered = {_occurrence(field) for field in filled if field.get("6")}
        if not tag.startswith("6"):
            covered.add(0)
        return filled + [field for field in alternates if _occurrence(field) not in covered]

    def _has_abstract_in_other_script(self) -> bool:
        abstract = " ".join(self.values("520$ab"))
        return len(_NOT_LATIN.findall(abstract)) > len(_WORD.findall(abstract)) / 2


def _occurrence(field: Field) -> int:
    linkage = _LINKAGE.match(field.get("6") or "")
    return int(linkage[2][:9]) if linkage else 0


def _texts(tag: str, field: Field, codes: str) -> list[str]:
    if field.control_field:
        return [field.data or ""]
    kept = codes or string.ascii_lowercase
    parts = [
        without_non_sorting_marks(value).strip() for code, value in field.subfields if code and code in kept
    ]
    texts = parts if len(codes) == 1 else [" ".join(parts)]
    is_punctuated = tag.startswith(("24", "26", "4", "773", "830"))
    return list(map(without_closing_punctuation, texts)) if is_punctuated else texts


def _author(field: Field) -> str:
    """Of a person only $a, since other systems have no dates or titles. A body's units are in $b."""
    name = " ".join(field.get_subfields(*("a" if field.tag.endswith("00") else "ab"))).rstrip(" ,")
    if not _ENDS_ON_INITIAL.search(name):
        name = without_closing_punctuation(name)
    identifiers = (
        [] if field.get("t") else field.get_subfields("0", "1")
    )  # With a title, they are the work's.
    return with_identifier(without_non_sorting_marks(name), identifiers)


def _class_numbers(tag: str, field: Field, codes: str) -> list[str]:
    scheme = subject_scheme(field, tag) or "local"
    return [class_number(scheme, number) for number in _texts(tag, field, codes or "a") if number]


def _labels(tag: str, field: Field, codes: str) -> list[str]:
    if not tag.startswith("6") or codes.isdigit():
        return _texts(tag, field, codes)
    # MARC allows one $a, but some systems list several subjects in one field.
    subjects: list[list[Subfield]] = [[]]
    for subfield in field.subfields:
        if subfield.code == "a" and any(code == "a" for code, _ in subjects[-1]):
            subjects.append([])
        subjects[-1].append(subfield)

    labels = []
    for subfields in subjects:
        if len(codes) == 1:
            labels += [heading([subfield]) for subfield in subfields if subfield.code == codes]
        elif codes:
            labels.append(heading(subfield for subfield in subfields if subfield.code in codes))
        else:
            identifiers = [value for code, value in subfields if code in ("0", "1")]
            labels.append(subject_label(heading(subfields), identifiers))
    return labels
