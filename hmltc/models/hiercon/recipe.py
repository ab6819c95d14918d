"""The settings of the `hiercon` recipe, and how it is fitted."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field

from hmltc.concepts.store import Concepts
from hmltc.models.arrays import load_arrays, save_arrays
from hmltc.models.base import Fitted, Training
from hmltc.models.hiercon.lesson import MOST_EXAMPLES, Lesson
from hmltc.models.hiercon.parameters import Parameters
from hmltc.models.hiercon.pooling import Pooling
from hmltc.models.hiercon.scorer import FORMAT_VERSION, HierConScorer
from hmltc.models.hiercon.seeds import SeededRecipe, fitted_on_seeds
from hmltc.models.plan import Fit, FitContext, Runner
from hmltc.models.splits import open_examples
from hmltc.models.stored import fingerprint_arrays, sparse_arrays
from hmltc.papers import Papers
from hmltc.taxonomy import Taxonomy

_LEARNED = "parameters.safetensors"


class HierConRecipe(SeededRecipe):
    """Compares a paper's concepts with each topic's, and learns from examples only how to weigh them."""

    name: ClassVar[str] = "hiercon"

    dimensions: int = Field(50, ge=2)
    epochs: int = Field(60, ge=0)

    def fit(self, job: Training) -> Fitted:
        train, concepts = open_examples(job.corpus), Concepts.open(job.concepts())
        scorer = self.learn(job.taxonomy, concepts, train.head(MOST_EXAMPLES), job.run)
        return fitted_on_seeds(scorer, scorer.seeds, train)

    def learn(self, taxonomy: Taxonomy, concepts: Concepts, examples: Papers, run: Runner) -> HierConScorer:
        """A scorer for every topic. With no examples, nothing is run."""
        seeds, start = self.find_seeds(taxonomy, concepts), Parameters.initial(concepts)
        embeddings = concepts.embeddings(dimensions=self.dimensions)
        scorer = HierConScorer(seeds, embeddings, start)
        lesson = Lesson.of(examples, seeds, np.random.default_rng(self.seed))
        if not len(lesson) or not self.epochs:
            return scorer
        data = [embeddings, *sparse_arrays(seeds.weights).values(), *vars(lesson.candidates).values()]
        data += [lesson.concepts, lesson.topics, lesson.targets, *vars(start).values()]
        inputs = [FORMAT_VERSION, taxonomy.fingerprint, fingerprint_arrays(data), self.epochs]
        work = partial(_learn, Pooling(taxonomy, embeddings, seeds.weights), lesson, start, self.epochs)
        done = run([Fit(self.name, work, inputs, small=True)])[self.name]
        return replace(scorer, parameters=Parameters(**load_arrays(done.folder / _LEARNED)))


def _learn(
    pooling: Pooling, lesson: Lesson, start: Parameters, epochs: int, context: FitContext
) -> dict[str, float]:
    from hmltc.models.hiercon.learn import Network, learn  # Only the worker that fits needs torch.

    network = Network(start, lesson, pooling.histograms(lesson.concepts, lesson.topics))
    learned, metrics = learn(network, lesson.targets, epochs, context.report)
    save_arrays(context.out / _LEARNED, vars(learned))
    return metrics
