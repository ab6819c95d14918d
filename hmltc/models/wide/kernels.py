"""The compiled loops that describe candidates. Each does in one pass what would take several sparse products."""

import numpy as np

from hmltc.core.compiled import kernel, prefetch, simd_kernel
from hmltc.core.elementary import log

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A CSR matrix as `csr.kernel_arrays` gives it: values, columns and the rows' starts."""

_AHEAD = 4  # how many rows are on their way from memory
_MOST_MARKED = 65_535
_MOST_REPEATS = 4095
_LOGARITHMS = np.log1p(np.arange(_MOST_REPEATS + 1, dtype=np.float32))


@kernel
def linked_scores(
    items: Rows, weights: np.ndarray, links: Rows, pairs: Rows, topics: int, greatest: bool
) -> np.ndarray:
    """Candidates × columns of `weights`: over a paper's items, the sum or the greatest of weight times link."""
    _, item, item_starts = items
    link_values, link_topics, link_starts = links
    _, topic, pair_starts = pairs
    found = np.zeros((len(topic), weights.shape[1]), np.float32)
    place = np.zeros(topics, np.uint16)  # among its paper's candidates, from 1
    for paper in range(len(pair_starts) - 1):
        first = pair_starts[paper]
        for pair in range(first, pair_starts[paper + 1]):
            place[topic[pair]] = pair - first + 1
        for entry in range(item_starts[paper], item_starts[paper + 1]):
            prefetch(link_starts, item[min(entry + 2 * _AHEAD, len(item) - 1)])
            prefetch(link_topics, link_starts[item[min(entry + _AHEAD, len(item) - 1)]])
            prefetch(link_values, link_starts[item[min(entry + _AHEAD, len(item) - 1)]])
            for link in range(np.uint64(link_starts[item[entry]]), np.uint64(link_starts[item[entry] + 1])):
                own_place = place[np.uint32(link_topics[link])]
                if own_place:
                    pair = first + own_place - 1
                    for column in range(weights.shape[1]):
                        score = weights[entry, column] * link_values[link]
                        earlier = found[pair, column]
                        found[pair, column] = max(earlier, score) if greatest else earlier + score
        for pair in range(first, pair_starts[paper + 1]):
            place[topic[pair]] = 0
    return found


@kernel
def gram_overlaps(
    titles: Rows,
    words: Rows,
    grams: Rows,
    forms: Rows,
    first_forms: np.ndarray,
    names: Rows,
    top: Rows,
    pairs: Rows,
    buckets: int,
) -> np.ndarray:
    """Eight rows, with a column for each candidate: how far its names' n-grams stand in its paper.

    Of its best form: the cosine with the title, the share in the title, the share in the text, and that share
    weighted by the logarithm of the n-grams' counts. Of its whole name: the share that is in the text, the product
    with the top candidates' names, the share that is in those, and the product with itself.
    `words` is papers × words, and `grams` is words × n-grams.
    """
    title_values, title_grams, title_starts = titles
    _, word, word_starts = words
    _, word_grams, gram_starts = grams
    form_values, form_grams, form_starts = forms
    name_shares, name_grams, name_starts = names
    top_scores, top_topics, top_starts = top
    _, topic, pair_starts = pairs
    found = np.zeros((8, len(topic)), np.float32)
    # For each n-gram, its count in the paper, and its row of `sums` if the title or a top candidate's name has it.
    marks = np.zeros((buckets, 2), np.uint16)
    sums = np.zeros(
        (_MOST_MARKED + 1, 3), np.float32
    )  # its weight in the title, and two sums over those names
    marked = np.empty(_MOST_MARKED + 1, np.uint32)
    for paper in range(len(pair_starts) - 1):
        own_topics = topic[pair_starts[paper] : pair_starts[paper + 1]]
        for one in own_topics:
            prefetch(form_starts, first_forms[one])
            prefetch(name_grams, name_starts[one])
            prefetch(name_shares, name_starts[one])
        own_words = word[word_starts[paper] : word_starts[paper + 1]]
        for code in own_words:
            for entry in range(np.uint64(gram_starts[code]), np.uint64(gram_starts[code + 1])):
                gram = np.uint32(word_grams[entry])
                marks[gram, 0] = min(marks[gram, 0] + 1, _MOST_REPEATS)
        for one in own_topics:
            prefetch(form_grams, form_starts[first_forms[one]])
            prefetch(form_values, form_starts[first_forms[one]])
        used = 0
        for entry in range(title_starts[paper], title_starts[paper + 1]):
            used += 1
            marked[used] = title_grams[entry]
            marks[marked[used], 1] = used
            sums[used, 0] = title_values[entry]
        for rank in range(top_starts[paper], top_starts[paper + 1]):
            for entry in range(name_starts[top_topics[rank]], name_starts[top_topics[rank] + 1]):
                gram = np.uint32(name_grams[entry])
                if not marks[gram, 1]:
                    used = min(used + 1, _MOST_MARKED)
                    marked[used] = gram
                    marks[gram, 1] = used
                sums[marks[gram, 1], 1] += top_scores[rank] * name_shares[entry]
                sums[marks[gram, 1], 2] += top_scores[rank]

        for pair in range(pair_starts[paper], pair_starts[paper + 1]):
            for form in range(first_forms[topic[pair]], first_forms[topic[pair] + 1]):
                cosine = title_share = text_share = text_weight = np.float32(0)
                for entry in range(np.uint64(form_starts[form]), np.uint64(form_starts[form + 1])):
                    gram = np.uint32(form_grams[entry])
                    in_title = sums[marks[gram, 1], 0]
                    share = form_values[entry] * form_values[entry]
                    cosine += in_title * form_values[entry]
                    title_share += share * np.float32(in_title > 0)
                    text_share += share * np.float32(marks[gram, 0] > 0)
                    text_weight += share * _LOGARITHMS[marks[gram, 0]]
                for row, value in enumerate((cosine, title_share, text_share, text_weight)):
                    found[row, pair] = max(found[row, pair], value)
            in_text = alike = within = sharpness = np.float32(0)
            for entry in range(np.uint64(name_starts[topic[pair]]), np.uint64(name_starts[topic[pair] + 1])):
                gram = np.uint32(name_grams[entry])
                in_text += name_shares[entry] * np.float32(marks[gram, 0] > 0)
                alike += name_shares[entry] * sums[marks[gram, 1], 1]
                within += name_shares[entry] * sums[marks[gram, 1], 2]
                sharpness += name_shares[entry] * name_shares[entry]
            for row, value in enumerate((in_text, alike, within, sharpness)):
                found[4 + row, pair] = value

        for code in own_words:
            for entry in range(np.uint64(gram_starts[code]), np.uint64(gram_starts[code + 1])):
                marks[np.uint32(word_grams[entry]), 0] = 0
        for row in range(1, used + 1):
            marks[marked[row], 1] = 0
            sums[row, 0] = sums[row, 1] = sums[row, 2] = 0
    return found


@simd_kernel
def log_scaled(values: np.ndarray, unit: np.float32) -> np.ndarray:
    found = np.empty_like(values)
    factor = np.float32(1) / unit
    for i in range(len(values)):
        found[i] = log(np.float32(1) + values[i] * factor)
    return found
