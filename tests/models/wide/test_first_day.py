"""A model with no labels or a few, and words as people write them. The texts are model-written."""

import pytest
from support.wide import fit_wide

from hmltc.data.taxonomy import Taxonomy, Topic

NAMES = [
    ("C (Programming language)",),
    ("C++",),
    ("C#",),
    ("Acquired immunodeficiency syndrome", "AIDS"),
    ("World Health Organization", "WHO"),
    ("United States", "US", "U.S."),
    ("Information technology", "IT"),
    ("Light-emitting diodes", "LED"),
    ("Hepatitis",),
    ("Hepatitis A",),
    ("Photosynthesis",),
    ("Tarım",),
    ("İklim",),
    ("机器学习",),
    ("図書館",),
    ("기후 변화",),
    ("การเกษตร",),
]
TAXONOMY = Taxonomy(Topic(name, name, other_names=tuple(others)) for name, *others in NAMES)
UNLABELLED = [
    {"title": "Ferries and their timetables", "abstract": "We tell the history of the island's ferries."}
]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return fit_wide(tmp_path_factory.mktemp("names"), TAXONOMY, UNLABELLED)[0]


@pytest.mark.parametrize(
    ("title", "direct"),
    [
        ("Photosynthesis in algae", ["Photosynthesis"]),
        ("Growing old with AIDS", ["Acquired immunodeficiency syndrome"]),
        ("Walking aids for older people", []),
        ("Walking Aids for Older People", []),
        ("WALKING AIDS FOR OLDER PEOPLE", []),
        ("The budget of the WHO", ["World Health Organization"]),
        ("Who led us to it?", []),
        ("Farming in the US", ["United States"]),
        ("Farming in the U.S.", ["United States"]),
        ("Cheap LEDs for growers", ["Light-emitting diodes"]),
        ("Templates in C#", ["C#"]),
        ("Templates in C++", ["C++"]),
        ("Pointers in C", ["C (Programming language)"]),
        ("TARIM VE SU", ["Tarım"]),
        ("İKLİM VE SU", ["İklim"]),
        ("基于机器学习的图像分割", ["机器学习"]),
        ("大学図書館の歴史", ["図書館"]),
        ("기후 변화와 어업", ["기후 변화"]),
        ("อนาคตของการเกษตรไทย", ["การเกษตร"]),
    ],
)
def test_names_alone_assign_topics(classifier, title, direct):
    assert classifier.predict({"title": title})["direct"].to_pylist() == [direct]


def test_a_name_with_a_letter_needs_that_letter(classifier):
    titles = ["An outbreak of hepatitis A", "Drug-induced hepatitis: a case report"]
    rows = classifier.predict([{"title": title} for title in titles]).to_pylist()
    assert [row["direct"][0] for row in rows] == ["Hepatitis A", "Hepatitis"]
    assert classifier.reasons({"title": titles[1]}, ["Hepatitis A"])[0]["Hepatitis A"]["names"] == []


def test_evidence_is_found_in_a_script_without_spaces(classifier):
    evidence = classifier.explain({"title": "基于机器学习的图像分割"}, ["机器学习"])[0]["机器学习"]
    assert evidence[0]["text"] == "机器学习"


def test_a_few_labels_teach_what_no_name_says(tmp_path):
    labelled = [
        {"title": f"Green leaves in sunlight, part {number}", "labels": ["Photosynthesis"]}
        for number in range(12)
    ]
    labelled += [
        {"title": f"A swollen liver, case {number}", "labels": ["Hepatitis"]} for number in range(12)
    ]
    classifier, _ = fit_wide(tmp_path, TAXONOMY, labelled[::2] + labelled[1::2])
    rows = classifier.predict([{"title": "Sunlight on leaves"}, {"title": "The swollen liver"}])
    assert rows["direct"].to_pylist() == [["Photosynthesis"], ["Hepatitis"]]
    assert "liver" in classifier.explain({"title": "The liver"}, ["Hepatitis"])[0]["Hepatitis"][0]["text"]


def test_labels_that_no_source_finds_leave_the_names_to_go_by(tmp_path):
    labelled = [
        {"title": f"Unrelated{number}", "labels": [name]} for number, (name, *_) in enumerate(NAMES[:12])
    ]
    classifier, _ = fit_wide(tmp_path, TAXONOMY, labelled)
    assert classifier.predict("Photosynthesis in algae")["direct"].to_pylist() == [["Photosynthesis"]]


def test_a_thesaurus_in_capitals_matches_ordinary_words(tmp_path):
    taxonomy = Taxonomy(Topic(name, name) for name in ("SOIL", "LAW OF THE SEA", "AGRICULTURE"))
    classifier, _ = fit_wide(tmp_path, taxonomy, UNLABELLED)
    rows = classifier.predict(
        [{"title": "The soil of old orchards"}, {"title": "Whales in the law of the sea"}]
    )
    assert rows["direct"].to_pylist() == [["SOIL"], ["LAW OF THE SEA"]]
