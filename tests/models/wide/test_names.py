"""Languages, and finding the names of topics in texts. The texts are model-written."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.data.text.languages import detect_languages
from hmltc.data.text.tokens import TOKENISER
from hmltc.features.analysis import Analyser
from hmltc.models.wide.name_index import NameIndex
from hmltc.models.wide.name_kernels import BEGINNING, ENDING, WHOLE
from hmltc.models.wide.topic_names import TopicNames

FINNISH = [
    "Suomen metsien hiilinielut ja ilmastonmuutos",
    "Lasten osallisuus varhaiskasvatuksessa",
    "Opiskelijoiden kokemuksia etäopetuksesta ja yksinäisyydestä",
    "Ikääntyneiden kotihoidon kehittäminen pienissä kunnissa",
]
GERMAN = "Dieses Buch beschreibt die Grundlagen der Windenergie und zeigt, wie sich Anlagen planen lassen."
ENGLISH = "This book describes the foundations of wind energy, and shows how turbines should be planned."


def matches(text, names, languages):
    """The name, the way and whether it is nested, for each match."""
    taxonomy = Taxonomy(Topic(name[0], name[0], other_names=name[1:]) for name in names)
    analyser = Analyser(languages, ["a", "of", "the", "und"], ["A"], TOKENISER)
    index = NameIndex.of(TopicNames.of(taxonomy, analyser))
    found = index.match(analyser.words(pa.array([text])))
    texts = index.texts.take(found.form).to_pylist()
    return set(zip(texts, found.way.tolist(), found.is_nested.tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "name", "languages", "way"),
    [
        ("Treating chronic pains", "Pain, Chronic", ["en"], WHOLE),
        ("The quality of life", "Quality of Life", ["en"], WHOLE),
        ("Von Bäumen und Häusern", "Baum (Pflanze)", ["de"], WHOLE),
        ("Supply-Chains im Handel", "Supply Chain", ["de", "en"], WHOLE),
        ("Die Energiewende", "Energie", ["de", "en"], BEGINNING),
        ("Zukunft der Windenergien", "Energie", ["de", "en"], ENDING),
        ("Kirjastoissa luetaan", "kirjastot", ["fi"], WHOLE),
        ("Yliopistokirjastojen palvelut", "kirjastot", ["fi"], ENDING),
        ("TARIMDA SU", "Tarım", ["tr"], WHOLE),
        ("St John's wort", "St. John's Wort", ["en"], WHOLE),
        ("St. John’s wort", "St. John's Wort", ["en"], WHOLE),
        ("История библиотеки", "Библиотека", ["ru"], WHOLE),
    ],
)
def test_a_name_is_found_in_its_usual_forms(text, name, languages, way):
    assert (name, way, False) in matches(text, [(name,), ("Unrelated",)], languages)


def test_synonyms_match_and_a_name_inside_a_longer_one_is_marked():
    names = [("Neoplasms", "Cancer"), ("Lung",), ("Lung Neoplasms", "Lung Cancer"), ("Vitamin A",), ("The",)]
    assert matches("Vitamin D and the lung cancers", names, ["en"]) == {
        ("Lung Cancer", WHOLE, False),
        ("Lung", WHOLE, True),
        ("Cancer", WHOLE, True),
    }


def test_a_name_does_not_run_from_the_title_into_the_abstract():
    analyser = Analyser(["en"], [], [], TOKENISER)
    index = NameIndex.of(TopicNames.of(Taxonomy([Topic("t", "Black holes")]), analyser))
    papers = Papers.from_dicts([{"title": "Paint it black", "abstract": "Holes"}, {"title": "A black hole"}])
    assert index.match(analyser.papers(papers)).token.tolist() == [5]


def test_languages_are_detected_from_titles_alone_and_in_a_mixture():
    assert detect_languages(FINNISH * 5) == ["fi"]
    assert detect_languages([GERMAN] * 6 + [ENGLISH] * 4 + [""]) == ["de", "en"]
    assert detect_languages([ENGLISH] * 50 + [GERMAN]) == ["en"]


def test_common_short_words_are_stop_words_unless_they_name_a_topic():
    sample = Papers.from_dicts([{"title": "Die Luft und der Wind"}] * 60)
    names = pa.array(["Luft", "Wind"])
    assert Analyser.learn(sample, names, names, ["de"]).stop_words == ["der", "die", "und"]


def test_common_chinese_characters_are_no_stop_words():
    names = pa.array(["化学"])
    assert (
        Analyser.learn(Papers.from_dicts([{"title": "水的研究"}] * 60), names, names, None).stop_words == []
    )


def test_an_acronym_needs_no_capitals_where_the_papers_never_have_it_as_a_word():
    sample = Papers.from_dicts([{"title": "HIV and AIDS", "abstract": "Hearing aids"}] * 20)
    names = pa.array(["HIV", "AIDS", "SAD", "UNESCO", "Vitamin A"])
    assert Analyser.learn(sample, names, names, ["en"]).acronyms == ["A", "AIDS", "SAD"]


@pytest.mark.parametrize("text", ["In conflict, of interest to all", "Conflict: of interest", "利益，冲突"])
def test_a_name_does_not_run_across_punctuation(text):
    assert matches(text, [("Conflict of interest", "利益冲突")], ["en"]) == set()


def test_titles_that_look_foreign_are_no_second_language(shared):
    records = pq.read_table(shared / "data/tib-sid/train.parquet", filters=[("language", "=", "de")])
    titles = records["title"].to_pylist()
    assert detect_languages(titles[:: len(titles) // 2000]) == ["de"]
