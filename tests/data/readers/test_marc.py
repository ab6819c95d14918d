"""MARC as papers. The sample records are model-written."""

import gzip

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.catalogue_files import as_xml, harvest, iso2709, marc, marcxml, notes_on, records_of, saved

from hmltc import Taxonomy
from hmltc.core.errors import InputError
from hmltc.data.readers import read
from hmltc.data.taxonomy.labels import LabelResolver

FORMS = {"marcxml": marcxml, "binary": iso2709, "oai": lambda *records: harvest(*map(as_xml, records))}
TITLE = "245 10$aTides"
SUBJECTS = (
    "650 #0$aTides$zMaine$xHistory.",
    "650 12$aOceans and Seas.$0(DNLM)D009792",
    "650 #7$aGezeiten$0(DE-588)4020945-3$0(uri)https://example.org/tides$2gnd",
    "650 #7$81\\p$aWind$2gnd",
    "651 #0$aMaine.",
    "084 ##$a86A05$2msc",
    "883 0#$81\\p$aaepgnd$c0.9",
)
GEZEITEN = "Gezeiten <(DE-588)4020945-3> <https://example.org/tides>"
THREE = [marc(f"n {n}", f"245 10$aTides {n}", "520 3#$aCafé talk.").as_marc() for n in range(3)]


@pytest.fixture(params=FORMS)
def paper(request, tmp_path):
    def paper(*lines, **fields):
        return records_of(saved(tmp_path, FORMS[request.param](marc("1", *lines))), fields=fields)[0]

    return paper


@pytest.mark.parametrize(
    ("lines", "title"),
    [
        (["245 10$aTides :$ba primer /$cA. Writer."], "Tides : a primer"),
        (["245 10$aTides.$nPart 2,$pBays."], "Tides. Part 2, Bays"),
        (["245 10$aTides of the U.S."], "Tides of the U.S."),
        (["245 10$aAnd then ..."], "And then ..."),
        (["245 10$a\x98Die\x9c Gezeiten"], "Die Gezeiten"),
        (["245 10$a<<Die>> Gezeiten"], "Die Gezeiten"),
        (["245 10$aWhen h<<L and L>>1"], "When h<<L and L>>1"),
        (["245 10$6880-01$a<>.", "880 10$6245-01/(N$aПриливы /$cА. Автор."], "Приливы"),
        (["880 10$6245-00$aПриливы"], "Приливы"),
        (["245 10$6880-01$aPrilivy", "880 10$6245-01$aПриливы", "520 ##$aOn tides."], "Prilivy"),
        (["245 10$6880-01$aPrilivy", "880 10$6245-01$aПриливы", "880 ##$6520-00$aО море."], "Приливы"),
    ],
)
def test_titles(paper, lines, title):
    assert paper(*lines)["title"] == title


def test_the_original_script_can_be_asked_for(paper):
    lines = ("245 10$6880-01$aPrilivy", "880 10$6245-01$aПриливы")
    assert paper(*lines, title="880-245$abnp")["title"] == "Приливы"


def test_content_advice_is_no_abstract(paper):
    assert paper(TITLE, "520 4#$aShows a wreck.", "520 3#$aOne.$bTwo.")["abstract"] == "One. Two."
    assert paper(TITLE, "520 4#$aShows a wreck.")["abstract"] is None


@pytest.mark.parametrize(
    ("fields", "labels"),
    [
        ({}, ["Tides -- Maine -- History", "Oceans and Seas <(DNLM)D009792>", GEZEITEN, "Maine"]),
        ({"labels": "650$a"}, ["Tides", "Oceans and Seas", "Gezeiten"]),
        ({"labels": "650$ax:lcsh"}, ["Tides -- History"]),
        ({"labels": "650:gnd"}, [GEZEITEN]),
        ({"labels": "650$2=gnd"}, [GEZEITEN]),
        ({"labels": "650:gnd+machine"}, [GEZEITEN, "Wind"]),
        ({"labels": "650$0:2"}, ["(DNLM)D009792"]),
        ({"labels": "6XX:0"}, ["Tides -- Maine -- History", "Maine"]),
        ({"labels": "084,651$a"}, ["Maine", "86A05"]),
    ],
)
def test_subjects(paper, fields, labels):
    assert paper(TITLE, *SUBJECTS, **fields)["labels"] == labels


@pytest.mark.parametrize(
    ("link", "provenance", "is_label"),
    [
        ("1\\p", "883 1#$81\\p", False),
        ("2.1\\p", "883 0#$81\\p$82\\p", False),
        ("1\\p", "883 ##$81\\p$aa classifier", False),
        ("1\\p", "883 2#$81\\p$acataloguer", True),
        ("11\\p", "883 0#$81\\p", True),
        ("1.1\\x", "883 0#$81\\p", True),
    ],
)
def test_only_a_machine_made_subject_is_left_out(paper, link, provenance, is_label):
    assert bool(paper(TITLE, f"650 #0$8{link}$aWind", provenance)["labels"]) == is_label


@pytest.mark.parametrize("form", FORMS.values())
def test_other_kinds_of_record_are_named(tmp_path, form):
    authority = marc("a", "150 ##$aTides", leader="00000nz  a2200000n  4500")
    with pytest.raises(InputError, match=r"a taxonomy \(MARC authority records\).*--taxonomy"):
        read(saved(tmp_path, form(authority)))

    holdings = marc("h", "852 ##$aShelf", leader="00000nx  a2200000   4500")
    unimarc = marc("u", "200 1#$aLes marées", "330 ##$aUn essai.")
    path = saved(tmp_path, form(marc("1", TITLE), holdings, unimarc))
    problems = [record["problem"] for record in records_of(path)]
    assert problems[0] is None
    assert "holdings" in problems[1]
    assert "UNIMARC" in problems[2]
    assert records_of(path, fields={"title": "200$ae"})[2]["title"] == "Les marées"


def with_title_bytes(title, flag):
    data = marc("1", "245 10$a" + "x" * len(title)).as_marc().replace(b"x" * len(title), title)
    return data[:9] + flag + data[10:]


@pytest.mark.parametrize(
    ("title", "flag", "encoding", "expected"),
    [
        (b"Mar\xe2ees, H\x1bb2\x1bsO", b" ", None, "Marées, H₂O"),  # MARC-8
        ("Marées".encode(), b" ", None, "Marées"),
        ("Marées".encode("latin-1"), b"a", "latin-1", "Marées"),
        ("Приливы".encode("cp1251"), b" ", "cp1251", "Приливы"),
    ],
)
def test_encodings(tmp_path, title, flag, encoding, expected):
    path = saved(tmp_path, with_title_bytes(title, flag))
    assert records_of(path, encoding=encoding)[0]["title"] == expected


@pytest.mark.parametrize(
    "content",
    [b"".join(THREE), b"\r\n".join(THREE) + b"\r\n\x1a", gzip.compress(b"".join(THREE), mtime=0)],
    ids=["plain", "line ends", "gzip"],
)
def test_binary_files_as_systems_write_them(tmp_path, content):
    papers = [(r["id"], r["title"], r["abstract"]) for r in records_of(saved(tmp_path, content))]
    assert papers == [(f"n {n}", f"Tides {n}", "Café talk.") for n in range(3)]


@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize(
    ("damage", "problem", "keeps_id"),
    [
        (lambda data: b"00x99" + data[5:], "its leader says", True),
        (lambda data: data.replace(b"Caf", b"Caf and more"), "its leader says", False),
        (lambda data: data.replace("é".encode(), b"\xe9 "), "not valid UTF-8", True),
        (lambda data: data[:42] + b"9" + data[43:], "directory", True),
        (lambda data: data[:30] + b"9" + data[31:], "directory", False),
        (lambda data: data[:-8], "cut short", False),
    ],
)
def test_a_damaged_record_costs_only_itself(tmp_path, position, damage, problem, keeps_id):
    content = b"".join(damage(data) if n == position else data for n, data in enumerate(THREE))
    records = records_of(saved(tmp_path, content))
    damaged = records.pop(position)
    assert problem in damaged["problem"]
    assert damaged["line"] == position + 1
    assert damaged["id"] == (f"n {position}" if keeps_id else None)
    assert [record["title"] for record in records] == [f"Tides {n}" for n in range(3) if n != position]


@settings(
    derandomize=True, database=None, max_examples=150, suppress_health_check=list(HealthCheck), deadline=None
)
@given(start=st.integers(0, 290), length=st.integers(0, 150))
def test_lost_bytes_never_lose_a_paper_in_silence(tmp_path, start, length):
    clean = b"".join(THREE)
    if 0 <= len(THREE[0]) - length <= 1 or start + length >= len(clean):
        return  # What is left may be whole records.
    records = records_of(saved(tmp_path, clean[:start] + clean[start + length :]), format="marc")
    ids = {record["id"] for record in records}
    assert None in ids or ids == {"n 0", "n 1", "n 2"}


def test_text_is_not_called_damaged_marc(tmp_path):
    with pytest.raises(InputError, match="is not binary MARC"):
        read(saved(tmp_path, "id,title\n1,Tides\n"), format="marc")


@pytest.mark.parametrize("form", FORMS.values())
def test_the_summary_says_what_was_passed_over(tmp_path, form):
    record = marc("1", "245 10$6880-01$aPrilivy", "880 10$6245-01$aПриливы", "520 4#$aA wreck.", *SUBJECTS)
    notes = "\n".join(notes_on(saved(tmp_path, form(record))))
    for option in ("689+machine", "labels=6XX:gnd", "abstract=520", "title=880-245", "labels=084$a"):
        assert option in notes
    assert notes_on(saved(tmp_path, form(marc("1", TITLE, "520 ##$aOn water.", SUBJECTS[0])))) == []


def test_a_subject_is_matched_by_its_identifier_before_its_name(tmp_path):
    (tmp_path / "topics.csv").write_text("id,name\ngnd:4020945-3,Tides\nw,Wind\nr,Rain\n")
    resolver = LabelResolver(Taxonomy.load(tmp_path / "topics.csv"))
    record = marc("1", TITLE, "650 #7$aRain$0(DE-588)4020945-3$2gnd", "650 #0$aWind$xHistory.$0(DLC)sh 1")
    known, unknown = resolver.resolve(read(saved(tmp_path, iso2709(record))).labels)
    assert known.to_pylist() == [["gnd:4020945-3", "w"]]
    assert unknown.to_pylist() == [[]]


def test_marc8_is_named_in_the_summary(tmp_path):
    assert "MARC-8. If" in notes_on(saved(tmp_path, with_title_bytes(b"Mar\xe2ees", b" ")))[-1]


def test_records_in_a_wrapper_of_a_library_system(tmp_path):
    text = f"<bibs><bib><mms_id>9</mms_id>{as_xml(marc('1', TITLE))}</bib></bibs>"
    assert [paper["title"] for paper in read(saved(tmp_path, text))] == ["Tides"]
