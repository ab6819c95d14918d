"""What people have said of one version's papers: the journal's decisions, and the corrections from files."""

import threading
from collections.abc import Iterable

import numpy as np

from hmltc.index.correction_tables import FileCorrection
from hmltc.index.corrections import CORRECTIONS
from hmltc.web.reviews.collection import IndexedPapers
from hmltc.web.reviews.corrections import file_corrections
from hmltc.web.reviews.journal import Journal, ReviewDecision, Withdrawal


class PaperDecisions:
    """By row. It goes by the journal as it stands, and not by what a night has applied, which may be withdrawn."""

    def __init__(self, papers: IndexedPapers, journal: Journal) -> None:
        self._papers = papers
        self._journal = journal
        from_files = list(file_corrections((papers.version.folder / CORRECTIONS).read_table()).values())
        rows = papers.numbers([correction.id for correction in from_files]).tolist()
        self._from_files = {row: found for row, found in zip(rows, from_files, strict=True) if row >= 0}
        self._rows: dict[str, int] = {}  # of the journal's papers; -1 if one has left the index
        self._ids: dict[int, str] = {}  # as the journal spells them, which a rebuilt index may not
        self._lock = threading.Lock()
        self._look_up(journal.latest())

    def latest(self) -> dict[int, ReviewDecision]:
        """Each paper's latest decision, the oldest first."""
        decisions = sorted(self._journal.latest().values(), key=lambda decision: decision.time)
        self._look_up(decision.paper for decision in decisions)
        return {
            self._rows[decision.paper]: decision for decision in decisions if self._rows[decision.paper] >= 0
        }

    def labelled(self) -> np.ndarray:
        """The rows that need no review. Those with a decision come last, in the order of time."""
        return np.array([*self._from_files, *self.latest()], np.int64)

    def journal_id(self, row: int) -> str:
        return self._ids.get(row) or self._papers.row(row)["id"]

    def entries(self, row: int) -> list[ReviewDecision | Withdrawal]:
        return self._journal.entries(self.journal_id(row))

    def last(self, row: int) -> ReviewDecision | None:
        """The paper's latest decision that was not withdrawn."""
        return next(reversed(self._journal.history(self.journal_id(row))), None)

    def from_file(self, row: int) -> FileCorrection | None:
        return self._from_files.get(row)

    def counting(self, row: int) -> ReviewDecision | None:
        """The last decision, unless a file's correction is later."""
        decision = self.last(row)
        from_file = self.from_file(row)
        return None if decision and from_file and from_file.time >= decision.time else decision

    def _look_up(self, ids: Iterable[str]) -> None:
        with self._lock:
            new = [id_ for id_ in ids if id_ not in self._rows]
            for id_, row in zip(new, self._papers.numbers(new).tolist(), strict=True):
                self._rows[id_] = row
                self._ids[row] = id_
