import json
import shutil

import pytest
from support.nights import without_spark
from support.release import RELEASES

import hmltc
from hmltc.index.report import FATES

STORED_MODEL = RELEASES / "0.2.0/models/fast"


def check_adds_up(report):
    counts = report["counts"]
    assert counts["read"] == sum(counts[fate] for fate in FATES)
    before = report["papers_before"] + counts["withheld_before"]
    assert before + counts["added"] - counts["removed"] == report["papers"] + counts["withheld"]


@pytest.fixture(scope="session")
def other_model(corpus):
    hmltc.train(corpus, out=corpus.parent / "other", recipe="fast", settings={"seed": 1}, local=True)
    return corpus.parent / "other"


@pytest.fixture(scope="session")
def first_night(model, sample, tmp_path_factory):
    index = tmp_path_factory.mktemp("night") / "index"
    hmltc.classify(model, sample / "papers.jsonl", out=index)
    return index


@pytest.fixture
def index(first_night, tmp_path):
    return shutil.copytree(first_night, tmp_path / "index")


@pytest.fixture
def night(model, index, tmp_path, write_jsonl):
    def run(rows, using=model, **options):
        report = hmltc.classify(using, write_jsonl(tmp_path / "tonight.jsonl", rows), out=index, **options)
        check_adds_up(report)
        assert json.loads((index / "report.json").read_text()) == report
        return report

    return run


@pytest.fixture
def in_process():
    with without_spark():
        yield


class Library:
    """The sample papers and their index, under a stored model. Its nights need no Spark."""

    model = STORED_MODEL

    def __init__(self, folder, rows, write_jsonl):
        self.index = folder / "index"
        self.file = folder / "tonight.jsonl"
        self._rows = rows
        self._write_jsonl = write_jsonl

    def write(self, rows):
        return self._write_jsonl(self.file, rows)

    def night(self, rows=None, model=STORED_MODEL, **options):
        """By default with all the sample papers."""
        report = hmltc.classify(
            model, self.write(self._rows if rows is None else rows), out=self.index, **options
        )
        check_adds_up(report)
        return report


@pytest.fixture
def library(in_process, tmp_path, sample_rows, write_jsonl):
    library = Library(tmp_path, sample_rows, write_jsonl)
    library.night()
    return library
