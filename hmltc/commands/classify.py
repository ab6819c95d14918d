"""`hmltc classify`."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import pyarrow as pa

from hmltc import __version__
from hmltc.commands.options.classify import ClassifyOptions
from hmltc.commands.options.command import command
from hmltc.commands.paper_inputs import PaperInputs
from hmltc.core.errors import BusyError, UsageError
from hmltc.core.folders import ModelManifest, check_output, fingerprint, hold, kind_of
from hmltc.core.folders.manifests import has_origin
from hmltc.core.storage import Location
from hmltc.data.files.source import stamp
from hmltc.data.readers.base import Part, Source
from hmltc.data.readers.formats import find_label_tables
from hmltc.data.readers.notes import reading_notes
from hmltc.data.readers.records import read_part
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.data.taxonomy.merge import merged_like
from hmltc.data.taxonomy.stored_taxonomy import save_taxonomy
from hmltc.index.corrections import (
    CORRECTIONS,
    Corrections,
    MergedCorrections,
    merge_corrections,
    recorrected_ids,
)
from hmltc.index.index_versions import Version, next_number, publish
from hmltc.index.job import ClassifyJob, NightOutcome
from hmltc.index.kept_fields import missing_field_notes
from hmltc.index.night import Night
from hmltc.index.report import REPORT, ClassifyResult, ReportHeading, read_report, summarise
from hmltc.index.writer import Destination, RowMaker
from hmltc.models.base import is_slow
from hmltc.models.classifier.catalogue import scorer_class
from hmltc.models.classifier.model_folder import check_model
from hmltc.models.classifier.topics import load_topics
from hmltc.scoring.decisions import LONGEST_RANKING, RANKING_LENGTH, Policy, SuccessionSummary
from hmltc.scoring.drift import PROFILE, DriftReport, DriftSums, drift_metrics, drift_report, load_profile
from hmltc.tracking.locating import model_folder
from hmltc.tracking.models import is_mlflow_uri
from hmltc.tracking.runs import tracked
from hmltc.web.reviews.corrections import file_corrections, with_decisions
from hmltc.web.reviews.journal import journal_stamp


@dataclass(frozen=True)
class _Request:
    """A run's options, with the files that they name found and opened."""

    options: ClassifyOptions
    index: Location
    model: Location
    manifest: ModelManifest
    papers: PaperInputs
    corrections: Sequence[Source]
    policy: Policy
    taxonomy_changes: SuccessionSummary
    origin: Mapping[str, Any]  # all that decides what the index holds


@command(ClassifyOptions)
def classify(options: ClassifyOptions) -> ClassifyResult:
    """Bring an index up to date with a collection, scoring only the papers that are new or changed.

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
    index = Location.of(options.out)
    check_output(index, "index")
    with _failure_reported(index):
        papers = PaperInputs.find(options.inputs, options.reading, may_be_empty=options.delta)
        correction_tables = find_label_tables(options.corrections, may_be_empty=True)
        folder = model_folder(options.model)
        manifest = check_model(folder)
        topics = load_topics(folder)
        blocked = (options.block,) if isinstance(options.block, str) else tuple(sorted(options.block))
        newer = topics.taxonomy
        if options.taxonomy:
            newer = merged_like(topics.taxonomy, Taxonomy.load(options.taxonomy, language=options.language))
        policy = Policy(topics.decider, newer, options.threshold, options.max_topics, blocked, options.limit)
        stamps = {
            "papers": papers.stamp(),
            "corrections": stamp(source.file for source in correction_tables),
            "taxonomy": newer.fingerprint,
        }
        if reviewed := journal_stamp(index):
            stamps["review"] = reviewed
        settings = vars(options.reading) | {
            "delta": options.delta,
            "explain": options.explain,
            "threshold": options.threshold,
            "max_topics": options.max_topics,
            "block": blocked,
        }
        if options.limit != RANKING_LENGTH:  # So that an index from before this setting is still up to date.
            settings["limit"] = options.limit
        if (keep := options.kept_fields()) is not None:
            settings["keep"] = list(keep.items())
        if options.compact:
            settings["compact"] = True
        request = _Request(
            options=options,
            index=index,
            model=folder,
            manifest=manifest,
            papers=papers,
            corrections=correction_tables,
            policy=policy,
            taxonomy_changes=policy.succession.describe(topics.facts.trained),
            origin={"model": manifest["fingerprint"], "inputs": stamps, "settings": settings},
        )
        with hold(index, "index") as work:
            previous = Version.current_if_any(index, thorough=not options.delta)
            if options.reuse and previous and has_origin(previous.manifest, request.origin):
                return {**read_report(previous), "up_to_date": True}
            return _update(request, previous, work)


def _keeps_scores(request: _Request, previous: Version | None) -> bool:
    """Whether the last version's scores serve this run. If not, it needs every paper's text."""
    if previous is None:
        return False
    if previous.manifest["model"] != request.manifest["fingerprint"]:
        if request.options.delta:
            raise UsageError(
                "A new model rescores every paper, so it needs a full snapshot. Leave out --delta."
            )
        return False
    if request.policy.limit > (longest := previous.manifest["longest_ranking"]):
        if request.options.delta:
            raise UsageError(
                f"This index has kept scores for a ranking of up to {longest}. A longer one rescores every paper "
                "once, so it needs a full snapshot. Leave out --delta."
            )
        return False
    return True


def _update(request: _Request, previous: Version | None, work: Location) -> ClassifyResult:
    options = request.options
    taxonomy = request.policy.taxonomy
    keeps_scores = _keeps_scores(request, previous)
    keep = options.kept_fields()
    if keep is None:
        keep = previous.manifest["kept"] if previous else {}
    with tracked("classify", {**request.origin, "out": request.index}) as run:
        started = time.perf_counter()
        notes = reading_notes(request.papers.files)
        earlier = (previous.folder / CORRECTIONS).read_table() if previous else None
        corrections = _merged_corrections(request, earlier)
        with request.papers.opened(work / "tables", keep) as opened:
            job = _job(request, opened.sources, previous, keeps_scores, corrections, earlier, work / "night")
            outcome = _run(job)
            notes += opened.notes + missing_field_notes(keep, outcome.kept, opened.sources)
        figures = summarise(outcome.figures(), taxonomy, previous)
        drift = _drift(request, outcome.drift, previous)
        seconds = time.perf_counter() - started
        report: ClassifyResult = {
            **_heading("finished", request.index),
            "version": job.destination.number,
            "model": job.maker.model,
            **figures,
            "id_conflicts": outcome.id_conflicts,
            "unmatched_corrections": outcome.unmatched_corrections,
            "corrections_passed_over": corrections.passed_over,
            "taxonomy_changes": request.taxonomy_changes,
            "notes": notes,
            "kept": list(keep),
            "drift": drift,
            "seconds": round(seconds, 2),
            "papers_per_second": round(figures["counts"]["read"] / seconds),
        }
        _publish(request, job, outcome, keep, report)
        run.log_metrics(
            {name: value for name, value in report.items() if name != "drift"} | drift_metrics(drift)
        )
        run.log_json(REPORT, report)
    return report


def _merged_corrections(request: _Request, earlier: pa.Table | None) -> MergedCorrections:
    """Those of earlier files, of tonight's, and of decisions in `review`."""
    records = (batch for source in request.corrections for batch in read_part(Part(source)))
    resolvers = [LabelResolver(request.policy.taxonomy), LabelResolver(request.policy.model.taxonomy)]
    from_files = merge_corrections(file_corrections(earlier), records, resolvers)
    return with_decisions(from_files, earlier, request.index, [source.file for source in request.corrections])


def _job(
    request: _Request,
    sources: Sequence[Source],
    previous: Version | None,
    keeps_scores: bool,
    corrections: MergedCorrections,
    earlier_corrections: pa.Table | None,
    scratch: Location,
) -> ClassifyJob:
    options = request.options
    number = next_number(previous)
    decides_alike = previous is not None and previous.manifest["decisions"] == _decisions(request)
    shares_files = keeps_scores and decides_alike and not options.compact
    overruling = Corrections(corrections.table, request.policy.taxonomy)
    return ClassifyJob(
        sources=sources,
        delta=options.delta,
        previous=previous,
        keeps_scores=keeps_scores,
        model=request.model,
        is_slow=options.explain or is_slow(scorer_class(request.manifest["scorer"])),
        explain=options.explain,
        maker=RowMaker(number, request.manifest["fingerprint"], request.policy, overruling),
        destination=Destination(request.index, number, is_whole=not shares_files),
        scratch=scratch,
        corrected_tonight=corrections.given,
        recorrected=recorrected_ids(earlier_corrections, corrections.table),
        max_rejects=options.max_rejects,
        max_deletions=options.max_deletions,
    )


def _decisions(request: _Request) -> str:
    """While this is the same, a row that has the same scores and correction is the same."""
    policy = request.policy
    settings = [policy.threshold, policy.max_topics, policy.blocked, int(policy.limit)]
    return fingerprint(request.manifest["fingerprint"], policy.taxonomy.fingerprint, settings, __version__)


def _run(job: ClassifyJob) -> NightOutcome:
    from hmltc.engines.spark.runner import runners

    job.scratch.delete()  # A run that was killed leaves its files.
    try:
        with runners("Classifying") as runner_for:
            return Night(job, runner_for).run()
    finally:
        job.scratch.delete()


def _drift(request: _Request, sums: DriftSums, previous: Version | None) -> DriftReport:
    has_same_model = previous is not None and previous.manifest["model"] == request.manifest["fingerprint"]
    earlier = read_report(previous)["drift"] if previous and has_same_model else None
    return drift_report(load_profile(request.model), sums, request.policy.model.taxonomy, earlier)


def _publish(
    request: _Request, job: ClassifyJob, outcome: NightOutcome, keep: dict[str, str], report: ClassifyResult
) -> None:
    folder = job.destination.folder
    (folder / CORRECTIONS).write_table(job.maker.corrections.table)
    save_taxonomy(folder, request.policy.taxonomy)
    if (request.model / PROFILE).exists():  # `themes` learns the model's words from it.
        (request.model / PROFILE).copy_to(folder / PROFILE)
    (folder / REPORT).write_json(report)
    given = request.options.model
    carried = job.previous.manifest if job.previous and job.keeps_scores else None
    contents = {
        "model_source": str(given if is_mlflow_uri(given) else request.model),
        "decisions": _decisions(request),
        "tables": outcome.tables,
        "scans": outcome.scans,
        "snapshot": outcome.snapshot,
        "kept": keep,
        "papers": report["papers"],
        "topics": outcome.topics,
        "totals": outcome.totals,
        "counts": report["counts"],
        "evidence": job.explain or bool(carried and carried.get("evidence")),
        "longest_ranking": carried["longest_ranking"] if carried else LONGEST_RANKING,
    }
    publish(
        request.index, job.destination.number, {**request.origin, **contents}, request.options.keep_versions
    )
    (request.index / REPORT).write_json(report)


def _heading(status: Literal["finished", "failed"], index: Location) -> ReportHeading:
    ended = datetime.now(UTC).isoformat(timespec="seconds")
    return ReportHeading(format_version=1, status=status, ended=ended, out=str(index))


@contextmanager
def _failure_reported(index: Location) -> Iterator[None]:
    """Say in the index's report why a run failed, unless another run holds the index and will write its own."""
    try:
        yield
    except BaseException as error:
        if not isinstance(error, BusyError) and kind_of(index) == "index":
            reason = str(error) if isinstance(error, Exception) else "The run was stopped by a signal."
            with suppress(OSError):
                (index / REPORT).write_json({**_heading("failed", index), "error": reason[:2000]})
        raise
