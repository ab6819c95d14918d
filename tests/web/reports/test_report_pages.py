"""The reports, as files and in a browser."""

import json

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from selenium.webdriver import Keys
from support.browser import Page
from support.indexes import publish_night
from support.medical import ALZHEIMER, HUMANS, ULCER
from support.reviews import RELEASES

from hmltc.core.storage import Location
from hmltc.data.taxonomy.tree import Taxonomy, Topic
from hmltc.index.index_versions import Version
from hmltc.scoring.evaluation.metrics import measure
from hmltc.scoring.evaluation.outcomes import Outcomes
from hmltc.web.discovery.results import save_themes
from hmltc.web.reports.evaluation import marked, page_data
from hmltc.web.reports.page import render
from hmltc.web.reports.topics import MOST_TOPICS_SHOWN

SCRIPT = "</script><script>window.ran=1</script>"
MARKUP = "<b>&amp;</b><a href='x'>%{x}</a>"
ODD = Taxonomy(
    [Topic("<i>", MARKUP), Topic("s", SCRIPT, ("<i>",), other_names=(MARKUP,)), Topic("e", "Économie")]
)
NAMES = "#topics tr:not(.details) td:first-child button"


class Report(Page):
    def __init__(self, browser, file):
        super().__init__(browser, file.as_uri())
        self.open()
        assert self.script_errors() == []

    def rows(self, table):
        script = """return [...document.querySelectorAll(`${arguments[0]} tr:has(td):not(.details)`)]
            .map((row) => [...row.cells].map((cell) => cell.textContent.replace(/\\s+/g, " ").trim()))"""
        return self.run(script, table)

    def search(self, words):
        self.find("#search").send_keys(Keys.CONTROL, "a")
        self.find("#search").send_keys(words)
        return self.texts(NAMES)

    def areas(self):
        script = """return [...document.querySelectorAll("#map button")].map((tile) => {
            const box = tile.getBoundingClientRect();
            return [tile.title.split(":")[0], box.width * box.height];
        })"""
        return dict(self.run(script))

    def check_both_widths(self):
        assert self.run("return window.ran") is None
        assert self.run("return document.querySelectorAll('script, img, a:not([href^=\"#\"])').length") == 2
        self.check()
        self.resize(390, 800)
        self.check()


@pytest.fixture
def index_report(browser, cli, tmp_path):
    def open_report(index):
        assert cli("report", index, "--out", tmp_path / "index.html").code == 0
        return Report(browser, tmp_path / "index.html")

    return open_report


def night(index, counts, taxonomy=ODD, **options):
    """A version in which each topic has so many papers of its own."""
    topics = [id_ for id_, count in counts.items() for _ in range(count)]
    papers = {str(number): {id_: 0.9} for number, id_ in enumerate(topics)}
    publish_night(index, papers, taxonomy=taxonomy, **options)


def evaluation_page(file, taxonomy, labels, given, **more):
    """Each paper has the label and the given topic of these columns."""

    def matrix(columns):
        return sparse.eye_array(len(taxonomy), dtype=bool, format="csr")[np.array(columns)]

    assigned = taxonomy.closed(matrix(given))
    scores = assigned.multiply(np.linspace(0.3, 1, len(given))[:, None]).tocsr()
    outcomes = Outcomes(matrix(labels), assigned, np.array(given)[:, None], scores)
    trained = np.zeros(len(taxonomy), int)
    figures = measure(outcomes, taxonomy, trained) | {"model": "m1", "left_out": {}, "by_threshold": []}
    figures |= {"by_precision": [], "threshold": None, "promise": None}
    titles = pa.table({"id": [MARKUP] * len(given), "title": [SCRIPT] * len(given)})
    file.write_text(
        render("evaluation", page_data(taxonomy, outcomes, figures, titles, trained) | more), "utf-8"
    )
    return file


def test_an_evaluation_leads_with_the_headings_and_opens_a_topics_errors(
    browser, cli, trials, write_jsonl, mlflow_client, tmp_path
):
    def paper(number, text, *labels):
        return {"id": f"p{number}", "title": f"Paper {number}", "abstract": text, "labels": [HUMANS, *labels]}

    humans = "Humans. " * 9
    papers = [paper(n, f"{humans} Dementia. Dementia. {n}", ALZHEIMER) for n in range(3)]
    papers += [paper(n, f"{humans} Ulcer. Ulcer. Ulcer. {n}", ULCER) for n in range(3, 10)]
    file = tmp_path / "report.html"
    figures = cli(
        "evaluate", trials.model, write_jsonl(tmp_path / "p.jsonl", papers), "--report", file, "--json"
    ).json
    assert figures["report"] == str(file)
    experiments = [found.experiment_id for found in mlflow_client.search_experiments()]
    run = mlflow_client.search_runs(experiments, "tags.`hmltc.job` = 'evaluate'")[0]
    logged = {found.path: found.file_size for found in mlflow_client.list_artifacts(run.info.run_id)}
    assert logged["report.html"] == file.stat().st_size

    report = Report(browser, file)
    assert (
        report.text(".quote b")
        == "8 of 10 subjects that it gives are right, and 8 of 10 that people gave are found."
    )
    assert "Giving every paper the 2 commonest subjects" in report.text(".quote")
    assert report.texts(".card b")[:3] == ["85.0%"] * 3
    assert ["0.6 the model's own", "85.0%", "85.0%", "85.0%", "100.0%"] in report.rows("#thresholds")
    assert ["0.7", "100.0%", "85.0%", "91.9%", "100.0%"] in report.rows("#thresholds")
    assert report.rows("#costliest") == [["Dementia", "0", "3", "3"], ["Alzheimer Disease", "3", "0", "3"]]
    assert report.rows("#pairs") == [["Alzheimer Disease", "Dementia", "3"]]
    assert set(report.texts("#mistakes .text mark")) == {"Dementia"}
    assert report.texts("#contents a") == report.texts("h2")

    report.find("#costliest button", "Alzheimer Disease").send_keys(Keys.ENTER)
    assert report.texts(".details h3") == ["Missed on 3 papers", "Wrongly given to 0 papers"]
    assert report.texts(".details li") == [f"Paper {n} p{n}" for n in range(3)]
    assert "Given in its place: Dementia (3)" in report.texts(".details p")
    report.check_both_widths()
    report.press(Keys.ENTER)
    assert report.texts(".details") == []


def test_users_text_stays_text_in_an_evaluation(browser, tmp_path):
    pieces = marked(SCRIPT, [{"start": 9, "end": 17}])
    mistake = {"id": SCRIPT, "labels": ["s"], "topic": "<i>", "score": 0.9, "evidence": [SCRIPT]}
    mistake |= {"title": pieces, "abstract": pieces, "keywords": pieces}
    concepts = {
        "discriminative": [{"concept": SCRIPT, "topic": "s"}],
        "indiscriminative": [{"concept": MARKUP}],
    }
    more = {"mistakes": [mistake], "concepts": concepts}
    report = Report(browser, evaluation_page(tmp_path / "r.html", ODD, [1, 1, 2], [1, 2, 2], **more))
    assert (report.texts("#mistakes .title"), report.texts(".title mark")) == ([SCRIPT], ["<script>"])
    assert report.texts("#concepts td:first-child") == [SCRIPT, MARKUP]
    report.click("#map b", MARKUP)
    report.click("#map b", SCRIPT)
    assert report.texts(".details li bdi") == [SCRIPT]
    report.check_both_widths()


def test_search_takes_synonyms_and_puts_exact_names_first(browser, tmp_path):
    names = ["Young Adult", "Adult Children", "Adult", "Adulteration", "Neoplasms"]
    taxonomy = Taxonomy(
        Topic(f"t{n}", name, other_names=("Tumors", "Adult") if n == 4 else ())
        for n, name in enumerate(names)
    )
    columns = [0] * 5 + [1] * 3 + [2, 3, 4]
    report = Report(browser, evaluation_page(tmp_path / "r.html", taxonomy, columns, columns))
    assert report.search("ADULT") == ["Adult", "Neoplasms", "Adult Children", "Adulteration", "Young Adult"]
    assert (report.search("tumor"), report.texts("#topics em")) == (["Neoplasms"], ["Tumors"])
    assert report.search("t3") == ["Adulteration"]
    report.search(Keys.BACKSPACE)
    report.click("#topics th button", "Topic")
    assert report.texts(NAMES) == sorted(names)


def test_a_tiles_area_is_its_papers_however_many_children_they_lie_under(index_report, tmp_path):
    children = [Topic(f"c{n}", f"Child {n}", ("many", "few") if n == 0 else ("many",)) for n in range(70)]
    taxonomy = Taxonomy([Topic("many", "Many"), Topic("few", "Few"), *children])
    papers = {f"a{n}": {child.id: 0.9 for child in children[n + 1 :]} for n in range(4)}
    papers |= {f"b{n}": {"few": 0.9} for n in range(5)} | {"both": {"c0": 0.9}}
    publish_night(tmp_path / "index", papers, taxonomy=taxonomy)
    report = index_report(tmp_path / "index")
    areas = report.areas()
    assert areas["Many"] / areas["Few"] == pytest.approx(5 / 6, rel=0.002)

    report.find("#map button:last-child").send_keys(Keys.ENTER)
    assert (report.texts("#trail button"), len(report.areas())) == (["All topics", "Many"], 60)
    report.click("#map-rest button", "Go on to the 10 smaller topics")
    areas = report.areas()
    assert [areas[f"Child {n}"] / areas["Child 0"] for n in (1, 2, 3)] == pytest.approx([1, 2, 3], rel=0.01)
    report.press(Keys.ESCAPE, Keys.ESCAPE)
    assert report.texts("#trail button") == ["All topics"]


def test_the_index_report_adds_up(index_report, trials, write_jsonl):
    kept = [json.loads(line) for line in trials.papers.read_text().splitlines()][3:]
    write_jsonl(
        trials.papers, [*kept, {"id": "trial-0", "deleted": True}, {"id": "new", "title": "Ulcer, ulcer"}]
    )
    trials.classify(max_deletions=1)
    report = index_report(trials.index)
    assert report.rows("#balance") == [
        ["Before this run", "21"],
        ["Added", "+1"],
        ["Removed by a deletion record", "−1"],
        ["Removed, since the snapshot lacks them", "−2"],
        ["Now", "19"],
    ]
    assert [row[1] for row in report.rows("#records")] == ["1", "18", "1", "20"]
    assert report.search("amentia") == ["Dementia"]
    assert report.rows("#topics")[0][1:3] == ["1", "2"]  # as a heading, and with Alzheimer Disease
    assert "that have no paper." in report.text(".left-out")
    report.check_both_widths()


def test_the_index_report_shows_what_moved_and_may_fetch_nothing(index_report, tmp_path):
    index = tmp_path / "index"
    night(index, {"s": 2, "gone": 2}, Taxonomy([*ODD, Topic("gone", "Retired")]))
    night(index, {"s": 3, "e": 1})
    Location.of(index / "report.json").write_json(
        {"status": "failed", "ended": "2026-01-03", "error": SCRIPT}
    )
    report = index_report(index)
    moves = {name: change for name, _, change in report.rows("#moved")}
    assert moves == {"Retired": "−50", SCRIPT: "+25", MARKUP: "+25", "Économie": "+25"}
    assert report.text(".warning").endswith(SCRIPT)
    assert report.search("econ") == ["Économie"]
    report.check_both_widths()
    report.run("document.getElementById('moves').scrollIntoView()")
    assert report.in_view("#moved td:last-child") == 4
    assert report.run("return fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
    report.script_errors()


def test_the_index_report_shows_drift_themes_and_years_as_text(index_report, tmp_path):
    index = tmp_path / "index"
    night(index, {"s": 3, "e": 1}, kept={str(number): {"year": 2019 + number // 2} for number in range(4)})
    version = Version.current(index)
    topic = {"id": "s", "name": SCRIPT, "share": 0.5, "expected": 0.25}
    drift = {"verdict": "retrain", "summary": MARKUP, "papers": 4, "compared_papers": 4, "topics": [topic]}
    drift["measures"] = {"unfamiliar": {"value": 0.2, "expected": 0.01, "is_worse": True}}
    stored = version.folder / "report.json"
    stored.write_json(stored.read_json() | {"drift": drift})
    theme = {"name": SCRIPT, "papers": 3, "share": 0.75, "confidence": 0.3, "novelty": None}
    theme |= {"concepts": [{"name": MARKUP, "papers": 3}], "examples": [{"id": MARKUP, "title": SCRIPT}]}
    theme |= {"nearest_topics": [topic], "named_topics": [topic]}
    found = {"version": 1, "model": "m1", "papers": 4, "sampled": 4, "confidence": 0.6, "themes": [theme]}
    save_themes(version, found)

    report = index_report(index)
    assert report.texts(".verdict.retrain") == [MARKUP]
    assert report.rows("#drift")[0] == ["Unfamiliar papers", "20.0%", "1.0%", "Clearly worse"]
    assert report.texts("#themes h3") == [SCRIPT]
    assert report.texts("#years .legend li") == [MARKUP, "Économie"]
    assert report.rows("#years-table") == [["2019", "100%", "0%"], ["2020", "50%", "50%"]]
    report.find("#years-branch").send_keys(Keys.ARROW_DOWN)
    assert report.texts("#years .legend li") == [SCRIPT]
    report.check_both_widths()

    save_themes(version, found | {"model": "another"})
    assert index_report(index).texts("#themes") == []


def test_a_large_vocabulary_says_what_it_leaves_out(browser, tmp_path):
    taxonomy = Taxonomy(Topic(f"t{n:05}", f"Topic {n}") for n in range(MOST_TOPICS_SHOWN + 500))
    columns = [*range(MOST_TOPICS_SHOWN + 100), MOST_TOPICS_SHOWN + 99]
    report = Report(browser, evaluation_page(tmp_path / "r.html", taxonomy, columns, columns))
    assert "leaves out 400 that have no paper, and the 100 that have the fewest" in report.text(".left-out")
    assert report.texts(NAMES)[0] == f"Topic {MOST_TOPICS_SHOWN + 99}"
    report.click("#more")
    assert report.text("#shown") == f"Showing 60 of {MOST_TOPICS_SHOWN:,}"


def test_an_empty_first_version_has_a_report(index_report, tmp_path):
    night(tmp_path / "index", {})
    assert index_report(tmp_path / "index").texts(".card b") == ["0", "0.0%", "0", "0"]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_index_of_an_earlier_release_has_a_report_that_claims_no_balance(cli, tmp_path, release):
    assert cli("report", RELEASES / release / "index", "--out", tmp_path / "r.html").code == 0
    assert 'id="balance"' not in (tmp_path / "r.html").read_text()


def test_a_report_replaces_only_a_report(cli, tmp_path):
    index, theirs = tmp_path / "index", tmp_path / "catalogue.html"
    night(index, {"e": 1})
    theirs.write_text("<html>ours</html>")
    for out in (theirs, index, index / "manifest.json", tmp_path / "new.jsonl"):
        assert cli("report", index, "--out", out).code == 2
    assert "is not a report" in cli("evaluate", "model", "papers", "--report", theirs).err
    assert theirs.read_text() == "<html>ours</html>"
    assert [cli("report", index, "--out", tmp_path / "r.html").code for _ in range(2)] == [0, 0]
