"""Running a model on executors."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd
from pyspark import TaskContext
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from hmltc.core.devices import follow_spark_task
from hmltc.core.errors import UsageError, choices_hint
from hmltc.core.storage import Location
from hmltc.data.paper_fields import OPTIONAL_FIELDS
from hmltc.engines.spark.shipping import Shipped, limit_threads, ship_model
from hmltc.index.runner import ModelLoader, load_model
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.inputs import as_papers
from hmltc.scoring.decisions import ROWS, Policy

_loaded: dict[str, Classifier] = {}


def model_loader(spark: SparkSession, folder: Location, fingerprint: str) -> ModelLoader:
    return partial(_classifier, ship_model(spark, folder, fingerprint), fingerprint)


def _classifier(model: Shipped, fingerprint: str) -> Classifier:
    """One load per Python worker: workers outlive tasks, and so does this module."""
    context = TaskContext.get()
    gpu = context.resources().get("gpu") if context else None
    follow_spark_task(gpu.addresses if gpu else [], is_local=model.is_local)
    if fingerprint not in _loaded:
        _loaded.clear()
        _loaded[fingerprint] = load_model(model.open(), fingerprint, model.original)
    limit_threads()
    return _loaded[fingerprint]


def classify_udf(
    spark: SparkSession,
    folder: Location,
    fingerprint: str,
    precision: float | None = None,
    recall: float = 0.0,
) -> Callable[..., Column]:
    """A function of a paper's columns that gives an index row without its id."""
    model = model_loader(spark, folder, fingerprint)
    schema = ROWS.remove(ROWS.get_field_index("id"))

    def classify(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        classifier = model()
        policy = Policy(classifier.decider, classifier.taxonomy, precision=precision, recall=recall)
        for frame in batches:
            yield classifier.decide(as_papers(frame), policy).select(schema.names).to_pandas()

    udf = F.pandas_udf(classify, from_arrow_schema(schema))  # type: ignore[call-overload]

    def apply(title: Any = None, abstract: Any = None, keywords: Any = None, **fields: Any) -> Column:
        for name in fields.keys() - OPTIONAL_FIELDS.keys():
            raise UsageError(f"A paper has no field {name!r}. {choices_hint(name, OPTIONAL_FIELDS)}")
        if all(text is None for text in (title, abstract, keywords, fields.get("body"))):
            raise UsageError("Give the column of the papers' title, abstract, keywords or body.")
        given = {"title": title, "abstract": abstract, "keywords": keywords, **fields}
        columns = {name: F.col(c) if isinstance(c, str) else c for name, c in given.items() if c is not None}
        return udf(F.struct(*(column.alias(name) for name, column in columns.items())))

    return apply
