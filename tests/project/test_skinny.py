"""hmltc-skinny: its requirements, and what its commands do without the libraries that it leaves out."""

import json
import os
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hmltc.cli.commands import COMMANDS

ROOT = Path(__file__).parents[2]
FULL = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SKINNY = tomllib.loads((ROOT / "skinny/pyproject.toml").read_text())["project"]

WORKING = [
    *(f"suggest models/{model} graphs" for model in ("fast", "fast-neighbours", "weak", "wide", "hiercon")),
    *(f"export index --to {to} --out topics.{to}" for to in ("jsonl", "csv", "parquet")),
    "export index --to marcxml --partial --out topics.xml",
    "load index --to opensearch --url ADDRESS/papers",
    "inspect collection.jsonl",
    "report index --out report.html",
    "taxonomy models/fast",
    "evaluate models/fast sample/papers.jsonl",
]
# Each with the extra that its message must name.
NEEDING_MORE = {
    "harvest ADDRESS --out harvest": "harvest",
    "dataset tib-sid sample --out data": "harvest",
    "prepare sample/papers.jsonl --taxonomy sample/taxonomy.tsv --out new-corpus": "spark",
    "concepts corpus --out new-concepts": "spark",
    "classify models/fast collection.jsonl --out new-index": "spark",
    "rollback index": "spark",
    "demo": "spark",
    "run flow.toml": "spark",
    "sweep sweep.toml": "spark",
    "train corpus --out new-model": "train",
    "suggest models/bilstm graphs": "train",
    "promote models/fast corpus --name subjects": "mlflow",
    "compare 0123456789abcdef0123456789abcdef": "mlflow",
    "themes index collection.jsonl": "train",
}


def requirements(project, extras):
    listed = [
        *project["dependencies"],
        *(r for extra in extras for r in project["optional-dependencies"][extra]),
    ]
    return {requirement for requirement in listed if not requirement.startswith("hmltc")}


def names(listed):
    return {canonicalize_name(Requirement(requirement).name) for requirement in listed}


def test_with_all_its_extras_it_requires_what_hmltc_does():
    extras = SKINNY["optional-dependencies"].keys()
    assert requirements(SKINNY, extras) == requirements(FULL, extras & FULL["optional-dependencies"].keys())
    assert [SKINNY[key] for key in ("requires-python", "scripts")] == [
        FULL["requires-python"],
        FULL["scripts"],
    ]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """Set HMLTC_TEST_SKINNY_PYTHON to run these with the interpreter of a real install."""
    left_out = names(requirements(SKINNY, SKINNY["optional-dependencies"])) - names(SKINNY["dependencies"])
    left_out |= {
        "mlflow-skinny",
        "mlflow-tracing",
        "py4j",
        "requests",
        "psutil",
        "tokenizers",
        "huggingface-hub",
    }
    hidden = [
        module
        for module, found in packages_distributions().items()
        if left_out & set(map(canonicalize_name, found))
    ]
    python = os.environ.get("HMLTC_TEST_SKINNY_PYTHON")
    script = [ROOT / "tests/support/without_engines.py", ROOT / "tests/releases/0.2.0"]
    done = subprocess.run(
        [python, "-I", *script] if python else [sys.executable, "-P", *script, *hidden],
        input="\n".join([*WORKING, *NEEDING_MORE]),
        cwd=tmp_path_factory.mktemp("skinny"),
        env={name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"},
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_command_is_tried():
    assert {line.split()[0] for line in [*WORKING, *NEEDING_MORE, "serve", "review"]} == COMMANDS.keys()


@pytest.mark.engine
@pytest.mark.parametrize("line", WORKING)
def test_what_works(outcomes, line):
    assert outcomes[line]["code"] == 0, outcomes[line]["printed"]
    assert "MLflow" not in outcomes[line]["printed"]


@pytest.mark.engine
def test_the_servers_answer(outcomes):
    assert outcomes["serve"]["results"]
    assert outcomes["review"]["headings"]


@pytest.mark.engine
@pytest.mark.parametrize(("line", "extra"), NEEDING_MORE.items())
def test_the_rest_say_what_to_install(outcomes, line, extra):
    assert f"hmltc-skinny[{extra}]" in outcomes[line]["printed"]
    assert outcomes[line]["code"] == 2
