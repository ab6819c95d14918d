"""`hmltc evaluate`."""

import json
import time
from typing import NotRequired

from hmltc.commands.options.base import as_paths
from hmltc.commands.options.command import command
from hmltc.commands.options.evaluate import EvaluateOptions
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.evaluating import measure_outcomes, outcomes_on
from hmltc.models.classifier.learned import Learned
from hmltc.scoring.decisions import Policy, Promise
from hmltc.scoring.evaluation.figures import Figures, LeftOut, MainMeasure
from hmltc.scoring.evaluation.metrics import in_words
from hmltc.scoring.evaluation.ranking import JUDGED_LENGTH
from hmltc.scoring.evaluation.settings_table import PrecisionRow, SettingsTable, ThresholdRow
from hmltc.scoring.evaluation.testset import TestSet
from hmltc.tracking.locating import model_folder
from hmltc.tracking.runs import short_name, tracked
from hmltc.web.reports.evaluation import EvaluationReport
from hmltc.web.reports.page import report_file


class EvaluateResult(Figures):
    """What `hmltc.evaluate` returns."""

    model: str  # its fingerprint
    main_measure: MainMeasure
    summary: str  # the main figures in words
    threshold: float | None  # as given
    promise: Promise | None  # with `precision`
    acceptance: PrecisionRow | None  # with `precision`: what it gives on these papers
    by_threshold: list[ThresholdRow]
    by_precision: list[PrecisionRow]
    left_out: LeftOut
    test_data: str  # identifies the papers and labels that were scored
    papers_per_second: float
    notes: list[str]  # what was passed over in the files and labels
    report: NotRequired[str]


@command(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> EvaluateResult:
    """Measure a model on labelled papers, leaving out those that it learned from.

    Args:
        The fields of `EvaluateOptions`.

    Returns:
        The figures, from 0 to 1, overall and by level, branch, topic and number of training examples.
        Read `direct_micro_precision`, `direct_micro_recall` and `direct_micro_f1` first: they are of the topics
        that a catalogue gets. `by_threshold` and `by_precision` show what other settings would give. They
        are also recorded in an MLflow run.

    Raises:
        InputError: The model or a file cannot be read, or no labelled paper is left to score.
        UsageError: An argument is wrong, or `report` names a file that is not a report.

    Example:
        >>> figures = hmltc.evaluate("model", "corpus", report="report.html")
        >>> print(figures["direct_micro_f1"], figures["ndcg_at_20"])
    """
    file = None if options.report is None else report_file(options.report)
    folder = model_folder(options.model)
    classifier = Classifier.load(folder)
    policy = Policy(
        classifier.decider,
        classifier.taxonomy,
        options.threshold,
        limit=JUDGED_LENGTH,
        precision=options.precision,
        recall=options.recall or 0,
    )
    table = SettingsTable(policy)
    resolver = LabelResolver.of(classifier.taxonomy, options.branches)
    tests = TestSet.open(as_paths(options.inputs), options.labels, options.reading)
    settings = {
        "recipe": classifier.manifest["recipe"],
        "settings": classifier.manifest["settings"],
        "inputs": {
            "model": classifier.fingerprint,
        },
        "threshold": options.threshold,
        "precision": options.precision,
        "recall": options.recall,
    }
    papers = short_name(as_paths(options.inputs)[0])
    about = f"{classifier.manifest['recipe']} {classifier.fingerprint[:8]} on {papers}"
    with tracked("evaluate", settings, about=about) as run:
        report = EvaluationReport(classifier)
        started = time.perf_counter()
        outcomes = outcomes_on(
            tests, classifier, resolver, Learned.load(folder), report.see if file else None, policy, table
        )
        seconds = time.perf_counter() - started - table.seconds
        figures = measure_outcomes(classifier, outcomes)
        by_precision = table.by_precision()
        result: EvaluateResult = {
            "model": classifier.fingerprint,
            "main_measure": "direct_micro_f1",
            "summary": in_words(figures),
            "threshold": options.threshold,
            "promise": policy.promise,
            "acceptance": next((row for row in by_precision if row["requested"] == options.precision), None),
            "by_threshold": table.by_threshold(),
            "by_precision": by_precision,
            "left_out": tests.left_out,
            "test_data": tests.scored,
            "papers_per_second": len(outcomes) / seconds,
            "notes": tests.notes(resolver),
            **figures,
        }
        run.log_settings({"inputs": {"papers": tests.scored}})
        run.log_dataset(papers, tests.scored, "evaluation", len(outcomes))
        run.log_metrics(dict(result))  # Lists, such as `by_topic`, are not logged as metrics.
        # With an indent, json falls back on its Python encoder, which takes seconds for so many topics.
        run.log_text("metrics.json", json.dumps(result, ensure_ascii=False))
        if file:
            page = report.render(outcomes, result)
            run.log_text("report.html", page)
            file.write_bytes(page.encode())
            result["report"] = str(file)
    return result
