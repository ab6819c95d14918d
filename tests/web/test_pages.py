"""Both pages in Chromium, by keyboard."""

import json

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait
from support.browser import console_errors
from support.reviews import MARKUP, ODD_ID, ODD_PAPER, review_served

from hmltc.core.storage import Location
from hmltc.web.reviews.journal import Journal, ReviewDecision

UNLABELLED_CONTROLS = """return [...document.querySelectorAll("input, select, textarea, button")]
    .filter((control) => !(control.labels?.length || control.textContent.trim())).length"""


class Page:
    def __init__(self, browser, url):
        self.browser = browser
        self.url = url
        browser.get_log("performance")
        console_errors(browser)

    def open(self, query=""):
        self.browser.get(self.url + query)
        self.wait(lambda: self.run("return document.body.ariaBusy") == "false")

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def wait(self, condition):
        WebDriverWait(self.browser, 60, 0.02).until(lambda _: condition())

    def press(self, *keys):
        ActionChains(self.browser, duration=0).send_keys(*keys).perform()
        self.wait(lambda: self.run("return document.body.ariaBusy") != "true")

    def texts(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((found) => found.checkVisibility()).map((found) => found.textContent)"""
        return self.run(script, selector)

    def text(self, selector):
        return "".join(self.texts(selector))

    def check_self_contained(self):
        events = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        sent = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
        urls = [request["request"]["url"] for request in sent if request["documentURL"].startswith(self.url)]
        assert urls and all(url.startswith(self.url) for url in urls)
        assert console_errors(self.browser) == []
        assert self.run(UNLABELLED_CONTROLS) == 0


@pytest.fixture
def page(browser, reviewable):
    with review_served(reviewable.session(reviewer="one")) as url:
        yield Page(browser, url)
        browser.get("about:blank")


@pytest.fixture
def saved(reviewable):
    def topics_by_paper():
        return {
            paper: found.topics for paper, found in Journal(Location.of(reviewable.index)).latest().items()
        }

    return topics_by_paper


def test_reject_add_save_and_undo(page, saved):
    page.open("?paper=" + ODD_ID.replace("#", "%23"))
    assert (page.text("#paper-id"), page.text("#title")) == (ODD_ID, ODD_PAPER["title"])
    assert page.texts(".given .path") == ["Mathematics › math.graphs"]
    words = f" {ODD_PAPER['title']} {ODD_PAPER['abstract']} ".replace(".", " ")
    marks = page.texts("mark.chosen")
    assert marks and all(f" {mark} " in words for mark in marks)

    page.press("1", "2", "u")
    assert page.texts(".state")[:2] == ["rejected", ""]
    page.press("/", "odd <im", Keys.ENTER)
    page.wait(lambda: page.texts(".added bdi") == [f"Odd {MARKUP}"])
    assert page.run("return document.images.length") == 0
    assert saved() == {}
    page.press(Keys.ENTER)
    assert saved() == {ODD_ID: ("odd",)}
    second = page.text("#paper-id")
    assert second != ODD_ID

    page.press("u")
    assert (saved(), page.text("#paper-id")) == ({}, ODD_ID)
    page.press(" ", Keys.ARROW_DOWN * 9, " ", Keys.ENTER)
    assert (saved(), page.text("#paper-id")) == ({ODD_ID: ("math.graphs",)}, second)
    page.check_self_contained()


def test_a_failed_save_is_told_and_can_be_tried_again(page, saved, reviewable):
    page.open()
    paper = page.text("#paper-id")
    (reviewable.index / "review").touch()  # A file stands where the folder is to be.
    page.press(Keys.ENTER)
    assert page.text("[role=alert]").startswith("Not saved.")
    assert page.text("#paper-id") == paper
    (reviewable.index / "review").unlink()
    Journal(Location.of(reviewable.index)).decide(
        ReviewDecision(paper=paper, topics=("odd",), reviewer="two")
    )
    page.press(Keys.ENTER)
    assert page.text("[role=alert]") == ""
    assert "two has just decided on it too" in page.text("#message")
    assert "odd" not in saved()[paper]

    page.open("?queue=reviewed")
    assert page.texts("#history b") == ["two", "one"]


def test_the_random_queue_estimates_precision(page):
    page.open("?queue=random")
    while not page.texts(".given"):
        page.press("s")
    page.press(Keys.ENTER)
    page.wait(lambda: page.text("#about-queue").startswith("Precision 100% (95% interval 21% to 100%)"))


def test_a_topics_queue_says_when_it_is_empty(page):
    page.open()
    page.press("q", Keys.TAB, Keys.ENTER)
    assert page.text("#empty h2") == "Choose a topic"
    page.press("graph", Keys.ENTER)
    page.wait(lambda: page.text("#paper-id"))
    skipped = 0
    while page.text("#paper-id"):
        page.press("s")
        skipped += 1
    assert page.text("#empty h2") == "This queue is empty"
    assert f"You skipped {skipped} papers" in page.text("#empty")
    page.press("u")
    assert page.text("#paper-id")


def test_a_text_is_tried_with_its_evidence(browser, server):
    page = Page(browser, server)
    browser.get(server)
    page.wait(lambda: len(page.run("return document.querySelector('select').options")) == 2)
    browser.find_element("id", "given-title").send_keys("Colouring planar graphs", Keys.ENTER)
    page.wait(lambda: page.texts(".given .path") == ["Mathematics › math.graphs"])
    assert "graphs" in page.text("mark.chosen")
    page.check_self_contained()
