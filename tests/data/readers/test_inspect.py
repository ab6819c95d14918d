import csv
import json

import pytest

import hmltc
from hmltc.core.errors import InputError


def test_inspect_accounts_for_every_record(tmp_path, write_jsonl, cli):
    rows = [
        {"id": "1", "title": "One", "abstract": "[No abstract available]", "labels": ["cs"]},
        {"id": "1", "title": "Again", "abstract": "Some text", "keywords": ["k"]},
        '{"id": "cut',
        {"id": "2", "deleted": True},
        {"title": "No id"},
    ]
    path = write_jsonl(tmp_path / "in.jsonl", rows)
    result = cli("inspect", path, "--json").json
    fates = {"read": 5, "papers": 3, "deleted": 1, "rejected": 1, "made_id": 1, "duplicate": 1}
    holding = {"with_title": 3, "with_abstract": 1, "with_keywords": 1, "with_labels": 1}
    assert {name: count for name, count in result["counts"].items() if count} == fates | holding
    assert result["files"][0]["rejects"][0].startswith(f"{path}, line 3: not valid JSON")
    assert "5 records read: 3 papers, 1 deleted, 1 rejected." in cli("inspect", path).out
    printed = cli("inspect", path, "--records").out.splitlines()
    assert [json.loads(line)["title"] for line in printed] == ["One", "Again", "No id"]
    assert cli("inspect", path, "--records", "--json").code == 2


def test_inspect_starts_nothing_heavy(cold_cli, sample):
    outcome, imported = cold_cli("inspect", sample / "papers.jsonl", "--json")
    assert outcome.json["counts"]["papers"] == 200
    assert not imported & {"pyspark", "ray", "mlflow", "torch"}


def manifest(shared):
    with (shared / "formats" / "MANIFEST.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def test_real_exports(shared):
    exports = [row for row in manifest(shared) if row["format"] not in ("annif-vocab", "acm-ccsxml")]
    assert len(exports) > 20
    for row in exports:
        path = shared / "formats" / row["file"]
        counts, first = hmltc.inspect(path)["counts"], next(iter(hmltc.read(path, fields={"labels": ""})))
        keywords = [keyword.lstrip("*") for keyword in row["first_keywords"].split(" | ") if keyword]
        [expected] = hmltc.Papers.from_dicts([{"title": row["first_title"], "keywords": keywords}])
        assert (counts["papers"], counts["rejected"]) == (int(row["records"]), 0), path
        assert first["title"] == expected["title"], path
        assert not keywords or [k.lstrip("*") for k in first["keywords"]] == expected["keywords"], path
        if row["format"] != "oai-dc":  # The manifest counts every description there.
            assert counts["with_abstract"] == int(row["records_with_abstract"]), path


def test_scopus_rows_with_an_extra_cell_keep_their_ids(shared):
    ids = {paper["id"] for paper in hmltc.read(shared / "formats/scopus-csv/litstudy.csv")}
    assert len(ids) == 15
    assert all(id_.startswith("2-s2.0-") for id_ in ids)


def test_real_taxonomies_are_refused_as_such(shared):
    for path in [*(shared / "formats/annif-vocab").iterdir(), *(shared / "data/taxonomies").iterdir()]:
        with pytest.raises(InputError, match="is a taxonomy"):
            hmltc.inspect(path)
