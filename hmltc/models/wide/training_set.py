"""Two passes over the training papers, as tasks: one counts their terms, and one makes shards and sums.

A fold's papers have shards of their own, and each sum is also kept without each fold. So the same passes serve
the sources that are fitted on all papers and those that the ranker learns from.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.storage import Location
from hmltc.core.tasks import GROUP, Emitted, Grouped
from hmltc.data.corpus import Selection
from hmltc.data.papers import Papers
from hmltc.features.analysis import Analyser
from hmltc.features.mapped import load_mapped, save_mapped
from hmltc.features.stem_vectors import Batch, TermIndex, distinct_terms
from hmltc.models.base import Preprocessor
from hmltc.models.counting import ENTRY_BYTES, KeyedRows, count_keys, group_count
from hmltc.models.minibatches import Shard
from hmltc.models.wide.examples import label_matrix
from hmltc.models.wide.long_texts import LongTexts
from hmltc.models.wide.name_index import NameIndex
from hmltc.models.wide.shards import SHARD_PAPERS, PaperArrays
from hmltc.models.wide.sources.base import BASIC_TALLIES, KeyedTally, LabelledBatch
from hmltc.models.wide.sources.table import SOURCES
from hmltc.models.wide.splits import Slice
from hmltc.models.wide.topic_names import TopicNames

NO_FOLD = -1
_SUMMARY = "summary.json"
_LOOKUPS = "lookups"
_SHARDS = "shards"  # the kind of row by which tasks tell of the shards that they wrote
_BATCHES_HELD = 16
_SPARE_ENTRIES = (
    2  # A task keeps so many times the entries that a row will have, since other tasks add to them.
)


@dataclass(frozen=True)
class Lookups:
    """What the second pass and the fits look terms and names up in."""

    terms: TermIndex
    papers_per_term: np.ndarray
    names: TopicNames
    name_index: NameIndex


class TaskPapers(NamedTuple):
    """The papers of one task."""

    number: int
    papers: Selection
    fold: int


@dataclass(frozen=True)
class TrainingSet:
    """Small enough to send to a task or a worker, which reads the rest from storage."""

    folder: Location
    train: Slice
    folds: Sequence[range]  # runs of the first papers
    analyser: Analyser
    long_texts: LongTexts
    fields: tuple[str, ...]  # of the metadata
    sources: Sequence[str]
    least_papers: int  # that must have a term
    most_terms: int
    max_bytes: float

    def write(self, preprocessor: Preprocessor, words: float) -> None:
        """Make both passes, unless an earlier run finished doing so in this folder."""
        if (self.folder / _SUMMARY).exists():
            return
        parts = [TaskPapers(number, self.fold_papers(number), number) for number in range(len(self.folds))]
        if len(self.train):
            files = self.train.corpus.labelled(*self.train.splits).parts()
            parts += [TaskPapers(number, file, NO_FOLD) for number, file in enumerate(files, len(parts))]
        first_unfolded = self.train.start + (self.folds[-1].stop if self.folds else 0)
        set_aside = self.train.corpus.labelled(*self.train.splits).head(first_unfolded).ids[:first_unfolded]
        read = partial(self._batches, set_aside)
        groups = group_count(words)

        with preprocessor.tasks("Counting terms") as tasks:
            keys_of = partial(self._term_keys, read)
            counts = count_keys(tasks, parts, keys_of, groups, self.least_papers, self.most_terms)
        terms, papers_per_term = TermIndex.of(
            counts("words"), counts("pairs"), len(self.train), self.most_terms
        )
        names = TopicNames.of(self.train.corpus.taxonomy, self.analyser)
        save_mapped(self.folder / _LOOKUPS, Lookups(terms, papers_per_term, names, NameIndex.of(names)))
        del counts, terms, names

        with preprocessor.tasks("Making shards") as tasks:
            results = tasks.regroup(
                partial(self._emit, read, groups), parts, partial(self._add, groups), groups
            )
        shards = sorted(shard for result in results for shard in result)
        (self.folder / _SUMMARY).write_json({"groups": groups, "shards": shards})

    def fold_papers(self, fold: int) -> Slice:
        return self.train.run(self.folds[fold].start, self.folds[fold].stop)

    def lookups(self) -> Lookups:
        return load_mapped(self.folder / _LOOKUPS, Lookups)

    def shards(self, is_wanted: Callable[[int], bool]) -> list[Shard]:
        """Those of the folds that are wanted, in the order of the papers."""
        return Shard.listed(
            self.folder, [shard[:-1] for shard in self._summary["shards"] if is_wanted(shard[-1])]
        )

    def sums(self, tally: str, width: int, without: int) -> KeyedRows:
        """Over all papers but those of a fold."""
        files = (self._sums_file(tally, without, group) for group in range(self._summary["groups"]))
        return KeyedRows.concat([KeyedRows.load(file, width) for file in files])

    @cached_property
    def _summary(self) -> Mapping:
        return (self.folder / _SUMMARY).read_json()

    def _sums_file(self, tally: str, without: int, group: int) -> Location:
        return self.folder / f"{tally}/{group}.without{without}.safetensors"

    def _tallies(self) -> dict[str, KeyedTally]:
        tallies = dict(BASIC_TALLIES)
        for source in self.sources:
            tallies |= SOURCES[source].tallies()
        return tallies

    def _batches(self, set_aside: pa.Array, part: TaskPapers) -> Iterator[Papers]:
        """A task reads a whole file, so it is told which papers are in a fold or are held out."""
        for papers in part.papers.batches(SHARD_PAPERS):
            if part.fold == NO_FOLD:
                papers = papers.take(~pc.is_in(papers.ids, set_aside).to_numpy(zero_copy_only=False))
            if len(papers):
                yield self.long_texts.openings(papers)

    def _term_keys(
        self, read: Callable[[TaskPapers], Iterator[Papers]], part: TaskPapers
    ) -> Iterator[tuple[str, np.ndarray]]:
        for papers in read(part):
            yield from zip(("words", "pairs"), distinct_terms(self.analyser.papers(papers)), strict=True)

    def _emit(
        self, read: Callable[[TaskPapers], Iterator[Papers]], groups: int, part: TaskPapers
    ) -> Iterator[Emitted]:
        """Write a part's shards, and give its sums. A task that runs twice writes the same files."""
        lookups = self.lookups()
        tallies = self._tallies()
        held: dict[str, list[KeyedRows]] = {name: [] for name in tallies}

        def summed() -> Iterator[Emitted]:
            for name, rows in held.items():
                if rows:
                    table = (
                        KeyedRows.concat(rows).summed(_SPARE_ENTRIES * tallies[name].per_row).to_table(groups)
                    )
                    yield name, table.append_column("fold", pa.repeat(np.int8(part.fold), len(table)))
                    rows.clear()

        for number, papers in enumerate(read(part), 1):
            batch = Batch(self.analyser.papers(papers), lookups.terms, papers)
            labels = label_matrix(papers, self.train.corpus.taxonomy)
            arrays = PaperArrays(papers, labels, batch.term_counts, batch.title_grams)
            name = f"{_SHARDS}/{part.number:06}-{number:04}.arrows"
            shard = arrays.save(self.folder / name, self.fields)
            listed = {
                "name": name,
                "papers": shard.papers,
                "entries": shard.entries,
                "fold": part.fold,
                GROUP: 0,
            }
            yield _SHARDS, pa.Table.from_pylist([listed])

            labelled = LabelledBatch(batch, labels, lookups.name_index, self.fields)
            for name, tally in tallies.items():
                held[name].append(tally.rows_of(labelled))
            if number % _BATCHES_HELD == 0:
                yield from summed()
        yield from summed()

    def _add(self, groups: int, group: int, grouped: Grouped) -> list[list]:
        """Store a group's sums, and list the shards that it was told of."""
        for name, tally in self._tallies().items():
            rows = KeyedRows.from_table(grouped[name]) if name in grouped else KeyedRows.empty(1)
            fold = grouped[name]["fold"].to_numpy() if name in grouped else np.zeros(0)
            max_bytes = tally.share_of_model * self.max_bytes / groups
            per_row = tally.per_row
            if not tally.is_of_hashes:
                per_row = int(
                    np.clip(max_bytes / ENTRY_BYTES / max(1, len(np.unique(rows.keys))), 1, per_row)
                )
            for without in (NO_FOLD, *range(len(self.folds))):
                sums = rows.summed(per_row, None if without == NO_FOLD else fold != without)
                if tally.is_of_hashes:
                    sums = sums.commonest(max_bytes)
                sums.save(self._sums_file(name, without, group))
        return [list(row.values()) for row in grouped[_SHARDS].to_pylist()] if _SHARDS in grouped else []
