"""`hmltc load` when the server is busy, gone or guarded, which a real one cannot be made to be at will."""

import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

pytestmark = pytest.mark.engine


class Handler(BaseHTTPRequestHandler):
    """Each bulk request takes the server's next answer: a status for the request, or statuses by id."""

    def do_GET(self):
        self.server.accounts.add(self.headers["Authorization"])
        self.answer(200, {"papers": {"mappings": {}}})

    def do_POST(self):
        lines = self.rfile.read(int(self.headers["Content-Length"])).splitlines()
        ids = [json.loads(line)["update"]["_id"] for line in lines[::2]]
        self.server.requests.append(ids)
        answer = self.server.answers.pop(0) if self.server.answers else {}
        if isinstance(answer, int):
            self.answer(answer, {})
        else:
            self.answer(200, {"items": [{"update": {"status": answer.get(id_, 200)}} for id_ in ids]})

    def answer(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.requests, server.accounts = [], [], set()
        server.url = f"http://127.0.0.1:{server.server_port}/papers"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_busy_server_is_sent_again_just_what_it_turned_away(server, index, cli):
    server.answers = [429, {"b": 429}]
    outcome = cli("load", index, "--to", "opensearch", "--url", server.url)
    assert server.requests == [["007", "b", "c", "d"], ["007", "b", "c", "d"], ["b"]]
    assert (outcome.code, "Loaded 4 papers" in outcome.out, "3 headings added" in outcome.out) == (
        0,
        True,
        True,
    )


def test_a_load_that_breaks_off_leaves_the_bookmark(server, index, cli):
    line = ["load", index, "--to", "opensearch", "--url", server.url, "--json"]
    server.answers = [500, {"b": 404}]
    assert cli(*line).code == 5
    assert cli(*line).code == 3  # A 404 that is not about a missing record is a failure.
    assert cli(*line).json["papers"] == 1
    assert cli(*line).json["papers"] == 0


def test_a_password_reaches_the_server_and_is_kept_nowhere(server, index, cli):
    outcome = cli(
        "load",
        index,
        "--to",
        "opensearch",
        "--url",
        server.url.replace("//", "//me:s%C3%A9%40cret@"),
        "--json",
    )
    assert server.accounts == {"Basic " + b64encode("me:sé@cret".encode()).decode()}
    stored = b"".join(file.read_bytes() for file in (index / "exports").rglob("*.json"))
    assert outcome.json["papers"] == 4 and "cret" not in outcome.out + outcome.err + stored.decode()


@pytest.mark.parametrize(
    "url", ["127.0.0.1:9/papers", "http://127.0.0.1:9", "http://127.0.0.1:9/papers/_bulk"]
)
def test_an_address_that_names_no_index_is_refused(url, index, cli):
    outcome = cli("load", index, "--to", "opensearch", "--url", url)
    assert (outcome.code, "address of an index" in outcome.err) == (2, True)
