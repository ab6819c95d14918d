"""The preprocessor of a caller who has no Spark."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from hmltc.core import progress
from hmltc.core.storage import Location
from hmltc.core.tasks import InProcessTasks, Tasks
from hmltc.data.corpus import Selection
from hmltc.models.base import Preprocessor, Training, Transform

_THREADS = 1  # Each more would hold a batch's arrays too, and mostly wait for the interpreter.


@dataclass(frozen=True)
class InProcess:
    """A `Preprocessor` that streams the corpus through this process."""

    batch_papers: int = 2048

    def count(self, papers: Selection, words: Transform, least: int) -> dict[str, int]:
        counts = Counter[str]()
        for batch in papers.batches(self.batch_papers):
            counts.update(words(batch)["word"].to_pylist())
        return {word: count for word, count in counts.items() if count >= least}

    @contextmanager
    def tasks(self, name: str) -> Iterator[Tasks]:
        with progress.task(name):
            yield InProcessTasks(_THREADS)

    def write(self, papers: Selection, rows: Transform, schema: pa.Schema, out: Location, size: int) -> None:
        for number, batch in enumerate(papers.batches(size)):
            (out / f"{number:06}.parquet").write_table(rows(batch).cast(schema))


def choose_preprocessor(job: Training, *, is_large: bool) -> Preprocessor:
    """A small corpus is done before Spark would have started."""
    return job.preprocessor() if is_large and job.preprocessor else InProcess()
