"""`export --into`: a library's files in, and its records out."""

import io
import shutil
import subprocess
from collections import Counter

import pytest
from support.indexes import publish_night
from support.marc_records import as_lines, as_xml, read_records, record, write_records

import hmltc
from hmltc.core.errors import InputError, UsageError
from hmltc.data.taxonomy import Taxonomy, Topic

pytestmark = pytest.mark.engine

GND = Taxonomy(
    [
        Topic("gnd:1-1", "Küste"),
        Topic("gnd:2-2", "TGF-β ☃"),
        Topic("gnd:3-3", "Ems", kind="place"),
        Topic("gnd:4-4", "Lessing", kind="person", heading="1$aLessing, G.$d1729-1781"),
    ]
)
DDC = Taxonomy([Topic("551.46", "Oceans"), Topic("530", "Physics")])
COAST = {"gnd:1-1": 0.9}
RIVER = {"gnd:3-3": 0.8}


def book(number, *lines, **options):
    return record(f"001 {number}", f"245 10 $a Book {number}.", *lines, **options)


def export(indexes, records, to="marcxml", **options):
    """The result, and the bytes that were written."""
    result = hmltc.export(indexes, to=to, into=records, out=(sink := io.BytesIO()), **options)
    return result, sink.getvalue()


def subjects(data, key="001"):
    tags = ("082", "600", "650", "651")
    return {
        found[key].value(): [field["a"] for field in found.get_fields(*tags)] for found in read_records(data)
    }


@pytest.fixture
def night(tmp_path):
    def publish(papers, name="gnd", **options):
        publish_night(tmp_path / name, papers, **{"taxonomy": GND, **options})
        return tmp_path / name

    return publish


@pytest.mark.parametrize(("form", "to"), [("mrc", "marc"), ("xml", "marcxml")])
def test_three_nights_change_hmltcs_fields_and_nothing_else(form, to, night, tmp_path):
    books = [book(1, "650  0 $a Coasts."), book(2), book(3), book(4), book("never classified")]
    dump = write_records(tmp_path / f"dump.{form}", books)
    original = export(night({"1": {}}), dump, to)[1]
    index = night({"1": COAST, "2": COAST, "3": COAST, "4": {}})
    result, first = export(index, dump, to)
    assert subjects(first) == {
        "1": ["Coasts.", "Küste"],
        "2": ["Küste"],
        "3": ["Küste"],
        "4": [],
        "never classified": [],
    }
    assert (result["papers"], result["headings_added"], result["records"]["changed"]) == (4, 3, 3)
    assert list(subjects(export(index, dump, to, changed=True)[1])) == ["1", "2", "3"]
    dump.write_bytes(first)
    assert export(index, dump, to)[1] == first

    night({"1": COAST, "2": COAST, "4": {}}, corrections={"2": ["gnd:3-3"]})
    result, changes = export(index, dump, to, changed=True)
    assert subjects(changes) == {"2": ["Ems"], "3": []}
    assert (result["headings_added"], result["headings_removed"], result["removed"]) == (1, 2, 1)
    dump.write_bytes(export(index, dump, to)[1])
    assert export(night({"1": {}, "2": {}, "4": {}}), dump, to)[1] == original


def test_a_paper_with_no_record_is_counted_and_stays_due(night, tmp_path, out):
    def changes(*numbers):
        dump = write_records(tmp_path / "dump.mrc", map(book, numbers))
        result = hmltc.export(index, to="marc", into=dump, out=out, changed=True)
        return list(subjects(out.read_bytes())), result["records"]["missing"]

    index = night({"1": COAST, "2": COAST, "3": COAST})
    assert changes(1) == (["1"], 2)
    out.unlink()
    night({"1": COAST, "2": COAST, "3": COAST})
    assert changes(1, 2) == changes(1, 2) == (["2"], 1)  # The first of these was not loaded.
    out.unlink()
    assert changes(1, 2, 3) == (["3"], 0)
    out.unlink()
    assert changes(1, 2, 3) == ([], 0)


def test_a_change_is_sent_even_if_the_dump_is_older_than_the_last_load(night, tmp_path, caplog):
    dump = write_records(tmp_path / "dump.mrc", [book(1)])
    export(night({"1": COAST}), dump, changed=True)
    assert "older than the last export" not in caplog.text
    assert subjects(export(night({"1": {}}), dump, changed=True)[1]) == {"1": []}
    assert "older than the last export" in caplog.text


def test_several_indexes_go_into_one_pass_or_into_passes_of_their_own(night, tmp_path):
    dump = write_records(tmp_path / "dump.xml", [book(1), book(2)])
    gnd = night({"1": COAST, "2": RIVER})
    ddc = night({"1": {"551.46": 1}, "2": {"530": 1}}, "ddc", taxonomy=DDC, model="m2")
    together = export([gnd, ddc], dump, scheme="ddc", changed=True)[1]
    assert subjects(together) == {"1": ["551.46", "Küste"], "2": ["530", "Ems"]}
    night({"1": COAST, "2": COAST})
    assert subjects(export([gnd, ddc], dump, scheme="ddc", changed=True)[1]) == {"2": ["530", "Küste"]}
    dump.write_bytes(together)
    assert subjects(export(gnd, dump)[1]) == {"1": ["551.46", "Küste"], "2": ["530", "Küste"]}


def test_two_indexes_may_know_the_records_by_different_fields(night, tmp_path):
    dump = write_records(tmp_path / "dump.mrc", [book(2, "999    $c 1"), book(5, "999    $c 2")])
    ddc = night({"2": {"530": 1}}, "ddc", taxonomy=DDC, model="m2", fields={"id": "999$c"})
    assert subjects(export([night({"2": COAST}), ddc], dump, scheme="ddc")[1]) == {
        "2": ["Küste"],
        "5": ["530"],
    }


def test_two_koha_records_with_one_control_number_get_no_subject(night, tmp_path, caplog):
    books = [book(number, f"999    $c {koha}") for koha, number in enumerate([1, 1, 2, 3, 3])]
    result, data = export(night({"1": COAST, "2": COAST}), write_records(tmp_path / "dump.mrc", books))
    assert subjects(data, key="999") == {"2": ["Küste"], "3": [], "4": []}
    assert (result["papers"], "id=999$c" in caplog.text) == (1, True)


def test_skip_indexed(night, tmp_path, cli, out):
    dump = write_records(tmp_path / "dump.mrc", [book(1, "650  7 $a Ufer $2 gnd"), book(2)])
    index = night({"1": COAST, "2": COAST}, familiar={"1": False})
    outcome = cli(
        "export", index, "--to", "marc", "--into", dump, "--skip-indexed", "--changed", "--out", out
    )
    assert subjects(out.read_bytes()) == {"2": ["Küste"]}
    assert "1 record that people have indexed" in outcome.out and "cannot judge" not in outcome.out


def test_of_a_harvest_only_the_last_state_of_each_living_record_is_written(night, tmp_path):
    def response(name, *entries):
        records = "".join(
            f"<record><header><identifier>{id_}</identifier></header><metadata>{as_xml(found)}</metadata></record>"
            if found
            else f'<record><header status="deleted"><identifier>{id_}</identifier></header></record>'
            for id_, found in entries
        )
        xml = f'<OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/"><ListRecords>{records}</ListRecords></OAI-PMH>'
        (tmp_path / name).write_text(xml)
        return tmp_path / name

    deleted = book(3, leader="00000dam a2200000 i 4500")
    first = response("a.xml", ("oai:x:a", book(1)), ("oai:x:b", book(2)), ("oai:x:c", deleted))
    second = response("b.xml", ("oai:x:a", book(1, "650  0 $a Edited")), ("oai:x:b", None))
    index = night(dict.fromkeys(["oai:x:a", "oai:x:b", "oai:x:c"], COAST))
    result, data = export(index, [first, second])
    assert subjects(data) == {"1": ["Edited", "Küste"]}
    assert [result["records"][name] for name in ("deleted", "superseded", "missing")] == [2, 2, 0]
    with pytest.raises(InputError, match="--field id=001"):
        export(index, write_records(tmp_path / "plain.xml", [book(1)]))


def test_a_holdings_record_with_a_papers_number_is_passed_on_untouched(night, tmp_path):
    holdings = record("001 1", "852    $b Stacks", leader="00000nx  a2200000   4500")
    dump = write_records(tmp_path / "dump.mrc", [book(1), holdings])
    assert export(night({"1": COAST}), dump, "marc")[1].endswith(holdings.as_marc())


def test_records_are_matched_on_the_field_that_the_ids_were_read_from(tmp_path, sample_rows, stored_model):
    def papers(*keys):
        texts = [
            sample_rows[0],
            next(row for row in sample_rows if row["labels"] != sample_rows[0]["labels"]),
        ]
        return [
            record(*key, f"245 10 $a {text['title']}", f"520    $a {text['abstract']}")
            for key, text in zip(keys, texts, strict=True)
        ]

    def headings(name, records, **options):
        dump = write_records(tmp_path / f"{name}.mrc", records)
        hmltc.classify(stored_model, dump, out=tmp_path / name, **options)
        merged = read_records(export(tmp_path / name, dump, include_unfamiliar=True)[1])
        return [[field["a"] for field in found.get_fields("650")] for found in merged]

    expected = headings("plain", papers(["001 1"], ["001 2"]))
    assert all(expected) and expected[0] != expected[1]
    assert headings("agencies", papers(["001 123", "003 DLC"], ["001 123", "003 OCoLC"])) == expected
    dump = write_records(tmp_path / "mixed.mrc", papers(["001 123", "003 DLC"], ["001 123"]))
    merged = read_records(export(tmp_path / "agencies", dump, include_unfamiliar=True)[1])
    assert [[field["a"] for field in found.get_fields("650")] for found in merged] == [expected[0], []]
    koha = papers(["001 2", "999    $c 1"], ["001 1", "999    $c 2"])
    assert headings("koha", koha, fields={"id": "999$c"}) == expected
    hmltc.export(tmp_path / "agencies", to="marc", partial=True, out=(sink := io.BytesIO()))
    keys = {tuple(as_lines(found)[:2]) for found in read_records(sink.getvalue())}
    assert keys == {("001 123", "003 DLC"), ("001 123", "003 OCoLC")}


def test_a_record_that_would_be_too_long_is_never_cut(night, tmp_path, caplog):
    notes = [f"500    $a {'x' * 9065}"] * 11
    dump = write_records(tmp_path / "dump.mrc", [book(1, *notes), book(2)])
    index = night({"1": COAST, "2": COAST})
    for expected in (["2"], []):
        result, data = export(index, dump, "marc", changed=True)
        assert (list(subjects(data)), result["left_out"]) == (expected, 1)
    assert "record 1: it would have over 99,999 bytes" in caplog.text
    assert subjects(export(index, dump, "marcxml")[1])["1"] == ["Küste"]


def test_a_marc8_record_stays_marc8_and_keeps_its_bytes(night, tmp_path):
    title = b"\x88Die \x89K\xe8uste"
    data = book(1, f"246 30 $a {'x' * len(title)}").as_marc().replace(b"x" * len(title), title)
    (dump := tmp_path / "dump.mrc").write_bytes(data[:9] + b" " + data[10:])
    index = night({"1": COAST | {"gnd:2-2": 0.8}})
    binary = export(index, dump, "marc")[1]
    assert binary[9:10] == b" " and title in binary
    assert subjects(binary) == {"1": ["Küste", "TGF-β &#x2603;"]}
    dump.write_bytes(binary)
    assert export(index, dump, "marc")[1] == binary
    (converted,) = read_records(export(index, dump, "marcxml")[1])
    assert (converted.leader[9], converted["246"]["a"]) == ("a", "\x98Die \x9cKüste")
    assert [field["a"] for field in converted.get_fields("650")] == ["Küste", "TGF-β ☃"]


def test_a_damaged_record_costs_only_itself(night, tmp_path, caplog):
    (dump := tmp_path / "dump.mrc").write_bytes(book(1).as_marc().replace(b"Book", b"Bo") + book(2).as_marc())
    result, data = export(night({"1": COAST, "2": COAST}), dump, "marc")
    assert (subjects(data), result["left_out"], result["records"]["missing"]) == ({"2": ["Küste"]}, 1, 1)
    assert "record 1" in caplog.text


def test_the_records_are_never_overwritten_and_must_be_marc(night, tmp_path, sample):
    index = night({"1": COAST})
    dump = write_records(tmp_path / "dump.mrc", [book(1)])
    copy = shutil.copy(dump, tmp_path / "copy.mrc")
    for out, message in [(dump, "among the records"), (copy, "not an earlier export")]:
        with pytest.raises(UsageError, match=message):
            hmltc.export(index, to="marc", into=dump, out=out)
    with pytest.raises(InputError, match="is not MARC"):
        export(index, sample / "papers.jsonl")


LINT = """
use MARC::File::USMARC; use MARC::Lint; binmode STDOUT, ':utf8';
my ($file, $lint) = (MARC::File::USMARC->in($ARGV[0]), MARC::Lint->new);
while (my $record = $file->next) { $lint->check_record($record); print "$_\\n" for $record->warnings, $lint->warnings }
"""


def _complaints(file):
    """Of yaz-marcdump, and of MARC::Lint on the records as yaz reads them."""
    form = "marcxml" if file.read_bytes().startswith(b"<") else "marc"
    dumped = subprocess.run(["yaz-marcdump", "-i", form, "-o", "marc", file], capture_output=True, check=True)
    checked = subprocess.run(["yaz-marcdump", "-i", form, "-n", file], capture_output=True, check=True)
    (binary := file.with_suffix(".yaz")).write_bytes(dumped.stdout)
    linted = subprocess.run(["perl", "-e", LINT, binary], capture_output=True, check=True)
    return Counter((checked.stdout + checked.stderr + linted.stdout).splitlines()), dumped.stdout.count(
        b"\x1d"
    )


@pytest.mark.skipif(
    not (shutil.which("yaz-marcdump") and shutil.which("marclint")), reason="no yaz or MARC::Lint"
)
@pytest.mark.parametrize("name", ["made up", "folio-61print.mrc", "hbz-alma-990054301770206441.xml"])
def test_other_programs_have_no_complaint_that_the_input_did_not_have(name, night, tmp_path, request):
    if name == "made up":
        dump = write_records(tmp_path / "dump.mrc", [book(1, "650 99 $a A complaint"), book(2)])
    else:
        dump = tmp_path / name
        shutil.copyfile(request.getfixturevalue("shared") / "formats/library" / name, dump)
    ids = [paper["id"] for paper in hmltc.read(dump)]
    gnd = night({id_: dict.fromkeys(GND.ids, 0.9) for id_ in ids}, corrections={ids[-1]: ["gnd:1-1"]})
    ddc = night({id_: {"530": 1} for id_ in ids}, "ddc", taxonomy=DDC, model="m2")
    before = _complaints(dump)
    assert before[0]
    for to in ("marc", "marcxml"):
        result, data = export([gnd, ddc], dump, to, scheme=["gnd", "ddc/23"], agency="DE-89")
        assert result["records"]["changed"] == len(ids)
        (merged := tmp_path / f"merged.{to}").write_bytes(data)
        complaints, records = _complaints(merged)
        assert (complaints - before[0], records) == (Counter(), before[1])
        assert export([gnd, ddc], merged, to, scheme=["gnd", "ddc/23"], agency="DE-89")[1] == data
