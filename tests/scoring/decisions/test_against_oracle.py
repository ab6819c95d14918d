"""The sparse path and its kernels against the rules written out in plain Python, on random hierarchies."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from support.scores import all_scores

from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.scoring.decisions import (
    Decider,
    Policy,
    Scores,
    most_specific,
    pack,
    read_candidates,
    to_rows,
    unpack,
    with_ancestors,
)
from hmltc.scoring.decisions.hierarchy import has_marked_descendant

PAPERS = 12
every_seed = pytest.mark.parametrize("seed", range(12))


def random_taxonomy(rng, ids, **more):
    """Topics have up to three parents, or in one taxonomy out of four, none."""
    most_parents = rng.integers(4)
    topics = []
    for position, id_ in enumerate(ids):
        count = min(position, rng.integers(most_parents + 1))
        topics.append(Topic(id_, id_.upper(), tuple(ids[n] for n in rng.permutation(position)[:count])))
    return Taxonomy(topics, **more)


def random_scores(rng, topics):
    """Sixty-fourths add up exactly, and tie often. The first paper has no score at all."""
    scores = np.float32(np.floor(rng.random((PAPERS, topics)) ** 5 * 65) / 64)
    scores[0] = 0
    return scores


@cache
def ancestors(id_, taxonomy):
    return {found for parent in taxonomy[id_].parents for found in (parent, *ancestors(parent, taxonomy))}


def raised(scores, taxonomy):
    found = dict(scores)
    for id_, score in scores.items():
        for ancestor in ancestors(id_, taxonomy):
            found[ancestor] = max(found.get(ancestor, 0), score)
    return found


def best_first(scores, taxonomy):
    return sorted(scores, key=lambda id_: (-scores[id_], taxonomy.column[id_]))


@dataclass
class Oracle:
    policy: Policy
    is_place: np.ndarray

    def row(self, values):
        old = self.policy.model.taxonomy
        new = self.policy.taxonomy
        own_labels = self.policy.model.own_labels
        scores, rank_scores = self._scores(dict(zip(old.ids, values.tolist(), strict=True)))
        thresholds = [self.policy.threshold or own for own in self.policy.model.thresholds]
        thresholds = self._carried(dict(zip(old.ids, thresholds, strict=True)), min)
        scores = self._carried(scores, max)
        rank_scores = self._carried(rank_scores, max)
        if not own_labels:
            scores = raised(scores, new)
        direct = {id_: score for id_, score in scores.items() if score >= thresholds.get(id_, 2)}
        if not own_labels:
            implied = {ancestor for id_ in direct for ancestor in ancestors(id_, new)}
            direct = {id_: score for id_, score in direct.items() if id_ not in implied}
        direct = {id_: direct[id_] for id_ in best_first(direct, new)[: self.policy.max_topics]}
        topics = raised(direct, new)
        if not own_labels:
            topics = {id_: scores[id_] for id_ in topics}
        ranking = []
        for id_ in best_first(rank_scores, new):
            is_related = any(
                id_ in ancestors(other, new) or other in ancestors(id_, new) for other in ranking
            )
            if own_labels or not is_related:
                ranking.append(id_)
        shown = [(id_, round(topics[id_], 4)) for id_ in best_first(topics, new)]
        return shown, list(direct), ranking[: self.policy.limit]

    def _scores(self, scores):
        taxonomy = self.policy.model.taxonomy
        if self.policy.model.own_labels or not any(scores.values()):
            proposed = {id_: score for id_, score in scores.items() if score}
            return proposed, proposed
        scores = raised(scores, taxonomy)
        rank_scores = {
            id_: scores[id_] - sum(scores[topic.id] for topic in taxonomy if id_ in topic.parents)
            for id_, is_place in zip(taxonomy.ids, self.is_place, strict=True)
            if is_place
        }
        return scores, rank_scores

    def _carried(self, values, merge):
        new = self.policy.taxonomy
        found = {}
        for id_, value in values.items():
            for successor in [id_] if id_ in new else new.replaced.get(id_, ()):
                if not {successor, *ancestors(successor, new)} & set(self.policy.blocked):
                    found[successor] = merge(found.get(successor, value), value)
        return found


def decide_through_storage(policy, values, is_place):
    decider = policy.model
    has_text = np.ones(len(values), dtype=bool)
    if decider.own_labels:
        scores = decider.prune(Scores.of_own_labels(sparse.csr_array(values), has_text))
    else:
        scores = decider.prune_dense(values, has_text, is_place)
    stored = unpack(pack(scores), decider.taxonomy)
    decisions = policy.decide(read_candidates(stored, decider.taxonomy))
    rows = to_rows(pa.array(["x"] * len(values)), decisions, policy.taxonomy, "m").to_pylist()
    assert rows[0]["status"] == "no_topic"
    return [([(t["id"], t["score"]) for t in row["topics"]], row["direct"], row["ranking"]) for row in rows]


def random_decider(rng, topics, own_labels):
    taxonomy = random_taxonomy(rng, [f"t{n}" for n in rng.permutation(topics)])
    return Decider(taxonomy, np.float32(rng.uniform(0.1, 0.9, topics)), own_labels)


@every_seed
@pytest.mark.parametrize("own_labels", [False, True])
def test_kept_scores_serve_any_threshold_cap_and_limit_up_to_twenty(seed, own_labels):
    rng = np.random.default_rng(seed)
    decider = random_decider(rng, 70, own_labels)
    values = random_scores(rng, 70)
    is_place = rng.random(70) < 0.8
    threshold = [None, 0.02, 0.5][seed % 3]
    max_topics = [None, 1, 3, None][seed % 4]
    policy = Policy(decider, decider.taxonomy, threshold, max_topics, limit=[20, 5][seed % 2])
    oracle = Oracle(policy, is_place)
    assert decide_through_storage(policy, values, is_place) == [oracle.row(row) for row in values]


@every_seed
@pytest.mark.parametrize("own_labels", [False, True])
def test_blocks_and_a_newer_taxonomy(seed, own_labels):
    """The taxonomy is small and every score above the floor, so that no score is dropped on the way."""
    rng = np.random.default_rng(seed)
    decider = random_decider(rng, 16, own_labels)
    values = random_scores(rng, 16)
    values[1:] = np.maximum(values[1:], 1 / 32)
    is_place = rng.random(16) < 0.8
    taxonomy = decider.taxonomy
    if seed % 3:
        ids = [f"t{n}" for n in rng.permutation(np.arange(4, 20))]
        replaced = {"t0": ["t5"], "t1": ["t16", "t17"], "t2": ["t16"]}
        taxonomy = random_taxonomy(rng, ids, replaced=replaced)
    policy = Policy(decider, taxonomy, max_topics=[None, 2][seed % 2], blocked=("t8", "t9")[: seed % 4])
    oracle = Oracle(policy, is_place)
    assert decide_through_storage(policy, values, is_place) == [oracle.row(row) for row in values]


@every_seed
def test_ancestors_and_most_specific_topics(seed):
    rng = np.random.default_rng(seed)
    taxonomy = random_decider(rng, 30, False).taxonomy
    values = random_scores(rng, 30)
    closed = with_ancestors(sparse.csr_array(values), taxonomy)
    np.testing.assert_array_equal(closed.toarray(), taxonomy.raise_parents(values.copy()))
    marks = values > 0
    strict_ancestors = taxonomy.lineage.toarray() & ~np.eye(30, dtype=bool)
    found = most_specific(sparse.csr_array(marks), taxonomy)
    np.testing.assert_array_equal(found.toarray(), marks & ~(marks @ strict_ancestors))


@every_seed
@pytest.mark.parametrize("topics", [1, 70, 300])
def test_one_pass_over_dense_scores_keeps_what_the_separate_steps_keep(seed, topics):
    """With 300 topics, more pass the floor than there is room for."""
    rng = np.random.default_rng(seed)
    decider = random_decider(rng, topics, own_labels=False)
    decider.thresholds[::7] = 0.01
    values = random_scores(rng, topics)
    is_place = rng.random(topics) < 0.8
    places = [1, 5, 25, 1000][seed % 4]
    everything = all_scores(values, decider.taxonomy, is_place)
    is_kept = decider.is_reachable(everything, places)
    is_kept |= has_marked_descendant(everything.probabilities, is_kept, decider.taxonomy)
    found = decider.prune_dense(np.asfortranarray(values), everything.has_text, is_place, places)
    assert pack(found) == pack(everything.select(is_kept))
