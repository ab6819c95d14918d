"""Fit a model on a corpus (Ray Train)."""

from typing import TYPE_CHECKING

from hmltc.cli.terminal import Printer, counted, first_few
from hmltc.core.limits import LARGE_VOCABULARY

if TYPE_CHECKING:
    from hmltc.commands.train import TrainResult


def show(result: "TrainResult", out: Printer) -> None:
    counts = result["counts"]
    dev = result["dev"]
    reused = counts["fits_reused"]
    resumed = f" ({reused} of {counts['fits']} fits were done already)" if reused else ""
    out.line(
        f"Trained {result['recipe']} for {counted(counts['topics'], 'topic')} with "
        f"{counted(counts['train'], 'labelled paper')} in {result['seconds']:.0f} s{resumed}."
    )
    _show_untrained(result, out)
    if result["calibrated"]:
        figures = f"micro-F1 {dev['micro_f1']:.3f}, macro-F1 {dev['macro_f1']:.3f}"
        if counts["topics"] >= LARGE_VOCABULARY and "ndcg_at_20" in dev:
            figures = (
                f"nDCG@20 {dev['ndcg_at_20']:.3f}, micro-F1 of direct topics {dev['direct_micro_f1']:.3f}"
            )
        out.line(f"On the {counts['dev']:,} dev papers that set its thresholds: {figures}.")
    else:
        out.line("Its scores are uncalibrated, since there is no dev split to calibrate them on.")
    out.line(f"Model {result['fingerprint']} ({result['megabytes']:g} MB): {result['out']}")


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
