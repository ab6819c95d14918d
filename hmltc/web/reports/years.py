"""How the topics' shares of an index's papers moved over the years."""

from collections import Counter, defaultdict
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.index.index_versions import Version
from hmltc.index.stored_rows import read_rows

_MOST_TOPICS = 500
# A mistyped year would squeeze the chart, so years are cut from each end while they hold no more than this.
_OUTLYING_FRACTION = 0.002


class TopicYears(TypedDict):
    row: int  # in the page's topics
    papers: list[int]


class TopicsOverTime(TypedDict):
    years: list[int]
    papers: list[int]
    topics: list[TopicYears]  # the largest, largest first
    left_out: int  # papers with no year, or with an outlying one


def topics_over_time(version: Version, columns: np.ndarray, sizes: np.ndarray) -> TopicsOverTime | None:
    """None if the index keeps no years. `columns` are the page's topics, and `sizes` has every topic's papers."""
    if "year" not in version.kept:
        return None
    used = np.flatnonzero(sizes[columns])
    rows = used[np.argsort(-sizes[columns[used]], kind="stable")[:_MOST_TOPICS]]
    papers, counts = _count(version, version.taxonomy.id_array.take(columns[rows]))
    years = _main_years(papers)
    return TopicsOverTime(
        years=years,
        papers=[papers[year] for year in years],
        topics=[
            TopicYears(row=row, papers=[int(counts[year][number]) for year in years])
            for number, row in enumerate(rows.tolist())
        ],
        left_out=version.manifest["papers"] - sum(papers[year] for year in years),
    )


def _count(version: Version, ids: pa.StringArray) -> tuple[Counter[int], dict[int, np.ndarray]]:
    """By year, all papers, and the papers of each of these topics."""
    papers = Counter[int]()
    counts: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(len(ids), np.int64))
    for batch in read_rows(version, ["year", "topics"]):
        dated = batch.filter(batch["year"].is_valid())
        years, inverse, sizes = np.unique(dated["year"].to_numpy(), return_inverse=True, return_counts=True)
        numbers = pc.index_in(dated["topics"].flatten().field("id"), value_set=ids).fill_null(-1).to_numpy()
        year_of_entry = inverse[pc.list_parent_indices(dated["topics"]).to_numpy()]
        table = np.zeros((len(years), len(ids)), np.int64)
        np.add.at(table, (year_of_entry[numbers >= 0], numbers[numbers >= 0]), 1)
        for year, size, row in zip(years.tolist(), sizes.tolist(), table, strict=True):
            papers[year] += size
            counts[year] += row
    return papers, counts


def _main_years(papers: Counter[int]) -> list[int]:
    years = np.array(sorted(papers), np.int64)
    sizes = np.array([papers[year] for year in years], np.int64)
    from_nearer_end = np.minimum(sizes.cumsum(), sizes[::-1].cumsum()[::-1])
    return years[from_nearer_end > _OUTLYING_FRACTION * sizes.sum()].tolist()
