"""A state machine that runs random nights through the real commands, beside a model of what they must give.

A night has a fixed cost whatever it holds, so each one is dense: every paper draws an event of its own. The
limits for grouping and compacting files are scaled down to suit a dozen papers.
"""

import copy
import errno
import io
import json
import os
import random
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import sha256
from pathlib import Path
from unittest.mock import patch

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import hmltc
from hmltc.cli import execute
from hmltc.core.storage import Location
from hmltc.index.data_files import TABLES
from hmltc.index.index_versions import Version
from support.nights import directs, exported, ris, without_spark

SAMPLE = Path(hmltc.__file__).parent / "sample"
TEXTS = [json.loads(line) for line in (SAMPLE / "papers.jsonl").read_text().splitlines()]
TRUE_IDS = ["007", "a b", "c;d", 'e"f', "oai:x/{1}", "g", "10.1000/h", "10.1000/i"]
LOCAL_KEYS = {"10.1/a": "1", "10.1/b": "1", "10.1/c": "1", "10.1/d": "2", "10.1/e": "2"}  # by DOI
ARCHIVED_IDS = [f"old-{number}" for number in range(6)]  # in a file of their own, which seldom changes
MOST_SMALL_FILES = 3
HAZARDS = frozenset(
    {
        "damage",
        "shared keys",
        "new models",
        "padded ids",
        "lost pointer",
        "rebuild",
        "failed runs",
        "failed exports",
        "bad nights",
        "rollbacks",
        "unloaded exports",
        "Spark",
    }
)
# Shrinking would take hours at seconds a step, so one drawn seed stands for all of a step's choices.
_SEEDS = st.integers(0, 2**32)


@dataclass
class Night:
    model: Path
    is_delta: bool
    is_renamed: bool  # whether a newer taxonomy gives every topic another name
    records: list = field(default_factory=list)  # (id, text), where a tombstone has no text
    archive: dict = field(default_factory=dict)  # texts by id
    keyed: dict = field(default_factory=dict)  # texts by DOI, of papers whose id is a local key
    damaged: list = field(default_factory=list)  # ids; None where the damage hides it
    corrections: dict = field(default_factory=dict)  # a topic by id; None withdraws the correction


@dataclass
class ExpectedIndex:
    """What the index must hold."""

    model: Path | None = None
    is_renamed: bool = False
    texts: dict = field(default_factory=dict)  # by id, the text that its row was scored on
    withheld: set = field(default_factory=set)  # ids with no row, which a catalogue must not lose yet
    corrections: dict = field(default_factory=dict)
    ids: dict = field(default_factory=dict)  # by DOI: once given, never changed

    def rolled_back_to(self, earlier):
        """As with --undo-corrections."""
        indexed = self.texts.keys() | self.withheld
        return replace(copy.deepcopy(earlier), withheld=earlier.withheld & indexed, ids=self.ids)

    def apply(self, night):
        latest = night.archive | dict(night.records)
        latest |= {self._id(doi, night): text for doi, text in night.keyed.items()}
        stays = (self.texts.keys() | self.withheld) - latest.keys()
        if not night.is_delta and None not in night.damaged:
            stays &= set(night.damaged)
        carried = {id_: self.texts[id_] for id_ in stays & self.texts.keys() if night.model == self.model}
        self.texts = carried | {id_: text for id_, text in latest.items() if text}
        self.withheld = stays - carried.keys()
        self.corrections = {id_: t for id_, t in (self.corrections | night.corrections).items() if t}
        self.model = night.model
        self.is_renamed = night.is_renamed

    def _id(self, doi, night):
        key = LOCAL_KEYS[doi]
        is_shared = any(other != doi and LOCAL_KEYS[other] == key for other in [*self.ids, *night.keyed])
        suffix = f"~{sha256(doi.encode()).hexdigest()[:8]}" if is_shared else ""
        return self.ids.setdefault(doi, key + suffix)

    def rows(self):
        classifier = _load(self.model)
        predicted = classifier.predict([text | {"id": id_} for id_, text in self.texts.items()]).to_pylist()
        rows = {}
        for row in predicted:
            topics = [topic["id"] for topic in row["topics"]]
            ranking = row["ranking"]
            if corrected := self.corrections.get(row["id"]):
                topics = [corrected.partition(".")[0], corrected]
                ranking = [corrected]
            names = {id_: classifier.taxonomy[id_].name + " (new)" * self.is_renamed for id_ in topics}
            rows[row["id"]] = (row["model"], names, ranking, self.texts[row["id"]].get("year"))
        return rows


@cache
def _load(model):
    return hmltc.load(model)


def _shown(row):
    return row["model"], {topic["id"]: topic["name"] for topic in row["topics"]}, row["ranking"], row["year"]


class _FullDisk(io.StringIO):
    def write(self, text):
        raise OSError(errno.ENOSPC, "No space left on device")


class Nights(RuleBasedStateMachine):
    """`steps` counts what was done. `hazards` chooses what may go wrong."""

    def __init__(self, models, steps: Counter, hazards=HAZARDS):
        super().__init__()
        self.models = models
        self.steps = steps
        self.hazards = hazards
        self.folder = Path(tempfile.mkdtemp(prefix="hmltc-nights-"))
        self.index = self.folder / "index"
        self.expected = ExpectedIndex()
        self.steps_taken = 0
        self.last_snapshot = None
        self.versions = {}  # by number, what was expected of each, and the snapshot before it
        self.catalogue = {}
        self.orphans = set()  # ids in the catalogue that a rebuilt index cannot know of

    def teardown(self):
        shutil.rmtree(self.folder)

    def _chance(self, seed):
        """Hypothesis draws the same seed throughout its first history, whose steps must still differ."""
        self.steps_taken += 1
        return random.Random(f"{seed} {self.steps_taken}")

    @initialize(seed=_SEEDS)
    def first_night(self, seed):
        chance = self._chance(seed)
        self._run(self._draw(chance, self.models[0], is_delta=False), chance)
        self._export(chance)

    @rule(seed=_SEEDS)
    def night(self, seed):
        """One rule, so that no history goes without one kind of night."""
        chance = self._chance(seed)
        model = self.expected.model
        kind = chance.choice(["snapshot", "delta", "the same snapshot"] * 2 + ["new model", "rebuild"])
        if kind == "new model" and "new models" in self.hazards:
            model = next(other for other in self.models if other != model)
        elif kind == "rebuild" and self._befalls("rebuild", chance, 0.5):
            self._lose_all_but_the_bookmark()
        elif self._befalls("lost pointer", chance, 0.2):
            (self.index / "manifest.json").unlink()
        night = self._draw(chance, model, is_delta=kind == "delta")
        if kind == "the same snapshot":
            night = replace(self.last_snapshot, is_renamed=night.is_renamed, corrections=night.corrections)
        if self._befalls("failed runs", chance, 0.15):
            self._fail_midway(chance.choice([night, self._draw(chance, model, night.is_delta)]), chance)
        if self.expected.model and self._befalls("bad nights", chance, 0.25):
            self._bad_night(chance)
        self._run(night, chance)
        if chance.random() < 0.5:
            self._export(chance)
        if len(self._kept_versions()) > 1 and self._befalls("rollbacks", chance, 0.3):
            self._roll_back(chance)
        if chance.random() < 0.5:
            self._export(chance)

    def _export(self, chance):
        """As a scheduler would: repeat the command until it succeeds, and only then load its file."""
        line = ["export", self.index, "--to", "jsonl", "--changed", "--out", self.folder / "changes.jsonl"]
        if self._befalls("failed exports", chance, 0.4):
            assert _execute(line, _FullDisk()) == 5
        assert _execute(line) == 0
        self.steps["exports"] += 1
        if self._befalls("unloaded exports", chance, 0.2):
            return
        withheld = self.catalogue.keys() & self.expected.withheld
        for row in map(json.loads, (self.folder / "changes.jsonl").read_text().splitlines()):
            if row.get("deleted"):
                self.catalogue.pop(row["id"], None)
            else:
                self.catalogue[row["id"]] = _shown(row)
        (self.folder / "changes.jsonl").unlink()
        rows = self.expected.rows()
        self.orphans -= rows.keys()
        assert withheld <= self.catalogue.keys()
        stale = self.expected.withheld | self.orphans
        assert {id_: row for id_, row in self.catalogue.items() if id_ not in stale} == rows

    @invariant()
    def index_is_as_expected(self):
        found = exported(self.index, keep_bookmark=True)
        assert len({row["id"] for row in found}) == len(found)
        assert {row["id"]: _shown(row) for row in found} == self.expected.rows()

    @invariant()
    def totals_that_were_carried_forward_are_right(self):
        rows = self.expected.rows()
        manifest = Version.current(self.index).manifest
        assert manifest["papers"] == len(rows)
        assert manifest["topics"] == Counter(topic for _, names, _, _ in rows.values() for topic in names)
        assert manifest["totals"]["headings"] == sum(map(len, directs(self.index).values()))
        assert manifest["counts"]["corrected"] == len(rows.keys() & self.expected.corrections.keys())
        assert manifest["counts"]["withheld"] == len(self.expected.withheld)

    @invariant()
    def files_are_compacted_and_collected(self):
        index = Location.of(self.index)
        numbers = self._kept_versions()
        listed = {
            entry["name"] for number in numbers for entry in Version.numbered(index, number).shared_files
        }
        stored = {str(file.relative_to(self.index)) for file in self.index.glob("versions/*/*/*")}
        assert {name for name in stored if "/rejects/" not in name} == listed
        for table in TABLES:
            entries = Version.current(index).manifest["tables"][table]
            assert all(3 * entry["deleted"] <= entry["rows"] for entry in entries)
            assert len(entries) <= MOST_SMALL_FILES + 8  # A run's own files are merged on a later night.

    def _kept_versions(self):
        return sorted(int(file.parent.name) for file in self.index.glob("versions/*/manifest.json"))

    def _befalls(self, hazard, chance, probability):
        happens = chance.random() < probability and hazard in self.hazards
        self.steps[hazard] += happens
        return happens

    def _draw(self, chance, model, is_delta):
        night = Night(model, is_delta, is_renamed=self.expected.is_renamed ^ (chance.random() < 0.15))
        if not is_delta:
            last = self.last_snapshot
            night.archive = dict(last.archive) if last else {id_: _text(chance) for id_ in ARCHIVED_IDS}
            if chance.random() < 0.3:  # The file keeps its size and its time.
                id_ = chance.choice(ARCHIVED_IDS)
                night.archive[id_] = night.archive[id_] | {"year": chance.randrange(1990, 2030)}
        elif chance.random() < 0.5:
            night.records.append((chance.choice(ARCHIVED_IDS), chance.choice([None, _text(chance)])))
        for id_ in TRUE_IDS:
            same = self.expected.texts.get(id_) or _text(chance)
            if self._befalls("damage", chance, 0.15):
                night.damaged.append(id_ if chance.random() < 0.8 else None)
            else:
                events = [
                    [same],
                    [same],
                    [same | {"year": chance.randrange(1990, 2030)}],
                    [_text(chance)],
                    [_text(chance), same],
                    [same, None],
                    [None],
                    [],
                ]
                night.records += [(id_, text) for text in chance.choice(events)]
            if chance.random() < 0.15:
                night.corrections[id_] = chance.choice(["math.graphs", "bio.ecology", None])
        # A damaged record shows its id only between whole ones, since the file may be cut short at its end.
        night.records = [("first", _text(chance)), *night.records, ("last", _text(chance))]
        if "shared keys" in self.hazards:
            dois = chance.sample(sorted(LOCAL_KEYS), chance.randrange(len(LOCAL_KEYS) + 1))
            titles = dict(zip(LOCAL_KEYS, TEXTS, strict=False))
            night.keyed = {doi: _text(chance, 2) | {"title": titles[doi]["title"]} for doi in dois}
        return night

    def _command(self, night, chance):
        """Write a night's files, and give its command line."""
        tonight = self.folder / "tonight"
        shutil.rmtree(tonight, ignore_errors=True)
        tonight.mkdir()
        lines = [
            json.dumps({"id": self._spelled(id_, chance)} | (text or {"deleted": True}))
            for id_, text in night.records
        ]
        damaged = [
            json.dumps({"id": self._spelled(id_, chance)} if id_ else {"title": "Cut"})[:-1] + ', "abstr'
            for id_ in night.damaged
        ]
        (tonight / "papers.jsonl").write_text("\n".join([lines[0], *damaged, *lines[1:]]) + "\n")
        if night.archive:
            archived = (json.dumps({"id": id_} | text) + "\n" for id_, text in night.archive.items())
            (tonight / "archive.jsonl").write_text("".join(archived))
            os.utime(tonight / "archive.jsonl", (1e9, 1e9))
        if night.keyed:
            records = (ris(LOCAL_KEYS[doi], doi=doi, **text) for doi, text in night.keyed.items())
            (tonight / "library.ris").write_text("".join(records))
        line = ["classify", night.model, tonight, "--out", self.index, *["--delta"] * night.is_delta]
        line += ["--max-rejects", 1, "--max-deletions", 1, "--max-changes", 1]
        if not self.expected.model or chance.random() < 0.3:  # On other nights the index remembers them.
            line += ["--keep", "year", "--keep-versions", chance.choice([1, 2, 3])]
        if night.corrections:
            padding = " " * self._befalls("padded ids", chance, 0.5)
            rows = (
                {
                    "id": self._spelled(id_, chance) + padding,
                    "labels": [topic] if topic else [],
                    "deleted": not topic,
                }
                for id_, last in night.corrections.items()
                for topic in ("physics", last)
            )
            (self.folder / "fixes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
            line += ["--corrections", self.folder / "fixes.jsonl"]
        if night.is_renamed and not self.expected.is_renamed:
            _write_renamed_taxonomy(self.folder / "renamed.tsv")
            line += ["--taxonomy", self.folder / "renamed.tsv"]
        elif self.expected.is_renamed and not night.is_renamed:
            line += ["--forget", "taxonomy"]
        return line

    def _spelled(self, id_, chance):
        """A DOI that the index has may come in any case."""
        is_known_doi = id_.startswith("10.") and id_ in self.expected.texts
        return id_.upper() if is_known_doi and chance.random() < 0.5 else id_

    def _run(self, night, chance):
        before = Version.current(self.index) if (self.index / "manifest.json").exists() else None
        headings = _headings(self.index) if before else None
        had_withheld = bool(self.expected.withheld)
        assert self._classify(night, chance) == 0
        self.expected.apply(night)
        self.steps["nights"] += 1
        version = Version.current(self.index)
        if not night.is_delta:
            has_same_archive = before and night.archive == self.last_snapshot.archive
            assert version.manifest["counts"]["not_parsed"] >= len(ARCHIVED_IDS) or not has_same_archive
            self.steps["skipped files"] += bool(has_same_archive)
            self.last_snapshot = night
        self.versions[version.number] = (copy.deepcopy(self.expected), self.last_snapshot)
        if before and not had_withheld and not self.expected.withheld:
            counts = version.manifest["counts"]
            now = _headings(self.index)
            assert (counts["headings_added"], counts["headings_removed"]) == (
                len(now - headings),
                len(headings - now),
            )
        self.steps["deleted rows"] += any(data.entry["deleted"] for data in version.table("rows"))
        if before and not (version.folder / "rows").exists():
            self.steps["compactions"] += not set(before.files("rows")) <= set(version.files("rows"))

    def _classify(self, night, chance):
        with ExitStack() as stack:
            self._choose_engine(stack, chance)
            return _execute(self._command(night, chance))

    def _choose_engine(self, stack, chance):
        """Most nights run in this process, so that a history can be long."""
        stack.enter_context(patch("hmltc.index.inputs.SMALL_FILE_BYTES", 0))
        stack.enter_context(patch("hmltc.index.runner.BUCKET_ROWS", 12))
        stack.enter_context(patch("hmltc.index.revising.MOST_SMALL_FILES", MOST_SMALL_FILES))
        if self._befalls("Spark", chance, 0.1):
            stack.enter_context(patch("hmltc.engines.spark.runner.would_run_locally", lambda: False))
        else:
            stack.enter_context(without_spark())

    def _bad_night(self, chance):
        """A delta that deletes or empties every paper is refused under the default limits, and leaves no trace."""
        spoiled = chance.choice([{"deleted": True}, {"title": ""}])
        if len(self.expected.texts.keys() - self.expected.corrections.keys()) < 8:
            return
        (self.folder / "bad.jsonl").write_text(
            "".join(json.dumps({"id": id_} | spoiled) + "\n" for id_ in self.expected.texts)
        )
        with without_spark():
            line = [
                "classify",
                self.expected.model,
                self.folder / "bad.jsonl",
                "--out",
                self.index,
                "--delta",
            ]
            assert _execute(line) == 3

    def _roll_back(self, chance):
        number = chance.choice(self._kept_versions()[:-1])
        with ExitStack() as stack:
            self._choose_engine(stack, chance)
            assert _execute(["rollback", self.index, "--to", number, "--undo-corrections"]) == 0
        earlier, self.last_snapshot = self.versions[number]
        self.expected = self.expected.rolled_back_to(earlier)
        self.versions[Version.current(self.index).number] = (copy.deepcopy(self.expected), self.last_snapshot)

    def _fail_midway(self, night, chance):
        """The disk fills up at one of the last three files. The night must leave no trace."""
        write_bytes = Location.write_bytes
        folder, name = chance.choice(
            [("0", "report.json"), ("0", "manifest.json"), ("index", "manifest.json")]
        )

        def write(file, content):
            if file.parent.name.startswith(folder) and file.name == name:
                raise OSError(errno.ENOSPC, "No space left on device")
            write_bytes(file, content)

        with patch.object(Location, "write_bytes", write):
            assert self._classify(night, chance) == 5

    def _lose_all_but_the_bookmark(self):
        shutil.rmtree(self.index / "versions")
        (self.index / "manifest.json").unlink()
        self.orphans |= self.catalogue.keys()
        self.expected = ExpectedIndex()


def _headings(index):
    return {(id_, topic) for id_, topics in directs(index).items() for topic in topics}


def _text(chance, among=200):
    paper = chance.choice(TEXTS[-among:])
    return {"title": paper["title"], "abstract": paper["abstract"], "year": 2000}


def _write_renamed_taxonomy(file):
    heading, *rows = (line.split("\t") for line in (SAMPLE / "taxonomy.tsv").read_text().splitlines())
    for row in rows:
        row[heading.index("name")] += " (new)"
    file.write_text("".join("\t".join(row) + "\n" for row in [heading, *rows]))


def _execute(line, stdout=None):
    with redirect_stdout(stdout or io.StringIO()):
        return execute([str(word) for word in line])
