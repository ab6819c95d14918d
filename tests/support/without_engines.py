"""Runs every command where only hmltc-skinny's libraries can be imported, and prints the outcomes as JSON.

    python without_engines.py RELEASE_FOLDER [MODULE_TO_HIDE...]

It writes in the working folder. With no module to hide, it checks a real install of hmltc-skinny.
"""

import io
import json
import shutil
import signal
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.machinery import PathFinder
from pathlib import Path
from urllib.request import Request, urlopen

RELEASE = Path(sys.argv[1])
HIDDEN = set(sys.argv[2:])
TEXT = "Colouring planar graphs"


class HidingFinder(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in HIDDEN else super().find_spec(name, path, target)


class SearchEngine(BaseHTTPRequestHandler):
    """Enough of OpenSearch to take `load`'s updates."""

    def do_GET(self):
        self.answer({"papers": {"mappings": {}, "settings": {"index": {"uuid": "1"}}}})

    def do_POST(self):
        lines = self.rfile.read(int(self.headers["Content-Length"])).splitlines()
        self.answer({"errors": False, "items": [{"update": {"status": 200}}] * (len(lines) // 2)})

    def answer(self, value):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass


def run(line):
    from hmltc.cli import execute

    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed):
        try:
            code = execute(line.split())
        except SystemExit as refusal:  # of the command line itself
            code = refusal.code
    return {"code": code, "printed": printed.getvalue()}


def ask(start_server, path, body, content_type):
    """Start a server, give its answer to one request, and stop it."""
    answers = []

    def visit(url):
        with urlopen(Request(url + path, body.encode(), {"Content-Type": content_type})) as response:
            answers.append(json.load(response))
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()

    start_server(port=0, on_ready=visit)
    return answers[0]


def main():
    sys.meta_path[sys.meta_path.index(PathFinder)] = HidingFinder
    signal.signal(signal.SIGINT, signal.default_int_handler)
    import hmltc

    shutil.copytree(RELEASE, ".", dirs_exist_ok=True)
    shutil.copytree(Path(hmltc.__file__).parent / "sample", "sample")
    Path("flow.toml").write_text(
        'out = "flow"\n[prepare]\ninputs = "sample/papers.jsonl"\ntaxonomy = "sample/taxonomy.tsv"\n'
    )
    Path("sweep.toml").write_text(
        Path("flow.toml").read_text() + '[[variants]]\nname = "fast"\nrecipe = "fast"\n'
    )
    engine = HTTPServer(("127.0.0.1", 0), SearchEngine)
    threading.Thread(target=engine.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{engine.server_port}"

    outcomes = {line: run(line.replace("ADDRESS", address)) for line in sys.stdin.read().splitlines()}
    outcomes["serve"] = ask(
        lambda **options: hmltc.serve("models/fast", **options),
        "v1/projects/fast/suggest",
        f"text={TEXT}",
        "application/x-www-form-urlencoded",
    )
    outcomes["review"] = ask(
        lambda **options: hmltc.review("index", "collection.jsonl", model="models/fast", **options),
        "api/next",
        '{"queue": "random"}',
        "application/json",
    )
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main()
