"""The settings of the `hiercon` recipe, and how it is fitted."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from hmltc.core import progress
from hmltc.core.arrays import fingerprint_arrays, load_arrays, save_arrays, sparse_arrays
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.features.topk import top_k
from hmltc.features.weighting import l1_normalise
from hmltc.models.base import Fitted, Training
from hmltc.models.costs import BASE_MEMORY, CorpusSize, Cost
from hmltc.models.hiercon.attention import AUTHORS_GROUPS
from hmltc.models.hiercon.examples import ExampleSample
from hmltc.models.hiercon.pooling import Pooling
from hmltc.models.hiercon.refining import refine
from hmltc.models.hiercon.scorer import FORMAT_VERSION, HierConParameters, HierConScorer
from hmltc.models.plan import Fit, FitContext, Runner
from hmltc.models.seeds.seeds_recipe import SeededRecipe, fitted_on_seeds
from hmltc.models.seeds.stored_seeds import Seeds
from hmltc.models.self_training.sample import read_sample, teacher_cost
from hmltc.models.splits import deepest_labels, open_examples

_PARAMETERS = "parameters.safetensors"
_MAX_EXAMPLES_READ = 10_000
_SEEDS_FROM_EXAMPLES = 30
_SPREAD_SAMPLE_PAPERS = 2000
_AUTHORS_DIMENSIONS = 50
_SELF_TRAINED_DIMENSIONS = 128
_SELF_TRAINED_GROUPS = 60

_SECONDS_PER_PAIR = 100e-9  # of a concept and a topic, over all passes


class HierConRecipe(SeededRecipe):
    """Compares a paper's concepts with each topic's, and learns from examples how to weigh them."""

    name: ClassVar[str] = "hiercon"

    dimensions: int | None = Field(None, ge=2)
    epochs: int = Field(60, ge=0)
    example_weight: float = Field(0.5, ge=0, le=1000)
    centred: bool = True
    rounds: int = Field(3, ge=0, le=100)
    papers: int = Field(50_000, ge=1)

    @property
    def self_trains(self) -> bool:
        """Self-training fits a scale to centred relevance, so `centred=false` switches it off too."""
        return self.centred and self.rounds > 0

    def estimate(self, size: CorpusSize) -> Cost:
        seconds = size.concepts * size.topics * _SECONDS_PER_PAIR
        # `equalise_spread` holds a sample's float32 logits twice over.
        sample = min(size.papers, _SPREAD_SAMPLE_PAPERS) if self.centred else 0
        cost = Cost(seconds, BASE_MEMORY + 8 * sample * size.topics)
        if self.self_trains:
            cost = cost.then(teacher_cost(size, self.papers, self.rounds, self._dimensions))
        return cost

    def fit(self, job: Training) -> Fitted:
        train = open_examples(job.corpus)
        concepts = Concepts.open(job.concepts())
        named = self.find_seeds(job.taxonomy, concepts)
        scorer = self.learn(named, train.head(_MAX_EXAMPLES_READ), job.run)
        if self.self_trains:
            sample = read_sample(job.corpus, self.papers)
            with progress.task("Learning from unlabelled papers"):
                scorer = refine(scorer, named, sample, self._is_fixed(job.taxonomy), self.rounds, self.seed)
        elif self.centred:
            papers = job.corpus.papers(*job.corpus.open_splits)
            scorer = scorer.equalise_spread(papers.head(_SPREAD_SAMPLE_PAPERS))
        return fitted_on_seeds(scorer, scorer.seeds, train)

    def learn(self, seeds: Seeds, examples: Papers, run: Runner) -> HierConScorer:
        """A scorer for every topic. With no examples, nothing is run."""
        embeddings = seeds.concepts.embeddings(self._dimensions)
        groups = _SELF_TRAINED_GROUPS if self.self_trains else AUTHORS_GROUPS
        initial = HierConParameters.initial(seeds.concepts)
        scorer = HierConScorer.of(seeds, embeddings, initial, groups, centred=self.centred)
        sample = ExampleSample.of(examples, seeds, np.random.default_rng(self.seed), groups)
        if len(sample) and self.epochs:
            scorer = replace(scorer, parameters=self._fit_parameters(scorer, sample, run))
        # Only after the fit, which would otherwise learn that examples match their own concepts.
        if len(sample) and self.example_weight:
            scorer = scorer.with_seeds(self._add_seeds_from_examples(scorer, examples), centred=self.centred)
        return scorer

    @property
    def _dimensions(self) -> int:
        return self.dimensions or (_SELF_TRAINED_DIMENSIONS if self.self_trains else _AUTHORS_DIMENSIONS)

    def _is_fixed(self, taxonomy: Taxonomy) -> np.ndarray:
        """Whether the user chose each topic's seeds."""
        is_fixed = np.zeros(len(taxonomy), dtype=bool)
        is_fixed[[seed.topic for seed in self.given_seeds(taxonomy)]] = True
        return is_fixed

    def _fit_parameters(self, scorer: HierConScorer, sample: ExampleSample, run: Runner) -> HierConParameters:
        seeds = scorer.seeds
        background = scorer.background[sample.topics]
        data = [
            scorer.embeddings,
            *sparse_arrays(seeds.weights).values(),
            *vars(sample.candidates).values(),
            sample.concepts,
            sample.topics,
            sample.targets,
            background,
            *vars(scorer.parameters).values(),
        ]
        inputs = [FORMAT_VERSION, seeds.taxonomy.fingerprint, fingerprint_arrays(data), self.epochs]
        pooling = Pooling(seeds.taxonomy, scorer.embeddings, seeds.weights)
        work = partial(self._learn_on_worker, pooling, background, sample, scorer.parameters)
        done = run([Fit(self.name, work, inputs, cpu_only=True)])
        return HierConParameters(**load_arrays(done[self.name].folder / _PARAMETERS))

    def _learn_on_worker(
        self,
        pooling: Pooling,
        background: np.ndarray,
        sample: ExampleSample,
        initial: HierConParameters,
        context: FitContext,
    ) -> dict[str, float]:
        from hmltc.models.hiercon.learn import HierConNetwork, learn  # Only the worker that fits needs torch.

        histograms = pooling.histograms(sample.concepts, sample.topics)
        histograms -= background
        network = HierConNetwork(initial, sample, histograms)
        parameters, metrics = learn(network, sample.targets, self.epochs, context.report)
        save_arrays(context.out / _PARAMETERS, vars(parameters))
        return metrics

    def _add_seeds_from_examples(self, scorer: HierConScorer, examples: Papers) -> Seeds:
        """Adds the concepts that each topic's examples attend to most, unless the user chose its seeds."""
        seeds = scorer.seeds
        topic_weights = np.where(self._is_fixed(seeds.taxonomy), 0, self.example_weight)
        attention = deepest_labels(examples, seeds.taxonomy).T @ scorer.attention(examples)
        added = sparse.diags_array(topic_weights) @ l1_normalise(
            top_k(attention.tocsr(), _SEEDS_FROM_EXAMPLES)
        )
        weights = l1_normalise(seeds.weights + added).astype(np.float32)
        return replace(seeds, weights=weights.sorted_indices())
