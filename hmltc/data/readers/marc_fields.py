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
from hmltc.data.files.marc_codes import field_links, hmltc_links, machine_links, subject_scheme

_TAG = r"\d[\dXx]{2}"
_NAME = re.compile(
    rf"(?P<alternate>880-)?(?P<tags>{_TAG}(?:,{_TAG})*)\$?(?P<codes>[a-z0-9]*?)"
    r"(?:(?::|\$2=|\$ind2=)(?P<scheme>[^+]+))?(?P<machine>\+machine)?"
)
_CONTENT_ADVICE = "4"  # first indicator of 520
_LINKAGE = re.compile(r"\s*(\d{3})-(\d+)")
_WORD = re.compile(r"\w")
_NOT_LATIN = re.compile(r"[^\W\0-\u036f\u1e00-\u1eff]")

DATE_IN_008 = "008/07-10"

_MACHINE_MADE_NOTE = (
    "have subjects that an 883 marks as machine-made, which are not taken as labels. "
    "To take them, add --field 'labels={}+machine'"
)
_SCHEMES_NOTE = (
    "have subjects of several schemes, which are all taken as labels. "
    "To choose one by its $2 or second indicator, add --field labels=650:mesh, labels=650:2 or the like."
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
    """One record's fields. Those under the name `labels` are read as subjects."""

    def __init__(self, record: pymarc.Record, labels: str) -> None:
        self._labels = labels
        self._by_tag: dict[str, list[Field]] = {}
        self._alternates: dict[str, list[Field]] = {}  # the 880s, by the tag that each stands for
        for field in record.fields:
            self._by_tag.setdefault(field.tag, []).append(field)
            if field.tag == "880" and (linkage := _LINKAGE.match(field.get("6") or "")):
                self._alternates.setdefault(linkage[1], []).append(field)
                self._by_tag.setdefault(linkage[1], [])
        self._machine_links = machine_links(record) | hmltc_links(record)

    def values(self, name: str) -> list[str]:
        """`650$a` gives each such subfield. Several codes, or none, give each field's subfields joined."""
        if name == DATE_IN_008:
            return [data[7:11] for data in self.values("008")]
        selector = _selector(name)
        if selector is None:
            return []
        values = []
        for tag, field in self._selected(selector):
            if field.control_field:
                values.append(field.data or "")
            elif tag == "520" and field.indicator1 == _CONTENT_ADVICE and selector.codes == "ab":
                continue
            elif name != self._labels:
                values += _texts(tag, field, selector.codes)
            elif selector.with_machine_made or not self._is_machine_made(field):
                values += _labels(tag, field, selector.codes)
        return values

    def names(self) -> Iterable[str]:
        return self._by_tag.keys()

    def notes(self, given: Mapping[str, str]) -> tuple[str, ...]:
        """What the mapping passes over in this record."""
        notes = []
        if selector := _selector(self._labels):
            subjects = list(self._selected(selector))
            if not selector.with_machine_made and any(self._is_machine_made(field) for _, field in subjects):
                notes.append(_MACHINE_MADE_NOTE.format(self._labels))
            schemes = {subject_scheme(field, tag) for tag, field in subjects} - {""}
            if len(schemes) > 1 and "labels" not in given:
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

    def _is_machine_made(self, field: Field) -> bool:
        return bool(self._machine_links) and not self._machine_links.isdisjoint(field_links(field))


def _occurrence(field: Field) -> int:
    linkage = _LINKAGE.match(field.get("6") or "")
    return int(linkage[2][:9]) if linkage else 0


def _texts(tag: str, field: Field, codes: str) -> list[str]:
    kept = codes or string.ascii_lowercase
    parts = [
        without_non_sorting_marks(value).strip() for code, value in field.subfields if code and code in kept
    ]
    texts = parts if len(codes) == 1 else [" ".join(parts)]
    return list(map(without_closing_punctuation, texts)) if tag.startswith("24") else texts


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
