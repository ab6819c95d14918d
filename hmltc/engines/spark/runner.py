"""The tasks of `classify` and `train` on Spark, as calls of pandas UDFs. Rows are shuffled as Arrow streams."""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from hmltc.core.storage import Location
from hmltc.core.tasks import Emitted, Grouped, Item, Result, in_groups, joined
from hmltc.engines.spark.compat import parallelism, repartition_round_robin
from hmltc.engines.spark.session import spark_job, would_run_locally
from hmltc.engines.spark.shipping import limit_threads, share
from hmltc.engines.spark.udf import model_loader
from hmltc.index.runner import InProcessRunner, ModelLoader, RunnerFor

# Spark moves one opaque value for thousands of rows many times faster than the rows themselves.
_PIECES = pa.schema([("group", pa.int32()), ("kind", pa.string()), ("stream", pa.binary())])
_ITEMS_PER_TASK = 16  # Emitting an item's rows takes about as long as starting a task.
_PIECES_PER_BATCH = 64


@dataclass(frozen=True)
class SparkRunner:
    spark: SparkSession

    @cached_property
    def cores(self) -> int:
        return parallelism(self.spark)

    def model(self, folder: Location, fingerprint: str) -> ModelLoader:
        return model_loader(self.spark, folder, fingerprint)

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if not items:
            return []
        shared = share(self.spark, (work, items))

        def run(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
            limit_threads()
            own_work, all_items = shared.value
            for numbers in batches:
                yield pd.Series([pickle.dumps(own_work(all_items[number])) for number in numbers])

        udf = F.pandas_udf(run, "binary")  # type: ignore[call-overload]
        numbers = self.spark.range(0, len(items), numPartitions=len(items))
        return _results(numbers.select("id", udf("id")))

    def regroup(
        self,
        emit: Callable[[Item], Iterable[Emitted]],
        items: Sequence[Item],
        work: Callable[[int, Grouped], Result],
        groups: int,
    ) -> list[Result]:
        if not groups:
            return []
        shared = share(self.spark, work)

        def run(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            limit_threads()
            pieces = (piece for frame in frames for piece in frame.itertuples(index=False))
            for group, own in groupby(pieces, itemgetter(0)):
                rows = joined((kind, _table(stream)) for _, kind, stream in own if kind)
                yield pd.DataFrame({"id": [group], "result": [pickle.dumps(shared.value(int(group), rows))]})

        # An empty piece for each group, so that one with no rows is called too.
        empty = self.spark.range(0, groups, numPartitions=1).select(F.col("id").cast("int").alias("group"))
        pieces = self._pieces(emit, items).unionByName(empty, allowMissingColumns=True)
        # With a partition for each group, no sort is needed.
        return _results(
            repartition_round_robin(pieces, F.col("group"), groups).mapInPandas(run, "id long, result binary")
        )

    def _pieces(self, emit: Callable[[Item], Iterable[Emitted]], items: Sequence[Item]) -> DataFrame:
        shared = share(self.spark, (emit, items))
        tasks = max(1, min(len(items), self.cores * math.ceil(len(items) / _ITEMS_PER_TASK / self.cores)))

        def run(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            limit_threads()
            own_emit, all_items = shared.value
            own = [
                item
                for batch in batches
                for task in batch["id"].to_pylist()
                for item in all_items[task::tasks]
            ]
            held = []
            for group, kind, rows in in_groups(rows for item in own for rows in own_emit(item)):
                held.append({"group": group, "kind": kind, "stream": _stream(rows)})
                if len(held) == _PIECES_PER_BATCH or rows.nbytes > 1 << 18:
                    yield pa.RecordBatch.from_pylist(held, _PIECES)
                    held = []
            yield pa.RecordBatch.from_pylist(held, _PIECES)

        return self.spark.range(0, tasks, numPartitions=tasks).mapInArrow(run, from_arrow_schema(_PIECES))


@contextmanager
def runners(name: str) -> Iterator[RunnerFor]:
    """A function that gives the runner for small work or for large. Spark starts only once it is needed.

    A cluster gets all the work, since its driver may be small and far from the data.
    """
    with ExitStack() as stack:
        on_spark = cache(lambda: SparkRunner(stack.enter_context(spark_job(name))))
        may_stay_here = would_run_locally()
        yield lambda is_small: InProcessRunner() if is_small and may_stay_here else on_spark()


def _results(numbered: DataFrame) -> list[Any]:
    """Spark accepts one attempt of each task, so the files that results name lose and double no row."""
    return [pickle.loads(result) for _, result in sorted(numbered.collect(), key=itemgetter(0))]


def _stream(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return sink.getvalue().to_pybytes()


def _table(stream: bytes) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()
