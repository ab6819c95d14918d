"""What each format says."""

import json
import os
from dataclasses import replace

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.exports import FIRST, SECOND, item, lines, table, text
from support.indexes import publish_night

import hmltc
from hmltc.core.errors import InputError, UsageError
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.tree import Topic
from hmltc.exporters.formats import EXPORTERS
from hmltc.exporters.search import facet_terms
from hmltc.exporters.texts import csv_cells, json_texts
from hmltc.index.index_versions import Version
from hmltc.index.stored_rows import read_rows
from hmltc.scoring.decisions import ROWS

pytestmark = pytest.mark.engine


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def test_a_jsonl_line_is_the_index_row(index):
    publish_night(index, FIRST | {'"\\\n\u2028é': {"-a||b::": 0.5}}, corrections={"b": ["math"]})
    rows = [row for batch in read_rows(Version.current(index), ROWS.names) for row in batch.to_pylist()]
    assert list(lines(index).values()) == [
        row | {"corrected": True} if row["id"] == "b" else row for row in rows
    ]


@given(st.lists(st.text() | st.text('"\\,\r\n\x00\x85 a')))
def test_any_text_survives_quoting(texts):
    array = pa.array(texts, pa.string())
    assert [json.loads(*line.splitlines()) for line in json_texts(array).to_pylist()] == texts
    assert [table(f"{cell},\r\n") for cell in csv_cells(array).to_pylist()] == [[[t, ""]] for t in texts]


def test_csv(index):
    ranking = "|".join(lines(index)["007"]["ranking"]).replace("a||b", "a%7C%7Cb")
    assert table(text(index, "csv", changed=True))[:3] == [
        ["id", "topic", "name", "path", "score", "model", "direct", "ranking", "familiar"],
        ["007", "cs", "Computing", "Computing", "1.0", "m1", "false", ranking, ""],
        ["007", "cs/ai", 'AI, "so-called"', 'Computing > AI, "so-called"', "0.75", "m1", "true", ranking, ""],
    ]
    publish_night(index, {"007": FIRST["007"], "b": {}, "d": {}, " @A1": {"-a||b::": 0.5}})
    assert [row[:7] for row in table(text(index, "csv", changed=True))[1:]] == [
        ["b", "", "", "", "", "m1", ""],
        ["' @A1", "'-a||b::", "'=1+1||x::y|", "'=1+1||x::y|", "0.5", "m1", "true"],
        ["c", "", "", "", "", "", ""],
    ]
    assert [row[0] for row in table(text(index, "csv"))] == ["id", "007", "007", "' @A1"]


def test_solr(index):
    assert json.loads(text(index, "solr", changed=True))[0] == {
        "id": "007",
        "_version_": 1,
        "hmltc_topics": {"set": ["cs", "cs/ai"]},
        "hmltc_names": {"set": ["Computing", 'AI, "so-called"']},
        "hmltc_scores": {"set": [1, 0.75]},
        "hmltc_facets": {"set": ["0/cs/", "1/cs/cs%2Fai/"]},
        "hmltc_model": {"set": "m1"},
        "hmltc_direct": {"set": ["cs/ai"]},
        "hmltc_ranking": {"set": lines(index)["007"]["ranking"]},
        "hmltc_familiar": {"set": None},
    }
    assert json.loads(text(index, "solr", changed=True)) == []
    publish_night(index, SECOND)
    names = dict.fromkeys(EXPORTERS["solr"].fields, "") | {"key": "doc", "ids": "auto"}
    assert json.loads(text(index, "solr", since=1, field_names=names)) == [
        {"doc": id_, "_version_": 1, "auto": {"set": ids}}
        for id_, ids in [("b", None), ("e", ["math"]), ("c", None)]
    ]


def test_facet_terms_stay_few_and_keep_their_prefixes():
    topics = [Topic(f"{n}{s}", "", (f"{n - 1}a", f"{n - 1}b") if n else ()) for n in range(30) for s in "ab"]
    taxonomy = Taxonomy([*topics, Topic("%2F", "")])
    above = {term.partition("/")[2] for id_ in ("28a", "28b") for term in facet_terms(taxonomy, id_)}
    terms = facet_terms(taxonomy, "29a")
    assert len(terms) == 64 and {term[len("29/") : -len("29a/")] for term in terms} <= above
    assert facet_terms(taxonomy, "%2F") == ["0/%252F/"]


def test_dspace(tmp_path, out, caplog):
    index = tmp_path / "index"
    publish_night(index, {item(3): {"cs": 1}, "oai:host:1/3": {"cs": 1}})
    papers = {item(0): FIRST["007"], item(1): {}, "+": {"cs": 1}, item(2): {"-a||b::": 1}}
    publish_night(index, papers | {"oai:host:1/2": {"cs": 1}}, corrections={item(1): ["cs"]})
    names = {"ids": "", "direct": "", "ranking": "", "authority": "dc.subject.auto[en]"}
    result = hmltc.export(index, to="dspace", out=out, field_names=names)
    assert (result["papers"], result["removed"], result["left_out"]) == (3, 1, 2)
    assert "UUID" in caplog.text
    assert table((out / "part-000001.csv").read_text()) == [
        ["id", "local.hmltc.topic", "dc.subject.auto[en]"],
        [item(0), 'Computing||AI, "so-called"', 'Computing::cs::500||AI, "so-called"::cs/ai::500'],
        [item(1), "Computing", "Computing::cs::600"],
        [item(2), "=1+1¦¦x: :y¦", "=1+1¦¦x: :y¦::-a%7C%7Cb%3A%3A::500"],
    ]
    assert (
        out / "removed-000002.csv"
    ).read_text() == f"id,local.hmltc.topic,dc.subject.auto[en]\n{item(3)},,\n"


@pytest.mark.parametrize(
    ("to", "id_", "advice"),
    [
        ("dspace", "oai:dash.harvard.edu:1/2", "dspace metadata-export"),
        ("dspace", "1/2", "UUID"),
        ("marcxml", "oai:koha:7", "--field id=001"),
        ("solr", "text:" + "0f" * 12, "--field id="),
        ("opensearch", "x" * 513, "512 bytes"),
    ],
)
def test_an_index_whose_ids_no_record_can_have_is_refused(to, id_, advice, tmp_path, out):
    publish_night(tmp_path / "index", {id_: {"cs": 1}})
    with pytest.raises(InputError, match=advice):
        hmltc.export(tmp_path / "index", to=to, out=out, partial=to == "marcxml")
    assert not out.exists()


def test_dspace_takes_the_numbers_of_its_earlier_releases(tmp_path, out):
    publish_night(tmp_path / "index", {"48833": {"cs": 1}})
    assert hmltc.export(tmp_path / "index", to="dspace", out=out)["papers"] == 1


def test_many_papers_are_split_between_whole_records(tmp_path, out, monkeypatch):
    index = tmp_path / "index"
    ids = [item(n) for n in range(5001)]
    publish_night(index, {id_: {"logic": 0.7} for id_ in ids})
    assert [update["id"] for update in json.loads(text(index, "solr"))] == ids
    parts = [
        table((out / name).read_text())[1:] for name in hmltc.export(index, to="dspace", out=out)["files"]
    ]
    assert list(map(len, parts)) == [1000] * 5 + [1]
    assert [row[0] for part in parts for row in part] == ids
    small = replace(EXPORTERS["opensearch"].parts, bytes=300_000)
    monkeypatch.setitem(EXPORTERS, "opensearch", replace(EXPORTERS["opensearch"], parts=small))
    files = hmltc.export(index, to="opensearch", out=out)["files"]
    found = []
    assert len(files) > 3 and visible(out) == ["manifest.json", *files]
    for content in ((out / name).read_bytes() for name in files):
        pairs = list(map(json.loads, content.splitlines()))
        assert content.endswith(b"\n") and len(content) <= 300_000
        assert [list(line) for line in pairs] == [["update"], ["doc"]] * (len(pairs) // 2)
        found += [action["update"]["_id"] for action in pairs[::2]]
    assert found == ids


@pytest.mark.parametrize(
    ("to", "names"),
    [
        *(
            ("solr", {"ids": name})
            for name in ("id", "_version_", 'x","subject', "a.b", "x\n", "hmltc_names")
        ),
        *(
            ("dspace", {"names": name})
            for name in ("action", "dc.subject", "dc.subject.lcsh[en]", "a.b,dc.title")
        ),
        ("solr", {"key": ""}),
        ("solr", dict.fromkeys(["ids", "names", "scores", "facets", "direct", "ranking"], "")),
        ("opensearch", {"id": "x"}),
        ("jsonl", {"ids": "x"}),
    ],
)
def test_harmful_field_names_are_refused(to, names, index, out):
    with pytest.raises(UsageError, match="field names"):
        hmltc.export(index, to=to, out=out, field_names=names)
    assert not out.exists()


def test_wrong_usage(cli, index, out, tmp_path):
    out.mkdir()
    (out / "part-000001.csv").write_text("a stranger's")
    os.mkfifo(tmp_path / "pipe")
    for expected, to, *rest in [
        ("so it stays", "dspace", out),
        ("so it stays", "dspace", out / "part-000001.csv"),
        ("is a folder", "csv", out),
        ("not a plain file", "csv", tmp_path / "pipe"),
        ("inside the index", "solr", index / "manifest.json"),
        ("cannot be streamed", "dspace", "-"),
        ("Did you mean 'solr'", "solar", "-"),
        ("Give one", "csv", "-", "--json"),
        ("Give one", "csv", "-", "--changed", "--since", 1),
        ("from 0 to 1", "csv", "-", "--since", 2),
        ("bookmark's name", "csv", "-", "--bookmark", "../x"),
        ("no use for --scheme", "csv", "-", "--scheme", "gnd"),
        ("contradict", "solr", "-", "--familiar-only", "--include-unfamiliar"),
        ("--precision", "solr", "-", "--accepted-only"),
        ("FIELD=NAME", "solr", "-", "--field-name", "x"),
    ]:
        outcome = cli("export", index, "--to", to, "--out", *rest)
        assert (outcome.code, outcome.out, expected in outcome.err) == (2, "", True), outcome.err
    assert [path.read_text() for path in out.iterdir()] == ["a stranger's"]


def test_standard_output_holds_the_export_alone_and_needs_no_java(cold_cli, index, tmp_path):
    line = ["export", index, "--to", "solr", "--out", "-", "--field-name", "ids=auto"]
    outcome, imported = cold_cli(*line, env={"JAVA_HOME": str(tmp_path / "missing")})
    assert outcome.json[2]["auto"] == {"set": ["math"]}
    assert "Exported 4 papers of version 1" in outcome.err
    assert not imported & {"ray", "torch"}
