"""A pretrained transformer as plain values, and building its like again from a stored configuration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hmltc.core.arrays import fingerprint_arrays
from hmltc.core.folders import fingerprint
from hmltc.models.hugging_face import open_pretrained, quiet, require

# With these, a configuration could name code to fetch and run.
_UNSAFE_KEYS = ("auto_map", "attn_implementation", "experts_implementation", "quantization_config")


@dataclass(frozen=True)
class Pretrained:
    config: dict[str, Any]
    weights: dict[str, np.ndarray]
    tokenizer: str  # JSON, as the `tokenizers` library writes it
    opening: list[int]  # the special tokens before a text, such as [CLS]
    closing: list[int]
    limit: int  # the most tokens that it can read

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.config, self.tokenizer, fingerprint_arrays(self.weights.values()))

    @property
    def weights_per_token(self) -> int:
        """Embeddings are left out, since they are looked up and not multiplied."""
        return sum(array.size for name, array in self.weights.items() if "embeddings" not in name)

    @classmethod
    def load(cls, name: str) -> Self:
        with open_pretrained(name, "set encoder to bilstm, which needs none") as (model, tokenizer):
            return cls._of(_without_pooler(model), tokenizer)

    @classmethod
    def _of(cls, model: Any, tokenizer: Any) -> Self:
        probe = tokenizer("a", return_special_tokens_mask=True)
        ids = probe["input_ids"]
        text_positions = np.flatnonzero(np.array(probe["special_tokens_mask"]) == 0)
        opening = ids[: text_positions[0]]
        closing = ids[text_positions[-1] + 1 :]
        if not opening or model.config.is_encoder_decoder or tokenizer.cls_token is None:
            raise ValueError("It is no encoder that begins a text with a token like [CLS].")
        # RoBERTa's kind spends two positions on padding.
        positions = getattr(model.config, "max_position_embeddings", 514) - 2
        return cls(
            config=_safe_config(model.config.to_dict()),
            weights={key: value.numpy() for key, value in model.state_dict().items()},
            tokenizer=tokenizer.backend_tokenizer.to_str(),
            opening=opening,
            closing=closing,
            limit=min(tokenizer.model_max_length, positions),
        )


def build_transformer(config: Mapping[str, Any]) -> Any:
    """An untrained model of a kind that the transformers library itself defines. Nothing is fetched."""
    require("transformers", "transformers")
    with quiet():
        from transformers import AutoConfig, AutoModel

        built = AutoConfig.for_model(**_safe_config(config))
        return _without_pooler(AutoModel.from_config(built, trust_remote_code=False))


def _safe_config(config: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value for key, value in config.items() if not key.startswith("_") and key not in _UNSAFE_KEYS
    }


def _without_pooler(model: Any) -> Any:
    """The paper reads the state of [CLS] itself, so BERT's pooler would be dead weight."""
    if getattr(model, "pooler", None) is not None:
        model.pooler = None
    return model
