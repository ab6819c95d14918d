"""The evidence that an index keeps of each paper. Like its candidates, it serves any later threshold."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hmltc.data.papers import Papers
from hmltc.features.csr import select
from hmltc.index.stored_rows import EVIDENCE
from hmltc.models.classifier import Classifier
from hmltc.scoring.decisions import Decider, Scores, with_ancestors
from hmltc.scoring.explanations.explain import ScoredBatch
from hmltc.scoring.explanations.phrases import Phrases

_WORDS_KEPT = 5


def explained_batches(
    classifier: Classifier, papers: Papers
) -> Iterator[tuple[Papers, Scores, pa.ListArray]]:
    """Each batch with its candidates and its evidence."""
    for part in papers.batches(classifier.batch_size):
        batch = ScoredBatch.of(classifier, part)
        scores = batch.scores()
        topics = _topics_to_explain(scores, classifier.decider)
        evidence = []
        for columns, phrases in zip(topics, batch.phrases(topics), strict=True):
            ids = classifier.taxonomy.id_array.take(columns).to_pylist()
            evidence.append([{"id": id_, "words": _words(phrases, n)} for n, id_ in enumerate(ids)])
        yield part, scores, pa.array(evidence, EVIDENCE)


def _topics_to_explain(scores: Scores, decider: Decider) -> list[np.ndarray]:
    """For each paper, all that some threshold could assign, and the first of its ranking."""
    topics = select(scores.probabilities, decider.is_reachable(scores, places=1))
    if decider.own_labels:
        topics = with_ancestors(topics, decider.taxonomy)
    return np.split(topics.indices, topics.indptr[1:-1])


def _words(phrases: Phrases, topic: int) -> list[str]:
    return [phrases.spelling(phrase) for phrase, _ in phrases.best(topic)[:_WORDS_KEPT]]
