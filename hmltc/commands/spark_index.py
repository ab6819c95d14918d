"""`hmltc.spark_index`."""

from typing import Any

from hmltc.core.storage import PathLike
from hmltc.index.index_versions import Version
from hmltc.index.stored_rows import SHOWN


def spark_index(index: PathLike, *, evidence: bool = False) -> Any:
    """The rows of an index's current version, as a DataFrame in the active Spark session.

    The DataFrame stays with that version, which later runs of `classify` keep as long as `keep_versions` says.

    Args:
        index: A folder written by `classify`. Executors must be able to reach it.
        evidence: Whether to add the words that `classify` stored with `explain`.

    Returns:
        A DataFrame with the columns that `Classifier.predict` gives, `corrected`, and the kept fields.

    Raises:
        InputError: The index is missing or damaged.

    Example:
        >>> hmltc.spark_index("index").write.saveAsTable("library.subjects")
    """
    from hmltc.engines.spark.session import get_session
    from hmltc.engines.spark.shipping import ship_package
    from hmltc.engines.spark.tables import index_rows

    version = Version.current(index)
    version.check()
    spark = get_session()
    ship_package(spark)
    return index_rows(spark, version, [*SHOWN.names, *version.kept, *["evidence"] * evidence])
