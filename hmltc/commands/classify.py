"""`hmltc classify`."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from hmltc.commands.classify_inputs import find_papers
from hmltc.commands.classify_publishing import failure_reported, night_facts, night_report, publish_version
from hmltc.commands.classify_settings import choose_settings
from hmltc.commands.options.classify import ClassifyOptions
from hmltc.commands.options.command import command
from hmltc.core.errors import UsageError
from hmltc.core.folders import check_output, hold
from hmltc.core.storage import Location
from hmltc.index.correction_tables import read_corrections
from hmltc.index.corrections import CORRECTIONS
from hmltc.index.index_versions import Version
from hmltc.index.inputs import HashedInputs
from hmltc.index.job import ClassifyJob
from hmltc.index.night import Night
from hmltc.index.outcome import NightOutcome
from hmltc.index.record_fields import RecordFields
from hmltc.index.report import REPORT, ClassifyResult, read_report
from hmltc.models.classifier.model_folder import check_model
from hmltc.models.classifier.topics import load_topics
from hmltc.scoring.drift import drift_metrics
from hmltc.tracking.locating import model_folder
from hmltc.tracking.models import is_mlflow_uri
from hmltc.tracking.runs import short_name, tracked
from hmltc.web.reviews.corrections import MergedCorrections, merge_corrections

log = logging.getLogger(__name__)


@command(ClassifyOptions)
def classify(options: ClassifyOptions) -> ClassifyResult:
    """Bring an index up to date with a collection, scoring only the papers that are new or changed.

    The index remembers its settings, so a later call need not repeat them.

    Args:
        The fields of `ClassifyOptions`.

    Returns:
        The run's report, which is also the index's `report.json`.

    Raises:
        UsageError: An argument is wrong, or `out` is not hmltc's to write.
        InputError: An input, the model or the index cannot be used, or a limit is passed.
        BusyError: Another run is writing `out`.
        ClusterError: Spark could not start or finish the job.

    Example:
        >>> hmltc.classify("model", "collection/", out="index")["counts"]["scored"]
    """
    started = time.perf_counter()
    index = Location.of(options.out)
    check_output(index, "index")
    with failure_reported(index), hold(index, "index") as work, _prepared(options, index, work) as prepared:
        job, corrections = prepared
        if options.reuse and job.previous and job.is_up_to_date:
            last = read_report(job.previous)
            if last["corrections_passed_over"] == corrections.passed_over:  # A new faulty row is news.
                return {**last, "up_to_date": True}
        about = {"model": job.fingerprint, "inputs": job.night_inputs, "settings": asdict(job.settings)}
        with tracked("classify", about | {"out": index}) as run:
            outcome = _run(job)
            report = night_report(job, outcome, corrections, time.perf_counter() - started)
            model_source = str(options.model if is_mlflow_uri(options.model) else job.model)
            facts = night_facts(job, outcome, report, model_source)
            publish_version(index, facts, report, corrections, job.model, keep=job.settings.keep_versions)
            figures = {
                name: value for name, value in report.items() if not name.startswith(("settings", "drift"))
            }
            run.log_metrics(figures | (drift_metrics(report["drift"]) if report["drift"] else {}))
            name = short_name(job.inputs.sources[0].file) if job.inputs.sources else "no changes"
            run.log_dataset(name, job.night_inputs["papers"], "collection", report["counts"]["read"])
            run.log_json(REPORT, report)
        return report


@contextmanager
def _prepared(
    options: ClassifyOptions, index: Location, work: Location
) -> Iterator[tuple[ClassifyJob, MergedCorrections]]:
    """Open all that the options name. The copies of any Spark tables last until the block ends."""
    previous = Version.current_if_any(index, thorough=not options.delta)
    model = model_folder(options.model)
    manifest = check_model(model)
    topics = load_topics(model)
    chosen = choose_settings(options, previous, manifest["fingerprint"], topics.decider)
    if options.delta:
        _check_delta(index, previous, manifest["fingerprint"], chosen.settings.limit)
    papers = find_papers(options, chosen.settings, previous, manifest["fields"])

    stored = (previous.folder / CORRECTIONS).read_table() if previous else None
    if stored is not None and "corrections" in options.forgotten():
        stored = stored.slice(0, 0)
    tonight = read_corrections(options.corrections, [chosen.policy.taxonomy, topics.taxonomy])
    if faults := tonight.passed_over:
        log.warning("Passed over %d of the corrections; the first is at %s", len(faults), faults[0])
    corrections = merge_corrections(index, stored, tonight, chosen.policy.taxonomy)

    from hmltc.engines.spark.runner import (
        runners,
    )  # Late, so that a wrong argument does not wait for pyspark.

    watched = previous.manifest["watched_fields"] if previous else []
    fields = RecordFields.of(manifest, chosen.settings.keep, watched)
    with papers.opened(work / "tables", chosen.settings.keep, ["id", "deleted", *fields.scored]) as opened:
        with runners("Checking the input") as runner_for:
            inputs = HashedInputs.of(opened.sources, fields, runner_for)
        job = ClassifyJob(
            index=index,
            previous=previous,
            scratch=work / "night",
            model=model,
            model_manifest=manifest,
            inputs=inputs,
            files=papers.files,
            settings=chosen.settings,
            changed_settings=chosen.changed,
            policy=chosen.policy,
            trained=topics.facts.trained,
            corrections=corrections.corrections,
            corrected_tonight=tonight.by_key.keys(),
            delta=options.delta,
            compact=options.compact,
            max_rejects=options.max_rejects,
            max_deletions=options.max_deletions,
            max_changes=options.max_changes,
            notes=[*chosen.notes, *opened.notes, *corrections.notes],
        )
        yield job, corrections


def _check_delta(index: Location, previous: Version | None, model: str, limit: int) -> None:
    if previous is None:
        raise UsageError(
            f"There is no index at {index} to apply these changes to. Check --out. To start a new index from "
            "them, leave out --delta."
        )
    if previous.manifest["model"] != model:
        raise UsageError("A new model rescores every paper, so it needs a full snapshot. Leave out --delta.")
    if limit > (longest := previous.manifest["longest_ranking"]):
        raise UsageError(
            f"This index has kept scores for a ranking of up to {longest}. A longer one rescores every paper "
            "once, so it needs a full snapshot. Leave out --delta."
        )


def _run(job: ClassifyJob) -> NightOutcome:
    from hmltc.engines.spark.runner import runners

    job.scratch.delete()  # A run that was killed leaves its files.
    try:
        with runners("Classifying") as runner_for:
            return Night(job, runner_for).run()
    finally:
        job.scratch.delete()
