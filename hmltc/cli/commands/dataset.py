"""Make a public data set's papers and taxonomy from its makers' repository."""

from typing import TYPE_CHECKING

from hmltc.cli.terminal import Printer, counted

if TYPE_CHECKING:
    from hmltc.commands.dataset import DatasetResult


def show(result: "DatasetResult", out: Printer) -> None:
    papers = ", ".join(f"{count:,} in {split}.parquet" for split, count in result["papers"].items())
    out.line(
        f"Wrote {result['out']}: papers ({papers}) and {counted(result['topics'], 'topic')} in taxonomy.tsv."
    )
    out.line("meta.parquet has the papers' authors, series, publishers, years and class numbers.")
    out.line("SOURCE.txt has the credit and the licence.")
    for note in result["notes"]:
        out.line(f"Note: {note}")
