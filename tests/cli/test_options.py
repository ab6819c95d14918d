"""An option is stated once, and reaches the function, the command line and the flow."""

import inspect
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np
import pytest

import hmltc
from hmltc.cli import build_parser
from hmltc.commands.flow import plan_flow
from hmltc.commands.flow_config import Flow
from hmltc.commands.options.base import Option, Options
from hmltc.commands.options.command import command

FLOW = {"out": "runs/x", "prepare": {"inputs": "papers.csv", "taxonomy": "topics.tsv"}}


@dataclass(frozen=True)
class RepeatOptions(Options):
    word: Annotated[str, Option("what to repeat")]
    _: KW_ONLY
    times: Annotated[int, Option("how often", minimum=1, maximum=3)] = 2


@command(RepeatOptions)
def repeat(options: RepeatOptions) -> str:
    """Repeat a word.

    Args:
        The fields of `RepeatOptions`.

    Returns:
        The repeats.
    """
    return options.word * options.times


def test_a_command_has_the_signature_and_the_documentation_of_its_options():
    assert str(inspect.signature(repeat)) == "(word: str, *, times: int = 2) -> str"
    assert (
        "    word: what to repeat.\n    times: how often (from 1 to 3; default: 2).\n\nReturns"
        in repeat.__doc__
    )
    assert repeat("a") == "aa"
    assert repeat(word="a", times=np.int64(3)) == "aaa"


@pytest.mark.parametrize("times", [0, 4, 1.5, "2", None, float("nan")])
def test_a_value_of_the_wrong_type_or_out_of_range_is_refused(times):
    with pytest.raises(hmltc.UsageError, match="times must be"):
        repeat("a", times=times)


def test_all_faults_of_a_call_are_reported_together(cli, tmp_path):
    flags = "--max-rejects 2 --keep-versions 0 --limit 21 --encoding klingon --field titel=A"
    outcome = cli("classify", "model", "papers.csv", "--out", tmp_path / "index", *flags.split())
    assert outcome.code == 2
    for fault in ("max_rejects must be from 0 to 1", "keep_versions", "use suggest", "klingon", "'title'?"):
        assert fault in outcome.err
    assert not list(tmp_path.iterdir())


def test_flags_become_the_arguments_that_were_given_and_no_others():
    line = "prepare a b --taxonomy t --out c --dev d --dev e --field id=K --field title= --merge-names"
    assert vars(build_parser().parse_args(line.split())) == {
        "command": "prepare",
        "inputs": ["a", "b"],
        "taxonomy": "t",
        "out": "c",
        "dev": ["d", "e"],
        "fields": {"id": "K", "title": ""},
        "merge_names": True,
    }


def test_help_gives_ranges_and_defaults(cli, capsys):
    with pytest.raises(SystemExit):
        cli("classify", "--help")
    text = " ".join(capsys.readouterr().out.split())
    assert "ranking (from 1 to 20; default: 5)" in text
    assert "default: each topic's own" in text
    assert "--reuse" not in text


def test_a_flow_passes_its_sections_on(sample):
    export = {
        "to": "marcxml",
        "out": "a.xml",
        "partial": True,
        "direct_only": True,
        "scheme": "gnd",
        "agency": "DE-89",
    }
    sections = {
        "prepare": FLOW["prepare"] | {"merge_names": True},
        "train": {"recipe": "fast", "ignore_memory": True},
        "classify": {"inputs": str(sample / "papers.jsonl"), "limit": 10},
        "export": [export | {"uri_prefix": "(DE-588)"}],
    }
    prepare, train, classify, export = (step.options for step in plan_flow(Flow.parse(FLOW | sections, "f")))
    assert prepare.merge_names and train.ignore_memory
    assert (classify.limit, classify.keep_versions) == (10, None)
    assert (export.scheme, export.uri_prefix, export.agency) == ("gnd", "(DE-588)", "DE-89")
    assert str(export.out).endswith("runs/x/a.xml")


def test_a_flow_reports_the_faults_of_all_its_sections():
    sections = {"train": {"workers": 0}, "classify": {"inputs": "p", "limit": 21, "treshold": 0.5}}
    with pytest.raises(hmltc.UsageError, match=r"(?s)train\.workers.*classify\.limit.*mean 'threshold'"):
        Flow.parse(FLOW | sections, "f")
    sections = {
        "train": {"recipe": "fast", "local": True, "workers": 2},
        "classify": {"inputs": "p"},
        "export": [{"to": "csv", "out": "a.csv", "changed": True, "since": 1, "scheme": "gnd"}],
    }
    with pytest.raises(hmltc.UsageError, match=r"(?s)\[train\] --local.*Give one.*no use for --scheme"):
        plan_flow(Flow.parse(FLOW | sections, "f"))


def test_a_flow_takes_numbers_from_variables_and_refuses_values_of_the_wrong_kind():
    flow = Flow.parse(FLOW | {"train": {"workers": "2", "local": "false"}}, "f")
    assert flow.train.arguments() == {"workers": 2, "local": False}
    sections = {"train": {"local": "no"}, "classify": {"inputs": [1], "block": [510]}}
    with pytest.raises(hmltc.UsageError, match=r"(?s)true or false.*a path, or several.*a list of texts"):
        Flow.parse(FLOW | sections, "f")
