"""Mined concepts, as a folder holds them and a model carries them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from safetensors import SafetensorError
from safetensors.numpy import load

from hmltc.core.arrays import save_arrays
from hmltc.core.errors import InputError
from hmltc.core.folders import open_folder
from hmltc.core.storage import Location, PathLike
from hmltc.features.concepts.embeddings import as_directions
from hmltc.features.concepts.matcher import Matcher

ECON_FEATURES = ("close", "closeness", "close_known", "close_containing")
FEATURES = (*ECON_FEATURES, "papers", "occurrences", "quality")
TABLE = "concepts.parquet"
_VECTORS = "embeddings.safetensors"


@dataclass(frozen=True, eq=False)
class Concepts:
    """A concept's number is its row, in the table and in the vectors."""

    table: pa.Table  # name, words, idf and FEATURES, at least
    vectors: np.ndarray  # columns in the order of their singular values

    @classmethod
    def open(cls, path: PathLike) -> "Concepts":
        """Read a folder written by `hmltc concepts`."""
        open_folder(Location.of(path), "concepts")
        return cls.load(path)

    @classmethod
    def load(cls, folder: PathLike) -> "Concepts":
        """Read what `save` wrote, without the columns that are only there for people to read."""
        folder = Location.of(folder)
        try:
            table = (folder / TABLE).read_table(["name", "words", "idf", *FEATURES])
            arrays = load((folder / _VECTORS).read_bytes())
            return cls(table, arrays["embeddings"])
        except (pa.ArrowException, SafetensorError, KeyError) as error:
            raise InputError(f"The concepts in {folder} are damaged: {error}") from None

    def save(self, folder: PathLike) -> None:
        folder = Location.of(folder)
        (folder / TABLE).write_table(self.table)
        save_arrays(folder / _VECTORS, {"embeddings": self.vectors})

    def __len__(self) -> int:
        return self.table.num_rows

    def __repr__(self) -> str:
        return f"<Concepts: {len(self):,}>"

    @cached_property
    def names(self) -> pa.StringArray:
        """Each concept in its commonest spelling."""
        return self.table["name"].combine_chunks()

    @property
    def papers(self) -> np.ndarray:
        """How many papers have each concept."""
        return self.table["papers"].to_numpy()

    @property
    def idf(self) -> np.ndarray:
        return self.table["idf"].to_numpy()

    @property
    def quality(self) -> np.ndarray:
        return self.table["quality"].to_numpy()

    @property
    def words(self) -> np.ndarray:
        """The length of each concept in words."""
        return self.table["words"].to_numpy()

    @cached_property
    def features(self) -> np.ndarray:
        """A column for each of `FEATURES`, scaled by its maximum. The two frequencies are logarithms."""
        columns = {name: self.table[name].to_numpy().astype(np.float32) for name in FEATURES}
        columns |= {name: np.log1p(columns[name]) for name in ("papers", "occurrences")}
        columns["close_containing"] *= -1  # A concept whose neighbours contain it is likely a fragment.
        features = np.column_stack(list(columns.values()))
        return features / np.abs(features).max(axis=0, initial=1e-9)

    def embeddings(self, dimensions: int = 50) -> np.ndarray:
        """Unit rows of exactly this width. Dimensions past those that are stored are zero."""
        prefix = as_directions(self.vectors[:, :dimensions])
        return np.pad(prefix, ((0, 0), (0, dimensions - prefix.shape[1])))

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.names)
