"""A trained model's profile: its lexicon, the cut for `familiar`, and its figures on dev papers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from hmltc.data.corpus import Selection
from hmltc.data.papers import Papers
from hmltc.data.text.languages import detect_languages
from hmltc.models.base import Fitted, is_slow
from hmltc.models.classifier.model import Classifier
from hmltc.scoring.decisions import Scores
from hmltc.scoring.drift import DriftSums, Profile, Signals
from hmltc.scoring.drift.cut import TITLE_WORDS, FamiliarityCut
from hmltc.scoring.drift.lexicon import Lexicon, WordCounts, WordFigures
from hmltc.scoring.drift.sums import MEASURES, length_bands

_BATCH_PAPERS = 8192
_MIN_PAPERS = 50
_MOST_COUNTED_PAPERS = 200_000
_LANGUAGE_PAPERS = 200
# With fewer labelled papers, a model is taken to have learned from the unlabelled ones too.
_MANY_LABELS = 1000
_CUT_PAPERS = 3000  # A smaller dev split is made up to this with training papers.
_FEW_DEV_PAPERS = 100  # With fewer, training papers also tell the drift check what words to expect.
_BAND_PAPERS = 200  # A length that fewer dev papers have is filled with shortened copies.
_COPIES_FAST = 3000  # of each length, which are scored for the profile alone
_COPIES_SLOW = 400
_ABSTRACT_WORDS = (0, 12, 25, 50)  # in the shortened copies, which stand for titles and short abstracts
_MOST_WHOLLY_UNKNOWN = 0.1


@dataclass(frozen=True)
class _Sample:
    """Papers, with a lexicon to which they are new."""

    papers: Papers
    lexicon: Lexicon

    def figures(self) -> WordFigures:
        parts = [self.lexicon.measure_papers(batch) for batch in self.papers.batches(_BATCH_PAPERS)]
        return _joined(parts)

    def head(self, count: int) -> "_Sample":
        return _Sample(Papers(self.papers.table.slice(0, count)), self.lexicon)

    def shortened(self, abstract_words: int) -> "_Sample":
        """Without keywords or body, and with only the start of each abstract."""
        papers = Papers.of(self.papers.table.drop_columns(["abstract", "keywords", "body"]))
        if not abstract_words:  # Older Arrow refuses an empty slice of a list.
            return _Sample(papers, self.lexicon)
        words = pc.split_pattern(
            self.papers.with_lead_as_abstract().abstracts, " ", max_splits=abstract_words
        )
        starts = pc.binary_join(pc.list_slice(words, 0, abstract_words), " ")
        return _Sample(papers.replace(abstract=starts), self.lexicon)


def build_profile(classifier: Classifier, fitted: Fitted, dev: Papers, dev_scores: Scores) -> Profile | None:
    """None if the model learned from too few texts, or from texts whose words hardly ever recur."""
    texts = fitted.train if len(fitted.train) >= _MANY_LABELS else fitted.train.corpus.papers("train")
    if len(texts) < _MIN_PAPERS:
        return None
    counted = WordCounts.of(_first_batches(texts))
    first = texts.head(_CUT_PAPERS)
    languages = _languages(first)
    held_out = _Sample(dev, Lexicon.of(counted, languages))
    left_out = _Sample(first, Lexicon.of(counted, languages, leave_one_out=True))

    cut = _fit_cut([held_out, left_out.head(max(0, _CUT_PAPERS - len(dev)))])
    if cut is None:
        return None

    profile = Profile(held_out.lexicon, cut, DriftSums())
    classifier = replace(classifier, profile=profile)
    baseline = DriftSums()
    if len(dev):
        copies = _COPIES_SLOW if is_slow(type(classifier.scorer)) else _COPIES_FAST
        whole = DriftSums.of(classifier.signals(dev, dev_scores))
        baseline += _with_short_texts(whole, held_out.head(copies), partial(_scored_sums, classifier))
    if len(dev) < _FEW_DEV_PAPERS:
        baseline += _with_short_texts(_word_sums(cut, left_out), left_out, partial(_word_sums, cut))
    return replace(profile, baseline=baseline)


def _first_batches(texts: Selection) -> Iterator[Papers]:
    for number, batch in enumerate(texts.batches(_BATCH_PAPERS), 1):
        yield batch
        if number * _BATCH_PAPERS >= _MOST_COUNTED_PAPERS:
            return


def _languages(papers: Papers) -> list[str]:
    texts = pc.binary_join_element_wise(papers.titles, papers.with_lead_as_abstract().abstracts, " ")
    return detect_languages(texts[:_LANGUAGE_PAPERS].to_pylist())


def _fit_cut(samples: list[_Sample]) -> FamiliarityCut | None:
    samples = [sample for sample in samples if len(sample.papers)]
    whole = _joined([sample.figures() for sample in samples])
    if np.mean(whole.unknown == whole.words) > _MOST_WHOLLY_UNKNOWN:
        return None
    parts = [whole]
    longer_words = whole.words
    for abstract_words in reversed(_ABSTRACT_WORDS):
        copies = _joined([sample.shortened(abstract_words).figures() for sample in samples])
        is_shorter = copies.words < longer_words  # or else the same text would count again
        parts.append(copies.among(is_shorter))
        longer_words = copies.words
    figures = _joined(parts)
    cut = FamiliarityCut.fit(figures.among(figures.words > 0))
    titles = copies.among(copies.words > 0)  # The last copies have no abstract.
    if np.median(whole.words) > TITLE_WORDS and len(titles.words) >= _MIN_PAPERS:
        return cut.stricter_on_titles(titles)
    return cut


def _with_short_texts(
    whole: DriftSums, sample: _Sample, sums_of: Callable[[_Sample], DriftSums]
) -> DriftSums:
    """Where few papers are short, titles fill the first band of lengths, and those with a sentence the next."""
    moments = whole.moments.copy()
    own_bands = length_bands(sample.figures().words)
    for band, abstract_words in enumerate((0, 25)):
        copies = sample.shortened(abstract_words)
        is_wanted = (length_bands(copies.figures().words) == band) & (own_bands > band)
        is_wanted &= copies.papers.has_text()
        if whole.band_papers[band] < _BAND_PAPERS and is_wanted.any():
            moments += sums_of(replace(copies, papers=copies.papers.take(is_wanted))).moments
    return replace(whole, moments=moments)


def _scored_sums(classifier: Classifier, sample: _Sample) -> DriftSums:
    batches = classifier.assess_batches(sample.papers, places=1)
    return sum((DriftSums.of(signals) for _, _, signals in batches), DriftSums())


def _word_sums(cut: FamiliarityCut, sample: _Sample) -> DriftSums:
    """For training papers, whose scores are no guide: a model is far surer of them, even of unlabelled ones."""
    no_candidates = sparse.csr_array((len(sample.papers), 1), dtype=np.float32)
    figures = sample.figures()
    scores = Scores.of_own_labels(no_candidates, sample.papers.has_text())
    moments = DriftSums.of(Signals.of(scores, figures, cut.is_familiar(figures))).moments
    moments[:, :, MEASURES.index("confidence")] = 0
    return DriftSums(moments=moments)


def _joined(parts: list[WordFigures]) -> WordFigures:
    return WordFigures(*map(np.concatenate, zip(*parts, strict=True)))
