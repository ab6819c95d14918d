import pickle

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.data.taxonomy.labels import LabelResolver

URI = "http://example.org/t/p7"
TAXONOMY = Taxonomy(
    [
        Topic("1", "Theory"),
        Topic("2", "Systems", other_names=("Machines",), other_ids=("C.0",)),
        Topic("1.3", "Logic", ("1",)),
        Topic("2.4", "Logic", ("2",)),
        Topic("1.3.5", "Proofs & types", ("1.3",)),
        Topic("6", "Input/output", ("2",)),
        Topic(URI, "2", ("1",)),
    ],
    {"old": ["1.3", "6"], "gone": []},
)
LISTS = pa.list_(pa.string())


def ccsxml(*branches):
    template = "<concept><concept_id>{}</concept_id><concept_desc>{}</concept_desc><concept_significance>{}"
    body = "".join(template.format(*branch) + "</concept_significance></concept>\n" for branch in branches)
    return f"<ccs2012>{body}</ccs2012>"


def resolve(*labels, taxonomy=TAXONOMY, branches="all"):
    return tuple(
        side[0].as_py() for side in LabelResolver.of(taxonomy, branches).resolve(pa.array([labels], LISTS))
    )


@pytest.mark.parametrize(
    ("label", "topics"),
    [
        ("2", ["2"]),  # also another topic's name
        (f"<{URI}>", [URI]),
        ("https://example.org/t/p7", [URI]),
        ("p7", [URI]),
        ("C.0", ["2"]),
        (" THEORY ", ["1"]),
        ("machines", ["2"]),
        ("Input/output", ["6"]),
        ("CCS->Systems->Logic", ["2.4"]),
        ("CCS->Theory", ["1"]),
        ("Theory > Logic", ["1.3"]),
        ("Systems > Input/output", ["6"]),
        ("Theory~Proofs & types", ["1.3.5"]),
        ("old", ["1.3", "6"]),
    ],
)
def test_ways_to_name_a_topic(label, topics):
    assert resolve(label) == (topics, [])


@pytest.mark.parametrize(
    "label", ["Logic", "gone", "Systems > Proofs & types", "Theory > New", "http://other.org/p7"]
)
def test_labels_that_are_not_guessed(label):
    assert resolve(label, "1") == (["1"], [label])


def test_explanations():
    explain = LabelResolver(TAXONOMY).explain
    assert explain("logic") == "'logic' (ambiguous: 1.3 [Theory > Logic] or 2.4 [Systems > Logic])"
    assert explain("gone") == "'gone' (retired, with no replacement)"
    assert explain("x") == "'x'"


GND = "https://d-nb.info/gnd/"
CATALOGUE = Taxonomy(
    [
        Topic("phys.all", "Physics"),
        Topic("phys.app", "Physics, Applied", ("phys.all",)),
        Topic("phys.opt", "Optics", ("phys.all",)),
        Topic("phys.his", "Physics--History", ("phys.all",)),
        Topic("edu", "Education"),
        Topic("nur", "Nursing"),
        Topic("edu.nur", "Education, Nursing", ("edu",)),
        Topic("us", "Art in the U.S."),
        Topic("gnd:4000001-1", "Python <Programmiersprache>"),
        Topic(f"{GND}1000000002", "Python"),
        Topic("D900001", "Heart"),
        Topic("sh99000001", "Lasers"),
        Topic("http://id.worldcat.org/fast/900001", "Masers"),
        Topic("17", "Bank"),
        Topic("18", "Bank"),
    ]
)


@pytest.mark.parametrize(
    ("label", "topics", "unknown"),
    [
        ("phys.opt, phys.app", ["phys.opt", "phys.app"], []),
        ("phys.opt phys.app", ["phys.opt", "phys.app"], []),
        ("phys.opt,phys.new,", ["phys.opt"], ["phys.new"]),
        ("Optics|Nursing | Botany", ["phys.opt", "nur"], ["Botany"]),
        ("Optics\r\nNursing, Heart\n", ["phys.opt", "nur", "D900001"], []),
        ("Optics, Physics, Applied, Heart", ["phys.opt", "phys.app", "D900001"], []),
        ("Optics, Bank", ["phys.opt"], ["Bank"]),
        ("Education, Nursing", ["edu.nur"], []),
        ("Physics | Optics", ["phys.opt"], []),  # a path
        ("\u200b Physics,\xa0 Applied ", ["phys.app"], []),
        ("Optics.", ["phys.opt"], []),
        ("Physics > Optics.", ["phys.opt"], []),
        ("Art in the U.S", ["us"], []),
        ("Physics. -- History.", ["phys.his"], []),
        ("Physics -- History -- 20th century", ["phys.his"], []),
        ("Physics, Applied -- Periodicals.", ["phys.app"], []),
        ("Education, Nursing -- Periodicals", ["edu.nur"], []),
        ("Optics <(DE-588)4000001-1>", ["gnd:4000001-1"], []),
        (f"Optics <(XX-1)77> <{GND}4000001-1>", ["gnd:4000001-1"], []),
        ("Schlange <(DE-588)1000000002>", [f"{GND}1000000002"], []),
        ("Python <Programmiersprache> <(XX-1)77>", ["gnd:4000001-1"], []),
        ("Education, Nursing <(XX-1)77>", ["edu.nur"], []),
        ("Optics, Heart <(DLC)sh 99000001>", ["sh99000001"], []),
        ("Herz <https://id.nlm.nih.gov/mesh/D900001>", ["D900001"], []),
        ("<(OCoLC)fst00900001>", ["http://id.worldcat.org/fast/900001"], []),
        ("(DE-588)4000001-1", ["gnd:4000001-1"], []),
        ("Bank <(XX-1)18>", ["18"], []),
        ("Optics. <(XX-1)18>", ["phys.opt"], []),
    ],
)
def test_lists_and_catalogue_headings(label, topics, unknown):
    assert resolve(label, taxonomy=CATALOGUE) == (topics, unknown)


@pytest.mark.parametrize(
    "label",
    [
        "Optics, Nonlinear",
        "Optics, Education, Nursing",
        "Optics Nursing",
        "Catch, 17",
        "Python <Film>",
        "Botany <(XX-1)18>",
        "Botany -- Optics",
        "Physics --> Botany",
        "Botany|Zoology",
        ",",
    ],
)
def test_what_leaves_a_doubt_stays_whole(label):
    assert resolve(label, taxonomy=CATALOGUE) == ([], [label])


def test_a_doubtful_list_is_explained():
    assert "semicolons" in LabelResolver(CATALOGUE).explain("Optics, Education, Nursing")


def test_merging_is_advised_only_for_a_shared_name():
    synonyms = Taxonomy(
        [Topic("a", "Ale", other_names=("Beer",)), Topic("b", "Lager", other_names=("Beer",))]
    )
    assert LabelResolver(TAXONOMY).merging_helps(["x", "logic."])
    assert not LabelResolver(TAXONOMY).merging_helps(["x", "gone"])
    assert not LabelResolver(synonyms).merging_helps(["Beer"])


def test_ccsxml():
    label = ccsxml(
        ("2.4", "", 100), ("", "Theory~Proofs &amp; types", 500), ("2.6", "", 500), ("9", "X~Y", 300)
    )
    assert resolve(label) == (["2.4", "1.3.5", "6"], ["X~Y"])
    assert resolve(label, branches="top") == (["1.3.5"], [])


@pytest.mark.parametrize(
    ("file", "lacks"),
    [
        ("acm-ccs-2012.xml.gz", []),
        ("acm-ccs-2012-older.xml.gz", ["Computing methodologies~Genetic programming"]),
    ],
)
def test_a_real_paper_in_both_of_acms_files(shared, file, lacks):
    taxonomy = Taxonomy.load(shared / "data/taxonomies" / file)
    source = (shared / "formats/acm-ccsxml/lexicase.tex").read_text()
    label = source[source.index("<ccs2012>") : source.index("</ccs2012>")]
    known, unknown = resolve(label, taxonomy=taxonomy)
    assert (len(known), unknown) == (5 - len(lacks), lacks)
    (top,), _ = resolve(label, taxonomy=taxonomy, branches="top")
    assert taxonomy[top].name == "Problems, reductions and completeness"


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.none() | st.lists(st.sampled_from(["1", "Theory", "old", "6", "x", "y", "", None]))))
def test_a_batch_is_resolved_paper_by_paper(rows):
    meanings = {"1": ["1"], "Theory": ["1"], "old": ["1.3", "6"], "6": ["6"]}
    known, unknown = LabelResolver(TAXONOMY).resolve(pa.array([["2"], *rows], LISTS)[1:])
    rows = [row or [] for row in rows]
    assert known.to_pylist() == [
        list(dict.fromkeys(t for x in row for t in meanings.get(x, []))) for row in rows
    ]
    assert unknown.to_pylist() == [list(dict.fromkeys(x for x in row if x in ("x", "y"))) for row in rows]


def test_the_indexes_are_not_sent_to_tasks():
    resolver = LabelResolver(Taxonomy(TAXONOMY.topics), all_branches=False)
    before = pickle.dumps(resolver)
    assert resolver.topics("machines") == ["2"]
    assert pickle.dumps(resolver) == before
    assert not pickle.loads(before).all_branches


def test_prepare_takes_the_branches_and_the_language(spark, cli, write_jsonl, tmp_path):
    (topics := tmp_path / "topics.csv").write_text(
        "id,parent,name_en,name_de\n1,,Light,Licht\n2,,Heat,Wärme\n"
    )
    rows = [
        {"id": "a", "title": "On lenses", "labels": [ccsxml(("2", "", 100), ("1", "", 500))]},
        {"id": "b", "title": "On mirrors", "labels": ["Light"]},
    ]
    write_jsonl(papers := tmp_path / "papers.jsonl", rows)
    options = ("--taxonomy", topics, "--out", tmp_path / "corpus", "--branches", "top", "--language", "de")
    counted = cli("prepare", papers, *options, "--json").json["topics"]
    assert {t["name"]: t["train"] + t["dev"] + t["test"] for t in counted} == {"Licht": 2, "Wärme": 0}


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Knee / injuries", ["D1"]),
        ("*Knee", ["D1"]),
        ("Knee*", ["D1"]),
        ("Knee/*injuries/Prevention and Control", ["D1"]),
        ("exp *Knee/in, su [Injuries, Surgery]", ["D1"]),
        ("D1/Q000293", ["D1"]),
        ("Input/output/standards*", ["D2"]),
        ("*Knee/surgery, Input/output", ["D1", "D2"]),
        ("Knee/ankle", []),
        ("Knee/Surgery", []),
    ],
)
def test_mesh_qualifiers_and_stars_are_passed_over(label, expected):
    resolver = LabelResolver(
        Taxonomy(
            [Topic("D1", "Knee"), Topic("D2", "Input/output"), Topic("D3", "Input"), Topic("D4", "Surgery")]
        )
    )
    assert list(resolver.topics(label)) == expected


@pytest.mark.parametrize(
    ("ids", "label", "expected"),
    [
        (["500", "550", "551.4"], "551.46/4", ["551.4"]),
        (["500", "550", "600"], "551.464", ["550"]),
        (["500", "550", "600"], "701", []),
        (["http://dewey.info/class/551/e23/"], "551.4", ["http://dewey.info/class/551/e23/"]),
        (list(map(str, range(500, 551))), "551", []),  # serial numbers
        (["500", "a", "b"], "551", []),
    ],
)
def test_a_dewey_number_counts_as_its_nearest_class(ids, label, expected):
    assert list(LabelResolver(Taxonomy(Topic(id_, "Class") for id_ in ids)).topics(label)) == expected
