"""Register a model in MLflow, and make it the champion if it beats the present one."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hmltc.cli.terminal import Printer, counted

if TYPE_CHECKING:
    from hmltc.commands.promote import PromoteResult
    from hmltc.scoring.evaluation.promotion import ChallengeFigures

_COLLAPSED_SHOWN = 20
_OUTCOMES = {
    "first": "Promoted: there was no champion.",
    "better": "Promoted: it beats the champion.",
    "not_better": "Not promoted: these papers do not show that it beats the champion.",
    "topics_collapsed": "Not promoted: it wins overall, but large topics collapse.",
    "already_champion": "Not promoted: it is the champion already.",
    "withdrawn": "Not promoted: a rollback withdrew it. Only hmltc rollback with --to brings it back.",
}


def show(result: "PromoteResult", out: Printer) -> None:
    out.line(f"Model {result['model']} is version {result['version']} of {result['name']}.")
    if figures := result["contest"]:
        _show_challenge(figures, result["previous_champion"], out)
    out.line(
        f"{_OUTCOMES[result['outcome']]} models:/{result['name']}@champion is version {result['champion']}."
    )


def _show_challenge(figures: "ChallengeFigures", champion: int | None, out: Printer) -> None:
    out.line(f"The direct topics of {counted(figures['papers'], 'paper')} that neither model learned from:")
    measures: Mapping[str, Any] = figures
    out.table(
        ["model", "precision", "recall", "F1"],
        [
            [name, *(measures[f"{role}_direct_{measure}"] for measure in ("precision", "recall", "f1"))]
            for role, name in (("challenger", "this one"), ("champion", f"version {champion}"))
        ],
    )
    out.line(f"A model that is no better would lead by this much with probability {figures['direct_p']:.4f}.")
    added = len(figures["topics_added"])
    removed = len(figures["topics_removed"])
    if added or removed:
        out.line(f"Its taxonomy adds {counted(added, 'topic')} and removes {removed:,}.")
    if collapsed := figures["collapsed"]:
        rows = [
            [topic["name"], topic["papers"], topic["champion_f1"], topic["challenger_f1"]]
            for topic in collapsed[:_COLLAPSED_SHOWN]
        ]
        out.table([f"collapsed ({len(collapsed):,})", "papers", "champion's F1", "its F1"], rows)
