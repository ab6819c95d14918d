"""Saying what to install when a command needs a library that hmltc-skinny leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager

from hmltc.core.errors import UsageError

# By the name that is imported: the extra of hmltc-skinny that brings it.
_EXTRAS = {
    "pyspark": "spark",
    "py4j": "spark",
    "pandas": "spark",
    "mlflow": "mlflow",
    "oaipmh_scythe": "harvest",
    "httpx2": "harvest",
    "obonet": "taxonomies",
    "pyoxigraph": "taxonomies",
    "ray": "train",
    "torch": "train",
    "sklearn": "train",
    "nltk": "train",
    "wordfreq": "train",
}


@contextmanager
def libraries_explained() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library not in _EXTRAS:
            raise
        raise UsageError(
            f"This needs {library}, which hmltc-skinny leaves out. Install hmltc in its place, which has "
            f"everything, or add only this part: hmltc-skinny[{_EXTRAS[library]}]."
        ) from None
