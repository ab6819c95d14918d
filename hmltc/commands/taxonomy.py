"""`hmltc taxonomy`."""

from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.commands.options.command import command
from hmltc.commands.options.taxonomy import TaxonomyOptions
from hmltc.core.errors import UsageError
from hmltc.data.taxonomy import Taxonomy, merge
from hmltc.data.taxonomy.changes import AddedTopic, MovedTopic, RemovedTopic, RenamedTopic, find_changes
from hmltc.data.taxonomy.columns import with_parent_ids
from hmltc.data.taxonomy.formats import find_format, read_newer
from hmltc.data.taxonomy.labels import LabelResolver


class TaxonomyFigures(TypedDict):
    topics: int
    depth: int
    by_level: list[int]  # topics, from the top down
    leaves: int
    kinds: dict[str, int]  # topics, where the vocabulary tells persons, places and the like
    several_parents: int
    repeated_names: int  # names that several topics have
    retired: int
    merged: int  # topics that became part of another of the same name
    fingerprint: str
    problems: list[str]


class TreeEntry(TypedDict):
    id: str
    name: str
    parents: list[str]
    below: int  # descendants


class _SourceFigures(TaxonomyFigures):
    file: str
    format: str


class TaxonomyDescription(_SourceFigures, total=False):
    """The result of `describe_taxonomy`. It has `tree`, or with `diff` the other five."""

    tree: list[TreeEntry]
    newer: TaxonomyFigures
    added: list[AddedTopic]
    removed: list[RemovedTopic]
    renamed: list[RenamedTopic]
    moved: list[MovedTopic]


@command(TaxonomyOptions)
def describe_taxonomy(options: TaxonomyOptions) -> TaxonomyDescription:
    """A taxonomy's size, depth, problems and tree, or what changed in a newer version.

    Args:
        The fields of `TaxonomyOptions`.

    Returns:
        The file's `format`, the counts of `TaxonomyFigures`, and `tree`, with an entry for each topic.
        With `diff`, it has `newer`, `added`, `removed`, `renamed` and `moved` in place of `tree`.

    Raises:
        InputError: A file is missing, damaged or not a taxonomy.
        UsageError: `under` names no single topic or comes with `diff`, or the file lacks the `language` or
            `concept_scheme`.

    Example:
        >>> hmltc.describe_taxonomy("topics.csv")["by_level"]
        [3, 12]
    """
    location, format_ = find_format(options.file)
    taxonomy = Taxonomy.load(location, options.language, options.concept_scheme)
    if options.merge_names:
        taxonomy = merge.merge_names(taxonomy)
    summary: _SourceFigures = {"file": str(location), "format": format_, **_figures(taxonomy)}
    if not options.diff:
        return {**summary, "tree": _tree(taxonomy, options.under)}
    newer = read_newer(options.diff, taxonomy, options.language, options.concept_scheme)
    return {**summary, "newer": _figures(newer), **find_changes(taxonomy, newer)}


def _figures(taxonomy: Taxonomy) -> TaxonomyFigures:
    uses_of_names = taxonomy.name_array.value_counts().field("counts").to_numpy()
    kinds = taxonomy.table["kind"].value_counts().sort("descending", by="counts").to_pylist()
    merged = 0
    if taxonomy.names_merged:
        former_ids = pa.array(list(taxonomy.replaced), pa.string())
        merged = pc.is_in(former_ids, taxonomy.other_ids_array.flatten()).true_count
    return TaxonomyFigures(
        topics=len(taxonomy),
        depth=taxonomy.depth,
        by_level=np.bincount(taxonomy.levels)[1:].tolist(),
        leaves=int(taxonomy.is_leaf.sum()),
        kinds={entry["values"]: entry["counts"] for entry in kinds if entry["values"]},
        several_parents=int((np.diff(taxonomy.parents.indptr) > 1).sum()),
        repeated_names=int((uses_of_names > 1).sum()),
        retired=len(taxonomy.replaced) - merged,
        merged=merged,
        fingerprint=taxonomy.fingerprint,
        problems=list(taxonomy.problems),
    )


def _tree(taxonomy: Taxonomy, under: str | None) -> list[TreeEntry]:
    topics = with_parent_ids(taxonomy.table, taxonomy.id_array).select(["id", "name", "parents"])
    topics = topics.append_column("below", pa.array(taxonomy.lineage.sum(axis=0) - 1))
    if under:
        resolver = LabelResolver(taxonomy)
        if not (tops := resolver.topics(under)):
            raise UsageError(f"No single topic is called {resolver.explain(under)}.")
        columns = [taxonomy.column[top] for top in tops]
        topics = topics.filter(taxonomy.lineage[:, columns].sum(axis=1) > 0)
    return topics.to_pylist()
