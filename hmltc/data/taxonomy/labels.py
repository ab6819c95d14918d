"""From labels as people write them to topic ids."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.errors import UsageError
from hmltc.data.taxonomy.ccsxml import Branch, read_branches
from hmltc.data.taxonomy.columns import grouped, owners
from hmltc.data.taxonomy.identifiers import local_part, spellings, split_identifiers
from hmltc.data.taxonomy.lookup import Lookup
from hmltc.data.taxonomy.names import bare, is_uri, subdivisions
from hmltc.data.taxonomy.tree import Taxonomy

_MAX_CACHED_LABELS = 200_000
_MAX_CACHED_LENGTH = 300
_MAX_SHOWN_LENGTH = 200
_CANDIDATES_SHOWN = 5
_MAX_SUBDIVISIONS = 12
_MAX_COMMAS_IN_A_NAME = 6
_MAX_COMMAS_IN_A_LIST = 300
_LIST_SEPARATORS = (re.compile(r"[\r\n]+"), re.compile(r"\|"), re.compile(";"))
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))


class Resolution(NamedTuple):
    topics: Sequence[str] = ()  # ids
    unknown: Sequence[str] = ()  # the label, or those of its parts that name no single topic


@dataclass(frozen=True)
class LabelResolver:
    """Matches labels to a taxonomy's topics, by the rules in docs/taxonomies.md."""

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
        are_ids = self.taxonomy.columns(written.dictionary) >= 0
        resolutions = [
            Resolution([label]) if is_id else self._cached(label)
            for label, is_id in zip(written.dictionary.to_pylist(), are_ids, strict=True)
        ]
        lengths = pc.list_value_length(labels).fill_null(0).to_numpy()

        def by_paper(lists: list[Sequence[str]]) -> pa.ListArray:
            return _join_by_paper(pa.array(lists, labels.type).take(written.indices), lengths).cast(
                labels.type
            )

        return by_paper([r.topics for r in resolutions]), by_paper([r.unknown for r in resolutions])

    def topics(self, label: str) -> Sequence[str]:
        """The ids that one label means."""
        return self._cached(label).topics

    def explain(self, label: str) -> str:
        """An unresolved label as a message should show it."""
        shown = repr(label if len(label) <= _MAX_SHOWN_LENGTH else label[: _MAX_SHOWN_LENGTH - 1] + "…")
        found = self._candidates(label)
        if len(found) > 1:
            listed = [self._describe(id_) for id_ in found[:_CANDIDATES_SHOWN]]
            more = f" or {len(found) - len(listed):,} more" if len(found) > len(listed) else ""
            return f"{shown} (ambiguous: {' or '.join(listed)}{more})"
        if found and not self._current(found):
            return f"{shown} (retired, with no replacement)"
        if not found and len(self._comma_readings(label)) > 1:
            return f"{shown} (its commas can be read in several ways: part the labels with semicolons)"
        return shown

    def merging_helps(self, unresolved: Iterable[str]) -> bool:
        """Whether one of these labels is ambiguous only among topics that `merge_names` would make one."""
        for label in unresolved:
            found = self._candidates(label)
            if len(found) > 1 and all(id_ in self.taxonomy for id_ in found):
                names = {self.taxonomy[id_].name for id_ in found}
                if len(names) == 1 and "" not in names:
                    return True
        return False

    def _describe(self, id_: str) -> str:
        if id_ not in self.taxonomy:
            return f"{id_} [retired]"
        path = " > ".join(topic.name for topic in self.taxonomy.path(id_))
        return id_ if path == id_ else f"{id_} [{path}]"

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.taxonomy)

    @cached_property
    def _cache(self) -> dict[str, Resolution]:
        return {}

    def _cached(self, label: str) -> Resolution:
        if (resolution := self._cache.get(label)) is None:
            resolution = self._resolve_label(label)
            if len(self._cache) < _MAX_CACHED_LABELS and len(label) < _MAX_CACHED_LENGTH:
                self._cache[label] = resolution
        return resolution

    def _resolve_label(self, label: str) -> Resolution:
        if label in self.taxonomy:
            return Resolution([label])
        if not _trimmed(label):
            return Resolution()
        if branches := read_branches(label):
            if not self.all_branches:
                branches = [max(branches, key=lambda branch: branch.significance)]
            return _combined(map(self._resolve_branch, branches))
        found = self._lookup.candidates(_trimmed(label))
        name, identifiers = split_identifiers(label.strip())
        is_one_subject = found or (name and identifiers and "<" not in name and "\n" not in name)
        if not is_one_subject and (parts := self._list_parts(label)):
            return _combined(map(self._cached, parts))
        topics = self._current(found or self._candidates(label))
        return Resolution(topics, [] if topics else [label])

    def _resolve_branch(self, branch: Branch) -> Resolution:
        """ACM's newer file has the whole dotted path for an id, and its older one only the last number."""
        found = self._lookup.by_id(branch.id) or self._lookup.by_id(branch.id.rpartition(".")[2])
        topics = self._current(found or self._lookup.candidates(branch.path))
        return Resolution(topics, [] if topics else [branch.path or branch.id])

    def _current(self, candidates: Sequence[str]) -> Sequence[str]:
        """The one candidate, or those that replaced it. Nothing is guessed among several."""
        if len(candidates) != 1:
            return []
        return candidates if candidates[0] in self.taxonomy else self.taxonomy.replaced[candidates[0]]

    def _candidates(self, label: str) -> list[str]:
        """The topics that a label could mean, if it is one subject and not a list."""
        label = _trimmed(label)
        if found := self._lookup.candidates(label):
            return found
        name, identifiers = split_identifiers(label)
        named = self._by_heading(name)
        for identifier in identifiers:
            if found := self._by_identifier(identifier, named if name else None):
                return found
        return named or self._by_identifier(label, None) or self._lookup.by_dewey_number(label)

    def _by_identifier(self, identifier: str, named: Sequence[str] | None) -> list[str]:
        """`named` are the topics that the label's name could mean, if it has one."""
        for spelling in (identifier, *spellings(identifier)):
            if found := self._lookup.by_id(spelling):
                return found
        local = local_part(identifier)
        found = self._lookup.by_id(local)
        if local.isdigit() and named is not None:  # Any scheme may have this number, so the name must agree.
            return [id_ for id_ in found if id_ in named]
        return found

    def _by_heading(self, heading: str) -> list[str]:
        """A vocabulary seldom lists every subdivided heading, so subdivisions are dropped from the end."""
        parts = subdivisions(heading)[:_MAX_SUBDIVISIONS]
        shorter = (" -- ".join(parts[:count]) for count in range(len(parts) - 1, 0, -1))
        return next(filter(None, map(self._lookup.candidates, (heading, *shorter))), [])

    def _list_parts(self, label: str) -> list[str]:
        """The labels in a list of them, or nothing if the taxonomy leaves a doubt that it is one."""
        for separator in _LIST_SEPARATORS:
            if separator.search(label):
                parts = _stripped(separator.split(label))
                if any(self.topics(part) or self._candidates(part) for part in parts):
                    return parts
        if "," in label:
            if len(readings := self._comma_readings(label)) == 1:
                return readings[0]
            parts = _stripped(label.split(","))
            if not readings and any(map(self._is_code, parts)) and not any(" " in part for part in parts):
                return parts
        words = label.split()
        are_uris = all(is_uri(bare(word)) for word in words)  # as Annif lists them
        return words if len(words) > 1 and (are_uris or all(map(self._is_code, words))) else []

    def _is_code(self, text: str) -> bool:
        """Whether this is an id that could not be a word or number in some name."""
        if text.isalpha() or text.isdigit():
            return False
        return any(
            id_ not in self.taxonomy or self.taxonomy[id_].name != text for id_ in self._lookup.by_id(text)
        )

    def _comma_readings(self, label: str) -> list[list[str]]:
        """Up to two ways to cut a label at commas so that each part is known. Names may hold commas too."""
        pieces = [piece for piece in label.split(",") if piece.strip()]
        if "," not in label or not 0 < len(pieces) <= _MAX_COMMAS_IN_A_LIST:
            return []
        readings: list[list[list[str]]] = [[[]]]  # for the first 0, 1, 2, ... pieces
        for end in range(1, len(pieces) + 1):
            found = []
            for start in range(max(0, end - 1 - _MAX_COMMAS_IN_A_NAME), end):
                part = ",".join(pieces[start:end]).strip()
                if readings[start] and self._lookup.candidates(_trimmed(part)):
                    found += [[*reading, part] for reading in readings[start]]
            readings.append(found[:2])
        return readings[-1]


def _trimmed(label: str) -> str:
    return bare(label.translate(_INVISIBLE).strip()).strip()


def _stripped(parts: Iterable[str]) -> list[str]:
    return [part for part in map(str.strip, parts) if part]


def _combined(resolutions: Iterable[Resolution]) -> Resolution:
    topics: list[str] = []
    unknown: list[str] = []
    for resolution in resolutions:
        topics += resolution.topics
        unknown += resolution.unknown
    return Resolution(topics, unknown)


def _join_by_paper(per_label: pa.ListArray, labels_per_paper: np.ndarray) -> pa.ListArray:
    """Join the lists of each paper's labels, keeping the first of any repeats."""
    count = len(labels_per_paper)
    papers = np.repeat(np.arange(count), labels_per_paper)[owners(per_label)]
    values = per_label.flatten()
    coded = values.dictionary_encode()
    pairs = papers * len(coded.dictionary) + coded.indices.to_numpy()
    kept = np.sort(np.unique(pairs, return_index=True)[1])
    return grouped(papers[kept], values.take(kept), count)
