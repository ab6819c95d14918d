"""Where a model that the user names is to be found."""

from hmltc.core.storage import Location, PathLike
from hmltc.tracking.models import fetch_model, is_mlflow_uri


def model_folder(model: PathLike) -> Location:
    """Call this once per run, since an alias may move at any time."""
    return fetch_model(str(model)) if is_mlflow_uri(model) else Location.of(model)
