"""The `scihtc` recipe: which fits there are, and the scorer that they make up."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from typing import Any, ClassVar

import numpy as np

from hmltc.core.arrays import load_arrays
from hmltc.core.errors import UsageError
from hmltc.core.folders import fingerprint, fingerprint_files
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.models.base import Fitted, Training, list_topics
from hmltc.models.costs import BASE_MEMORY, CorpusSize, Cost
from hmltc.models.hugging_face import require
from hmltc.models.plan import Fit, FitContext, FitResult
from hmltc.models.scihtc.architecture import THRESHOLDS, WEIGHTS
from hmltc.models.scihtc.data import TrainingData, starting_parents
from hmltc.models.scihtc.onnx_runtime import export_int8
from hmltc.models.scihtc.preparing import choose_papers, choose_topics, prepare
from hmltc.models.scihtc.pretrained import Pretrained
from hmltc.models.scihtc.scorer import SciHtcScorer
from hmltc.models.scihtc.settings import SciHtcSettings
from hmltc.models.scihtc.vectors import file_width

_FLAT = "flat"  # the names of fits that belong to no one topic
_FEATURES = "features"

_OPERATIONS_PER_SECOND = 50e9  # on one core, in float32
_OPERATIONS_PER_WEIGHT = 6  # for each token: a multiplication and an addition, forward and twice backward
_PIECES_PER_WORD = 1.3
_CONTENT_FRACTION = 0.7  # of a text's words, once stop words are gone

# The weights that each token passes through, for word vectors of the default width.
_WEIGHTS_PER_TOKEN = {"bilstm": 0.25e6, "xmlcnn": 0.35e6}


class SciHtcRecipe(SciHtcSettings):
    """An encoder, a strategy and a use of keywords, each chosen freely (Sadat and Caragea 2022)."""

    name: ClassVar[str] = "scihtc"

    def inputs(self, corpus: Corpus) -> dict[str, str]:
        train, _ = choose_papers(corpus)
        choose_topics(self, corpus.taxonomy, train.topic_counts())
        if self.runtime == "onnx-int8":
            require("onnx", "onnx", "onnxruntime")
        if self.encoder == "transformer":
            return {"pretrained": Pretrained.load(self.pretrained).fingerprint}
        if self.word_vectors is None:
            return {}
        file = Location.of(self.word_vectors)
        width = file_width(file)
        if self.dimensions not in (None, width):
            raise UsageError(f"The vectors in {file} have {width} numbers. Leave dimensions out.")
        return {"word_vectors": fingerprint_files([file])}

    def estimate(self, size: CorpusSize) -> Cost:
        is_transformer = self.encoder == "transformer"
        weights = Pretrained.load(self.pretrained).weights_per_token if is_transformer else None
        return estimate_training(self, size, weights)

    @property
    def preprocessing_key(self) -> str:
        """Token shards suit every trial. Tops store their trunk's features too, so each kind is kept apart."""
        if self.shared_trunk:
            return fingerprint(self.model_dump(mode="json", exclude={"seed"}))
        return "tokens"

    def preprocess(self, job: Training) -> None:
        prepare(self, job)

    def fit(self, job: Training) -> Fitted:
        tokenizer, data = prepare(self, job)
        train, dev = choose_papers(job.corpus)
        done = job.run(self._fits(data, job.work))
        # The fits whose outputs are the topics' scores.
        if self.strategy == "flat":
            final_fits = [done[_FLAT]]
        else:
            final_fits = [done[_fit_name(data, column)] for column in data.columns]
        network_fits = [done[_FLAT]] if self.has_one_network else final_fits
        scorer = SciHtcScorer(
            tokenizer=tokenizer,
            layout=data.layout,
            architecture=data.architecture,
            runtime=self.runtime,
            topics=len(job.taxonomy),
            columns=data.columns,
            networks=self._network_files(network_fits, data),
            tops=_stack_tops(final_fits) if self.shared_trunk else None,
        )
        has_thresholds = self.thresholds == "paper" and len(data.dev) > 0
        return Fitted(
            scorer,
            train,
            dev,
            trained=np.isin(np.arange(len(job.taxonomy)), data.columns),
            thresholds=_thresholds(final_fits, data) if has_thresholds else None,
            details=self._details(final_fits, data),
        )

    def _fits(self, data: TrainingData, work: Location) -> list[Fit]:
        if not self.has_one_network:
            parents = self._parent_fits(data)
            return [
                self._network_fit(_fit_name(data, column), data, [column], parents.get(column))
                for column in data.columns
            ]
        flat = self._network_fit(_FLAT, data, data.columns, parent=None)
        if not self.shared_trunk:
            return [flat]
        return [flat, *self._top_fits(data, work / fingerprint(flat.inputs))]

    def _network_fit(self, name: str, data: TrainingData, columns: list[int], parent: str | None) -> Fit:
        schedule = self.schedule()
        work = partial(_on_worker, "fit_network", (data, columns, schedule))
        inputs = [data.key, columns, asdict(schedule)]
        return Fit(
            name, work, inputs, parent, shared=self.has_one_network, small=self.encoder != "transformer"
        )

    def _top_fits(self, data: TrainingData, features: Location) -> list[Fit]:
        """One fit that stores the trunk's features in this folder, and then a top for each topic."""
        schedule = self.top_schedule()
        parents = self._parent_fits(data)
        inputs = [self.top_size, asdict(schedule)]
        write = partial(_on_worker, "write_features", (data, features))
        fits = [Fit(_FEATURES, write, str(features), parent=_FLAT, shared=True)]
        for column in data.columns:
            work = partial(_on_worker, "fit_top", (data, features, column, self.top_size, schedule))
            fits.append(
                Fit(_fit_name(data, column), work, inputs, parents.get(column, _FEATURES), small=True)
            )
        return fits

    def _parent_fits(self, data: TrainingData) -> dict[int, str]:
        """For each topic that starts from another, the name of that one's fit."""
        if self.strategy != "hierarchical":
            return {}
        parents = starting_parents(data.taxonomy, data.columns, data.train.topic_counts(data.taxonomy))
        return {column: _fit_name(data, parent) for column, parent in parents.items() if parent is not None}

    def _network_files(self, fits: list[FitResult], data: TrainingData) -> dict[str, Location]:
        """Each network's file, by the name that it gets in the model's folder."""
        if self.runtime == "torch":
            return {f"{fit.folder.name}.safetensors": fit.folder / WEIGHTS for fit in fits}
        files = [fit.folder / f"{fit.folder.name}.onnx" for fit in fits]
        for file in files:
            if not file.exists():
                export_int8(data.architecture, file.parent / WEIGHTS, file)
        return {file.name: file for file in files}

    def _details(self, final_fits: list[FitResult], data: TrainingData) -> dict[str, Any]:
        taxonomy = data.taxonomy
        papers = data.train.topic_counts(taxonomy)
        is_too_deep = taxonomy.levels > self.max_depth
        skipped = {
            "no_papers": ~is_too_deep & (papers == 0),
            "few_papers": ~is_too_deep & (papers > 0) & (papers < self.min_papers),
            "too_deep": is_too_deep,
        }
        details: dict[str, Any] = {
            "train_papers": len(data.train),
            "skipped_topics": {reason: list_topics(taxonomy, mask) for reason, mask in skipped.items()},
            "skipped_counts": {reason: int(mask.sum()) for reason, mask in skipped.items()},
        }
        if len(data.dev):
            details["ungated_dev_macro_f1"] = float(np.mean([fit.metrics["dev_f1"] for fit in final_fits]))
        return details


def _fit_name(data: TrainingData, column: int) -> str:
    return f"topic {data.taxonomy.ids[column]}"


def _stack_tops(fits: list[FitResult]) -> dict[str, np.ndarray]:
    tops = [load_arrays(fit.folder / WEIGHTS) for fit in fits]
    return {name: np.stack([top[name] for top in tops]) for name in tops[0]}


def _thresholds(fits: list[FitResult], data: TrainingData) -> np.ndarray:
    thresholds = np.ones(len(data.taxonomy), np.float32)
    thresholds[data.columns] = np.concatenate([(fit.folder / THRESHOLDS).read_json() for fit in fits])
    return thresholds


def _on_worker(function: str, arguments: tuple[Any, ...], context: FitContext) -> Mapping[str, float]:
    """Call a function of `fits` by its name, since that module imports torch and the driver need not."""
    from hmltc.models.scihtc import fits

    return getattr(fits, function)(context, *arguments)


def estimate_training(settings: SciHtcSettings, size: CorpusSize, transformer_weights: int | None) -> Cost:
    """On a CPU, from the arithmetic in the networks. Early stopping is taken to come as soon as it can."""
    tokens = min(settings.max_tokens, size.words_per_paper * _CONTENT_FRACTION)
    if transformer_weights is None:
        weights = _WEIGHTS_PER_TOKEN[settings.encoder]
    else:
        weights = transformer_weights
        tokens *= _PIECES_PER_WORD
    schedule = settings.schedule()
    epochs = min(schedule.epochs, schedule.patience + 1)
    networks = 1 if settings.has_one_network else size.topics_with(settings.min_papers, settings.max_depth)
    passes = networks * len(schedule.losses) * epochs
    operations = passes * size.labelled * tokens * weights * _OPERATIONS_PER_WEIGHT
    # Float32 weights with their gradients, Adam's two moments, and the first and best checkpoints.
    return Cost(operations / _OPERATIONS_PER_SECOND, BASE_MEMORY + 24 * weights)
