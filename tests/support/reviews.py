"""An index of the bundled sample to review, and servers on loopback."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import hmltc
from hmltc.commands.options.servers import ReviewOptions
from hmltc.commands.review import open_session
from hmltc.core.storage import Location
from hmltc.web.guard import AccessRules
from hmltc.web.reviews.api import MAX_BYTES, review_routes
from hmltc.web.reviews.journal import Journal
from hmltc.web.server import application, listening_socket, running, url_of
from support.nights import without_spark

SAMPLE = Path(hmltc.__file__).parent / "sample"
RELEASES = Path(__file__).parents[1] / "releases"
MODEL = RELEASES / "0.2.0/models/fast"  # of the sample. It is stored, so no test has to train it.
MARKUP = '<img src=x onerror="document.title=1">'
ODD_ID = f"a/b?c#d {MARKUP}"
# The first letter takes two units in a JavaScript string.
ODD_PAPER = {
    "id": ODD_ID,
    "title": "🌍 Colouring planar graphs",
    "abstract": "🌍🌍 The chromatic number of a graph.",
}
RECIPE = {
    "id": "recipe",
    "abstract": "Zwiebeln würfeln, mit Butter anbraten, Brühe zugießen und köcheln lassen.",
}


@dataclass(frozen=True)
class Reviewable:
    index: Path
    papers: Path
    model: Path

    def session(self, **options):
        return open_session(ReviewOptions(self.index, self.papers, **{"model": self.model, **options}))

    def classify(self, **options):
        with without_spark():
            return hmltc.classify(self.model, self.papers, out=self.index, **options)

    def copy(self, folder):
        index = shutil.copytree(self.index, folder / "index")
        return Reviewable(index, Path(shutil.copy(self.papers, folder)), self.model)

    def saved(self):
        """By paper, the topics of the decision that counts."""
        latest = Journal(Location.of(self.index)).latest()
        return {paper: set(decision.topics) for paper, decision in latest.items()}


def write_sample(folder):
    """41 papers with no labels, and their index."""
    lines = (SAMPLE / "papers.jsonl").read_text().splitlines()
    rows = [*({**json.loads(line), "labels": []} for line in lines[:-5:5]), ODD_PAPER, RECIPE]
    (folder / "papers.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    taxonomy = (SAMPLE / "taxonomy.tsv").read_text()
    (folder / "taxonomy.tsv").write_text(f"{taxonomy}odd\t\tOdd {MARKUP}\n")
    reviewable = Reviewable(folder / "index", folder / "papers.jsonl", MODEL)
    reviewable.classify(taxonomy=folder / "taxonomy.tsv", explain=True)
    return reviewable


@contextmanager
def served(app):
    """Gives the address, which ends in a slash."""
    with listening_socket("127.0.0.1", 0) as listener, running(app, listener):
        yield url_of(listener)


def review_served(session):
    return served(application("review.html", review_routes(session), AccessRules("127.0.0.1", MAX_BYTES)))
