"""What each source of `wide` is worth, on dev papers. Run by wide.py.

The sources do not depend on each other, so they are fitted once, without one fold. Only the ranker is fitted
anew for each that is left out. So the figures are a little below those of a whole model.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.features.csr import ranks_in_rows, row_numbers, values_at
from hmltc.features.topk import top_k
from hmltc.models.base import Training
from hmltc.models.plan import FitContext, LocalRunner
from hmltc.models.wide.fits import ranker_examples
from hmltc.models.wide.ranker_training import train_ranker
from hmltc.models.wide.scorer import WideScorer
from hmltc.models.wide.splits import folds, train_and_dev
from hmltc.models.wide.wide_recipe import WideRecipe

RANKER_PAPERS = 6000
DEV_PAPERS = 5000


def ndcg_at_20(scores: sparse.csr_array, labels: sparse.csr_array) -> float:
    best = top_k(scores, 20)
    discounts = 1 / np.log2(np.arange(2, 22))
    gains = np.bincount(
        row_numbers(best),
        values_at(labels, row_numbers(best), best.indices) * discounts[ranks_in_rows(best)],
        best.shape[0],
    )
    return float(np.mean(gains / discounts.cumsum()[np.diff(labels.indptr).clip(max=20) - 1]))


def without_each_source(corpus_folder: str, work_folder: str) -> list[dict[str, Any]]:
    corpus = Corpus.open(corpus_folder)
    work = Location.of(work_folder)
    train, dev = train_and_dev(corpus)
    fitter = WideRecipe().source_fitter(Training(corpus, LocalRunner(work), work, lambda: work), train)
    retriever, fold = fitter.retriever(folds(len(train))[0][:RANKER_PAPERS], FitContext(work))
    papers = dev.head(DEV_PAPERS)
    labels = corpus.taxonomy.matrix(papers.labels)

    rows = []
    for left_out in ("nothing", *retriever.sources):
        rest = replace(retriever, sources={k: v for k, v in retriever.sources.items() if k != left_out})
        features, is_label, total = ranker_examples(rest, fold, corpus.taxonomy)
        ranker, _ = train_ranker(features, is_label, seed=0, device="cpu")
        quality = ndcg_at_20(WideScorer(rest, ranker).candidates(papers), labels)
        rows.append(
            {
                "Left out": left_out,
                "Dev nDCG@20": round(100 * quality, 1),
                "Candidates": round(len(is_label) / len(fold)),
                "Their recall": round(float(100 * is_label.sum() / total), 1),
            }
        )
    return rows
