"""Metadata, long texts and the bound on size, on made-up papers that are enough for a first ranker."""

import numpy as np
import pytest
from support.wide import fit_wide

from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.models.wide.scorer import WideScorer

TOPICS = 60
TAXONOMY = Taxonomy(Topic(f"t{number}", f"Subject{number}") for number in range(TOPICS))
MEGABYTES = 3


def made_up(count, seed):
    """A title tells which pair of topics a paper is in, and its author tells which of the two. Venues say nothing."""
    rng = np.random.default_rng(seed)
    return [
        {
            "title": f"clue{topic // 2} " + " ".join(f"word{word}" for word in rng.integers(20_000, size=4)),
            "authors": [f"{author(topic)}, Ann"],
            "venue": f"Journal {seed} {number}",
            "labels": [f"t{topic}"],
        }
        for number, topic in enumerate(rng.integers(TOPICS, size=count))
    ]


def author(topic):
    return "Palm" + "abcdefghij"[topic // 10] + "klmnopqrst"[topic % 10]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("record")
    settings = {"width": 16, "epochs": 1, "max_megabytes": MEGABYTES}
    classifier, details = fit_wide(folder, TAXONOMY, made_up(27_000, 0), made_up(400, 1), **settings)
    classifier.scorer.save(Location.of(folder / "scorer"))
    return classifier, details, folder / "scorer"


def test_a_field_gains_only_what_it_tells(trained):
    classifier, details, _ = trained
    assert classifier.scorer.fields == ("title", "abstract", "keywords", "authors", "venue", "body")
    assert details["field_gains"]["authors"] > 15
    # Each venue has one paper, and would give its label away to a ranker that had seen it.
    assert abs(details["field_gains"]["venue"]) < 1
    papers = made_up(300, 2)
    given = classifier.predict(papers)["direct"].to_pylist()
    assert np.mean([direct == paper["labels"] for direct, paper in zip(given, papers, strict=True)]) > 0.98


def test_a_paper_without_metadata_is_scored_by_its_text(trained):
    papers = [{"title": paper["title"], "labels": paper["labels"]} for paper in made_up(300, 2)]
    rankings = trained[0].predict(papers, limit=2)["ranking"].to_pylist()
    assert all(paper["labels"][0] in ranking for paper, ranking in zip(papers, rankings, strict=True))
    scores = trained[0].scorer.candidates(Papers.from_dicts(papers)).toarray()
    assert np.sort(scores)[:, -2:].mean() == pytest.approx(0.5, abs=0.1)


def test_the_reason_counts_the_author_s_papers_under_another_spelling(trained):
    papers = sum(paper["labels"] == ["t7"] for paper in made_up(27_000, 0))
    reasons = trained[0].reasons({"title": "clue3", "authors": [f"Ann {author(7)}"]}, ["t7", "t6"])[0]
    assert [reason["text"] for reason in reasons["t7"]["metadata"]] == [
        f"{papers} of this author's {papers} papers have it"
    ]
    assert "metadata" not in reasons["t6"]


def test_the_folder_is_bounded_holds_no_name_and_scores_the_same(trained):
    classifier, _, folder = trained
    files = [file.read_bytes() for file in folder.rglob("*") if file.is_file()]
    fixed_tables = 4 * 4 * 2**18  # those of the n-grams
    assert sum(map(len, files)) < 1e6 * MEGABYTES + fixed_tables
    assert not any(b"palm" in file.lower() for file in files)
    loaded = WideScorer.load(Location.of(folder))
    papers = Papers.from_dicts(made_up(50, 3))
    scores = loaded.candidates(papers)
    np.testing.assert_array_equal(scores.toarray(), classifier.scorer.candidates(papers).toarray())
    assert np.diff(scores.indptr).max() <= loaded.retriever.shortlist.size[0] < TOPICS


def test_a_model_of_titles_reads_a_long_text_in_pieces(trained):
    filler = " ".join(f"unknown{number}" for number in range(30))
    body = f"{filler}. " + "Here is clue4 once more. " * 40 + filler
    papers = [{"title": "clue1"}, {"title": "A study", "body": body}, {"title": "A study", "abstract": body}]
    rankings = trained[0].predict(papers, limit=2)["ranking"].to_pylist()
    assert list(map(set, rankings)) == [{"t2", "t3"}, {"t8", "t9"}, {"t8", "t9"}]
    best = trained[0].reasons(papers[1], ["t8"])[0]["t8"]["passages"][0]
    assert "clue4" in body[best["start"] : best["end"]]


def test_a_name_is_found_at_the_end_of_a_book(tmp_path):
    taxonomy = Taxonomy([Topic("tides", "Tidal power"), Topic("bees", "Beekeeping")])
    classifier, _ = fit_wide(tmp_path, taxonomy, [{"title": "Ferries"}])
    body = "Nothing happened on that day. " * 4000 + "Tidal power came at last. " * 600
    paper = {"title": "An island", "body": body}
    assert classifier.predict(paper)["ranking"].to_pylist()[0][0] == "tides"
    reason = classifier.reasons(paper, ["tides"])[0]["tides"]
    assert reason["names"] == ["Tidal power"] and reason["passages"][0]["end"] > 120_000
