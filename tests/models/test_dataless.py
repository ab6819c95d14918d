"""Explicit semantic analysis and bottom-up filing, on model-written articles."""

import gzip
import json

import numpy as np
import pytest
from scipy import sparse
from support.corpora import write_corpus

from hmltc.core.errors import InputError, UsageError
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.features.vocabulary import Vocabulary
from hmltc.models.base import Training
from hmltc.models.dataless.dataless_recipe import DatalessRecipe, describe_leaves
from hmltc.models.dataless.esa import ArticleIndex
from hmltc.models.plan import LocalRunner

ARTICLES = {
    "Bee": "An insect that makes honey and wax in a hive.",
    "Bird": "An animal with wings and feathers, that lays eggs in a nest.",
    "Star": "A ball of plasma that a telescope shows at night.",
    "Law": "Rules that a court and its judge apply.",
    "Moss": "A small green plant.",
}
# `birds` has two parents, `laws` is a leaf at the top, and no article knows `zzz`, the only child of `plants`.
PARENTS = {"life": (), "sky": (), "laws": (), "bees": ("life",), "birds": ("life", "sky"), "stars": ("sky",)}
PARENTS |= {"plants": ("life",), "zzz": ("plants",)}
TAXONOMY = Taxonomy(Topic(id_, id_, parents) for id_, parents in PARENTS.items())


def texts(*titles):
    return Papers.from_dicts({"id": str(number), "title": title} for number, title in enumerate(titles))


@pytest.fixture
def fit(tmp_path):
    def run(base, taxonomy=TAXONOMY, **settings):
        corpus = write_corpus(tmp_path / "corpus", taxonomy, train=texts("Bees make honey", "Stars shine"))
        recipe = DatalessRecipe.parse({"knowledge_base": base and str(base), **settings}, "the test")
        recipe.inputs(corpus)
        work = Location.of(tmp_path / "work")
        return recipe.fit(Training(corpus, LocalRunner(work), work, concepts=None))

    return run


@pytest.fixture
def dump(tmp_path):
    """With the keys that WikiExtractor writes."""
    rows = [{"id": title, "url": "", "title": title, "text": text} for title, text in ARTICLES.items()]
    file = tmp_path / "wiki.jsonl.gz"
    file.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    return file


def topics_of(fitted, text):
    scores = fitted.scorer.score(texts(text))[0]
    return {id_: pytest.approx(score) for id_, score in zip(TAXONOMY.ids, scores, strict=True) if score}


def test_scores_follow_the_cosines_between_vectors_of_articles():
    words = [Vocabulary.learn([texts(word)], 1).keys[0] for word in ("xx", "yy", "zz")]
    vocabulary = Vocabulary(np.array(words), np.ones(3, np.float32))
    postings = sparse.csr_array(np.array([[3, 4, 0, 0], [0, 5, 12, 0], [4, 3, 0, 1]], np.float32))
    taxonomy = Taxonomy([Topic("p", "Parent"), Topic("x", "xx", ("p",)), Topic("y", "yy")])
    scorer = describe_leaves(ArticleIndex(vocabulary, postings, articles_per_text=2), taxonomy)
    # The paper loses its third article, and is (4, 3) / 5. Its cosines are 24 / 25 for x, and 3 / 13 for y.
    x = (24 / 25) ** 2 / ((24 / 25) ** 2 + (3 / 13) ** 2)
    scores = dict(zip(taxonomy.ids, scorer.score(texts("zz"))[0], strict=True))
    assert scores == pytest.approx({"p": x, "x": x, "y": 1 - x})


def test_an_index_built_in_pieces_is_the_whole_one_pruned(sample_rows):
    articles = Papers.from_dicts(sample_rows)
    vocabulary = Vocabulary.learn([articles], 300)
    whole = vocabulary.vectors(articles).T.toarray()
    whole[whole < np.sort(whole, axis=1)[:, [-5]]] = 0
    index = ArticleIndex.build(vocabulary, articles.batches(7), 5, 500, merge_entries=2000)
    np.testing.assert_array_equal(index.postings.toarray(), whole)


def test_a_paper_is_filed_from_the_bottom_up_without_a_word_of_the_name(fit, dump, caplog):
    fitted = fit(dump)
    assert topics_of(fitted, "Feathers in the nest") == {"birds": 1, "life": 1, "sky": 1}
    assert topics_of(fitted, "The judge") == {"laws": 1}
    assert topics_of(fitted, "Green") == {"plants": 1, "life": 1}
    assert topics_of(fitted, "qqq") == {}
    assert TAXONOMY.id_array.filter(~fitted.trained).to_pylist() == ["zzz"]
    assert "No article has a word of 1 of the topics ('zzz')" in caplog.text


def test_the_parts_of_an_explanation_add_up_to_the_cosine(fit, dump):
    scorer = fit(dump, Taxonomy(Topic(title, title) for title in ARTICLES)).scorer
    papers = texts("Honey and wax in the nest, at night", "qqq")
    parts = scorer.contributions(papers, [np.arange(5)] * 2)
    sums = [one.weights.sum(axis=0) for one in parts]
    assert np.count_nonzero(sums) == 3
    np.testing.assert_allclose(sums, scorer.cosines(papers).toarray(), atol=1e-6)


def test_any_format_will_do_and_a_change_to_it_is_noticed(fit, tmp_path):
    file = tmp_path / "base.csv"
    file.write_text("lemma;gloss\nBee;honey\nStar;plasma\n")
    with pytest.raises(InputError, match=r"knowledge_base: .*base\.csv.* --set fields\.abstract=NAME"):
        fit(file)
    fields = {"title": "lemma", "abstract": "gloss"}
    assert topics_of(fit(file, fields=fields), "honey") == {"bees": 1, "life": 1}
    file.write_text("lemma;gloss\nBee;wax\nStar;honey\n")
    assert topics_of(fit(file, fields=fields), "honey") == {"stars": 1, "sky": 1}


def test_with_no_knowledge_base_the_corpus_serves(fit):
    assert topics_of(fit(None), "honey") == {"bees": 1, "life": 1}


def test_records_that_cannot_be_read_are_counted(fit, tmp_path, write_jsonl, caplog):
    rows = [{"id": "1", "title": "Bee"}, "{broken", {"id": "2", "title": "Star"}]
    details = fit(write_jsonl(tmp_path / "base.jsonl", rows)).details
    assert (details["articles"], details["rejected_articles"]) == (2, 1)
    assert "1 records of" in caplog.text


def test_a_knowledge_base_that_is_of_no_use_is_refused(fit, tmp_path, write_jsonl):
    with pytest.raises(InputError, match=r"knowledge_base: .*missing does not exist"):
        fit(tmp_path / "missing")
    with pytest.raises(InputError, match="has no titles or texts"):
        fit(write_jsonl(tmp_path / "labels.jsonl", [{"id": "1", "labels": ["bees"]}]))
    with pytest.raises(InputError, match="No topic's name or description has a word"):
        fit(write_jsonl(tmp_path / "other.jsonl", [{"id": "1", "title": "Bienen"}]))
    with pytest.raises(UsageError, match="which is not set"):
        fit(None, format="csv")
