"""Telling what a failed Spark job means for the user."""

import logging
import re

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from hmltc.core import errors
from hmltc.engines.spark.compat import is_connect

_OWN_ERROR = re.compile(r"^hmltc\.core\.errors\.(\w+Error): (.*)$", re.MULTILINE)
_MASTER_ERROR = re.compile(r"Master removed our application: \w+|All masters are unresponsive")
_DEAD_WORKER = re.compile(r"Python worker exited unexpectedly|^MemoryError\b", re.MULTILINE)
_NO_SERVER = re.compile(r"RETRIES_EXCEEDED|StatusCode\.UNAVAILABLE|INVALID_HANDLE\.SESSION_\w+")
_RERUN = "Then run the same command again: nothing was published, and the scores that were finished are kept."
_MORE_HEAP = (
    "Give it more with spark.driver.memory (on one machine: PYSPARK_SUBMIT_ARGS='--driver-memory 4g "
    "pyspark-shell') or spark.executor.memory."
)


def explain_failure(spark: SparkSession, error: Exception) -> errors.HmltcError | None:
    """hmltc's own error for a failure that it expects. None for any other."""
    if isinstance(error, errors.HmltcError):
        return None
    # A dead JVM shows as any of several errors, depending on the call that met it. So ask the JVM itself.
    if not is_connect(spark) and not _is_answering(spark):
        return errors.ClusterError(
            "Spark's JVM died, most likely killed for lack of memory.\n"
            "If the machine ran out, free some memory, or use fewer cores "
            "(PYSPARK_SUBMIT_ARGS='--master local[2] pyspark-shell').\n"
            f"If the JVM did: {_MORE_HEAP}\n{_RERUN}"
        )
    return _from_message(str(error)) if isinstance(error, PySparkException | Py4JError) else None


def _is_answering(spark: SparkSession) -> bool:
    try:
        return bool(spark.version)
    except (Py4JError, OSError):
        return False


def _from_message(message: str) -> errors.HmltcError | None:
    if found := _OWN_ERROR.search(message):
        return getattr(errors, found[1])(found[2])
    if found := _MASTER_ERROR.search(message):
        return errors.ClusterError(f"The Spark cluster gave up the job ({found[0]}). See the master's log.")
    if found := _NO_SERVER.search(message):
        return errors.ClusterError(
            f"The Spark Connect server does not answer, or has closed the session ({found[0]}). "
            f"Check that it is up.\n{_RERUN}"
        )
    if "java.nio.DirectByteBuffer.<init>(long, int) not available" in message:
        return errors.ClusterError(
            "The Arrow in Spark 3.5 does not run on Java 21 or newer. Point JAVA_HOME at Java 17, or use Spark 4."
        )
    if "No space left on device" in message or "Disk quota exceeded" in message:
        return errors.ClusterError(
            "A disk is full: the output's, or Spark's scratch space. Free some, and rerun."
        )
    if "java.lang.OutOfMemoryError" in message:
        return errors.ClusterError(f"Spark's JVM ran out of memory.\n{_MORE_HEAP}\n{_RERUN}")
    if _DEAD_WORKER.search(message):
        return errors.ClusterError(
            "One of Spark's Python workers died, most likely killed for lack of memory.\n"
            "Run fewer at once by raising spark.task.cpus (on one machine: PYSPARK_SUBMIT_ARGS='--conf "
            "spark.task.cpus=2 pyspark-shell'), or on a cluster raise spark.executor.memoryOverhead.\n"
            f"{_RERUN}"
        )
    return None


def silence_py4j() -> None:
    """Py4J logs a traceback for every call that finds the JVM dead, and does so on the root logger."""
    logging.getLogger("py4j").setLevel(logging.CRITICAL)
    logging.getLogger().addFilter(lambda record: "py4j" not in record.pathname)
