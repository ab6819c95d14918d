"""Set sweeps, MLflow runs or models side by side."""

import csv
import io
import re
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import hmltc
from hmltc.cli.terminal import Printer
from hmltc.core.errors import UsageError, choices_hint
from hmltc.core.limits import LARGE_VOCABULARY

_DIRECT = ("direct_micro_precision", "direct_micro_recall", "direct_micro_f1")
_HEADINGS = dict(zip(_DIRECT, ("precision", "recall", "F1"), strict=True))
_COSTS = {
    "papers_per_second": ("papers/s", ",.0f"),
    "train_seconds": ("train s", ",.1f"),
    "model_megabytes": ("MB", ",.1f"),
}
_ALPHA = 0.05

_Table = Callable[[Sequence[str], Iterable[Sequence[Any]]], None]


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--metrics",
        metavar="NAME",
        nargs="+",
        help="the columns, named as in evaluate --json (default: the main ones)",
    )
    parser.add_argument(
        "--to", choices=("terminal", "markdown", "csv"), help="how to print it (default: terminal)"
    )


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any]:
    view: dict[str, Any] = {key: arguments.pop(key) for key in ("to", "metrics") if key in arguments}
    result = hmltc.compare(**arguments)
    known = {name for row in result["rows"] for name in row["metrics"]}
    for name in view.get("metrics", ()):
        if name not in known:
            raise UsageError(f"There is no metric {name!r}. {choices_hint(name, known)}")
    return {**result, **view}


def show(result: dict[str, Any], out: Printer) -> None:
    if result.get("to") == "csv":
        _show_csv(result, out)
        return
    is_markdown = result.get("to") == "markdown"
    show_table(result, out)
    moves = [
        [row["name"], move["name"], move["papers"], move["f1"], f"{move['difference']:+.3f}"]
        for row in result["rows"]
        for move in (*row["gained"], *row["lost"][::-1])
    ]
    if moves:
        out.line(
            "\nThe topics that gained and lost most against the baseline, each with its narrower topics:\n"
        )
        _table(out, is_markdown)(["name", "topic", "papers", "F1", "change"], moves)
    if is_markdown:  # Warnings go to standard error, and a pasted table must not lose them.
        for warning in result["warnings"]:
            out.line(f"\n**Warning.** {_escaped(warning)}")


def show_table(result: Mapping[str, Any], out: Printer) -> None:
    metrics = result.get("metrics") or _default_metrics(result)
    is_markdown = result.get("to") == "markdown"
    rows = [
        [row["name"], len(row["seeds"])]
        + [_figure(row["metrics"].get(name)) for name in metrics]
        + [_cost(row["metrics"].get(name), style) for name, (_, style) in _COSTS.items()]
        for row in result["rows"]
    ]
    headings = metrics if "metrics" in result else [_HEADINGS.get(name, name) for name in metrics]
    _table(out, is_markdown)(["name", "seeds", *headings, *(heading for heading, _ in _COSTS.values())], rows)
    if "F1" in headings:
        out.line(
            "\nPrecision, recall and F1 are of the direct topics, which a catalogue gets, against the labels as given."
        )
    if tests := sorted({row["test"] for row in result["rows"] if row["test"]}):
        legend = f"▲ above and ▼ below {result['baseline']}, with p < {_ALPHA} ({' or '.join(tests)})."
        out.line("\n" + (_escaped(legend) if is_markdown else legend))


def _default_metrics(result: Mapping[str, Any]) -> list[str]:
    if result["main_measure"] == "micro_f1":
        return ["macro_precision", "macro_recall", "micro_f1", "macro_f1", "top_1_accuracy"]
    topics = result["rows"][0]["metrics"].get("taxonomy_topics")
    if topics and topics["mean"] >= LARGE_VOCABULARY:
        return [*_DIRECT, "ndcg_at_20", "f1_at_5", "recall_at_20"]
    return [*_DIRECT, "micro_f1", "macro_f1", "top_1_accuracy"]


def _figure(figure: dict[str, Any] | None) -> str:
    if figure is None:
        return ""
    deviation = "" if figure["deviation"] is None else f" ± {figure['deviation']:.3f}"
    mark = ""
    if figure["p"] is not None and figure["p"] < _ALPHA:
        mark = " ▲" if figure["difference"] > 0 else " ▼"
    return f"{figure['mean']:.3f}{deviation}{mark}"


def _cost(figure: dict[str, Any] | None, style: str) -> str:
    return "" if figure is None else format(figure["mean"], style)


def _table(out: Printer, is_markdown: bool) -> _Table:
    def markdown(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        for row in (headings, ["---"] * len(headings), *rows):
            cells = (f"{cell:.3f}" if isinstance(cell, float) else _escaped(str(cell)) for cell in row)
            out.line(f"| {' | '.join(cells)} |")

    return markdown if is_markdown else out.table


def _escaped(text: str) -> str:
    """Text for a Markdown cell. An underscore inside a word starts no emphasis, so it stays as it is."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _show_csv(result: dict[str, Any], out: Printer) -> None:
    from hmltc.data.files.formulas import guard_formula  # It imports Arrow, which --help must not.

    every = dict.fromkeys(name for row in result["rows"] for name in row["metrics"])
    columns = list(product(result.get("metrics", every), ("mean", "deviation", "difference", "p")))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["name", "seeds", "test_data", *(f"{metric}_{part}" for metric, part in columns)])
    for row in result["rows"]:
        # A digest such as 12e4… would be read as a number.
        test_data = " ".join(f"#{digest}" for digest in row["test_data"])
        about = [guard_formula(row["name"]), len(row["seeds"]), test_data]
        writer.writerow(about + [row["metrics"].get(metric, {}).get(part) for metric, part in columns])
    out.line(text.getvalue().removesuffix("\n"))
