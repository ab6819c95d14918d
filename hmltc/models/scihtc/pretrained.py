"""Getting a pretrained transformer, and building its like again from a stored configuration."""

import logging
import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from hmltc.errors import InputError, UsageError
from hmltc.folders import fingerprint
from hmltc.models.stored import fingerprint_arrays
from hmltc.storage import Location

# With these, a configuration could name code to fetch and run.
_UNSAFE = ("auto_map", "attn_implementation", "experts_implementation", "quantization_config")


def require(extra: str, *packages: str) -> None:
    if missing := [package for package in packages if find_spec(package) is None]:
        raise UsageError(f"This model needs {' and '.join(missing)}: pip install 'hmltc[{extra}]'.")


@dataclass(frozen=True)
class Pretrained:
    config: dict[str, Any]
    weights: dict[str, np.ndarray]
    tokenizer: str
    opening: list[int]
    closing: list[int]
    limit: int  # the most tokens that it can read

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.config, self.tokenizer, fingerprint_arrays(self.weights.values()))

    @classmethod
    def load(cls, name: str) -> "Pretrained":
        require("transformers", "transformers")
        try:
            with quiet(), _on_this_machine(name) as path:
                return cls._read(path)
        except Exception as error:  # The hub, the configuration and the weights each raise their own kinds.
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"The pretrained model {name!r} cannot be loaded: {reason} Set model to the Hugging Face "
                "name or the folder of an encoder like BERT, or set encoder to bilstm, which needs none."
            ) from error

    @classmethod
    def _read(cls, path: str) -> "Pretrained":
        import torch
        from transformers import AutoModel, AutoTokenizer

        model, loading = AutoModel.from_pretrained(
            path, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        if missing := sorted(set(loading["missing_keys"]) & _trimmed(model).state_dict().keys()):
            raise ValueError(f"It lacks {len(missing)} weights, such as {missing[0]}.")
        tokenizer = AutoTokenizer.from_pretrained(path, trust_remote_code=False)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("It has no tokenizer.")
        probe = tokenizer("a", return_special_tokens_mask=True)
        ids, plain = probe["input_ids"], np.flatnonzero(np.array(probe["special_tokens_mask"]) == 0)
        if not plain[0] or model.config.is_encoder_decoder or tokenizer.cls_token is None:
            raise ValueError("It is no encoder that begins a text with a token like [CLS].")
        weights = {key: value.numpy() for key, value in model.state_dict().items()}
        # RoBERTa's kind spends two positions on padding.
        limit = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 514) - 2)
        config, pieces = _plain(model.config.to_dict()), tokenizer.backend_tokenizer.to_str()
        return cls(config, weights, pieces, ids[: plain[0]], ids[plain[-1] + 1 :], limit)


def build_transformer(config: Mapping[str, Any]) -> Any:
    """An untrained model of a kind that the transformers library itself defines. Nothing is fetched."""
    require("transformers", "transformers")
    with quiet():
        from transformers import AutoConfig, AutoModel

        return _trimmed(
            AutoModel.from_config(AutoConfig.for_model(**_plain(config)), trust_remote_code=False)
        )


def _plain(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key[0] != "_" and key not in _UNSAFE}


def _trimmed(model: Any) -> Any:
    """The paper reads the state of [CLS] itself, so BERT's pooler would be dead weight."""
    if getattr(model, "pooler", None) is not None:
        model.pooler = None
    return model


@contextmanager
def _on_this_machine(name: str) -> Iterator[str]:
    place = Location.of(name)
    if not place.is_local:
        with tempfile.TemporaryDirectory() as scratch:
            place.copy_to(Location.of(scratch))
            yield scratch
    elif place.is_folder():
        yield place.path
    elif Path(name).is_absolute() or name.startswith((".", "~", "file:")):
        raise FileNotFoundError("There is no such folder.")
    else:
        yield name


@contextmanager
def quiet() -> Iterator[None]:
    """Keep Hugging Face's progress bars and warnings off the terminal, and then give them back."""
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # Or loading asks the hub to convert it.
    from transformers.utils import logging as bars

    had_bars, disabled = bars.is_progress_bar_enabled(), logging.root.manager.disable
    with warnings.catch_warnings(action="ignore"):
        bars.disable_progress_bar()
        logging.disable(logging.WARNING)
        try:
            yield
        finally:
            logging.disable(disabled)
            if had_bars:
                bars.enable_progress_bar()
