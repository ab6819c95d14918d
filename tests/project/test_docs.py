"""What the manual names is there, and its tutorial runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*sorted((ROOT / "docs").glob("*.md")), ROOT / "README.md", ROOT / "CONTRIBUTING.md"]
FOLDERS = "|".join(
    entry.name for place in (ROOT, ROOT / "hmltc") for entry in place.iterdir() if entry.is_dir()
)
# A file of code, or a folder of the source. Other names, such as index/manifest.json, are users' files.
PATH = re.compile(rf"(?<![\w/.-])((?:{FOLDERS})/[\w/.-]*\.(?:py|sh|toml|yaml)\b)|`((?:{FOLDERS})/[a-z_/]*/)`")
MADE_BY_THE_READER = {"commands/count.py"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_paths_that_a_page_names_exist(page):
    named = {file or folder for file, folder in PATH.findall(page.read_text())} - MADE_BY_THE_READER
    places = (ROOT, ROOT / "hmltc", ROOT / "hmltc/models")
    assert [path for path in sorted(named) if not any((place / path).exists() for place in places)] == []


def test_the_check_of_paths_sees_those_of_the_architecture():
    assert ("index/night.py", "") in PATH.findall((ROOT / "docs/architecture.md").read_text())


def test_the_modules_that_the_manual_shows_keep_their_names():
    program = (
        "from hmltc.explanations.concept_tables import concept_contrasts\n"
        "from hmltc.explanations.contributions import Explains\n"
        "from hmltc.explanations.reasons import GivesReasons\n"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
