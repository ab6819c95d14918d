"""Finding and loading a model."""

from hmltc.classifier import Classifier
from hmltc.storage import Location, PathLike
from hmltc.tracking.models import fetch_model, is_mlflow_uri


def load(model: PathLike) -> Classifier:
    """The classifier in a folder, or behind an MLflow URI such as `models:/subjects@champion`."""
    return Classifier.load(model_folder(model))


def model_folder(model: PathLike) -> Location:
    """Call this once per run, since an alias may move at any time."""
    return fetch_model(str(model)) if is_mlflow_uri(model) else Location.of(model)
