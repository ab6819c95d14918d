import json

import pandas as pd
import pytest

import hmltc
from hmltc.core.errors import InputError
from hmltc.models.base import batch_size

pytestmark = pytest.mark.usefixtures("spark")

NO_TEXT = [
    {"id": "null", "title": None},
    {"id": "blank", "title": " \n"},
    {"id": "markup", "abstract": "<jats:p/>"},
]
NO_TEXT += [{"id": "placeholder", "abstract": "[No abstract available]"}]
ODD_IDS = [{"id": id_, "title": "Black hole mergers"} for id_ in ("0704.0010", "0704.001", "007", "7")]


ODD_IDS += [{"id": "no known word", "title": "zzzz"}]


def test_the_index_equals_predict(tmp_path, model, sample_rows, write_jsonl, cli):
    files = [
        write_jsonl(tmp_path / "a.jsonl", sample_rows + ODD_IDS),
        write_jsonl(tmp_path / "b.jsonl", NO_TEXT),
    ]
    counts = cli("classify", model, *files, "--out", tmp_path / "index", "--json").json["counts"]
    assert (counts["read"], counts["classified"] + counts["no_topic"], counts["no_text"]) == (209, 205, 4)
    assert cli("export", tmp_path / "index", "--to", "jsonl", "--out", tmp_path / "t.jsonl").code == 0
    exported = {row["id"]: row for row in map(json.loads, (tmp_path / "t.jsonl").read_text().splitlines())}
    expected = hmltc.load(model).predict(sample_rows + ODD_IDS + NO_TEXT).to_pylist()
    assert len(exported) == len(expected)
    for row in expected:
        scores = [pytest.approx(topic, abs=1.1e-4) for topic in row["topics"]]
        assert exported[row["id"]] == row | {"topics": scores}
    assert exported["007"]["ranking"][0] == "physics.astro"
    assert [(exported[r["id"]]["topics"], exported[r["id"]]["ranking"]) for r in NO_TEXT] == [([], [])] * 4


def test_predict_takes_texts_dicts_and_data_frames(model):
    classifier = hmltc.load(model)
    text = "The chromatic number of planar graphs"
    expected = classifier.predict(text).to_pylist()
    assert expected[0]["ranking"][0] == "math.graphs"
    for given in (
        [text],
        {"abstract": text},
        pd.DataFrame({"id": [0], "abstract": [text], "title": [float("nan")]}),
    ):
        assert classifier.predict(given).to_pylist() == expected
    assert len(classifier.predict([])) == 0
    mixed = classifier.predict([text, {"text": text}, {"Abstract": text}])
    assert mixed["ranking"].to_pylist() == [expected[0]["ranking"]] * 3


@pytest.mark.parametrize("given", [42, [{"summary": "x"}], pd.DataFrame({"id": [704.001], "title": ["x"]})])
def test_predict_refuses_what_it_would_misread(model, given):
    with pytest.raises(InputError):
        hmltc.load(model).predict(given)


@pytest.mark.parametrize("explain", [False, True])
def test_a_taxonomy_so_wide_that_a_batch_is_scored_in_pieces(
    explain, wide_model, sample, sample_rows, tmp_path
):
    classifier = hmltc.load(wide_model)
    assert batch_size(len(classifier.taxonomy)) < len(sample_rows)
    hmltc.classify(wide_model, sample / "papers.jsonl", out=tmp_path / "index", explain=explain)
    hmltc.export(tmp_path / "index", to="jsonl", out=tmp_path / "t.jsonl")
    exported = map(json.loads, (tmp_path / "t.jsonl").read_text().splitlines())
    expected = classifier.predict(sample_rows).to_pylist()
    assert {row["id"]: row["ranking"] for row in exported} == {row["id"]: row["ranking"] for row in expected}


@pytest.fixture(scope="module")
def wide_model(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    unused = "".join(f"unused.{n}\tbio\tUnused {n}\t\n" for n in range(11_000))
    (folder / "taxonomy.tsv").write_text((sample / "taxonomy.tsv").read_text() + unused)
    hmltc.prepare(sample / "papers.jsonl", taxonomy=folder / "taxonomy.tsv", out=folder / "corpus")
    settings = {"terms": 200, "width": 4, "epochs": 2}
    hmltc.train(folder / "corpus", out=folder / "model", recipe="fast", settings=settings, local=True)
    return folder / "model"
