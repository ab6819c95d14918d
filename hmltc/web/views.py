"""What the pages of `review` and `serve` show of a topic and of a paper."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.errors import UsageError
from hmltc.data.metadata import name_and_identifier
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import row_entries
from hmltc.features.passages import split_passages
from hmltc.models.classifier import Classifier
from hmltc.scoring.explanations.contributions import SEPARATOR
from hmltc.scoring.explanations.phrases import Evidence
from hmltc.scoring.explanations.reasons import Reason

_MOST_CHILDREN = 500
_PASSAGES_SHOWN = 2
_EXCERPT_CHARACTERS = 300

Group: TypeAlias = Literal["given", "added", "runner-up", "record"]
"""Why a heading is listed: the model gives it, a person added it, it came close, or only the record has it."""


class TopicLabel(TypedDict):
    id: str
    name: str
    context: str  # its first broader topic, or else its kind
    shares_name: bool  # with another topic, so that it needs its context


class TopicCard(TopicLabel):
    scope_note: str
    synonyms: list[str]
    parents: list[TopicLabel]
    children: list[TopicLabel]
    more_children: int  # that there was no room for


class Range(TypedDict):
    start: int
    end: int


class Excerpt(TypedDict):
    text: str
    spans: list[Range]  # of the evidence in it


class Explanation(TypedDict):
    evidence: list[Evidence]
    reasons: list[str]  # sentences
    passages: list[Excerpt]  # of the full text, the best first


class Heading(TopicLabel, Explanation):
    group: Group
    score: float | None  # as a label in its own right; None if the model did not consider it
    in_record: bool


class PaperText(TypedDict):
    title: str
    abstract: str
    keywords: str  # joined as the spans of evidence count them
    authors: list[str]
    venue: str
    publisher: str
    year: int | None
    classes: list[str]


class MarcCoding(NamedTuple):
    """The options of `export` by which topics become MARC fields."""

    scheme: str | None = None
    uri_prefix: str | None = None
    agency: str | None = None


@dataclass(frozen=True)
class TopicViews:
    taxonomy: Taxonomy
    names: pa.StringArray  # by column, in the language to show

    def check(self, ids: Iterable[str]) -> None:
        for id_ in ids:
            if id_ not in self.taxonomy:
                raise UsageError(f"The taxonomy has no topic {id_!r}.")

    def name(self, id_: str) -> str:
        """A topic that has left the taxonomy goes by its id."""
        return self.names[self.taxonomy.column[id_]].as_py() if id_ in self.taxonomy else id_

    def label(self, id_: str) -> TopicLabel:
        topic = self.taxonomy[id_]
        kind = "" if topic.kind == "topic" else topic.kind
        context = self.name(topic.parents[0]) if topic.parents else kind
        name = self.name(id_)
        return TopicLabel(id=id_, name=name, context=context, shares_name=name in self._shared_names)

    def card(self, id_: str) -> TopicCard:
        self.check([id_])
        topic = self.taxonomy[id_]
        label = self.label(id_)
        columns, _ = row_entries(self.taxonomy.children, self.taxonomy.column[id_])
        children = self._by_name(self.taxonomy.id_array.take(columns).to_pylist())
        return TopicCard(
            **label,
            scope_note=topic.description,
            synonyms=[
                name for name in dict.fromkeys((topic.name, *topic.other_names)) if name != label["name"]
            ],
            parents=[self.label(parent) for parent in self._by_name(topic.parents)],
            children=[self.label(child) for child in children[:_MOST_CHILDREN]],
            more_children=len(children[_MOST_CHILDREN:]),
        )

    @cached_property
    def _shared_names(self) -> set[str]:
        counted = pc.value_counts(self.names)
        return set(counted.field("values").filter(pc.greater(counted.field("counts"), 1)).to_pylist())

    def _by_name(self, ids: Iterable[str]) -> list[str]:
        return sorted(ids, key=lambda id_: self.name(id_).casefold())


def paper_text(paper: Papers) -> PaperText:
    (fields,) = paper.with_lead_as_abstract()
    return PaperText(
        title=fields["title"],
        abstract=fields["abstract"],
        keywords=SEPARATOR.join(fields["keywords"]),
        authors=[name_and_identifier(author)[0] or author for author in fields["authors"]],
        venue=fields["venue"],
        publisher=fields["publisher"],
        year=fields["year"],
        classes=fields["classes"],
    )


def explanations(classifier: Classifier, paper: Papers, ids: Sequence[str]) -> dict[str, Explanation]:
    """For each of the topics. One that the model does not know has an empty explanation."""
    known = [id_ for id_ in ids if id_ in classifier.taxonomy]
    evidence = classifier.explain(paper, known)[0] if known else {}
    reasons = classifier.reasons(paper, known)[0] if known else {}
    return explanations_from(paper, {id_: evidence.get(id_, []) for id_ in ids}, reasons)


def explanations_from(
    paper: Papers, evidence: Mapping[str, list[Evidence]], reasons: Mapping[str, Reason]
) -> dict[str, Explanation]:
    body = paper.bodies[0].as_py()
    every_passage = split_passages(paper.bodies).texts.to_pylist()
    found = {}
    for id_, own_evidence in evidence.items():
        reason = reasons.get(id_, Reason(names=[], neighbours=[]))
        words = [*reason["names"], *(each["text"] for each in own_evidence)]
        if "passages" in reason:
            passages = [body[passage["start"] : passage["end"]] for passage in reason["passages"]]
        else:
            passages = _richest(every_passage, words)
        found[id_] = Explanation(
            evidence=own_evidence,
            reasons=list(_sentences(reason)),
            passages=[_excerpt(passage, words) for passage in passages[:_PASSAGES_SHOWN]],
        )
    return found


def occurrences(words: str, text: str) -> Iterator[Range]:
    # Only in scripts that put spaces between words must a match end where a word does.
    pattern = rf"(?<![0-9a-zÀ-ӿ]){re.escape(words)}(?![0-9a-zÀ-ӿ])"
    for match in re.finditer(pattern, text, re.IGNORECASE):
        yield Range(start=match.start(), end=match.end())


def _sentences(reason: Reason) -> Iterator[str]:
    if reason["names"]:
        yield f"The text names it: {'; '.join(reason['names'])}."
    for metadata in reason.get("metadata", []):
        yield f"{name_and_identifier(metadata['value'])[0] or metadata['value']}: {metadata['text']}."
    if reason["neighbours"]:
        yield f"Similar papers have it: {', '.join(reason['neighbours'])}."


def _richest(passages: list[str], words: list[str]) -> list[str]:
    """For a model that scores no passages: those that hold the most of the evidence, whose first words weigh most."""
    weights = np.zeros(len(passages))
    for position, passage in enumerate(passages):
        lowered = passage.lower()
        counts = np.array([lowered.count(each.lower()) for each in words])
        weights[position] = (np.log1p(counts) / np.arange(1, len(words) + 1)).sum()
    return [passages[position] for position in np.argsort(-weights, kind="stable") if weights[position]]


def _excerpt(passage: str, words: list[str]) -> Excerpt:
    """The part of a passage round its strongest evidence, in whole words."""
    anchor = next((found["start"] for each in words for found in occurrences(each, passage)), 0)
    start = max(0, min(anchor - _EXCERPT_CHARACTERS // 3, len(passage) - _EXCERPT_CHARACTERS))
    text = passage[start : start + _EXCERPT_CHARACTERS]
    if start:
        text = "… " + re.sub(r"^\S{0,30}\s", "", text)
    if start + _EXCERPT_CHARACTERS < len(passage):
        text = re.sub(r"\s\S{0,30}$", "", text) + " …"
    return Excerpt(text=text, spans=[found for each in words for found in occurrences(each, text)])
