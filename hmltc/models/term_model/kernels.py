"""The term model's arithmetic after its sums, compiled so that each step is one vectorised pass."""

import numpy as np

from hmltc.core.compiled import simd_kernel
from hmltc.core.elementary import sigmoid

NORM_EPSILON = 1e-5
SCORE_FLOOR = 1e-3  # added to the sum of a paper's scores, before its logarithm is taken

_ONE = np.float32(1)


@simd_kernel
def activate(hidden: np.ndarray, gain: np.ndarray, shift: np.ndarray) -> None:
    """LayerNorm and then GELU on each row, in place."""
    width = hidden.shape[1]
    for row in range(len(hidden)):
        total = np.float32(0)
        for cell in range(width):
            total += hidden[row, cell]
        mean = total / np.float32(width)
        squares = np.float32(0)
        for cell in range(width):
            squares += (hidden[row, cell] - mean) * (hidden[row, cell] - mean)
        scale = _ONE / np.sqrt(squares / np.float32(width) + np.float32(NORM_EPSILON))
        for cell in range(width):
            x = (hidden[row, cell] - mean) * scale * gain[cell] + shift[cell]
            # The tanh form of GELU, since (1 + tanh u) / 2 is the sigmoid of 2u.
            hidden[row, cell] = x * sigmoid(x * (np.float32(1.5957691216) + np.float32(0.0713548162) * x * x))


@simd_kernel
def add_rectified(units: np.ndarray, bias: np.ndarray, output: np.ndarray, logits: np.ndarray) -> None:
    """`logits += relu(units + bias) @ output`. About a tenth of the units are active, so only their rows are read."""
    active = np.empty(len(bias), np.uint32)
    for row in range(len(units)):
        for unit in range(len(bias)):
            units[row, unit] += bias[unit]
        count = np.uint64(0)
        for unit in range(len(bias)):
            active[count] = unit
            count += np.uint64(units[row, unit] > 0)
        for unit in active[:count]:
            value = units[row, unit]
            for topic in range(output.shape[1]):
                logits[row, topic] += value * output[unit, topic]


@simd_kernel
def blend(linear: np.ndarray, network: np.ndarray, network_share: np.float32, bias: np.ndarray) -> None:
    """Turn `linear` into the blended logits, from those of the two parts without their biases."""
    for row in range(len(linear)):
        for topic in range(len(bias)):
            logit = (_ONE - network_share) * linear[row, topic] + network_share * network[row, topic]
            linear[row, topic] = logit + bias[topic]


@simd_kernel
def add_context(logits: np.ndarray, trained: np.ndarray, parents: np.ndarray, weights: np.ndarray) -> None:
    """Add to each logit the weighted `last_stage.context_features`, and the last weight as a constant."""
    topics = len(parents)
    scores = np.ones(topics + 1, np.float32)  # The last is the root's.
    below = np.empty(topics + 1, np.float32)
    # Siblings mostly stand side by side. Taking them a run at a time spares a scatter and two gathers.
    run_starts = np.empty(topics + 1, np.uint64)
    runs = 0
    for topic in range(topics):
        run_starts[runs] = topic
        runs += topic == 0 or parents[topic] != parents[topic - 1]
    run_starts[runs] = topics
    shared = np.empty(topics, np.float32)
    for row in range(len(logits)):
        total = np.float32(SCORE_FLOOR)
        for topic in range(topics):
            scores[topic] = trained[topic] * sigmoid(logits[row, topic])
            total += scores[topic]
        for topic in range(topics + 1):
            below[topic] = 0
        for run in range(runs):
            of_run = np.float32(0)
            for topic in range(run_starts[run], run_starts[run + 1]):
                of_run += scores[topic]
            below[np.uint32(parents[run_starts[run]])] += of_run
        for_all = weights[3] * np.log(total) + weights[4]
        for run in range(runs):
            parent = np.uint32(parents[run_starts[run]])
            for_run = weights[0] * scores[parent] + weights[2] * below[parent] + for_all
            for topic in range(run_starts[run], run_starts[run + 1]):
                shared[topic] = for_run
        for topic in range(topics):
            logits[row, topic] += shared[topic] + weights[1] * below[topic] - weights[2] * scores[topic]


@simd_kernel
def to_scores(logits: np.ndarray, trained: np.ndarray) -> None:
    """The sigmoid, in place. `trained` is 0 or 1 for each topic."""
    for row in range(len(logits)):
        for topic in range(len(trained)):
            logits[row, topic] = trained[topic] * sigmoid(logits[row, topic])
