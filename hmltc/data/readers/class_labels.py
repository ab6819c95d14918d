"""Choosing the labels by the taxonomy: class numbers if it is their classification, and only its own headings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hmltc.data.class_numbers import scheme_and_number
from hmltc.data.readers.base import Record, Source
from hmltc.data.readers.formats import FORMATS, check_named
from hmltc.data.readers.notes import survey_of
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.identifiers import authority_file
from hmltc.data.taxonomy.labels import LabelResolver

LABEL_SCHEME_NOTE = (
    "The papers' class numbers in the scheme {} are topics of the taxonomy, so they are taken as the labels. "
    "To take others, add --field labels=NAME."
)
_FILES_SAMPLED = 10
_TOPICS_SAMPLED = 200


def with_class_labels(sources: Sequence[Source], resolver: LabelResolver) -> tuple[list[Source], list[str]]:
    """The sources, set to give class numbers as labels if those fit the taxonomy; and a note if so."""
    check_named(sources, ["labels"])
    sources = with_subject_scheme(sources, resolver.taxonomy)
    scheme = label_scheme(sources, resolver)
    return with_label_scheme(sources, scheme), [LABEL_SCHEME_NOTE.format(scheme)] if scheme else []


def with_subject_scheme(sources: Sequence[Source], taxonomy: Taxonomy) -> list[Source]:
    """Where the taxonomy is an authority file, another's heading must not match a topic by its words."""
    ids = taxonomy.ids[:: max(1, len(taxonomy) // _TOPICS_SAMPLED)]
    schemes = Counter(map(authority_file, ids))
    scheme = next((name for name, count in schemes.items() if name and count > len(ids) / 2), "")
    return [
        source if "labels" in source.options.fields else replace(source, subject_scheme=scheme)
        for source in sources
    ]


def label_scheme(sources: Sequence[Source], resolver: LabelResolver) -> str:
    """The scheme whose numbers are the labels. Empty if there is none.

    A MARC record has its subjects and its Dewey number side by side, and only the taxonomy shows which is wanted.
    """
    tables = [source for source in sources if not FORMATS[source.format].is_document]
    if not tables or "labels" in tables[0].options.fields:
        return ""
    step = max(1, len(tables) // _FILES_SAMPLED)
    records = [paper.record for source in tables[::step] for paper in survey_of(source).papers]
    scheme = _fitting_scheme(records, resolver)
    return "" if scheme and _is_numbered_in_order(resolver.taxonomy) else scheme


def with_label_scheme(sources: Sequence[Source], scheme: str) -> list[Source]:
    return [replace(source, label_scheme=scheme) for source in sources]


def _fitting_scheme(records: Sequence[Record], resolver: LabelResolver) -> str:
    """The scheme that labels the most papers, if most of its numbers are topics and few of the labels are."""
    numbers = [scheme_and_number(entry) for record in records for entry in record.get("classes") or ()]
    if not numbers:
        return ""
    labels = [label for record in records for label in record.get("labels") or ()]
    if labels and 2 * sum(bool(resolver.topics(label)) for label in labels) >= len(labels):
        return ""
    given = Counter(scheme for scheme, _ in numbers)
    known = Counter(scheme for scheme, number in numbers if resolver.topics(number))
    return next((scheme for scheme, count in known.most_common() if 2 * count > given[scheme]), "")


def _is_numbered_in_order(taxonomy: Taxonomy) -> bool:
    """Such ids are no class numbers, though a class number may well be among them."""
    return len(taxonomy) > 10 and all(str(number) in taxonomy for number in range(1, len(taxonomy)))
