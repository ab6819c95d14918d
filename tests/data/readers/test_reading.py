"""Tables and JSON, as systems export them and as people save them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import hmltc
from hmltc.core.errors import InputError, UsageError
from hmltc.data.readers.base import ReadOptions
from hmltc.data.readers.formats import find_sources
from hmltc.data.readers.records import lines_before, read_part, split_sources

FIELDS = ["id", "title", "abstract", "keywords", "labels"]
ROWS = [
    ["007", "Café “society”, again", 'Two\nlines; "quoted"', ["a b", "c"], ["cs", "A > B, C"]],
    ["0704.0010", '"Quoted" start', "n<5 and k>2", [], ["math"]],
]
PAPERS = [dict(zip(FIELDS, row, strict=True)) for row in ROWS]


def table(papers=PAPERS, separator=",", end="\n"):
    out = io.StringIO()
    rows = [[";".join(v) if isinstance(v, list) else v for v in paper.values()] for paper in papers]
    csv.writer(out, delimiter=separator, lineterminator="\r\n").writerows([FIELDS, *rows])
    return out.getvalue().replace("\r\n", end)


def lines(papers=PAPERS):
    return "".join(json.dumps(paper, ensure_ascii=False) + "\n" for paper in papers)


def parquet(papers=PAPERS):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(papers), out)
    return out.getvalue()


def workbook(*sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "input.dat"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def raw(path, size=1 << 30, **options):
    """The records before cleaning, with their lines counted from the start of the file."""
    parts = split_sources(find_sources([path], ReadOptions(**options)), size)
    return [
        record | {"line": record["line"] + before}
        for part, before in zip(parts, lines_before(parts, range(len(parts))), strict=True)
        for batch in read_part(part)
        for record in batch.to_pylist()
    ]


def papers(path, **options):
    empty = dict(zip(FIELDS, ["", "", "", [], []], strict=True))
    return [{field: record[field] or empty[field] for field in FIELDS} for record in raw(path, **options)]


SAVED = {
    "csv": table(),
    "semicolons": table(separator=";"),
    "pipes": table(separator="|"),
    "tabs": table(separator="\t"),
    "excel's hint": "sep=;\n" + table(separator=";"),
    "crlf": table().replace("\n", "\r\n"),
    "cr": table().replace("\n", "\r"),
    "title rows": "My papers, 2024\nAbstract\n,,,,\n" + table(),
    "empty rows": table(end="\n\n,,,,\n"),
    "trailing separator": table(end=",\n"),
    "shouted": table().replace("id,title,abstract", " ID ,TITLE,Abstract"),
    "bom": table().encode("utf-8-sig"),
    "utf-16": table().encode("utf-16"),
    "utf-16 unmarked": table().encode("utf-16-be"),
    "windows": table().encode("cp1252"),
    "jsonl": lines(),
    "jsonl utf-16": lines().encode("utf-16"),
    "array": json.dumps(PAPERS),
    "envelope": json.dumps({"meta": {"count": 2}, "results": PAPERS}, indent=1),
    "titled envelope": json.dumps({"title": "My library", "items": PAPERS}),
    "pages": lines([{"message": {"items": [paper]}} for paper in PAPERS]),
    "joined objects": "".join(json.dumps(paper, indent=2) for paper in PAPERS),
    "gzip": gzip.compress(table().encode()),
    "bzip2": bz2.compress(lines().encode()),
    "xz": lzma.compress(table().encode("utf-16")),
    "zstd": b"".join(pa.compress(line.encode(), "zstd", asbytes=True) for line in lines().splitlines(True)),
    "parquet": parquet(),
    "parquet gzip": gzip.compress(parquet()),
    "xlsx": workbook([["Notes"]], [["My papers"], [], *csv.reader(io.StringIO(table()))]),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_papers(save, form):
    assert papers(save(SAVED[form])) == PAPERS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('PT\tTI\tDE\tID\tUT\nJ\t"Hi"\ta; b\tPLUS\tWOS:1\t\n', ["WOS:1", '"Hi"', "", ["a", "b"], []]),
        (
            "id,Title,Subtitle,Abstract,Keywords,Category\n1,T,S,A,\"['x; y', 'z']\",CCS->A->B\n",
            ["1", "T: S", "A", ["x; y", "z"], ["CCS->A->B"]],
        ),
        (
            "id,dc.title[en],dc.title,dc.subject[en],dc.subject\n9,,T||U,a::42::600||b,c\n",
            ["9", "T", "", ["a", "b", "c"], []],
        ),
        (
            "id,labels\n1,<ccs2012><concept>A &amp; B; C</concept></ccs2012>\n",
            ["1", "", "", [], ["<ccs2012><concept>A &amp; B; C</concept></ccs2012>"]],
        ),
        (
            "id,topics,keywords\n1,<http://x.test/1> <http://x.test/2>,R&amp;D; x\n",
            ["1", "", "", ["R&amp;D", "x"], ["<http://x.test/1>", "<http://x.test/2>"]],
        ),
        ("id,categories\n1,machine learning\n", ["1", "", "", [], ["machine learning"]]),
        (
            '{"id": 704.0010, "title": NaN, "categories": "hep-ph cs.AI"}',
            ["704.0010", "", "", [], ["hep-ph", "cs.AI"]],
        ),
        (
            '{"id": "W1", "abstract_inverted_index": {"a": [2], "A": [0], "b": [1, 10]}, "topics": [{"id": "T1"}]}',
            ["W1", "", "A b a b", [], ["T1"]],
        ),
        (
            '{"status": "ok", "message": {"DOI": "10.1/x", "title": ["T", "U"], "subject": ["S"]}}',
            ["10.1/x", "T", "", [], ["S"]],
        ),
        (
            '{"data": [{"paperId": "ab", "title": "T", "s2FieldsOfStudy": [{"category": "Art"}]}]}',
            ["ab", "T", "", [], ["Art"]],
        ),
        (
            '{"document_id": "d", "text": "A", "metadata": {"title": "T"}, "subjects": [{"uri": "u:1"}]}',
            ["d", "T", "A", [], ["u:1"]],
        ),
    ],
)
def test_layouts(save, content, expected):
    assert papers(save(content)) == [dict(zip(FIELDS, expected, strict=True))]


def test_a_pattern_gives_each_file_once_and_passes_over_empty_folders(tmp_path):
    for name in ("2024", "2025"):
        (tmp_path / name).mkdir()
    (tmp_path / "2024/papers.jsonl").write_text(lines(), encoding="utf-8")
    assert len(hmltc.read(tmp_path / "**")) == len(hmltc.read(tmp_path / "20*")) == len(PAPERS)
    with pytest.raises(InputError, match="no files"):
        hmltc.read(tmp_path / "*5")


def test_a_table_of_labels_may_have_no_rows(save):
    assert papers(save("id\tlabels\n")) == []


def test_a_stray_nul_does_not_make_a_table_binary(save):
    assert papers(save("id,title\n1,A\0B\n"))[0]["title"] == "A\0B"


def test_one_column_keeps_its_commas(save):
    assert [paper["title"] for paper in papers(save("title\nA, b\nC, d\n"))] == ["A, b", "C, d"]


def test_an_accent_far_into_a_windows_file(save):
    path = save(("id,title\n" + "1,Plain\n" * 20_000 + "2,Café\n").encode("cp1252"))
    assert raw(path, 50_000)[-1]["title"] == "Café"
    assert hmltc.inspect(path)["files"][0]["encoding"].startswith("windows-125")


def test_overrides(save):
    path = save("Nr,Имя,Sub,labels\n1,Привет всему миру и всем людям,два,x\n".encode("cp1251"))
    with pytest.raises(InputError, match=r"line 1: not valid utf-8 .* --encoding"):
        raw(path, encoding="utf-8", fields={"title": "Sub"})
    fields = {"id": "nr", "title": "Имя+Sub", "labels": ""}
    [paper] = papers(path, format="csv", encoding="cp1251", fields=fields)
    assert (paper["id"], paper["title"], paper["labels"]) == ("1", "Привет всему миру и всем людям: два", [])
    assert papers(save('{"a": {"b": "T"}}'), fields={"title": "a.b"})[0]["title"] == "T"


@pytest.mark.parametrize("content", [table(), lines(), parquet()], ids=["csv", "jsonl", "parquet"])
def test_a_chosen_column_must_exist(save, content):
    with pytest.raises(InputError, match="Did you mean 'abstract'"):
        raw(save(content), fields={"abstract": "abstrct"})


@pytest.mark.parametrize("options", [{"format": "cvs"}, {"encoding": "hex"}, {"fields": {"titel": "x"}}])
def test_wrong_options(save, options):
    with pytest.raises(UsageError):
        raw(save(table()), **options)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ('id,title,labels\n1,"Open, x\n2,"B",y\n3,C,z\n', "quote"),
        ("id,title,labels\n1,Slipped, comma,\n2,B,y\n3,C,z\n", "4 cells under 3"),
        ("id,title\n1.23457E+11,A\n2,B\n3,C\n", "spreadsheet"),
        ("id,title,deleted\n1,A,perhaps\n2,B,\n3,C,no\n", "neither true nor false"),
        ('\n{"id": "1", "tit\n{"id": "2", "title": "B"}\n{"id": "3", "title": "C"}\n', "not valid JSON"),
        (workbook([["id", "title"], [704.001, "A"], [2, "B"], [3, "C"]]), "spreadsheet"),
        (workbook([["id", "title"], [date(2020, 1, 2), "A"], [2, "B"], [3, "C"]]), "spreadsheet"),
    ],
    ids=range(7),
)
def test_a_bad_record_is_rejected_alone(save, content, problem):
    bad, *good = raw(save(content))
    assert (bad["line"], problem in bad["problem"]) == (2, True)
    assert [(record["id"], record["problem"]) for record in good] == [("2", None), ("3", None)]


def test_stray_quotes_in_tabbed_text_swallow_no_row(save):
    found = papers(save('id\ttitle\n1\t"Open\n2\tPlain\n3\tA disk of 5"\n'))
    assert [paper["title"] for paper in found] == ['"Open', "Plain", 'A disk of 5"']


REFUSED = {
    "is empty": " \n",
    "the PDF is damaged": b"%PDF-1.7\n\x00\xff",
    "a web page": "<!DOCTYPE html><html></html>",
    "a taxonomy (RDF)": "@prefix skos: <http://www.w3.org/2004/02/skos/core#> .",
    "is a taxonomy": "id\tparent\tname\ncs\t\tComputing\n",
    "has no title": '{"id": 1, "headline": "T"}',
    "two columns": "id,title,title\n1,A,B\n",
    "incomplete gzip": gzip.compress(lines().encode())[:-12],
    "damaged Parquet": parquet()[:-9],
    "line 2: not valid JSON": '[{"title": "A"},\n{"title" "B"}]',
    "limit of 200": '{"title": "T", "x": ' + "[" * 200 + "]" * 200 + "}",
    "nested past": '[{"x": ' + "[" * 100_000,
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(save, message):
    with pytest.raises(InputError, match=re.escape(message)):
        hmltc.read(save(REFUSED[message]))


@pytest.mark.parametrize(
    ("start", "filler"),
    [('{"title": "', "x"), ('[{"title": "', "x"), ('id,title\n1,"', "x" * 1023 + "\n")],
    ids=range(3),
)
def test_the_limit_on_a_record(save, start, filler):
    with pytest.raises(InputError, match="16 MB"):
        hmltc.read(save(gzip.compress((start + filler * ((17 << 20) // len(filler))).encode(), 1)))


@pytest.mark.parametrize("filler", [b" ", b"\n"])
def test_the_limit_on_expansion(save, filler):
    bomb = gzip.compress(lines().encode()) + gzip.compress(filler * (1 << 20) + b"\n") * 1000
    with pytest.raises(InputError, match="250 times"):
        hmltc.read(save(bomb))


def test_an_envelope_may_be_larger_than_a_record(save):
    items = [{"id": str(n), "title": "T", "unused": "x" * 100_000} for n in range(180)]
    path = save(json.dumps({"status": "ok", "message": {"total": 180, "items": items, "next": None}}))
    assert [record["id"] for record in raw(path)] == [item["id"] for item in items]


TEXTS = st.text(st.sampled_from(list("ab é漢\"',;|\t\n\\{[")), max_size=12).map(
    lambda text: f"x{text}"
) | st.just('"x')
LISTS = st.lists(st.from_regex(r"[a-z][a-z ,>]{0,4}[a-z]", fullmatch=True), max_size=2)
SOME_PAPERS = st.lists(
    st.tuples(st.from_regex(r"[0-9][0-9./]{0,5}", fullmatch=True), TEXTS, TEXTS, LISTS, LISTS).map(
        lambda row: dict(zip(FIELDS, row, strict=True))
    ),
    min_size=1,
    max_size=5,
)


@given(
    SOME_PAPERS,
    st.sampled_from([table, lambda p: table(p, ";"), lambda p: table(p, "\t"), lines, json.dumps]),
    st.integers(20, 200),
)
def test_write_then_read_in_parts(save, written, write, size):
    path = save(write(written))
    assert papers(path) == written
    assert raw(path, size) == raw(path)


@given(st.text('a,"\n\r', max_size=60), st.integers(1, 20))
def test_parts_of_a_damaged_table_agree_with_the_whole(save, body, size):
    path = save("id,title\n" + body)
    assert raw(path, size) == raw(path)


@pytest.mark.parametrize("content", [table(PAPERS * 9), lines(PAPERS * 9)], ids=["csv", "jsonl"])
def test_large_files_are_split(save, content):
    assert len(split_sources(find_sources([save(content)], ReadOptions()), 200)) > 3


@given(st.sampled_from(sorted(SAVED)), st.integers(0, 400), st.integers(0, 400), st.binary(max_size=30))
@example("csv", 0, 10_000, b"\xff\xfe\x00")
def test_any_bytes_give_papers_or_a_clear_error(save, form, start, length, noise):
    content = SAVED[form].encode() if isinstance(SAVED[form], str) else SAVED[form]
    path = save(content[:start] + noise + content[start + length :])
    try:
        assert all(paper["id"] for paper in hmltc.read(path))
    except InputError as error:
        assert str(path) in str(error)
