"""Running a classifier on labelled papers, to get what `hmltc.scoring.evaluation` measures."""

import time
from collections.abc import Callable
from dataclasses import replace

from hmltc.core import progress
from hmltc.data.papers import Papers
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.models.classifier.learned import Learned
from hmltc.models.classifier.model import Classifier
from hmltc.scoring.decisions import Policy, Scores
from hmltc.scoring.evaluation.figures import Figures, OverallFigures
from hmltc.scoring.evaluation.metrics import headline_columns, measure, measure_overall
from hmltc.scoring.evaluation.outcomes import Outcomes
from hmltc.scoring.evaluation.paired import Tallies
from hmltc.scoring.evaluation.ranking import JUDGED_LENGTH
from hmltc.scoring.evaluation.results import Result, as_result
from hmltc.scoring.evaluation.settings_table import SettingsTable
from hmltc.scoring.evaluation.testset import TestSet


def outcomes_on(
    tests: TestSet,
    classifier: Classifier,
    resolver: LabelResolver,
    learned: Learned,
    on_batch: Callable[[Papers, Outcomes], None] | None = None,
    policy: Policy | None = None,
    table: SettingsTable | None = None,
) -> Outcomes:
    """Classify the test papers that are not among the `learned`. Raises InputError if there is none."""
    policy = policy or Policy(classifier.decider, classifier.taxonomy, limit=JUDGED_LENGTH)
    parts = []
    with progress.task("Evaluating") as task:
        for papers in tests.batches(resolver, learned.includes):
            for batch, scores, signals in classifier.assess_batches(papers):
                labels = classifier.taxonomy.matrix(batch.labels)
                parts.append(Outcomes.from_decisions(labels, [policy.decide(scores, signals.familiar)]))
                if table:
                    table.see(labels, scores, signals.familiar)
                if on_batch:
                    on_batch(batch, parts[-1])
                task.advance(len(batch))
                task.detail = f"{task.done:,} papers"
    if not parts:
        raise tests.nothing_to_score()
    return Outcomes.concat(parts)


def measure_outcomes(classifier: Classifier, outcomes: Outcomes) -> Figures:
    facts = classifier.facts
    return measure(outcomes, classifier.taxonomy, facts.training_papers, own_papers=facts.own_papers)


def measure_scores(classifier: Classifier, papers: Papers, scores: Scores) -> OverallFigures:
    """The overall figures for papers that are scored already."""
    decisions = classifier.decider.decide(scores, limit=JUDGED_LENGTH)
    outcomes = Outcomes.from_decisions(classifier.taxonomy.matrix(papers.labels), [decisions])
    return measure_overall(outcomes, classifier.taxonomy, classifier.facts.training_papers)


def score(name: str, classifier: Classifier, tests: TestSet, learned: Learned, branches: str) -> Result:
    """The figures of `evaluate`, with the model's size and training time."""
    taxonomy = classifier.taxonomy
    manifest = classifier.manifest
    started = time.perf_counter()
    outcomes = outcomes_on(tests, classifier, LabelResolver.of(taxonomy, branches), learned)
    costs = {
        "papers_per_second": len(outcomes) / (time.perf_counter() - started),
        "train_seconds": manifest["seconds"],
        "model_megabytes": sum(manifest["files"].values()) / 1e6,
    }
    left_out = {f"left_out.{reason}": count for reason, count in tests.left_out.items()}
    figures = measure_outcomes(classifier, outcomes)
    result = as_result(name, manifest["settings"]["seed"], tests.scored, {**figures, **costs, **left_out})
    columns = headline_columns(figures, taxonomy)
    tallies = {
        "direct_micro_f1": Tallies.of(outcomes.labels, outcomes.direct_topics(taxonomy)),
        "micro_f1": Tallies.of(taxonomy.closed(outcomes.labels)[:, columns], outcomes.assigned[:, columns]),
    }
    return replace(result, tallies=tallies)
