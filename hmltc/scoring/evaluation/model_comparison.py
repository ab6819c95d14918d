"""A challenger against a champion on the same papers, under taxonomies that may differ."""

from dataclasses import dataclass
from typing import Self, TypedDict, cast

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.data.taxonomy import Taxonomy
from hmltc.scoring.decisions import Succession
from hmltc.scoring.evaluation.counts import Counts
from hmltc.scoring.evaluation.outcomes import Outcomes
from hmltc.scoring.evaluation.paired import Tallies, randomisation_test

_WORKING_F1 = 0.1  # A fall from this F1 to 0 is a collapse, even if it is within `max_drop`.
_ROUNDING = 1e-9


class ComparisonFigures(TypedDict):
    papers: int
    # Of the direct topics, against the labels as given.
    challenger_direct_precision: float
    challenger_direct_recall: float
    challenger_direct_f1: float
    champion_direct_precision: float
    champion_direct_recall: float
    champion_direct_f1: float
    direct_p: float  # one-sided: that the challenger's F1 leads by chance
    challenger_f1: float  # micro-F1 over every topic, with ancestors
    champion_f1: float
    p: float


class CollapsedTopic(TypedDict):
    id: str
    name: str
    papers: int
    champion_f1: float
    challenger_f1: float


@dataclass(frozen=True)
class ModelComparison:
    """Columns are the challenger's topics, then those that it dropped although papers still have them."""

    ids: pa.StringArray
    names: pa.StringArray
    gold: sparse.csr_array
    challenger: sparse.csr_array
    champion: sparse.csr_array
    # The same three with no ancestors added.
    labels: sparse.csr_array
    challenger_direct: sparse.csr_array
    champion_direct: sparse.csr_array

    @classmethod
    def of(cls, new: Taxonomy, challenger: Outcomes, old: Taxonomy, champion: Outcomes) -> Self:
        """The champion's topics count under the challenger's hierarchy, and retired ones as their successors."""
        successors = Succession(old, new).matrix
        is_dropped = successors.sum(axis=1) == 0
        # The labels that the new taxonomy lacks, with their old ancestors, some of which it may still have.
        lost_labels = old.closed(champion.labels @ sparse.diags_array(is_dropped, dtype=bool))
        dropped = np.flatnonzero(is_dropped & (lost_labels.sum(axis=0) > 0))

        def joined(kept: sparse.csr_array, lost: sparse.csr_array) -> sparse.csr_array:
            return sparse.hstack([kept, lost[:, dropped]], "csr", dtype=bool)

        nothing = sparse.csr_array(lost_labels.shape, dtype=bool)
        champion_direct = champion.direct_topics(old)
        return cls(
            ids=pa.concat_arrays([new.id_array, old.id_array.take(dropped)]),
            names=pa.concat_arrays([new.name_array, old.name_array.take(dropped)]),
            gold=joined(new.closed(challenger.labels + lost_labels @ successors), lost_labels),
            challenger=joined(challenger.assigned, nothing),
            champion=joined(new.closed(champion.assigned @ successors), champion.assigned),
            labels=joined(challenger.labels, champion.labels),
            challenger_direct=joined(challenger.direct_topics(new), nothing),
            champion_direct=joined(champion_direct @ successors, champion_direct),
        )

    def figures(self) -> ComparisonFigures:
        challenger = Tallies.of(self.gold, self.challenger)
        champion = Tallies.of(self.gold, self.champion)
        direct = (
            Tallies.of(self.labels, self.challenger_direct),
            Tallies.of(self.labels, self.champion_direct),
        )
        figures = {
            "papers": self.gold.shape[0],
            **Counts.per_paper(self.labels, self.challenger_direct).micro("challenger_direct"),
            **Counts.per_paper(self.labels, self.champion_direct).micro("champion_direct"),
            "direct_p": randomisation_test(*direct),
            "challenger_f1": challenger.micro_f1,
            "champion_f1": champion.micro_f1,
            "p": randomisation_test(challenger, champion),
        }
        return cast(ComparisonFigures, figures)

    def collapsed(self, least_papers: int, max_drop: float) -> list[CollapsedTopic]:
        """The large topics whose F1 fell too far, worst first."""
        new_f1 = Counts.per_topic(self.gold, self.challenger).scores()["f1"]
        old_f1 = Counts.per_topic(self.gold, self.champion).scores()["f1"]
        papers = self.gold.sum(axis=0)
        fell_far = old_f1 - new_f1 > max_drop + _ROUNDING
        fell_to_zero = (new_f1 == 0) & (old_f1 >= _WORKING_F1) & (max_drop < 1)
        columns = np.flatnonzero((fell_far | fell_to_zero) & (papers >= least_papers))
        columns = columns[np.argsort((new_f1 - old_f1)[columns], kind="stable")]
        fields = {
            "id": self.ids,
            "name": self.names,
            "papers": papers,
            "champion_f1": old_f1,
            "challenger_f1": new_f1,
        }
        return pa.table(fields).take(columns).to_pylist()
