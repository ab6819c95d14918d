"""A bad night stops, shows what it would have done, and keeps its work."""

import json

import pytest
from support.nights import directs
from support.release import RELEASES

import hmltc
from hmltc.core.errors import InputError, UsageError
from hmltc.index.index_versions import Version


def tombstones(rows):
    return [{"id": row["id"], "deleted": True} for row in rows]


def emptied(rows, *names, value=""):
    return [row | dict.fromkeys(names, value) for row in rows]


def renamed_after(rows, count):
    return rows[:count] + [
        {"id": row["id"], "title": row["title"], "resume": row["abstract"]} for row in rows[count:]
    ]


def with_others_texts(rows):
    return [other | {"id": row["id"]} for row, other in zip(rows, rows[7:] + rows[:7], strict=True)]


BAD_NIGHTS = {
    "a tombstone for every paper": (tombstones, True, "the paper is deleted. For example, sample-001 loses"),
    "no abstracts": (
        lambda rows: emptied(rows, "abstract"),
        False,
        "abstract is missing from 200 of the 200",
    ),
    "placeholders": (
        lambda rows: emptied(rows, "abstract", value="[No abstract available]"),
        False,
        "abstract is missing from 200",
    ),
    "blanks": (
        lambda rows: emptied(rows, "abstract", value=" " * 200),
        False,
        "abstract is missing from 200",
    ),
    "pandas' nan": (
        lambda rows: emptied(rows, "abstract", value="nan"),
        False,
        "abstract is missing from 200",
    ),
    "a column renamed midway": (
        lambda rows: renamed_after(rows, 160),
        False,
        "abstract is missing from 40 of the 200",
    ),
    "a delta with no titles": (
        lambda rows: emptied(rows[:12], "title"),
        True,
        "title is missing from 12 of the 12",
    ),
    "a delta of empty texts": (
        lambda rows: [{"id": row["id"], "title": ""} for row in rows[:8]],
        True,
        "8 indexed papers had text and now have none",
    ),
    "ids that slipped by some rows": (with_others_texts, False, "the record's text has changed"),
}


@pytest.mark.parametrize(("spoil", "delta", "message"), BAD_NIGHTS.values(), ids=BAD_NIGHTS)
def test_a_bad_input_stops_and_its_scores_serve_a_rerun(library, sample_rows, spoil, delta, message):
    with pytest.raises(InputError, match=message):
        library.night(spoil(sample_rows), delta=delta)
    assert Version.current(library.index).number == 1
    assert "--max-changes 1" in json.loads((library.index / "report.json").read_text())["error"]
    report = library.night(spoil(sample_rows), delta=delta, max_changes=1)
    assert (report["version"], report["counts"]["scored"]) == (2, 0)


def test_a_refused_night_leaves_nothing_in_the_next(library, sample_rows):
    before = directs(library.index)
    with pytest.raises(InputError):
        library.night(with_others_texts(sample_rows))
    assert library.night()["counts"]["changed"] == 0
    assert directs(library.index) == before


def test_a_kept_field_that_goes_missing_stops_the_night(library, sample_rows):
    library.night(emptied(sample_rows, "shelf", value="A1"), keep="shelf")
    with pytest.raises(InputError, match="shelf is missing from 200"):
        library.night()
    assert library.night(keep="")["kept"] == []


def test_ordinary_edits_and_what_the_user_asks_for_pass(library, sample_rows):
    library.night(emptied(sample_rows[:3], "abstract") + tombstones(sample_rows[3:40]), delta=True)
    library.night([{"id": f"book-{number}", "title": "Wolves"} for number in range(30)], delta=True)
    library.night(sample_rows[:50], max_deletions=1)
    report = library.night(sample_rows[:50], block=["math", "cs", "bio"])
    assert (
        report["counts"]["headings_removed"] == sum(move["removed"] for move in report["heading_moves"]) > 30
    )
    assert library.night(sample_rows[:50], forget="block", fields={"abstract": ""})["counts"]["scored"] == 50


def test_a_lower_limit_is_heeded(library, sample_rows):
    with pytest.raises(InputError, match="over the limit of 1%"):
        library.night(tombstones(sample_rows[:4]), delta=True, max_changes=0.01)


def test_a_taxonomy_that_was_cut_stops_but_one_with_successors_passes(library, sample, tmp_path):
    heading, *lines = (sample / "taxonomy.tsv").read_text().splitlines()
    (tmp_path / "cut.tsv").write_text("\n".join([heading, *lines[:2]]))
    with pytest.raises(InputError, match="the topic is not in the taxonomy"):
        library.night(taxonomy=tmp_path / "cut.tsv")

    old = hmltc.Taxonomy.load(sample / "taxonomy.tsv")
    topics = [hmltc.Topic(f"x.{t.id}", t.name, tuple(f"x.{parent}" for parent in t.parents)) for t in old]
    renumbered = hmltc.Taxonomy(topics, replaced={topic.id: [f"x.{topic.id}"] for topic in old})
    (tmp_path / "renumbered.json").write_text(json.dumps(renumbered.to_json()))
    report = library.night(taxonomy=tmp_path / "renumbered.json")
    assert report["counts"]["headings_removed"] == report["index_totals"]["headings"]


def test_a_model_of_another_taxonomy_or_a_far_worse_one_stops_and_a_better_one_passes(
    library, sample, sample_rows, tmp_path, write_jsonl
):
    def trained(name, rows, taxonomy):
        papers = write_jsonl(tmp_path / f"{name}.jsonl", rows)
        hmltc.prepare(papers, taxonomy=taxonomy, out=tmp_path / f"{name}-corpus")
        hmltc.train(tmp_path / f"{name}-corpus", out=tmp_path / name, recipe="fast", local=True)
        return tmp_path / name

    (tmp_path / "other.tsv").write_text("id\tname\nodd\tOdd\neven\tEven\n")
    by_number = [row | {"labels": [["even", "odd"][number % 2]]} for number, row in enumerate(sample_rows)]
    with pytest.raises(InputError, match="the topic is not in the taxonomy"):
        library.night(model=trained("foreign", by_number, tmp_path / "other.tsv"), threshold=0.3)

    broad = [
        row | {"labels": sorted({label.partition(".")[0] for label in row["labels"]})} for row in sample_rows
    ]
    with pytest.raises(InputError, match="the new model has not learned the topic"):
        library.night(model=trained("broad", broad, sample / "taxonomy.tsv"))

    mislabelled = [
        row | {"labels": other["labels"]} for row, other in zip(sample_rows, sample_rows[::-1], strict=True)
    ]
    worse = trained("worse", mislabelled, sample / "taxonomy.tsv")
    with pytest.raises(InputError, match="the model or a setting has changed"):
        library.night(model=worse)
    before = library.night(model=worse, max_changes=1)["index_totals"]["headings"]
    assert library.night()["counts"]["headings_removed"] > before / 2


def test_a_setting_does_not_let_a_bad_model_in_beside_it(library):
    with pytest.raises(InputError, match="It would remove"):
        library.night(model=RELEASES / "0.2.0/models/bilstm", max_topics=5)


def test_corrections_that_empty_most_papers_stop(library, sample_rows, tmp_path):
    (tmp_path / "fixes.csv").write_text("id,topics\n" + "".join(f"{row['id']},\n" for row in sample_rows))
    with pytest.raises(InputError, match="a correction gives the paper no topic"):
        library.night(corrections=tmp_path / "fixes.csv")


def test_changes_need_an_index_to_apply_to(tmp_path):
    release = RELEASES / "0.2.0"
    with pytest.raises(UsageError, match="no index at"):
        hmltc.classify(
            release / "models/fast", release / "collection.jsonl", out=tmp_path / "typo", delta=True
        )
    assert not (tmp_path / "typo").exists()
