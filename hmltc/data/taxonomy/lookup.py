"""Finding the topics that a label could mean."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.taxonomy.columns import MAX_LEVELS, owners, python_strings
from hmltc.data.taxonomy.identifiers import dewey_ancestors
from hmltc.data.taxonomy.names import (
    ACM_ROOT,
    DSPACE_SEPARATOR,
    PATH_SEPARATORS,
    URI_PATTERN,
    folded,
    split_mesh_heading,
    split_path,
    subdivisions,
)
from hmltc.data.taxonomy.tree import Taxonomy

_WEB_ADDRESS = r"^https?:(//.*?)/?$"
_DEWEY_NUMBER = r"[0-9]{3}(?:\.[0-9]+)?"
# as an id, in a URI, or in a topic's heading
_DEWEY_CLASS = rf"^(?P<mark>https?://dewey\.info/class/|\$a)?(?P<number>{_DEWEY_NUMBER})(?:/.*|\$2ddc)?$"
# GND once put a qualifier in angle brackets, and a taxonomy that was read from MARC may have it in none.
_QUALIFIER_BRACKETS = (str.maketrans("<>", "()"), str.maketrans("()", "<>"), str.maketrans("", "", "()"))


class _Index:
    """The ids that each key leads to. Sorted hashes take a tenth of the memory that a dict of lists would."""

    def __init__(self, keys: pa.StringArray, ids: pa.StringArray) -> None:
        hashes = np.fromiter(map(hash, python_strings(keys)), np.int64, len(keys))
        self._rows = np.argsort(hashes)
        self._hashes = hashes[self._rows]
        self._keys = keys
        self._ids = ids

    def get(self, key: str) -> list[str]:
        """In the order in which they were given."""
        wanted = hash(key)
        start = self._hashes.searchsorted(wanted)
        if not key or start == len(self._hashes) or self._hashes[start] != wanted:
            return []
        rows = sorted(self._rows[start : self._hashes.searchsorted(wanted, side="right")].tolist())
        return list(dict.fromkeys(self._ids[row].as_py() for row in rows if self._keys[row].as_py() == key))


class Lookup:
    """Each index is built on first use, so labels that are ids cost none."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy

    def candidates(self, label: str) -> list[str]:
        """The ids of topics, or of retired ones, from the first rule that finds any."""
        return self.by_id(label) or self.by_name(label) or self._by_path(label) or self._by_descriptor(label)

    def _by_descriptor(self, label: str) -> list[str]:
        descriptor, qualifiers = split_mesh_heading(label)
        # In `Physics/Chemistry`, the second part is a topic as it is written, and must not be dropped.
        names = (self.taxonomy[id_].name for qualifier in qualifiers for id_ in self._named(qualifier))
        if descriptor == label or any(name in qualifiers for name in names):
            return []
        return self.by_id(descriptor) or self.by_name(descriptor)

    def by_id(self, label: str) -> list[str]:
        if label in self.taxonomy or label in self.taxonomy.replaced:
            return [label]
        return self._by_other_id.get(label) or self._by_uri.get(re.sub(_WEB_ADDRESS, r"\1", label))

    def by_name(self, label: str) -> list[str]:
        """Topics with this name, else with this synonym, else with this id in any case."""
        for spelling in _heading_spellings(label):
            key = folded(spelling)
            for index in self._by_folded_text:
                if found := index.get(key):
                    return [id_ for id_ in found if self.taxonomy[id_].name == spelling] or found
        return []

    def by_dewey_number(self, label: str) -> list[str]:
        """The nearest class at or above a number. Records go deeper than most libraries' lists of classes."""
        number = re.sub("[/']", "", label)  # These only mark where it may be cut.
        if not re.fullmatch(_DEWEY_NUMBER, number):
            return []
        classes = self._dewey_classes
        return [classes[found] for found in (number, *dewey_ancestors(number)) if found in classes][:1]

    @cached_property
    def _dewey_classes(self) -> dict[str, str]:
        """The id of each number. Empty unless the taxonomy is evidently Dewey's, and not merely numbered."""
        keys, ids = self._all_ids()
        keys = pa.concat_arrays([keys, self.taxonomy.table["heading"]])
        ids = pa.concat_arrays([ids, self.taxonomy.id_array])
        is_class = pc.match_substring_regex(keys, _DEWEY_CLASS)
        found = pc.extract_regex(keys.filter(is_class), _DEWEY_CLASS)
        classes = dict(
            zip(python_strings(found.field("number")), python_strings(ids.filter(is_class)), strict=True)
        )
        is_evident = (
            any(python_strings(found.field("mark")))
            or "000" in classes
            or any("." in number for number in classes)
            or 2 * sum(number.endswith("0") for number in classes) > len(classes)
        )
        return classes if is_evident and 2 * len(classes) > len(self.taxonomy) else {}

    def _items(self, lists: pa.ListArray) -> tuple[pa.StringArray, pa.StringArray]:
        """The items of a list for each topic, and beside each the id of its topic."""
        return lists.flatten(), self.taxonomy.id_array.take(owners(lists))

    def _all_ids(self) -> tuple[pa.StringArray, pa.StringArray]:
        own = self.taxonomy.id_array
        others, ids = self._items(self.taxonomy.other_ids_array)
        return pa.concat_arrays([own, others]), pa.concat_arrays([own, ids])

    @cached_property
    def _by_other_id(self) -> _Index:
        return _Index(*self._items(self.taxonomy.other_ids_array))

    @cached_property
    def _by_uri(self) -> _Index:
        """By the URI under either of http and https, and by its last part."""
        keys, ids = self._all_ids()
        retired = pa.array(list(self.taxonomy.replaced), pa.string())
        # The id of a topic that was merged into another is retired, and is also among that topic's ids.
        retired = retired.filter(pc.invert(pc.is_in(retired, keys))) if len(retired) else retired
        keys = pa.concat_arrays([keys, retired])
        is_uri = pc.match_substring_regex(keys, f"^{URI_PATTERN}$", ignore_case=True)
        uris = keys.filter(is_uri)
        ids = pa.concat_arrays([ids, retired]).filter(is_uri)
        addresses = pc.replace_substring_regex(uris, _WEB_ADDRESS, r"\1")
        last_parts = pc.replace_substring_regex(pc.utf8_rtrim(uris, "/"), "^.*[/#]", "")
        return _Index(pa.concat_arrays([addresses, last_parts]), pa.concat_arrays([ids, ids]))

    @cached_property
    def _by_folded_text(self) -> list[_Index]:
        names = (self.taxonomy.name_array, self.taxonomy.id_array)
        synonyms = self._items(self.taxonomy.other_names_array)
        return [_Index(_fold_all(keys), ids) for keys, ids in (names, synonyms, self._all_ids())]

    def _named(self, name: str) -> set[str]:
        key = folded(name)
        return {id_ for index in self._by_folded_text for id_ in index.get(key)}

    def _by_path(self, label: str) -> list[str]:
        for separator in PATH_SEPARATORS:
            if separator not in label:
                continue
            names = split_path(label, separator)
            if self._starts_with_the_scheme(names, separator):
                del names[0]
            if not 0 < len(names) <= MAX_LEVELS:
                continue
            steps = [self._named(name) or self._named(name.removesuffix(".")) for name in names]
            if found := self._path_ends(steps):
                preferred = [id_ for id_ in found if folded(self.taxonomy[id_].name) == folded(names[-1])]
                return sorted(preferred or found)
        return []

    def _starts_with_the_scheme(self, names: Sequence[str], separator: str) -> bool:
        """ACM and DSpace write the vocabulary's own name in front of a path."""
        if names[:1] == [ACM_ROOT]:
            return not any(map(self._is_top, self._named(ACM_ROOT)))
        if separator != DSPACE_SEPARATOR or len(names) < 2:
            return False
        return not self._named(names[0]) and any(map(self._is_top, self._named(names[1])))

    def _is_top(self, id_: str) -> bool:
        return not self.taxonomy[id_].parents

    def _path_ends(self, steps: Sequence[set[str]]) -> set[str]:
        """Where a path leads. One from the top beats one from lower down, and one with no gaps beats both."""
        for above in (self._parents, self._ancestors):
            for reached in (set(filter(self._is_top, steps[0])), steps[0]):
                for step in steps[1:]:
                    reached = {id_ for id_ in step if not reached.isdisjoint(above(id_))}
                if reached:
                    return reached
        return set()

    def _parents(self, id_: str) -> Iterable[str]:
        return self.taxonomy[id_].parents

    def _ancestors(self, id_: str) -> Iterable[str]:
        lineage = self.taxonomy.lineage
        row = self.taxonomy.column[id_]
        columns = lineage.indices[lineage.indptr[row] : lineage.indptr[row + 1]]
        return (self.taxonomy.ids[column] for column in columns if column != row)


def _heading_spellings(label: str) -> Iterator[str]:
    """The label, and then with and without MARC's final full stop, and with other marks between its parts."""
    yield label
    parts = subdivisions(label)
    others = []
    for spelled in (parts, [part.removesuffix(".").rstrip() for part in parts]):
        for mark in (" -- ", "--", " / "):  # GND's RDF has the last.
            others += [mark.join(spelled), mark.join(spelled) + "."]
    if "(" in label or "<" in label:
        others += [other.translate(brackets) for brackets in _QUALIFIER_BRACKETS for other in others]
    yield from (other for other in dict.fromkeys(others) if other not in (label, "."))


def _fold_all(texts: pa.StringArray) -> pa.StringArray:
    """`folded` of each text. Arrow does those that are ASCII words with one space between, as most are."""
    is_other = pc.invert(pc.match_substring_regex(texts, r"^[!-~]+( [!-~]+)*$"))
    others = pa.array(map(folded, python_strings(texts.filter(is_other))), pa.string())
    return pc.replace_with_mask(pc.ascii_lower(texts), is_other, others)
