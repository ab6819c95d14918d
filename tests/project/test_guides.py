"""The commands of the tutorial and the guides run as they are printed. docs/catalogue.md has a test of its own."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

import hmltc
from hmltc.cli import build_parser
from hmltc.commands.flow_config import Flow, read_config
from hmltc.commands.sweeps.config import SweepConfig
from hmltc.core.storage import Location

ROOT = Path(__file__).parents[2]
PAGES = [*sorted((ROOT / "docs").glob("*.md")), ROOT / "README.md"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def command_lines(page):
    return "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()


@pytest.fixture
def follow(spark, cli, tmp_path, monkeypatch):
    """Runs a page's commands, and gives what hmltc printed for each."""
    monkeypatch.chdir(tmp_path)

    def run(name, review=None):
        printed = []
        for line in command_lines(ROOT / "docs" / name):
            program, *arguments = shlex.split(line, comments=True)
            if program == "cd":
                os.chdir(*arguments)
            elif program != "hmltc":
                subprocess.run(line, shell=True, check=True)
            elif arguments[0] == "review":
                hmltc.review(*arguments[1:], port=0, on_ready=review)
            else:
                outcome = cli(*arguments)
                assert outcome.code == 0, f"{line}\n{outcome.err}"
                printed.append(outcome.out)
        return printed

    return run


def read_csv(name):
    return list(csv.DictReader(Path(name).read_text(encoding="utf-8-sig").splitlines()))


def test_the_tutorial(follow, sample, sample_rows, tmp_path):
    shutil.copytree(sample, tmp_path / "hmltc/sample")
    follow("tutorial.md")
    repairs = read_csv("changes.csv")
    assert {row["id"] for row in repairs} == {sample_rows[0]["id"]}
    assert all(row["topic"] for row in repairs)


def test_starting_with_no_labels(follow, sample, sample_rows, tmp_path):
    shutil.copy(sample / "taxonomy.tsv", tmp_path)
    shutil.copy(sample / "papers.jsonl", tmp_path / "collection.jsonl")
    decided = sample_rows[::4]

    def review(url):
        for paper in decided:
            body = {
                "id": paper["id"],
                "paper": paper["id"],
                "topics": paper["labels"],
                "reviewer": "r",
                "seen": "",
            }
            headers = {"Content-Type": "application/json"}
            urlopen(Request(f"{url}api/decide", json.dumps(body).encode(), headers)).close()
        raise KeyboardInterrupt

    follow("no-labels.md", review)
    assert hmltc.load("reviewed").manifest["counts"]["train"] > 0.7 * len(decided)
    given = {(row["id"], row["topic"]) for row in read_csv("topics.csv")}
    assert {(paper["id"], label) for paper in decided for label in paper["labels"]} <= given


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_that_a_page_shows_has_flags_that_exist(page):
    parser = build_parser()
    for line in command_lines(page):
        if found := re.search(
            r"(?:^|[ /])(?:hmltc(?! hmltc)|spark-submit\.sh|ray-submit\.sh|slurm-ray\.sh) ([a-z].*)", line
        ):
            arguments = shlex.split(re.split(r" [|>&]", found[1])[0], comments=True)
            assert parser.parse_args(arguments).command == arguments[0]


def test_the_flow_and_the_sweep_of_the_guide_are_valid(tmp_path, monkeypatch):
    monkeypatch.setenv("SNAPSHOT", "papers")
    files = []
    for number, text in enumerate(blocks(ROOT / "docs/experiments.md", "toml")):
        (tmp_path / f"{number}.toml").write_text(text)
        files.append(read_config(Location.of(tmp_path / f"{number}.toml"), {}))
    assert Flow.parse(files[0], "flow").classify.precision == 0.9
    assert len(SweepConfig.parse(files[1], "sweep").points()) == 4
