"""Options that several commands share."""

from argparse import ArgumentParser
from typing import Any

from hmltc.errors import UsageError


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a model folder, or an MLflow URI such as models:/subjects@champion"
    )


def add_inputs(parser: ArgumentParser, help_: str = "files, folders or patterns") -> None:
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help=help_)
    reading = parser.add_argument_group("reading, where detection is not to decide")
    reading.add_argument("--format", metavar="NAME", help="the inputs' format")
    reading.add_argument("--encoding", metavar="NAME", help="the inputs' text encoding")
    reading.add_argument(
        "--field",
        dest="fields",
        metavar="FIELD=COLUMN",
        action="append",
        help="where to find id, title, abstract, keywords, labels or deleted; may be repeated",
    )


def add_max_rejects(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--max-rejects",
        metavar="SHARE",
        type=float,
        help="stop if a greater share of records is rejected (0.05)",
    )


def add_settings(parser: ArgumentParser, help_: str) -> None:
    parser.add_argument("--set", dest="settings", metavar="KEY=VALUE", action="append", help=help_)


def parsed(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments as a step takes them."""
    changed: dict[str, Any] = {}
    if "fields" in arguments:
        changed["fields"] = dict(map(_pair, arguments["fields"]))
    if "settings" in arguments:
        from hmltc.settings import parse_assignments

        changed["settings"] = parse_assignments(arguments["settings"])
    return arguments | changed


def _pair(text: str) -> tuple[str, str]:
    field, found, column = text.partition("=")
    if not found:
        raise UsageError(f"Expected FIELD=COLUMN, got {text!r}.")
    return field.strip(), column
