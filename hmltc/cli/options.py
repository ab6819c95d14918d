"""Options that several commands share."""

from argparse import ArgumentParser
from typing import Any

from hmltc.errors import UsageError

_PAIRS = {
    "fields": "FIELD=COLUMN, such as labels=Subject",
    "field_names": "FIELD=NAME, such as ids=machine_topics",
}


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a model folder, or an MLflow URI such as models:/subjects@champion"
    )


def add_inputs(
    parser: ArgumentParser, help_: str = "files of papers, or folders or patterns of them"
) -> None:
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help=help_)
    add_reading(parser)


def add_test_inputs(parser: ArgumentParser) -> None:
    add_inputs(parser, "a corpus, whose test split is used, or files of labelled papers")
    add_labels(parser)


def add_reading(parser: ArgumentParser) -> None:
    reading = parser.add_argument_group("how to read the papers, if not as detected")
    reading.add_argument("--format", metavar="NAME", help="the files' format, such as csv, jsonl or ris")
    reading.add_argument("--encoding", metavar="NAME", help="the files' text encoding, such as cp1251")
    reading.add_argument(
        "--field",
        dest="fields",
        metavar="FIELD=COLUMN",
        action="append",
        help="where to find id, title, abstract, keywords, labels or deleted; may be repeated",
    )


def add_labels(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--labels", metavar="FILE", help="a table of id and labels, to replace the papers' own"
    )
    parser.add_argument(
        "--branches",
        choices=("all", "top"),
        help="which branches of a CCSXML label count: all, or the most relevant (default: all)",
    )


def add_language(parser: ArgumentParser) -> None:
    parser.add_argument("--language", metavar="CODE", help="the language of the topics' names (default: en)")


def add_max_rejects(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--max-rejects",
        metavar="SHARE",
        type=float,
        help="stop if a greater share of records is rejected (default: 0.05)",
    )


def add_settings(parser: ArgumentParser, help_: str) -> None:
    parser.add_argument("--set", dest="settings", metavar="KEY=VALUE", action="append", help=help_)


def parsed(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments as a step takes them: options that come in pairs become mappings."""
    changed: dict[str, Any] = {
        name: dict(_pair(text, form) for text in arguments[name])
        for name, form in _PAIRS.items()
        if name in arguments
    }
    if "settings" in arguments:
        from hmltc.settings import parse_assignments

        changed["settings"] = parse_assignments(arguments["settings"])
    return arguments | changed


def _pair(text: str, form: str) -> tuple[str, str]:
    field, found, value = text.partition("=")
    if not found:
        raise UsageError(f"Expected {form}; got {text!r}.")
    return field.strip(), value
