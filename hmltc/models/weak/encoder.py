"""A pretrained sentence encoder. It is used in training only."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hmltc import progress
from hmltc.folders import fingerprint_files
from hmltc.models.hugging_face import open_pretrained, require
from hmltc.storage import Location

_TOKENS = 128
_BATCH = 32


def identify_encoder(name: str) -> str:
    """The fingerprint of a folder, or else the name itself. Checks that encoders can be run at all."""
    require("transformers", "transformers")
    place = Location.of(name)
    return fingerprint_files(place.files()) if place.is_folder() else name


@dataclass(frozen=True)
class Encoder:
    tokenizer: Any
    model: Any

    @classmethod
    def load(cls, name: str) -> Self:
        import torch

        with open_pretrained(name, "leave it out") as (model, tokenizer):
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
