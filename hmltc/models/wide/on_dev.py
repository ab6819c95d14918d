"""What `wide` takes from the dev split: how to weigh passages, and what each field of the metadata gains."""

import logging
from dataclasses import replace

import numpy as np
from scipy import sparse

from hmltc.data.corpus import Selection
from hmltc.data.paper_fields import TEXT_COLUMNS
from hmltc.data.papers import Papers
from hmltc.features.csr import ranks_in_rows, row_numbers, values_at
from hmltc.features.topk import top_k
from hmltc.models.wide.examples import label_matrix
from hmltc.models.wide.scorer import WideScorer

log = logging.getLogger(__name__)

_DEV_PAPERS = 2000
_LONG_TEXTS = (30, 300)  # the fewest that are worth learning from, and the most that are scored


def fit_passage_weights(scorer: WideScorer, dev: Selection) -> WideScorer:
    """The scorer as it is, unless enough dev papers have long texts. So few weights cannot overfit them."""
    long_texts = scorer.long_texts
    assert long_texts is not None
    sample = dev.head(_DEV_PAPERS)
    papers = sample.take(np.flatnonzero(long_texts.has_passages(sample))[: _LONG_TEXTS[1]])
    if len(papers) < _LONG_TEXTS[0]:
        return scorer
    return replace(
        scorer,
        long_texts=long_texts.fitted(
            *passage_examples(scorer, papers, label_matrix(papers, dev.corpus.taxonomy))
        ),
    )


def passage_examples(
    scorer: WideScorer, papers: Papers, labels: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """The `pooled_features` of long texts' candidates, and which of those are labels."""
    assert scorer.long_texts is not None
    pairs, features = scorer.pool(papers, scorer.score_whole(scorer.long_texts.openings(papers)))
    return features, values_at(labels, row_numbers(pairs), pairs.indices) > 0


def field_gains(scorer: WideScorer, dev: Selection) -> dict[str, float]:
    """The points of nDCG@20 that dev papers lose without each field, and without `all` of them."""
    papers = dev.head(_DEV_PAPERS)
    labels = label_matrix(papers, dev.corpus.taxonomy)

    def quality(fields: list[str]) -> float:
        kept = Papers.of(papers.table.select([*TEXT_COLUMNS, *fields]))
        return 100 * ndcg_at_20(scorer.candidates(kept), labels)

    fields = list(scorer.metadata_fields)
    whole = quality(fields)
    kept = {field: [other for other in fields if other != field] for field in fields}
    kept["all"] = []
    gains = {name: round(whole - quality(rest), 1) or 0.0 for name, rest in kept.items()}  # never -0.0
    listed = ", ".join(f"{name} {gain:+}" for name, gain in gains.items())
    log.info("What each field adds to the others, in points of nDCG@20 on dev: %s.", listed)
    return gains


def ndcg_at_20(scores: sparse.csr_array, labels: sparse.csr_array) -> float:
    best = top_k(scores, 20)
    paper = row_numbers(best)
    discounts = 1 / np.log2(np.arange(2, 22))
    gains = np.bincount(
        paper, values_at(labels, paper, best.indices) * discounts[ranks_in_rows(best)], best.shape[0]
    )
    return float(np.mean(gains / discounts.cumsum()[np.diff(labels.indptr).clip(max=20) - 1]))
