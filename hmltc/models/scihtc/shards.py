"""Papers as token ids in Parquet shards, written once and read by every fit."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core.folders import fingerprint
from hmltc.core.storage import Location
from hmltc.data.corpus import Selection
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.models.base import Preprocessor, Transform
from hmltc.models.scihtc.tokens import SEQUENCES, PaperTokenizer, StemVocabulary
from hmltc.models.scihtc.words import WordSplitter

_VERSION = 1
_MIN_OCCURRENCES = 2  # Rarer words become <unk> (Sadat and Caragea 2022, Appendix D).
_SHARD_PAPERS = 2048
_MIN_SHARDS = 16  # so that a small corpus can be split among workers too
_SHUFFLED_SHARDS = 16


@dataclass(frozen=True)
class TokenShards:
    folder: Location
    sizes: Mapping[str, int]  # papers in each file

    def __len__(self) -> int:
        return sum(self.sizes.values())

    def for_worker(self, rank: int, workers: int) -> "TokenShards":
        """One worker's files. It may have fewer papers than another, or none."""
        files = list(self.sizes.items())
        return TokenShards(self.folder, dict(files[rank::workers]))

    def tables(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        return ((self.folder / name).read_table(columns) for name in self.sizes)

    def shuffled(self, sizes: Sequence[int], rng: np.random.Generator) -> Iterator[pa.Table]:
        """Batches of these sizes, in a new order, with a bounded number of shards in memory."""
        unread = rng.permutation(list(self.sizes)).tolist()
        buffer = SEQUENCES.empty_table()
        for size in sizes:
            while len(buffer) < size:
                tables = [
                    (self.folder / name).read_table().cast(SEQUENCES) for name in unread[:_SHUFFLED_SHARDS]
                ]
                unread = unread[_SHUFFLED_SHARDS:]
                buffer = pa.concat_tables([buffer, *tables])
                buffer = buffer.take(rng.permutation(len(buffer)))
            yield buffer.slice(0, size)
            buffer = buffer.slice(size)

    def topic_counts(self, taxonomy: Taxonomy) -> np.ndarray:
        counts = (targets(table, taxonomy).sum(axis=0) for table in self.tables(["labels"]))
        return sum(counts, np.zeros(len(taxonomy), np.int64))

    def has_keywords(self) -> bool:
        return any(len(pc.list_flatten(table["keywords"])) for table in self.tables(["keywords"]))


def targets(sequences: pa.Table, taxonomy: Taxonomy) -> sparse.csr_array:
    return taxonomy.closed(taxonomy.matrix(sequences["labels"].combine_chunks()))


@dataclass(frozen=True)
class ShardWriter:
    """Runs the preprocessing. Each result is keyed by its content, and is not made twice."""

    engine: Preprocessor
    work: Location
    require_keywords: bool

    def stems(self, papers: Selection, splitter: WordSplitter) -> StemVocabulary:
        """The stems of these papers, the commonest first."""
        key = fingerprint("stems", _VERSION, papers.fingerprint, asdict(splitter), self.require_keywords)
        file = self.work / f"{key}.json"
        if not file.exists():
            counts = self.engine.count(papers, self._filtered(splitter.occurrences), _MIN_OCCURRENCES)
            file.write_json(sorted(counts, key=lambda word: (-counts[word], word)))
        return StemVocabulary(file.read_json())

    def shards(self, papers: Selection, tokenizer: PaperTokenizer) -> TokenShards:
        key = fingerprint("shards", _VERSION, papers.fingerprint, tokenizer.to_json(), self.require_keywords)
        folder = self.work / key
        index = self.work / f"{key}.json"  # Written last, it marks the folder as finished.
        if not index.exists():
            folder.delete()
            if len(papers):
                size = min(_SHARD_PAPERS, math.ceil(len(papers) / _MIN_SHARDS))
                self.engine.write(papers, self._filtered(tokenizer.sequences), SEQUENCES, folder, size)
            files = (file for file in folder.files() if file.name.endswith(".parquet"))
            sizes = {file.relative_to(folder): len(file.read_table(["labels"])) for file in files}
            index.write_json({name: size for name, size in sizes.items() if size})
        return TokenShards(folder, index.read_json())

    def _filtered(self, transform: Transform) -> Transform:
        """The transform, on only those papers that `require_keywords` lets through."""

        def with_keywords(papers: Papers) -> pa.Table:
            return transform(papers.take(pc.list_value_length(papers.keywords).to_numpy() > 0))

        return with_keywords if self.require_keywords else transform
