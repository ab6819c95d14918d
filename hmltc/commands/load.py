"""`hmltc.load`."""

from hmltc.core.storage import PathLike
from hmltc.models.classifier import Classifier
from hmltc.tracking.locating import model_folder


def load(model: PathLike) -> Classifier:
    """Load a trained model.

    Args:
        model: A model's folder, or an MLflow URI such as `models:/subjects@champion`.

    Returns:
        The classifier, with `predict` and `explain`.

    Raises:
        InputError: The model is missing or damaged, or comes from a later release.

    Example:
        >>> hmltc.load("model").predict(["Colouring planar graphs"], limit=10)
    """
    return Classifier.load(model_folder(model))
