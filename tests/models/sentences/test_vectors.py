"""Each text is encoded once, whoever asks, and whatever happens to the cache."""

import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hmltc.core.storage import Location
from hmltc.models.base import Training
from hmltc.models.plan import LocalRunner
from hmltc.models.sentences import vectors as vectors_module
from hmltc.models.sentences.cache import VectorCache
from hmltc.models.sentences.encoder import SentenceEncoder
from hmltc.models.sentences.settings import EncoderSettings
from hmltc.models.sentences.vectors import SentenceVectors

TEXTS = ["moons", "black holes", "moons", "planar graphs", "genes", "tides"]
KILLED_WRITER = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA cache_size = 1")  # so that half of the transaction reaches the file
database.execute("UPDATE vectors SET vector = zeroblob(100000)")
os.kill(os.getpid(), 9)
"""


def prepare(bert, work, **settings):
    settings = EncoderSettings(precision="float32", **settings)
    return SentenceVectors.prepare(str(bert), settings, Location.of(work), "leave it out")


@pytest.fixture(scope="module")
def vectors(plain_bert, tmp_path_factory):
    return prepare(plain_bert, tmp_path_factory.mktemp("work"))


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach an encoder."""
    texts = []
    embed = SentenceEncoder.embed
    monkeypatch.setattr(
        SentenceEncoder, "embed", lambda self, batch: texts.extend(batch) or embed(self, batch)
    )
    return texts


def test_a_text_is_encoded_once(vectors, encoded, cache):
    first = vectors.for_training(TEXTS[:3])
    again = vectors.for_training(TEXTS)
    assert sorted(encoded) == sorted(set(TEXTS))
    np.testing.assert_array_equal(again[:3], first)
    np.testing.assert_allclose(again, vectors.encoder.embed(TEXTS), atol=1e-3)
    assert stat.S_IMODE((cache / "vectors").stat().st_mode) == 0o700
    assert vectors.for_training([]).shape == vectors.for_scoring([]).shape == (0, 16)


def test_the_cache_goes_by_an_encoders_content_length_and_prefix(vectors, bert, encoded, tmp_path):
    vectors.for_training(["moons"])
    prepare(bert, tmp_path).for_training(["moons"])  # a copy, in another folder
    assert len(encoded) == 1
    prepare(bert, tmp_path, max_tokens=8).for_training(["moons"])
    prepare(bert, tmp_path, prefix="a ").for_training(["moons"])
    assert len(encoded) == 3


def test_scoring_adds_only_to_a_cache_that_the_user_named(vectors, encoded, tmp_path, monkeypatch):
    for _ in range(2):
        vectors.for_scoring(["moons"])
    assert encoded == ["moons"]
    monkeypatch.delenv("HMLTC_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "default"))
    vectors.for_training(["genes"])
    for _ in range(2):
        vectors.for_scoring(["genes", "tides"])
    assert encoded == ["moons", "genes", "tides", "tides"]


def test_workers_encode_shards_and_a_rerun_reuses_them(vectors, encoded, tmp_path, monkeypatch):
    monkeypatch.setattr(vectors_module, "SHARD_TEXTS", 2)
    fits = []
    work = Location.of(tmp_path)
    job = Training(None, LocalRunner(work / "fits", fits.append), work, None)
    found = vectors.for_training(TEXTS, job)
    np.testing.assert_array_equal(vectors.for_scoring(TEXTS), found)
    monkeypatch.setenv("HMLTC_CACHE", str(tmp_path / "empty"))  # as if killed before the cache was written
    np.testing.assert_array_equal(vectors.for_training(TEXTS, job), found)
    assert [fit.reused for fit in fits] == [False] * 3 + [True] * 3 and len(encoded) == 5
    np.testing.assert_allclose(found, vectors.encoder.embed(TEXTS), atol=1e-3)


@pytest.mark.parametrize("fault", ["damaged", "no folder"])
def test_a_cache_that_cannot_be_used_costs_one_warning(fault, vectors, cache, caplog, monkeypatch):
    expected = vectors.for_training(TEXTS)
    (file,) = (cache / "vectors").iterdir()
    if fault == "damaged":
        file.write_bytes(b"not a database" * 100)
    else:
        monkeypatch.setenv("HMLTC_CACHE", str(file))
    for _ in range(2):
        np.testing.assert_array_equal(vectors.for_training(TEXTS), expected)
    assert caplog.text.count("set HMLTC_CACHE") == 1


def test_several_writers_and_a_killed_one_lose_nothing(caplog):
    cache = VectorCache.of("key", 4)
    texts = [str(number) for number in range(1200)]
    values = np.arange(1200, dtype=np.float16)[:, None].repeat(4, axis=1)

    def write(start):
        cache.write(texts[start : start + 200], values[start : start + 200])

    with ThreadPoolExecutor(6) as pool:  # Each has a connection of its own, and overlaps the next.
        list(pool.map(write, range(0, 1200, 100)))
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, cache.file]).returncode == -signal.SIGKILL
    found, is_found = cache.read([*texts, "other"])
    np.testing.assert_array_equal(found[:-1], values)
    assert is_found.tolist() == [True] * 1200 + [False] and not caplog.text
