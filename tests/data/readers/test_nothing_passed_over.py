"""Mistakes and oddities that once lost papers, texts or deletions without a word. The samples are model-written."""

import json
from collections import Counter

import pytest
from support.catalogue_files import ENGLISH, ENGLISH_TITLE, SPANISH, harvest, marc, marcxml, oai, records_of

import hmltc
from hmltc.core.errors import InputError
from hmltc.data.readers.base import Part, ReadOptions
from hmltc.data.readers.formats import find_sources
from hmltc.data.readers.notes import reading_notes
from hmltc.data.readers.records import local_identities, read_part, split_sources
from hmltc.data.readers.tally import latest_papers


def lines(*rows):
    return "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)


def notes(path, **options):
    return "\n".join(hmltc.inspect(path, **options)["notes"])


@pytest.mark.parametrize("name", ["is_deleted", "isDeleted", "_deleted", "tombstone"])
def test_other_names_for_a_deletion_are_heeded(write, name):
    for content in (
        lines({"id": "1", name: True}, {"id": "2", "title": "T"}),
        f"EID,Title,{name}\n1,,true\n2,T,\n",
    ):
        assert [record["deleted"] for record in records_of(write(content))] == [True, False]


@pytest.mark.parametrize(
    ("name", "gone", "present"), [("withdrawn", True, False), ("status", "deleted", "active")]
)
def test_what_looks_like_a_deletion_is_named_wherever_it_stands(write, name, gone, present):
    rows = [{"id": str(n), "title": "Tides", name: present} for n in range(300)]
    assert "deletion" not in notes(write(lines(*rows)))
    path = write(lines(*rows, {"id": "1", name: gone}))
    assert f"add --field deleted={name}" in notes(path)
    counts = hmltc.inspect(path, fields={"deleted": name})["counts"]
    assert (counts["papers"], counts["deleted"]) == (300, 1)


def test_a_key_that_is_renamed_late_in_a_file_is_named(write):
    rows = [{"id": str(n), "title": "Tides", "abstract" if n < 250 else "txt": ENGLISH} for n in range(300)]
    assert "have no abstract where the first ones do, but have 'txt'" in notes(write(lines(*rows)))
    sparse = [*rows[:250], {"id": "x", "title": "Tides", "comment": "3 pages"}]
    assert notes(write(lines(*sparse))) == ""


@pytest.mark.parametrize("size", [1 << 20, 200])
@pytest.mark.parametrize("second", ["title,id,abstract", "\ufeffTitle,ID,Summary,Year"])
def test_joined_tables_keep_their_own_headings(write, second, size):
    year = ",2019" * ("Year" in second)
    first = ["id,title,abstract", *(f"a{n},Tides,On water." for n in range(30)), "x,Abstract,Title"]
    content = lines(*first, second, *(f"Tides,b{n},On water.{year}" for n in range(30)), *first[:2])
    parts = split_sources(find_sources([write(content)], ReadOptions()), size)
    records = [record for part in parts for batch in read_part(part) for record in batch.to_pylist()]
    assert [record["id"] for record in records] == [
        *(f"a{n}" for n in range(30)),
        "x",
        *(f"b{n}" for n in range(30)),
        "a0",
    ]
    assert Counter(record["abstract"] for record in records) == {"On water.": 61, "Title": 1}
    assert (len(parts) > 1) == (size == 200)


def test_later_headings_that_lose_a_field_or_run_into_a_row_are_named(write):
    first = lines("id,title,abstract", *(f"{n},Tides,On water." for n in range(250)))
    assert "further down, which name no abstract" in notes(
        write(first + "id,title,Kurztext\nx,Wind,On air.\n")
    )
    with pytest.raises(InputError, match="line 251: a row runs into the headings"):
        hmltc.read(write(first.rstrip() + "abstract,title,id\nOn air.,Wind,x\n"))


@pytest.mark.parametrize(
    "cut", ['{"id": "x", "title": "Ti', 'des", "year": 2019}', '{"id": "x", "keywords": ["a",']
)
def test_json_lines_whose_first_lines_are_cut_lose_only_those(write, cut):
    counts = hmltc.inspect(write(lines(cut, cut, *({"id": n, "title": "Tides"} for n in "abc"))))["counts"]
    assert (counts["papers"], counts["rejected"]) == (3, 2)


def test_paragraphs_are_kept_and_a_translation_is_named(write):
    paragraphs = [
        ENGLISH,
        "Radiative transfer simulations indicate non-equilibrium ionisation: Fe II, Mg II, Si IV dominate.",
        "Cepheid variables provide distance estimates; parallax data constrain period-luminosity relations.",
    ]
    path = write(lines({"id": "1", "title": ENGLISH_TITLE, "abstract": paragraphs}))
    assert (hmltc.read(path).abstracts.to_pylist(), notes(path)) == ([" ".join(paragraphs)], "")
    path = write(lines({"id": "1", "title": ENGLISH_TITLE, "abstract": [SPANISH, ENGLISH]}))
    assert hmltc.read(path).abstracts.to_pylist() == [ENGLISH]
    assert "several languages" in notes(path)


def test_an_id_that_is_made_from_the_text_is_that_of_earlier_releases(write):
    abstract = "Cats carry toxo-\nplasmosis. © 2020 Bay Press. It spreads in winter."
    [paper] = hmltc.read(write(lines({"title": "Cats", "abstract": abstract})))
    assert paper["abstract"] == "Cats carry toxoplasmosis. It spreads in winter."
    assert paper["id"] == "text:fecfedaa3ce82c48db263fcb"


def test_files_are_read_in_the_order_of_their_numbers_and_none_is_skipped(write):
    names = ["_new", "delta-9", "delta-10", "delta-100"]
    files = [write(lines({"id": name, "title": "Tides"}), f"in/{name}.jsonl") for name in names]
    for litter in ("_SUCCESS", "_committed_12", ".part.crc", "_temporary/0/part", "~$delta.xlsx"):
        write("x", f"in/{litter}")
    folder = files[0].parent

    def order(*inputs):
        return [source.file.name.removesuffix(".jsonl") for source in find_sources(inputs, ReadOptions())]

    assert order(folder) == order(folder / "*.jsonl") == order(*sorted(files)) == names
    assert order(files[3], files[1], files[2]) == ["delta-100", "delta-9", "delta-10"]


def test_the_last_record_of_an_id_counts(write):
    rows = [
        {"id": "10.5555/A", "title": "Old"},
        {"id": "b", "title": "Gone"},
        {"id": "10.5555/a", "title": "New"},
    ]
    sources = find_sources([write(lines(*rows, {"id": "b", "deleted": True}))], ReadOptions())
    left_out = Counter()
    assert hmltc.Papers.concat(latest_papers(sources, left_out)).titles.to_pylist() == ["New"]
    assert +left_out == {"duplicate": 2, "deleted": 1}


def page(asked, issued):
    request = f'<request resumptionToken="{asked}"/>' if asked else "<request/>"
    record = "<record><header><identifier>1</identifier></header><metadata><dc/></metadata></record>"
    token = f'<resumptionToken cursor="0">{issued}</resumptionToken>' if issued else "<resumptionToken/>"
    return oai(f"{request}<ListRecords>{record}{token}</ListRecords>")


@pytest.mark.parametrize(
    ("pages", "is_whole"),
    [
        ([("", "")], True),
        ([("", "a")], False),
        ([("", "a&amp;1"), ("a&amp;1", "b"), ("b", "")], True),
        ([("", "a"), ("a", "b")], False),
        ([("", "a"), ("b", "")], False),
        ([("", "a"), ("", "b"), ("", "")], True),
        ([("", "a"), ("a", "a")], False),
        ([("b", "")], False),
        ([("a", "b"), ("b", "")], False),
    ],
)
def test_a_saved_harvest_is_whole_only_with_all_its_pages(write, pages, is_whole):
    files = [write(page(*each), f"harvest/{n}.xml") for n, each in enumerate(pages)]
    sources = find_sources([files[0].parent], ReadOptions())
    assert all(source.is_whole for source in sources) == is_whole
    assert any("resumptionToken" in note for note in reading_notes(sources)) != is_whole


def test_a_last_page_is_known_by_its_cursor(write):
    file = write(page("", "").replace("<resumptionToken/>", '<resumptionToken cursor="500"/>'), "last.xml")
    assert not find_sources([file], ReadOptions())[0].is_whole


def pubmed(method):
    return (
        f'<PubmedArticleSet><PubmedArticle><MedlineCitation IndexingMethod="{method}"><PMID>1</PMID><ArticleTitle>Tides'
        '</ArticleTitle><MeshHeadingList><MeshHeading><DescriptorName UI="D1">Wind</DescriptorName></MeshHeading>'
        "</MeshHeadingList></MedlineCitation></PubmedArticle></PubmedArticleSet>"
    )


def test_headings_that_nobody_checked_are_no_labels(write):
    assert hmltc.read(write(pubmed("Curated"))).labels.to_pylist() == [["Wind"]]
    path = write(pubmed("Automated"))
    assert hmltc.read(path).labels.to_pylist() == [[]]
    assert "--field 'labels=DescriptorName+machine'" in notes(path)
    assert hmltc.read(path, fields={"labels": "DescriptorName@UI+machine"}).labels.to_pylist() == [["D1"]]
    assert not any(
        "labels" in note for note in reading_notes(find_sources([path], ReadOptions()), ["id", "title"])
    )


def test_openalex_gives_its_topics_or_its_keywords(write):
    path = write("id,display_name,topics.id,keywords.display_name\nW7,Tides,T1,Io|Tidal heat\n")
    assert "made from their topics" in notes(path)
    [with_topics], [without] = hmltc.read(path), hmltc.read(path, fields={"labels": ""})
    assert (with_topics["labels"], with_topics["keywords"], without["keywords"]) == (
        ["T1"],
        [],
        ["Io", "Tidal heat"],
    )


def test_what_hmltc_wrote_is_neither_label_nor_evidence(write):
    own = ["245 10$aTides", "082 04$a550", "650 #0$aBays"]
    written = [
        *("082 04$81\\p$a900", "650 #7$82\\p$aWind$2gnd", "653 ##$82\\p$aWind", "651 #7$83\\p$aKiel$2gnd"),
        *("883 0#$81\\p$82\\p$ahmltc 12ab$c0.9", "883 2#$83\\p$ahmltc correction"),
    ]
    before = list(hmltc.read(write(marcxml(marc("1", *own)))))
    assert list(hmltc.read(write(marcxml(marc("1", *own, *written))))) == before


def test_an_export_of_an_index_gives_no_labels_to_its_own_papers(write):
    row = {"id": "1", "topics": [{"id": "cs", "score": 0.9}], "ranking": ["cs"], "model": "12ab"}
    assert hmltc.read(write(lines(row))).labels.to_pylist() == [["cs"]]
    path = write(lines(row | {"title": "Tides"}))
    assert hmltc.read(path).labels.to_pylist() == [[]]
    assert "topics that hmltc gave them" in notes(path) and "could serve" not in notes(path)


def test_labels_come_from_every_subject_field_and_from_chains(write):
    subjects = [
        *("600 10$aRoe, Jane,$d1970-", "610 20$aBay Trust.", "611 20$aTide Congress", "630 00$aOdyssey."),
        *(
            "648 #7$a1900-1999$2fast",
            "650 #7$aRuby$gProgrammiersprache$0(DE-588)1-1$2gnd",
            "655 #7$aMaps.$2lcgft",
        ),
        *(
            "689 00$aRuby$gProgrammiersprache$Ds$0(DE-588)1-1$BGND-1",
            "689 01$Az$aGeschichte 1900",
            "689 0#$5DE-101",
        ),
    ]
    assert hmltc.read(write(marcxml(marc("1", "245 10$aTides", *subjects)))).labels.to_pylist() == [
        [
            *("Roe, Jane, 1970-", "Bay Trust", "Tide Congress", "Odyssey", "1900-1999"),
            *("Ruby (Programmiersprache) <(DE-588)1-1>", "Maps", "Geschichte 1900"),
        ]
    ]


def test_characters_that_marc8_lacks_are_restored(write):
    record = marc("1", "245 10$aTGF-&#x03B2;", "650 #0$aNF-&#x03BA;B").as_marc()
    [paper] = hmltc.read(write(record[:9] + b" " + record[10:]))
    assert (paper["title"], paper["labels"]) == ("TGF-β", ["NF-κB"])


def test_a_control_number_is_unique_only_with_its_agency(write):
    path = write(
        marcxml(*(marc("123", "245 10$aTides", agency=agency) for agency in ("DLC", "OCoLC", "DLC")))
    )
    [records] = read_part(Part(find_sources([path], ReadOptions())[0]))
    assert records["id"].to_pylist() == ["123"] * 3
    assert local_identities(records)["doi"].to_pylist() == ["(DLC)123", "(OCoLC)123", "(DLC)123"]
    assert hmltc.inspect(path)["counts"]["duplicate"] == 1


def test_kohas_number_is_the_id_of_a_record_that_has_no_other(write):
    records = [
        marc(number, "245 10$aTides", last) for number, last in (("", "999 ##$c7$d7"), ("a", "999 ##$c8$d8"))
    ]
    path = write(marcxml(*records, marc("", "245 10$aWind", "999 ##$aQA 76$c1")))
    assert [record["id"][:5] for record in records_of(path)] == ["7", "a", "text:"]
    assert [record["id"][:5] for record in records_of(path, koha_ids=False)] == ["text:", "a", "text:"]
    assert "--field 'id=999$c'" in notes(path)


def test_a_tombstone_without_the_chosen_id_is_no_reject(write):
    tombstone = (
        '<record><header status="deleted"><identifier>oai:x:9</identifier></header></record></ListRecords>'
    )
    path = write(harvest(marcxml(marc("1", "245 10$aTides"))).replace("</ListRecords>", tombstone))
    result = hmltc.inspect(path, fields={"id": "001"})
    assert (result["counts"]["deleted"], result["counts"]["rejected"]) == (1, 0)
    assert any("delete nothing" in note for note in result["notes"])
