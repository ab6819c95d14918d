"""The compiled loops that find names in a batch's tokens, and sum the matches of each topic.

They call the kernels of `hashing`, which never change, since stored models hold their keys.
"""

import numpy as np

from hmltc.core.compiled import kernel, prefetch
from hmltc.features.hashing import FNV_START, LONGEST_WORD, add_byte, extend_one, find_one, first_slot

WHOLE, BEGINNING, ENDING = range(3)
KINDS = 6  # A match's kind is its way in the title, or 3 more in the abstract.
LONGEST_NAME = 32  # in tokens, which in Thai are letters
AFTER_PUNCTUATION = np.uint64(0x2C)  # added to the key of a word that follows punctuation within a phrase
_SHORTEST_PART = 4  # of a compound, in bytes

Table = tuple[np.ndarray, np.ndarray]
"""The slots and the keys of a `KeyTable`."""
Found = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""For each occurrence of a phrase: its token or word, its length, the phrase, the way, and whether it is nested."""


@kernel
def key_filter(keys: np.ndarray, bits: int) -> np.ndarray:
    """A bit for each key. It stays in the CPU's cache, where the table would not, and rules out most other keys."""
    marks = np.zeros(bits // 8, np.uint8)
    for key in keys:
        bit = first_slot(key, bits)
        marks[bit >> 3] |= 1 << (bit & 7)
    return marks


@kernel
def _may_have(marks: np.ndarray, key: np.uint64) -> int:
    bit = np.uint64(first_slot(key, 8 * len(marks)))
    return marks[bit >> np.uint64(3)] >> np.uint8(bit & np.uint64(7)) & 1


@kernel
def _room(size: int) -> Found:
    numbers = np.empty((3, size), np.int32)
    return numbers[0], numbers[1], numbers[2], np.empty(size, np.int8), np.empty(size, np.bool_)


@kernel
def _cut(found: Found, size: int) -> Found:
    return found[0][:size], found[1][:size], found[2][:size], found[3][:size], found[4][:size]


@kernel
def whole_phrases(
    table: Table,
    marks: np.ndarray,
    form_starts: np.ndarray,
    word_keys: np.ndarray,
    word_phrases: np.ndarray,
    is_stop_word: np.ndarray,
    codes: np.ndarray,
    starts: np.ndarray,
    follows_punctuation: np.ndarray,
    room: int,
) -> Found:
    """Grow a phrase from every token, a word at a time, for as long as some name begins so.

    It stops early once more than `room` phrases are found.
    """
    is_name = np.zeros(len(word_keys), np.bool_)
    for code, phrase in enumerate(word_phrases):
        is_name[code] = (
            phrase >= 0 and form_starts[phrase + 1] > form_starts[phrase] and not is_stop_word[code]
        )
    found = _room(room + LONGEST_NAME + 1)
    tokens, lengths, phrases, ways, is_nested = found
    written = 0
    for text in range(len(starts) - 1):
        earlier_end = 0  # of the farthest match from any earlier token
        for token in range(starts[text], starts[text + 1]):
            if written > room:
                return _cut(found, written)
            word = np.uint32(codes[token])
            first = written
            lengths[written] = 1
            phrases[written] = word_phrases[word]
            written += is_name[word]
            key = word_keys[word]
            for later in range(token + 1, min(starts[text + 1], token + LONGEST_NAME)):
                key = extend_one(
                    key, word_keys[codes[later]] + AFTER_PUNCTUATION * np.uint64(follows_punctuation[later])
                )
                if not _may_have(marks, key):
                    break
                phrase = find_one(table, key)
                if phrase < 0:
                    break
                lengths[written] = later - token + 1
                phrases[written] = phrase
                written += form_starts[phrase + 1] > form_starts[phrase]
            for match in range(first, written):
                tokens[match] = token
                ways[match] = WHOLE
                is_nested[match] = (match + 1 < written) | (token + lengths[match] <= earlier_end)
                earlier_end = max(earlier_end, token + lengths[match])
    return _cut(found, written)


@kernel
def compound_parts(
    table: Table, marks: np.ndarray, is_wanted: np.ndarray, data: np.ndarray, bounds: np.ndarray
) -> Found:
    """The wanted phrases that begin or end each word, word by word. A length is in bytes."""
    most = 4 * (bounds[-1] - bounds[0]) + 1
    keys = np.empty(most, np.uint64)
    found = _room(most)
    words, lengths, phrases, ways, is_nested = found
    written = 0
    for word in range(len(bounds) - 1):
        start = bounds[word]
        end = bounds[word + 1]
        if end - start > LONGEST_WORD:
            continue
        first_written = written
        for first in range(start, end - _SHORTEST_PART + 1):
            # A stemmer cuts less from a word than from a compound that ends in it, or more. So an ending
            # may stop up to two letters short.
            is_beginning = first == start
            shortest = _SHORTEST_PART if is_beginning else max(_SHORTEST_PART, end - first - 2)
            longest = 0 if first == start + 1 else end - first - is_beginning
            key = FNV_START
            for length in range(1, longest + 1):
                key = add_byte(key, data[np.uint64(first + length - 1)])
                keys[written] = key
                lengths[written] = length
                ways[written] = BEGINNING if is_beginning else ENDING
                written += (length >= shortest) & _may_have(marks, key)
        words[first_written:written] = word

    kept = 0
    for part in range(written):
        prefetch(table[0], first_slot(keys[min(part + 8, written - 1)], len(table[0])))
        phrase = find_one(table, keys[part])
        if phrase >= 0 and is_wanted[phrase]:
            words[kept], lengths[kept], phrases[kept], ways[kept] = (
                words[part],
                lengths[part],
                phrase,
                ways[part],
            )
            kept += 1
    longest_parts = np.zeros((len(bounds), 3), np.int32)
    for part in range(kept):
        longest_parts[words[part], ways[part]] = max(longest_parts[words[part], ways[part]], lengths[part])
    for part in range(kept):
        is_nested[part] = lengths[part] < longest_parts[words[part], ways[part]]
    return _cut(found, kept)


@kernel
def matches(
    whole: Found,
    parts: Found,
    part_starts: np.ndarray,
    codes: np.ndarray,
    form_starts: np.ndarray,
    forms: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Matches`, in the order of the tokens. `part_starts` says where each word's parts begin."""
    size = 0
    for phrase in whole[2]:
        size += form_starts[phrase + 1] - form_starts[phrase]
    forms_before = np.append(0, np.cumsum(form_starts[parts[2] + 1] - form_starts[parts[2]]))
    for word in codes:
        size += forms_before[part_starts[word + 1]] - forms_before[part_starts[word]]
    tokens, lengths, found_forms, ways, is_nested = _room(size)
    rivals = np.empty(size, np.int32)
    written = 0

    def add(token: int, length: int, phrase: int, way: int, nested: bool, at: int) -> int:
        for entry in range(form_starts[phrase], form_starts[phrase + 1]):
            tokens[at], lengths[at], found_forms[at], ways[at], is_nested[at] = (
                token,
                length,
                forms[entry],
                way,
                nested,
            )
            rivals[at] = form_starts[phrase + 1] - form_starts[phrase]
            at += 1
        return at

    match = 0
    for token, word in enumerate(codes):
        while match < len(whole[0]) and whole[0][match] == token:
            written = add(token, whole[1][match], whole[2][match], WHOLE, whole[4][match], written)
            match += 1
        for part in range(part_starts[word], part_starts[word + 1]):
            written = add(token, 1, parts[2][part], parts[3][part], parts[4][part], written)
    return tokens, lengths, found_forms, ways, is_nested, rivals


@kernel
def sum_matches(
    tokens: np.ndarray, ways: np.ndarray, topic: np.ndarray, text_starts: np.ndarray, topics: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The topics that each paper names and where each paper's start; each match's cell; and cells × kinds."""
    cell_topics = np.empty(len(tokens) + 1, np.int32)
    cell_starts = np.zeros(len(text_starts) // 2 + 1, np.int32)
    cell_of_match = np.empty(len(tokens), np.int32)
    counts = np.zeros((len(tokens), KINDS), np.float32)
    last_cell = np.full(topics, -1, np.int32)
    cells = match = 0
    for text in range(len(text_starts) - 1):
        first = cell_starts[text // 2]
        while match < len(tokens) and tokens[match] < text_starts[text + 1]:
            own = np.uint32(topic[match])
            is_new = last_cell[own] < first
            cell = cells if is_new else last_cell[own]
            last_cell[own] = cell_of_match[match] = cell
            cell_topics[cells] = own
            cells += is_new
            counts[cell, ways[match] + 3 * (text & 1)] += 1
            match += 1
        cell_starts[text // 2 + 1] = cells
    return cell_topics[:cells], cell_starts, cell_of_match, counts[:cells]


@kernel
def log_chances_of_error(cell_topics: np.ndarray, counts: np.ndarray, log_misses: np.ndarray) -> np.ndarray:
    """That all of a cell's matches are wrong. Repeats count for less than independent matches would."""
    found = np.empty(len(counts), np.float32)
    for cell in range(len(counts)):
        prefetch(log_misses, KINDS * cell_topics[min(cell + 16, len(counts) - 1)])
        total = np.float32(0)
        for kind in range(KINDS):
            total += log_misses[cell_topics[cell], kind] * np.sqrt(counts[cell, kind])
        found[cell] = total
    return found


@kernel
def describe_matches(
    found: tuple[np.ndarray, ...],
    text_starts: np.ndarray,
    is_synonym: np.ndarray,
    cells: tuple[np.ndarray, ...],
    candidate_of_cell: np.ndarray,
    precision: np.ndarray,
    candidates: int,
) -> tuple[np.ndarray, ...]:
    """For each candidate, what its matches come to. Most matches are of topics that are no candidates.

    `found` is `Matches`. `cells` has each match's cell, and each cell's topic, counts and chance.
    """
    tokens, lengths, forms, ways, is_nested, rivals = found
    cell_of_match, cell_topics, cell_counts, cell_chances = cells
    counts = np.zeros((KINDS, candidates), np.float32)
    chance, title_precision, alone, unnested, is_own_name, length, unrivalled = np.zeros(
        (7, candidates), np.float32
    )
    position = np.full(candidates, np.inf, np.float32)  # of the first match, in its paper
    text = 0
    for match, cell in enumerate(cell_of_match):
        one = candidate_of_cell[cell]
        if one < 0:
            continue
        while tokens[match] >= text_starts[text + 1]:
            text += 1
        kind = ways[match] + 3 * (text & 1)
        counts[kind, one] = cell_counts[cell, kind]
        chance[one] = cell_chances[cell]
        if not text & 1:
            title_precision[one] = max(title_precision[one], precision[cell_topics[cell], kind])
        alone[one] += (ways[match] == WHOLE) & ~is_nested[match]
        unnested[one] = max(unnested[one], np.float32(~is_nested[match]))
        is_own_name[one] = max(is_own_name[one], np.float32(~is_synonym[forms[match]]))
        length[one] = max(length[one], np.float32(lengths[match]))
        unrivalled[one] = max(unrivalled[one], np.float32(1 / rivals[match]))
        position[one] = min(position[one], np.float32(tokens[match] - text_starts[text & ~1]))
    return counts, chance, title_precision, alone, unnested, is_own_name, length, unrivalled, position
