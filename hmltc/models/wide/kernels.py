"""The compiled loops that describe candidates. Each does in one pass what would take several sparse products."""

import numpy as np

from hmltc.core.compiled import kernel, prefetch

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A CSR matrix as `csr.kernel_arrays` gives it: values, columns and the rows' starts."""

_AHEAD = 4  # how many rows are on their way from memory
_MOST_REPEATS = 65_535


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
    pairs: Rows,
    buckets: int,
) -> np.ndarray:
    """Five rows, with a column for each candidate: how far its names' n-grams stand in its paper.

    Of its best form: the cosine with the title, the share in the title, the share in the text, and that share
    weighted by the logarithm of the n-grams' counts. Last, the share of its whole name that is in the text.
    `words` is papers × words, and `grams` is words × n-grams.
    """
    title_values, title_grams, title_starts = titles
    _, word, word_starts = words
    _, word_grams, gram_starts = grams
    form_values, form_grams, form_starts = forms
    name_shares, name_grams, name_starts = names
    _, topic, pair_starts = pairs
    found = np.zeros((5, len(topic)), np.float32)
    in_title = np.zeros(buckets, np.float32)
    counts = np.zeros(buckets, np.uint16)
    for paper in range(len(pair_starts) - 1):
        for entry in range(title_starts[paper], title_starts[paper + 1]):
            in_title[title_grams[entry]] = title_values[entry]
        own_words = word[word_starts[paper] : word_starts[paper + 1]]
        for code in own_words:
            for entry in range(np.uint64(gram_starts[code]), np.uint64(gram_starts[code + 1])):
                gram = np.uint32(word_grams[entry])
                counts[gram] = min(counts[gram] + 1, _MOST_REPEATS)

        for pair in range(pair_starts[paper], pair_starts[paper + 1]):
            later = topic[min(pair + _AHEAD, len(topic) - 1)]
            prefetch(form_grams, form_starts[first_forms[later]])
            prefetch(form_values, form_starts[first_forms[later]])
            prefetch(name_grams, name_starts[later])
            prefetch(name_shares, name_starts[later])
            for form in range(first_forms[topic[pair]], first_forms[topic[pair] + 1]):
                cosine = title_share = text_share = text_weight = np.float32(0)
                for entry in range(np.uint64(form_starts[form]), np.uint64(form_starts[form + 1])):
                    gram = np.uint32(form_grams[entry])
                    if counts[gram]:  # A title's n-grams are among its text's.
                        share = form_values[entry] * form_values[entry]
                        cosine += in_title[gram] * form_values[entry]
                        title_share += share * np.float32(in_title[gram] > 0)
                        text_share += share
                        text_weight += share * np.log(np.float32(counts[gram] + 1))
                for row, value in enumerate((cosine, title_share, text_share, text_weight)):
                    found[row, pair] = max(found[row, pair], value)
            name_share = np.float32(0)
            for entry in range(np.uint64(name_starts[topic[pair]]), np.uint64(name_starts[topic[pair] + 1])):
                name_share += name_shares[entry] * np.float32(counts[np.uint32(name_grams[entry])] > 0)
            found[4, pair] = name_share

        for entry in range(title_starts[paper], title_starts[paper + 1]):
            in_title[title_grams[entry]] = 0
        for code in own_words:
            for entry in range(np.uint64(gram_starts[code]), np.uint64(gram_starts[code + 1])):
                counts[np.uint32(word_grams[entry])] = 0
    return found
