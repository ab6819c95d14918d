"""The exports of particular systems. The sample records are model-written."""

import json

import pytest

import hmltc
from hmltc.core.errors import InputError
from hmltc.data.readers.base import ReadOptions
from hmltc.data.readers.formats import find_sources
from hmltc.data.readers.records import read_part, split_sources

DATACITE = {
    "doi": "10.5555/t",
    "titles": [
        {"title": "A survey", "titleType": "Subtitle", "lang": "de"},
        {"title": "Gezeiten", "lang": "de"},
        {"title": "Tides", "titleType": "TranslatedTitle", "lang": "en"},
    ],
    "descriptions": [
        {"description": "Volume 3", "descriptionType": "SeriesInformation", "lang": "de"},
        {"description": "Moons flex.", "descriptionType": "Abstract", "lang": "en"},
        {"description": "Monde dehnen sich.", "descriptionType": "Abstract", "lang": "ger"},
    ],
    "subjects": [{"subject": "moons"}],
}
FROM_DATACITE = ["10.5555/t", "Gezeiten", "Monde dehnen sich.", ["moons"], []]
CSL = {
    "id": "doe",
    "type": "book",
    "issued": {"date-parts": [[2020]]},
    "title": "Tides",
    "abstract": [{"type": "Aim", "text": "Moons flex."}, {"type": "Result", "text": "They warm."}],
    "keyword": "moons, heat",
}
EXPORTS = [
    (
        "Lens",
        "Lens ID,Title,Abstract,Fields of Study,Keywords,PMID,DOI\n001-X,Tides,Moons flex.,Geology; Physics,io,5,\n",
        ["001-X", "Tides", "Moons flex.", ["io"], ["Geology", "Physics"]],
    ),
    (
        "Dimensions",
        '"About the data: title, abstract"\nRank,Publication ID,PMID,Title,Abstract,PubYear,'
        'Fields of Research (ANZSRC 2020)\n9,pub.7,5,Tides,Moons flex.,2020,"37 Earth; 51 Atoms, Light"\n',
        ["pub.7", "Tides", "Moons flex.", [], ["37 Earth", "51 Atoms, Light"]],
    ),
    (
        "OpenAlex",
        "id,display_name,abstract,topics.id,keywords.display_name\nW7,Tides,Moons flex.,T1|T2,Io|Tidal heat\n",
        ["W7", "Tides", "Moons flex.", [], ["T1", "T2"]],
    ),
    ("CSL", json.dumps([CSL]), ["doe", "Tides", "Moons flex. They warm.", ["moons", "heat"], []]),
    ("DataCite", json.dumps(DATACITE), FROM_DATACITE),
    (
        "DataCite",
        json.dumps({"data": {"id": "10.5555/t", "type": "dois", "attributes": DATACITE}}),
        FROM_DATACITE,
    ),
    (
        "DSpace",
        "id,dc.title[en_US],dc.description.abstract[es],dc.description.abstract[en]\n4,Tides,Las lunas.,Moons flex.\n",
        ["4", "Tides", "Moons flex.", [], []],
    ),
    ("plain", "id,title,Fields of Study\n4,Tides,Geology\n", ["4", "Tides", "", [], ["Geology"]]),
    ("plain", "id,topic\n4,Geology\n", ["4", "", "", [], ["Geology"]]),
    ("plain", "DOI,Title,Subject\n10.5555/t,Tides,Geology\n", ["10.5555/t", "Tides", "", [], ["Geology"]]),
    (
        "plain",
        json.dumps(
            {
                "page": {
                    "found": [{"id": "4", "title": {"fi": "Vuoksi", "en": "Tides"}, "abstract": {"en": "A."}}]
                }
            }
        ),
        ["4", "Tides", "A.", [], []],
    ),
    (
        None,
        "@article{k, Title = {{Tides}}, Web-of-Science-Categories = {{Physics,\n   Applied; Oil \\& Gas}}}",
        ["k", "Tides", "", [], ["Physics, Applied", "Oil & Gas"]],
    ),
    (
        None,
        "TY  - JOUR\nT1  - Tides\nAB  - Moons flex. (English) [ABSTRACT FROM AUTHOR]\n"
        "AB  - Las lunas. (Spanish) [ABSTRACT FROM AUTHOR]\nL3  - 10.5555/t\nER  -\n",
        ["10.5555/t", "Tides", "Moons flex.", [], []],
    ),
    (
        None,
        "TY  - JOUR\nAN  - 4\nAB  - Copyright of maps is old. Moons flex.\n"
        "AB  - Copyright of Moon Notes is the property of Moon Press and its content may not be copied.\nER  -\n",
        ["4", "", "Copyright of maps is old. Moons flex.", [], []],
    ),
]


@pytest.mark.parametrize(("layout", "content", "expected"), EXPORTS, ids=range(len(EXPORTS)))
def test_exports(write, layout, content, expected):
    path = write(content)
    [paper] = hmltc.read(path)
    assert [paper[name] for name in ("id", "title", "abstract", "keywords", "labels")] == expected
    assert hmltc.inspect(path)["files"][0]["layout"] == layout


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("math.CO, cs.DM", ["math.CO", "cs.DM"]),
        ("hep-th\nH.3.3; Optics", ["hep-th", "H.3.3", "Optics"]),
        ("https://x.test/1|https://x.test/2", ["https://x.test/1", "https://x.test/2"]),
        (
            "<http://x.test/1>\n<http://x.test/2> <http://x.test/3>",
            [f"<http://x.test/{n}>" for n in (1, 2, 3)],
        ),
        ("Physics, Applied", ["Physics, Applied"]),
        ("2,4-Dinitrophenol", ["2,4-Dinitrophenol"]),
    ],
)
def test_only_codes_are_parted_without_a_taxonomy(write, cell, labels):
    assert hmltc.read(write(f'id,labels\n1,"{cell}"\n')).labels.to_pylist() == [labels]


def test_the_csv_export_gives_its_direct_topics_as_labels(write):
    path = write(
        "id,topic,name,path,score,model,direct,ranking\n"
        "'=p,a;b,A,A,0.9,m,false,\n'=p,'-1,B,A > B,0.8,m,true,1\nq,,,,,m,,\n"
    )
    assert [(paper["id"], paper["labels"]) for paper in hmltc.read(path)] == [
        ("=p", []),
        ("=p", ["-1"]),
        ("q", []),
    ]


def test_a_field_option_reaches_into_lists_of_objects(write):
    path = write(json.dumps({"id": "1", "title": "T", "mesh": [{"ui": "D1"}, {"ui": "D2"}]}))
    assert hmltc.read(path, fields={"labels": "mesh.ui"}).labels.to_pylist() == [["D1", "D2"]]


def test_annifs_folder(write, tmp_path, monkeypatch):
    write("Moons flex.\nThey warm.", "a.txt")
    write("<http://x.test/1>\tTides\n<http://x.test/2>\tHeat\n", "a.tsv")
    write("Passed over for the .tsv\n", "a.key")
    write("Ice cracks.", "b.txt")
    write("Ice\n\nCracks, deep\n", "b.key")
    write("No subjects yet.", "c.txt")
    expected = [
        ("a", "Moons flex. They warm.", ["<http://x.test/1>", "<http://x.test/2>"]),
        ("b", "Ice cracks.", ["Ice", "Cracks, deep"]),
        ("c", "No subjects yet.", []),
    ]
    for given in (tmp_path, tmp_path / "*.txt"):
        assert [(p["id"], p["abstract"], p["labels"]) for p in hmltc.read(given)] == expected
    monkeypatch.setattr("hmltc.data.readers.annif.DOCUMENTS_PER_PART", 2)
    parts = split_sources(find_sources([tmp_path], ReadOptions()), 1)
    assert [next(read_part(part))["id"].to_pylist() for part in parts] == [["a", "b"], ["c"]]


def test_texts_without_subjects_are_read_when_the_format_is_named(write, tmp_path):
    write("Tides flex small moons and warm them from within.\n", "a.txt")
    with pytest.raises(InputError, match=r"is plain text.* --format annif-folder"):
        hmltc.read(tmp_path)
    assert hmltc.read(tmp_path, format="annif-folder").ids.to_pylist() == ["a"]


def test_a_table_saved_as_txt_and_tsv_is_no_annif_folder(write, tmp_path):
    write("id\ttitle\n1\tTides\n", "a.txt")
    write("id\ttitle\n2\tIce\n", "a.tsv")
    assert hmltc.read(tmp_path).ids.to_pylist() == ["2", "1"]


@pytest.mark.parametrize(
    ("name", "papers", "labelled"),
    [("lens.csv", 100, 100), ("openalex.csv", 9, 9), ("ebsco.ris", 9, 0), ("annif-fulltext", 2, 2)],
)
def test_real_exports(shared, name, papers, labelled):
    path = shared / "formats/more" / name
    counts = hmltc.inspect(path)["counts"]
    assert (counts["papers"], counts["with_labels"]) == (papers, labelled)
    assert (counts["made_id"], counts["rejected"], counts["duplicate"]) == (0, 0, 0)
    assert not any("Copyright of" in paper["abstract"] for paper in hmltc.read(path))
