"""Kernels run, and are kept where they can be, wherever the package is imported from."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hmltc

PROGRAM = """
import logging, numpy, hmltc
logging.basicConfig(level='INFO')
from hmltc.features.kernels import mark_firsts as kernel
is_first = numpy.empty(3, bool)
kernel(numpy.uint64([2, 3, 2]), numpy.array([0, 3]), numpy.zeros(8, numpy.uint32), is_first)
print(hmltc.__file__, is_first.tolist() == [True, True, False], sum(kernel.stats.cache_hits.values()))
"""


@pytest.fixture
def site(tmp_path):
    """A copy of the package with a file where the cache would go, which stops even the superuser."""
    package = tmp_path / "site" / "hmltc"
    shutil.copytree(Path(hmltc.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "features" / "__pycache__").touch()
    return package.parent


def cache_hits(path, user_cache):
    environment = os.environ | {"PYTHONPATH": str(path), "XDG_CACHE_HOME": str(user_cache)}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-P", "-c", PROGRAM]
    done = subprocess.run(command, env=environment, check=True, capture_output=True, text=True)
    imported, is_right, hits = done.stdout.split()
    assert done.stderr.count("Compiling hmltc") == 1 - int(hits)
    assert imported.startswith(str(path))
    assert is_right == "True"
    return int(hits)


def zipped(site, name):
    return shutil.make_archive(str(site.parent / name / "package"), "zip", site)


def test_a_read_only_package_keeps_its_code_in_the_users_cache(site, tmp_path):
    assert [cache_hits(site, tmp_path / "cache") for _ in range(2)] == [0, 1]


def test_an_archive_finds_its_code_again_under_another_path(site, tmp_path):
    assert [cache_hits(zipped(site, job), tmp_path / "cache") for job in ("first", "second")] == [0, 1]


@pytest.mark.parametrize("is_zipped", [False, True])
def test_kernels_run_where_nothing_can_be_written(site, tmp_path, is_zipped):
    (tmp_path / "file").touch()
    assert cache_hits(zipped(site, "job") if is_zipped else site, tmp_path / "file" / "cache") == 0
