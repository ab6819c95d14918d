"""The work that `wide` sends to Ray Train: the sources without each fold, the same on all papers, and the ranker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hmltc.core.arrays import load_arrays, save_arrays
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.corpus import Selection
from hmltc.data.papers import Papers
from hmltc.features.analysis import Analyser, StemmedTexts
from hmltc.features.stem_vectors import TermIndex
from hmltc.models.plan import FitContext
from hmltc.models.wide import first_day
from hmltc.models.wide.examples import label_matrix, ranker_examples, train_shortlist, with_sparse_copies
from hmltc.models.wide.linear_ranker import fit_logistic
from hmltc.models.wide.long_texts import LongTexts
from hmltc.models.wide.mapped import load_mapped, save_mapped
from hmltc.models.wide.minibatches import LearningOptions
from hmltc.models.wide.name_index import NameIndex
from hmltc.models.wide.ranker import Ranker, RankerExamples
from hmltc.models.wide.retriever import Retriever, Shortlist, Statistics
from hmltc.models.wide.sources.base import PretrainedVectors, SourceData
from hmltc.models.wide.sources.table import SOURCES
from hmltc.models.wide.term_counts import counts_without
from hmltc.models.wide.topic_names import TopicNames

SHORTLIST = "shortlist"  # a folder that a fold's fit may leave
_EXAMPLES = "examples.safetensors"
_FEATURES = "features.json"
_CHECKPOINT = "checkpoint"
_TRAINING_BATCH = 4096
_LARGE_FOLD = 1000
# With fewer labels among its examples, a network does worse than the fixed weights, adjusted.
_NETWORK_LABELS = 1000
_TELLING_LABELS = 100  # If the sources miss so many, it is no bad luck.
_PRIOR_STRENGTH = 10


@dataclass(frozen=True)
class SourceFitter:
    """Small enough to send to a worker, which reads the papers and the counts from storage."""

    train: Selection
    analyser: Analyser
    long_texts: LongTexts
    fields: tuple[str, ...]  # of the metadata
    term_counts: Location  # how many of the training papers have each term
    least_papers: int
    most_terms: int
    max_bytes: float
    sources: Sequence[str]
    options: LearningOptions
    folds: Sequence[range]
    unlabelled: int  # how many papers without labels to read
    sentences: Location | None = None  # a folder of `PretrainedVectors`

    @property
    def is_large(self) -> bool:
        """If so, the first fold's fit is the others' parent. It leaves them the first ranker, and a warm start."""
        return bool(self.folds) and len(self.folds[0]) >= _LARGE_FOLD

    def fit_all(self, context: FitContext) -> dict[str, float]:
        options = self.options
        if context.parent is not None:
            options = replace(options, warm_start=context.parent / _CHECKPOINT, new_papers=len(self.folds[0]))
        retriever, _ = self.retriever(range(0), options, context)
        retriever.save(context.out)
        return {"terms": len(retriever.statistics.terms)}

    def fit_fold(self, fold: range, context: FitContext) -> dict[str, float]:
        """The ranker's examples. No source has seen their papers, so none is its own neighbour."""
        is_parent = self.is_large and fold == self.folds[0]
        options = replace(self.options, checkpoint=context.out / _CHECKPOINT if is_parent else None)
        retriever, held_out = self.retriever(fold, options, context)
        papers, rows = with_sparse_copies(held_out, self.fields)
        vectors = self._pretrained_vectors()
        sentences = None if vectors is None else vectors.papers[fold.start + rows].astype(np.float32)
        labels = label_matrix(papers, self.train.corpus.taxonomy)
        if is_parent:
            shortlist = train_shortlist(retriever, papers, labels, sentences, options.seed, context.device)
            save_mapped(context.out / SHORTLIST, shortlist)
        if self.is_large:
            folder = (context.parent or context.out) / SHORTLIST
            retriever = replace(retriever, shortlist=load_mapped(folder, Shortlist))
        examples = ranker_examples(retriever, papers, labels, sentences)
        save_arrays(context.out / _EXAMPLES, examples._asdict() | {"labels": np.array([labels.nnz])})
        (context.out / _FEATURES).write_json(retriever.feature_names)
        return {
            "candidates_per_paper": examples.sizes.mean(),
            "candidate_recall": examples.is_label.sum() / labels.nnz,
        }

    def retriever(
        self, fold: range, options: LearningOptions, context: FitContext
    ) -> tuple[Retriever, Papers]:
        """The sources as fitted on the training papers outside the fold; and the papers of the fold."""
        data, held_out = self.read(fold, replace(options, device=context.device, report=context.report))
        sources = {name: SOURCES[name].fit(data) for name in self.sources}
        return Retriever(self.analyser, Statistics(data.terms, data.papers_per_topic), sources), held_out

    def read(self, fold: range, options: LearningOptions) -> tuple[SourceData, Papers]:
        """Only the fold's papers keep their text."""
        taxonomy = self.train.corpus.taxonomy
        texts = []
        records = []
        held_out = []
        first = 0
        for batch in self.train.batches(_TRAINING_BATCH):
            papers = self.long_texts.openings(batch)
            is_held_out = np.isin(first + np.arange(len(papers)), fold)
            first += len(papers)
            held_out.append(papers.take(is_held_out))
            kept = papers.take(~is_held_out)
            texts.append(self.analyser.papers(kept))
            records.append(Papers.of(kept.table.select(["id", "labels", *self.fields])))
        training = Papers.concat(records)
        fold_papers = Papers.concat(held_out)
        vectors = self._pretrained_vectors()
        if vectors is not None:
            vectors = replace(vectors, papers=np.delete(vectors.papers, slice(fold.start, fold.stop), axis=0))
        counts = counts_without(self.term_counts.read_table(), fold_papers, self.analyser, self.least_papers)
        data = SourceData(
            texts=texts or [self.analyser.papers(training)],
            records=training,
            labels=label_matrix(training, taxonomy),
            names=self._names,
            name_index=self._name_index,
            terms=TermIndex.of(counts, len(training), self.most_terms),
            parents=taxonomy.parents,
            options=options,
            fields=self.fields,
            max_bytes=self.max_bytes,
            unlabelled=self._unlabelled_texts,
            sentences=vectors,
        )
        return data, fold_papers

    # These are the same for every fold, and with few labels they are most of a fit's work.

    @cached_property
    def _names(self) -> TopicNames:
        return TopicNames.of(self.train.corpus.taxonomy, self.analyser)

    @cached_property
    def _name_index(self) -> NameIndex:
        return NameIndex.of(self._names)

    @cached_property
    def _unlabelled_texts(self) -> list[StemmedTexts]:
        corpus = self.train.corpus
        texts = []
        wanted = self.unlabelled
        for batch in corpus.papers(*corpus.open_splits).batches(_TRAINING_BATCH) if wanted else ():
            papers = batch.take(np.flatnonzero(~batch.has("labels"))[:wanted])
            texts.append(self.analyser.papers(self.long_texts.openings(papers)))
            wanted -= len(papers)
            if not wanted:
                break
        return texts

    def _pretrained_vectors(self) -> PretrainedVectors | None:
        return None if self.sentences is None else load_mapped(self.sentences, PretrainedVectors)


def fit_ranker(seed: int, context: FitContext) -> dict[str, float]:
    folders = list(context.inputs.values())
    folds = [load_arrays(folder / _EXAMPLES) for folder in folders]
    labels = sum(int(fold.pop("labels")[0]) for fold in folds)
    examples = RankerExamples.concat(RankerExamples(**fold) for fold in folds)
    del folds
    features, is_label, sizes = examples
    if not is_label.any() and labels >= _TELLING_LABELS:
        raise InputError(
            "No source proposed any label of the held-out papers, so the ranker has nothing to learn from. "
            "Check the papers' texts with hmltc inspect."
        )
    prior = first_day.fixed_weights((folders[0] / _FEATURES).read_json())
    if not is_label.any():
        ranker = Ranker.of_weights(prior)
    elif is_label.sum() < _NETWORK_LABELS:
        ranker = Ranker.of_weights(fit_logistic(features, is_label, prior, _PRIOR_STRENGTH))
    else:
        from hmltc.models.wide.ranker_training import train_ranker  # Only this worker needs torch.

        ranker = train_ranker(examples, seed, context.device)
    save_mapped(context.out, ranker)
    return {
        "examples": len(is_label),
        "threshold": _best_threshold(ranker.probabilities(features, sizes), is_label, labels),
    }


def _best_threshold(probabilities: np.ndarray, is_label: np.ndarray, labels: int) -> float:
    """For calibrated scores that is half of the best F1 (Lipton, Elkan and Naryanaswamy 2014), which is steadier."""
    right = is_label[np.argsort(-probabilities)].cumsum()
    return float(np.max(right / (np.arange(1, len(right) + 1) + labels), initial=first_day.THRESHOLD))
