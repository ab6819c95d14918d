"""Mine the phrases of a corpus, with their quality, neighbours and embeddings (Spark)."""

from typing import TYPE_CHECKING

from hmltc.cli.terminal import Printer, counted

if TYPE_CHECKING:
    from hmltc.commands.concepts import ConceptsResult


def show(result: "ConceptsResult", out: Printer) -> None:
    counts = result["counts"]
    out.line(
        f"Mined {counted(counts['concepts'], 'concept')} ({counts['phrases']:,} of several words) "
        f"from {counted(counts['papers'], 'paper')} in {result['seconds']:.0f} s."
    )
    if result["best"]:
        rows = (
            (concept["name"], concept["papers"], concept["quality"], ", ".join(concept["neighbours"][:3]))
            for concept in result["best"]
        )
        out.table(("concept", "papers", "quality", "nearest"), rows)
    else:
        out.line("No two phrases were frequent and good enough. Lower min_papers or min_quality with --set.")
    out.line(f"Concepts: {result['out']}")
