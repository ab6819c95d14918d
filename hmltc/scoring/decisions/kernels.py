"""Compiled walks over the hierarchy. `hierarchy.py` prepares their arguments.

`starts` and `columns` are the CSR structure of a batch, and `parent_starts` and `parents` that of the
taxonomy, in which a parent's column comes before its children's. Arrays with a cell for each topic are zeroed
scratch space. Only the cells of a batch's own topics are touched, so the taxonomy's size costs nothing.
Columns are unsigned, which spares Numba a test for a negative index at each look-up.
"""

import numpy as np

from hmltc.core.compiled import kernel

_UNRANKED_KEY = (-0x7F800000 - 1) << 32  # the greatest key that a score of -inf can have in a tournament tree
_FOUND, _CHOSEN_IN, _COVERED_IN = range(3)  # rows of scratch space; covered is chosen or above one chosen


@kernel
def _collect_ancestors(
    seeds: np.ndarray,
    parent_starts: np.ndarray,
    parents: np.ndarray,
    visit: int,
    last_visit: np.ndarray,
    found: np.ndarray,
) -> int:
    """Put the distinct seeds and then their ancestors in `found`, and count them. `visit` must be new."""
    count = 0
    for topic in seeds:
        last_visit[topic] = visit
        found[count] = topic
        count += 1
    done = 0
    while done < count:
        topic = found[done]
        done += 1
        for link in range(parent_starts[topic], parent_starts[topic + 1]):
            parent = parents[link]
            if last_visit[parent] != visit:
                last_visit[parent] = visit
                found[count] = parent
                count += 1
    return count


@kernel
def add_ancestors(
    starts: np.ndarray,
    columns: np.ndarray,
    parent_starts: np.ndarray,
    parents: np.ndarray,
    last_visit: np.ndarray,
    found: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The closure's starts and unsorted columns, and each entry's position in the input, or -1 if it is new."""
    papers = len(starts) - 1
    new_starts = np.empty(papers + 1, np.int64)
    new_starts[0] = 0
    for row in range(papers):
        seeds = columns[starts[row] : starts[row + 1]]
        count = _collect_ancestors(seeds, parent_starts, parents, row + 1, last_visit, found)
        new_starts[row + 1] = new_starts[row] + count
    new_columns = np.empty(new_starts[papers], np.int32)
    sources = np.empty(new_starts[papers], np.int32)
    for row in range(papers):
        seeds = columns[starts[row] : starts[row + 1]]
        count = _collect_ancestors(seeds, parent_starts, parents, papers + row + 1, last_visit, found)
        for offset in range(count):
            new_columns[new_starts[row] + offset] = found[offset]
            sources[new_starts[row] + offset] = starts[row] + offset if offset < len(seeds) else -1
    return new_starts, new_columns, sources


@kernel
def raise_closed(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    parent_starts: np.ndarray,
    parents: np.ndarray,
    best: np.ndarray,
) -> None:
    """Raise each value of a closed matrix, in place, to the greatest among its topic's descendants."""
    for row in range(len(starts) - 1):
        for entry in range(starts[row + 1] - 1, starts[row] - 1, -1):
            topic = columns[entry]
            values[entry] = max(values[entry], best[topic])
            best[topic] = 0
            for link in range(parent_starts[topic], parent_starts[topic + 1]):
                best[parents[link]] = max(best[parents[link]], values[entry])


@kernel
def find_marked_below(
    starts: np.ndarray,
    columns: np.ndarray,
    is_marked: np.ndarray,
    parent_starts: np.ndarray,
    parents: np.ndarray,
    reached_in: np.ndarray,
    result: np.ndarray,
) -> None:
    """Set `result` at each entry of a closed matrix whose topic has a marked descendant."""
    for row in range(len(starts) - 1):
        for entry in range(starts[row + 1] - 1, starts[row] - 1, -1):
            topic = columns[entry]
            is_reached = reached_in[topic] == row + 1
            if is_reached | is_marked[entry]:
                result[entry] = is_reached
                for link in range(parent_starts[topic], parent_starts[topic + 1]):
                    reached_in[parents[link]] = row + 1


@kernel
def _raise_row(
    scores: np.ndarray,
    inner_topics: np.ndarray,
    child_starts: np.ndarray,
    children: np.ndarray,
    child_sums: np.ndarray,
) -> None:
    """Raise a dense row in place to the scores of its descendants, and sum the children of each inner topic."""
    for position in range(len(inner_topics) - 1, -1, -1):
        parent = inner_topics[position]
        best = scores[parent]
        total = np.float32(0)
        for link in range(np.uint32(child_starts[parent]), np.uint32(child_starts[parent + 1])):
            best = max(best, scores[children[link]])
            total += scores[children[link]]
        scores[parent] = best
        child_sums[parent] = total


@kernel
def raise_dense(
    scores: np.ndarray,
    inner_topics: np.ndarray,
    child_starts: np.ndarray,
    children: np.ndarray,
    child_sums: np.ndarray,
) -> None:
    for row in range(len(scores)):
        _raise_row(scores[row], inner_topics, child_starts, children, child_sums)


@kernel
def _build_tournament(score_bits: np.ndarray, tree: np.ndarray) -> None:
    """Make a tournament tree over float32 scores: node `n` holds the greater of nodes `2n` and `2n + 1`.

    A leaf's high half sorts as its score does, and its low half is its negated position, which breaks ties.
    Unlike a heap, the tree is built and updated without a branch that the processor could mispredict.
    """
    size = len(score_bits)
    leaves = tree[size : 2 * size]
    for position in range(size):
        bits = np.int64(score_bits[position])
        # Flipping a negative float's magnitude bits makes all floats sort as integers.
        leaves[position] = ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) - position
    end = size
    while end > 1:
        # The nodes of one level do not depend on each other, so this loop is vectorised.
        start = (end + 1) // 2
        nodes = tree[start:end]
        below = tree[2 * start : 2 * end]
        for node in range(len(nodes)):
            nodes[node] = max(below[2 * node], below[2 * node + 1])
        end = start


@kernel
def _pop_winner(tree: np.ndarray, size: int) -> int:
    """Remove the best score from a tournament tree, and give its position."""
    position = -tree[1] & 0xFFFFFFFF
    one = np.uint64(1)
    node = np.uint64(size + position)
    winner = _UNRANKED_KEY
    tree[node] = winner
    while node > one:
        winner = max(winner, tree[node ^ one])
        node >>= one
        tree[node] = winner
    return position


@kernel
def _rank_row(
    columns: np.ndarray,
    stamp: int,
    skip_relatives: bool | np.bool_,
    parent_starts: np.ndarray,
    parents: np.ndarray,
    scratch: np.ndarray,
    tree: np.ndarray,
    ranking: np.ndarray,
) -> int:
    """Fill `ranking` with positions in a row from its tournament tree, and count them. `stamp` must be new."""
    size = len(columns)
    length = 0
    while size > 0 and tree[1] > _UNRANKED_KEY and length < len(ranking):
        position = _pop_winner(tree, size)
        if skip_relatives:
            topic = columns[np.uint32(position)]
            if scratch[_COVERED_IN, topic] == stamp:
                continue
            # An ancestor that is covered but was not chosen has no chosen ancestor, so the walk stops there.
            scratch[_FOUND, 0] = topic
            scratch[_COVERED_IN, topic] = stamp
            count = np.uint32(1)
            done = np.uint32(0)
            is_below_chosen = False
            while done < count:
                child = scratch[_FOUND, done]
                done += np.uint32(1)
                for link in range(np.uint32(parent_starts[child]), np.uint32(parent_starts[child + 1])):
                    parent = parents[link]
                    is_below_chosen |= scratch[_CHOSEN_IN, parent] == stamp
                    scratch[_FOUND, count] = parent
                    count += np.uint32(scratch[_COVERED_IN, parent] != stamp)
                    scratch[_COVERED_IN, parent] = stamp
            if is_below_chosen:
                for offset in range(count):
                    scratch[_COVERED_IN, scratch[_FOUND, offset]] = 0
                continue
            scratch[_CHOSEN_IN, topic] = stamp
        ranking[length] = position
        length += 1
    return length


@kernel
def rank_entries(
    starts: np.ndarray,
    columns: np.ndarray,
    score_bits: np.ndarray,
    skip_relatives: bool,
    parent_starts: np.ndarray,
    parents: np.ndarray,
    scratch: np.ndarray,
    tree: np.ndarray,
    ranking: np.ndarray,
) -> None:
    """Fill each row of `ranking` with entries by falling score, short of -inf. Ties go to the lower column.

    `scratch` has three rows of one cell more than there are topics, and `tree` twice the longest row's cells.
    """
    for row in range(len(starts) - 1):
        _build_tournament(score_bits[starts[row] : starts[row + 1]], tree)
        own = columns[starts[row] : starts[row + 1]]
        length = _rank_row(own, row + 1, skip_relatives, parent_starts, parents, scratch, tree, ranking[row])
        for rank in range(length):
            ranking[row, rank] += starts[row]


@kernel
def prune_dense(
    probabilities: np.ndarray,
    rank_offsets: np.ndarray,
    thresholds: np.ndarray,
    floor: np.float32,
    most_above_floor: int,
    places: int,
    inner_topics: np.ndarray,
    child_starts: np.ndarray,
    children: np.ndarray,
    parent_starts: np.ndarray,
    parents: np.ndarray,
    kept: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Raise, rank and prune each row in one pass, while it is in the CPU's cache.

    `kept` gets the probabilities, rank scores, columns and starts of the entries that stay.
    """
    values, kept_rank_scores, columns, starts = kept
    topics = probabilities.shape[1]
    all_columns = np.arange(topics).astype(np.uint32)
    raised = np.empty(topics, np.float32)
    child_sums = np.zeros(topics, np.float32)
    rank_scores = np.empty(topics, np.float32)
    is_kept = np.empty(topics, np.bool_)
    scratch = np.zeros((3, topics + 1), np.uint32)
    tree = np.empty(2 * topics, np.int64)
    ranking = np.empty(places, np.int32)
    raised_bits = raised.view(np.int32)
    rank_bits = rank_scores.view(np.int32)
    skip_relatives = np.bool_(True)  # For a literal, Numba would compile `_rank_row` a second time.
    written = np.uint64(0)
    for row in range(len(probabilities)):
        starts[row + 1] = written
        has_evidence = False
        for topic in range(topics):
            raised[topic] = probabilities[row, topic]
            has_evidence |= raised[topic] > 0
        if not has_evidence:
            continue
        _raise_row(raised, inner_topics, child_starts, children, child_sums)

        above_floor = 0
        for topic in range(topics):
            above_floor += raised[topic] >= floor
            rank_scores[topic] = raised[topic] + rank_offsets[topic] - child_sums[topic]
        own_floor = floor
        if above_floor > most_above_floor:
            _build_tournament(raised_bits, tree)
            for _ in range(most_above_floor):
                own_floor = raised[_pop_winner(tree, topics)]
        for topic in range(topics):
            is_kept[topic] = (raised[topic] >= own_floor) | (raised[topic] >= thresholds[topic])

        _build_tournament(rank_bits, tree)
        length = _rank_row(
            all_columns, row + 1, skip_relatives, parent_starts, parents, scratch, tree, ranking
        )
        for rank in range(length):
            is_kept[ranking[rank]] = True
        for position in range(len(inner_topics) - 1, -1, -1):
            parent = inner_topics[position]
            is_needed = is_kept[parent]
            for link in range(np.uint32(child_starts[parent]), np.uint32(child_starts[parent + 1])):
                is_needed |= is_kept[children[link]]
            is_kept[parent] = is_needed

        first = written
        for topic in range(topics):
            columns[written] = topic
            written += np.uint64(is_kept[topic])
        for entry in range(first, written):
            values[entry] = raised[np.uint32(columns[entry])]
            kept_rank_scores[entry] = rank_scores[np.uint32(columns[entry])]
        starts[row + 1] = written
