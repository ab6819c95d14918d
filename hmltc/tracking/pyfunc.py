"""What `mlflow.pyfunc.load_model` loads."""

from typing import Any

import pandas as pd

from hmltc.classifier import Classifier


class _Model:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        return pd.DataFrame(self._classifier.predict(model_input).to_pydict())


def _load_pyfunc(path: str) -> _Model:
    return _Model(Classifier.load(path))
