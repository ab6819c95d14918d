"""The page of serve in a browser."""

import pytest
from selenium.webdriver import Keys
from support import medical
from support.browser import Page
from support.medical import DEMENTIA, HUMANS, compound
from support.pdfs import pdf
from support.reviews import MODEL, RECIPE, served

from hmltc.commands.options.servers import ServeOptions
from hmltc.commands.serve import load_projects, serving_application

TEXT = "Humans. " * 9 + "Dementia. " * 2 + "Alzheimer Disease. " * 4 + "Ulcer."


class TryPage(Page):
    def suggest(self, text):
        self.run("document.forms[0].elements.text.value = arguments[0]", text)
        self.click("#settings .primary")

    def set(self, name, value):
        field = self.find(f"[name={name}]")
        field.send_keys(Keys.CONTROL, "a")
        field.send_keys(str(value), Keys.TAB)
        self.settle()

    @property
    def scores(self):
        return list(zip(self.texts("#headings .name"), self.texts("#headings .score"), strict=True))


@pytest.fixture(scope="module")
def url(medical_index, tmp_path_factory):
    names = tmp_path_factory.mktemp("names") / "names.ttl"
    names.write_text(
        "@prefix skos: <http://www.w3.org/2004/02/skos/core#> .\n"
        f'<urn:x:1> a skos:Concept; skos:notation "{DEMENTIA}"; skos:prefLabel "Demenz"@de, "Dementia"@en .'
    )
    options = ServeOptions([f"mesh={medical_index.model}"], language=["de", "en"], taxonomy=names)
    with medical.known_scorer(), served(serving_application(load_projects(options), options)) as found:
        yield found


@pytest.fixture
def page(browser, url):
    return TryPage(browser, url).open()


@pytest.fixture
def sample_page(browser, server):
    return TryPage(browser, server).open()


def test_it_lists_what_the_api_answers_in_the_served_language(page, http, url):
    def from_api(**parameters):
        results = http.post(f"{url}v1/projects/mesh/suggest", data={"text": TEXT, **parameters}).json()[
            "results"
        ]
        return [(result["label"], f"{result['score']:.2f}") for result in results]

    page.suggest(TEXT)
    assert page.scores == from_api()
    assert page.scores[1:3] == [("Alzheimer Disease", "0.80"), ("Demenz", "0.67")]
    page.check()
    page.set("threshold", 0.6)
    assert page.scores == from_api(threshold=0.6)
    page.set("limit", 2)
    assert page.scores == from_api(limit=2)
    assert page.text("#message") == "The model gives 3 headings. The limit or the threshold hides 1."
    page.set("limit", 9)
    page.select("[name=language]", "en")
    assert page.scores == from_api(threshold=0.6, language="en")


def test_the_ticked_headings_are_copied_as_names_or_as_marc(page):
    page.suggest(TEXT)
    page.press(Keys.ARROW_DOWN, " ")
    page.set("limit", 20)

    def copied(button):
        page.click(button)
        page.wait(lambda: page.text("#message").startswith(("Copied 2", "The lines are selected")))
        return page.find("#copied").get_property("value").splitlines()

    assert copied("#copy-names") == [f"Humans\t{HUMANS}", f"Demenz\t{DEMENTIA}"]
    page.set("limit", 21)
    assert copied("#copy-marc")[1] == f"=650  \\2$aDemenz$0http://id.nlm.nih.gov/mesh/{DEMENTIA}"


def test_the_evidence_stays_in_view_beside_the_last_heading(page):
    page.resize(640, 800)
    page.suggest(
        "It was a long study. " * 200 + " ".join(f"{compound(number)}. " * 2 for number in range(30))
    )
    page.press(Keys.END)
    assert page.text(".chosen .name") == compound(24)
    assert all(page.in_view(part) for part in (".chosen", "#card mark", "#abstract mark"))
    page.check()


def test_a_text_that_the_model_cannot_judge_gets_no_tick(sample_page):
    sample_page.suggest(f"{RECIPE['abstract']} Planar. {RECIPE['abstract']}")
    assert sample_page.text("#warning b") == "The model cannot judge this text."
    assert sample_page.scores == []
    sample_page.check()
    sample_page.set("threshold", 0)
    sample_page.click("#warning button")
    assert sample_page.scores and "0.00" not in dict(sample_page.scores).values()
    assert sample_page.texts(".kept") == []


def test_a_pdf_is_read_and_what_was_cut_is_told(sample_page, tmp_path):
    body = ["We bound the chromatic number of planar graphs, and colour their vertices and edges."] * 27
    (tmp_path / "paper.pdf").write_bytes(pdf([("Colouring planar graphs", 20), *body]))
    (tmp_path / "scan.pdf").write_bytes(pdf([]))
    sample_page.browser.find_element("id", "pdf").send_keys(str(tmp_path / "paper.pdf"))
    sample_page.wait(lambda: sample_page.texts(".kept .name") == ["Graph theory"])
    assert sample_page.text("#title") == "Colouring planar graphs"
    assert "reads no full texts" in sample_page.text("#warning")
    sample_page.browser.find_element("id", "pdf").send_keys(str(tmp_path / "scan.pdf"))
    sample_page.wait(lambda: "scan" in sample_page.text("#warning"))
    assert sample_page.scores == []


def test_an_earlier_requests_failure_does_not_show_beside_a_later_result(page):
    page.run(
        """const real = fetch;
        window.fetch = () => { window.fetch = real; return new Promise((_, reject) => (window.fail = reject)); };
        document.forms[0].elements.title.value = "Ulcer";
        document.forms[0].requestSubmit();"""
    )
    page.suggest(TEXT)
    page.browser.execute_async_script("window.fail(new Error()); setTimeout(arguments[0], 50)")
    assert (page.text("#warning"), len(page.scores)) == ("", 4)


def test_a_text_over_the_limit_is_said_to_be_cut(http):
    options = ServeOptions([f"model={MODEL}"])
    with served(serving_application(load_projects(options), options)) as url:
        asked = {"project": "model", "text": "Planar graphs. " * 7000, "metadata": {"authors": "Ames, A."}}
        remarks = http.post(f"{url}api/try", json=asked).json()["remarks"]
    assert remarks == [
        "The text was cut: this model reads only its first 100,000 characters.",
        "This model was trained without these, so they do not count: authors.",
    ]
