"""The long part of `classify`: scoring papers, into files of rows that outlive a run that dies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.core.tasks import GROUP, Emitted, Grouped
from hmltc.data.papers import Papers, rebatch
from hmltc.data.readers.base import BATCH_ROWS
from hmltc.features.csr import select
from hmltc.index.data_files import IndexFile, new_file
from hmltc.index.inputs import ReadingTask
from hmltc.index.matching import EARLIER_STATE, ROW_BITS
from hmltc.index.record_fields import RecordFields
from hmltc.index.runner import ModelLoader
from hmltc.index.scans import Scan, Scanner
from hmltc.index.stored_rows import EVIDENCE, with_columns
from hmltc.index.writer import Destination, RowMaker, TableWriter, WrittenFile
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.calibrated import is_bare_title
from hmltc.scoring.decisions import Decider, Scores, pack, unpack, with_ancestors
from hmltc.scoring.drift import Signals
from hmltc.scoring.explanations.explain import ScoredBatch
from hmltc.scoring.explanations.phrases import Phrases

_FAST_PAPERS_PER_TASK = 25_000
_SLOW_PAPERS_PER_TASK = (50, 2_000)  # the least and the most
_TASKS_PER_CORE = 4
_WORDS_KEPT = 5
_BATCH_BYTES = 32 << 20


@dataclass(frozen=True)
class Spreading:
    """When a task that reads texts leaves them in scratch files for other tasks, in place of scoring them."""

    is_slow: bool  # whether scoring takes so long that moving texts to even out the tasks always pays
    papers: int  # to be scored tonight
    cores: int

    def papers_per_task(self, own: int) -> int | None:
        """None if a task that reads `own` papers is to score them itself."""
        if self.is_slow:
            return int(np.clip(self.papers // (_TASKS_PER_CORE * self.cores), *_SLOW_PAPERS_PER_TASK))
        # So it is with a large gzip or XML file, which only one task can read.
        holds_up_the_rest = own > max(2 * _FAST_PAPERS_PER_TASK, self.papers / (2 * self.cores))
        return _FAST_PAPERS_PER_TASK if holds_up_the_rest and self.cores > 1 else None


@dataclass
class Scored:
    files: list[WrittenFile] = field(default_factory=list)
    spread: list[Location] = field(default_factory=list)  # files of texts that are still to be scored


@dataclass(frozen=True)
class Scoring:
    """The tasks that score. Their entries are records with the paper's `EARLIER_STATE`."""

    model: ModelLoader
    fields: RecordFields
    explain: bool
    maker: RowMaker
    destination: Destination
    prefix: str  # of the files' names
    spreading: Spreading
    scratch: Location

    def scan_and_score(self, folder: Location, task: ReadingTask) -> tuple[Scan, Scored]:
        """For a first run, which has nothing to compare with. `folder` is for the scan."""
        scanner = Scanner(task, self.fields, self.destination.index, folder)
        entries = (
            with_columns(texts, {column.name: pa.nulls(len(texts), column.type) for column in EARLIER_STATE})
            for texts in scanner.texts()
        )
        scored = self._score_or_spread(entries, task.estimate)
        return scanner.scan(), scored

    def reread_and_score(self, scans: Sequence[Scan], group: int, rows: Grouped) -> Scored:
        """Takes what `wanted_by_scan` gives for the scan with this number."""
        wanted = rows["wanted"].sort_by("position").combine_chunks().to_batches()[0]
        numbers = wanted["position"].to_numpy() & ((1 << ROW_BITS) - 1)

        def entries() -> Iterator[pa.RecordBatch]:
            done = 0
            for texts in scans[group].reread(numbers, wanted["text_hash"].to_numpy(), self.fields):
                own = wanted.slice(done, len(texts))
                done += len(texts)
                yield with_columns(texts, {name: own[name] for name in ("id", *EARLIER_STATE.names)})

        return self._score_or_spread(entries(), len(wanted))

    def score_spread(self, file: Location) -> Scored:
        return self._score(file.read_batches(BATCH_ROWS))

    def _score_or_spread(self, entries: Iterable[pa.RecordBatch], papers: int) -> Scored:
        per_task = self.spreading.papers_per_task(papers)
        if per_task is None:
            return self._score(entries)
        files = []
        for table in rebatch(map(pa.table, entries), per_task):
            files.append(new_file(self.scratch, "texts"))
            with files[-1].create() as sink:
                pq.write_table(table, sink, compression="lz4", use_dictionary=False, write_statistics=False)
        return Scored(spread=files)

    def _score(self, entries: Iterable[pa.RecordBatch]) -> Scored:
        classifier = self.model()
        with TableWriter(self.destination, "rows", self.prefix) as writer:
            # Where few records of a part are wanted, its pieces are tiny, and every batch has a fixed cost.
            tables = rebatch(map(pa.table, entries), BATCH_ROWS, _BATCH_BYTES)
            for batch in (batch for table in tables for batch in table.to_batches()):
                done = 0
                for scores, signals, evidence in self._assessed(classifier, Papers.cleaned(batch)):
                    own = batch.slice(done, len(scores))
                    done += len(scores)
                    found = {
                        "candidates": unpack(pack(scores), classifier.taxonomy),
                        "bare_title": pa.array(scores.is_bare_title),
                        "familiar": signals.familiar,
                        "signals": signals.pack(),
                        "evidence": evidence,
                    }
                    writer.add(self.maker.rows(with_columns(own, found), scores))
        return Scored(writer.written)

    def _assessed(self, classifier: Classifier, papers: Papers) -> Iterator[tuple[Scores, Signals, pa.Array]]:
        if self.explain:
            for batch, scores, evidence in _explained_batches(classifier, papers):
                yield scores, classifier.signals(batch, scores), evidence
        else:
            for batch, scores, signals in classifier.assess_batches(papers):
                yield scores, signals, pa.nulls(len(batch), EVIDENCE)


def _explained_batches(
    classifier: Classifier, papers: Papers
) -> Iterator[tuple[Papers, Scores, pa.ListArray]]:
    """Each batch with its candidates and its evidence. Like the candidates, that serves any later threshold."""
    for part in papers.batches(classifier.batch_size):
        batch = ScoredBatch.of(classifier, part)
        scores = replace(batch.scores(), is_bare_title=is_bare_title(part))
        topics = _topics_to_explain(scores, classifier.decider)
        evidence = []
        for columns, phrases in zip(topics, batch.phrases(topics), strict=True):
            ids = classifier.taxonomy.id_array.take(columns).to_pylist()
            evidence.append([{"id": id_, "words": _words(phrases, n)} for n, id_ in enumerate(ids)])
        yield part, scores, pa.array(evidence, EVIDENCE)


def _topics_to_explain(scores: Scores, decider: Decider) -> list[np.ndarray]:
    """For each paper, all that some threshold could assign, and the first of its ranking."""
    topics = select(scores.probabilities, decider.is_reachable(scores, places=1))
    if decider.own_labels:
        topics = with_ancestors(topics, decider.taxonomy)
    return np.split(topics.indices, topics.indptr[1:-1])


def _words(phrases: Phrases, topic: int) -> list[str]:
    return [phrases.spelling(phrase) for phrase, _ in phrases.best(topic)[:_WORDS_KEPT]]


def wanted_by_scan(groups: np.ndarray, file: Location) -> Iterator[Emitted]:
    """`groups` has the group for each scan's number."""
    wanted = file.read_table()
    yield "wanted", wanted.append_column(GROUP, pa.array(groups[wanted["position"].to_numpy() >> ROW_BITS]))


def left_by_dead_run(destination: Destination, file: Location) -> IndexFile | None:
    """None for a file that is not whole: a machine that lost power may have named it before it stored the content."""
    try:
        for _ in file.read_batches(BATCH_ROWS):  # Reading checks each page's CRC.
            pass
        return IndexFile.unlisted(destination.index, file, destination.number)
    except InputError:
        return None
