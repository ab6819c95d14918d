"""From a recipe and a corpus to a finished model folder."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypedDict

from hmltc.core.devices import gpus_allowed
from hmltc.core.folders import ModelManifest, StagingFolder, open_folder
from hmltc.core.limits import USUAL_PRECISIONS
from hmltc.core.machine import keep_freed_memory
from hmltc.core.storage import Location, PathLike
from hmltc.data.corpus import Corpus
from hmltc.data.papers import Papers
from hmltc.models.base import Recipe, Training, list_topics
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.evaluating import measure_scores
from hmltc.models.classifier.learned import write_learned
from hmltc.models.classifier.profiling import build_profile
from hmltc.models.classifier.tuning import build_classifier, dev_sample
from hmltc.models.plan import FitResult
from hmltc.scoring.decisions import Policy, Scores
from hmltc.scoring.evaluation.metrics import headline


class ModelOrigin(TypedDict):
    """All that a model is made from. A model whose manifest has the same is up to date."""

    recipe: str
    settings: dict[str, Any]
    inputs: dict[str, str]  # a fingerprint of each


def model_origin(recipe: Recipe, corpus: Corpus, concepts: "PathLike | None") -> ModelOrigin:
    """This also checks the recipe's inputs, so call it before any cluster starts."""
    inputs = {"corpus": corpus.fingerprint} | recipe.inputs(corpus)
    if concepts is not None:
        inputs["concepts"] = open_folder(Location.of(concepts), "concepts")["fingerprint"]
    return ModelOrigin(recipe=recipe.name, settings=recipe.model_dump(mode="json"), inputs=inputs)


def fit_model(
    recipe: Recipe, job: Training, origin: ModelOrigin, model: StagingFolder, fits: Sequence[FitResult]
) -> ModelManifest:
    """Fit, calibrate and publish a model. The job's runner appends to `fits` as it goes."""
    started = time.perf_counter()
    keep_freed_memory()
    with gpus_allowed(job.run.use_gpu):
        fitted = recipe.fit(job)
        dev = dev_sample(fitted, job.taxonomy)
        classifier, dev_scores = build_classifier(fitted, job.taxonomy, dev)
        classifier = replace(classifier, profile=build_profile(classifier, fitted, dev, dev_scores))
    file_fields = classifier.save(model.files)
    write_learned(model.files, fitted)

    trained = classifier.facts.trained
    counts = {
        "train": len(fitted.train),
        "dev": len(dev),
        "topics": int(trained.sum()),
        "fits": len(fits),
        "fits_reused": sum(fit.reused for fit in fits),
    }
    fields = {
        **origin,
        **file_fields,
        "calibrated": len(dev) > 0,
        "counts": counts,
        "untrained_topics": list_topics(job.taxonomy, ~trained),
        "dev": _dev_figures(classifier, dev, dev_scores) if len(dev) else {},
        "details": dict(fitted.details),
        "seconds": round(time.perf_counter() - started, 2),
    }
    return model.publish(fields)


def _dev_figures(classifier: Classifier, dev: Papers, scores: Scores) -> dict[str, float]:
    figures = headline(measure_scores(classifier, dev, scores))
    for precision in USUAL_PRECISIONS:
        promise = Policy(classifier.decider, classifier.taxonomy, precision=precision).promise
        assert promise is not None
        figures[f"precision_{precision:g}.accepted"] = promise["dev_accepted"]
        figures[f"precision_{precision:g}.recall"] = promise["dev_recall"]
    return figures
