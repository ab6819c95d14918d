"""`hmltc.spark_udf`."""

import logging
from collections.abc import Callable
from typing import Any

from hmltc.core.storage import PathLike
from hmltc.models.classifier.model_folder import check_model
from hmltc.models.classifier.topics import load_topics
from hmltc.scoring.decisions import Policy
from hmltc.tracking.locating import model_folder

log = logging.getLogger(__name__)


def spark_udf(model: PathLike, *, precision: float | None = None, recall: float = 0.0) -> Callable[..., Any]:
    """A pandas UDF that classifies the rows of a DataFrame in the active Spark session.

    Args:
        model: A model folder, or an MLflow URI.
        precision: As for `Classifier.predict`.
        recall: As for `Classifier.predict`.

    Returns:
        A function of the title, abstract and keywords columns, and by name of `authors`, `venue`, `publisher`,
        `year`, `classes` and `body`. Any may be left out. It gives a column of index rows without their ids.

    Raises:
        InputError: The model cannot be fetched, or is damaged.
        UsageError: The precision or the recall is out of range.

    Example:
        >>> papers.withColumn("subjects", hmltc.spark_udf("model")("title", "abstract", authors="creators"))
    """
    from hmltc.engines.spark.session import get_session
    from hmltc.engines.spark.shipping import ship_package
    from hmltc.engines.spark.udf import classify_udf

    folder = model_folder(model)
    identity = check_model(folder)["fingerprint"]
    decider = load_topics(folder).decider
    promise = Policy(decider, decider.taxonomy, precision=precision, recall=recall).promise
    if promise and promise["threshold"] is None:
        log.warning("%s", promise["summary"])
    spark = get_session()
    ship_package(spark)
    return classify_udf(spark, folder, identity, precision, recall)
