"""One file's papers, with a count of what became of its records."""

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.errors import InputError
from hmltc.data.papers import Papers
from hmltc.data.readers.base import Part, Source
from hmltc.data.readers.records import read_part

_REJECTS_KEPT = 3


class Tally:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.counts = Counter(dict.fromkeys(("read", "papers", "deleted", "rejected", "made_id", "cut"), 0))
        self.rejects: list[str] = []  # the first few

    def papers(self) -> Iterator[Papers]:
        for records in read_part(Part(self.source)):
            yield Papers.cleaned(self._kept(records))
        if self.rejects and self.counts["rejected"] == self.counts["read"]:
            raise InputError(f"No record can be read. The first: {self.rejects[0]}.")

    def _kept(self, records: pa.RecordBatch) -> pa.RecordBatch:
        bad = records["problem"].is_valid()
        for row in records.filter(bad).slice(0, _REJECTS_KEPT - len(self.rejects)).to_pylist():
            self.rejects.append(f"{self.source.file}, line {row['line']}: {row['problem']}")
        kept = records.filter(pc.invert(pc.or_(bad, records["deleted"])))
        self.counts.update(
            read=len(records),
            papers=len(kept),
            deleted=len(records) - len(kept) - bad.true_count,
            rejected=bad.true_count,
            made_id=kept["made_id"].true_count,
            cut=kept["cut"].true_count,
        )
        return kept
