"""Why a paper gets a topic, as the pages show it: marked words, sentences, and passages of a full text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

import numpy as np

from hmltc.data.metadata import name_and_identifier
from hmltc.data.papers import Papers
from hmltc.features.passages import split_passages
from hmltc.models.classifier import Classifier
from hmltc.scoring.explanations.phrases import Evidence
from hmltc.scoring.explanations.reasons import Reason

_PASSAGES_SHOWN = 2
_EXCERPT_CHARACTERS = 300


class Range(TypedDict):
    start: int
    end: int


class Excerpt(TypedDict):
    text: str
    spans: list[Range]  # of the evidence in it


class Explanation(TypedDict):
    evidence: list[Evidence]
    reasons: list[str]  # sentences
    passages: list[Excerpt]  # of the full text, the best first


def explanations(classifier: Classifier, paper: Papers, ids: Sequence[str]) -> dict[str, Explanation]:
    """For each of the topics. One that the model does not know has an empty explanation."""
    known = [id_ for id_ in ids if id_ in classifier.taxonomy]
    evidence = classifier.explain(paper, known)[0] if known else {}
    reasons = classifier.reasons(paper, known)[0] if known else {}
    for span in (span for found in evidence.values() for each in found for span in each["spans"]):
        if (
            span["field"] == "body"
        ):  # The start of a full text stands in for a missing abstract, and is shown as one.
            span["field"] = "abstract"
    return explanations_from(paper, {id_: evidence.get(id_, []) for id_ in ids}, reasons)


def explanations_from(
    paper: Papers, evidence: Mapping[str, list[Evidence]], reasons: Mapping[str, Reason]
) -> dict[str, Explanation]:
    body = paper.bodies[0].as_py()
    every_passage = split_passages(paper.bodies).texts.to_pylist()
    found = {}
    for id_, own_evidence in evidence.items():
        reason = reasons.get(id_, Reason(names=[], neighbours=[]))
        words = [*reason["names"], *(each["text"] for each in own_evidence)]
        if "passages" in reason:
            passages = [body[passage["start"] : passage["end"]] for passage in reason["passages"]]
        else:
            passages = _richest(every_passage, words)
        found[id_] = Explanation(
            evidence=own_evidence,
            reasons=list(_sentences(reason)),
            passages=[_excerpt(passage, words) for passage in passages[:_PASSAGES_SHOWN]],
        )
    return found


def occurrences(words: str, text: str) -> Iterator[Range]:
    # Only in scripts that put spaces between words must a match end where a word does.
    pattern = rf"(?<![0-9a-zÀ-ӿ]){re.escape(words)}(?![0-9a-zÀ-ӿ])"
    for match in re.finditer(pattern, text, re.IGNORECASE):
        yield Range(start=match.start(), end=match.end())


def _sentences(reason: Reason) -> Iterator[str]:
    if reason["names"]:
        yield f"The text names it: {'; '.join(reason['names'])}."
    for metadata in reason.get("metadata", []):
        yield f"{name_and_identifier(metadata['value'])[0] or metadata['value']}: {metadata['text']}."
    if reason["neighbours"]:
        yield f"Similar papers have it: {', '.join(reason['neighbours'])}."


def _richest(passages: list[str], words: list[str]) -> list[str]:
    """For a model that scores no passages: those that hold the most of the evidence, whose first words weigh most."""
    weights = np.zeros(len(passages))
    for position, passage in enumerate(passages):
        lowered = passage.lower()
        counts = np.array([lowered.count(each.lower()) for each in words])
        weights[position] = (np.log1p(counts) / np.arange(1, len(words) + 1)).sum()
    return [passages[position] for position in np.argsort(-weights, kind="stable") if weights[position]]


def _excerpt(passage: str, words: list[str]) -> Excerpt:
    """The part of a passage round its strongest evidence, in whole words."""
    anchor = next((found["start"] for each in words for found in occurrences(each, passage)), 0)
    start = max(0, min(anchor - _EXCERPT_CHARACTERS // 3, len(passage) - _EXCERPT_CHARACTERS))
    text = passage[start : start + _EXCERPT_CHARACTERS]
    if start:
        text = "… " + re.sub(r"^\S{0,30}\s", "", text)
    if start + _EXCERPT_CHARACTERS < len(passage):
        text = re.sub(r"\s\S{0,30}$", "", text) + " …"
    return Excerpt(text=text, spans=[found for each in words for found in occurrences(each, text)])
