"""What users load: a scorer with its taxonomy, calibration and thresholds."""

from hmltc.classifier.model import Classifier

__all__ = ["Classifier"]
