"""`hmltc suggest`."""

from typing import NotRequired, TypedDict

import pyarrow as pa

from hmltc.commands.load import load
from hmltc.commands.options.command import command
from hmltc.commands.options.evaluate import SuggestOptions
from hmltc.core.errors import InputError
from hmltc.core.storage import Location, PathLike
from hmltc.data.paper_fields import OPTIONAL_FIELDS
from hmltc.data.papers import Papers
from hmltc.data.readers import read
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.text.hyphens import join_broken_words
from hmltc.models.base import KeywordScorer
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.inputs import as_papers
from hmltc.scoring.decisions import Policy, Promise, Status
from hmltc.scoring.explanations.concept_tables import ConceptMatrix, concept_matrix
from hmltc.scoring.explanations.phrases import Evidence
from hmltc.scoring.explanations.reasons import Reason, has_reasons

_FILE_ENDINGS = (".pdf", ".xml", ".nxml")
_RECORD_FIELDS = ("keywords", *OPTIONAL_FIELDS)


class SuggestedTopic(TypedDict):
    id: str
    name: str
    score: float
    parents: list[str]


class CleanedText(TypedDict):
    title: str
    abstract: str
    body: NotRequired[str]  # if it has one that the model reads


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
    promise: Promise | None  # with `precision`
    notes: list[str]  # on the fields that were given, and that the model does not read
    keywords: NotRequired[list[str]]  # from a model that finds them
    # The rest come with `explain`.
    paper: NotRequired[CleanedText]  # in which the spans of the evidence count
    evidence: NotRequired[dict[str, list[Evidence]]]
    reasons: NotRequired[dict[str, Reason]]  # from a model that retrieves its candidates
    concept_matrix: NotRequired[ConceptMatrix]  # from HierCon


@command(SuggestOptions)
def suggest(options: SuggestOptions) -> SuggestResult:
    """Suggest topics for one paper.

    Args:
        The fields of `SuggestOptions`.

    Returns:
        The text's index row, with each topic's `parents` and the `ranking_names`.

    Raises:
        InputError: The model or the file cannot be read, or the file does not hold just one paper.
        UsageError: An argument is out of range.

    Example:
        >>> hmltc.suggest("model", "Colouring planar graphs")["direct"]
        ['math.graphs']
    """
    paper = _paper(options)
    classifier = load(options.model)
    taxonomy = classifier.taxonomy
    recall = options.recall or 0
    policy = Policy(
        classifier.decider, taxonomy, limit=options.limit, precision=options.precision, recall=recall
    )
    (result,) = classifier.decide(paper, policy).to_pylist()
    assigned = _columns([topic["id"] for topic in result["topics"]], taxonomy)
    for topic, column in zip(result["topics"], assigned, strict=True):
        topic["parents"] = list(taxonomy.topic_at(column).parents)
    result["ranking_names"] = [taxonomy.topic_at(c).name for c in _columns(result["ranking"], taxonomy)]
    result["calibrated"] = classifier.manifest["calibrated"]
    result["promise"] = policy.promise
    result["notes"] = [
        f"The model does not read {name}. One that is trained on papers with that field does."
        for name in OPTIONAL_FIELDS
        if getattr(options, name, None) and name not in classifier.fields
    ]
    paper = classifier.readable(paper)
    scorer = classifier.scorer
    if isinstance(scorer, KeywordScorer) and scorer.finds_keywords:
        result["keywords"] = scorer.keywords(paper)[0]
    if options.explain:
        _add_explanation(result, classifier, paper)
    return result


def _paper(options: SuggestOptions) -> Papers:
    """The fields that are given as options replace those of a file."""
    if isinstance(options.text, str) and not _names_a_file(options.text):
        title, _, abstract = join_broken_words(options.text).strip().partition("\n")
        paper = as_papers({"title": title, "abstract": abstract} if abstract else {"abstract": title})
    else:
        paper = _only_paper(options.text)
    given = {name: getattr(options, name) for name in _RECORD_FIELDS if getattr(options, name, None)}
    record = as_papers({"title": "", **given})
    return paper.replace(**{name: record.column(name) for name in given})


def _names_a_file(text: str) -> bool:
    """A mistyped file name must not be classified as a title, nor a title that ends in .pdf be refused."""
    if "\n" in text or not text.lower().endswith(_FILE_ENDINGS):
        return False
    return " " not in text or "/" in text or Location.of(text).exists()


def _only_paper(file: PathLike) -> Papers:
    papers = read(file)
    if len(papers) != 1:
        raise InputError(
            f"{file} holds {len(papers):,} papers, and suggest takes one. Use classify for several."
        )
    return papers


def _columns(ids: list[str], taxonomy: Taxonomy) -> list[int]:
    """Quicker, for one paper, than having the taxonomy index all its ids."""
    return taxonomy.columns(pa.array(ids, pa.string())).tolist()


def _add_explanation(result: SuggestResult, classifier: Classifier, paper: Papers) -> None:
    result["paper"] = {"title": paper.titles[0].as_py(), "abstract": paper.abstracts[0].as_py()}
    if "body" in classifier.fields and paper.has("body").any():
        result["paper"]["body"] = paper.bodies[0].as_py()
    topics = [topic["id"] for topic in result["topics"]] or result["ranking"][:1]
    result["evidence"] = classifier.explain(paper, [topics])[0]
    if has_reasons(classifier.scorer):
        result["reasons"] = classifier.reasons(paper, [topics])[0]
    if matrix := concept_matrix(classifier, paper, result["ranking"]):
        result["concept_matrix"] = matrix
