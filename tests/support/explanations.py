"""The contract that every model's explanations keep."""

import re

import numpy as np
from scipy.special import logit

from hmltc.data.papers import Papers
from hmltc.data.text.stopwords import STOP_WORDS

ODD = [
    {},
    {"title": "zzzz qqqq"},
    {"abstract": "$$ + $$"},
    {"title": "Étude 🌌 of “black holes” – Navier–Stokes", "keywords": ["naïve", "planar graphs"]},
    {"abstract": "graph " * 600},
]


def fields(paper):
    return {"title": paper["title"], "abstract": paper["abstract"], "keywords": "; ".join(paper["keywords"])}


def check_explanations(classifier, sample_rows):
    papers = Papers.from_dicts([*sample_rows[:4], *ODD])
    found = classifier.explain(papers)
    for paper, row, topics in zip(papers, classifier.predict(papers).to_pylist(), found, strict=True):
        assert set(topics) == ({topic["id"] for topic in row["topics"]} or set(row["ranking"][:1]))
        for evidence in topics.values():
            weights = [item["weight"] for item in evidence]
            assert weights == sorted(weights, reverse=True) and all(weight > 0 for weight in weights)
            for item in evidence:
                spelt = [fields(paper)[span["field"]][span["start"] : span["end"]] for span in item["spans"]]
                assert spelt[0] == item["text"]
                assert {text[:2].lower() for text in spelt} == {item["text"][:2].lower()}
    assert classifier.explain([]) == [] and classifier.explain("") == [{}]
    named, other = falls(classifier, Papers.from_dicts(sample_rows[:12]))
    assert len(named) >= 10 and named.mean() > max(0, 2 * other.mean())
    # A tie is a paper with no evidence, as when a network has hardly been trained.
    assert (named > other).sum() > 2 * (named < other).sum()
    if check := _EXACT.get(classifier.scorer.kind):
        papers = Papers.from_dicts([*sample_rows[:6], ODD[3]])
        leaves = np.flatnonzero(classifier.taxonomy.is_leaf)
        each = classifier.scorer.contributions(papers, [leaves] * len(papers))
        sums = np.array([parts.weights.sum(axis=0) for parts in each])
        np.testing.assert_allclose(sums, check(classifier, papers)[:, leaves], rtol=1e-3, atol=1e-4)


def falls(classifier, papers):
    """How far the logit of each paper's best place falls without its evidence, and without as many other words."""
    random = np.random.default_rng(0)
    variants = []
    columns = []
    firsts = [row["ranking"][:1] for row in classifier.predict(papers).to_pylist()]
    for paper, topics in zip(papers, classifier.explain(papers, firsts), strict=True):
        for topic, evidence in topics.items():
            named = {
                (span["field"], span["start"] + word.start(), span["start"] + word.end())
                for item in evidence[:3]
                for span in item["spans"]
                for word in re.finditer(r"[^\W_]+", fields(paper)[span["field"]][span["start"] : span["end"]])
            }
            others = sorted(_content_words(paper) - named)
            chosen = [others[n] for n in random.permutation(len(others))[: len(named)]]
            variants += [_without(paper, words) for words in ([], named, chosen)]
            columns += [classifier.taxonomy.column[topic]] * 3
    scores = classifier.probabilities(Papers.from_dicts(variants))[np.arange(len(columns)), columns]
    whole, named, other = logit(scores.astype(float).clip(1e-7, 1 - 1e-7)).reshape(-1, 3).T
    return whole - named, whole - other


def _content_words(paper):
    return {
        (field, *word.span())
        for field, text in fields(paper).items()
        for word in re.finditer(r"[^\W_]+", text)
        if word[0].lower() not in STOP_WORDS
    }


def _without(paper, words):
    texts = fields(paper)
    for field, start, end in words:
        texts[field] = texts[field][:start] + " " * (end - start) + texts[field][end:]
    return texts | {"keywords": texts["keywords"].split(";")}


def _hiercon(classifier, papers):
    logits = classifier.scorer.logits(classifier.scorer.attention(papers))
    return logits - logits.mean(axis=1, keepdims=True)


def _unec(classifier, papers):
    concepts = classifier.scorer.seeds.concepts
    counts = concepts.matcher.match(papers).counts(len(papers), len(concepts)).toarray()
    return counts * concepts.idf @ classifier.scorer.ranks.toarray()


def _svm(classifier, papers):
    scorer = classifier.scorer
    margins = (scorer.vocabulary.vectors(papers) @ scorer.weights).toarray()
    nodes, goals = scorer.branches.T
    return margins @ (classifier.taxonomy.lineage.toarray()[:, goals] & (goals != nodes)).T


_EXACT = {"hiercon": _hiercon, "unec": _unec, "svm": _svm}
