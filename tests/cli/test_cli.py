import pytest

from hmltc.exporters.formats import EXPORTERS

HEAVY = {"pyspark", "ray", "torch", "mlflow"}


def test_help_imports_nothing_heavy(cold_cli):
    """The parser has every command's options, so this covers their help too."""
    outcome, imported = cold_cli("--help")
    assert outcome.code == 0
    assert "classify" in outcome.out
    assert not imported & (HEAVY | {"numba", "numpy", "pyarrow", "pydantic", "rich", "scipy"})


def test_the_help_of_export_names_every_format(cli, capsys):
    """The help cannot read the table, which would make it slow."""
    with pytest.raises(SystemExit):
        cli("export", "--help")
    assert set(EXPORTERS) <= set(capsys.readouterr().out.replace(",", " ").split())


def test_suggest_needs_no_cluster_and_no_torch(cold_cli, model):
    outcome, imported = cold_cli(
        "suggest", model, "-", "--json", stdin="The chromatic number of planar graphs"
    )
    assert [topic["id"] for topic in outcome.json["topics"]] == ["math", "math.graphs"]
    assert not imported & HEAVY


def test_suggest_prints_the_subjects_and_then_their_tree(cli, model):
    lines = cli("suggest", model, "The chromatic number of planar graphs").out.splitlines()
    assert lines[1].endswith("  Graph theory (math.graphs)")
    tree = lines[lines.index("Under their broader topics:") + 1 :]
    assert tree[0].endswith("Mathematics (math)")
    assert tree[1].index("Graph theory") == tree[0].index("Mathematics") + 2


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        (
            "prepare {tmp}/none.csv --taxonomy {sample}/taxonomy.tsv --out {tmp}/c",
            3,
            "none.csv does not exist",
        ),
        (
            "prepare {sample}/papers.jsonl --taxonomy {sample}/taxonomy.tsv --out {sample}",
            2,
            "did not make it",
        ),
        ("train {corpus} --out {tmp}/m --recipe fast --set widht=8", 2, "Did you mean 'width'?"),
        ("train {corpus} --out {tmp}/m --recipe fsat", 2, "Did you mean 'fast'?"),
        ("train {corpus} --out {corpus}", 2, "is a corpus folder"),
        ("classify {corpus} {sample}/papers.jsonl --out {tmp}/i", 3, "is not a model folder"),
        ("clasify", 2, "Did you mean 'classify'?"),
    ],
)
def test_faults_are_caught_before_any_cluster_starts(cold_cli, tmp_path, sample, corpus, line, code, message):
    words = [word.format(tmp=tmp_path, sample=sample, corpus=corpus) for word in line.split()]
    outcome, imported = cold_cli(*words)
    assert (outcome.code, message in outcome.err, "Traceback" in outcome.err) == (code, True, False), (
        outcome.err
    )
    assert not imported & HEAVY
    assert not list(tmp_path.iterdir())


def test_all_faults_in_settings_are_reported_together(cli, corpus, tmp_path):
    outcome = cli(
        "train", corpus, "--out", tmp_path / "m", "--recipe", "fast", "--set", "width=0", "--set", "sed=1"
    )
    assert "width = 0" in outcome.err
    assert "Did you mean 'seed'?" in outcome.err
