"""The limits that keep a broken input, model or taxonomy from reaching the catalogue."""

import math
from collections.abc import Iterator, Mapping

from hmltc.core.errors import InputError
from hmltc.index.defaults import MAX_CHANGES, MAX_DELETIONS
from hmltc.index.heading_changes import Cause
from hmltc.index.index_settings import DECIDING
from hmltc.index.index_versions import Version
from hmltc.index.job import ClassifyJob
from hmltc.index.outcome import NightOutcome

_NOTES_SHOWN = 5
_F1_NOISE = 0.05  # between two good models
_MAX_LOST_FIELD = 0.1  # of the papers that had it
# Among a few papers, ordinary edits make a great share. So these many never stop a run by default.
_FEW_HEADINGS = 5
_FEW_TEXTS = 2
_FEW_FIELDS = 9


def check_deletions(counts: Mapping[str, int], indexed: int, most: float) -> None:
    """For a snapshot. A file that was cut short ends in one reject, which does not explain its loss."""
    unexplained = max(0, counts["unproved"] - counts["nameless"])
    lacking = counts["lacking"] + unexplained
    if most < 1 and lacking > most * indexed:
        raise InputError(
            f"This snapshot {'lacks' if unexplained else 'would delete'} {lacking:,} of the index's {indexed:,} "
            f"papers, over the limit of {most:.0%}, so nothing was changed. If the input holds only "
            "changes, add --delta. If the papers are really gone, add --max-deletions 1."
        )


def check_changes(job: ClassifyJob, outcome: NightOutcome) -> None:
    """Refuse a night that takes too much away. Its scores stay in the version's folder, for a rerun."""
    if job.previous is None or job.max_changes == 1:
        return
    reasons = [
        *_lost_texts(job, outcome),
        *_lost_fields(job, outcome),
        *_lost_headings(job, job.previous, outcome),
        *_lost_standing(job, job.previous, outcome),
    ]
    if reasons:
        raise InputError(
            "This run would take too much from the index, so nothing was changed.\n"
            + "".join(f"  {reason}\n" for reason in reasons)
            + "".join(f"Note: {note}\n" for note in outcome.notes[:_NOTES_SHOWN])
            + "Check the input with hmltc inspect, and the model with hmltc evaluate. If all is as it should be, "
            "run again with --max-changes 1. No paper will need scoring again."
        )


def _lost_texts(job: ClassifyJob, outcome: NightOutcome) -> Iterator[str]:
    """An export that kept its ids and lost its texts would clear the catalogue as surely as an empty one."""
    lost = outcome.headings.lost_text
    papers = min(job.indexed, outcome.counts["read"]) if job.delta else job.indexed
    if lost > max(_FEW_TEXTS, job.max_deletions * papers):
        examples = ", ".join(outcome.headings.lost_text_ids)
        yield f"{lost:,} indexed papers had text and now have none, such as {examples}."


def _lost_fields(job: ClassifyJob, outcome: NightOutcome) -> Iterator[str]:
    for name, lost in outcome.field_losses.lost.items():
        had = outcome.field_losses.had[name]
        if lost > max(_FEW_FIELDS, _MAX_LOST_FIELD * had) and name not in job.fields_redefined:
            examples = ", ".join(outcome.field_losses.examples[name])
            yield (
                f"The field {name} is missing from {lost:,} of the {had:,} records whose papers had it, such as "
                f"{examples}. Was its column renamed or emptied?"
            )


def _lost_headings(job: ClassifyJob, previous: Version, outcome: NightOutcome) -> Iterator[str]:
    headings = outcome.headings
    before = outcome.totals["headings"] - headings.added + headings.removed.total()
    excused = _excused_causes(job, previous, outcome)
    lost = {cause: count for cause, count in headings.removed.most_common() if cause not in excused}
    total = sum(lost.values())
    limit = MAX_CHANGES if job.max_changes is None else job.max_changes
    if total <= max(limit * before, _FEW_HEADINGS if job.max_changes is None else 0):
        return
    yield (
        f"It would remove {total:,} of the index's {before:,} headings ({total / before:.0%}), over the limit of "
        f"{limit:.0%}, and add {headings.added:,}:"
    )
    for cause, count in lost.items():
        examples = (
            f"{paper} loses {previous.taxonomy[topic].name}" for paper, topic in headings.examples[cause]
        )
        yield f"  {count:,} because {cause.value}. For example, {'; '.join(examples)}."


def _excused_causes(job: ClassifyJob, previous: Version, outcome: NightOutcome) -> set[Cause]:
    """What the user has asked for is no accident. Nor is a better model, unless a limit was given."""
    excused = {Cause.TOPIC_REPLACED, Cause.CORRECTED}
    if _follows_from_settings(job, previous):
        excused.add(Cause.REDECIDED)
    if _reads_otherwise(job):
        excused.add(Cause.NEW_TEXT)
    if job.max_changes is None:
        if _f1_gained(job, previous) > 0:
            excused.add(Cause.REDECIDED)
        if job.max_deletions > MAX_DELETIONS and outcome.counts["removed"] <= job.max_deletions * job.indexed:
            excused |= {Cause.PAPER_LEFT, Cause.NO_TEXT}
    return excused


def _follows_from_settings(job: ClassifyJob, previous: Version) -> bool:
    """A setting that was just given explains a loss, but must not let a worse model in beside it."""
    has_new_setting = bool(job.changed_settings.keys() & DECIDING) or _reads_otherwise(job)
    return has_new_setting and (not job.has_new_model or _f1_gained(job, previous) > -_F1_NOISE)


def _reads_otherwise(job: ClassifyJob) -> bool:
    return bool(
        job.changed_settings.keys() & {"format", "encoding"} or job.fields_redefined & set(job.fields.scored)
    )


def _f1_gained(job: ClassifyJob, previous: Version) -> float:
    """Each model's is on its own dev papers. NaN if the last one's is not known."""
    earlier = previous.manifest["model_facts"]
    return job.model_facts["f1"] - earlier["f1"] if earlier else math.nan


def _lost_standing(job: ClassifyJob, previous: Version, outcome: NightOutcome) -> Iterator[str]:
    """A paper that is no longer accepted, or is now unfamiliar, keeps its row but loses its headings in exports."""
    before = previous.manifest["totals"] if previous.manifest["format_version"] > 2 else None
    papers = outcome.papers
    if not before or not job.indexed or not papers or _follows_from_settings(job, previous):
        return
    limit = MAX_CHANGES if job.max_changes is None else job.max_changes
    standings = {
        "accepted": (before["accepted"], outcome.totals["accepted"]),
        "familiar to the model": (job.indexed - before["unfamiliar"], papers - outcome.totals["unfamiliar"]),
    }
    for name, (was, now) in standings.items():
        if was - now > _FEW_HEADINGS and now / papers < (1 - limit) * was / job.indexed:
            yield f"The papers that are {name} would fall from {was:,} to {now:,}, by more than {limit:.0%}."
            if name == "accepted" and job.policy.promise:
                yield f"  {job.policy.promise['summary']}"
