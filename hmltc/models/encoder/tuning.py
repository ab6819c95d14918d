"""Choosing the blend on dev papers."""

import numpy as np

from hmltc.data.corpus import Selection
from hmltc.models.blending import fit_weights
from hmltc.models.encoder.scorer import Blend, EncoderScorer

DEFAULT_BLEND = Blend(fast=0.3, head=0.3, neighbours=0.4, sharpness=14.0)
_SHARPNESSES = (5.0, 10.0, 14.0, 20.0, 28.0)
_CELLS = 1_500_000
_LEAST_PAPERS = 200  # With this many dev papers, their choice and the default count the same.


def choose_blend(scorer: EncoderScorer, dev: Selection) -> Blend:
    """The blend with the least log loss, shrunk toward the default when papers are few."""
    if not len(dev):
        return DEFAULT_BLEND
    trained = scorer.fast.trained
    papers, targets = next(dev.examples(max(_LEAST_PAPERS, _CELLS // len(trained))))
    truth = targets.toarray()[:, trained] > 0
    outputs = scorer.part_outputs(papers, scorer.encode(papers))
    fits = {}
    for sharpness in _SHARPNESSES:
        fits[sharpness] = fit_weights(
            [part[:, trained] for part in scorer.part_scores(outputs, sharpness)], truth
        )
    best = min(fits, key=lambda sharpness: fits[sharpness].loss)
    trust = len(papers) / (len(papers) + _LEAST_PAPERS)
    chosen = np.array([*fits[best].weights, best])
    default = np.array([*DEFAULT_BLEND.weights, DEFAULT_BLEND.sharpness])
    return Blend(*(trust * chosen + (1 - trust) * default).round(3).tolist())
