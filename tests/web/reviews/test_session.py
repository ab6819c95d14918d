import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from pymarc import Field, Indicators, Record, Subfield, record_to_xml
from support.medical import ALZHEIMER, DEMENTIA, HUMANS, ULCER
from support.reviews import ODD_ID, RELEASES, SAMPLE

import hmltc
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.index.index_versions import Version
from hmltc.index.stored_rows import read_rows
from hmltc.web.reviews.journal import Conflict, ReviewDecision
from hmltc.web.reviews.workspace import DecisionFilter

EVERY = slice(None)


def rows_of(index):
    columns = ["id", "topics", "direct", "direct_scores", "corrected", "familiar", "accepted"]
    return {
        row["id"]: row for batch in read_rows(Version.current(index), columns) for row in batch.to_pylist()
    }


def whole_queue(session, queue, topic=None):
    ids = []
    while paper := session.workspace().next_paper(queue, topic, passed=ids):
        ids.append(paper["id"])
    return ids


def decide(session, paper, *topics, **fields):
    decision = ReviewDecision(paper=paper, topics=topics, **fields)
    session.decide(decision)
    return decision


def group(paper, name):
    return [heading["id"] for heading in paper["headings"] if heading["group"] == name]


def listed(found):
    return [paper["id"] for paper in found["papers"]]


def without_model(reviewable, tmp_path):
    """A copy whose index was scored by a model that has since been deleted."""
    model = shutil.copytree(reviewable.model, tmp_path / "gone")
    moved = replace(reviewable, index=tmp_path / "other-index", model=model)
    moved.classify(explain=True)
    return moved


def test_each_queue_holds_its_papers_once(reviewable):
    session = reviewable.session()
    rows = rows_of(reviewable.index)
    under_math = [id_ for id_, row in rows.items() if "math" in [topic["id"] for topic in row["topics"]]]
    unfamiliar = [id_ for id_, row in rows.items() if row["familiar"] is False]
    assert 0 < len(under_math) < len(rows)
    assert "recipe" in unfamiliar
    assert sorted(whole_queue(session, "uncertain")) == sorted(rows)
    assert sorted(whole_queue(session, "topic", "math")) == sorted(under_math)
    assert sorted(whole_queue(session, "unfamiliar")) == sorted(unfamiliar)
    assert session.status("math")["waiting"]["topic"] == len(under_math)
    assert "unaccepted" not in session.status()["waiting"]


def test_a_topics_queue_goes_by_the_heading_that_lies_under_it(trials):
    session = trials.session()
    assert whole_queue(session, "topic", DEMENTIA) == [f"trial-{number}" for number in (1, 3, 0, 4, 2)]
    assert session.workspace().next_paper("topic", "D001927")["start"] == ALZHEIMER


def test_the_papers_that_a_precision_did_not_accept_have_a_queue(trials, write_jsonl):
    sure = {"id": "sure", "abstract": "Humans. " * 30}
    write_jsonl(trials.papers, [sure, {"id": "unsure", "title": "Ulcer"}, {"id": "none", "title": "Tides"}])
    trials = replace(trials, index=trials.index.parent / "promised")
    trials.classify(precision=0.9)
    session = trials.session()
    assert sorted(whole_queue(session, "unaccepted")) == ["none", "unsure"]
    assert "Not accepted" in session.workspace().paper("unsure")["remarks"][0]
    decide(session, "unsure", ULCER, queue="random")
    decide(session, "sure", ULCER, queue="random")
    status = session.status()
    assert (status["waiting"]["unaccepted"], status["promised"]) == (1, 0.9)
    assert (status["precision"]["papers"], status["precision"]["precision"]) == (1, 0)


def test_headings_show_their_own_scores_with_runners_up_below(trials):
    paper = trials.session().workspace().paper("trial-0")
    row = rows_of(trials.index)["trial-0"]
    scores = {heading["id"]: heading["score"] for heading in paper["headings"]}
    assert paper["ticks"] == group(paper, "given") == row["direct"]
    assert (scores[HUMANS], scores[DEMENTIA]) == (0.95, 0.8)
    assert [scores[id_] for id_ in group(paper, "runner-up")] == [0.5] * 4


def test_a_blocked_topic_is_no_runner_up(trials):
    trials.classify(block=["D900013"])
    assert group(trials.session().workspace().paper("trial-0"), "runner-up") == [
        "D900014",
        "D900015",
        "D900016",
    ]


def test_a_decided_paper_leaves_the_queues_of_every_process(reviewable):
    first = reviewable.session()
    second = reviewable.session()
    order = whole_queue(first, "random")
    assert order != sorted(order)
    decide(second, order[0], "math")
    decide(second, order[1])
    assert whole_queue(first, "random") == order[2:]
    assert listed(first.workspace().find_decisions(DecisionFilter(), EVERY)) == [order[1], order[0]]
    assert first.workspace().paper(order[0])["ticks"] == ["math"]
    with pytest.raises(Conflict):
        first.decide(ReviewDecision(paper=order[0], topics=()), seen="")


def test_two_tabs_get_different_papers_while_there_are_any(reviewable):
    workspace = reviewable.session().workspace()
    first = workspace.next_paper("random", tab="a")["id"]
    assert workspace.next_paper("random", tab="a")["id"] == first
    assert workspace.next_paper("random", tab="b")["id"] != first
    others = set(rows_of(reviewable.index)) - {first}
    assert workspace.next_paper("random", tab="b", passed=others)["id"] == first


def test_precision_counts_the_headings_that_were_kept_in_the_random_queue(trials):
    session = trials.session()
    given = {id_: row["direct"] for id_, row in rows_of(trials.index).items()}
    narrower = [ALZHEIMER if id_ == DEMENTIA else id_ for id_ in given["trial-0"]]
    decide(session, "trial-0", *narrower, queue="random")
    decide(session, "trial-8", ULCER, queue="uncertain")
    assert session.status()["precision"]["precision"] == 14 / 15
    wrong = decide(session, "trial-9", ULCER, queue="random")
    assert session.status()["precision"]["precision"] == 14 / 29
    decide(session, "trial-0", HUMANS)
    assert session.status()["precision"]["precision"] == 1 / 29
    session.withdraw(wrong.paper, wrong.id)
    estimate = session.status()["precision"]
    assert (estimate["papers"], estimate["topics"], estimate["precision"]) == (1, 15, 1 / 15)
    assert estimate["low"] < 1 / 15 < estimate["high"]


@pytest.mark.parametrize(
    ("query", "first", "total"),
    [
        ("trial-1", "trial-1", 11),
        (" https://doi.org/10.1000/t.1 ", "trial-1", 1),
        ("DOI:10.1000/T.12", "trial-12", 1),
        ("Trial 3 of a new treatment", "trial-3", 1),
        ("ROWDE", "crowded", 1),
        ("SURVEY, nursing", "crowded", 1),
        ("tides", None, 0),
        ("%", None, 0),
    ],
)
def test_a_paper_is_found_by_its_id_its_doi_or_words_of_its_title(trials, query, first, total):
    found = trials.session().workspace().find_papers(query, slice(1))
    assert (listed(found), found["total"]) == ([first] if first else [], total)


def test_decisions_are_filtered_by_reviewer_time_and_topic(trials):
    session = trials.session()
    days = [datetime(2020, 1, day, tzinfo=UTC) for day in (1, 2, 3)]
    decide(session, "trial-0", HUMANS, reviewer="a", time=days[0])  # It rejects Dementia.
    decide(session, "trial-8", ALZHEIMER, reviewer="b", time=days[1])
    decide(session, "trial-9", ULCER, reviewer="a", time=days[2])

    def found(**wanted):
        return listed(session.workspace().find_decisions(DecisionFilter(**wanted), EVERY))

    assert found(reviewer="a") == ["trial-9", "trial-0"]
    assert found(since=days[1], before=days[2]) == ["trial-8"]
    assert found(topic=DEMENTIA) == ["trial-8", "trial-0"]


def test_history_has_each_entry_against_the_one_before(reviewable):
    session = reviewable.session()
    decide(session, ODD_ID, "math.graphs", "bio")
    second = decide(session, ODD_ID, "bio")
    session.withdraw(ODD_ID, second.id)
    decide(session, ODD_ID)
    history = session.workspace().paper(ODD_ID)["history"]
    assert [(entry["state"], entry["added"], entry["removed"]) for entry in history] == [
        ("overruled", ["Biology"], []),
        ("withdrawn", [], ["Graph theory"]),
        ("withdrawal", ["Graph theory"], []),
        ("counts", [], ["Graph theory", "Biology"]),
    ]


def test_without_the_model_evidence_and_its_topics_come_from_the_index_and_the_journal(reviewable, tmp_path):
    moved = without_model(reviewable, tmp_path)
    with_model = moved.session(model=None)  # The index says where it is.
    assert (
        len({found["weight"] for found in with_model.workspace().paper(ODD_ID)["headings"][0]["evidence"]})
        > 1
    )
    decide(with_model, "sample-001", "bio")
    given = group(with_model.workspace().paper("sample-001"), "given")
    moved.classify()
    shutil.rmtree(moved.model)

    workspace = moved.session(model=None).workspace()
    paper = workspace.paper(ODD_ID)
    best = paper["headings"][0]
    assert (best["id"], best["context"]) == ("math.graphs", "Mathematics")
    spans = [span for found in best["evidence"] for span in found["spans"]]
    assert any("graph" in paper[span["field"]][span["start"] : span["end"]] for span in spans)
    assert group(workspace.paper("sample-001"), "given") == given


def test_inputs_that_differ_from_the_index_are_used_as_far_as_they_go(reviewable, write_jsonl):
    first, second, *_ = map(json.loads, reviewable.papers.read_text().splitlines())
    edited = {**second, "title": "A new title"}
    write_jsonl(reviewable.papers, [first, "{broken", edited, {"id": "new", "title": "Not indexed"}])
    session = reviewable.session()
    assert sorted(whole_queue(session, "uncertain")) == [first["id"], second["id"]]
    remarks = [session.workspace().paper(row["id"])["remarks"] for row in (first, second)]
    assert remarks == [[], ["The record has changed since it was scored."]]
    assert "no text for 39 of the index's 41 papers" in session.status()["notes"][0]

    write_jsonl(reviewable.papers, [{"id": "new", "title": "Not indexed"}])
    with pytest.raises(hmltc.InputError, match="Give the files that classify read"):
        reviewable.session()


def test_papers_with_one_text_keep_their_own_records_and_are_read_as_classify_read_them(
    reviewable, write_jsonl
):
    rows = [{"key": name, "heading": "Editorial", "authors": [name]} for name in ("Ames", "Bohr")]
    write_jsonl(reviewable.papers, rows)
    twins = replace(reviewable, index=reviewable.index.parent / "twins")
    twins.classify(fields={"id": "key", "title": "heading"})
    workspace = twins.session().workspace()
    assert [workspace.paper(name)["authors"] for name in ("Ames", "Bohr")] == [["Ames"], ["Bohr"]]


def marc_record(agency, title):
    record = Record(leader="00000nam a2200000 i 4500")
    record.add_field(Field("001", data="17"), Field("003", data=agency))
    record.add_field(Field("245", Indicators("0", "0"), [Subfield("a", title)]))
    record.add_field(Field("500", Indicators(" ", " "), [Subfield("a", f"Gift of {agency}.")]))
    return record


def harvest_page(records):
    wrapped = "".join(
        f"<record><header><identifier>oai:x:{number}</identifier></header>"
        f"<metadata>{record_to_xml(record, namespace=True).decode()}</metadata></record>"
        for number, record in enumerate(records)
    )
    return f'<OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/"><ListRecords>{wrapped}</ListRecords></OAI-PMH>'


@pytest.mark.parametrize("is_harvest", [False, True])
def test_a_papers_own_marc_record_is_shown_whole_with_the_ticked_headings(trials, tmp_path, is_harvest):
    records = [marc_record("DLC", "Humans and humans"), marc_record("OCoLC", "Tides")]
    marc = replace(trials, index=tmp_path / "of-marc", papers=tmp_path / "records")
    binary = b"".join(record.as_marc() for record in records)
    marc.papers.write_bytes(harvest_page(records).encode() if is_harvest else binary)
    marc.classify()
    workspace = marc.session(agency="XX-1").workspace()
    for title, agency in (("humans", "DLC"), ("tides", "OCoLC")):
        (paper,) = listed(workspace.find_papers(title, EVERY))
        lines = workspace.marc(paper, [ULCER])["lines"]
        assert [line[1:4] for line in lines] == ["LDR", "001", "003", "245", "500", "650", "883"]
        assert f"Gift of {agency}" in lines[4]
        assert lines[5].startswith("=650  \\2") and "$aUlcer" in lines[5]
        assert lines[6].endswith("$qXX-1")


def test_a_full_text_with_no_abstract_shows_its_start_with_the_evidence(reviewable, write_jsonl, tmp_path):
    body = "Thanks to all. " * 10 + "We bound the chromatic number of planar graphs. " * 200
    write_jsonl(reviewable.papers, [{"id": "1", "title": "Notes", "body": body}])
    full = replace(reviewable, index=tmp_path / "full")
    full.classify()
    paper = full.session().workspace().paper("1")
    best = paper["headings"][0]
    span = best["evidence"][0]["spans"][0]
    assert paper[span["field"]][span["start"] : span["end"]] == best["evidence"][0]["text"]
    assert "planar graphs" in best["passages"][0]["text"]


def test_what_the_index_does_not_have_is_refused(reviewable):
    session = reviewable.session()
    with pytest.raises(hmltc.UsageError, match="no paper 'nope'"):
        decide(session, "nope", "math")
    with pytest.raises(hmltc.UsageError, match="no topic 'nope'"):
        decide(session, ODD_ID, "nope")
    assert not (reviewable.index / "review").exists()


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_an_index_of_an_earlier_release_can_be_reviewed(reviewable, tmp_path, version):
    release = RELEASES / version
    index = shutil.copytree(release / "index", tmp_path / "old")
    old = replace(reviewable, index=index, papers=release / "collection.jsonl", model=release / "models/fast")
    session = old.session()
    rows = rows_of(index)
    for id_ in listed(session.workspace().find_papers("sample", EVERY)):
        assert sorted(session.workspace().paper(id_)["ticks"]) == sorted(rows[id_]["direct"])
    assert session.workspace().next_paper("uncertain")["id"] in rows
    assert ("unfamiliar" in session.status()["waiting"]) == (version != "0.1.0")


def test_the_next_night_applies_decisions_and_a_withdrawal_brings_the_paper_back(reviewable):
    session = reviewable.session()
    before = session.workspace().paper(ODD_ID)["headings"]
    decision = decide(session, ODD_ID, "bio.ecology")
    reviewable.classify(keep_versions=1)
    row = rows_of(reviewable.index)[ODD_ID]
    assert (row["direct"], row["corrected"]) == (["bio.ecology"], True)
    assert session.workspace().next_paper("random")  # Its version has been deleted.
    session.follow_index()
    paper = session.workspace().paper(ODD_ID)
    assert (paper["ticks"], paper["headings"][: len(before)]) == (["bio.ecology"], before)

    session.withdraw(ODD_ID, decision.id)
    assert session.workspace().paper(ODD_ID)["ticks"] == ["math.graphs"]
    assert ODD_ID in whole_queue(session, "topic", "math.graphs")
    reviewable.classify()
    assert not rows_of(reviewable.index)[ODD_ID]["corrected"]


def test_a_files_correction_counts_again_after_a_withdrawal(reviewable, tmp_path):
    (tmp_path / "fixes.csv").write_text("id,topics\nsample-001,math\n")
    reviewable.classify(corrections=tmp_path / "fixes.csv")
    session = reviewable.session()
    decision = decide(session, "sample-001", "bio")
    assert session.workspace().paper("sample-001")["ticks"] == ["bio"]
    session.withdraw("sample-001", decision.id)
    assert session.workspace().paper("sample-001")["ticks"] == ["math"]
    assert session.status()["waiting"]["random"] == 40


@pytest.mark.engine
def test_prepare_learns_from_decisions_where_no_other_paper_has_a_label(reviewable, tmp_path):
    session = reviewable.session()
    decide(session, ODD_ID, "bio.ecology", "math")
    decide(session, "sample-001")
    options = {
        "taxonomy": SAMPLE / "taxonomy.tsv",
        "corrections": reviewable.index,
        "out": tmp_path / "corpus",
    }
    result = hmltc.prepare(reviewable.papers, **options)
    labelled = Corpus.open(tmp_path / "corpus").labelled(*SPLITS).head(10)
    assert [(paper["id"], sorted(paper["labels"])) for paper in labelled] == [
        (ODD_ID, ["bio.ecology", "math"])
    ]
    assert "1 got no topic" in " ".join(result["notes"])
    assert hmltc.prepare(reviewable.papers, **options, reuse=True)["up_to_date"]
