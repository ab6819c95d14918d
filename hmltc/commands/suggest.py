"""`hmltc suggest`."""

from typing import NotRequired, TypedDict

import pyarrow as pa

from hmltc.commands.load import load
from hmltc.commands.options.command import command
from hmltc.commands.options.evaluate import SuggestOptions
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.models.base import KeywordScorer
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.inputs import as_papers
from hmltc.scoring.decisions import Status
from hmltc.scoring.explanations.concept_tables import ConceptMatrix, concept_matrix
from hmltc.scoring.explanations.phrases import Evidence
from hmltc.scoring.explanations.reasons import Reason, has_reasons


class SuggestedTopic(TypedDict):
    id: str
    name: str
    score: float
    parents: list[str]


class CleanedText(TypedDict):
    title: str
    abstract: str


class SuggestResult(TypedDict):
    """The index row of one text, with what is needed to show it."""

    id: str
    status: Status
    topics: list[SuggestedTopic]
    ranking: list[str]
    model: str
    direct: list[str]
    familiar: bool | None
    direct_scores: list[float]
    expected_precision: float | None
    expected_recall: float | None
    accepted: bool | None
    ranking_names: list[str]
    calibrated: bool
    keywords: NotRequired[list[str]]  # from a model that finds them
    # The rest come with `explain`.
    paper: NotRequired[CleanedText]  # in which the spans of the evidence count
    evidence: NotRequired[dict[str, list[Evidence]]]
    reasons: NotRequired[dict[str, Reason]]  # from a model that retrieves its candidates
    concept_matrix: NotRequired[ConceptMatrix]  # from HierCon


@command(SuggestOptions)
def suggest(options: SuggestOptions) -> SuggestResult:
    """Suggest topics for one text.

    Args:
        The fields of `SuggestOptions`.

    Returns:
        The text's index row, with each topic's `parents` and the `ranking_names`.

    Raises:
        InputError: The model is missing or damaged.
        UsageError: The limit is under 1.

    Example:
        >>> hmltc.suggest("model", "Colouring planar graphs")["direct"]
        ['math.graphs']
    """
    classifier = load(options.model)
    taxonomy = classifier.taxonomy
    title, _, abstract = options.text.strip().partition("\n")
    paper = as_papers({"title": title, "abstract": abstract} if abstract else {"abstract": title})
    (result,) = classifier.predict(
        paper, options.limit, precision=options.precision, recall=options.recall or 0
    ).to_pylist()
    assigned = _columns([topic["id"] for topic in result["topics"]], taxonomy)
    for topic, column in zip(result["topics"], assigned, strict=True):
        topic["parents"] = list(taxonomy.topic_at(column).parents)
    result["ranking_names"] = [taxonomy.topic_at(c).name for c in _columns(result["ranking"], taxonomy)]
    result["calibrated"] = classifier.manifest["calibrated"]
    scorer = classifier.scorer
    if isinstance(scorer, KeywordScorer) and scorer.finds_keywords:
        result["keywords"] = scorer.keywords(paper)[0]
    if options.explain:
        _add_explanation(result, classifier, paper)
    return result


def _columns(ids: list[str], taxonomy: Taxonomy) -> list[int]:
    """Quicker, for one paper, than having the taxonomy index all its ids."""
    return taxonomy.columns(pa.array(ids, pa.string())).tolist()


def _add_explanation(result: SuggestResult, classifier: Classifier, paper: Papers) -> None:
    result["paper"] = {"title": paper.titles[0].as_py(), "abstract": paper.abstracts[0].as_py()}
    result["evidence"] = classifier.explain(paper)[0]
    if has_reasons(classifier.scorer):
        result["reasons"] = classifier.reasons(paper)[0]
    if matrix := concept_matrix(classifier, paper, result["ranking"]):
        result["concept_matrix"] = matrix
