"""The settings of a sentence encoder, which a recipe has as its section `encoding`."""

from typing import Literal

from pydantic import Field

from hmltc.core.folders import fingerprint_files
from hmltc.core.settings import Settings
from hmltc.core.storage import Location
from hmltc.models.hugging_face import require

Precision = Literal["auto", "int8", "bfloat16", "float32"]

_SECONDS_PER_TOKEN = 1.6e-4  # with a small encoder, such as MiniLM-L6, in 8 bits
_TOKENS_PER_WORD = 1.4


class EncoderSettings(Settings):
    max_tokens: int = Field(128, ge=8, le=8192)
    precision: Precision = "auto"
    prefix: str | None = None  # in place of the model's own

    def identify(self, name: str) -> str:
        """The fingerprint of a folder, or else the name itself. Checks that encoders can be run at all."""
        require("transformers", "transformers")
        if self.precision == "int8":
            require("onnx", "onnx", "onnxruntime")
        folder = Location.of(name)
        return fingerprint_files(folder.files()) if folder.is_folder() else name

    def seconds(self, texts: float, words_per_text: float) -> float:
        """What it costs on one core to encode texts that are not in the cache."""
        return texts * min(self.max_tokens, _TOKENS_PER_WORD * words_per_text) * _SECONDS_PER_TOKEN
