"""A run of `classify`, stage by stage: read what has changed, compare, score, and revise the stored files."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.folders.index_manifest import SnapshotOutcome
from hmltc.core.storage import Location
from hmltc.data.readers.records import check_rejects
from hmltc.index.comparing import Bucketing, KnownFile, compare_bucket
from hmltc.index.data_files import TABLES, IndexFile
from hmltc.index.guards import check_deletions, check_lost_text
from hmltc.index.inputs import FileGroup, content_digests, group_files, reading_tasks, unchanged_meanwhile
from hmltc.index.job import ClassifyJob, NightOutcome
from hmltc.index.matching import MatchRules, keys_of
from hmltc.index.outcome import VersionContents, near_ids_in, night_counts, unmatched_corrections
from hmltc.index.revising import Reviser, edits_by_task, plan_revision
from hmltc.index.runner import TaskRunner
from hmltc.index.scans import Scan, group_scans, scan_parts, write_rejects
from hmltc.index.scoring import Scored, Scoring, Spreading, left_by_dead_run, wanted_by_scan
from hmltc.index.shared_files import CHANGES, SCANS
from hmltc.index.work_lists import WorkList, WorkPlanner
from hmltc.index.writer import RowTally

# Work is reckoned in papers that a fast model would score in the same time.
_SMALL_WORK = 150_000  # takes a few seconds, which is less than starting Spark
_LOOKUPS_PER_PAPER = 100
_REWRITES_PER_PAPER = 4
_SMALL_HASHING_BYTES = 8 << 30

_BUCKET_RECORDS = 200_000
_LEAST_BUCKET_RECORDS = 50_000  # for which another core is worth a task
_MOST_KEYS_LISTED = 5_000_000  # Beyond this, a delta is set against all the index's ids, as a snapshot is.


class Night:
    """`runner_for` is told whether a stage's work is small, and gives the runner for it."""

    def __init__(self, job: ClassifyJob, runner_for: Callable[[bool], TaskRunner]) -> None:
        self._job = job
        self._runner_for = runner_for
        self._seconds = dict.fromkeys(("start", "read", "compare", "score", "write"), 0.0)
        self._repeated: SnapshotOutcome | None = None  # if the index was last made from this very snapshot
        self._files = [
            KnownFile(table, data)
            for table in TABLES
            for data in (job.previous.table(table) if job.previous else ())
        ]
        self._tallies: dict[int, RowTally] = {}  # of the files that this run scores, by number
        self._spread: list[Location] = []  # scratch files of texts that are still to be scored
        self._lost_text = 0

    def run(self) -> NightOutcome:
        job = self._job
        self._find_leftovers()
        with unchanged_meanwhile(job.sources):
            groups = group_files(job.sources)
            contents = self._hash(groups)
            scans = self._read(groups, contents)
        flat = [scan for own in scans for scan in own]
        counts = sum((Counter(scan.stored["counts"]) for scan in flat), Counter[str]())
        counts["not_parsed"] = sum(scan.stored["counts"].get("read", 0) for scan in flat if scan.is_reused)
        rejects = write_rejects(flat, job.destination.folder / "rejects")
        check_rejects(counts["read"], counts["rejected"], rejects, job.max_rejects)
        self._score_spread()

        todo = self._compare([] if self._repeated else flat, counts)
        counts.update(self._repeated["counts"] if self._repeated else todo.counts)
        if job.previous and not job.delta:
            check_deletions(counts, job.indexed, job.max_deletions)
        self._score(flat, todo)
        self._score_spread()
        stored = self._revise(todo)
        if job.previous:
            check_lost_text(self._lost_text, job.indexed, job.max_deletions)

        conflicts = self._repeated["id_conflicts"] if self._repeated else todo.id_conflicts()
        if job.delta:
            earlier = job.previous.manifest if job.previous else None
            kept_scans = earlier["scans"] if earlier else []
            snapshot = earlier["snapshot"] if earlier and not counts["read"] else None
        else:
            by_content = dict(zip(contents, scans, strict=True))
            kept_scans = [scan.stored for own in by_content.values() for scan in own]
            snapshot = self._repeated or todo.if_repeated(contents, job.explain)
        return NightOutcome(
            tables=stored.tables,
            scans=kept_scans,
            snapshot=snapshot,
            totals=dict(stored.tally.totals),
            topics=dict(sorted((+stored.tally.topics).items())),
            counts=night_counts(counts, stored),
            kept=dict(sum((Counter(scan.stored["kept"]) for scan in flat), Counter[str]())),
            drift=stored.tally.drift,
            rejects=rejects,
            id_conflicts=conflicts,
            unmatched_corrections=unmatched_corrections(job, todo, partial(self._near_ids, stored)),
            stage_seconds={stage: round(seconds, 2) for stage, seconds in self._seconds.items()},
        )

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
        return bool(self._job.previous and (self._job.delta or self._repeated)) and work <= _SMALL_WORK

    def _find_leftovers(self) -> None:
        """Clear the version's folder of all that a dead run left there, but for its scores."""
        job = self._job
        folder = job.destination.folder
        scored = []
        for file in folder.files():
            if file.name.startswith(f"{job.scored_prefix}-") and file.parent in (
                folder / "rows",
                folder / CHANGES,
            ):
                scored.append(file)
            else:
                file.delete()
        if scored:
            with self._stage("score", is_small=False) as runner:
                found = runner.map(partial(left_by_dead_run, job.destination), scored)
            self._files += [KnownFile("resumed", data) for data in found if data]

    def _hash(self, groups: Sequence[FileGroup]) -> list[str]:
        job = self._job
        if job.delta:
            return [""] * len(groups)
        is_local = all(source.file.is_local for source in job.sources)
        is_small = is_local and sum(group.size for group in groups) <= _SMALL_HASHING_BYTES
        with self._stage("read", is_small) as runner:
            contents = content_digests(groups, runner)
        last = job.previous.manifest["snapshot"] if job.previous and job.keeps_scores else None
        if last and last["contents"] == contents and (last["explained"] or not job.explain):
            self._repeated = last
        return contents

    def _read(self, groups: Sequence[FileGroup], contents: Sequence[str]) -> list[list[Scan]]:
        """Each group's scans. With nothing to compare with, the same reading also scores, or spreads the texts."""
        job = self._job
        index = job.destination.index
        known = group_scans(job.previous.manifest["scans"]) if job.previous and not job.delta else {}
        scans = [
            [Scan.reused(index, stored, group) for stored in known.get(content, [])]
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
                found = runner.map(partial(scan_parts, index, folder), tasks)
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
        corrected = job.maker.corrections.table["id"].combine_chunks()
        recorrected = pa.array(job.recorrected, pa.string())
        is_delta = job.delta or self._repeated is not None
        only = None
        if is_delta and records <= _MOST_KEYS_LISTED:
            ids = [ids for scan in scans for ids in scan.file.read_table(["id"])["id"].chunks]
            only = pc.unique(keys_of(pa.concat_arrays([corrected, recorrected, *ids])))
        size = max(records, job.indexed if only is None else len(only))
        rules = MatchRules(
            is_delta, job.keeps_scores, job.explain, has_nameless_reject=bool(counts["nameless"])
        )
        planner = WorkPlanner(job.destination, job.scratch, corrected, recorrected)
        todo = WorkList()
        if only is not None and not len(only):
            return todo
        with self._stage("compare", self._is_small(records + job.indexed / _LOOKUPS_PER_PAPER)) as runner:
            buckets = max(
                1, math.ceil(size / _BUCKET_RECORDS), min(runner.cores, size // _LEAST_BUCKET_RECORDS)
            )
            bucketing = Bucketing([scan.file for scan in scans], self._files, buckets, only, job.explain)
            for own in runner.regroup(
                bucketing.emit, bucketing.items, partial(compare_bucket, rules, planner), buckets
            ):
                todo.add(own)
        return todo

    def _scoring(self, runner: TaskRunner, papers: int) -> Scoring:
        job = self._job
        return Scoring(
            model=runner.model(job.model, job.maker.model),
            explain=job.explain,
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
            self._lost_text += scored.lost_text
            for written in scored.files:
                self._tallies[len(self._files)] = written.tally
                self._files.append(KnownFile("scored", IndexFile(self._job.destination.index, written.entry)))

    def _revise(self, todo: WorkList) -> VersionContents:
        job = self._job
        plan = plan_revision(self._files, todo, is_whole=job.destination.is_whole)
        stored = VersionContents.starting_from(None if job.destination.is_whole else job.previous)
        for number in plan.untouched:
            known = self._files[number]
            stored.add(known.table, known.data.entry, self._tallies.get(number))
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
                self._lost_text += revised.lost_text
                stored.subtract(revised.dropped)
                written += revised.written
                for number, entry in revised.marked.items():
                    stored.add(self._files[number].table, entry)
        for file in written:
            stored.add(file.table, file.entry, file.tally)
        return stored

    def _near_ids(
        self, stored: VersionContents, unmatched: list[str], only_new_files: bool
    ) -> dict[str, str]:
        job = self._job
        files = [
            IndexFile(job.destination.index, entry)
            for entry in stored.tables["rows"] + stored.tables["withheld"]
        ]
        if only_new_files:
            files = [data for data in files if data.file.parent.parent == job.destination.folder]
        if not files:
            return {}
        with self._stage("compare", self._is_small(sum(map(len, files)) / _LOOKUPS_PER_PAPER)) as runner:
            found = runner.map(partial(near_ids_in, unmatched), files)
        return dict(
            sorted((pair for near in found for pair in near.items()), reverse=True)
        )  # The least stays.
