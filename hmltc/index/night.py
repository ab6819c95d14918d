"""A run of `classify`, stage by stage: read what has changed, match, score, revise the files, count the changes."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.folders.index_manifest import SnapshotOutcome, StoredScan
from hmltc.core.folders.schemas import UnmatchedId
from hmltc.core.storage import Location
from hmltc.data.readers.notes import reading_notes
from hmltc.data.readers.records import check_rejects
from hmltc.index.comparing import Bucketing, KnownFile, compare_bucket
from hmltc.index.data_files import TABLES, IndexFile
from hmltc.index.guards import check_changes, check_deletions
from hmltc.index.heading_changes import HeadingChanges, HeadingComparison
from hmltc.index.inputs import reading_tasks
from hmltc.index.job import ClassifyJob
from hmltc.index.kept_fields import missing_field_notes
from hmltc.index.matching import MatchRules, keys_of
from hmltc.index.near_ids import near_ids_in
from hmltc.index.outcome import NightOutcome, VersionContents, night_counts
from hmltc.index.report import read_report
from hmltc.index.revising import Reviser, edits_by_task, plan_revision
from hmltc.index.runner import RunnerFor, TaskRunner, bucket_count
from hmltc.index.scans import Scan, group_scans, scan_parts, write_rejects
from hmltc.index.scoring import Scored, Scoring, Spreading, left_by_dead_run, wanted_by_scan
from hmltc.index.shared_files import CHANGES, SCANS
from hmltc.index.work_lists import WorkList, WorkPlanner
from hmltc.index.writer import RowTally

# Work is reckoned in papers that a fast model would score in the same time.
_SMALL_WORK = 150_000  # takes a few seconds, which is less than starting Spark
_LOOKUPS_PER_PAPER = 100
_REWRITES_PER_PAPER = 4
_BYTES_CHECKED_PER_PAPER = 1000

_MOST_KEYS_LISTED = 5_000_000  # Beyond this, a delta is set against all the index's ids, as a snapshot is.


class Night:
    def __init__(self, job: ClassifyJob, runner_for: RunnerFor) -> None:
        self._job = job
        self._runner_for = runner_for
        self._seconds = {"start": 0.0, "read": job.inputs.seconds, "compare": 0.0, "score": 0.0, "write": 0.0}
        self._repeated = job.repeated_snapshot
        self._files = [
            KnownFile(table, data)
            for table in TABLES
            for data in (job.previous.table(table) if job.previous else ())
        ]
        self._tallies: dict[int, RowTally] = {}  # of the files that this run scores, by number
        self._spread: list[Location] = []  # scratch files of texts that are still to be scored

    def run(self) -> NightOutcome:
        """Write the new version's files, unless a limit is passed. The caller publishes them."""
        job = self._job
        self._find_leftovers()
        scans_by_group = self._read()
        job.inputs.check_unchanged()
        scans = [scan for own in scans_by_group for scan in own]
        counts = sum((Counter(scan.stored["counts"]) for scan in scans), Counter[str]())
        counts["not_parsed"] = sum(scan.stored["counts"].get("read", 0) for scan in scans if scan.is_reused)
        rejects = write_rejects(scans, job.destination.folder / "rejects")
        check_rejects(counts["read"], counts["rejected"], rejects, job.max_rejects)
        self._score_spread()

        todo = self._compare([] if self._repeated else scans, counts)
        counts.update(self._repeated["counts"] if self._repeated else todo.counts)
        if job.previous and not job.delta:
            check_deletions(counts, job.indexed, job.max_deletions)
        self._score(scans, todo)
        self._score_spread()
        contents = self._revise(todo)
        headings = self._compare_headings(contents)

        kept_scans, snapshot = self._scans_to_keep(scans_by_group, todo, counts)
        unmatched_corrections, unmatched_tombstones = self._unmatched(todo, contents)
        outcome = NightOutcome(
            contents=contents,
            scans=kept_scans,
            snapshot=snapshot,
            counts=night_counts(counts, contents, headings),
            headings=headings,
            field_losses=todo.field_losses,
            notes=_notes(job, scans),
            rejects=rejects,
            id_conflicts=self._repeated["id_conflicts"] if self._repeated else todo.id_conflicts(),
            unmatched_corrections=unmatched_corrections,
            unmatched_tombstones=unmatched_tombstones,
            stage_seconds={stage: round(seconds, 2) for stage, seconds in self._seconds.items()},
        )
        check_changes(job, outcome)
        return outcome

    @contextmanager
    def _stage(self, name: str, is_small: bool) -> Iterator[TaskRunner]:
        asked = time.perf_counter()
        runner = self._runner_for(is_small)
        started = time.perf_counter()
        yield runner
        self._seconds["start"] += started - asked
        self._seconds[name] += time.perf_counter() - started

    def _is_small(self, work: float) -> bool:
        """Only a night that brings changes alone is spared Spark. One that takes in a collection is its job."""
        return bool(self._job.delta or self._repeated) and work <= _SMALL_WORK

    def _find_leftovers(self) -> None:
        """Clear the version's folder of all that a run which died or was refused left there, but for its scores."""
        job = self._job
        folder = job.destination.folder
        scored = []
        for file in folder.files():
            is_in_table = file.parent in (folder / "rows", folder / CHANGES)
            if is_in_table and file.name.startswith(f"{job.scored_prefix}-"):
                scored.append(file)
            else:
                file.delete()
        if scored:
            size = sum(file.info().size for file in scored)
            with self._stage("score", self._is_small(size / _BYTES_CHECKED_PER_PAPER)) as runner:
                found = runner.map(partial(left_by_dead_run, job.destination), scored)
            self._files += [KnownFile("resumed", data) for data in found if data]

    def _read(self) -> list[list[Scan]]:
        """Each group's scans. With nothing to compare with, the same reading also scores, or spreads the texts."""
        job = self._job
        groups = job.inputs.groups
        contents = job.inputs.contents
        known = group_scans(job.previous.manifest["scans"]) if job.previous and not job.delta else {}
        scans = [
            [Scan.reused(job.index, stored, group) for stored in known.get(content, [])]
            for group, content in zip(groups, contents, strict=True)
        ]
        unread = [number for number, own in enumerate(scans) if not own]
        numbered = [
            (number, task) for number in unread for task in reading_tasks(groups[number], contents[number])
        ]
        tasks = [task for _, task in numbered]
        if not tasks:
            return scans
        papers = sum(task.estimate for task in tasks)
        folder = job.scratch if job.delta else job.destination.folder / SCANS
        if job.previous or self._files:
            with self._stage("read", self._is_small(papers)) as runner:
                found = runner.map(partial(scan_parts, job.fields, job.index, folder), tasks)
        else:
            with self._stage("score", is_small=False) as runner:
                scoring = self._scoring(runner, papers)
                results = runner.map(partial(scoring.scan_and_score, folder), tasks)
            found = [scan for scan, _ in results]
            self._take_in(scored for _, scored in results)
        for (number, _), scan in zip(numbered, found, strict=True):
            scans[number].append(scan)
        return scans

    def _compare(self, scans: Sequence[Scan], counts: Counter[str]) -> WorkList:
        job = self._job
        records = sum(scan.stored["counts"].get("read", 0) for scan in scans)
        recorrected = pa.array(job.recorrected, pa.string())
        is_delta = job.delta or self._repeated is not None
        only = None
        if is_delta and records <= _MOST_KEYS_LISTED:
            ids = [ids for scan in scans for ids in scan.file.read_table(["id"])["id"].chunks]
            only = pc.unique(keys_of(pa.concat_arrays([job.corrections.keys, recorrected, *ids])))
        todo = WorkList()
        if only is not None and not len(only):
            return todo
        is_whole = all(source.is_whole for source in job.inputs.sources)
        rules = MatchRules(
            delta=is_delta,
            keeps_scores=job.keeps_scores,
            needs_evidence=job.settings.explain,
            proves_absence=is_whole and not is_delta and not counts["nameless"],
            fields=job.fields,
            kept=tuple(job.settings.keep),
        )
        planner = WorkPlanner(job.destination, job.scratch, job.corrections.keys, recorrected)
        with self._stage("compare", self._is_small(records + job.indexed / _LOOKUPS_PER_PAPER)) as runner:
            buckets = bucket_count(max(records, job.indexed if only is None else len(only)), runner)
            bucketing = Bucketing(
                [scan.file for scan in scans], self._files, buckets, only, rules.needs_evidence
            )
            work = partial(compare_bucket, rules, planner)
            for own in runner.regroup(bucketing.emit, bucketing.items, work, buckets):
                todo.add(own)
        return todo

    def _scoring(self, runner: TaskRunner, papers: int) -> Scoring:
        job = self._job
        return Scoring(
            model=runner.model(job.model, job.fingerprint),
            fields=job.fields,
            explain=job.settings.explain,
            maker=job.maker,
            destination=job.destination,
            prefix=job.scored_prefix,
            spreading=Spreading(job.is_slow, papers, runner.cores),
            scratch=job.scratch,
        )

    def _score(self, scans: Sequence[Scan], todo: WorkList) -> None:
        if not todo.to_score:
            return
        numbers = sorted(todo.to_score_by_scan)
        groups = np.full(len(scans), -1, np.int32)
        groups[numbers] = range(len(numbers))
        to_read = sum(scans[number].stored["counts"]["read"] for number in numbers)
        with self._stage("score", self._is_small(to_read) and not self._job.is_slow) as runner:
            scoring = self._scoring(runner, todo.to_score_by_scan.total())
            work = partial(scoring.reread_and_score, [scans[number] for number in numbers])
            results = runner.regroup(partial(wanted_by_scan, groups), todo.to_score, work, len(numbers))
        self._take_in(results)

    def _score_spread(self) -> None:
        if not self._spread:
            return
        with self._stage("score", is_small=False) as runner:
            results = runner.map(self._scoring(runner, papers=0).score_spread, self._spread)
        self._spread = []
        self._take_in(results)

    def _take_in(self, results: Iterable[Scored]) -> None:
        for scored in results:
            self._spread += scored.spread
            for written in scored.files:
                self._tallies[len(self._files)] = written.tally
                self._files.append(KnownFile("scored", IndexFile(self._job.index, written.entry)))

    def _revise(self, todo: WorkList) -> VersionContents:
        job = self._job
        plan = plan_revision(self._files, todo, is_whole=job.destination.is_whole)
        contents = VersionContents.starting_from(None if job.destination.is_whole else job.previous)
        for number in plan.untouched:
            known = self._files[number]
            contents.add(known.table, known.data.entry, self._tallies.get(number))
        written = list(todo.written)
        if plan.tasks:
            tasks = np.full(len(self._files), -1, np.int32)
            for group, task in enumerate(plan.tasks):
                tasks[task.files] = group
            reviser = Reviser(self._files, plan.tasks, job.maker, job.destination, job.scored_prefix)
            work = plan.rewritten_rows / _REWRITES_PER_PAPER + job.indexed / _LOOKUPS_PER_PAPER
            with self._stage("write", self._is_small(work)) as runner:
                results = runner.regroup(
                    partial(edits_by_task, tasks), todo.edits, reviser.run, len(plan.tasks)
                )
            for revised in results:
                contents.subtract(revised.dropped)
                written += revised.written
                for number, entry in revised.marked.items():
                    contents.add(self._files[number].table, entry)
        for file in written:
            contents.add(file.table, file.entry, file.tally)
        return contents

    def _compare_headings(self, contents: VersionContents) -> HeadingChanges:
        job = self._job
        if job.previous is None:
            return HeadingChanges(added=contents.tally.totals["headings"])
        untrained = job.policy.model.taxonomy.id_array.filter(~job.trained)
        comparison = HeadingComparison(
            job.previous, contents.tables, job.policy.taxonomy, job.fingerprint, untrained
        )
        if not comparison.rows:
            return HeadingChanges()
        work = comparison.rows / _REWRITES_PER_PAPER + job.indexed / _LOOKUPS_PER_PAPER
        with self._stage("compare", work <= _SMALL_WORK) as runner:
            return comparison.run(runner)

    def _scans_to_keep(
        self, scans_by_group: list[list[Scan]], todo: WorkList, counts: Counter[str]
    ) -> tuple[list[StoredScan], SnapshotOutcome | None]:
        """Those of the last snapshot, with its outcome unless a delta has changed the index since."""
        job = self._job
        if job.previous and job.delta:
            earlier = job.previous.manifest
            return earlier["scans"], None if counts["read"] else earlier["snapshot"]
        by_content = dict(zip(job.inputs.contents, scans_by_group, strict=True))
        snapshot = self._repeated or todo.if_repeated(job.inputs.contents, job.settings.explain)
        return [scan.stored for own in by_content.values() for scan in own], snapshot

    def _unmatched(
        self, todo: WorkList, contents: VersionContents
    ) -> tuple[list[UnmatchedId], list[UnmatchedId]]:
        """The corrections and the first tombstones that match no paper, each with a paper's id that is near it."""
        job = self._job
        # An old correction whose paper left on an earlier night is no news.
        matched = todo.corrected_here | todo.corrected_gone.difference(job.corrected_tonight)
        ids_and_keys = zip(
            job.corrections.table["id"].to_pylist(), job.corrections.keys.to_pylist(), strict=True
        )
        corrections = sorted(id_ for id_, key in ids_and_keys if key not in matched)
        # A snapshot from a repository lists the tombstones of all its years. They are not looked up, and are named
        # only when there are more than before.
        known = job.previous.manifest["counts"].get("unmatched_tombstones", 0) if job.previous else 0
        tombstones = (
            todo.unmatched_tombstones if job.delta or todo.counts["unmatched_tombstones"] > known else []
        )
        wanted = corrections + (tombstones if job.delta else [])
        near = self._near_ids(wanted, contents) if wanted else {}
        return (
            [UnmatchedId(id=id_, near=near.get(id_)) for id_ in corrections],
            [UnmatchedId(id=id_, near=near.get(id_)) for id_ in tombstones],
        )

    def _near_ids(self, unmatched: list[str], contents: VersionContents) -> dict[str, str]:
        job = self._job
        files = [
            IndexFile(job.index, entry) for entry in contents.tables["rows"] + contents.tables["withheld"]
        ]
        earlier = read_report(job.previous)["unmatched_corrections"] if job.previous else []
        if {entry["id"] for entry in earlier if entry["near"] is None}.issuperset(unmatched):
            files = [data for data in files if data.file.parent.parent == job.destination.folder]
        if not files:
            return {}
        with self._stage("compare", self._is_small(sum(map(len, files)) / _LOOKUPS_PER_PAPER)) as runner:
            found = runner.map(partial(near_ids_in, unmatched), files)
        # Of several, the least is kept.
        return dict(sorted((pair for near in found for pair in near.items()), reverse=True))


def _notes(job: ClassifyJob, scans: Sequence[Scan]) -> list[str]:
    """On what was passed over in the input. Fields that the model does not read, labels among them, get none."""
    found = [notes for scan in scans for notes in scan.notes()]
    kept = sum((Counter(scan.stored["kept"]) for scan in scans), Counter[str]())
    return [
        *reading_notes(job.files, ["id", "deleted", *job.fields.scored], found),
        *missing_field_notes(job.settings.keep, kept, job.inputs.sources),
    ]
