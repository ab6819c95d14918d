"""`hmltc rollback`."""

import time
from contextlib import suppress
from dataclasses import asdict, replace
from typing import NotRequired, TypedDict

import numpy as np
import pyarrow as pa

from hmltc.commands.classify_publishing import publish_version
from hmltc.commands.options.classify import RollbackOptions
from hmltc.commands.options.command import command
from hmltc.core.errors import HmltcError, UsageError
from hmltc.core.folders import hold, kind_of, read_manifest
from hmltc.core.folders.index_manifest import VersionFacts
from hmltc.core.storage import Location
from hmltc.index.correction_tables import CorrectionsRead
from hmltc.index.corrections import CORRECTIONS, recorrected_keys
from hmltc.index.digests import recoded_topics
from hmltc.index.heading_changes import HeadingComparison
from hmltc.index.index_settings import IndexSettings
from hmltc.index.index_versions import Version, finished_numbers, next_number
from hmltc.index.report import REPORT, ClassifyResult, new_report, read_report
from hmltc.index.restoring import Restoration
from hmltc.index.writer import Destination, RowMaker
from hmltc.models.classifier.model_folder import check_model
from hmltc.models.classifier.topics import load_topics
from hmltc.scoring.decisions import STATUSES, Decider
from hmltc.tracking.locating import model_folder
from hmltc.tracking.registry import Registry
from hmltc.tracking.runs import tracked
from hmltc.web.reviews.corrections import MergedCorrections, file_corrections, merge_corrections

_REGISTRY = "models:/"
_MOST_PAPERS_IN_PROCESS = 200_000


class RollbackResult(TypedDict):
    """What `hmltc.rollback` returns."""

    out: str  # the index, or models:/NAME
    version: int  # the one that is now current, or the champion
    restored: int  # the version that it brings back. Of a model, that is `version` itself.
    withdrawn: int  # the one that was current, or the champion
    before_last_change: NotRequired[
        int | None
    ]  # of an index: the kept version before its last run that changed a paper
    report: NotRequired[ClassifyResult]  # of an index: what has changed, which is also its `report.json`


@command(RollbackOptions)
def rollback(options: RollbackOptions) -> RollbackResult:
    """Undo a night of an index, or the promotion of a model.

    An index gets a new version with the rows, model and settings of the earlier one, so an export of changes
    repairs the catalogue. Decisions made since stay.

    Args:
        The fields of `RollbackOptions`.

    Returns:
        The versions concerned, and for an index its report.

    Raises:
        UsageError: The version is not one that can be brought back.
        InputError: The index is missing or damaged, or the model has no earlier champion.
        BusyError: Another run is writing the index.

    Example:
        >>> hmltc.rollback("index")["restored"]
    """
    if str(options.target).startswith(_REGISTRY):
        name = str(options.target).removeprefix(_REGISTRY).removesuffix("@champion")
        done = Registry.open(name).roll_back(options.to)
        champion = done["champion"]
        return RollbackResult(
            out=_REGISTRY + name, version=champion, restored=champion, withdrawn=done["withdrawn"]
        )

    index = Location.of(options.target)
    if kind_of(index) != "index":
        read_manifest(index, "index")  # It says what else the path is.
    with hold(index, "index"):
        current = Version.current_if_any(index, thorough=False)
        if current is None:
            raise UsageError(f"No run has finished in {index}, so there is nothing to roll back.")
        earlier = _earlier_version(current, options.to)
        with tracked("rollback", {"out": index, "from": current.number, "to": earlier.number}) as run:
            undo_corrections = options.undo_corrections or _brought_only_corrections(earlier, current)
            report = _restore(earlier, current, undo_corrections)
            run.log_metrics({"counts": report["counts"], "papers": report["papers"]})
            run.log_json(REPORT, report)
    kept = finished_numbers(index)
    last_undo_point = next(
        (number for number in current.manifest["undo_points"][-1:] if number in kept), None
    )
    return RollbackResult(
        before_last_change=last_undo_point,
        out=str(index),
        version=report["version"],
        restored=earlier.number,
        withdrawn=current.number,
        report=report,
    )


def _earlier_version(current: Version, wanted: int | None) -> Version:
    kept = [number for number in finished_numbers(current.index) if number < current.number]
    if not kept:
        raise UsageError(
            f"{current.index} keeps no version before its current one, {current.number}. "
            "classify --keep-versions sets how many stay."
        )
    if wanted is not None and wanted not in kept:
        dated = (
            f"{number} ({Version.numbered(current.index, number).manifest['created']})" for number in kept
        )
        raise UsageError(
            f"{current.index} is at version {current.number}, and cannot go back to {wanted}. "
            f"It keeps {', '.join(dated)}."
        )
    earlier = Version.numbered(current.index, kept[-1] if wanted is None else wanted)
    earlier.check()
    return earlier


def _brought_only_corrections(earlier: Version, current: Version) -> bool:
    """Then a file of corrections is all that the user can mean to undo."""
    kept = finished_numbers(current.index)
    for number in range(earlier.number + 1, current.number + 1):
        if number not in kept:
            return False
        manifest = Version.numbered(current.index, number).manifest
        has_same_rules = all(
            manifest.get(name) == earlier.manifest.get(name) for name in ("model", "settings", "decisions")
        )
        if not has_same_rules or any(
            manifest["counts"].get(name) for name in (*STATUSES, "added", "removed")
        ):
            return False
    return True


def _restore(earlier: Version, current: Version, undo_corrections: bool) -> ClassifyResult:
    from hmltc.engines.spark.runner import runners

    started = time.perf_counter()
    index = current.index
    stored = ((earlier if undo_corrections else current).folder / CORRECTIONS).read_table()
    corrections = merge_corrections(index, stored, CorrectionsRead(), earlier.taxonomy)
    settings_now = IndexSettings.of(current)
    settings = replace(IndexSettings.of(earlier), keep_versions=settings_now.keep_versions)
    restoration, notes = _plan(earlier, current, settings, corrections)

    restoration.destination.folder.delete()  # A run that stopped may have left files there.
    with runners("Rolling back") as runner_for:
        runner = runner_for(
            earlier.manifest["papers"] + current.manifest["papers"] <= _MOST_PAPERS_IN_PROCESS
        )
        contents, counts = restoration.run(runner)
        model = earlier.manifest["model"]
        comparison = HeadingComparison(
            current, contents.tables, earlier.taxonomy, model, pa.array([], pa.string())
        )
        headings = comparison.run(runner)

    then = read_report(earlier)
    report = new_report(
        index,
        current,
        earlier.taxonomy,
        contents.tally,
        headings,
        rolled_back_to=earlier.number,
        model=model,
        settings=settings.in_force,
        settings_changed=settings_now.differing_from(settings),
        kept=earlier.kept,
        counts={**counts, **contents.counts(headings), "removed_as_absent": counts["removed"]},
        corrections_passed_over=corrections.passed_over,
        taxonomy_changes=then["taxonomy_changes"],
        notes=notes + _notes_on_files(earlier, current, undo_corrections) + corrections.notes,
        promise=then["promise"],
        drift=then["drift"] and {**then["drift"], "papers": 0, "unfamiliar": 0},
        seconds=round(time.perf_counter() - started, 2),
    )
    facts = VersionFacts(
        first_format=earlier.manifest["first_format"],
        inputs=earlier.manifest["inputs"],
        settings=asdict(settings),
        model=model,
        model_source=earlier.manifest["model_source"],
        model_facts=earlier.manifest["model_facts"],
        fields=earlier.manifest["fields"],
        watched_fields=earlier.manifest["watched_fields"],
        id_fields=earlier.manifest["id_fields"],
        decisions=None
        if notes
        else earlier.manifest["decisions"],  # With None, the next run decides every row anew.
        tables=contents.tables,
        scans=earlier.manifest["scans"],
        snapshot=None,
        papers=report["papers"],
        topics=contents.topics,
        totals=dict(contents.tally.totals),
        counts=report["counts"],
        evidence=earlier.manifest.get("evidence", False),
        longest_ranking=earlier.manifest["longest_ranking"],
    )
    # No version is cleared, so that a second try can go further back.
    publish_version(index, facts, report, corrections, earlier.folder, keep=None)
    return report


def _plan(
    earlier: Version, current: Version, settings: IndexSettings, corrections: MergedCorrections
) -> tuple[Restoration, list[str]]:
    """With a note if some rows must wait for the next night. Only the model can say what they are uncorrected."""
    now = corrections.corrections
    recorrected = recorrected_keys((earlier.folder / CORRECTIONS).read_table(), now.table)
    withdrawn = set(recorrected).difference(now.keys.to_pylist())
    model = _model_of(earlier) if withdrawn else None
    notes = []
    if withdrawn and model is None:
        recorrected = [key for key in recorrected if key not in withdrawn]
        notes.append(
            f"{len(withdrawn):,} corrections of version {earlier.number} have since been withdrawn. Its model is no "
            "longer where it was, so they stay until the next classify."
        )
    policy = settings.policy(model or _stand_in(earlier), earlier.taxonomy)
    number = next_number(current)
    maker = RowMaker(
        number, earlier.manifest["model"], policy, now, recoded_topics(current, earlier.taxonomy)
    )
    destination = Destination(current.index, number, is_whole=True)
    keys = pa.array(recorrected, pa.string())
    return Restoration(earlier, current, destination, maker, keys, has_model=model is not None), notes


def _model_of(version: Version) -> Decider | None:
    if source := version.manifest["model_source"]:
        with suppress(HmltcError, OSError):
            folder = model_folder(source)
            if check_model(folder)["fingerprint"] == version.manifest["model"]:
                return load_topics(folder).decider
    return None


def _stand_in(version: Version) -> Decider:
    """A corrected paper gets the same row under any thresholds."""
    facts = version.manifest["model_facts"]
    thresholds = np.ones(len(version.taxonomy), np.float32)
    return Decider(version.taxonomy, thresholds, own_labels=bool(facts and facts["own_labels"]))


def _notes_on_files(earlier: Version, current: Version, are_undone: bool) -> list[str]:
    """On the corrections that files have brought since the earlier version."""
    then, now = (
        file_corrections((version.folder / CORRECTIONS).read_table()) for version in (earlier, current)
    )
    differing = sum(then.get(key) != now.get(key) for key in then.keys() | now.keys())
    if not differing:
        return []
    since = f"Corrections from files since version {earlier.number}: {differing:,}."
    if are_undone:
        return [
            f"{since} They are undone, but no decision of review is. Mend the file before it is given again."
        ]
    return [f"{since} They stay. To undo them too, roll back with --to {earlier.number} --undo-corrections."]
