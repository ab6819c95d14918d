"""Files read in this process: their papers, and a count of what became of their records."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.errors import InputError
from hmltc.data.papers import Papers
from hmltc.data.readers.base import Part, Source
from hmltc.data.readers.formats import FORMATS
from hmltc.data.readers.records import read_part, record_keys, record_notes, reject_text

_REJECTS_KEPT = 3


class Tally:
    """One file. Its counts and notes are complete once its records have been read."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.counts = Counter(dict.fromkeys(("read", "papers", "deleted", "rejected", "made_id", "cut"), 0))
        self.rejects: list[str] = []  # the first few
        self.notes: dict[str, None] = {}

    def papers(self) -> Iterator[Papers]:
        return (Papers.cleaned(without_deletions(records)) for records in self.records())

    def records(self) -> Iterator[pa.RecordBatch]:
        """Those that are not rejected: papers, and deletions."""
        for records in read_part(Part(self.source)):
            is_rejected = records["problem"].is_valid()
            for row in records.filter(is_rejected).slice(0, _REJECTS_KEPT - len(self.rejects)).to_pylist():
                self.rejects.append(reject_text(str(self.source.file), row["line"], row["problem"]))
            usable = records.filter(pc.invert(is_rejected)) if is_rejected.true_count else records
            self.notes |= dict.fromkeys(record_notes(usable))
            self.counts.update(
                read=len(records),
                papers=usable["deleted"].false_count,
                deleted=usable["deleted"].true_count,
                rejected=is_rejected.true_count,
                made_id=usable["made_id"].true_count,
                cut=usable["cut"].true_count,
            )
            yield usable
        if not FORMATS[self.source.format].is_document:
            check_some_read([self])


def without_deletions(records: pa.RecordBatch) -> pa.RecordBatch:
    return records.filter(pc.invert(records["deleted"])) if records["deleted"].true_count else records


def check_some_read(tallies: Sequence[Tally]) -> None:
    rejects = [reject for tally in tallies for reject in tally.rejects]
    if rejects and all(tally.counts["rejected"] == tally.counts["read"] for tally in tallies):
        raise InputError(f"No record can be read. The first: {rejects[0]}.")


def latest_papers(sources: Sequence[Source], left_out: Counter[str]) -> Iterator[Papers]:
    """Each paper once, as `prepare` keeps it: the last record with an id wins, and a deletion may be the last.

    The files are read twice. `left_out` counts the records that are a `duplicate`, `deleted` or `rejected`.
    """
    tallies = [Tally(source) for source in sources]
    keys = [record_keys(records) for tally in tallies for records in tally.records()]
    check_some_read(tallies)
    all_keys = np.concatenate([np.empty(0, np.int64), *keys])
    is_last = np.zeros(len(all_keys), bool)
    is_last[len(all_keys) - 1 - np.unique(all_keys[::-1], return_index=True)[1]] = True
    left_out.update(
        duplicate=int((~is_last).sum()), rejected=sum(tally.counts["rejected"] for tally in tallies)
    )
    start = 0
    for records in (records for source in sources for records in Tally(source).records()):
        latest = records.filter(is_last[start : start + len(records)])
        start += len(records)
        left_out["deleted"] += latest["deleted"].true_count
        yield Papers.cleaned(without_deletions(latest))
