"""From a fitted scorer to a classifier: calibration, thresholds and estimates, from the dev split."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core import progress
from hmltc.data.paper_fields import METADATA_FIELDS
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import Matrix, as_entries, from_rows, row_numbers, select, values_at
from hmltc.features.topk import dense_top_k
from hmltc.models.base import Fitted, SparseScorer
from hmltc.models.classifier.calibrated import is_bare_title
from hmltc.models.classifier.model import Classifier
from hmltc.models.classifier.topics import TopicFacts
from hmltc.scoring.decisions import Calibration, Scores, tune_thresholds, with_ancestors
from hmltc.scoring.decisions.estimates import DevSample, Estimates, OwnLabelModel

log = logging.getLogger(__name__)

MIN_DEV_PAPERS = 10
_FOLDS = 5
_USUAL_SHARE_OF_TITLES = 0.1
_MOST_TITLES = 5000
_TITLE_CHARACTERS = 80  # of an abstract, to stand for a title that is missing
_UNTUNED_THRESHOLD = 0.35  # The F1-best threshold of a calibrated score is half of the best F1.

# Up to this many topics, a dense scorer is tuned on all its scores, and every topic is fitted by itself.
_SMALL_TAXONOMY = 2_000
_DEV_CELLS = 20_000_000
# Past that, the number of dev papers no longer depends on the taxonomy.
_DEV_PAPERS = _DEV_CELLS // _SMALL_TAXONOMY
_DEV_PAPERS_SPARSE = 20_000  # Each has few scores, and with more papers a precision needs less of a margin.
_SCORES_PER_PAPER = 500
# The dev papers that a topic needs for parameters of its own. A sparse scorer's ranker is shared by all
# topics, and so are most of its errors.
_SEPARATE_FIT_PAPERS = 5
_SEPARATE_FIT_PAPERS_SPARSE = 50


def dev_sample(fitted: Fitted, taxonomy: Taxonomy) -> Papers:
    """The dev papers to tune on: 10,000 or more where there are so many, and none if there are too few."""
    if len(fitted.dev) < MIN_DEV_PAPERS:
        return Papers.concat([])
    count = max(_DEV_PAPERS, _DEV_CELLS // len(taxonomy))
    if isinstance(fitted.scorer, SparseScorer):
        count = _DEV_PAPERS_SPARSE
    if count < len(fitted.dev):
        log.info("Tuning on %s of the %s dev papers.", f"{count:,}", f"{len(fitted.dev):,}")
    return fitted.dev.head(count)


def build_classifier(fitted: Fitted, taxonomy: Taxonomy, dev: Papers) -> tuple[Classifier, Scores]:
    """The classifier, and its cross-fitted scores for the dev papers."""
    facts = _untuned_facts(fitted, taxonomy)
    classifier = Classifier(taxonomy, fitted.scorer, Calibration.identity(len(taxonomy)), facts)
    if not len(dev):
        if fitted.thresholds is not None:
            classifier = _with_recipe_thresholds(classifier, fitted.thresholds)
        return classifier, classifier.with_places(classifier.calibrated_scores(dev), dev.has_text())

    labels = taxonomy.matrix(dev.labels)
    truth = labels if facts.own_labels else with_ancestors(labels, taxonomy)
    is_pooled = _has_few_papers(truth, facts.own_labels)
    raw = _raw_scores(classifier, dev)
    calibration, held_out = _calibrate(raw, truth, is_pooled)
    classifier = replace(classifier, calibration=calibration)

    if fitted.thresholds is None:
        classifier = _with_thresholds(classifier, _tuned_thresholds(classifier, raw, truth, is_pooled))
    else:
        classifier = _with_recipe_thresholds(classifier, fitted.thresholds)

    scores = _candidates(classifier, held_out)
    samples = [DevSample(scores, labels)]
    if set(classifier.fields) & set(METADATA_FIELDS):
        raw = _raw_scores(classifier, Papers.of(dev.table.drop_columns(list(METADATA_FIELDS))))
        calibration, held_out = _calibrate(raw, truth, is_pooled)
        classifier = replace(classifier, text_calibration=calibration)
        if fitted.thresholds is None and not facts.own_labels:
            # Papers without metadata need lower thresholds. They get a third of the say, since most have it.
            for_text = _tuned_thresholds(replace(classifier, calibration=calibration), raw, truth, is_pooled)
            classifier = _with_thresholds(classifier, (2 * classifier.facts.thresholds + for_text) / 3)
        samples.append(DevSample(_candidates(classifier, held_out), labels))

    own_labels = None
    if not facts.own_labels:
        own_labels = OwnLabelModel.fit(samples, taxonomy, facts.training_papers, facts.own_papers)
    return replace(
        classifier, estimates=Estimates.fit(samples, own_labels, _title_sample(classifier, dev))
    ), scores


def _title_sample(classifier: Classifier, dev: Papers) -> DevSample | None:
    """Dev papers as records with nothing but a title. None if enough of them are like that already."""
    if is_bare_title(dev).mean() >= _USUAL_SHARE_OF_TITLES:
        return None
    table = dev.table.slice(0, _MOST_TITLES)
    opening = pc.utf8_slice_codeunits(table["abstract"], 0, _TITLE_CHARACTERS)
    titles = pc.if_else(pc.equal(table["title"], ""), opening, table["title"])
    batches = [scores for _, scores in classifier.score_batches(Papers.of(pa.table({"title": titles})))]
    return DevSample(Scores.concat(batches), classifier.taxonomy.matrix(Papers(table).labels))


def _untuned_facts(fitted: Fitted, taxonomy: Taxonomy) -> TopicFacts:
    own_labels = isinstance(fitted.scorer, SparseScorer)
    papers = fitted.train.topic_counts()
    own_papers = fitted.train.topic_counts(own=True)
    trained = papers > 0 if fitted.trained is None else fitted.trained
    has_trained_child = (taxonomy.children @ trained) > 0
    is_place = trained & (~has_trained_child | (own_papers > 0) | fitted.ranks_inner_topics | own_labels)
    thresholds = np.full(len(taxonomy), _UNTUNED_THRESHOLD, dtype=np.float32)
    return TopicFacts(thresholds, trained, is_place, papers, own_papers, own_labels)


def _has_few_papers(truth: sparse.csr_array, own_labels: bool) -> np.ndarray:
    """The topics that share one calibration and one threshold."""
    topics = truth.shape[1]
    papers = np.bincount(truth.indices, minlength=topics)
    if own_labels:
        return papers < _SEPARATE_FIT_PAPERS_SPARSE
    return (papers < _SEPARATE_FIT_PAPERS) & (topics > _SMALL_TAXONOMY)


def _raw_scores(classifier: Classifier, dev: Papers) -> sparse.csr_array:
    batches = []
    with progress.task("Scoring the dev split", len(dev)) as task:
        for papers in dev.batches(classifier.batch_size):
            batches.append(_best_scores(classifier.raw_scores(papers)))
            task.advance(len(papers))
    raw = sparse.vstack(batches, format="csr")
    raw.data *= classifier.facts.trained[raw.indices]
    return raw


def _best_scores(raw: Matrix) -> sparse.csr_array:
    """Choosing by score alone leaves the calibration of the chosen scores unbiased."""
    topics = raw.shape[1]
    if not isinstance(raw, np.ndarray) or topics <= _SMALL_TAXONOMY:
        return as_entries(raw)
    return from_rows(*dense_top_k(raw, _SCORES_PER_PAPER), topics).sorted_indices()


def _tuned_thresholds(
    classifier: Classifier, raw: sparse.csr_array, truth: sparse.csr_array, is_pooled: np.ndarray
) -> np.ndarray:
    """Tuned before the curve, which gave the better F1 on dev papers, and then carried through it."""
    lines = classifier.calibration.lines_alone
    if classifier.facts.own_labels:
        # One threshold for all topics, so that the direct topics are the first of the ranking.
        thresholds = tune_thresholds(lines.apply(raw), truth, np.ones_like(is_pooled))
    else:
        thresholds = tune_thresholds(with_ancestors(lines.apply(raw), classifier.taxonomy), truth, is_pooled)
    return classifier.calibration.curve_alone.apply(thresholds[None])[0]


def _with_recipe_thresholds(classifier: Classifier, raw: np.ndarray) -> Classifier:
    """Calibration keeps the order of a topic's scores, so a recipe's own threshold keeps its place among them."""
    return _with_thresholds(classifier, classifier.calibration.apply(raw[None])[0])


def _with_thresholds(classifier: Classifier, thresholds: np.ndarray) -> Classifier:
    return replace(classifier, facts=replace(classifier.facts, thresholds=thresholds))


def _calibrate(
    raw: sparse.csr_array, truth: sparse.csr_array, is_pooled: np.ndarray
) -> tuple[Calibration, sparse.csr_array]:
    """The calibration, and each dev paper's probabilities by lines that are fitted to the other folds.

    Topics have two parameters each, which flatter the papers that they are fitted on. The curve's four cannot.
    """
    papers = np.arange(raw.shape[0])
    folds = []
    for fold in np.array_split(papers, _FOLDS):
        others = np.delete(papers, fold)
        folds.append(Calibration.fit(raw[others], truth[others], is_pooled).apply(raw[fold]))
    held_out = sparse.vstack(folds, format="csr")
    is_true = values_at(truth, row_numbers(held_out), held_out.indices) > 0
    calibration = Calibration.fit(raw, truth, is_pooled).with_curve(held_out.data, is_true)
    return calibration, calibration.curve_alone.apply(held_out)


def _candidates(classifier: Classifier, probabilities: sparse.csr_array) -> Scores:
    batches = []
    for start in range(0, probabilities.shape[0], classifier.batch_size):
        batch = probabilities[start : start + classifier.batch_size]
        has_text = np.ones(batch.shape[0], dtype=bool)  # A corpus holds no paper without.
        batch = select(batch, batch.data > 0) if classifier.facts.own_labels else batch.toarray()
        batches.append(classifier.with_places(batch, has_text))
    return Scores.concat(batches)
