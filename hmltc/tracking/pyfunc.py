"""What `mlflow.pyfunc.load_model` loads."""

from typing import Any

import numpy as np
import pandas as pd

from hmltc.classifier import Classifier

_BY_POSITION = {"0": "title", "1": "abstract", "2": "keywords"}


class _Model:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        return pd.DataFrame(self._classifier.predict(_as_papers(model_input)).to_pydict())


def _as_papers(given: Any) -> Any:
    """Undo what MLflow does to inputs: its server turns records into arrays, and its UDF numbers columns."""
    if isinstance(given, dict) and given and all(isinstance(value, np.ndarray) for value in given.values()):
        columns = {name: value.tolist() for name, value in given.items()}
        is_one = any(value.ndim == 0 for value in given.values())
        return columns if is_one else pd.DataFrame(columns)
    if isinstance(given, pd.DataFrame):
        return given.rename(columns=lambda name: _BY_POSITION.get(str(name), name))
    return given.tolist() if isinstance(given, np.ndarray) else given


def _load_pyfunc(path: str) -> _Model:
    return _Model(Classifier.load(path))
