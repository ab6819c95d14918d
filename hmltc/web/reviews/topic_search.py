"""Finding topics by name, synonym or id, as fast as one types."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.columns import owners
from hmltc.data.taxonomy.identifiers import spellings

_MOST_WORDS = 12
_UMLAUTS = {"ä": "ae", "ö": "oe", "ü": "ue"}


@dataclass(frozen=True)
class TopicMatch:
    column: int
    text: str  # the name, synonym or id that matched


class TopicSearch:
    """Scans one column of folded texts, so there is no index to build."""

    def __init__(self, taxonomy: Taxonomy, uses: np.ndarray) -> None:
        """Of equally good matches, names come before synonyms, then topics with more `uses`, then shorter texts."""
        every_topic = np.arange(len(taxonomy))
        self._names = _Entries(
            pa.concat_arrays([taxonomy.name_array, taxonomy.other_names_array.flatten()]),
            np.concatenate([every_topic, owners(taxonomy.other_names_array)]),
            uses,
        )
        self._ids = _Entries(
            pa.concat_arrays([taxonomy.id_array, taxonomy.other_ids_array.flatten()]),
            np.concatenate([every_topic, owners(taxonomy.other_ids_array)]),
            uses,
        )

    def find(self, query: str, limit: int) -> list[TopicMatch]:
        found: dict[int, TopicMatch] = {}
        for match in self._matches(query.strip()):
            found.setdefault(match.column, match)
            if len(found) == limit:
                break
        return list(found.values())

    def _matches(self, query: str) -> Iterator[TopicMatch]:
        """Best first: the whole text, its start, the starts of its words, any part of it, and part of an id."""
        typed, *other_spellings = search_form(pa.array([query, *spellings(query)])).to_pylist()
        yield from self._ids.written(query)
        if not typed.strip():
            yield from self._names.written(query)
            return
        words = sorted(set(typed.split()), key=len, reverse=True)[:_MOST_WORDS]
        yield from self._names.equal_to([typed])
        yield from self._ids.equal_to([typed, *other_spellings])
        names = self._names.containing(words)
        yield from self._names.matches(names.filter(pc.starts_with(names["folded"], typed)))
        yield from self._names.matches(_containing(names, [f" {word}" for word in words]))
        yield from self._names.matches(names)
        yield from self._ids.matches(self._ids.containing([typed.strip()]))


class _Entries:
    """Texts that lead to topics, best first."""

    def __init__(self, texts: pa.StringArray, columns: np.ndarray, uses: np.ndarray) -> None:
        # People whose keyboard lacks them type "ae" for "ä", so such a text is entered in both ways.
        has_umlaut = pc.match_substring_regex(texts, f"[{''.join(_UMLAUTS)}]", ignore_case=True)
        spelled_out = pc.utf8_lower(texts.filter(has_umlaut))
        for letter, letters in _UMLAUTS.items():
            spelled_out = pc.replace_substring(spelled_out, letter, letters)
        folded = search_form(pa.concat_arrays([texts, spelled_out]))
        entries = np.concatenate([np.arange(len(texts)), pc.indices_nonzero(has_umlaut).cast(pa.int64())])
        is_alternative = entries >= len(uses)  # The texts start with each topic's own.
        order = np.lexsort((pc.binary_length(folded).to_numpy(), -uses[columns[entries]], is_alternative))
        self._texts = texts
        self._columns = columns
        self._table = pa.record_batch({"folded": folded, "entry": entries}).take(order)

    def written(self, text: str) -> Iterator[TopicMatch]:
        for entry in pc.indices_nonzero(pc.equal(self._texts, text)).to_pylist():
            yield TopicMatch(int(self._columns[entry]), text)

    def equal_to(self, folded: list[str]) -> Iterator[TopicMatch]:
        for text in dict.fromkeys(folded):
            yield from self.matches(self._table.filter(pc.equal(self._table["folded"], text)))

    def containing(self, parts: list[str]) -> pa.RecordBatch:
        return _containing(self._table, parts)

    def matches(self, rows: pa.RecordBatch) -> Iterator[TopicMatch]:
        for entry in rows["entry"].to_numpy():
            yield TopicMatch(int(self._columns[entry]), self._texts[entry].as_py())


def _containing(rows: pa.RecordBatch, parts: list[str]) -> pa.RecordBatch:
    for part in parts:
        rows = rows.filter(pc.match_substring(rows["folded"], part))
    return rows


def search_form(texts: pa.StringArray) -> pa.StringArray:
    """Words in lower case and without accents, each after one space. `+` and `#` stay, for "C++" and "C#"."""
    plain = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKD"), r"\p{Mn}+", "")
    plain = pc.replace_substring(pc.utf8_lower(plain), "ß", "ss")
    spaced = pc.utf8_trim(pc.replace_substring_regex(plain, r"[^\pL\pN\pM+#]+", " "), " ")
    return pc.binary_join_element_wise("", spaced, " ")
