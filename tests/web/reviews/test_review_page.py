"""The page of review in a browser, on a vocabulary of MeSH's shape."""

from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from selenium.webdriver import ActionChains, Keys
from support.browser import Page
from support.medical import ALZHEIMER, DEMENTIA, HUMANS, LEWY_BODY, SCOPE_NOTE, ULCER, compound
from support.reviews import MARKUP, ODD_ID, ODD_PAPER, review_served

from hmltc.web.reviews.journal import ReviewDecision

ROWS = "#headings li:not(.caption)"


class ReviewPage(Page):
    @property
    def paper(self):
        return self.text("#paper-id")

    @property
    def chosen(self):
        return self.text(".chosen .name")

    @property
    def edits(self):
        return self.texts("#headings .added .name"), self.texts("#headings .rejected .name")

    def wait_for_save(self):
        self.wait(lambda: self.find("#save").get_attribute("aria-disabled") == "false")

    def save(self):
        self.wait_for_save()
        self.press(Keys.ENTER)

    def add(self, words):
        self.press(words, Keys.ENTER)
        self.wait(lambda: self.run("return document.activeElement.type") == "checkbox")

    def undo(self):
        self.press("z", holding=Keys.CONTROL)

    def skip(self):
        self.press(Keys.ARROW_RIGHT, holding=Keys.SHIFT)

    def wait_for_paper(self, id_):
        self.wait(lambda: self.paper == id_)
        self.settle()


@pytest.fixture
def session(trials):
    return trials.session(reviewer="one")


@pytest.fixture
def page(browser, session):
    with review_served(session) as url:
        page = ReviewPage(browser, url)
        yield page
        assert page.script_errors() == []
        browser.get("about:blank")


def test_a_double_click_or_two_enters_save_one_paper(page, trials):
    page.open("?queue=random")
    first = page.paper
    page.wait_for_save()
    ActionChains(page.browser, duration=0).double_click(page.find("#save")).perform()
    page.wait(lambda: page.paper != first)
    second = page.paper
    page.wait_for_save()
    # The second Enter comes as soon as the next paper shows, however fast or slow this machine is.
    page.run(
        """new MutationObserver((_, observer) => {
            if (document.body.ariaBusy === "true") return;
            observer.disconnect();
            document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
        }).observe(document.body, { attributeFilter: ["aria-busy"] })"""
    )
    page.press(Keys.ENTER)
    page.wait_for_save()
    assert page.paper not in (first, second)
    assert set(trials.saved()) == {first, second}


def test_a_second_enter_on_a_found_heading_does_not_save(page, trials):
    page.open("?paper=trial-7").wait_for_save()
    page.press("ulcer")
    page.find("[role=option] .name", "Ulcer")
    page.browser.execute_async_script(
        """const key = { key: "Enter", bubbles: true };
        const enter = () => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", key));
        new MutationObserver((_, observer) => { observer.disconnect(); enter(); arguments[0](); })
            .observe(document.getElementById("headings"), { childList: true });
        enter();"""
    )
    page.settle()
    assert (page.paper, page.edits, trials.saved()) == ("trial-7", (["Ulcer"], []), {})


def test_typing_searches_and_undo_never_withdraws(page, trials):
    page.open("?paper=trial-7")
    page.press(" ")
    page.save()
    saved = trials.saved()
    assert HUMANS not in saved["trial-7"]
    following = page.paper

    page.add("ulcer")
    assert page.edits == (["Ulcer"], [])
    page.undo()
    assert (page.paper, page.edits) == (following, ([], []))
    page.undo()
    page.wait_for_paper("trial-7")
    assert page.edits == ([], ["Humans"])
    page.undo()
    assert (page.edits, page.text("#unsaved")) == (([], []), "Unsaved changes Discard")
    page.press("y", holding=Keys.CONTROL)
    assert (page.edits, page.text("#unsaved")) == (([], ["Humans"]), "")
    assert trials.saved() == saved


def test_ticks_and_their_undo_outlast_a_reload_a_skip_and_a_closed_tab(page, trials):
    page.open("?queue=random")
    paper = page.paper
    assert page.browser.current_url == f"{page.url}?queue=random&paper={paper}"
    page.press(" ")
    page.add("peptic")
    edits = (["Peptic Ulcer"], ["Humans"])

    page.browser.refresh()
    page.wait_for_paper(paper)
    assert page.edits == edits
    page.skip()
    assert page.browser.current_url.endswith(f"paper={page.paper}")
    assert (page.edits, page.text("[data-queue=unsaved]")) == (([], []), "Unsaved 1")
    page.browser.back()
    page.wait_for_paper(paper)
    assert page.edits == edits

    page.run("sessionStorage.clear()")  # as in a new tab
    page.open("?queue=unsaved").press(Keys.ENTER)
    assert (page.paper, page.edits) == (paper, edits)
    page.undo()
    assert page.edits == ([], ["Humans"])
    page.click("#discard")
    assert (page.edits, page.text("[data-queue=unsaved] span"), trials.saved()) == (([], []), "", {})


def test_anothers_decision_is_shown_before_it_is_saved_over(page, session, trials):
    page.open("?paper=trial-7")
    given = session.workspace().paper("trial-7")["ticks"]
    page.add("peptic")
    theirs = {*given, ULCER} - {HUMANS}
    trials.session().decide(ReviewDecision(paper="trial-7", topics=tuple(theirs), reviewer="two"))

    page.save()
    assert trials.saved() == {"trial-7": theirs}
    assert page.text("#warning b") == "Not saved yet. two has decided on this paper meanwhile."
    assert page.texts("#warning :is(ins, del)") == ["+ Ulcer", "− Humans", "+ Peptic Ulcer"]
    assert page.edits == (["Ulcer", "Peptic Ulcer"], ["Humans"])
    page.check()
    page.undo()
    assert page.edits == (["Peptic Ulcer"], [])
    page.press("y", holding=Keys.CONTROL)
    page.save()
    assert trials.saved() == {"trial-7": {*theirs, "D010437"}}


def test_a_failed_save_is_told_and_can_be_tried_again(page, trials):
    page.open("?paper=trial-7").press(" ")
    (trials.index / "review").touch()  # A file stands where the folder is to be.
    page.save()
    assert page.text("#warning").startswith("Not saved.")
    assert (page.paper, page.edits) == ("trial-7", ([], ["Humans"]))
    (trials.index / "review").unlink()
    page.save()
    assert (page.text("#warning"), list(trials.saved())) == ("", ["trial-7"])


def test_looking_changes_no_tick(page):
    page.open("?paper=crowded")
    page.click("#headings .name", compound(3))
    marked = {mark for mark in page.texts("#abstract mark") if mark != "Compound"}
    assert (page.chosen, marked) == (compound(3), {compound(3)})
    page.click("#card mark")
    page.click("#abstract mark")
    page.press("25")
    assert page.chosen == compound(23)
    page.press(Keys.HOME, Keys.ARROW_DOWN)
    assert (page.chosen, page.edits) == (compound(0), ([], []))
    page.click("#headings .chosen input")
    assert page.edits == ([], [compound(0)])


def test_a_decision_that_a_night_applied_keeps_its_marks_and_can_be_withdrawn_and_restored(
    page, session, trials
):
    page.open("?paper=trial-7").press(" ")
    page.add("ulcer")
    order = page.texts("#headings .name")
    page.save()
    saved = trials.saved()
    trials.classify()
    page.wait(lambda: session.follow_index() or session.status()["version"] == 2)

    page.run("sessionStorage.clear()")
    page.open("?paper=trial-7")
    assert (page.texts("#headings .name"), page.edits) == (order, (["Ulcer"], ["Humans"]))
    assert page.texts("#history :is(ins, del)") == ["+ Ulcer", "− Humans"]
    page.click("#history button", "Withdraw")
    assert (page.edits, trials.saved()) == (([], []), {})
    assert page.texts("#history .withdrawal :is(ins, del)") == ["+ Humans", "− Ulcer"]
    page.wait(lambda: page.text("[data-queue=random]") == "Random 21")
    page.click("#history button", "Restore")
    assert (page.edits, trials.saved()) == ((["Ulcer"], ["Humans"]), saved)


def test_a_topics_queue_opens_on_its_heading_and_the_card_swaps_it(page, trials):
    page.open().click("[data-queue=topic]")
    assert page.text("#empty h2") == "Choose a topic"
    page.press("amentia", Keys.ENTER)
    page.wait_for_paper("trial-1")
    assert (page.chosen, page.text(".chosen .score")) == ("Alzheimer Disease", "0.67")
    assert page.in_view("#abstract mark")
    page.skip()
    page.skip()
    assert page.browser.current_url == f"{page.url}?queue=topic&topic={DEMENTIA}&paper=trial-0"

    page.wait(lambda: page.text(".scope") == SCOPE_NOTE)
    assert (page.chosen, page.text(".synonyms")) == ("Dementia", "Amentia; Senile Dementia")
    relatives = ["Brain Diseases", "Neurocognitive Disorders", "Alzheimer Disease", "Lewy Body Disease"]
    assert page.texts("#relatives .name") == relatives
    page.press(Keys.ARROW_RIGHT, "4")
    assert page.edits == (["Lewy Body Disease"], ["Dementia"])
    page.undo()
    page.find("#relatives .name", "Alzheimer Disease")
    page.press(Keys.ARROW_RIGHT, Keys.ARROW_DOWN * 2, Keys.ENTER)
    assert page.edits == (["Alzheimer Disease"], ["Dementia"])
    page.save()
    assert trials.saved()["trial-0"] & {DEMENTIA, ALZHEIMER, LEWY_BODY} == {ALZHEIMER}

    page.skip()
    page.skip()
    assert page.text("#empty-reason") == "You skipped 4 papers. No other is waiting."
    page.click("#again")
    assert page.paper == "trial-1"


def test_25_headings_fit_and_a_narrow_window_keeps_save_and_the_evidence(page):
    page.resize(1280, 680)  # what a browser's own bars leave of a screen 800 high
    page.open("?paper=crowded")
    assert page.in_view("#headings .kept") == 25
    page.resize(1280, 800)
    assert page.in_view("#headings .offered") >= 4
    page.check()
    for size in [(640, 800), (640, 400), (390, 740)]:
        page.resize(*size)
        page.press(Keys.HOME, "25")
        hidden = [
            part for part in ("#save", ".chosen", "#card mark", "#abstract mark") if not page.in_view(part)
        ]
        assert (size, hidden) == (size, [])
    page.check()


def test_the_whole_record_shows_and_so_does_its_marc(page):
    page.open("?paper=crowded").press("2")
    assert page.text("#authors") == "Palmer, R. B.; Ødegård, Å."
    assert (page.text("#source"), page.text("#classes")) == ("Journal of Trials · 2019", "ddc:616.83")
    assert page.text("#subjects") == "Humans; Ulcer; Local heading"
    assert page.texts("#headings li:has(.in-record) .name") == ["Humans", "Ulcer"]
    assert f"Half of them took {compound(0)} at night." in page.text("blockquote")
    assert page.texts("blockquote mark") == [compound(0)]
    page.press("=")
    page.wait(lambda: f"$aHumans$0http://id.nlm.nih.gov/mesh/{HUMANS}" in page.text("#marc pre"))
    assert "$c0.95" in page.text("#marc pre")
    page.press(Keys.HOME, " ")
    page.wait(lambda: "Humans" not in page.text("#marc pre"))
    assert "$c" not in page.text("#marc pre")


def test_papers_are_found_and_decisions_filtered(page, session):
    for number in range(6):
        time = datetime(2020, 3, 10 + 2 * number, 12, tzinfo=UTC)
        topics = (HUMANS, LEWY_BODY if number == 5 else ULCER)
        reviewer = "even" if number % 2 == 0 else "odd"
        session.decide(
            ReviewDecision(paper=f"trial-{number + 10}", topics=topics, reviewer=reviewer, time=time)
        )
    page.open().press("k", holding=Keys.CONTROL)
    page.press("nursing sleep", Keys.ENTER)
    page.press(Keys.ENTER)
    assert page.paper == "crowded"

    page.click("[data-queue=reviewed]")
    assert page.texts("#papers small") == [f"trial-{number}" for number in range(15, 9, -1)]
    assert page.texts(f"{ROWS}, #save") == []
    assert page.texts("#papers li:first-child ins") == ["+ Lewy Body Disease"]
    page.check()
    page.select("#filters select", "odd")
    page.wait(lambda: page.texts("#papers small") == ["trial-15", "trial-13", "trial-11"])
    page.find("#filter-topic").send_keys("dementia", Keys.ENTER)
    page.wait(lambda: page.texts("#papers small") == ["trial-15"])

    page.open("?queue=reviewed&from=2020-03-12&to=2020-03-15")
    assert page.texts("#papers small") == ["trial-12", "trial-11"]
    page.press(Keys.ENTER)
    page.skip()
    assert page.paper == "trial-11"
    page.skip()
    assert page.text("#list h2") == "2 papers with a decision"


def test_the_first_save_asks_for_a_name_and_the_sample_gives_a_precision(browser, trials):
    session = trials.session()
    with review_served(session) as url:
        page = ReviewPage(browser, url).open("?queue=random&paper=trial-7")
        page.press(" ")
        page.wait_for_save()
        page.find("#save").click()
        name = page.find("#name")
        assert trials.saved() == {}
        name.send_keys("Ada", Keys.ENTER)
        page.wait(lambda: page.text("#about-queue b") == "93% were kept")
        assert page.text("#about-queue").endswith("of 14 headings of 1 paper.")
        assert session.workspace().paper("trial-7")["history"][0]["reviewer"] == "Ada"
        assert page.open().text("#reviewer") == "Ada"
        page.press("?")
        assert "8 in 10" in page.text("#help")
        page.check()


def test_users_text_stays_text(browser, reviewable):
    with review_served(reviewable.session(reviewer=MARKUP)) as url:
        page = ReviewPage(browser, url).open(f"?paper={quote(ODD_ID, safe='')}")
        assert (page.paper, page.text("#title")) == (ODD_ID, ODD_PAPER["title"])
        words = f" {ODD_PAPER['title']} {ODD_PAPER['abstract']} ".replace(".", " ")
        marks = page.texts("#paper mark")
        assert marks and all(f" {mark} " in words for mark in marks)
        page.add("odd <im")
        page.save()
        page.click("[data-queue=reviewed]")
        assert page.text("#papers ins") == f"+ Odd {MARKUP}"
        page.press(Keys.ENTER)
        assert (page.paper, page.text("#history b")) == (ODD_ID, MARKUP)
        assert page.run("return document.images.length") == 0

        page.open("?paper=nope")
        assert (page.text("#warning"), page.texts(ROWS)) == ("The index has no paper 'nope'.", [])


def test_any_run_of_changes_can_be_undone_and_redone_after_a_rebase(page):
    """`Ticks` against sets, on seeded random steps."""
    faults = page.open().browser.execute_async_script(
        """const done = arguments[0];
        import("./static/common/ticks.js").then(({ Ticks }) => {
          let seed = 1;
          const some = () => [..."abcdef"].filter(() => (seed = (seed * 16807) % 2147483647) % 2);
          const text = (ids) => [...ids].sort().join("");
          const faults = [];
          for (let run = 0; run < 300; run++) {
            let ticks = new Ticks({ base: some() });
            const states = [text(ticks.ids)];
            for (let step = 0; step < 6; step++) {
              const [add, remove, base] = [some(), some(), some()];
              const isKept = (id) => (ticks.has(id) === ticks.base.includes(id) ? base.includes(id) : ticks.has(id));
              const isLeft = (id) => add.includes(id) || (ticks.has(id) && !remove.includes(id));
              const expected = text([..."abcdef"].filter(step % 3 ? isLeft : isKept));
              if (step % 3) ticks.change({ add, remove });
              else ticks.rebase(base);
              if (text(ticks.ids) !== expected) faults.push(`step ${step} of run ${run}`);
              if (expected !== states.at(-1)) states.push(expected);
              ticks = new Ticks(JSON.parse(JSON.stringify(ticks)));
            }
            const undone = [text(ticks.ids)];
            while (ticks.undo()) undone.unshift(text(ticks.ids));
            while (ticks.redo());
            if (String(undone) !== String(states) || text(ticks.ids) !== states.at(-1)) faults.push(`run ${run}`);
          }
          done(faults);
        });"""
    )
    assert faults == []
