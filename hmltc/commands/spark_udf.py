"""`hmltc.spark_udf`."""

from collections.abc import Callable
from typing import Any

from hmltc.core.storage import PathLike
from hmltc.models.classifier.model_folder import check_model
from hmltc.tracking.locating import model_folder


def spark_udf(model: PathLike) -> Callable[..., Any]:
    """A pandas UDF that classifies the rows of a DataFrame in the active Spark session.

    Args:
        model: A model folder, or an MLflow URI.

    Returns:
        A function of the title, abstract and keywords columns, of which the last two may be left out. It gives a
        column of index rows without their ids.

    Raises:
        InputError: The model cannot be fetched, or is damaged.

    Example:
        >>> papers.withColumn("subjects", hmltc.spark_udf("model")("title", "abstract"))
    """
    from hmltc.engines.spark.session import get_session
    from hmltc.engines.spark.shipping import ship_package
    from hmltc.engines.spark.udf import classify_udf

    folder = model_folder(model)
    identity = check_model(folder)["fingerprint"]
    spark = get_session()
    ship_package(spark)
    return classify_udf(spark, folder, identity)
