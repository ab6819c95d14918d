"""Making one topic of those that share a name, as a MeSH heading with several tree numbers is one subject."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.errors import InputError
from hmltc.data.taxonomy.columns import GIVEN, grouped, owners, python_strings
from hmltc.data.taxonomy.cycles import without_cycles
from hmltc.data.taxonomy.tree import Taxonomy


def merge_names(taxonomy: Taxonomy, earlier: Taxonomy | None = None) -> Taxonomy:
    """One topic for each name, with the parents, children and synonyms of all that had this name.

    It keeps the first of their ids, or the id that it had in `earlier`, a merged version of the same
    taxonomy. The remaining ids become its other ids, and count as replaced by it.
    """
    groups = _group_by_name(taxonomy)
    kept = _choose_members(taxonomy, groups, earlier)
    ids = taxonomy.id_array.take(kept)
    if earlier is not None:
        ids = _with_earlier_ids(taxonomy, groups, ids, earlier)

    links = taxonomy.parents.tocoo()
    other_ids = taxonomy.other_ids_array
    other_names = taxonomy.other_names_array
    columns = {
        "id": ids,
        "name": taxonomy.name_array.take(kept),
        "parents": grouped(groups[links.row], ids.take(groups[links.col]), len(ids)),
        "description": _joined_descriptions(taxonomy, groups, len(ids)),
        "other_names": grouped(groups[owners(other_names)], other_names.flatten(), len(ids)),
        "other_ids": grouped(
            np.concatenate([groups, groups[owners(other_ids)]]),
            pa.concat_arrays([taxonomy.id_array, other_ids.flatten()]),
            len(ids),
        ),
        "kind": taxonomy.table["kind"].take(kept),
        "heading": taxonomy.table["heading"].take(kept),
    }
    # One name may lie above another in one branch, and below it in the next.
    highest_levels = np.full(len(ids), taxonomy.depth)
    np.minimum.at(highest_levels, groups, taxonomy.levels)
    topics, problems = without_cycles(pa.record_batch(columns, schema=GIVEN), highest_levels)

    replaced = _replacements(taxonomy, ids.take(groups))
    try:
        merged = Taxonomy.from_table(topics, replaced, (*taxonomy.problems, *problems))
    except InputError as error:
        raise InputError(f"Topics that share a name cannot be merged. {error}") from None
    merged.names_merged = True
    merged.language = taxonomy.language
    merged.concept_scheme = taxonomy.concept_scheme
    return merged


def merged_like(earlier: Taxonomy, newer: Taxonomy) -> Taxonomy:
    """A newer version of a taxonomy, with its names merged if those of the earlier one were."""
    if not earlier.names_merged or newer.fingerprint == earlier.fingerprint:
        return newer
    return merge_names(newer, earlier)


def _group_by_name(taxonomy: Taxonomy) -> np.ndarray:
    """A number from 0 for each topic. Topics with no name stay apart."""
    names = taxonomy.name_array
    codes = names.dictionary_encode().indices.to_numpy()
    is_unnamed = pc.equal(names, "").to_numpy(zero_copy_only=False)
    return np.unique(np.where(is_unnamed, -1 - np.arange(len(names)), codes), return_inverse=True)[1]


def _choose_members(taxonomy: Taxonomy, groups: np.ndarray, earlier: Taxonomy | None) -> np.ndarray:
    """For each group, the column of the topic whose id it keeps."""
    preferences = [pc.rank(taxonomy.id_array).to_numpy()]
    if earlier is not None:
        columns = earlier.columns(taxonomy.id_array)
        is_renamed = pc.not_equal(earlier.name_array.take(columns.clip(0)), taxonomy.name_array)
        preferences += [is_renamed.to_numpy(zero_copy_only=False), columns < 0]
    order = np.lexsort([*preferences, groups])
    return order[np.unique(groups[order], return_index=True)[1]]


def _with_earlier_ids(
    taxonomy: Taxonomy, groups: np.ndarray, ids: pa.StringArray, earlier: Taxonomy
) -> pa.StringArray:
    """Where the file has dropped a topic's id but still has its name, or another of its ids, the id stays."""
    is_gone = taxonomy.columns(earlier.id_array) < 0
    gone = set(python_strings(earlier.id_array.filter(is_gone))) - taxonomy.replaced.keys()
    by_name = {earlier[id_].name: id_ for id_ in gone}
    is_new = earlier.columns(ids) < 0
    newcomers = [taxonomy.topic_at(column) for column in np.flatnonzero(is_new[groups]).tolist()]
    claims = [(topic, by_name.get(topic.name)) for topic in newcomers if topic.name]
    claims += [(topic, id_) for topic in newcomers for id_ in earlier.replaced.get(topic.id, ())]
    chosen = python_strings(ids)
    for topic, id_ in claims:
        group = groups[taxonomy.column[topic.id]]
        if id_ is not None and id_ in gone and is_new[group]:
            chosen[group] = id_
            gone.remove(id_)
            is_new[group] = False
    return pa.array(chosen, pa.string())


def _joined_descriptions(taxonomy: Taxonomy, groups: np.ndarray, count: int) -> pa.Array:
    pairs = pa.table({"group": groups, "text": taxonomy.description_array}).filter(pc.field("text") != "")
    distinct = pairs.group_by(["group", "text"]).aggregate([]).sort_by("text")
    texts = grouped(distinct["group"].to_numpy(), distinct["text"].combine_chunks(), count)
    return pc.binary_join(texts, pa.scalar(" ", pa.large_string()))


def _replacements(taxonomy: Taxonomy, new_ids: pa.StringArray) -> dict[str, set[str]]:
    """`new_ids` has the id that each of the taxonomy's topics gets."""
    is_changed = pc.not_equal(taxonomy.id_array, new_ids)
    old = python_strings(taxonomy.id_array.filter(is_changed))
    changed = dict(zip(old, python_strings(new_ids.filter(is_changed)), strict=True))
    retired = {id_: {changed.get(new, new) for new in ids} for id_, ids in taxonomy.replaced.items()}
    return retired | {id_: {new} for id_, new in changed.items()}
