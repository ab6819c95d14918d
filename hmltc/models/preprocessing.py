"""The preprocessor of a caller who has no Spark."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.storage import Location
from hmltc.data.corpus import Selection
from hmltc.models.base import Transform


@dataclass(frozen=True)
class InProcess:
    """A `Preprocessor` that streams the corpus through this process."""

    batch_papers: int = 2048
    min_pending_rows: int = 1_000_000

    def count(self, papers: Selection, words: Transform, least: int) -> dict[str, int]:
        counts = Counter[str]()
        for batch in papers.batches(self.batch_papers):
            counts.update(words(batch)["word"].to_pylist())
        return {word: count for word, count in counts.items() if count >= least}

    def sum_by_key(self, papers: Selection, rows: Transform, schema: pa.Schema, least: int) -> pa.Table:
        totals = schema.empty_table()
        pending: list[pa.Table] = []
        for batch in papers.batches(self.batch_papers):
            pending.append(rows(batch).cast(schema))
            # Merging only once the pending rows outnumber the totals keeps the time linear.
            if sum(map(len, pending)) > max(len(totals), self.min_pending_rows):
                totals = _sum_last_column([totals, *pending])
                pending = []
        totals = _sum_last_column([totals, *pending])
        return totals.filter(pc.field(schema.names[-1]) >= least)

    def write(self, papers: Selection, rows: Transform, schema: pa.Schema, out: Location, size: int) -> None:
        for number, batch in enumerate(papers.batches(size)):
            (out / f"{number:06}.parquet").write_table(rows(batch).cast(schema))


def _sum_last_column(tables: list[pa.Table]) -> pa.Table:
    schema = tables[0].schema
    *keys, value = schema.names
    sums = pa.concat_tables(tables).group_by(keys, use_threads=False).aggregate([(value, "sum")])
    return sums.select([*keys, f"{value}_sum"]).rename_columns(schema.names).cast(schema)
