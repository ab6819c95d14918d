"""Compiling hot loops with Numba.

Each kernel is tested against a NumPy or Python oracle that is written apart from it.
"""

import logging
import math
from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from pathlib import PurePosixPath
from typing import Any, TypeVar, cast
from zipfile import ZipFile
from zipimport import zipimporter

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.core.caching import ZipCacheLocator
from numba.extending import intrinsic

log = logging.getLogger(__name__)

CACHE_LINE = 64  # bytes

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the machine code on disk for later processes.

    Numba notices a change only in the kernel's own file, so a kernel calls only kernels of that file.
    """
    return _compile(function, nogil=True, error_model="numpy")


def simd_kernel(function: Function) -> Function:
    """A kernel whose floating-point sums may be reordered, without which they cannot be vectorised."""
    return _compile(function, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles a kernel once for writable arrays and again for read-only ones. This spares one."""
    view = np.ascontiguousarray(array).view(np.ndarray)
    view.flags.writeable = False
    return view


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array that starts on a cache line, so that a row of whole lines touches no more than those."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Within a kernel, start to load item `index` of a flat array into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        integer = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, integer, integer, integer])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        builder.call(function, [pointer, integer(0), integer(3), integer(1)])  # read; all levels; data

    return numba.void(array, numba.int64), generate


class ArchiveCacheLocator(ZipCacheLocator):
    """Keeps the code of a zipped package under a digest of its sources, whatever the archive's path.

    Spark gives the archive a new path for each job and executor, so Numba would compile anew for each.
    """

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        archive, module = cls._split_zip_path(py_file)
        return f"hmltc-{_digest_of_archive(archive)}/{PurePosixPath(module).parent}"

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> "ArchiveCacheLocator | None":
        locator = cls(py_func, py_file)
        try:
            locator.ensure_cache_path()
        except OSError:
            return None
        return locator


@cache
def _digest_of_archive(archive: str) -> str:
    with ZipFile(archive) as opened:
        checksums = sorted((file.filename, file.CRC) for file in opened.infolist())
    return blake2b(repr(checksums).encode(), digest_size=8).hexdigest()


class _Announcer(event.Listener):
    """Says once why a command pauses. Numba sends this event only for code that it did not find on disk."""

    has_spoken = False

    def on_start(self, compiling: Any) -> None:
        if not self.has_spoken and compiling.data["dispatcher"].py_func.__module__.startswith("hmltc."):
            self.has_spoken = True
            log.info("Compiling hmltc for this machine. That can take half a minute, and happens only once.")

    def on_end(self, compiling: Any) -> None:
        """Numba requires it."""


event.register("numba:compile", _Announcer())


def _compile(function: Function, **options: Any) -> Function:
    locators = numba.config.CACHE_LOCATOR_CLASSES
    if isinstance(__spec__.loader, zipimporter) and __spec__.loader.archive.endswith(".zip"):
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.ArchiveCacheLocator"
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        # Neither the package's folder nor the user's cache can be written, so each process compiles anew.
        return cast(Function, numba.njit(**options)(function))
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = locators
