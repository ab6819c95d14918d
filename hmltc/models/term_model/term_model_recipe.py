"""The settings of the term model, and how it is fitted."""

import logging
import math
from dataclasses import asdict, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from hmltc.core.arrays import load_arrays
from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint
from hmltc.models.base import Examples, Fitted, Recipe, Training, batch_size
from hmltc.models.costs import CorpusSize, Cost
from hmltc.models.minibatches import batch_papers
from hmltc.models.plan import Fit, FitContext, workers_to_share
from hmltc.models.term_model import ridge
from hmltc.models.term_model.blend import best_network_share
from hmltc.models.term_model.last_stage import name_vectors
from hmltc.models.term_model.parts import LinearModel, network_class
from hmltc.models.term_model.passages import PassagePooling
from hmltc.models.term_model.schedule import (
    WEIGHTS,
    TermSchedule,
    expected_terms,
    fitting_cost,
    fitting_memory,
    vectorising_cost,
)
from hmltc.models.term_model.scorer import FastScorer
from hmltc.models.term_model.shards import FORMAT_VERSION, VectorShards

log = logging.getLogger(__name__)

_PAPERS_FOR_SECOND_LAYER = 80_000  # It learns what combinations of subjects imply, which takes many examples.
# Average precision on dev papers would choose more, which on four collections gave worse first choices.
_SHARE_BESIDE_RIDGE = 0.15
_STEPS_PER_LARGE_EPOCH = 400  # Workers wait for each other at every step, so more would cost time.
_LARGEST_BATCH = 2048
_FEW_LINEAR_TERMS = 20_000  # Below this, the linear part lacks most of the words that tell topics apart.


class TermModelRecipe(Recipe):
    """A linear model and a shallow network over words and pairs of words, blended by dev results."""

    is_taught: ClassVar[bool] = True  # whether its targets are a teacher's scores, and not labels

    terms: int = Field(300_000, ge=1, le=20_000_000)  # the most words and pairs of words to keep
    linear_weights: int = Field(50_000_000, ge=1)  # the most terms × topics in the linear part
    width: int = Field(128, ge=2, le=4096)  # of the network's embeddings
    second_layer: int | None = Field(None, ge=0, le=4096)  # units; by default 64 from 80,000 papers on
    epochs: float | None = Field(None, gt=0)  # passes over the papers; by default, fewer for more papers
    network_share: float | None = Field(None, ge=0, le=1)  # of the blend; by default, by size and dev papers

    def estimate(self, size: CorpusSize) -> Cost:
        return self.estimate_learning(size.labelled, size)

    def estimate_learning(self, papers: int, size: CorpusSize) -> Cost:
        """What `learn` costs with this many examples."""
        papers = max(1, papers)
        terms = min(self.terms, expected_terms(papers, size))
        cost = vectorising_cost(papers, size)
        for schedule in self._schedules(papers, terms, size.topics).values():
            cost = cost.then(fitting_cost(schedule, papers, size))
        return cost

    def fit(self, job: Training) -> Fitted:
        train = job.corpus.labelled("train")
        dev = job.corpus.labelled("dev")
        scorer, details = self.learn(job, train, dev)
        return Fitted(scorer, train, dev, details=details)

    def learn(self, job: Training, train: Examples, dev: Examples) -> tuple[FastScorer, dict[str, Any]]:
        """A scorer that gives the targets of `train`, which may be a teacher's scores, and its details."""
        scorer, details = self.learn_short_texts(job, train, dev)
        pooling = PassagePooling.fit(scorer.short_text_logits, dev, scorer.trained, scorer.linear.bias)
        return replace(scorer, pooling=pooling), details

    def learn_short_texts(
        self, job: Training, train: Examples, dev: Examples
    ) -> tuple[FastScorer, dict[str, Any]]:
        """The part of `learn` that serves titles, keywords and abstracts."""
        topics = len(job.taxonomy)
        key = fingerprint("vector shards", FORMAT_VERSION, train.fingerprint, self.terms)
        shards, vocabulary = VectorShards.write(job, job.work / key, train, self.terms)
        if not len(vocabulary):
            raise InputError(
                f"{job.corpus.folder} has no labelled training papers with words to learn from. "
                "Add some, or use --recipe weak, which learns from the topics' names."
            )
        schedules = self._schedules(shards.papers, shards.terms, topics)
        self._warn_of_few_terms(schedules["linear"].terms, shards.terms, topics)
        workers = workers_to_share(shards.papers, job.run)
        fit = partial(Fit, small=True, shared=workers > 1, workers=workers)
        fits = {}
        for name, schedule in schedules.items():
            work = partial(_learn_on_worker, shards, schedule)
            memory = int(fitting_memory(schedule, topics, shards.entries))
            fits[name] = fit(name, work, [key, asdict(schedule)], memory=memory)
        uses_ridge = shards.papers <= ridge.MAX_PAPERS
        if uses_ridge:
            names = name_vectors(vocabulary, job.taxonomy)[:, : schedules["linear"].terms]
            work = partial(ridge.learn_ridge, shards, vocabulary, names, job.taxonomy.lineage)
            fits["linear"] = replace(
                fits["linear"],
                work=work,
                inputs=[key, "ridge", names.shape],
                needs_torch=False,
                shared=False,
            )
        done = job.run(list(fits.values()))
        network = load_arrays(done["network"].folder / WEIGHTS)
        scorer = FastScorer(
            vocabulary=vocabulary,
            linear=LinearModel(**load_arrays(done["linear"].folder / WEIGHTS)),
            network=network_class(network)(**network),
            network_share=_default_network_share(shards.papers),
            trained=shards.topic_totals > 0,
        )
        share = self.network_share
        if share is None:
            share = _SHARE_BESIDE_RIDGE if uses_ridge else best_network_share(scorer, dev)
        details = {"terms": len(vocabulary), "network_share": share}
        if schedules["linear"].terms < len(vocabulary):
            details["linear_terms"] = schedules["linear"].terms
        return replace(scorer, network_share=share), details

    def _schedules(self, papers: int, terms: int, topics: int) -> dict[str, TermSchedule]:
        """The two fits. A small corpus gets smaller batches and more epochs."""
        large_batch = min(papers // _STEPS_PER_LARGE_EPOCH, _LARGEST_BATCH)
        batch = min(max(batch_papers(papers), large_batch), batch_size(topics))
        steps_per_epoch = math.ceil(papers / batch)
        epochs_for_size = min(40, 1200 / math.sqrt(papers))
        # A teacher's scores are smooth already. With many papers, mixup and adversarial steps only do harm.
        strength = 0.0 if self.is_taught else regularisation_strength(papers)
        second_layer = self.second_layer
        if second_layer is None:
            second_layer = 64 if papers >= _PAPERS_FOR_SECOND_LAYER else 0
        linear = TermSchedule(
            seed=self.seed,
            terms=min(terms, max(1, self.linear_weights // topics)),
            batch=batch,
            steps=math.ceil((self.epochs or max(3, epochs_for_size)) * steps_per_epoch),
            term_dropout=0.35,
            table_rate=0.6,
            head_rate=3e-3,
            initial_accumulator=0.015,
            mixup=0.5 * strength,
        )
        network = TermSchedule(
            seed=self.seed,
            terms=terms,
            batch=batch,
            steps=math.ceil((self.epochs or max(6, epochs_for_size)) * steps_per_epoch),
            term_dropout=0.6 - 0.2 * strength,
            table_rate=0.08,
            head_rate=1e-2,
            initial_accumulator=10.0,
            width=self.width,
            initial_range=0.017,
            hidden_dropout=0.1,
            second_layer=second_layer,
            adversarial=0.1 * strength,
        )
        return {"linear": linear, "network": network}

    def _warn_of_few_terms(self, kept: int, terms: int, topics: int) -> None:
        if kept < min(terms // 2, _FEW_LINEAR_TERMS):
            log.warning(
                f"With {topics:,} topics, the linear part has room for only {kept:,} of the {terms:,} terms "
                f"(linear_weights is {self.linear_weights:,}), which costs accuracy. Raise linear_weights, at "
                "4 bytes of memory each, or use --recipe wide, which is made for many topics."
            )


def regularisation_strength(n_examples: int) -> float:
    """From 1 for a small corpus to 0 for a large one."""
    return float(np.interp(n_examples, [15_000, 80_000], [1, 0]))


def _default_network_share(papers: int) -> float:
    """The network's share where dev papers do not say otherwise. It grows with the training set."""
    return float(np.interp(math.log10(papers), [2, 4, 5], [0.2, 0.4, 0.6]))


def _learn_on_worker(shards: VectorShards, schedule: TermSchedule, context: FitContext) -> dict[str, float]:
    from hmltc.models.term_model.learn import learn  # Only the worker that fits needs torch.

    return learn(shards, schedule, context)
