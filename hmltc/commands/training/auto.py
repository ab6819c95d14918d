"""Which recipe suits a corpus, and why: the rules of `--recipe auto`."""

from dataclasses import dataclass

import numpy as np

from hmltc.data.corpus import Corpus

AUTO_RECIPES = ("fast", "weak", "wide")
RECIPES_FOR_ANY_CORPUS = ("weak", "wide")  # They need no labels.

# For `wide`
_MANY_TOPICS = 2500  # Past this, the linear part of `fast` keeps fewer than 20,000 terms.
_FEW_PAPERS = 200  # `weak` learns what words mean from the papers, and fewer teach it nothing.
_RANKER_PAPERS = 1000  # labelled papers, enough for its ranker to beat `weak` on a smaller taxonomy
_LONG_TAIL_LEAVES = 500  # Among fewer, rare topics are too few for a shared ranker to pay.
_FEW_EXAMPLES = 5

# For `fast`, against `weak`
_ENOUGH_PER_TOPIC = 5
_PLENTY_PER_LEAF = 100


@dataclass(frozen=True)
class Suggestion:
    recipe: str
    reason: str  # continues "Recipe NAME, since ..."


def suggest_recipes(corpus: Corpus) -> list[Suggestion]:
    """The recipe that suits best. After `wide` comes the next best, for settings that `wide` does not take."""
    dense = _fast_or_weak(corpus)
    reason = _reason_for_wide(corpus)
    return [dense] if reason is None else [Suggestion("wide", reason), dense]


def _reason_for_wide(corpus: Corpus) -> str | None:
    topics = len(corpus.taxonomy)
    labelled = corpus.labelled(*corpus.open_splits)
    papers = len(corpus.papers(*corpus.open_splits))
    if topics >= _MANY_TOPICS:
        return f"{topics:,} topics are too many to score one by one"
    if not len(labelled) and papers < _FEW_PAPERS:
        return f"no paper has labels, and with only {papers:,} papers it must go by the topics' names"
    if len(labelled) < _RANKER_PAPERS:
        return None
    examples_per_leaf = labelled.topic_counts()[corpus.taxonomy.is_leaf]
    leaves = len(examples_per_leaf)
    rare = int(np.count_nonzero(examples_per_leaf <= _FEW_EXAMPLES))
    if leaves >= _LONG_TAIL_LEAVES and 2 * rare >= leaves:
        return f"{rare:,} of {leaves:,} leaf topics have {_FEW_EXAMPLES} examples or fewer"
    return None


def _fast_or_weak(corpus: Corpus) -> Suggestion:
    """`weak` gains from names and from unlabelled papers, so it wins until labels outweigh both."""
    papers = len(corpus.papers(*corpus.open_splits))
    labelled = len(corpus.labelled(*corpus.open_splits))
    if not labelled:
        return Suggestion("weak", "no paper has labels")
    train = corpus.labelled("train")
    leaves = int(corpus.taxonomy.is_leaf.sum())
    topics_in_use = max(1, int(np.count_nonzero(train.topic_counts(own=True))))
    is_mostly_labelled = 2 * labelled >= papers and len(train) >= _ENOUGH_PER_TOPIC * topics_in_use
    facts = f"{labelled:,} of {papers:,} papers have labels, {labelled / leaves:,.1f} per leaf topic"
    if is_mostly_labelled or len(train) >= _PLENTY_PER_LEAF * leaves:
        return Suggestion("fast", f"labels are plentiful: {facts}")
    return Suggestion("weak", f"labels are few: {facts}")
