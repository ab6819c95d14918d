"""A paper as the page shows it: its text, the topics to decide on, and the evidence for each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.models.classifier import Classifier
from hmltc.scoring.decisions import successors
from hmltc.scoring.explanations.contributions import SEPARATOR
from hmltc.scoring.explanations.phrases import Evidence
from hmltc.scoring.explanations.wording import Span, TextField

_SUGGESTED_BESIDE_A_CORRECTION = 5
_LONGEST_DESCRIPTION = 300


class TopicLabel(TypedDict):
    id: str
    name: str
    path: list[str]  # the names of its ancestors, from the top
    description: str


class ShownTopic(TopicLabel):
    score: float | None  # None if the model did not consider it
    assigned: bool  # whether the index gives it to the paper
    accepted: bool  # whether it counts, with any later decision
    evidence: list[Evidence]


class ShownText(TypedDict):
    title: str
    abstract: str
    keywords: str  # joined as the spans of evidence count them


def topic_label(taxonomy: Taxonomy, id_: str) -> TopicLabel:
    *ancestors, topic = taxonomy.path(id_)
    description = topic.description
    if len(description) > _LONGEST_DESCRIPTION:
        description = description[:_LONGEST_DESCRIPTION] + "…"
    path = [ancestor.name for ancestor in ancestors]
    return TopicLabel(id=topic.id, name=topic.name, path=path, description=description)


def shown_text(paper: Papers) -> ShownText:
    (fields,) = paper
    return ShownText(
        title=fields["title"], abstract=fields["abstract"], keywords=SEPARATOR.join(fields["keywords"])
    )


def shown_topics(
    row: Mapping[str, Any],
    paper: Papers,
    decided: Sequence[str] | None,
    taxonomy: Taxonomy,
    classifier: Classifier | None,
) -> list[ShownTopic]:
    """The row's direct topics, then its ranking, then what a later decision added."""
    candidates = sorted(row["candidates"], key=lambda candidate: -candidate["place"])
    # An inner topic is suggested for the probability that its children do not account for.
    scores = {candidate["id"]: max(0.0, candidate["place"]) for candidate in candidates}
    suggested = row["ranking"]
    if row["corrected"]:  # Its ranking holds only the cataloguer's topics, each at a score of 1.
        suggested = [id_ for id_ in scores if id_ in taxonomy][:_SUGGESTED_BESIDE_A_CORRECTION]
    else:
        scores |= {topic["id"]: topic["score"] for topic in row["topics"] if topic["id"] in row["direct"]}
    accepted = (
        row["direct"] if decided is None else [new for id_ in decided for new in successors(id_, taxonomy)]
    )
    ids = list(dict.fromkeys([*row["direct"], *suggested, *accepted]))
    evidence = _from_model(classifier, paper, ids) if classifier else _from_index(row, shown_text(paper))
    return [
        ShownTopic(
            **topic_label(taxonomy, id_),
            score=scores.get(id_),
            assigned=id_ in row["direct"],
            accepted=id_ in accepted,
            evidence=evidence.get(id_, []),
        )
        for id_ in ids
    ]


def _from_model(classifier: Classifier, paper: Papers, ids: list[str]) -> dict[str, list[Evidence]]:
    known = [id_ for id_ in ids if id_ in classifier.taxonomy]
    return classifier.explain(paper, known)[0] if known else {}


def _from_index(row: Mapping[str, Any], text: ShownText) -> dict[str, list[Evidence]]:
    """`classify --explain` stores the words, best first, but neither their weights nor where they stand."""
    return {
        topic["id"]: [
            Evidence(text=words, weight=1.0, spans=list(_spans(words, text))) for words in topic["words"]
        ]
        for topic in row["evidence"] or []
    }


def _spans(words: str, text: ShownText) -> Iterator[Span]:
    pattern = re.compile(rf"(?<!\w){re.escape(words)}(?!\w)", re.IGNORECASE)
    fields: tuple[TextField, ...] = ("title", "keywords", "abstract")
    for field in fields:
        for match in pattern.finditer(text[field]):
            yield Span(field=field, start=match.start(), end=match.end())
