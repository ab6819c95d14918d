"""What users load: a scorer with its taxonomy, calibration and thresholds."""

from hmltc.models.classifier.model import Classifier

__all__ = ["Classifier"]
