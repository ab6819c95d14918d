"""Tables of corrections as cataloguers write them."""

import json

import pytest
from support.exports import text
from support.nights import directs

import hmltc
from hmltc.core.errors import InputError
from hmltc.index.correction_tables import read_corrections

EXPORT = "id,topic,name,path,score,model,direct,ranking,familiar\n"
MATH = "p,math,Mathematics,Mathematics,0.9,m,false,,true\n"
GRAPHS = "p,math.graphs,Graph theory,Mathematics > Graph theory,0.9,m,true,,true\n"


@pytest.fixture(scope="module")
def taxonomy():
    return hmltc.Taxonomy(
        [
            hmltc.Topic("math", "Mathematics"),
            hmltc.Topic("math.graphs", "Graph theory", ("math",)),
            hmltc.Topic("bio", "Biology"),
            hmltc.Topic("cs", "Computing"),
        ]
    )


@pytest.fixture
def read(taxonomy, tmp_path):
    def run(content):
        (tmp_path / "fixes").write_text(content)
        return read_corrections(tmp_path / "fixes", [taxonomy])

    return run


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,title,topic,deleted\np,Tides,bio,\nq,Moons,,true\n", {"p": ["bio"]}),
        ("id,title,topic\np,Tides,bio\nq,Moons,\n", {"p": ["bio"], "q": []}),
        (json.dumps({"id": "p", "title": "Tides", "topic": "bio", "deleted": False}), {"p": ["bio"]}),
        ("id,topic,topic_2\np,bio,cs\nq,,cs\n", {"p": ["bio", "cs"], "q": ["cs"]}),
        ("ID;Topic 1;Topic 2\np;Biology;Computing\n", {"p": ["bio", "cs"]}),
        ("id,topics,topic3\n" + "q,bio,\n" * 300 + "p,bio,cs\n", {"p": ["bio", "cs"], "q": ["bio"]}),
        ("id,title,topic,topic_2\n", {}),
        (
            '{"id": "p", "topics": ["bio"]}\n{"id": "q", "topics": ["bio"], "topic_2": "cs"}',
            {"p": ["bio"], "q": ["bio", "cs"]},
        ),
        # A later row replaces an earlier one,
        ("id,topics\np,bio\np,cs\n", {"p": ["cs"]}),
        ("id,topics\np,bio\np,\n", {"p": []}),
        ("id,topic,deleted\np,bio,\np,cs,\n", {"p": ["cs"]}),
        ("id,topics,deleted\np,bio,\np,,true\np,cs,\nq,bio,\nq,,yes\n", {"p": ["cs"]}),
        ("id,topic\np,bio\nq,bio\np,cs\n", {"p": ["cs"], "q": ["bio"]}),
        ("id,topics\n10.1000/A,bio\n10.1000/a,cs\n", {"10.1000/a": ["cs"]}),
        # but not where the table has a row for each topic.
        ("id,topic\np,bio\np,cs\n", {"p": ["bio", "cs"]}),
        (
            EXPORT + GRAPHS + "q,cs,,,,,,,\n" + MATH + "p,bio,,,,,,,\n",
            {"p": ["math.graphs", "bio"], "q": ["cs"]},
        ),
        # In an export, an ancestor counts only if it was typed in.
        (EXPORT + MATH.replace("false", "0") + GRAPHS.replace("true", "1"), {"p": ["math.graphs"]}),
        (EXPORT + MATH + GRAPHS, {"p": ["math.graphs"]}),
        (EXPORT + MATH + GRAPHS.replace("math.graphs", "bio"), {"p": ["bio"]}),
        (EXPORT + MATH.replace("math", "bio", 1) + GRAPHS, {"p": ["bio", "math.graphs"]}),
        (EXPORT + MATH.replace("math,Mathematics", "bio,Biology") + GRAPHS, {"p": ["bio", "math.graphs"]}),
        (
            EXPORT[:-1] + ",topic_2\n" + MATH[:-1] + ",cs\n" + GRAPHS[:-1] + ",\n",
            {"p": ["cs", "math.graphs"]},
        ),
    ],
)
def test_a_table_gives_each_paper_its_topics(read, content, expected):
    found = read(content)
    assert {row["id"]: row["labels"] for row in found.table().to_pylist()} == expected
    assert (found.passed_over, found.notes) == ([], [])


def test_what_is_not_used_is_named(read):
    found = read("id,topics,new topic\np,bio,cs\np,nonsense,\n,bio,\n")
    assert found.table().to_pylist() == [{"id": "p", "labels": ["bio"]}]
    assert [row.partition(":")[0] for row in found.passed_over] == ["line 3", "line 4"]
    assert "'new topic'" in found.notes[0]
    assert "set direct to true" in read(EXPORT + MATH).passed_over[0]
    assert (
        "'Biology' is not read" in read(EXPORT + GRAPHS.replace("Graph theory", "Biology", 1)).passed_over[0]
    )
    found = read("id,labels,topic\np,,bio\n")
    assert (found.by_key, "'topic' is not read" in found.passed_over[0]) == ({}, True)
    with pytest.raises(InputError, match="line 2: direct is 'maybe'"):
        read(EXPORT + MATH.replace("false", "maybe"))


@pytest.mark.parametrize(
    "content", ["id,title,Thema,deleted\np,Tides,bio,\n", "id,Thema\np,bio\n", "topics\nbio\n"]
)
def test_a_table_whose_topics_are_not_found_takes_none_away(read, content):
    with pytest.raises(InputError, match="must have a column named id, and one named labels or topics"):
        read(content)


def test_an_export_given_back_as_it_is_changes_no_heading(library, tmp_path):
    (tmp_path / "all.csv").write_text(text(library.index, "csv"))
    report = library.night([], delta=True, corrections=tmp_path / "all.csv")
    assert (report["counts"]["headings_added"], report["counts"]["headings_removed"]) == (0, 0)
    assert (report["counts"]["corrected"] > 190, report["corrections_passed_over"]) == (True, [])


def test_a_correction_that_loses_its_topic_or_its_paper_is_named(library, sample, sample_rows, tmp_path):
    (tmp_path / "fixes.csv").write_text("id,topics\nsample-001,cs.crypto\nsample-002,math\n")
    library.night([], delta=True, corrections=tmp_path / "fixes.csv")
    lines = (sample / "taxonomy.tsv").read_text().splitlines(keepends=True)
    (tmp_path / "newer.tsv").write_text("".join(line for line in lines if not line.startswith("cs.crypto")))
    rows = [sample_rows[0], sample_rows[1] | {"id": "SAMPLE-002"}, *sample_rows[2:]]
    report = library.night(rows, taxonomy=tmp_path / "newer.tsv")
    assert report["corrections_passed_over"] == [
        "sample-001: the taxonomy no longer has 'cs.crypto', so the paper has no topic"
    ]
    assert report["unmatched_corrections"] == [{"id": "sample-002", "near": "SAMPLE-002"}]
    assert library.night(rows, forget="corrections")["counts"]["corrected"] == 0
    assert directs(library.index)["sample-001"]
