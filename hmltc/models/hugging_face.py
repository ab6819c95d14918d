"""Loading a pretrained transformer, by its Hugging Face name or from a folder on any store."""

import logging
import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hmltc.core.errors import InputError, UsageError
from hmltc.core.storage import Location


def require(extra: str, *packages: str) -> None:
    """Name the optional dependency `extra` if one of these packages is missing."""
    if missing := [package for package in packages if find_spec(package) is None]:
        raise UsageError(f"This model needs {' and '.join(missing)}: pip install 'hmltc[{extra}]'.")


@contextmanager
def open_pretrained(name: str, alternative: str) -> Iterator[tuple[Any, Any]]:
    """The model and its tokenizer. Whatever fails in the block is a fault of the setting `pretrained`."""
    require("transformers", "transformers")
    try:
        with quiet(), _local_path(name) as path:
            yield _load_model(path), _load_tokenizer(path)
    except Exception as error:  # The hub, the configuration and the weights each raise their own kinds.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The pretrained model {name!r} cannot be loaded: {reason} Set pretrained to the Hugging Face "
            f"name or the folder of an encoder like BERT, or {alternative}."
        ) from error


def _load_model(path: str) -> Any:
    import torch
    from transformers import AutoModel

    model, loading = AutoModel.from_pretrained(
        path, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
    )
    # transformers fills missing weights at random. No recipe reads the pooler, which many checkpoints lack.
    needed = {key for key in model.state_dict() if not key.startswith("pooler.")}
    if missing := sorted(needed.intersection(loading["missing_keys"])):
        raise ValueError(f"It lacks {len(missing)} weights, such as {missing[0]}.")
    return model


def _load_tokenizer(path: str) -> Any:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(path, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers makes of a folder without one
        raise ValueError("It has no tokenizer.")
    return tokenizer


@contextmanager
def local_copy(name: str | Location, patterns: Sequence[str] = ()) -> Iterator[Path]:
    """A model's folder on this machine. From the hub, it is sure to have only the files that match."""
    with _local_path(name) as path:
        if Path(path).is_dir():
            yield Path(path)
        else:
            from huggingface_hub import snapshot_download

            yield Path(snapshot_download(path, allow_patterns=list(patterns)))


@contextmanager
def _local_path(name: str | Location) -> Iterator[str]:
    """What to give `from_pretrained`: a folder on this machine, or a name on the hub."""
    location = Location.of(name)
    if not location.is_local:
        with tempfile.TemporaryDirectory() as scratch:
            location.copy_to(Location.of(scratch))
            yield scratch
    elif location.is_folder():
        yield location.path
    elif isinstance(name, Location) or Path(name).is_absolute() or name.startswith((".", "~", "file:")):
        raise FileNotFoundError("There is no such folder.")
    else:
        yield name


@contextmanager
def quiet() -> Iterator[None]:
    """Keep Hugging Face's progress bars and warnings off the terminal, and then give them back."""
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # Or loading asks the hub to convert it.
    from transformers.utils import logging as hub_logging

    had_bars = hub_logging.is_progress_bar_enabled()
    disabled_level = logging.root.manager.disable
    with warnings.catch_warnings(action="ignore"):
        hub_logging.disable_progress_bar()
        logging.disable(logging.WARNING)
        try:
            yield
        finally:
            logging.disable(disabled_level)
            if had_bars:
                hub_logging.enable_progress_bar()
