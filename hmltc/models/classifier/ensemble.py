"""Any trained models as one: a weighted mean of the logits of their calibrated scores.

The ensemble is a sparse scorer if all its members are, and a dense one otherwise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.stored_taxonomy import open_taxonomy, save_taxonomy
from hmltc.data.text.tokens import TOKENISER
from hmltc.features.csr import row_numbers, values_at, with_values
from hmltc.models.blending import mean_of_logits
from hmltc.models.classifier.calibrated import CalibratedScorer
from hmltc.models.classifier.members import Member
from hmltc.models.classifier.model_folder import check_model, finish_member
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.reasons import Reason, has_reasons, merge_reasons

_UNPROPOSED = np.float32(1e-3)  # What a sparse member thinks of a topic that is not among its candidates.


@dataclass(frozen=True)
class _Ensemble:
    kind: ClassVar[str] = "ensemble"
    tokeniser: ClassVar[int] = TOKENISER  # by which its members' contributions are numbered

    members: Sequence[Member]
    weights: Sequence[float]

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for member in self.members for name in member.model.fields))

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        """The members' own, weighted. Occlusion would see nothing where the members are sure, and clipped."""
        for each in zip(*(member.contributions(papers, topics) for member in self.members), strict=True):
            weighted = [weight * parts.weights for weight, parts in zip(self.weights, each, strict=True)]
            yield Contributions(
                np.concatenate([parts.first for parts in each]),
                np.concatenate([parts.last for parts in each]),
                np.concatenate(weighted),
            )

    @property
    def gives_reasons(self) -> bool:
        return any(has_reasons(member.model.scorer) for member in self.members)

    def reasons(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[list[Reason]]:
        members = [member for member in self.members if has_reasons(member.model.scorer)]
        for by_member in zip(*(member.reasons(papers, topics) for member in members), strict=True):
            yield [merge_reasons(of_topic) for of_topic in zip(*by_member, strict=True)]

    def save(self, folder: Location) -> None:
        for number, member in enumerate(self.members):
            member_folder = folder / str(number)
            model = replace(member.model, estimates=None)  # The ensemble has its own.
            finish_member(member_folder, model.save(member_folder))
        save_taxonomy(folder, self.members[0].taxonomy)
        (folder / "ensemble.json").write_json({"weights": self.weights})

    @classmethod
    def load(cls, folder: Location) -> Any:
        """Dense or sparse, as the members turn out to be."""
        stored = (folder / "ensemble.json").read_json()
        is_first_format = "taxonomy" in stored
        taxonomy = Taxonomy.from_json(stored["taxonomy"]) if is_first_format else open_taxonomy(folder)
        weights = stored["weights"]
        members = [Member(_load_member(folder / str(number)), taxonomy) for number in range(len(weights))]
        return make_ensemble(members, weights)


class EnsembleScorer(_Ensemble):
    def score(self, papers: Papers) -> np.ndarray:
        return mean_of_logits(self.member_scores(papers), self.weights)

    def member_scores(self, papers: Papers) -> list[np.ndarray]:
        found = []
        for member in self.members:
            scores = member.score(papers)
            if member.is_sparse:
                is_unproposed = (scores == 0) & member.trained & scores.any(axis=1, keepdims=True)
                scores[is_unproposed] = _UNPROPOSED
            found.append(scores)
        return found


class SparseEnsembleScorer(_Ensemble):
    def candidates(self, papers: Papers) -> sparse.csr_array:
        proposed, scores = self.member_candidates(papers)
        return with_values(proposed, mean_of_logits(scores, self.weights))

    def member_candidates(self, papers: Papers) -> tuple[sparse.csr_array, list[np.ndarray]]:
        """The topics that any member proposes, and each member's scores for those entries."""
        by_member = [member.candidates(papers) for member in self.members]
        proposed = sum(by_member[1:], start=by_member[0]).sorted_indices()
        rows = row_numbers(proposed)
        found = []
        for member, candidates in zip(self.members, by_member, strict=True):
            scores = values_at(candidates, rows, proposed.indices)
            has_candidates = np.diff(candidates.indptr) > 0
            scores[(scores == 0) & member.trained[proposed.indices] & has_candidates[rows]] = _UNPROPOSED
            found.append(scores)
        return proposed, found


def make_ensemble(
    members: Sequence[Member], weights: Sequence[float]
) -> EnsembleScorer | SparseEnsembleScorer:
    is_sparse = all(member.is_sparse for member in members)
    return (SparseEnsembleScorer if is_sparse else EnsembleScorer)(members, weights)


def _load_member(folder: Location) -> CalibratedScorer:
    return CalibratedScorer.load_parts(folder, check_model(folder)["scorer"])
