"""From labels as people write them to topic ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.errors import UsageError
from hmltc.taxonomy.ccsxml import Branch, read_branches
from hmltc.taxonomy.lookup import Lookup
from hmltc.taxonomy.names import bare, is_uri
from hmltc.taxonomy.tree import Taxonomy

_REMEMBERED = 200_000
_CANDIDATES_SHOWN = 5
_Meaning = tuple[Sequence[str], Sequence[str]]  # topic ids, and the parts of the label that name none


@dataclass(frozen=True)
class LabelResolver:
    taxonomy: Taxonomy
    all_branches: bool = True  # of a label that ranks several branches, or only the most relevant one

    @classmethod
    def of(cls, taxonomy: Taxonomy, branches: str) -> "LabelResolver":
        if branches not in ("all", "top"):
            raise UsageError(f"branches is all or top, not {branches!r}.")
        return cls(taxonomy, branches == "all")

    def __reduce__(self) -> tuple[Any, ...]:
        """The indexes stay behind when this is sent to a task."""
        return type(self), (self.taxonomy, self.all_branches)

    def resolve(self, labels: pa.ListArray) -> tuple[pa.ListArray, pa.ListArray]:
        """Each paper's topic ids, without repeats, and those of its labels that name no topic."""
        written = labels.flatten().fill_null("").dictionary_encode()
        lengths = pc.list_value_length(labels).fill_null(0).to_numpy()
        meanings = [self._remembered(label) for label in written.dictionary.to_pylist()]
        known, unknown = (
            _by_paper(pa.array([m[side] for m in meanings], labels.type).take(written.indices), lengths)
            for side in (0, 1)
        )
        return known.cast(labels.type), unknown.cast(labels.type)

    def topics(self, label: str) -> Sequence[str]:
        """The ids that one label means."""
        return self._remembered(label)[0]

    def explain(self, label: str) -> str:
        """An unresolved label as a message should show it."""
        shown, found = repr(label if len(label) <= 200 else label[:199] + "…"), self._candidates(label)
        if len(found) > 1:
            listed = [self._described(id_) for id_ in found[:_CANDIDATES_SHOWN]]
            more = f" or {len(found) - len(listed):,} more" if len(found) > len(listed) else ""
            return f"{shown} (ambiguous: {' or '.join(listed)}{more})"
        return f"{shown} (retired, with no replacement)" if found and not self._topics(found) else shown

    def _described(self, id_: str) -> str:
        path = (
            " > ".join(topic.name for topic in self.taxonomy.path(id_)) if id_ in self.taxonomy else "retired"
        )
        return id_ if path == id_ else f"{id_} [{path}]"

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.taxonomy)

    @cached_property
    def _memory(self) -> dict[str, _Meaning]:
        return {}

    def _remembered(self, label: str) -> _Meaning:
        if (meaning := self._memory.get(label)) is None:
            meaning = self._meaning(label)
            if len(self._memory) < _REMEMBERED and len(label) < 300:
                self._memory[label] = meaning
        return meaning

    def _meaning(self, label: str) -> _Meaning:
        if label in self.taxonomy:
            return [label], []
        if branches := read_branches(label):
            if not self.all_branches:
                branches = [max(branches, key=lambda branch: branch.significance)]
            return _joined([self._branch(branch) for branch in branches])
        if topics := self._topics(self._candidates(label)):
            return topics, []
        parts = label.split()
        if len(parts) > 1 and all(is_uri(bare(part)) for part in parts):  # as Annif lists them
            return _joined([self._remembered(part) for part in parts])
        return [], [label] if parts else []

    def _branch(self, branch: Branch) -> _Meaning:
        """ACM's newer file has the whole dotted path for an id, and its older one only the last number."""
        found = self._lookup.by_id(branch.id) or self._lookup.by_id(branch.id.rpartition(".")[2])
        topics = self._topics(found or self._lookup.candidates(branch.path))
        return topics, [] if topics else [branch.path or branch.id]

    def _candidates(self, label: str) -> list[str]:
        return self._lookup.candidates(bare(label.strip()))

    def _topics(self, candidates: Sequence[str]) -> Sequence[str]:
        if len(candidates) != 1:
            return []
        return candidates if candidates[0] in self.taxonomy else self.taxonomy.replaced[candidates[0]]


def _joined(meanings: Sequence[_Meaning]) -> _Meaning:
    return [id_ for ids, _ in meanings for id_ in ids], [part for _, parts in meanings for part in parts]


def _by_paper(per_label: pa.ListArray, labels_per_paper: np.ndarray) -> pa.ListArray:
    """Join the lists of each paper's labels, keeping the first of any repeats."""
    count = len(labels_per_paper)
    papers = np.repeat(
        np.repeat(np.arange(count), labels_per_paper), pc.list_value_length(per_label).to_numpy()
    )
    values = per_label.flatten()
    coded = values.dictionary_encode()
    kept = np.sort(np.unique(papers * len(coded.dictionary) + coded.indices.to_numpy(), return_index=True)[1])
    starts = np.searchsorted(papers[kept], np.arange(count + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(starts, values.take(kept))
