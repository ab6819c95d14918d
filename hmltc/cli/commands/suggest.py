"""Suggest topics for one text, or with - for standard input."""

import sys
from typing import TYPE_CHECKING, Any

import hmltc
from hmltc.cli.terminal import Printer

if TYPE_CHECKING:
    from hmltc.commands.suggest import SuggestResult
    from hmltc.scoring.explanations.concept_tables import ConceptMatrix

_WORDS_SHOWN = 5


def run(arguments: dict[str, Any], out: Printer) -> "SuggestResult":
    text = arguments["text"]
    given = sys.stdin.buffer.read() if text == "-" else text.encode(errors="replace")
    arguments["text"] = given.decode(errors="replace")
    return hmltc.suggest(**arguments)


def show(result: "SuggestResult", out: Printer) -> None:
    if result["status"] == "no_text":
        out.line("There is no text to classify.")
        return
    if result["topics"]:
        _show_tree(result, None, 0, set(), out)
        _show_direct(result, out)
    else:
        out.line("No topic reaches its threshold.")
    _show_ranking(result, out)
    if "concept_matrix" in result:
        _show_matrix(result["concept_matrix"], out)
    if result.get("keywords"):
        out.line(f"\nKeywords: {'; '.join(result['keywords'])}")
    if result["familiar"] is False:
        out.line(
            "\nThis text is unlike the papers that the model learned from, so do not trust these topics."
        )
    if not result["calibrated"]:
        out.line("\nThis model's scores are uncalibrated: it had no dev split.")


def _show_tree(
    result: "SuggestResult", parent: str | None, depth: int, shown: set[str], out: Printer
) -> None:
    """A topic stands under each of its parents, but what is below it is shown only once."""
    for topic in result["topics"]:
        is_child = parent in topic["parents"] if topic["parents"] else parent is None
        if not is_child:
            continue
        line = f"{topic['score']:.2f}  {'  ' * depth}{topic['name']} ({topic['id']})"
        if topic["id"] in shown:
            out.line(f"{line}, as above")
            continue
        shown.add(topic["id"])
        out.line(line)
        _show_explanation(result, topic["id"], 6 + 2 * depth, out)
        _show_tree(result, topic["id"], depth + 1, shown, out)


def _show_direct(result: "SuggestResult", out: Printer) -> None:
    if len(result["direct"]) < len(result["topics"]):
        names = {topic["id"]: topic["name"] for topic in result["topics"]}
        out.line(f"\nDirect topics: {'; '.join(names[id_] for id_ in result['direct'])}")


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


def _show_matrix(matrix: "ConceptMatrix", out: Printer) -> None:
    out.line("\nWhat each concept adds to each of these places:")
    rows = zip(matrix["concepts"], matrix["weights"], strict=True)
    numbers = [f"{number}." for number in range(1, len(matrix["topics"]) + 1)]
    out.table(["concept", *numbers], ([concept, *weights] for concept, weights in rows))
