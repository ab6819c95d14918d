"""The work that `wide` sends to Ray Train: the sources, the same without each fold, and then the ranker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.core.arrays import load_arrays, save_arrays
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.corpus import Selection
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.analysis import Analyser
from hmltc.features.csr import row_numbers, values_at, with_values
from hmltc.features.hashing import KeyTable
from hmltc.features.stem_vectors import TermIndex, count_terms
from hmltc.models.plan import FitContext
from hmltc.models.wide.mapped import load_mapped, save_mapped
from hmltc.models.wide.minibatches import LearningOptions
from hmltc.models.wide.retriever import Retriever, Statistics
from hmltc.models.wide.scorer import BATCH_PAPERS
from hmltc.models.wide.sources.base import PretrainedVectors, SourceData
from hmltc.models.wide.sources.table import SOURCES
from hmltc.models.wide.topic_names import TopicNames

_EXAMPLES = "examples.safetensors"
_TRAINING_BATCH = 4096


@dataclass(frozen=True)
class SourceFitter:
    """Small enough to send to a worker, which reads the papers and the counts from storage."""

    train: Selection
    analyser: Analyser
    term_counts: Location  # how many of the training papers have each term
    least_papers: int
    most_terms: int
    sources: Sequence[str]
    options: LearningOptions
    sentences: Location | None = None  # a folder of `PretrainedVectors`

    def fit_all(self, context: FitContext) -> dict[str, float]:
        retriever, _ = self.retriever(range(0), context)
        retriever.save(context.out)
        return {"terms": len(retriever.statistics.terms)}

    def fit_fold(self, fold: range, context: FitContext) -> dict[str, float]:
        """The ranker's examples. No source has seen their papers, so none is its own neighbour."""
        retriever, held_out = self.retriever(fold, context)
        vectors = self._pretrained_vectors()
        sentences = None if vectors is None else vectors.papers[fold.start : fold.stop].astype(np.float32)
        taxonomy = self.train.corpus.taxonomy
        features, is_label, labels = ranker_examples(retriever, held_out, taxonomy, sentences)
        save_arrays(context.out / _EXAMPLES, {"features": features, "is_label": is_label})
        return {
            "candidates_per_paper": len(is_label) / len(held_out),
            "candidate_recall": is_label.sum() / labels,
        }

    def retriever(self, fold: range, context: FitContext) -> tuple[Retriever, Papers]:
        """The sources as fitted on the training papers outside the fold; and the papers of the fold."""
        data, held_out = self._read(fold, context)
        sources = {name: SOURCES[name].fit(data) for name in self.sources}
        return Retriever(self.analyser, Statistics(data.terms, data.papers_per_topic), sources), held_out

    def _read(self, fold: range, context: FitContext) -> tuple[SourceData, Papers]:
        """Only the fold's papers keep their text."""
        taxonomy = self.train.corpus.taxonomy
        texts = []
        labelled = []
        held_out = []
        first = 0
        for papers in self.train.batches(_TRAINING_BATCH):
            is_held_out = np.isin(first + np.arange(len(papers)), fold)
            first += len(papers)
            held_out.append(papers.take(is_held_out))
            kept = papers.take(~is_held_out)
            texts.append(self.analyser.papers(kept))
            labelled.append(Papers.of(kept.table.select(["id", "labels"])))
        training = Papers.concat(labelled)
        fold_papers = Papers.concat(held_out)
        vectors = self._pretrained_vectors()
        if vectors is not None:
            vectors = replace(vectors, papers=np.delete(vectors.papers, slice(fold.start, fold.stop), axis=0))
        data = SourceData(
            texts=texts or [self.analyser.papers(training)],
            ids=training.ids,
            labels=_labels(training, taxonomy),
            names=TopicNames.of(taxonomy, self.analyser),
            terms=self._terms(fold_papers, len(training)),
            parents=taxonomy.parents,
            options=replace(self.options, device=context.device, report=context.report),
            sentences=vectors,
        )
        return data, fold_papers

    def _pretrained_vectors(self) -> PretrainedVectors | None:
        return None if self.sentences is None else load_mapped(self.sentences, PretrainedVectors)

    def _terms(self, held_out: Papers, papers: int) -> TermIndex:
        """Take the fold's papers out of the counts, or their rare terms would be known as no new paper's are."""
        counts = self.term_counts.read_table()
        table = KeyTable.of(counts["key"].to_numpy().view(np.uint64))
        remaining = counts["papers"].to_numpy().copy()
        for batch in held_out.batches(_TRAINING_BATCH):
            own = count_terms(self.analyser, batch)
            rows = table.find(own["key"].to_numpy().view(np.uint64))
            np.subtract.at(remaining, rows[rows >= 0], own["papers"].to_numpy()[rows >= 0])
        counts = counts.set_column(counts.schema.get_field_index("papers"), "papers", pa.array(remaining))
        return TermIndex.of(counts.filter(remaining >= self.least_papers), papers, self.most_terms)


def ranker_examples(
    retriever: Retriever, papers: Papers, taxonomy: Taxonomy, sentences: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, int]:
    """The features of the papers' candidates, which of those are labels, and how many labels there are in all."""
    features = []
    is_label = []
    total = 0
    for number, batch in enumerate(papers.batches(BATCH_PAPERS)):
        rows = slice(number * BATCH_PAPERS, (number + 1) * BATCH_PAPERS)
        retrieved = retriever.retrieve(batch, None if sentences is None else sentences[rows])
        labels = _labels(batch, taxonomy)
        features.append(np.ascontiguousarray(retrieved.features))
        is_label.append(values_at(labels, row_numbers(retrieved.pairs), retrieved.pairs.indices) > 0)
        total += labels.nnz
    return np.concatenate(features), np.concatenate(is_label), total


def fit_ranker(seed: int, context: FitContext) -> dict[str, float]:
    from hmltc.models.wide.ranker_training import train_ranker  # Only this worker needs torch.

    folds = [load_arrays(folder / _EXAMPLES) for folder in context.inputs.values()]
    features = np.concatenate([fold.pop("features") for fold in folds])
    is_label = np.concatenate([fold["is_label"] for fold in folds])
    if not is_label.any():
        raise InputError(
            "No source proposed any label of the held-out papers, so the ranker has nothing to learn from. "
            "Check the papers' texts with hmltc inspect."
        )
    ranker, loss = train_ranker(features, is_label, seed, context.device)
    save_mapped(context.out, ranker)
    return {"loss": loss, "examples": len(is_label)}


def _labels(papers: Papers, taxonomy: Taxonomy) -> sparse.csr_array:
    marks = taxonomy.matrix(papers.labels)
    return with_values(marks, np.ones(marks.nnz))
