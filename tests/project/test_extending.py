"""The examples in docs/extending.md work as they are printed."""

import csv
import io
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest
from support.contract import check_classifier
from support.release import RELEASES

import hmltc
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.data.readers import formats as paper_formats
from hmltc.data.taxonomy import formats as taxonomy_formats
from hmltc.exporters.formats import EXPORTERS
from hmltc.models.base import Training
from hmltc.models.classifier.tuning import build_classifier
from hmltc.models.plan import LocalRunner

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text()
STORED = RELEASES / "0.1.0"


@pytest.fixture
def example(monkeypatch):
    """Imports the Python block under a heading, as a module."""

    def load(heading):
        code = re.search(rf"## {heading}\n.*?```python\n(.*?)```", PAGE, re.DOTALL)[1]
        module = ModuleType("example")
        monkeypatch.setitem(sys.modules, "example", module)
        exec(code, vars(module))
        return module

    return load


def test_a_command(example, tmp_path):
    (tmp_path / "topics.txt").write_text("Physics > Optics\nPhysics > Acoustics\nBiology\n")
    count = example("A command").count
    assert count(tmp_path / "topics.txt") == {"topics": 2}
    assert count(tmp_path / "topics.txt", depth=2) == {"topics": 4}


def test_a_format_of_papers(example, tmp_path, monkeypatch):
    bars = example("A format of papers").BARS
    monkeypatch.setitem(paper_formats.FORMATS, "bars", bars)  # for the modules that have imported the table
    monkeypatch.setattr(paper_formats, "FORMATS", {"bars": bars} | paper_formats.FORMATS)
    (tmp_path / "papers").write_text("#paper id=1|title=Tides|subject=Moons;Orbits\nnonsense\n")
    (paper,) = hmltc.read(tmp_path / "papers")
    assert (paper["id"], paper["title"], paper["labels"]) == ("1", "Tides", ["Moons", "Orbits"])
    assert hmltc.inspect(tmp_path / "papers")["counts"]["rejected"] == 1


def test_a_format_of_taxonomies(example, tmp_path, monkeypatch):
    module = example("A format of taxonomies")
    new = {"topic-list": taxonomy_formats.TaxonomyFormat(module.is_topic_list, module.read_topic_list)}
    monkeypatch.setattr(taxonomy_formats, "FORMATS", new | taxonomy_formats.FORMATS)
    (tmp_path / "topics").write_text("topic optics|Optics|physics\ntopic physics|Physics\n")
    assert [topic.name for topic in hmltc.Taxonomy.load(tmp_path / "topics").path("optics")] == [
        "Physics",
        "Optics",
    ]


@pytest.mark.engine
def test_an_export(example, tmp_path, monkeypatch):
    monkeypatch.setitem(EXPORTERS, "names", example("An export").NAMES)
    index = shutil.copytree(STORED / "index", tmp_path / "index")
    stream = io.BytesIO()
    result = hmltc.export(index, to="names", out=stream)
    rows = list(csv.DictReader(io.StringIO(stream.getvalue().decode())))
    assert len(rows) == result["papers"]
    assert any("Mathematics; " in row["topics"] for row in rows)


@pytest.mark.engine
def test_a_model(example, tmp_path, sample_rows):
    recipe = example("A model").CentroidRecipe()
    corpus = Corpus.open(STORED / "corpus")
    runner = LocalRunner(Location.of(tmp_path / "fits"), lambda fit: None, use_gpu=False)
    fitted = recipe.fit(Training(corpus, runner, Location.of(tmp_path), None))
    classifier, _ = build_classifier(fitted, corpus.taxonomy, fitted.dev.head(100))
    check_classifier(classifier, sample_rows)
