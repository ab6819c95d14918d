"""Damaged folders and odd paths: a clear refusal, never a wrong answer or a traceback."""

import shutil

import pytest

import hmltc
from hmltc.core import locks
from hmltc.core.errors import BusyError, InputError
from hmltc.core.storage import Location


def test_a_model_of_the_right_size_and_the_wrong_content(model, tmp_path):
    weights = shutil.copytree(model, tmp_path / "m") / "scorer/fast.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1000] + bytes(1000))
    with pytest.raises(InputError, match=r"scorer/fast\.safetensors does not match its checksum"):
        hmltc.load(tmp_path / "m")


def test_a_corpus_that_was_copied_in_part(cli, corpus, tmp_path):
    shutil.rmtree(shutil.copytree(corpus, tmp_path / "c") / "papers/split=dev")
    outcome = cli("train", tmp_path / "c", "--out", tmp_path / "m", "--local")
    assert (outcome.code, "is missing or cut short" in outcome.err) == (3, True)


def test_a_table_that_was_cut_short(tmp_path):
    (tmp_path / "t.parquet").write_bytes(b"PAR1" + bytes(100))
    with pytest.raises(InputError, match="is damaged"):
        list(Location.of(tmp_path / "t.parquet").read_batches(10))


@pytest.mark.parametrize("path", ["~no-such-user/model", "a" * 300, "caf\udce9"])
def test_odd_paths(cli, path):
    assert cli("suggest", path, "text").code in (2, 3)


def test_a_table_of_labels_without_its_column(cli, model, sample, tmp_path):
    (tmp_path / "fixes.csv").write_text("id,title,new topics\nsample-001,A title,math\n")
    papers, taxonomy = sample / "papers.jsonl", sample / "taxonomy.tsv"
    for line in (
        ["classify", model, papers, "--out", tmp_path / "i", "--corrections"],
        ["prepare", papers, "--taxonomy", taxonomy, "--out", tmp_path / "c", "--labels"],
        ["evaluate", model, papers, "--labels"],
    ):
        outcome = cli(*line, tmp_path / "fixes.csv")
        assert (outcome.code, "named labels or topics" in outcome.err) == (3, True)


def test_a_run_that_lost_its_lease_does_not_publish(tmp_path):
    folder = Location.of(tmp_path)
    with locks.hold_lease(folder):
        locks.check_held(folder)
        next(tmp_path.iterdir()).unlink()
        with pytest.raises(BusyError, match="another took over"):
            locks.check_held(folder)


@pytest.mark.parametrize(
    "fault",
    [
        'export=[{to="solar", out="x"}]',
        "classify.threshold=0.01",
        "classify.format=jsnl",
        "classify.taxonomy=missing.tsv",
        "classify.corrections=missing.tsv",
        "evaluate.inputs=missing.csv",
        "concepts.nosuch=1",
        "train.workers=4",
    ],
)
def test_run_finds_a_later_steps_fault_before_the_first_step(cli, sample, tmp_path, fault):
    papers = f'inputs = "{sample}/papers.jsonl"'
    (tmp_path / "run.toml").write_text(
        f'out = "{tmp_path}/out"\n[prepare]\n{papers}\ntaxonomy = "{sample}/taxonomy.tsv"\n'
        f"[train]\nlocal = true\n[classify]\n{papers}\n"
    )
    assert cli("run", tmp_path / "run.toml", "--set", fault).code in (2, 3)
    assert not (tmp_path / "out").exists()
