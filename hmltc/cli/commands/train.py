"""Fit a model on a corpus (Ray Train)."""

from argparse import ArgumentParser
from typing import Any

import hmltc
from hmltc.cli import options
from hmltc.cli.terminal import Printer, counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="CORPUS", help="a folder written by prepare")
    parser.add_argument("--out", metavar="MODEL", required=True, help="the folder to write")
    parser.add_argument("--recipe", metavar="NAME|FILE", help="a recipe's name, or a TOML file (auto)")
    options.add_settings(parser, "change a setting of the recipe; may be repeated")
    parser.add_argument(
        "--concepts", metavar="CONCEPTS", help="a folder written by concepts (mined if needed)"
    )
    parser.add_argument("--local", action="store_true", help="train in this process, without Ray")
    parser.add_argument("--workers", metavar="N", type=int, help="Ray workers (as many as can be kept busy)")
    parser.add_argument("--cpus-per-worker", metavar="N", type=int, help="(the cores, shared out)")
    parser.add_argument(
        "--gpus-per-worker", metavar="SHARE", type=float, help="0 to 1 (GPUs are used where there are any)"
    )


def run(arguments: dict[str, Any], out: Printer) -> dict[str, Any]:
    return hmltc.train(**options.parsed(arguments))


def show(result: dict[str, Any], out: Printer) -> None:
    counts, dev = result["counts"], result["dev"]
    resumed = (
        f" ({counts['fits_reused']} of {counts['fits']} fits were done already)"
        if counts["fits_reused"]
        else ""
    )
    out.line(
        f"Trained {result['recipe']} for {counted(counts['topics'], 'topic')} with "
        f"{counted(counts['train'], 'labelled paper')} in {result['seconds']:.0f} s{resumed}."
    )
    if untrained := result["untrained_topics"]:
        more = ", …" if len(untrained) > 8 else ""
        out.line(
            f"Not trained, so never given: {counted(len(untrained), 'topic')} ({', '.join(untrained[:8])}{more})."
        )
    for why, ids in result["details"].get("skipped_topics", {}).items():
        if ids:
            out.line(f"  {why.replace('_', ' ')}: {len(ids):,} (--json lists them)")
    if result["calibrated"]:
        out.line(
            f"On the {counts['dev']:,} dev papers that set its thresholds: "
            f"micro-F1 {dev['micro_f1']:.3f}, macro-F1 {dev['macro_f1']:.3f}."
        )
    else:
        out.line("Its scores are uncalibrated, since there is no dev split to calibrate them on.")
    out.line(f"Model {result['fingerprint']} ({result['megabytes']:g} MB): {result['out']}")
