"""The settings of `scihtc`. The defaults follow Sadat and Caragea 2022, Appendix D."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from hmltc.models.base import Recipe
from hmltc.models.scihtc.design import Loss, Schedule

_POSITIVE_WEIGHTS = (1, 3, 5, 10, 15, 20, 25, 30, 35, 40)
_TOP_POSITIVE_WEIGHTS = (1, 3, 10)
_TOP_PATIENCE = 3


class SciHtcSettings(Recipe):
    encoder: Literal["bilstm", "xmlcnn", "transformer"] = "transformer"
    strategy: Literal["flat", "hierarchical", "n-binary"] = "hierarchical"
    keywords: Literal["none", "concat", "train-only", "only", "multitask"] = "none"
    pretrained: str = Field("allenai/scibert_scivocab_uncased", min_length=1)
    word_vectors: str | None = Field(None, min_length=1)
    dimensions: int | None = Field(None, ge=1, le=4096)

    max_depth: int = Field(2, ge=1)
    min_papers: int = Field(100, ge=1)
    max_tokens: int = Field(100, ge=1, le=8192)
    max_keyword_tokens: int = Field(15, ge=1, le=8192)
    require_keywords: bool = False

    epochs: int | None = Field(None, ge=1)
    patience: int | None = Field(None, ge=1)
    learning_rate: float | None = Field(None, gt=0)
    batch_size: int = Field(128, ge=1)
    positive_weights: Annotated[list[PositiveFloat], Field(min_length=1)] | None = None
    alpha: float = Field(1, gt=0)
    beta: float = Field(1, ge=0)
    alpha_beta: Annotated[list[tuple[PositiveFloat, NonNegativeFloat]], Field(min_length=1)] | None = None
    thresholds: Literal["paper", "shrunk"] = "paper"

    shared_trunk: bool = False
    top_size: int = Field(16, ge=1, le=4096)
    top_epochs: int = Field(10, ge=1)
    top_learning_rate: float = Field(1e-3, gt=0)
    runtime: Literal["torch", "onnx-int8"] = "torch"

    @model_validator(mode="after")
    def _agree(self) -> Self:
        is_transformer, is_tree = self.encoder == "transformer", self.strategy == "hierarchical"
        is_onnx = self.runtime == "onnx-int8"
        faults = {
            "shared_trunk needs the strategy hierarchical.": self.shared_trunk and not is_tree,
            "The runtime onnx-int8 needs the encoder transformer.": is_onnx and not is_transformer,
            "word_vectors are for the encoders bilstm and xmlcnn.": self.word_vectors and is_transformer,
            "alpha_beta needs keywords to be multitask.": self.alpha_beta and self.keywords != "multitask",
        }
        if found := [fault for fault, holds in faults.items() if holds]:
            raise ValueError(" ".join(found))
        return self

    @property
    def has_one_network(self) -> bool:
        return self.strategy == "flat" or self.shared_trunk

    def schedule(self) -> Schedule:
        """Of the flat model, the trunk, or each topic's network."""
        if self.encoder == "transformer":
            epochs = self.epochs or (5 if self.has_one_network else 3)
            patience, rate = epochs, 2e-5
        else:
            epochs, patience = (50, 10) if self.has_one_network else (10, 3)
            rate = 1e-3
        usual = (1,) if self.has_one_network or self.encoder == "transformer" else _POSITIVE_WEIGHTS
        weights = usual if self.shared_trunk else self.positive_weights or usual
        pairs = self.alpha_beta or [(self.alpha, self.beta)]
        losses = [
            Loss(float(weight), float(alpha), float(beta)) for weight in weights for alpha, beta in pairs
        ]
        rate = self.learning_rate or rate
        return Schedule(
            self.epochs or epochs, self.patience or patience, rate, self.batch_size, losses, self.seed
        )

    def top_schedule(self) -> Schedule:
        losses = [Loss(float(weight), 1.0, 0.0) for weight in self.positive_weights or _TOP_POSITIVE_WEIGHTS]
        return Schedule(
            self.top_epochs, _TOP_PATIENCE, self.top_learning_rate, self.batch_size, losses, self.seed
        )
