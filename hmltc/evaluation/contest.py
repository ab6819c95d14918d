"""A challenger against a champion on the same papers, under taxonomies that may differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hmltc.evaluation.metrics import Counts, Outcomes
from hmltc.evaluation.paired import Tallies, randomisation_test
from hmltc.taxonomy import Taxonomy

_WORKING_F1 = 0.1  # From here to nothing is a collapse, however short the fall.


@dataclass(frozen=True)
class Contest:
    """Columns are the challenger's topics, then those that it dropped although papers still have them."""

    topics: Sequence[tuple[str, str]]  # id and name
    gold: sparse.csr_array
    challenger: sparse.csr_array
    champion: sparse.csr_array

    @classmethod
    def of(cls, new: Taxonomy, challenger: Outcomes, old: Taxonomy, champion: Outcomes) -> "Contest":
        """The champion's topics count under the challenger's hierarchy, and retired ones as their heirs."""
        heirs = _heirs(old, new)
        is_dropped = heirs.sum(axis=1) == 0
        orphans = old.closed(sparse.csr_array(champion.labels.multiply(is_dropped[None, :])).astype(int) > 0)
        dropped = np.flatnonzero(is_dropped & (orphans.sum(axis=0) > 0))
        nothing = sparse.csr_array((orphans.shape[0], len(dropped)), dtype=bool)
        sides = (
            [new.closed(challenger.labels + orphans @ heirs), orphans[:, dropped]],
            [challenger.assigned, nothing],
            [new.closed(champion.assigned @ heirs), champion.assigned[:, dropped]],
        )
        topics = [(topic.id, topic.name) for topic in (*new.topics, *(old.topics[c] for c in dropped))]
        return cls(topics, *(sparse.hstack(parts, "csr", dtype=bool) for parts in sides))

    def figures(self) -> dict[str, Any]:
        new, old = (Tallies.of(self.gold, assigned) for assigned in (self.challenger, self.champion))
        f1 = {"challenger_f1": new.micro_f1, "champion_f1": old.micro_f1}
        return {"papers": self.gold.shape[0], **f1, "p": randomisation_test(new, old)}

    def collapsed(self, least_papers: int, max_drop: float) -> list[dict[str, Any]]:
        """The large topics whose F1 fell too far, worst first."""
        new, old = (Counts.of(self.gold, a).scores()["f1"] for a in (self.challenger, self.champion))
        papers = self.gold.sum(axis=0)
        fell = (old - new > max_drop + 1e-9) | ((new == 0) & (old >= _WORKING_F1) & (max_drop < 1))
        columns = sorted(np.flatnonzero(fell & (papers >= least_papers)), key=lambda c: new[c] - old[c])
        return [
            dict(zip(("id", "name"), self.topics[int(c)], strict=True))
            | {"papers": int(papers[c]), "champion_f1": float(old[c]), "challenger_f1": float(new[c])}
            for c in columns
        ]


def _heirs(old: Taxonomy, new: Taxonomy) -> sparse.csr_array:
    """Old × new topics: the same id, or what replaces it."""
    pairs = [
        (column, new.column[heir])
        for column, id_ in enumerate(old.ids)
        for heir in ([id_] if id_ in new else new.replaced.get(id_, ()))
    ]
    rows, columns = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(pairs), dtype=bool), (rows, columns)), shape=(len(old), len(new)))
