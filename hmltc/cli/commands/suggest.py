"""Suggest topics for one paper: a text, a PDF or XML file, or - for standard input."""

import sys
import tempfile
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import hmltc
from hmltc.cli.terminal import Printer

if TYPE_CHECKING:
    from hmltc.commands.suggest import SuggestResult
    from hmltc.scoring.explanations.concept_tables import ConceptMatrix

_WORDS_SHOWN = 5
_PASSAGE_CHARACTERS = 160
_MOST_TOPICS_IN_TREE = 12  # A paper's 14 MeSH headings have about a hundred ancestors.


def run(arguments: dict[str, Any], out: Printer) -> "SuggestResult":
    text = arguments.pop("text")
    given = sys.stdin.buffer.read() if text == "-" else text.encode(errors="replace")
    if not given.startswith(b"%PDF-"):
        return hmltc.suggest(text=given.decode(errors="replace"), **arguments)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "standard-input.pdf")
        file.write_bytes(given)
        return hmltc.suggest(text=file, **arguments)


def show(result: "SuggestResult", out: Printer) -> None:
    if result["status"] == "no_text":
        out.line("There is no text to classify.")
        return
    if result["familiar"] is False:
        out.line(
            "The model cannot judge this text: it is unlike the papers that the model learned from. "
            "Do not trust these topics.\n"
        )
    if result["topics"]:
        _show_direct(result, out)
    else:
        out.line("No topic is likely enough to be given.")
    if len(result["direct"]) < len(result["topics"]) <= _MOST_TOPICS_IN_TREE:
        out.line("\nUnder their broader topics:")
        _show_tree(result, None, 1, set(), out)
    _show_ranking(result, out)
    if "concept_matrix" in result:
        _show_matrix(result["concept_matrix"], out)
    if result.get("keywords"):
        out.line(f"\nKeywords: {'; '.join(result['keywords'])}")
    if result["promise"]:
        out.line(f"\n{_acceptance(result)}")
    if not result["calibrated"]:
        out.line("\nThis model had no dev papers, so its scores are uncalibrated: they are no probabilities.")
    for note in result["notes"]:
        out.line(f"Note: {note}")


def _show_direct(result: "SuggestResult", out: Printer) -> None:
    is_measured = result["calibrated"] and result["familiar"] is not False
    out.line(
        "Subjects, each with its chance of being right:" if is_measured else "Subjects, with their scores:"
    )
    names = {topic["id"]: topic["name"] for topic in result["topics"]}
    for id_, score in zip(result["direct"], result["direct_scores"], strict=True):
        out.line(f"  {score:.2f}  {names[id_]} ({id_})")
        _show_explanation(result, id_, 8, out)
    if is_measured and result["expected_recall"] is not None:
        out.line(
            f"They should hold about {result['expected_recall']:.0%} of the subjects that a person would give."
        )


def _acceptance(result: "SuggestResult") -> str:
    promise = result["promise"]
    assert promise is not None
    if promise["threshold"] is None:
        return promise["summary"]
    if result["accepted"]:
        return f"Accepted: it may go in unseen. {promise['summary']}"
    if result["familiar"] is False:
        return "Not accepted, since the model cannot judge the text."
    if not result["direct"]:
        return f"Not accepted, since no subject is sure enough for a precision of {promise['precision']:g}."
    return f"Not accepted, since its subjects are likely to be too few for a recall of {promise['recall']:g}."


def _show_tree(
    result: "SuggestResult", parent: str | None, depth: int, shown: set[str], out: Printer
) -> None:
    """A topic stands under each of its parents, but what is below it is shown only once."""
    for topic in result["topics"]:
        is_child = parent in topic["parents"] if topic["parents"] else parent is None
        if not is_child:
            continue
        line = f"{'  ' * depth}{topic['name']} ({topic['id']})"
        if topic["id"] in shown:
            out.line(f"{line}, as above")
            continue
        shown.add(topic["id"])
        out.line(line)
        _show_tree(result, topic["id"], depth + 1, shown, out)


def _show_ranking(result: "SuggestResult", out: Printer) -> None:
    out.line("\nBest places to file it:")
    for number, (name, id_) in enumerate(zip(result["ranking_names"], result["ranking"], strict=True), 1):
        out.line(f"  {number}. {name} ({id_})")
        if not result["topics"]:
            _show_explanation(result, id_, 5, out)


def _show_explanation(result: "SuggestResult", topic: str, indent: int, out: Printer) -> None:
    if topic not in result.get("evidence", ()):
        return
    bullet = f"{' ' * indent}·"
    words = [f"{item['text']} {item['weight']:+.2g}" for item in result["evidence"][topic][:_WORDS_SHOWN]]
    out.line(f"{bullet} {', '.join(words) or 'no word stands out'}")
    reason = result.get("reasons", {}).get(topic)
    if reason is None:
        return
    if reason.get("names"):
        out.line(f"{bullet} names that match: {'; '.join(reason['names'])}")
    if reason.get("neighbours"):
        out.line(f"{bullet} nearest papers that have it: {', '.join(reason['neighbours'])}")
    for item in reason.get("metadata", ()):
        out.line(f"{bullet} {item['value']}: {item['text']}")
    for passage in reason.get("passages", ())[:1]:
        text = result["paper"]["body"][passage["start"] : passage["end"]]
        out.line(f"{bullet} best passage: {textwrap.shorten(text, _PASSAGE_CHARACTERS, placeholder=' …')}")


def _show_matrix(matrix: "ConceptMatrix", out: Printer) -> None:
    out.line("\nWhat each concept adds to each of these places:")
    rows = zip(matrix["concepts"], matrix["weights"], strict=True)
    numbers = [f"{number}." for number in range(1, len(matrix["topics"]) + 1)]
    out.table(["concept", *numbers], ([concept, *weights] for concept, weights in rows))
