"""What an earlier release stored opens in this one, with the same results. `release.py` writes the folders."""

import json
import shutil

import pytest
from support.release import RELEASES, public_functions, read_concepts, read_corpus, read_index, read_model

import hmltc
from hmltc.core.folders import FORMAT_VERSIONS
from hmltc.models.catalogue import SCORERS

VERSIONS = sorted(folder.name for folder in RELEASES.iterdir())
MODELS = [(v, folder.name) for v in VERSIONS for folder in sorted((RELEASES / v / "models").iterdir())]
every_release = pytest.mark.parametrize("version", VERSIONS)


def expected(version):
    return json.loads((RELEASES / version / "expected.json").read_text())


def check_holds(found, wanted, tolerance=2e-4):
    """Later releases may add fields, and other processors round differently."""
    if isinstance(wanted, dict):
        for key in wanted:
            check_holds(found[key], wanted[key], tolerance)
    elif isinstance(wanted, list):
        for pair in zip(found, wanted, strict=True):
            check_holds(*pair, tolerance)
    else:
        assert found == pytest.approx(wanted, abs=tolerance)


@pytest.fixture
def copy(version, tmp_path):
    return shutil.copytree(RELEASES / version, tmp_path / version)


@pytest.mark.parametrize(("version", "name"), MODELS)
def test_a_model_gives_the_same_scores(version, name):
    found, wanted = read_model(RELEASES / version / "models" / name), expected(version)["models"][name]
    if name == "onnx":  # Its integer kernels differ between processors, by enough to reorder close topics.
        check_holds(found["scores"], wanted["scores"], 0.05)
    else:
        check_holds(found, wanted)


@every_release
@pytest.mark.engine
def test_a_corpus_and_its_concepts_are_whole_and_can_be_trained_on(version, copy):
    check_holds(read_corpus(copy / "corpus"), expected(version)["corpus"])
    check_holds(read_concepts(copy / "concepts"), expected(version)["concepts"])
    hmltc.train(copy / "corpus", out=copy / "new", recipe="unec", concepts=copy / "concepts", local=True)
    assert hmltc.evaluate(copy / "new", copy / "corpus")["top_3_accuracy"] > 0.5


@every_release
def test_an_index_is_whole_and_takes_another_night_without_rescoring(version, copy, spark):
    def check(found, wanted):
        assert found.keys() == wanted.keys()
        check_holds(found, wanted)

    check(read_index(copy / "index"), expected(version)["index"])
    night = hmltc.classify(copy / "models/fast", copy / "collection.jsonl", out=copy / "index", explain=True)
    corrected = 2 if version >= "0.3.0" else 1  # From then on, a reviewer has decided on one more.
    assert [night["counts"][name] for name in ("scored", "changed", "corrected")] == [0, 0, corrected]
    check(read_index(copy / "index"), expected(version)["index"])
    check(read_index(copy / "index", changed=True), expected(version)["changed"])


@every_release
def test_functions_keep_their_arguments(version):
    now = public_functions()
    for name, arguments in expected(version)["functions"].items():
        assert set(arguments) <= set(now[name]), name


def test_every_format_that_is_written_now_has_a_stored_example():
    files = [*RELEASES.glob("*/*/manifest.json"), *RELEASES.glob("*/models/*/manifest.json")]
    manifests = [json.loads(file.read_text()) for file in files]
    assert FORMAT_VERSIONS.items() <= {(found["kind"], found["format_version"]) for found in manifests}
    assert set(SCORERS) <= {found.get("scorer") for found in manifests}


@pytest.mark.parametrize("version", VERSIONS[:1])
@pytest.mark.parametrize(
    ("folder", "line"),
    [
        ("corpus", "train corpus --out new --local"),
        ("concepts", "train corpus --out new --local --recipe unec --concepts concepts"),
        ("models/fast", "suggest models/fast graphs"),
        ("index", "export index --to jsonl --out new.jsonl"),
        ("index", "classify models/fast collection.jsonl --out index"),
    ],
)
def test_a_folder_from_a_later_release_is_refused_and_left_alone(folder, line, copy, cli, monkeypatch):
    monkeypatch.chdir(copy)
    file = copy / folder / "manifest.json"
    file.write_text(later := json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    outcome = cli(*line.split())
    assert outcome.code == 3 and "format version 99" in outcome.err and "Upgrade hmltc" in outcome.err
    assert file.read_text() == later
