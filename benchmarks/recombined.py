"""A collection of any size: real titles and labels, over abstracts made of the corpus's sentences at random."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

PAPERS_PER_FILE = 200_000


def collection(data: Path, folder: Path, papers: int) -> Path:
    """A folder of Parquet files, made on first use. A smaller collection is the start of a larger one."""
    out = folder / f"{papers}-papers"
    if not out.exists():
        splits = (pq.read_table(data / f"{split}.parquet") for split in ("dev", "test", "train"))
        real = pa.concat_tables(splits).combine_chunks()
        sentences = pc.split_pattern(real["abstract"], ". ").combine_chunks()
        (draft := folder / "draft").mkdir(parents=True, exist_ok=True)
        for first in range(0, papers, PAPERS_PER_FILE):
            numbers = np.arange(first, min(first + PAPERS_PER_FILE, papers))
            file = draft / f"{first // PAPERS_PER_FILE:03}.parquet"
            pq.write_table(_papers(real, sentences, numbers), file, 10_000, compression="zstd")
        draft.rename(out)
    return out


def _papers(real: pa.Table, sentences: pa.ListArray, numbers: np.ndarray) -> pa.Table:
    """As many sentences as the real abstract has, but at least two, which keeps the texts distinct."""
    base, rng = numbers % len(real), np.random.default_rng(numbers[0])
    ends = pc.list_value_length(sentences).to_numpy()[base].clip(min=2).cumsum()
    drawn = sentences.values.take(rng.integers(len(sentences.values), size=ends[-1]))
    abstracts = pc.binary_join(pa.ListArray.from_arrays(np.append(0, ends).astype(np.int32), drawn), ". ")
    kept = real.select(["title", "labels"]).take(base)
    return kept.append_column("abstract", abstracts).append_column("id", pa.array(numbers).cast(pa.string()))
