"""A pretrained sentence encoder. It is used in training only."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hmltc import progress
from hmltc.errors import InputError
from hmltc.folders import fingerprint_files
from hmltc.models.scihtc.pretrained import quiet, require
from hmltc.storage import Location

_TOKENS = 128
_BATCH = 32


def identify_encoder(name: str) -> str:
    """The fingerprint of a folder, or else the name itself. Checks that encoders can be run at all."""
    require("transformers", "transformers")
    return fingerprint_files(Location.of(name).files()) if Path(name).is_dir() else name


@dataclass(frozen=True)
class Encoder:
    tokenizer: Any
    model: Any

    @classmethod
    def load(cls, name: str) -> "Encoder":
        import torch
        from transformers import AutoModel, AutoTokenizer

        try:
            with quiet():
                model = AutoModel.from_pretrained(name, trust_remote_code=False, dtype=torch.float32)
                tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except Exception as error:  # The hub, the configuration and the weights each raise their own kinds.
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"The encoder {name!r} cannot be loaded: {reason} "
                "Set encoder to a Hugging Face model's name or folder, or leave it out."
            ) from error
        return cls(tokenizer, model.to("cuda" if torch.cuda.is_available() else "cpu").eval())

    def embed(self, texts: list[str]) -> np.ndarray:
        """Texts × the model's width: the mean over each text's first tokens."""
        order = np.argsort([len(text) for text in texts])  # Texts of a length need little padding.
        parts = []
        with progress.task("Encoding", len(texts)) as task:
            for start in range(0, len(texts), _BATCH):
                parts.append(self._pooled([texts[i] for i in order[start : start + _BATCH]]))
                task.advance(len(parts[-1]))
        return np.concatenate(parts)[np.argsort(order)]

    def _pooled(self, texts: list[str]) -> np.ndarray:
        import torch

        limit = min(_TOKENS, self.tokenizer.model_max_length)
        tokens = self.tokenizer(texts, truncation=True, max_length=limit, padding=True, return_tensors="pt")
        with torch.inference_mode():
            states = self.model(**tokens.to(self.model.device)).last_hidden_state
            mask = tokens["attention_mask"].unsqueeze(-1)
            return ((states * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)).cpu().numpy()
