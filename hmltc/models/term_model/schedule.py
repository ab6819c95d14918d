"""The hyperparameters of a fit of the term model, and its cost, which `benchmarks/costs.py` sets against real runs."""

from dataclasses import dataclass

from hmltc.models.costs import BASE_MEMORY, CorpusSize, Cost
from hmltc.models.minibatches import MOST_ENTRIES_HELD

WEIGHTS = "weights.safetensors"

_TERMS_PER_WORD = 0.9  # a paper's distinct words and pairs, once stop words are gone
_WORDS_PER_NEW_TERM = 14  # of a corpus, for each term that two papers share

# CPU seconds
_PER_WORD = 1e-6  # to count it and then vectorise it
_PER_STEP = 2e-3
_PER_TABLE_WEIGHT = 2e-9  # for each weight in the row of each term of each paper
_PER_LOGIT = 12e-9  # dense targets, the loss and its gradient
_PER_PRODUCT = 0.07e-9  # for each paper and output weight: forward and backward
_PER_OUTPUT_WEIGHT = 4e-9  # Adam, at each step


@dataclass(frozen=True)
class TermSchedule:
    """Both learning rates decay linearly to 0."""

    seed: int
    terms: int  # how many of the vocabulary's first terms have a row in the table
    batch: int
    steps: int
    term_dropout: float
    table_rate: float  # Adagrad's, for the terms' rows
    head_rate: float  # Adam's, for the dense layers
    initial_accumulator: float  # Adagrad's. A large one keeps the rows of rare terms small.
    width: int | None = None  # of the network's embeddings; None for the linear part
    initial_range: float = 0.0  # The embeddings start uniform within plus or minus this.
    hidden_dropout: float = 0.0
    second_layer: int = 0  # its units; 0 for a network without one
    mixup: float = 0.0  # α of the beta distribution by which pairs of papers are mixed (Zhang et al. 2018)
    # The share of its length by which a sum is moved to raise the loss (Miyato et al. 2017)
    adversarial: float = 0.0


def expected_terms(papers: int, size: CorpusSize) -> int:
    return max(1, int(papers * size.words_per_paper / _WORDS_PER_NEW_TERM))


def vectorising_cost(papers: int, size: CorpusSize) -> Cost:
    return Cost(papers * size.words_per_paper * _PER_WORD, BASE_MEMORY)


def fitting_cost(schedule: TermSchedule, papers: int, size: CorpusSize) -> Cost:
    width = schedule.width or size.topics
    output_weights = _output_weights(schedule, size.topics)
    terms_per_paper = size.words_per_paper * _TERMS_PER_WORD
    # Term frequencies follow Zipf's law, so a table of the commonest terms still covers much of a paper.
    coverage = min(1, (schedule.terms / expected_terms(papers, size)) ** 0.2)
    rows_per_paper = terms_per_paper * coverage * (1 - schedule.term_dropout)
    per_paper = (
        rows_per_paper * width * _PER_TABLE_WEIGHT + size.topics * _PER_LOGIT + output_weights * _PER_PRODUCT
    )
    per_step = _PER_STEP + schedule.batch * per_paper + output_weights * _PER_OUTPUT_WEIGHT
    return Cost(schedule.steps * per_step, fitting_memory(schedule, size.topics, papers * terms_per_paper))


def fitting_memory(schedule: TermSchedule, topics: int, entries: float) -> float:
    table_bytes = 6 * schedule.terms * (schedule.width or topics)  # float32, and twice its int8 form
    output_bytes = 16 * _output_weights(schedule, topics)  # with its gradient and Adam's two moments
    vector_bytes = 16 * min(entries, MOST_ENTRIES_HELD)  # as shards, and stacked
    return BASE_MEMORY + table_bytes + output_bytes + vector_bytes


def _output_weights(schedule: TermSchedule, topics: int) -> int:
    return (schedule.width or 0) * (topics + schedule.second_layer) + schedule.second_layer * topics
