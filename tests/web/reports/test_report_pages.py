"""The reports, as files and in a browser."""

import numpy as np
import pytest
from scipy import sparse
from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait
from support.browser import console_errors, visit
from support.indexes import publish_night

from hmltc.core.folders import write_manifest
from hmltc.core.storage import Location
from hmltc.data.taxonomy.tree import Taxonomy, Topic
from hmltc.index.index_versions import Version
from hmltc.index.report import summarise
from hmltc.scoring.evaluation.metrics import main_measure, measure
from hmltc.scoring.evaluation.outcomes import Outcomes
from hmltc.web.discovery.results import save_themes
from hmltc.web.reports.evaluation import marked, page_data
from hmltc.web.reports.page import render

SCRIPT = "</script><script>window.ran=1</script>"
MARKUP = "<b>&amp;</b><a href='x'>%{x}</a>"
ODD = Taxonomy([Topic("<i>", MARKUP), Topic("s", SCRIPT, ("<i>",)), Topic("e", "Économie")])


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent)"
    return browser.execute_script(script, selector)


def find(browser, selector):
    return browser.find_element("css selector", selector)


def assert_inert(browser):
    assert browser.execute_script("return window.ran") is None
    assert (len(texts(browser, "script")), texts(browser, "a, img")) == (3, [])
    assert console_errors(browser) == []


def night(index, counts, taxonomy=ODD, drift=None):
    """A version in which each topic has so many papers of its own."""
    previous, papers = Version.current_if_any(Location.of(index)), sum(counts.values())
    publish_night(index, {"1": {}}, taxonomy=taxonomy)
    totals = np.array([counts.get(id_, 0) for id_ in taxonomy.ids]) @ taxonomy.lineage
    topics = {id_: int(total) for id_, total in zip(taxonomy.ids, totals, strict=True) if total}
    found = {"counts": {"all_classified": papers}, "topics": topics, "rejects": {}, "stage_seconds": {}}
    version = Version.current(index)
    heading = {"status": "finished", "ended": "2026-01-02T03:04:05", "version": version.number, "model": "m1"}
    run = heading | summarise(found, taxonomy, previous) | {"taxonomy_changes": {}, "drift": drift}
    (version.folder / "report.json").write_json(run)
    write_manifest(version.folder, {**version.manifest, "model": "m1", "topics": topics, "papers": papers})


def evaluation_page(file, taxonomy, labels, given, mistakes=(), concepts=None):
    """Each paper has the label and the given topic of these columns."""

    def matrix(columns):
        return sparse.eye_array(len(taxonomy), dtype=bool, format="csr")[np.array(columns)]

    assigned = taxonomy.closed(matrix(given))
    scores = assigned.multiply(np.linspace(0.3, 1, len(given))[:, None]).tocsr()
    outcomes = Outcomes(matrix(labels), assigned, np.array(given)[:, None], scores)
    figures = measure(outcomes, taxonomy, [0] * len(taxonomy))
    figures |= {"model": "m1", "left_out": {}, "main_measure": main_measure(len(taxonomy))}
    data = page_data(taxonomy, outcomes, figures, mistakes, concepts) | {"recipe": "fast", "calibrated": True}
    file.write_text(render("evaluation", data), "utf-8")
    return file


def wide_taxonomy():
    return Taxonomy(Topic(f"t{n}", f"Topic {n}", (f"t{n % 10}",) if n >= 10 else ()) for n in range(5000))


def test_evaluate_writes_a_report_and_logs_it(
    cli, model, sample_rows, write_jsonl, mlflow_client, request, tmp_path
):
    wrong = [
        row
        | {"id": f"new{n}", "abstract": f"{row['abstract']} Again.", "labels": sample_rows[n - 7]["labels"]}
        for n, row in enumerate(sample_rows[:30])
    ]
    file = tmp_path / "report.html"
    figures = cli(
        "evaluate", model, write_jsonl(tmp_path / "p.jsonl", wrong), "--report", file, "--json"
    ).json
    assert figures["report"] == str(file)
    assert figures["calibration_error"] > 0.1
    experiments = [found.experiment_id for found in mlflow_client.search_experiments()]
    run = mlflow_client.search_runs(experiments, "tags.`hmltc.job` = 'evaluate'")[0]
    logged = {found.path: found.file_size for found in mlflow_client.list_artifacts(run.info.run_id)}
    assert logged["report.html"] == file.stat().st_size

    browser = request.getfixturevalue("browser")
    assert visit(browser, file) == [file.as_uri()]
    assert texts(browser, ".card b")[1] == f"{figures['micro_f1']:.1%}"
    evidence = (
        texts(browser, "article:first-of-type .note")[-1].removeprefix("Strongest first: ").split(" · ")
    )
    assert evidence[0] in texts(browser, "article:first-of-type mark")


def test_users_text_stays_text_in_an_evaluation(browser, tmp_path):
    pieces = marked(SCRIPT, [{"start": 9, "end": 17}])
    mistake = {"id": SCRIPT, "labels": ["s"], "topic": "<i>", "score": 0.9, "evidence": [SCRIPT]}
    mistake |= {"title": pieces, "abstract": pieces, "keywords": pieces}
    concepts = {
        "discriminative": [{"concept": SCRIPT, "topic": "s"}],
        "indiscriminative": [{"concept": MARKUP}],
    }
    file = evaluation_page(
        tmp_path / "r.html", ODD, [2, 2, 1], [2, 1, 1], mistakes=[mistake], concepts=concepts
    )
    assert visit(browser, file) == [file.as_uri()]
    assert (texts(browser, "article h3"), texts(browser, "h3 mark")) == ([SCRIPT], ["<script>"])
    assert texts(browser, "#concepts td:first-child")[-1].strip() == MARKUP
    assert {SCRIPT, MARKUP} <= set(texts(browser, "#map text"))
    tile = browser.find_element("xpath", "//*[@class='slicetext'][contains(., 'window.ran')]")
    ActionChains(browser).move_to_element(tile).perform()
    hover = WebDriverWait(browser, 20).until(lambda _: texts(browser, ".hovertext"))
    assert hover == [f"{SCRIPT}sPapers: 2F1: 66.7%"]
    assert_inert(browser)


def test_the_index_report_shows_what_moved_and_may_fetch_nothing(browser, cli, tmp_path):
    index, file = tmp_path / "index", tmp_path / "index.html"
    night(index, {"s": 2, "gone": 2}, Taxonomy([*ODD, Topic("gone", "Retired")]))
    night(index, {"s": 3, "e": 1})
    Location.of(index / "report.json").write_json(
        {"status": "failed", "ended": "2026-01-03", "error": SCRIPT}
    )
    assert cli("report", index, "--out", file, "--json").json == {"out": str(file), "version": 2, "papers": 4}
    assert visit(browser, file) == [file.as_uri()]
    moves = dict(zip(texts(browser, "#moved .ytick"), texts(browser, "#moved .bartext"), strict=True))
    assert moves == {"Retired": "−50", SCRIPT: "+25", MARKUP: "+25", "Économie": "+25"}
    assert texts(browser, ".warning")[0].endswith(SCRIPT)
    find(browser, "#search").send_keys("econ")
    assert texts(browser, "#topics td") == ["Économie e", "", "1", "1", "25.0%", "+25"]
    assert_inert(browser)
    assert (
        browser.execute_script("return fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
    )
    assert "Content Security Policy" in console_errors(browser)[0]


def test_the_index_report_shows_drift_themes_and_years_as_text(browser, cli, monkeypatch, tmp_path):
    index = tmp_path / "index"
    file = tmp_path / "index.html"
    topic = {"id": "s", "name": SCRIPT, "share": 0.5, "expected": 0.25}
    measures = {"unfamiliar": {"value": 0.2, "expected": 0.01, "is_worse": True}}
    drift = {"verdict": "retrain", "summary": MARKUP, "papers": 4, "compared_papers": 4}
    night(index, {"s": 3, "e": 1}, drift=drift | {"measures": measures, "topics": [topic]})
    theme = {"name": SCRIPT, "papers": 3, "share": 0.75, "confidence": 0.3, "novelty": None}
    theme |= {"concepts": [{"name": MARKUP, "papers": 3}], "examples": [{"id": MARKUP, "title": SCRIPT}]}
    theme |= {"nearest_topics": [topic], "named_topics": [topic]}
    found = {"version": 1, "model": "m1", "papers": 4, "sampled": 4, "confidence": 0.6, "themes": [theme]}
    save_themes(Version.current(index), found)
    series = [{"row": ODD.column[id_], "papers": [1, 2]} for id_ in ("<i>", "s", "e")]
    years = {"years": [2019, 2020], "papers": [2, 2], "topics": series, "left_out": 0}
    monkeypatch.setattr("hmltc.web.reports.index.topics_over_time", lambda version, topics: years)

    assert cli("report", index, "--out", file).code == 0
    assert visit(browser, file) == [file.as_uri()]
    assert texts(browser, ".verdict.retrain") == [MARKUP]
    cells = [text.strip() for text in texts(browser, "#drift td")]
    assert cells[:5] == ["Unfamiliar papers", "20.0%", "1.0%", "Clearly worse", f"Share of {SCRIPT} s"]
    assert texts(browser, "#themes h3") == [SCRIPT]
    assert texts(browser, "#years .legendtext") == [MARKUP, "Économie"]
    Select(find(browser, "#years-branch")).select_by_index(1)
    WebDriverWait(browser, 20).until(lambda _: texts(browser, "#years .legendtext") == [SCRIPT])
    assert_inert(browser)

    save_themes(Version.current(index), found | {"model": "another"})
    cli("report", index, "--out", file)
    assert 'id="themes"' not in file.read_text()


def test_five_thousand_topics_are_searched_sorted_and_opened_a_few_at_a_time(browser, tmp_path):
    taxonomy = wide_taxonomy()
    columns = [*range(10, 5000), *[taxonomy.column["t4321"]] * 3]
    visit(browser, evaluation_page(tmp_path / "r.html", taxonomy, columns, columns))
    assert len(texts(browser, "#map .slice")) < 320
    assert texts(browser, "#shown") == ["Showing 15 of 5,000"]
    find(browser, "#search").send_keys("t432")
    assert texts(browser, "#topics small")[0] == "t4321"
    find(browser, "#topics th button").click()
    assert texts(browser, "#topics small") == ["t432", *(f"t432{n}" for n in range(10))]
    find(browser, "#topics th button").click()
    assert texts(browser, "#topics small")[0] == "t4329"
    tile = browser.find_element("xpath", "//*[@class='slicetext'][. = 'Topic 1']")
    ActionChains(browser).move_to_element(tile).click().perform()
    WebDriverWait(browser, 20).until(lambda _: texts(browser, "#trail button") == ["All topics", "Topic 1"])
    assert_inert(browser)


@pytest.mark.parametrize("branches", [0, 50])
def test_a_large_vocabulary_leads_with_ndcg_and_says_what_it_leaves_out(
    branches, browser, monkeypatch, tmp_path
):
    monkeypatch.setattr("hmltc.web.reports.topics.MOST_TOPICS_SHOWN", 300)
    taxonomy = Taxonomy(
        Topic(f"t{n:05}", f"Topic {n}", (f"t{n % branches:05}",) if 0 < branches <= n else ())
        for n in range(12_000)
    )
    labels = [*range(1000, 1500), 11_999, 11_999]
    visit(
        browser,
        evaluation_page(tmp_path / "r.html", taxonomy, labels, [*labels[:251], *[1000] * 249, *labels[-2:]]),
    )
    assert texts(browser, ".card h3")[1] == "nDCG at 20"
    assert texts(browser, ".card b")[1] == f"{253 / 502:.1%}"
    used = 501 + branches
    note = " ".join(texts(browser, ".left-out")[0].split())
    assert (
        f"leaves out {12_000 - used:,} that have no paper, and the {used - 300} that have the fewest" in note
    )
    assert texts(browser, "#shown") == ["Showing 15 of 300"]
    find(browser, "#search").send_keys("11999")
    assert texts(browser, "#topics td")[1] == (
        "Topic 49" if branches else "0"
    )  # Its branch, if there are any.
    assert_inert(browser)


def test_the_report_of_a_large_index_holds_the_topics_in_use(browser, cli, monkeypatch, tmp_path):
    monkeypatch.setattr("hmltc.web.reports.topics.MOST_TOPICS_SHOWN", 300)
    night(tmp_path / "index", {"t4321": 3, "t17": 1}, wide_taxonomy())
    assert cli("report", tmp_path / "index", "--out", tmp_path / "r.html").code == 0
    visit(browser, tmp_path / "r.html")
    assert texts(browser, "#topics small") == ["t1", "t4321", "t7", "t17"]
    assert "leaves out 4,996 that have no paper." in texts(browser, ".left-out")[0]


def test_an_empty_first_version_has_a_report(browser, cli, tmp_path):
    night(tmp_path / "index", {})
    assert cli("report", tmp_path / "index", "--out", tmp_path / "r.html").code == 0
    visit(browser, tmp_path / "r.html")
    assert texts(browser, ".card b") == ["0", "0.0%", "0", "0"]


def test_a_report_replaces_only_a_report(cli, tmp_path):
    index, theirs = tmp_path / "index", tmp_path / "catalogue.html"
    night(index, {"e": 1})
    theirs.write_text("<html>ours</html>")
    for out in (theirs, index, index / "manifest.json", tmp_path / "new.jsonl"):
        assert cli("report", index, "--out", out).code == 2
    assert "is not a report" in cli("evaluate", "model", "papers", "--report", theirs).err
    assert theirs.read_text() == "<html>ours</html>"
    assert [cli("report", index, "--out", tmp_path / "r.html").code for _ in range(2)] == [0, 0]
