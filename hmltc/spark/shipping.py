"""Getting the package and models to executors that share no folder with the driver, and Spark's paths."""

import atexit
import re
import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import SparkContext, SparkFiles, TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from threadpoolctl import threadpool_limits

import hmltc
from hmltc.errors import UsageError
from hmltc.storage import Location


def is_local(spark: SparkSession) -> bool:
    return re.match(r"local(\[|$)", str(spark.sparkContext.master)) is not None


def ship_package(spark: SparkSession) -> None:
    if not is_local(spark):
        _ship_package(spark.sparkContext)


@cache
def _ship_package(context: SparkContext) -> None:
    package = Location.of(Path(hmltc.__file__).parent)
    sources = [file for file in package.files() if "__pycache__" not in file.path]
    context.addPyFile(_zipped(sources, package.parent, "hmltc-package.zip"))


@dataclass(frozen=True)
class Shipped:
    """A folder as executors find it."""

    original: Location
    archive: str | None

    def open(self) -> Location:
        return Location.of(SparkFiles.get(self.archive)) if self.archive else self.original


def ship_folder(spark: SparkSession, folder: Location, fingerprint: str) -> Shipped:
    """Send a folder once to each executor. On this machine, workers read it where it is."""
    if is_local(spark):
        return Shipped(folder, None)
    return Shipped(folder, _ship_folder(spark.sparkContext, folder, fingerprint))


@cache
def _ship_folder(context: SparkContext, folder: Location, fingerprint: str) -> str:
    name = f"hmltc-{fingerprint}-{len(context.listArchives)}.zip"
    context.addArchive(_zipped(folder.files(), folder, name))
    return name


def _zipped(files: list[Location], root: Location, name: str) -> str:
    scratch = tempfile.mkdtemp(prefix="hmltc-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    with zipfile.ZipFile(Path(scratch, name), "w") as archive:
        for file in files:
            with file.open() as source, archive.open(file.relative_to(root), "w", force_zip64=True) as sink:
                shutil.copyfileobj(source, sink, 1 << 20)
    return str(Path(scratch, name))


def limit_threads() -> None:
    """Keep a Python worker within the cores that Spark gave its task."""
    context = TaskContext.get()
    cpus = max(1, int(context.cpus())) if context else 1
    threadpool_limits(cpus)
    pa.set_cpu_count(cpus)


def hadoop_path(place: Location) -> str:
    """The name under which Spark itself reads or writes a place, given that it has a connector for it."""
    if place.is_local:
        return f"file:{place.path}"
    path = re.sub(r"^s3://", "s3a://", str(place))
    scheme = path.partition("://")[0]
    if not _has_connector(SparkSession.active().sparkContext, scheme):
        jar = (
            "org.apache.hadoop:hadoop-aws, in the version of Spark's Hadoop" if scheme == "s3a" else "its jar"
        )
        raise UsageError(
            f"Spark has no {scheme} connector, which it needs to reach {place}. "
            f"Add it with spark-submit --packages ({jar}), or use a folder that every node has mounted."
        )
    return path


def _has_connector(context: Any, scheme: str) -> bool:
    try:
        context._jvm.org.apache.hadoop.fs.FileSystem.getFileSystemClass(
            scheme, context._jsc.hadoopConfiguration()
        )
    except (Py4JJavaError, PySparkException):
        return False
    return True


def read_parquet(spark: SparkSession, places: list[Location], schema: pa.Schema) -> DataFrame:
    """Read files or folders by their literal names, which Spark would otherwise take for patterns."""
    if not places:
        nulls = (F.lit(None).cast(field.dataType).alias(field.name) for field in from_arrow_schema(schema))
        return spark.range(0).select(*nulls).limit(0)  # The limit lets the optimiser drop every join with it.
    reader = spark.read.schema(from_arrow_schema(schema)).option("__globPaths__", "false")
    return reader.parquet(*map(hadoop_path, places))
