"""A flipped bit in any stored file is refused by that file's name."""

import json
import random
import shutil

import pytest
from support.indexes import publish_night

import hmltc
from hmltc.core.errors import InputError
from hmltc.core.folders import current_manifest, open_folder, staging
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.index.index_versions import Version


def check_flips_are_named(folder, open_it, flips_per_file=20):
    chance = random.Random(0)
    files = [file for file in sorted(folder.rglob("[!._]*")) if file.is_file()]
    assert len(files) > 2
    for file in files:
        whole = file.read_bytes()
        for bit in chance.sample(range(8 * len(whole)), flips_per_file):
            damaged = bytearray(whole)
            damaged[bit // 8] ^= 1 << bit % 8
            file.write_bytes(damaged)
            with pytest.raises(InputError, match=file.name):
                open_it()
        file.write_bytes(whole)
    open_it()


@pytest.mark.parametrize(
    ("kind", "open_it"), [("corpus", Corpus.open), ("model", hmltc.load), ("mined", Concepts.open)]
)
def test_flipped_bits_in_a_folder(kind, open_it, request, tmp_path, spark):
    copy = shutil.copytree(request.getfixturevalue(kind), tmp_path / kind)
    check_flips_are_named(copy, lambda: open_it(copy))


def test_flipped_bits_in_an_index(tmp_path):
    publish_night(tmp_path / "index", {"a": {"cs": 1}, "b": {}})
    publish_night(tmp_path / "index", {"a": {"cs": 1}}, keep=1)
    check_flips_are_named(tmp_path / "index", lambda: Version.current_if_any(Location.of(tmp_path / "index")))


@pytest.mark.engine
def test_a_damaged_index_is_not_exported(cli, tmp_path):
    publish_night(tmp_path / "index", {"a": {"cs": 1}})
    (rows,) = (tmp_path / "index").glob("versions/*/rows/*")
    rows.write_bytes(rows.read_bytes().replace(b"parquet-cpp", b"parquet-cpq"))
    outcome = cli("export", tmp_path / "index", "--to", "csv", "--out", tmp_path / "topics.csv")
    assert (outcome.code, rows.name in outcome.err, (tmp_path / "topics.csv").exists()) == (3, True, False)


@pytest.fixture
def folder(tmp_path):
    with staging(Location.of(tmp_path / "c"), "corpus") as staged:
        for name in ("papers/part", "papers/_SUCCESS", "dropped/part"):
            (staged.files / name).write_bytes(b"content")
        staged.publish({"inputs": {"train": "1"}})
    return tmp_path / "c"


def test_tidying_a_folder_is_no_damage(folder):
    shutil.rmtree(folder / "dropped")
    (folder / "papers/_SUCCESS").unlink()
    (folder / "manifest.json").write_text(json.dumps(json.loads((folder / "manifest.json").read_text())))
    assert open_folder(Location.of(folder), "corpus")["inputs"] == {"train": "1"}


def test_a_damaged_folder_is_not_up_to_date(folder):
    assert current_manifest(Location.of(folder), "corpus", {"inputs": {"train": "1"}})
    (folder / "papers/part").write_bytes(b"contend")
    assert current_manifest(Location.of(folder), "corpus", {"inputs": {"train": "1"}}) is None
