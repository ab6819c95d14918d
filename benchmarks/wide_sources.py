"""What each source of `wide` is worth, on dev papers. Run by wide.py.

The sources do not depend on each other, so they are fitted once, without one fold. Only the ranker is fitted
anew for each that is left out. So the figures are a little below those of a whole model. No first ranker
shortens the lists of candidates.
"""

from dataclasses import replace
from typing import Any

from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.models.base import Training
from hmltc.models.plan import FitContext, LocalRunner
from hmltc.models.wide.examples import label_matrix, ranker_examples
from hmltc.models.wide.on_dev import ndcg_at_20
from hmltc.models.wide.ranker_training import train_ranker
from hmltc.models.wide.scorer import WideScorer
from hmltc.models.wide.splits import train_and_dev
from hmltc.models.wide.wide_recipe import WideRecipe

RANKER_PAPERS = 6000
DEV_PAPERS = 5000


def without_each_source(corpus_folder: str, work_folder: str) -> list[dict[str, Any]]:
    corpus = Corpus.open(corpus_folder)
    work = Location.of(work_folder)
    train, dev = train_and_dev(corpus)
    fitter = WideRecipe().source_fitter(Training(corpus, LocalRunner(work), work, lambda: work), train)
    retriever = fitter.retriever(0, FitContext(work))
    fold = fitter.papers.long_texts.openings(fitter.papers.fold_papers(0).head(RANKER_PAPERS))
    fold_labels = label_matrix(fold, corpus.taxonomy)
    papers = dev.head(DEV_PAPERS)
    labels = label_matrix(papers, corpus.taxonomy)

    rows = []
    for left_out in ("nothing", *retriever.sources):
        rest = replace(retriever, sources={k: v for k, v in retriever.sources.items() if k != left_out})
        examples = ranker_examples(rest, fold, fold_labels)
        ranker = train_ranker(examples, seed=0, device="cpu")
        scorer = WideScorer(rest, ranker, fitter.papers.long_texts, fitter.papers.fields)
        rows.append(
            {
                "Left out": left_out,
                "Dev nDCG@20": round(100 * ndcg_at_20(scorer.candidates(papers), labels), 1),
                "Candidates": round(examples.sizes.mean()),
                "Their recall": round(float(100 * examples.is_label.sum() / fold_labels.nnz), 1),
            }
        )
    return rows
