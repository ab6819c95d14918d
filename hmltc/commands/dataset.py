"""`hmltc dataset`."""

import csv
import io
from typing import TypedDict

from hmltc.commands.options.command import command
from hmltc.commands.options.harvest import DatasetOptions
from hmltc.core.errors import UsageError
from hmltc.core.storage import Location
from hmltc.data.datasets import tib_sid
from hmltc.data.datasets.archives import read_members

_CREDIT_FILE = "SOURCE.txt"


class DatasetResult(TypedDict):
    """What `hmltc.dataset` returns."""

    out: str
    papers: dict[str, int]  # in each split
    topics: int
    notes: list[str]


@command(DatasetOptions)
def dataset(options: DatasetOptions) -> DatasetResult:
    """Make a public data set's files from its makers' repository, or from a copy of it.

    It writes `train.parquet`, `dev.parquet`, `test.parquet`, `meta.parquet` and `taxonomy.tsv`.

    Args:
        The fields of `DatasetOptions`.

    Returns:
        The number of `papers` in each split, and of `topics`.

    Raises:
        InputError: `source` is damaged, or is not the data set's repository.
        ClusterError: The download failed.
        UsageError: `out` holds something else.

    Example:
        >>> hmltc.dataset("tib-sid", out="tib-sid")["papers"]
    """
    folder = Location.of(options.out)
    credit = folder / _CREDIT_FILE
    is_ours = credit.exists() and credit.read_bytes() == tib_sid.CREDIT.encode()
    if folder.exists() and not is_ours and (not folder.is_folder() or folder.children()):
        raise UsageError(f"{folder} exists and hmltc did not make it, so it stays. Choose another output.")

    source = options.source or tib_sid.ARCHIVE
    made = tib_sid.convert(read_members(source, tib_sid.is_wanted), str(source))
    credit.write_bytes(tib_sid.CREDIT.encode())
    for name, table in made.tables.items():
        (folder / f"{name}.parquet").write_table(table)
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([tib_sid.TOPIC_COLUMNS, *made.topics])
    (folder / "taxonomy.tsv").write_bytes(text.getvalue().encode())
    papers = {split: len(made.tables[split]) for split in tib_sid.PUBLISHED_SIZES}
    return DatasetResult(out=str(folder), papers=papers, topics=len(made.topics), notes=made.notes)
