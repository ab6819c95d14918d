"""What `mlflow.pyfunc.load_model` loads."""

from typing import Any

import numpy as np
import pandas as pd

from hmltc.models.classifier import Classifier

_BY_POSITION = {"0": "title", "1": "abstract", "2": "keywords"}


class _Model:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        rows = self._classifier.predict(_as_papers(model_input)).to_pydict()
        # In a column of numbers, pandas would turn a null into NaN, which is not JSON.
        return pd.DataFrame(
            {
                name: pd.Series(values, dtype=object) if None in values else values
                for name, values in rows.items()
            }
        )


def _as_papers(given: Any) -> Any:
    """Undo what MLflow does to inputs: its UDF numbers the columns, and its server turns values into arrays."""
    if isinstance(given, pd.DataFrame):
        return given.rename(columns=lambda name: _BY_POSITION.get(str(name), name))
    given = _plain(given)
    is_columns = isinstance(given, dict) and all(isinstance(value, list) for value in given.values())
    return pd.DataFrame(given) if is_columns else given


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) else value


def _load_pyfunc(path: str) -> _Model:
    return _Model(Classifier.load(path))
