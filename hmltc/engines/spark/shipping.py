"""Getting the package, models and large values to executors that share no folder with the driver."""

import atexit
import pickle
import shutil
import tempfile
import uuid
import zipfile
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Protocol, TypeVar

import pyarrow as pa
from pyspark import SparkFiles, TaskContext
from pyspark.sql import SparkSession
from threadpoolctl import threadpool_limits

import hmltc
from hmltc.core.folders import MANIFEST, read_manifest
from hmltc.core.storage import Location
from hmltc.engines.spark.compat import is_connect, is_local

Value = TypeVar("Value", covariant=True)


def _recipient(spark: SparkSession) -> Any:
    """What holds the files that were sent: a Connect session has its own, and classic ones share a context."""
    return spark if is_connect(spark) else spark.sparkContext


def ship_package(spark: SparkSession) -> None:
    if not is_local(spark):
        _ship_package(_recipient(spark))


@cache
def _ship_package(recipient: Any) -> None:
    package = Location.of(Path(hmltc.__file__).parent)
    sources = [file for file in package.files() if "__pycache__" not in file.path]
    archive = _zipped(sources, package.parent, "hmltc-package.zip")
    if is_connect(recipient):
        recipient.addArtifacts(archive, pyfile=True)
    else:
        recipient.addPyFile(archive)


@dataclass(frozen=True)
class Shipped:
    """A folder as executors find it."""

    original: Location
    archive: str | None

    @property
    def is_local(self) -> bool:
        """Whether the tasks run on the driver's machine, so that nothing was sent."""
        return self.archive is None

    def open(self) -> Location:
        return Location.of(SparkFiles.get(self.archive)) if self.archive else self.original


def ship_model(spark: SparkSession, folder: Location, fingerprint: str) -> Shipped:
    """Send a model once to each executor. On this machine, workers read it where it is."""
    if is_local(spark):
        return Shipped(folder, None)
    return Shipped(folder, _ship_model(_recipient(spark), folder, fingerprint))


@cache
def _ship_model(recipient: Any, folder: Location, fingerprint: str) -> str:
    name = f"hmltc-{fingerprint}-{uuid.uuid4().hex[:8]}.zip"
    listed = [MANIFEST, *read_manifest(folder, "model")["checksums"]]
    archive = _zipped([folder / file for file in listed], folder, name)
    if is_connect(recipient):
        recipient.addArtifacts(archive, archive=True)
    else:
        recipient.addArchive(archive)
    return name


def _zipped(files: list[Location], root: Location, name: str) -> str:
    path = _scratch() / uuid.uuid4().hex / name
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            with file.open() as source, archive.open(file.relative_to(root), "w", force_zip64=True) as sink:
                shutil.copyfileobj(source, sink, 1 << 20)
    return str(path)


@cache
def _scratch() -> Path:
    folder = tempfile.mkdtemp(prefix="hmltc-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


class Shared(Protocol[Value]):
    """A value that each Python worker unpickles once, however many tasks use it."""

    @property
    def value(self) -> Value: ...


def share(spark: SparkSession, value: Any) -> Shared[Any]:
    """Connect has no broadcasts, and a value within a plan would be sent with every action, up to a size limit."""
    if not is_connect(spark):
        return spark.sparkContext.broadcast(value)
    file = _scratch() / f"hmltc-{uuid.uuid4().hex}.pickle"
    file.write_bytes(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    spark.addArtifacts(str(file), file=True)
    file.unlink()
    return _SessionFile(file.name)


@dataclass(frozen=True)
class _SessionFile:
    name: str

    @property
    def value(self) -> Any:
        return _unpickled(self.name)


@lru_cache(maxsize=4)
def _unpickled(name: str) -> Any:
    return pickle.loads(Path(SparkFiles.get(name)).read_bytes())


def limit_threads() -> None:
    """Keep a Python worker within the cores that Spark gave its task."""
    context = TaskContext.get()
    cpus = max(1, int(context.cpus())) if context else 1
    threadpool_limits(cpus)
    pa.set_cpu_count(cpus)
