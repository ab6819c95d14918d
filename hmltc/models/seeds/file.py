"""The table in which users see and amend each topic's concepts."""

import csv
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.core.errors import InputError, choices_hint
from hmltc.core.storage import Location
from hmltc.data.files.formulas import guard_formula, unguard_formula
from hmltc.data.files.table import read_rows
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.text.tokens import tokenise
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.features.concepts.words import CONCEPT_TOKENISER


@dataclass(frozen=True)
class Seed:
    where: str  # the file and line, for errors
    topic: int
    concept: str  # empty for a topic that is to have none
    weight: float


def write_seeds(file: Location, taxonomy: Taxonomy, concepts: Concepts, weights: sparse.csr_array) -> None:
    """A row for each seed, the heaviest first, and one row with no concept for a topic that has none."""
    names = concepts.names.to_pylist()
    text = io.StringIO()
    table = csv.writer(text, delimiter="\t", lineterminator="\n")
    table.writerow(["topic", "name", "concept", "weight"])
    for row, topic in enumerate(taxonomy):
        topic_cells = [guard_formula(topic.id), guard_formula(topic.name)]
        entries = slice(weights.indptr[row], weights.indptr[row + 1])
        columns = weights.indices[entries]
        values = weights.data[entries]
        for index in np.lexsort((columns, -values)):
            table.writerow([*topic_cells, guard_formula(names[columns[index]]), f"{values[index]:.3g}"])
        if not len(columns):
            table.writerow([*topic_cells, "", ""])
    file.write_bytes(text.getvalue().encode())


def read_seeds(file: Location, taxonomy: Taxonomy) -> list[Seed]:
    """The rows of a seeds file, checked as far as can be without the concepts."""
    seeds = []
    for where, row in _records(file):
        topic = row.get("topic", "")
        if topic not in taxonomy:
            raise InputError(f"{where}: no topic has the id {topic!r}. {choices_hint(topic, taxonomy.ids)}")
        weight = _weight(row.get("weight") or "1", where)
        seeds.append(Seed(where, taxonomy.column[topic], row.get("concept", ""), weight))
    return seeds


def _records(file: Location) -> Iterator[tuple[str, dict[str, str]]]:
    rows = read_rows(file)
    _, first_row = next(rows, (0, []))
    header = [cell.strip().lower() for cell in first_row]
    if not {"topic", "concept"} <= set(header):
        raise InputError(
            f"{file}: the first line must name the columns topic and concept; weight is optional."
        )
    for line, cells in rows:
        values = [unguard_formula(cell.strip()) for cell in cells]
        yield f"{file}, line {line}", dict(zip(header, values, strict=False))


def _weight(cell: str, where: str) -> float:
    try:
        weight = float(cell)
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(f"{where}: the weight must be a number from 0 up, such as 0.5, not {cell!r}.")
    return weight


def amend(weights: sparse.csr_array, seeds: list[Seed], concepts: Concepts) -> sparse.csr_array:
    """The topics that `seeds` name get those concepts in place of their own."""
    kept = np.ones(weights.shape[0])
    kept[[seed.topic for seed in seeds]] = 0
    given = [seed for seed in seeds if seed.concept and seed.weight]
    rows = np.array([seed.topic for seed in given], dtype=int)
    columns = _find(given, concepts)
    values = np.array([seed.weight for seed in given])
    added = sparse.csr_array((values, (rows, columns)), shape=weights.shape)
    return (sparse.diags_array(kept) @ weights + added).tocsr()


def _find(seeds: list[Seed], concepts: Concepts) -> np.ndarray:
    """Each seed's concept, by the name that it is shown under or by any spelling that the matcher knows."""
    names = concepts.names.to_pylist()
    texts = pa.array([seed.concept for seed in seeds], pa.string())
    found = concepts.matcher.match_texts(texts)
    words_per_seed = np.diff(tokenise(texts, CONCEPT_TOKENISER).offsets)
    is_whole = found.length == words_per_seed[found.paper]
    matches = zip(found.paper[is_whole], found.concept[is_whole], strict=True)
    known = {seeds[row].concept: column for row, column in matches}
    known |= {name: column for column, name in enumerate(names)}
    for seed in seeds:
        if seed.concept not in known:
            hint = choices_hint(seed.concept.lower(), names, most=5)
            raise InputError(f"{seed.where}: {seed.concept!r} is not among the corpus's concepts. {hint}")
    return np.array([known[seed.concept] for seed in seeds], dtype=int)
