"""The paper's Algorithm 1 as a plan: level by level, pre-train the local classifiers, then self-train them all."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from hmltc.core.arrays import load_arrays, save_arrays
from hmltc.core.storage import Location
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.knn import nearest_rows
from hmltc.models.plan import Fit, FitContext
from hmltc.models.weshclass.hierarchy import ROOT, Branching, Descent, sharpened, with_labels
from hmltc.models.weshclass.keywords import topic_mixture
from hmltc.models.weshclass.network import LocalClassifier, classifier_arrays, classifiers_from
from hmltc.models.weshclass.settings import WeshClassSettings
from hmltc.models.weshclass.words import PADDING, Documents, WordSpace

_FILE = "arrays.safetensors"
_LANGUAGE_MODEL = "language model"
_PRETRAINING_RATE = 3e-3
_SELF_TRAINING_RATE = 1e-3
_MIN_PRETRAINING_DOCUMENTS = 5000  # over all passes. With fewer steps, a small family's network stays unsure.

_NEAREST_WORDS = 50


@dataclass(frozen=True)
class WeshClassTraining:
    """What every fit is sent."""

    settings: WeshClassSettings
    taxonomy: Taxonomy
    branchings: Sequence[Branching]
    space: WordSpace
    keywords: sparse.csr_array  # topics × words, with those of the topics below
    documents: Documents  # the sample of the corpus; each has a word
    labels: sparse.csr_array  # documents × topics

    def fits(self, inputs: Any) -> list[Fit]:
        """The last one holds the whole model."""
        fits = []
        generator: tuple[str, ...] = ()
        if self.settings.generator == "lstm":
            fits.append(Fit(_LANGUAGE_MODEL, self._learn_language, inputs, small=True))
            generator = (_LANGUAGE_MODEL,)
        above = None
        for level in range(1, self.branchings[-1].level + 1):
            local = [
                Fit(self._name(one), partial(self._pretrain, one), inputs, above, small=True, after=generator)
                for one in self.branchings
                if one.level == level and len(one.children) > 1
            ]
            names = tuple(fit.name for fit in local)
            work = partial(self._self_train, level)
            fits += [*local, Fit(f"level {level}", work, inputs, above, small=True, after=names)]
            above = fits[-1].name
        return fits

    def _name(self, branching: Branching) -> str:
        return "top" if branching.topic == ROOT else f"under {self.taxonomy.ids[branching.topic]}"

    def _learn_language(self, context: FitContext) -> dict[str, float]:
        import torch

        from hmltc.models.weshclass.language_model import LanguageModel

        torch.manual_seed(self.settings.seed)
        model = LanguageModel(self.space.vectors, context.device)
        random = np.random.default_rng(self.settings.seed)
        loss = model.learn(self.documents.words, self.settings.language_model_epochs, random, context.report)
        save_arrays(context.out / _FILE, model.arrays())
        return {"loss": loss}

    def _pretrain(self, branching: Branching, context: FitContext) -> dict[str, float]:
        from hmltc.models.weshclass.learn import LocalNetwork

        settings = self.settings
        random = np.random.default_rng([settings.seed, 0, branching.topic - ROOT])
        write = self._writer(branching.topic, context, random)
        children_of = {one.topic: one.children for one in self.branchings}
        words = []
        for child in branching.children:
            mixture = topic_mixture(self.keywords, self.space.vectors, child, children_of.get(child, ()))
            words.append(write(mixture.sample(settings.pseudo_documents, random)))
        documents = self.space.documents(np.vstack(words))
        targets = np.repeat(np.arange(len(branching.children)), settings.pseudo_documents)

        filter_widths = np.repeat(settings.widths, settings.filters)
        start = LocalClassifier.untrained(self.space, filter_widths, len(branching.children), random)
        network = LocalNetwork(start, self.space.vectors, _PRETRAINING_RATE, context.device)
        epochs = max(settings.epochs, math.ceil(_MIN_PRETRAINING_DOCUMENTS / len(documents)))
        for epoch in range(epochs):
            # Smoothing gives the paper's pseudo-labels: 1 - α for the child, and α spread over all children.
            loss = network.epoch(documents, targets, random, smoothing=settings.noise)
            context.report((epoch + 1) / epochs)
        save_arrays(context.out / _FILE, classifier_arrays({branching.topic: network.classifier()}))
        return {"loss": loss}

    def _writer(
        self, topic: int, context: FitContext, random: np.random.Generator
    ) -> Callable[[np.ndarray], np.ndarray]:
        """A function from directions on the sphere to pseudo-documents as long as an average paper."""
        vectors = self.space.vectors
        words = self.documents.words
        length = math.ceil(np.count_nonzero(words != PADDING) / len(words))
        if _LANGUAGE_MODEL in context.inputs:
            from hmltc.models.weshclass.language_model import LanguageModel

            model = LanguageModel(vectors, context.device)
            model.restore(load_arrays(context.inputs[_LANGUAGE_MODEL] / _FILE))
            return lambda directions: model.write(
                nearest_rows(directions, vectors, 1)[1][:, 0], length, random
            )

        if context.parent is not None:
            # The words that the topic's papers have in common are what its classifier must learn to ignore.
            is_filed_here = load_arrays(context.parent / _FILE)["best_classes"] == topic
            words = words[is_filed_here] if is_filed_here.any() else words
        background = words[words != PADDING]
        return lambda directions: bags_of_words(
            directions, vectors, background, self.settings.noise, length, random
        )

    def _self_train(self, level: int, context: FitContext) -> dict[str, float]:
        from hmltc.models.weshclass.learn import LocalNetwork

        classifiers: dict[int, LocalClassifier] = {}
        is_blocked = np.zeros(len(self.documents), dtype=bool)
        if context.parent is not None:
            classifiers = read_classifiers(context.parent)
            is_blocked = load_arrays(context.parent / _FILE)["is_blocked"]
        for folder in context.inputs.values():
            classifiers |= read_classifiers(folder)
        networks = {
            topic: LocalNetwork(classifier, self.space.vectors, _SELF_TRAINING_RATE, context.device)
            for topic, classifier in classifiers.items()
        }

        random = np.random.default_rng([self.settings.seed, level])
        descent = self._descend(level, classifiers)
        rounds = 0
        changed = np.inf
        while rounds < self.settings.rounds and changed >= self.settings.tolerance:
            targets = self._targets(descent, is_blocked)
            for branching, local in zip(descent.branchings, descent.local_targets(targets), strict=True):
                if branching.topic in networks:
                    # Drawing a paper by its mass has the same expected gradient as weighting it, for less work.
                    mass = local.sum(axis=1)
                    rows = np.flatnonzero(mass > random.random(len(mass)))
                    networks[branching.topic].epoch(
                        self.documents[rows], local[rows] / mass[rows, None], random
                    )
            classifiers = {topic: network.classifier() for topic, network in networks.items()}
            before = descent.best_classes
            descent = self._descend(level, classifiers)
            changed = np.mean(descent.best_classes != before)
            rounds += 1
            context.report(rounds / self.settings.rounds)

        is_unlabelled = np.diff(self.labels.indptr) == 0
        is_blocked = (
            is_blocked | descent.is_blocked(self.settings.blocking, self.taxonomy.lineage) & is_unlabelled
        )
        state = {"best_classes": descent.best_classes, "is_blocked": is_blocked}
        save_arrays(context.out / _FILE, classifier_arrays(classifiers) | state)
        return {"rounds": rounds, "blocked": is_blocked.mean()}

    def _descend(self, level: int, classifiers: Mapping[int, LocalClassifier]) -> Descent:
        branchings = [one for one in self.branchings if one.level <= level]
        return Descent.of(branchings, classifiers, self.documents, self.space.vectors, len(self.taxonomy))

    def _targets(self, descent: Descent, is_blocked: np.ndarray) -> np.ndarray:
        """Documents × classes. A paper that was blocked on a higher level has no target."""
        classes = descent.classes
        targets = sharpened(descent.reached[:, classes] * ~is_blocked[:, None])
        lineage = self.taxonomy.lineage
        related = (lineage[:, classes] + lineage[classes].T).astype(np.float32).tocsr()
        return with_labels(targets, self.labels, related)


def read_classifiers(folder: Location) -> dict[int, LocalClassifier]:
    """Those that a fit saved."""
    return classifiers_from(load_arrays(folder / _FILE))


def bags_of_words(
    directions: np.ndarray,
    vectors: np.ndarray,
    background: np.ndarray,
    noise: float,
    length: int,
    random: np.random.Generator,
) -> np.ndarray:
    """Pseudo-documents as in WeSTClass (Meng et al., CIKM 2018): a row of words for each direction.

    A word comes from `background`, running text, with probability `noise`.
    Otherwise it is one of the words nearest to the direction, by the softmax of their cosines.
    """
    cosines, nearest = nearest_rows(directions, vectors, _NEAREST_WORDS)
    counts = random.multinomial(length, softmax(cosines.astype(np.float64), axis=1))
    words = random.permuted(np.repeat(nearest.ravel(), counts.ravel()).reshape(-1, length), axis=1)
    is_noise = random.random(words.shape) < noise
    words[is_noise] = random.choice(background, is_noise.sum())
    return words
