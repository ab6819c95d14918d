"""What `--recipe auto` picks."""

import pyarrow.parquet as pq
import pytest
from support.corpora import write_corpus

from hmltc.commands.training.choice import check_recipe, choose_recipe
from hmltc.core.errors import UsageError
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy


@pytest.mark.parametrize(
    ("shape", "recipe", "reason"),
    [
        ({"topics": 20, "labelled": 1000}, "fast", "labels are plentiful"),
        ({"topics": 600, "labelled": 3600}, "fast", "6.0 per leaf topic"),
        ({"topics": 400, "labelled": 2000, "used": 50}, "fast", "labels are plentiful"),
        ({"topics": 24, "labelled": 72, "unlabelled": 2000}, "weak", "labels are few"),
        ({"topics": 2000, "labelled": 0, "unlabelled": 200}, "weak", "no paper has labels"),
        ({"topics": 34, "labelled": 0, "unlabelled": 6}, "wide", "with only 6 papers"),
        ({"topics": 600, "labelled": 999}, "weak", "labels are few"),
        ({"topics": 600, "labelled": 1000, "used": 100}, "wide", "500 of 600 leaf topics have 5 examples or"),
        ({"topics": 2500, "labelled": 15_000}, "wide", "2,500 topics are too many"),
        ({"topics": 2500, "labelled": 0, "unlabelled": 500}, "wide", "2,500 topics are too many"),
        ({"topics": 10_000, "labelled": 30}, "wide", "10,000 topics are too many"),
    ],
)
def test_auto_goes_by_topics_and_labels(flat_corpus, shape, recipe, reason):
    choice = choose_recipe("auto", {}, flat_corpus(**shape))
    assert choice.recipe.name == recipe
    assert reason in choice.reason


@pytest.mark.parametrize(
    ("name", "recipe"),
    [("tib-sid", "wide"), ("medline-mesh", "wide"), ("arxiv", "fast"), ("arxiv-acm", "fast")],
)
def test_auto_on_real_labels_whole_and_in_part(shared, tmp_path, name, recipe):
    taxonomy = Taxonomy.load(shared / "data" / name / "taxonomy.tsv")
    labels = pq.read_table(shared / "data" / name / "train.parquet", columns=["labels"])
    for count in (len(labels), len(labels) // 3):
        corpus = write_corpus(tmp_path / str(count), taxonomy, train=Papers.of(labels.slice(0, count)))
        assert corpus.papers("train").topic_counts(own=True).sum() >= count
        assert choose_recipe("auto", {}, corpus).recipe.name == recipe


def test_settings_that_wide_lacks_keep_the_recipe_that_has_them(flat_corpus):
    corpus = flat_corpus(topics=3000, labelled=1000, used=100)
    choice = choose_recipe("auto", {"linear_weights": 1000}, corpus)
    assert (choice.recipe.name, choice.recipe.linear_weights) == ("fast", 1000)
    assert "wide would suit this corpus better" in choice.reason
    with pytest.raises(UsageError, match=r"(?s)no such setting.*auto chose wide, since"):
        choose_recipe("auto", {"colour": "red"}, corpus)


@pytest.mark.parametrize("settings", [{"linear_weights": 9}, {"hiercon_weight": 1}, {"languages": "de"}])
def test_without_a_corpus_auto_takes_the_settings_of_any_recipe_that_it_may_pick(settings):
    check_recipe("auto", settings)
    with pytest.raises(UsageError, match="min_cosine: no such setting"):
        check_recipe("auto", settings | {"min_cosine": 0.5})
