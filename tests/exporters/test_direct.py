"""The direct topics and the ranking in each format."""

import json
import shutil

import pytest
from support.exports import SECOND, item, lines, table, text
from support.indexes import publish_night
from support.release import RELEASES

import hmltc
from hmltc.exporters.formats import EXPORTERS

pytestmark = pytest.mark.engine


def test_direct_only_leaves_out_the_ancestors(index, out):
    row = lines(index, direct_only=True)["b"]
    assert row["topics"] == [{"id": "logic", "name": "Logic", "score": 0.6}]
    assert row == lines(index)["b"] | {"topics": row["topics"]}
    assert [row[:2] + row[6:7] for row in table(text(index, "csv", direct_only=True))[1:]] == [
        ["007", "cs/ai", "true"],
        ["b", "logic", "true"],
        ["c", "math", "true"],
    ]
    update = json.loads(text(index, "solr", direct_only=True))[0]
    assert update["hmltc_topics"] == update["hmltc_direct"] == {"set": ["cs/ai"]}
    assert update["hmltc_scores"] == {"set": [0.75]}
    assert update["hmltc_facets"] == {"set": ["0/cs/", "1/cs/cs%2Fai/"]}
    publish_night(index, {item(0): {"logic": 0.6}})
    hmltc.export(index, to="dspace", out=out, direct_only=True)
    assert table((out / "part-000001.csv").read_text())[1][1:4] == ["Logic", "logic", "logic"]


def test_a_correction_is_direct_as_given_even_with_its_ancestor(index):
    publish_night(index, SECOND, corrections={"e": ["cs", "logic"]})
    row = lines(index, direct_only=True)["e"]
    assert sorted(row["direct"]) == ["cs", "logic"]
    assert [topic["id"] for topic in row["topics"]] == row["direct"]


def test_every_format_has_the_whole_stored_ranking(index, out):
    publish_night(index, {item(0): {"logic": 0.9, "cs/ai": 0.4, "-a||b::": 0.3}})
    ranking = ["logic", "cs/ai", "-a||b::"]
    assert lines(index)[item(0)]["ranking"] == ranking
    assert json.loads(text(index, "solr"))[0]["hmltc_ranking"] == {"set": ranking}
    assert {row[7] for row in table(text(index, "csv"))[1:]} == {"logic|cs/ai|-a%7C%7Cb::"}
    hmltc.export(index, to="opensearch", out=out)
    document = json.loads((out / "part-000001.ndjson").read_text().splitlines()[1])["doc"]
    assert (document["hmltc_direct"], document["hmltc_ranking"]) == (["logic"], ranking)
    hmltc.export(index, to="dspace", out=out)
    assert table((out / "part-000001.csv").read_text())[1][-1] == "logic||cs/ai||-a%7C%7Cb%3A%3A"


def test_changing_to_direct_only_exports_every_paper_again(index):
    counts = [len(lines(index, changed=True, direct_only=only)) for only in (False, False, True, True)]
    assert counts == [4, 0, 4, 0]


def test_a_catalogue_gets_no_new_field_until_it_is_named(index):
    def fields(**options):
        return set(json.loads(text(index, "solr", since=0, **options))[0]) & {"hmltc_direct", "hmltc_ranking"}

    assert fields(field_names={"direct": "", "ranking": ""}) == set()
    assert text(index, "solr", changed=True).split() == ["[", "]"]
    assert fields() == set()
    assert fields(field_names={"direct": "hmltc_direct"}) == {"hmltc_direct"}
    assert fields(bookmark="new") == {"hmltc_direct", "hmltc_ranking"}


def test_an_index_of_the_first_release_exports_its_most_specific_topics(tmp_path):
    index = shutil.copytree(RELEASES / "0.1.0/index", tmp_path / "index")
    taxonomy = hmltc.Taxonomy.load(RELEASES / "0.1.0/corpus/taxonomy.json")
    rows = lines(index).values()
    assert any(len(row["direct"]) < len(row["topics"]) for row in rows)
    for row in rows:
        ids = [topic["id"] for topic in row["topics"]]
        parents = {parent for id_ in ids for parent in taxonomy[id_].parents}
        assert row["direct"] == [id_ for id_ in ids if id_ not in parents]
    for to in EXPORTERS.keys() - {"dspace"}:  # Its ids are no UUIDs.
        result = hmltc.export(
            index, to=to, out=tmp_path / to, direct_only=True, partial=to.startswith("marc")
        )
        assert result["papers"] == len(rows)
