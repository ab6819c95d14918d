"""The report of an evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.models.classifier import Classifier
from hmltc.scoring.evaluation.confidence import reliability
from hmltc.scoring.evaluation.counts import Counts
from hmltc.scoring.evaluation.figures import Figures
from hmltc.scoring.evaluation.intervals import intervals
from hmltc.scoring.evaluation.metrics import headline_columns
from hmltc.scoring.evaluation.outcomes import Outcomes
from hmltc.scoring.explanations.concept_tables import concept_contrasts
from hmltc.scoring.explanations.wording import Span
from hmltc.web.evidence import explanations
from hmltc.web.reports.mistakes import (
    Mistake,
    SurestMistakes,
    confusions,
    direct_scores,
    missed_labels,
    wrong_topics,
)
from hmltc.web.reports.page import render
from hmltc.web.reports.topics import PageTopics
from hmltc.web.views import MARKED_FIELDS, paper_text

_PAPERS_PER_TOPIC = 100
_CONFUSIONS_PER_TOPIC = 5
_LONGEST_TITLE = 300
_LONGEST_TEXT = 3000


class EvaluationReport:
    """Sees each batch as it is evaluated, since the papers' texts are not kept."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._mistakes = SurestMistakes(classifier.taxonomy)
        self._titles: list[pa.Table] = []

    def see(self, papers: Papers, outcomes: Outcomes) -> None:
        self._mistakes.see(papers, outcomes)
        titles = pc.if_else(papers.has("title"), papers.titles, papers.with_lead_as_abstract().abstracts)
        self._titles.append(
            pa.table({"id": papers.ids, "title": pc.utf8_slice_codeunits(titles, 0, _LONGEST_TITLE)})
        )

    def render(self, outcomes: Outcomes, figures: Figures) -> str:
        """The page. `figures` are the whole result of `evaluate`."""
        classifier = self._classifier
        titles = pa.concat_tables(self._titles)
        data = page_data(classifier.taxonomy, outcomes, figures, titles, classifier.facts.own_papers)
        data["mistakes"] = [_explained(mistake, classifier) for mistake in self._mistakes.found]
        data["concepts"] = concept_contrasts(classifier)
        data["recipe"] = classifier.manifest["recipe"]
        data["calibrated"] = classifier.manifest["calibrated"]
        return render("evaluation", data)


def page_data(
    taxonomy: Taxonomy, outcomes: Outcomes, figures: Figures, titles: pa.Table, training_papers: np.ndarray
) -> dict[str, Any]:
    """All that needs no model. `titles` has each paper's `id` and `title`."""
    overall, by_level = intervals(outcomes, taxonomy, headline_columns(figures, taxonomy))
    counts = Counts.per_topic(outcomes.labels, outcomes.direct_topics(taxonomy))
    under = taxonomy.closed(outcomes.labels).sum(axis=0)
    topics = PageTopics.of(taxonomy, under + outcomes.assigned.sum(axis=0))
    by_branch = Counts(*(each @ taxonomy.lineage for each in (counts.gold, counts.assigned, counts.right)))
    table = topics.table(
        trained=training_papers,
        labelled=counts.gold,
        given=counts.assigned,
        right=counts.right,
        papers=under,
        branchF1=by_branch.scores()["f1"].round(4),
    )
    errors, listed = _errors(outcomes, topics)
    return {
        "figures": figures,
        "intervals": overall,
        "level_intervals": by_level,
        "taxonomy": taxonomy,
        "topics": topics,
        "mistakes": [],
        "concepts": None,
        "recipe": "",
        "calibrated": True,
        "drawn": {
            "topics": table | errors,
            "papers": titles.take(listed).to_pydict(),
            "reliability": reliability(direct_scores(outcomes, taxonomy), outcomes.labels),
            "thresholds": figures.get("by_threshold"),
        },
    }


def _errors(outcomes: Outcomes, topics: PageTopics) -> tuple[dict[str, list[Any]], np.ndarray]:
    """For each topic of the page, some of its errors. Their papers are positions in the array that comes too."""
    missed = missed_labels(outcomes, topics.taxonomy)
    wrong = wrong_topics(outcomes, topics.taxonomy)
    confused = confusions(missed, wrong, topics.taxonomy)[topics.columns][:, topics.columns]
    missed_papers = list(_best_entries(missed[:, topics.columns].T, _PAPERS_PER_TOPIC))
    wrong_papers = list(_best_entries(wrong[:, topics.columns].T, _PAPERS_PER_TOPIC))
    listed = sorted({paper for entries in missed_papers + wrong_papers for paper, _ in entries})
    position = {paper: number for number, paper in enumerate(listed)}
    errors: dict[str, list[Any]] = {
        "missedPapers": [[position[paper] for paper, _ in entries] for entries in missed_papers],
        "wrongPapers": [
            [(position[paper], round(score, 2)) for paper, score in entries] for entries in wrong_papers
        ],
        "replacedBy": list(_best_entries(confused, _CONFUSIONS_PER_TOPIC)),
        "replaces": list(_best_entries(confused.T, _CONFUSIONS_PER_TOPIC)),
    }
    return errors, np.array(listed, np.int64)


def _best_entries(matrix: sparse.sparray, most: int) -> Iterator[list[tuple[int, Any]]]:
    """For each row, the columns and values of its greatest entries."""
    rows = matrix.tocsr().sorted_indices()
    entries = list(zip(rows.indices.tolist(), rows.data.tolist(), strict=True))
    for start, end in pairwise(rows.indptr.tolist()):
        yield sorted(entries[start:end], key=lambda entry: -entry[1])[:most]


def _explained(mistake: Mistake, classifier: Classifier) -> Mapping[str, Any]:
    evidence = explanations(classifier, mistake.paper, [mistake.topic])[mistake.topic]["evidence"]
    spans = [span for item in evidence for span in item["spans"]]
    text = paper_text(mistake.paper)
    return {
        "id": mistake.paper.ids[0].as_py(),
        "labels": mistake.paper.labels[0].as_py(),
        "topic": mistake.topic,
        "score": mistake.score,
        "evidence": [item["text"] for item in evidence],
        **{
            field: marked(_shortened(text[field]), [span for span in spans if span["field"] == field])
            for field in MARKED_FIELDS
        },
    }


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def marked(text: str, spans: Sequence[Span]) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is evidence. Spans may overlap."""
    inside = np.zeros(len(text), dtype=bool)
    for span in spans:
        inside[span["start"] : span["end"]] = True
    runs = groupby(zip(text, inside.tolist(), strict=True), key=lambda pair: pair[1])
    return [("".join(character for character, _ in run), is_evidence) for is_evidence, run in runs]
