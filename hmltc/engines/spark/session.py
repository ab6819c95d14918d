"""Getting a Spark session: the caller's, spark-submit's, a Connect server's, or a quiet one on this machine."""

import atexit
import logging
import os
import shlex
import shutil
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException, PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from hmltc.core import errors, progress
from hmltc.core.machine import cores
from hmltc.engines.spark.compat import is_connect, is_local, is_local_master
from hmltc.engines.spark.failures import explain_failure, silence_py4j
from hmltc.engines.spark.shipping import ship_package

log = logging.getLogger(__name__)

# Defaults only: whatever the user has set wins.
_ANYWHERE = {
    "spark.app.name": "hmltc",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "4096",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # Else glibc hands each batch's arrays back to the kernel, and page faults take a tenth of a worker's time.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}
_LOCAL = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.network.timeout": "7d",  # After a laptop's sleep, Spark would take its own executor for dead.
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.sql.catalogImplementation": "in-memory",
    "spark.sql.artifact.isolation.enabled": "false",
}
_LOST_CONTACT = (Py4JError, OSError)
_EXECUTOR_WAIT = "spark.hmltc.executorWaitSeconds"


@contextmanager
def spark_job(
    name: str, session: SparkSession | None = None, *, keeps_jvm_busy: bool = False
) -> Iterator[SparkSession]:
    """A session for one job, with its progress reported, and its expected failures as hmltc's own errors.

    Most jobs work in Python, so a JVM that hmltc starts spares the cores its optimising compiler. With
    `keeps_jvm_busy` it uses that.
    """
    with progress.task(name) as task:
        task.detail = "starting Spark"
        spark = session or get_session(optimise=keeps_jvm_busy)
        task.detail = ""
        try:
            ship_package(spark)
            with _on_server(spark) if is_connect(spark) else _on_context(spark, task):
                yield spark
        except Exception as error:
            if expected := explain_failure(spark, error):
                raise expected from None
            raise


def _new_tag() -> str:
    """Other threads may run jobs in the same session, so each job cancels only what has its own tag."""
    return f"hmltc-{uuid.uuid4().hex}"


@contextmanager
def _on_server(spark: SparkSession) -> Iterator[None]:
    tag = _new_tag()
    spark.addTag(tag)
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        with suppress(PySparkException):
            spark.interruptTag(tag)
        raise
    finally:
        spark.removeTag(tag)


@contextmanager
def _on_context(spark: SparkSession, task: progress.Task) -> Iterator[None]:
    tag = _new_tag()
    spark.sparkContext.addJobTag(tag)
    try:
        with _watched(spark, task), _executors_awaited(spark, tag):
            yield
    except (KeyboardInterrupt, SystemExit):
        with suppress(*_LOST_CONTACT):
            spark.sparkContext.cancelJobsWithTag(tag)
        raise
    finally:
        with suppress(*_LOST_CONTACT):
            spark.sparkContext.removeJobTag(tag)


def get_session(*, optimise: bool = False) -> SparkSession:
    """A session that hmltc starts lasts as long as the process, so that a chain of jobs starts just one."""
    if session := SparkSession.getActiveSession():
        return session
    if os.environ.keys() & {"SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED"}:
        return _remote_session()
    if SparkContext._active_spark_context is None:
        _start(optimise)
    return SparkSession.builder.getOrCreate()


def would_run_locally() -> bool:
    """Whether `get_session` would give a session on this machine alone. It starts nothing to find out."""
    if session := SparkSession.getActiveSession():
        return is_local(session)
    is_provided = os.environ.keys() & {"SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED", "PYSPARK_GATEWAY_PORT"}
    return not (is_provided or SparkContext._active_spark_context or _is_configured())


def _remote_session() -> SparkSession:
    try:
        return SparkSession.builder.getOrCreate()
    except ImportError as error:
        raise errors.UsageError(
            f"Spark Connect needs more libraries: pip install 'hmltc[connect]'. ({error})"
        ) from None
    except PySparkException as error:  # Its text may quote the address, which may hold a token.
        raise errors.UsageError(
            f"No Spark Connect session could be made ({type(error).__name__}). "
            "Check that SPARK_REMOTE is an address such as sc://host:15002."
        ) from None


def _start(optimise: bool) -> None:
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    quiet = not log.isEnabledFor(logging.DEBUG)
    if quiet:
        _silence_query_contexts()
        silence_py4j()
    gateway = None if "PYSPARK_GATEWAY_PORT" in os.environ else _launch(quiet, optimise)
    SparkContext._ensure_initialized(gateway=gateway)
    conf = SparkConf()
    master = conf.get("spark.master", "local[*]")
    if master == "local[*]":
        conf.setMaster(f"local[{cores()}]")
    local = _LOCAL | {"spark.sql.shuffle.partitions": str(cores())} if is_local_master(master) else {}
    for key, value in (_ANYWHERE | local).items():
        if not conf.contains(key) or conf.get(key) == "pyspark-shell":
            conf.set(key, value)
    if quiet:
        conf.setIfMissing("spark.log.level", "ERROR")
    atexit.register(_stop, _connect(conf))


def _silence_query_contexts() -> None:
    with suppress(ImportError):  # Spark 3.5 has no such loggers.
        from pyspark.logger import PySparkLogger

        for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            PySparkLogger.getLogger(name).disabled = True


def _connect(conf: SparkConf) -> SparkContext:
    failure = f"Spark could not start a job on {conf.get('spark.master')}. Check that the master is up"
    try:
        context: Any = SparkContext(conf=conf)
    except (PySparkException, Py4JError) as error:
        said = " ".join(line for line in str(error).splitlines()[:2] if not line.startswith("\t"))
        raise errors.ClusterError(f"{failure}, and Spark's settings. ({said[:400]})") from None
    # Spark makes up this id when no standalone master gave one, and stops the context a moment later.
    if context.master.startswith("spark://") and context.applicationId.startswith("spark-application-"):
        _stop(context)
        raise errors.ClusterError(f"{failure}.")
    return context


def _launch(quiet: bool, optimise: bool) -> object:
    """Start the JVM, with its output in a file unless the user asked to see it."""
    conf = SparkConf(loadDefaults=False)
    if not _is_configured():
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        conf.set("spark.driver.memory", f"{1024 + 256 * cores()}m")
        # Throughput matters here and pauses do not; this collector leaves the cores to the Python workers.
        options = (
            "-XX:+UseParallelGC -XX:MetaspaceSize=256m"  # With less, loading Spark sets off full collections.
        )
        if not optimise:
            options += " -XX:TieredStopAtLevel=1"
        conf.set("spark.driver.extraJavaOptions", options)
    with tempfile.TemporaryFile() as output:
        try:
            return launch_gateway(conf, {"stdout": output, "stderr": output} if quiet else {"stdout": 2})
        except PySparkRuntimeError:
            output.seek(0)
            said = output.read().decode(errors="replace").strip()[-600:]
    java = os.environ.get("JAVA_HOME") or shutil.which("java") or "none found"
    raise errors.ClusterError(
        f"Spark did not start. It needs Java 17, or for Spark 4 a newer one (here: {java}).\n{said}"
    )


def _is_configured() -> bool:
    """Whether the user has launch settings of their own, which hmltc's would override."""
    homes = (os.environ.get("SPARK_CONF_DIR"), f"{os.environ.get('SPARK_HOME')}/conf")
    arguments = set(shlex.split(os.environ.get("PYSPARK_SUBMIT_ARGS", ""))) - {"pyspark-shell"}
    return bool(arguments) or any(home and Path(home, "spark-defaults.conf").exists() for home in homes)


def _stop(context: SparkContext) -> None:
    with suppress(Exception):  # The JVM may be gone already, and the exit code is settled.
        context.stop()


@contextmanager
def _watched(spark: SparkSession, task: progress.Task) -> Iterator[None]:
    context = spark.sparkContext
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(0.5):
            with suppress(*_LOST_CONTACT):
                tracker = context.statusTracker()
                stages = [info for id_ in tracker.getActiveStageIds() if (info := tracker.getStageInfo(id_))]
                task.done = sum(stage.numCompletedTasks for stage in stages)
                task.total = sum(stage.numTasks for stage in stages) or None
                task.detail = f"{task.done} of {task.total} tasks" if stages else ""

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


@contextmanager
def _executors_awaited(spark: SparkSession, tag: str) -> Iterator[None]:
    """End a job whose tasks have no executor for too long. Spark itself would wait for ever."""
    ended = threading.Event()
    starved = threading.Event()
    limit = _executor_wait(spark)
    if not is_local(spark):
        arguments = (spark.sparkContext, tag, limit, ended, starved)
        threading.Thread(target=_cancel_if_starved, args=arguments, daemon=True).start()
    try:
        yield
    except (PySparkException, Py4JError):
        if starved.is_set():
            raise errors.ClusterError(
                f"The Spark cluster gave no executor for {limit} s. Check that workers are up and have the "
                f"memory, cores and GPUs that were asked for, or raise {_EXECUTOR_WAIT}."
            ) from None
        raise
    finally:
        ended.set()


def _executor_wait(spark: SparkSession) -> int:
    given = str(spark.conf.get(_EXECUTOR_WAIT, "900"))
    if not given.isdecimal():
        raise errors.UsageError(f"{_EXECUTOR_WAIT} is a whole number of seconds, not {given!r}.")
    return int(given)


def _cancel_if_starved(
    context: Any, tag: str, limit: int, ended: threading.Event, starved: threading.Event
) -> None:
    served = time.monotonic()
    while not ended.wait(1):
        with suppress(*_LOST_CONTACT):
            tracker = context._jsc.sc().statusTracker()
            # The driver is listed among the executors.
            if len(tracker.getExecutorInfos()) > 1 or not len(tracker.getActiveJobIds()):
                served = time.monotonic()
            elif time.monotonic() - served > limit:
                starved.set()
                context.cancelJobsWithTag(tag)
