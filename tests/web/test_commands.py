"""`review` and `serve` as commands, from start to interrupt."""

import re
import signal
import subprocess
import sys

import pytest
from support.reviews import MODEL, ODD_ID

import hmltc
from hmltc.core.storage import Location
from hmltc.web.reviews.journal import Journal


@pytest.mark.engine
def test_review_prints_its_address_and_ends_with_a_summary(http, reviewable):
    command = [sys.executable, "-m", "hmltc", "review", reviewable.index, reviewable.papers, "--port", "0"]
    # A process that a shell started in the background has inherited that SIGINT is ignored.
    heed_interrupts = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed_interrupts) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/(?= )", process.stdout.readline())[0]
            decision = {"id": "1", "paper": ODD_ID, "topics": ["math"], "reviewer": "one", "seen": ""}
            assert http.post(f"{url}api/decide", json=decision).ok
            assert http.post(f"{url}api/decide", json=decision | {"id": "2"}).status_code == 409
            saved = Journal(Location.of(reviewable.index)).latest()[ODD_ID]
            assert (saved.topics, saved.rejected, saved.reviewer) == (("math",), ("math.graphs",), "one")
        finally:
            process.send_signal(signal.SIGINT)
        assert "Saved 1 decision in" in process.stdout.read()
    assert process.returncode == 0


def interrupt(*_):
    raise KeyboardInterrupt


def test_a_review_that_others_can_reach_gets_a_token(http, reviewable):
    answers = []

    def visit(url):
        answers.extend(http.get(address).status_code for address in (url.partition("?token=")[0], url))
        http.cookies.clear()
        interrupt()

    hmltc.review(reviewable.index, reviewable.papers, port=0, allow_host="subjects.example", on_ready=visit)
    assert answers == [401, 200]


def test_serve_names_its_projects_and_refuses_two_with_one_id(cli):
    assert hmltc.serve([MODEL, f"other={MODEL}"], port=0, on_ready=interrupt)["projects"] == ["fast", "other"]
    refused = cli("serve", MODEL, MODEL, "--port", 0)
    assert (refused.code, "Give one an id" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("review index papers --port 70000", "port must be from 0 to 65535"),
        ("review index papers --token short", "8 characters"),
        ("serve model --allow-host https://subjects.example", "one address or name"),
        ("serve model --allow-origin catalogue.example", "a site such as"),
        ("serve model --language de --language en", "--taxonomy"),
    ],
)
def test_wrong_options_are_refused(cli, line, fault):
    outcome = cli(*line.split())
    assert outcome.code == 2
    assert fault in outcome.err
