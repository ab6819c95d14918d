"""A folder of cleaned papers with their splits and taxonomy, read as a stream."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hmltc.core.folders import CorpusManifest, file_sizes, fingerprint, open_folder
from hmltc.core.storage import Location, PathLike
from hmltc.data.paper_fields import OPTIONAL_FIELDS, SCHEMA
from hmltc.data.papers import Papers, rebatch
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.stored_taxonomy import open_taxonomy

SPLITS = ("train", "dev", "test")

_BATCH_BYTES = 128 << 20
_FULL_TEXTS_READ = 64


@dataclass(frozen=True)
class Corpus:
    folder: Location
    manifest: CorpusManifest
    taxonomy: Taxonomy

    @classmethod
    def open(cls, path: PathLike) -> "Corpus":
        folder = Location.of(path)
        manifest = open_folder(folder, "corpus")
        return cls(folder, manifest, open_taxonomy(folder))

    @property
    def fingerprint(self) -> str:
        return self.manifest["fingerprint"]

    @property
    def fields(self) -> dict[str, int]:
        """The optional fields that its papers have, such as `authors`, each with the number of those papers."""
        return self.manifest.get("fields", {})

    @property
    def open_splits(self) -> tuple[str, ...]:
        """The splits that the user did not set aside with `--dev` or `--test`."""
        return ("train",) if self.manifest["splits_given"] else SPLITS

    def labelled(self, *splits: str) -> "Selection":
        return Selection(self, splits, labelled_only=True)

    def papers(self, *splits: str) -> "Selection":
        return Selection(self, splits, labelled_only=False)


@dataclass(frozen=True)
class Selection:
    """Some splits of a corpus. Within a split the order is fixed but random, so any prefix is a sample."""

    corpus: Corpus
    splits: tuple[str, ...]
    labelled_only: bool
    skipped: tuple[str, ...] = ()  # fields that are not read, and so are empty

    def without(self, fields: Sequence[str]) -> "Selection":
        """The same papers with these fields empty. Reading past the bodies saves most of the time."""
        return replace(self, skipped=tuple(sorted({*self.skipped, *fields})))

    @property
    def columns(self) -> list[str]:
        stored = [name for name in SCHEMA.names if name not in OPTIONAL_FIELDS or name in self.corpus.fields]
        return [name for name in stored if name not in self.skipped]

    def __len__(self) -> int:
        counts = self.corpus.manifest["splits"]
        return sum(counts[split]["labelled" if self.labelled_only else "papers"] for split in self.splits)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.corpus.fingerprint, self.splits, self.labelled_only, *self.skipped)

    def files(self) -> list[Location]:
        """By the manifest, since a listing would take in any stray file."""
        listed = self.corpus.manifest.get("files") or file_sizes(self.corpus.folder)
        names = sorted(name for name in listed if name.endswith(".parquet"))
        prefixes = [f"papers/split={split}/" for split in self.splits]
        return [self.corpus.folder / name for prefix in prefixes for name in names if name.startswith(prefix)]

    def parts(self) -> list["Selection"]:
        """The same papers file by file, which tasks can read at once."""
        return [
            _OneFile(self.corpus, self.splits, self.labelled_only, self.skipped, file=file)
            for file in self.files()
        ]

    def batches(self, size: int) -> Iterator[Papers]:
        """A batch of full texts may have fewer papers than `size`."""
        return rebatch(self._read(size), size, _BATCH_BYTES if "body" in self.columns else math.inf)

    def _read(self, size: int) -> Iterator[Papers]:
        rows_read = _FULL_TEXTS_READ if "body" in self.columns else max(size, 1024)
        for file in self.files():
            for rows in file.read_batches(rows_read, self.columns):
                papers = Papers.of(rows)
                has_labels = papers.has("labels")
                yield papers.take(has_labels) if self.labelled_only and not has_labels.all() else papers

    def examples(self, size: int) -> Iterator[tuple[Papers, sparse.csr_array]]:
        """Each batch with its labels as a float32 matrix, closed under ancestors."""
        taxonomy = self.corpus.taxonomy
        for papers in self.batches(size):
            yield papers, taxonomy.closed(taxonomy.matrix(papers.labels)).astype(np.float32)

    def head(self, count: int) -> Papers:
        size = max(1, min(count, len(self)))
        return next(rebatch(self._read(size), size), Papers.concat([]))

    def topic_counts(self, *, own: bool = False) -> np.ndarray:
        """Papers per topic: those under it, or with `own` only those that have it as a label."""
        table = (self.corpus.folder / "topics.parquet").read_table()
        columns = [table[f"{split}_own" if own else split].to_numpy() for split in self.splits]
        return np.sum([np.zeros(table.num_rows, dtype=np.int64), *columns], axis=0)


@dataclass(frozen=True, kw_only=True)
class _OneFile(Selection):
    file: Location

    def __len__(self) -> int:
        return sum(map(len, self._read(8192)))

    def files(self) -> list[Location]:
        return [self.file]
