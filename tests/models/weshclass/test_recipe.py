"""The `weshclass` recipe on small model-written collections, with no engine."""

import numpy as np
import pytest
from support.corpora import write_corpus

from hmltc.core.errors import InputError, UsageError
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.models.base import Training
from hmltc.models.plan import LocalRunner
from hmltc.models.weshclass.weshclass_recipe import WeshClassRecipe

WORDS = {
    "bees": "bees hive honey pollen wax queen",
    "oaks": "oaks acorn bark timber leaf root",
    "birds": "birds wing feather nest beak egg",
    "stars": "stars nova telescope orbit comet galaxy",
    "laws": "laws court judge statute appeal jury",
}
FLAT = Taxonomy(Topic(id_, id_) for id_ in WORDS)
# `birds` has two parents, `laws` is a leaf at the top, `oaks` is an only child, and no paper knows `zzz`.
PARENTS = {"life": (), "sky": (), "laws": (), "plants": ("life",), "oaks": ("plants",), "bees": ("life",)}
PARENTS |= {"birds": ("life", "sky"), "stars": ("sky",), "zzz": ("sky",)}
UNEVEN = Taxonomy(Topic(id_, id_, parents) for id_, parents in PARENTS.items())
UNNAMED = Taxonomy(Topic(id_, f"T{number}") for number, id_ in enumerate(WORDS))
SMALL = {"pseudo_documents": 100, "filters": 4, "dimensions": 8, "rounds": 2}


def collection(labelled=()):
    random = np.random.default_rng(0)
    return Papers.from_dicts(
        {
            "id": f"{topic}{number}",
            "abstract": " ".join(["study", *random.choice(words.split(), 6)]),
            "labels": [topic] if topic in labelled and number < 2 else [],
        }
        for number in range(20)
        for topic, words in WORDS.items()
    )


@pytest.fixture
def fit(tmp_path):
    def run(taxonomy, papers, **settings):
        corpus = write_corpus(tmp_path / "corpus", taxonomy, train=papers)
        recipe = WeshClassRecipe.parse(SMALL | settings, "the test")
        recipe.inputs(corpus)
        work = Location.of(tmp_path / "work")
        return recipe.fit(Training(corpus, LocalRunner(work, run.results.append), work, concepts=None))

    run.results = []
    return run


def filed(fitted, taxonomy):
    """The best leaf for each topic's words, without its name."""
    scores = fitted.scorer.score(
        Papers.from_dicts({"title": text.partition(" ")[2]} for text in WORDS.values())
    )
    return [taxonomy.ids[column] for column in (scores * taxonomy.is_leaf).argmax(axis=1)]


def test_names_alone_teach_an_uneven_taxonomy_level_by_level(fit, caplog):
    fitted = fit(UNEVEN, collection())
    assert filed(fitted, UNEVEN) == list(WORDS)
    names = ["top", "level 1", "under life", "under sky", "level 2", "level 3"]
    assert [result.name for result in fit.results] == names
    assert UNEVEN.id_array.filter(~fitted.trained).to_pylist() == ["zzz"]
    assert "1 of the topics ('zzz') have no keyword" in caplog.text
    assert not fitted.scorer.score(Papers.from_dicts([{"title": "qqq"}])).any()

    fit(UNEVEN, collection())
    assert all(result.reused for result in fit.results[len(names) :])


def test_a_level_waits_for_the_one_above(tmp_path):
    training = WeshClassRecipe(generator="lstm").prepare(write_corpus(tmp_path, UNEVEN, train=collection()))
    waits_for = {fit.name: fit.dependencies for fit in training.fits([])}
    assert waits_for["under sky"] == ("level 1", "language model")
    assert waits_for["level 2"] == ("level 1", "under life", "under sky")


def test_the_papers_own_form_learns_a_flat_taxonomy_from_examples(fit):
    settings = {
        "supervision": "examples",
        "generator": "lstm",
        "language_model_epochs": 30,
        "mean_vector": False,
    }
    assert filed(fit(UNNAMED, collection(WORDS), **settings), UNNAMED) == list(WORDS)


def test_keywords_take_the_place_of_a_name(fit, tmp_path):
    file = tmp_path / "keywords.csv"
    file.write_text("topic,concept\nbees,Acorns\nbees,timber\noaks,honey hive\n")
    fitted = fit(FLAT, collection(["bees"]), seed_concepts=str(file), supervision="names")
    assert filed(fitted, FLAT) == ["oaks", "bees", "birds", "stars", "laws"]
    assert len(fitted.train) == 0

    file.write_text("topic,concept\nbees,honey\nbees,hunny\n")
    with pytest.raises(InputError, match="line 3: no word of 'hunny'"):
        fit(FLAT, collection(), seed_concepts=str(file))


def test_a_lone_topic_and_a_lone_word_need_no_classifier(fit):
    papers = Papers.from_dicts([{"id": "1", "title": "Bees"}])
    scorer = fit(Taxonomy([Topic("b", "Bees")]), papers).scorer
    assert scorer.score(papers).tolist() == [[1]]


@pytest.mark.parametrize(
    ("taxonomy", "papers", "settings", "kind", "message"),
    [
        (UNNAMED, collection(), {}, InputError, "No topic has a keyword"),
        (
            FLAT,
            Papers.from_dicts([{"id": "1", "title": "Of the"}]),
            {},
            InputError,
            "no training papers with words",
        ),
        (FLAT, collection(), {"supervision": "examples"}, InputError, "has no labelled papers"),
        (
            FLAT,
            collection(),
            {"supervision": "examples", "seed_concepts": "k"},
            UsageError,
            "reads no keywords",
        ),
    ],
)
def test_what_cannot_be_learned_from_is_refused(fit, taxonomy, papers, settings, kind, message):
    with pytest.raises(kind, match=message):
        fit(taxonomy, papers, **settings)
