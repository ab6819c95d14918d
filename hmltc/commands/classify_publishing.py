"""The end of a night: its report, its manifest, and publishing the version. `rollback` publishes in the same way."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict

from hmltc.commands.classify_inputs import id_fields
from hmltc.core.errors import BusyError, describe_failure
from hmltc.core.folders import FORMAT_VERSIONS, kind_of
from hmltc.core.folders.index_manifest import VersionFacts
from hmltc.core.storage import Location
from hmltc.data.taxonomy.stored_taxonomy import save_taxonomy
from hmltc.index.index_settings import DECIDING
from hmltc.index.index_versions import publish, version_folder
from hmltc.index.job import ClassifyJob
from hmltc.index.outcome import NightOutcome
from hmltc.index.report import REPORT, ClassifyResult, PromiseCheck, new_report, read_report, report_heading
from hmltc.scoring.decisions import LONGEST_RANKING
from hmltc.scoring.drift import PROFILE, drift_report, load_profile
from hmltc.web.reviews.corrections import MergedCorrections
from hmltc.web.reviews.journal import Journal
from hmltc.web.reviews.precision import sampled_precision

_LEAST_HEADINGS_JUDGED = 100
_PRECISION_SLACK = 0.03


def night_report(
    job: ClassifyJob, outcome: NightOutcome, corrections: MergedCorrections, seconds: float
) -> ClassifyResult:
    tally = outcome.contents.tally
    earlier_drift = read_report(job.previous)["drift"] if job.previous and not job.has_new_model else None
    return new_report(
        job.index,
        job.previous,
        job.policy.taxonomy,
        tally,
        outcome.headings,
        model=job.fingerprint,
        settings=job.settings.in_force,
        settings_changed=job.changed_settings if job.previous else {},
        kept=list(job.settings.keep),
        counts=outcome.counts,
        rejects=outcome.rejects,
        id_conflicts=outcome.id_conflicts,
        unmatched_tombstones=outcome.unmatched_tombstones,
        unmatched_corrections=outcome.unmatched_corrections,
        corrections_passed_over=corrections.passed_over,
        taxonomy_changes=job.policy.succession.describe(job.trained),
        notes=outcome.notes + job.notes + _notes_on_precision(job, tally.tonight),
        promise=job.policy.promise,
        promise_check=_check_promise(job, corrections.journal),
        drift=drift_report(load_profile(job.model), tally.drift, job.policy.model.taxonomy, earlier_drift),
        seconds=round(seconds, 2),
        stage_seconds=outcome.stage_seconds,
        papers_per_second=round(outcome.counts["read"] / seconds),
    )


def _notes_on_precision(job: ClassifyJob, tonight: Counter[str]) -> list[str]:
    """The promise was measured on dev papers. The scores themselves can show that tonight's papers are harder."""
    promised = job.settings.precision
    if promised is None or tonight["accepted_headings"] < _LEAST_HEADINGS_JUDGED:
        return []
    expected = tonight["expected_right"] / tonight["accepted_headings"]
    if expected >= promised - _PRECISION_SLACK:
        return []
    return [
        f"By their own scores, about {expected:.0%} of the new accepted papers' headings are right, and not "
        f"{promised:.0%}. These papers are harder than the model's dev papers. Raise --precision, or train on "
        "papers like them."
    ]


def _check_promise(job: ClassifyJob, journal: Journal) -> PromiseCheck | None:
    """Reviewers saw the last version, so their sample says nothing of another model or other settings."""
    promised = job.settings.precision
    if (
        promised is None
        or job.previous is None
        or job.has_new_model
        or job.changed_settings.keys() & DECIDING
    ):
        return None
    sample = sampled_precision(job.previous, journal)
    if sample is None:
        return None
    holds = sample["high"] >= promised
    finding = (
        f"Reviewers kept {sample['precision']:.0%} of the headings of {sample['papers']:,} accepted papers, drawn "
        f"at random (the true share is {sample['low']:.0%} to {sample['high']:.0%})."
    )
    verdict = f"The precision of {promised:.0%} no longer holds. Raise --precision, or train on newer papers."
    return PromiseCheck(
        papers=sample["papers"],
        precision=sample["precision"],
        low=sample["low"],
        high=sample["high"],
        holds=holds,
        summary=finding if holds else f"{finding} {verdict}",
    )


def night_facts(
    job: ClassifyJob, outcome: NightOutcome, report: ClassifyResult, model_source: str
) -> VersionFacts:
    carried = job.previous.manifest if job.previous and job.keeps_scores else None
    return VersionFacts(
        first_format=job.previous.manifest["first_format"] if job.previous else FORMAT_VERSIONS["index"],
        inputs=job.night_inputs,
        settings=asdict(job.settings),
        model=job.fingerprint,
        model_source=model_source,
        model_facts=job.model_facts,
        fields=list(job.fields.hashed),
        watched_fields=list(job.fields.watched),
        id_fields=id_fields(job),
        decisions=job.decisions,
        tables=outcome.contents.tables,
        scans=outcome.scans,
        snapshot=outcome.snapshot,
        papers=outcome.papers,
        topics=outcome.contents.topics,
        totals=dict(outcome.totals),
        counts=report["counts"],
        evidence=job.settings.explain or bool(carried and carried.get("evidence")),
        longest_ranking=carried["longest_ranking"] if carried else LONGEST_RANKING,
    )


def publish_version(
    index: Location,
    facts: VersionFacts,
    report: ClassifyResult,
    corrections: MergedCorrections,
    profile_folder: Location,
    keep: int | None,
) -> None:
    """`profile_folder` has the profile of the version's model, from which `themes` learns the model's words."""
    folder = version_folder(index, report["version"])
    corrections.save(folder)
    save_taxonomy(folder, corrections.corrections.taxonomy)
    if (profile_folder / PROFILE).exists():
        (profile_folder / PROFILE).copy_to(folder / PROFILE)
    (folder / REPORT).write_json(report)
    publish(index, report["version"], facts, keep)
    (index / REPORT).write_json(report)


@contextmanager
def failure_reported(index: Location) -> Iterator[None]:
    """Say in the index's report why a run failed, unless another run holds the index and will write its own."""
    try:
        yield
    except BaseException as error:
        if not isinstance(error, BusyError) and kind_of(index) == "index":
            with suppress(OSError):
                (index / REPORT).write_json(
                    {**report_heading("failed", index), "error": describe_failure(error)}
                )
        raise
