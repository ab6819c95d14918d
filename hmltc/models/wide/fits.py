"""The work that `wide` sends to Ray Train: the sources without each fold, the same on all papers, and the ranker."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from hmltc.core.arrays import load_arrays, save_arrays
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.analysis import StemmedTexts
from hmltc.features.mapped import load_mapped, save_mapped
from hmltc.features.stem_vectors import TermIndex
from hmltc.features.weighting import idf
from hmltc.models.plan import Fit, FitContext, FitResult
from hmltc.models.wide import first_day
from hmltc.models.wide.examples import label_matrix, ranker_examples, train_shortlist, with_sparse_copies
from hmltc.models.wide.linear_ranker import fit_logistic
from hmltc.models.wide.ranker import Ranker, RankerExamples
from hmltc.models.wide.retriever import Retriever, Shortlist, Statistics
from hmltc.models.wide.shards import SHARD_PAPERS, PaperArrays
from hmltc.models.wide.sources.base import LearningOptions, PretrainedVectors, SourceData
from hmltc.models.wide.sources.embedding import Embedding
from hmltc.models.wide.sources.table import SOURCES
from hmltc.models.wide.training_set import NO_FOLD, Lookups, TrainingSet

_EMBEDDING = "embedding"
_STATISTICS = "statistics"
_SHORTLIST = "shortlist"
_EXAMPLES = "examples.safetensors"
_FEATURES = "features.json"
_LARGE_FOLD = 1000
_SAMPLE_PAPERS = 10_000  # with labels, and as many without
_RANKER_MEMORY = 1_500_000_000
# With fewer labels among its examples, a network does worse than the fixed weights, adjusted.
_NETWORK_LABELS = 1000
_TELLING_LABELS = 100  # If the sources miss so many, it is no bad luck.
_PRIOR_STRENGTH = 10


@dataclass(frozen=True)
class SourceFitter:
    """Small enough to send to a worker. The embedding has fits of its own, since workers can share those."""

    papers: TrainingSet
    options: LearningOptions
    sentences: Location | None = None  # a folder of `PretrainedVectors`

    @property
    def is_large(self) -> bool:
        """If so, the first fold's fits leave the others a first ranker, and a warm start for the embedding."""
        return bool(self.papers.folds) and len(self.papers.folds[0]) >= _LARGE_FOLD

    def plan(self, inputs: Any, memory: int, workers: int) -> list[Fit]:
        """`workers` is how many may share a fit of the embedding."""
        fit = partial(Fit, inputs=inputs, small=True, memory=memory)
        folds = {f"fold-{fold + 1}": fold for fold in range(len(self.papers.folds))}
        has_embedding = _EMBEDDING in self.papers.sources
        has_linear = "linear" in self.papers.sources
        fits = []
        if has_embedding:
            shared = partial(fit, shared=workers > 1, workers=workers)
            fits += [
                shared(f"{_EMBEDDING}-{name}", partial(self.fit_embedding, fold))
                for name, fold in folds.items()
            ]
            parent = f"{_EMBEDDING}-fold-1" if self.is_large else None
            fits.append(shared(_EMBEDDING, partial(self.fit_embedding, NO_FOLD), parent=parent))
        for name, fold in folds.items():
            fits.append(
                fit(
                    name,
                    partial(self.fit_fold, fold),
                    parent="fold-1" if self.is_large and fold else None,
                    after=(f"{_EMBEDDING}-{name}",) if has_embedding else (),
                    needs_torch=self.is_large or has_linear,
                )
            )
        fits.append(fit("sources", self.fit_sources, needs_torch=has_linear))
        if folds:
            ranker = partial(fit_ranker, self.options.seed)
            fits.append(
                Fit("ranker", ranker, inputs, after=tuple(folds), cpu_only=True, memory=_RANKER_MEMORY)
            )
        return fits

    def fitted(self, done: Mapping[str, FitResult]) -> Retriever:
        """From the results of the plan."""
        folder = done["sources"].folder
        sources = {
            name: load_mapped(done[name].folder if name == _EMBEDDING else folder / name, SOURCES[name])
            for name in self.papers.sources
        }
        shortlist = load_mapped(done["fold-1"].folder / _SHORTLIST, Shortlist) if self.is_large else None
        return Retriever(
            self.papers.analyser, load_mapped(folder / _STATISTICS, Statistics), sources, shortlist
        )

    def fit_embedding(self, fold: int, context: FitContext) -> dict[str, float]:
        options = replace(self.options, is_parent=self.is_large and fold == 0)
        if context.parent is not None:
            options = replace(
                options, warm_start=context.parent, new_shards=self.papers.shards(lambda own: own == 0)
            )
        embedding, resumed_at = Embedding.fit_together(replace(self.data(fold, context), options=options))
        if embedding is not None:
            save_mapped(context.out, embedding)
        return {"resumed_at": resumed_at}

    def fit_sources(self, context: FitContext) -> dict[str, float]:
        """All but the embedding, one at a time."""
        data = self.data(NO_FOLD, context)
        for name in self.papers.sources:
            if name != _EMBEDDING:
                save_mapped(context.out / name, SOURCES[name].fit(data))
        save_mapped(context.out / _STATISTICS, Statistics(data.terms, data.papers_per_topic))
        return {"terms": len(data.terms)}

    def fit_fold(self, fold: int, context: FitContext) -> dict[str, float]:
        """The ranker's examples. No source has seen their papers, so none is its own neighbour."""
        retriever = self.retriever(fold, context)
        held_out = self.papers.fold_papers(fold)
        openings = [self.papers.long_texts.openings(batch) for batch in held_out.batches(SHARD_PAPERS)]
        papers, rows = with_sparse_copies(Papers.concat(openings), self.papers.fields)
        sentences = None
        if self.sentences is not None:
            vectors = load_mapped(self.sentences, PretrainedVectors).papers
            sentences = vectors[self.papers.folds[fold].start + rows].astype(np.float32)
        labels = label_matrix(papers, held_out.corpus.taxonomy)
        if self.is_large:
            folder = (context.parent or context.out) / _SHORTLIST
            if context.parent is None:
                shortlist = train_shortlist(
                    retriever, papers, labels, sentences, self.options.seed, context.device
                )
                save_mapped(folder, shortlist)
            retriever = replace(retriever, shortlist=load_mapped(folder, Shortlist))
        examples = ranker_examples(retriever, papers, labels, sentences)
        save_arrays(context.out / _EXAMPLES, examples._asdict() | {"labels": np.array([labels.nnz])})
        (context.out / _FEATURES).write_json(retriever.feature_names)
        return {
            "candidates_per_paper": examples.sizes.mean(),
            "candidate_recall": examples.is_label.sum() / labels.nnz,
        }

    def retriever(self, fold: int, context: FitContext) -> Retriever:
        """The sources as fitted without the fold. The embedding is read from the context's inputs if it has any."""
        data = self.data(fold, context)
        sources = {}
        for name in self.papers.sources:
            if name == _EMBEDDING and context.inputs:
                [folder] = context.inputs.values()
                sources[name] = load_mapped(folder, SOURCES[name])
            else:
                sources[name] = SOURCES[name].fit(data)
        return Retriever(self.papers.analyser, Statistics(data.terms, data.papers_per_topic), sources)

    def data(self, fold: int, context: FitContext) -> SourceData:
        """Of all papers but those of the fold."""
        papers = self.papers
        lookups = papers.lookups()
        sentences = None
        if self.sentences is not None:
            sentences = load_mapped(self.sentences, PretrainedVectors)
            if fold != NO_FOLD:
                sentences = replace(sentences, papers=np.delete(sentences.papers, papers.folds[fold], axis=0))
        return SourceData(
            shards=papers.shards(lambda own: fold == NO_FOLD or own != fold),
            sums=partial(papers.sums, without=fold),
            sums_of_all=partial(papers.sums, without=NO_FOLD),
            names=lookups.names,
            name_index=lookups.name_index,
            terms=lookups.terms if fold == NO_FOLD else self._terms_without(fold, lookups),
            papers_per_term=lookups.papers_per_term,
            parents=papers.train.corpus.taxonomy.parents,
            options=self.options,
            context=context,
            fields=papers.fields,
            max_bytes=papers.max_bytes,
            texts=partial(self._sample_texts, fold),
            sentences=sentences,
        )

    def _terms_without(self, fold: int, lookups: Lookups) -> TermIndex:
        """Take a fold's papers out of the counts, or their rare terms would be known as no new paper's are."""
        train = self.papers.train
        remaining = lookups.papers_per_term.copy()
        for shard in self.papers.shards(lambda own: own == fold):
            own_terms = PaperArrays.read(
                shard, len(train.corpus.taxonomy), len(remaining)
            ).term_counts.indices
            remaining -= np.bincount(own_terms, minlength=len(remaining))
        factors = idf(remaining, len(train) - len(self.papers.folds[fold])) / idf(
            lookups.papers_per_term, len(train)
        )
        return lookups.terms.recounted(factors, remaining >= self.papers.least_papers)

    def _sample_texts(self, fold: int) -> Iterator[StemmedTexts]:
        papers = self.papers
        left_out = range(0) if fold == NO_FOLD else papers.folds[fold]
        runs = (
            papers.train.run(0, left_out.start),
            papers.train.run(left_out.stop, left_out.stop + _SAMPLE_PAPERS),
        )
        for batch in (batch for run in runs if len(run) for batch in run.batches(SHARD_PAPERS)):
            yield papers.analyser.papers(papers.long_texts.openings(batch))
        yield from self._unlabelled_texts

    @cached_property
    def _unlabelled_texts(self) -> list[StemmedTexts]:
        """They are the same for every fold, and with few labels they are most of a fit's work."""
        corpus = self.papers.train.corpus
        texts = []
        wanted = _SAMPLE_PAPERS
        for batch in corpus.papers(*corpus.open_splits).batches(SHARD_PAPERS):
            papers = batch.take(np.flatnonzero(~batch.has("labels"))[:wanted])
            texts.append(self.papers.analyser.papers(self.papers.long_texts.openings(papers)))
            wanted -= len(papers)
            if not wanted:
                break
        return texts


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
