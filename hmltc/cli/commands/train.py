"""Fit a model on a corpus (Ray Train)."""

from typing import TYPE_CHECKING

from hmltc.cli.terminal import Printer, counted, first_few
from hmltc.core.limits import LARGE_VOCABULARY, USUAL_PRECISIONS

if TYPE_CHECKING:
    from hmltc.commands.train import TrainResult


def show(result: "TrainResult", out: Printer) -> None:
    counts = result["counts"]
    reused = counts["fits_reused"]
    resumed = f" ({reused} of {counts['fits']} fits were done already)" if reused else ""
    out.line(
        f"Trained {result['recipe']} for {counted(counts['topics'], 'topic')} with "
        f"{counted(counts['train'], 'labelled paper')} in {result['seconds']:.0f} s{resumed}."
    )
    _show_untrained(result, out)
    if result["calibrated"]:
        _show_dev(result, out)
    else:
        out.line(
            "It had no dev papers to be measured on. So its scores are uncalibrated, and it promises no precision: "
            "have a person check its subjects."
        )
    out.line(f"Model {result['fingerprint']} ({result['megabytes']:g} MB): {result['out']}")


def _show_dev(result: "TrainResult", out: Printer) -> None:
    from hmltc.scoring.evaluation.metrics import in_words

    dev = result["dev"]
    out.line(f"On the {result['counts']['dev']:,} dev papers that set its thresholds:")
    out.line(f"  {in_words(dev)}")
    if result["counts"]["topics"] >= LARGE_VOCABULARY:
        out.line(f"  Its ranking has nDCG@20 {dev['ndcg_at_20']:.3f}.")
    else:
        out.line(
            f"  With all broader topics added: micro-F1 {dev['micro_f1']:.3f}, macro-F1 {dev['macro_f1']:.3f}."
        )
    kept = [precision for precision in USUAL_PRECISIONS if dev[f"precision_{precision:g}.accepted"]]
    for precision in kept:
        out.line(
            f"  With --precision {precision:g}, {dev[f'precision_{precision:g}.accepted']:.0%} of the papers go in "
            f"unseen, and {dev[f'precision_{precision:g}.recall']:.0%} of all subjects are found."
        )
    if not kept:
        out.line(f"  It cannot promise a precision of {USUAL_PRECISIONS[0]:g} or more.")


def _show_untrained(result: "TrainResult", out: Printer) -> None:
    if result["untrained_count"]:
        count = counted(result["untrained_count"], "topic")
        out.line(f"Not trained, so never given: {count} ({first_few(result['untrained_topics'])}).")
    details = result["details"]
    for reason, ids in details.get("skipped_topics", {}).items():
        total = details.get("skipped_counts", {}).get(reason, len(ids))
        if total:
            listed = "them" if total == len(ids) else f"the first {len(ids):,}"
            out.line(f"  {reason.replace('_', ' ')}: {total:,} (--json lists {listed})")
