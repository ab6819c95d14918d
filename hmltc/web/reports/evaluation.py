"""What an evaluation's report shows."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from hmltc.data.taxonomy import Taxonomy
from hmltc.models.classifier import Classifier
from hmltc.scoring.evaluation.confidence import Coverage, reliability
from hmltc.scoring.evaluation.figures import Figures
from hmltc.scoring.evaluation.intervals import intervals
from hmltc.scoring.evaluation.metrics import headline_columns
from hmltc.scoring.evaluation.mistakes import ConfusedPair, Mistake, confused_pairs
from hmltc.scoring.evaluation.outcomes import Outcomes
from hmltc.scoring.explanations.concept_tables import concept_contrasts
from hmltc.scoring.explanations.contributions import SEPARATOR
from hmltc.web.reports.topics import topic_names, topic_tree

_PRECISIONS = (0.8, 0.9, 0.95)


def evaluation_data(
    classifier: Classifier, outcomes: Outcomes, figures: Figures, mistakes: Iterable[Mistake]
) -> dict[str, Any]:
    concepts = concept_contrasts(classifier)
    explained = [_mistake(classifier, mistake) for mistake in mistakes]
    return page_data(classifier.taxonomy, outcomes, figures, explained, concepts) | {
        "recipe": classifier.manifest["recipe"],
        "calibrated": classifier.manifest.get("calibrated", False),
    }


def page_data(
    taxonomy: Taxonomy,
    outcomes: Outcomes,
    figures: Figures,
    mistakes: Sequence[Mapping[str, Any]],
    concepts: Mapping[str, Any] | None,
) -> dict[str, Any]:
    """The part that needs no model."""
    gold = taxonomy.closed(outcomes.labels)
    overall, by_level = intervals(outcomes, taxonomy, headline_columns(figures, taxonomy))
    curve = Coverage.of(outcomes.confidence, gold)
    pairs = confused_pairs(outcomes, taxonomy)
    by_id = {topic["id"]: topic for topic in figures["by_topic"]}
    tree = topic_tree(taxonomy, {id_: topic["papers"] + topic["assigned"] for id_, topic in by_id.items()})
    return {
        "figures": figures,
        "intervals": overall,
        "level_intervals": by_level,
        "names": topic_names(taxonomy, _named_topics(pairs, mistakes, concepts)),
        "pairs": pairs,
        "mistakes": mistakes,
        "concepts": concepts,
        "cleared": {precision: curve.at(precision) for precision in _PRECISIONS},
        "tree": tree,
        "drawn": {
            "topics": [_rounded({**row, **by_id[row["id"]]}) for row in tree["rows"]],
            "reliability": reliability(outcomes.confidence, gold),
            "coverage": curve.points(),
            "cleared": curve.at(0.9),
        },
    }


def _named_topics(
    pairs: Sequence[ConfusedPair], mistakes: Sequence[Mapping[str, Any]], concepts: Mapping[str, Any] | None
) -> list[str]:
    """The ids that the page's text mentions."""
    ids = [id_ for pair in pairs for id_ in (pair["label"], pair["assigned"])]
    ids += [id_ for mistake in mistakes for id_ in (mistake["topic"], *mistake["labels"])]
    if concepts:
        ids += [entry["topic"] for entry in concepts["discriminative"]]
    return ids


def _rounded(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key: round(value, 4) if isinstance(value, float) else value for key, value in row.items()}


def _mistake(classifier: Classifier, mistake: Mistake) -> dict[str, Any]:
    (paper,) = mistake.paper
    evidence = classifier.explain(mistake.paper, [mistake.topic])[0].get(mistake.topic, [])
    spans = [span for item in evidence for span in item["spans"]]
    texts = {
        "title": paper["title"],
        "abstract": paper["abstract"],
        "keywords": SEPARATOR.join(paper["keywords"]),
    }
    return {
        "id": paper["id"],
        "labels": paper["labels"],
        "topic": mistake.topic,
        "score": mistake.score,
        "evidence": [item["text"] for item in evidence],
        **{
            field: marked(text, [span for span in spans if span["field"] == field])
            for field, text in texts.items()
        },
    }


def marked(text: str, spans: Sequence[Mapping[str, Any]]) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is evidence. Spans may overlap."""
    inside = np.zeros(len(text), dtype=bool)
    for span in spans:
        inside[span["start"] : span["end"]] = True
    runs = groupby(zip(text, inside.tolist(), strict=True), key=lambda pair: pair[1])
    return [("".join(character for character, _ in run), is_evidence) for is_evidence, run in runs]
