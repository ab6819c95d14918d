"""BibTeX and the tagged formats. The sample records are model-written."""

import csv

import pytest
from support.catalogue_files import records_of
from support.written_formats import TAGGED, as_tuples, written

from hmltc.data.readers import read


def outline(path):
    return [r["line"] if r["problem"] else r["id"] for r in records_of(path)]


@pytest.mark.parametrize("name", TAGGED)
def test_a_cut_file_never_passes_as_complete(write, name):
    text = written(name)
    path = write(text[: text.rindex("bays")])
    outcomes = [r["id"] or "cut short" in r["problem"] for r in records_of(path)]
    assert outcomes == ["0704.0000", "0704.0010", True]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.\nTY  - JOUR\nID  - a\nER  -\nNL  - J\nLink: x\n2.\nTY  - JOUR\nID  - b\nER  -", ["a", "b"]),
        ("TY  - JOUR\nID  - a\n\nTY  - JOUR\nID  - b\nER  -\nID  - c\nER  -\nTY", [1, "b", 7, 9]),
        ("TY - JOUR\nID - a\nER -\nty  - JOUR\nid  - b\ner  -", ["a", "b"]),
        ("TY \xa0- JOUR\nID  – a\nER  -\nTY  – JOUR\nID\xa0\xa0- b\nER  –", ["a", "b"]),
        ("@misc{a,\x1b[32m title={x}}\n@misc{b, title={y}}", [1, "b"]),
        ("@misc{" + "k" * 501 + ", title={x}}\n@misc{b, title={y}}", [1, "b"]),
        ("FN Clarivate\nPT J\nUT a\nER\n", ["a", 5]),
        ("FN Clarivate\nPT J\nUT a\nER\nEF\n\ufeffFN Clarivate\nPT J\nUT b\nER\nEF", ["a", "b"]),
        ("PMID- 1\nTI  - A\n\nTI  - B\n\nPMID- 3\nTI  - C\n", [1, "3"]),
        ("@misc{a, title={x}\n@misc{b, title={y}}\n@misc{c, title={z}}, note={n}}", [1, "b", 3]),
        ("@misc{a,title=x} @misc(b,title=y)\n% @misc{c,title=z}\nmisc{d,\n title={w}}\n@mi", ["a", "b", 4]),
        ('@comment{x {y}}\n@preamble{"p"}\n@misc{a, note={see\n@misc{b, title={y}}\n}}', ["a"]),
        (
            "@misc{a, file={C:\\dir\\}}\n@misc{b, title={x \\{ y}}\n@misc{O'Neil 2020, title=z}",
            ["a", "b", "O'Neil 2020"],
        ),
    ],
)
def test_a_bad_record_costs_only_itself_and_names_its_line(write, text, expected):
    assert outline(write(text)) == expected


def test_bibtex_values(write):
    text = r"""@String{dna = "{DNA}"}
    @book{k, Title = dna # " in {"}G{\"o}del's{"} $x~^{2}$ \emph{and}~\frac{a}{b}", keywords = {{A}, b; c}}"""
    assert as_tuples(read(write(text))) == [
        ("k", r"""DNA in "Gödel's" $x~^{2}$ and \frac{a}{b}""", "", ["A, b", "c"])
    ]


def test_bibtex_macros_cannot_grow_without_end(write):
    doubling = "".join(f"@string{{m{n + 1} = m{n} # m{n}}}\n" for n in range(60))
    records = records_of(write('@string{m0 = "xx"}\n' + doubling + "@misc{a, title={x}}"))
    assert "16 MB" in records[0]["problem"] and records[-1]["id"] == "a"


@pytest.mark.parametrize("name", ["ris", "bibtex"])
def test_a_tagged_record_over_the_limit_is_rejected(write, name):
    text = written(name).replace("Étude 1", ("x" * 2**20 + "\n") * 17)
    assert [r["id"] or "16 MB" in r["problem"] for r in records_of(write(text))] == [
        "0704.0000",
        True,
        "0704.0020",
    ]


def test_medline_headings_lose_their_qualifiers(write):
    text = "PMID- 1\nTI  - T\nMH  - Stroke/*surgery\nMH  - *Aged, 80 and\n      over\n"
    assert read(write(text)).labels.to_pylist() == [["Stroke", "Aged, 80 and over"]]


def test_real_exports(shared):
    kinds = ("wos-plain", "acm-bibtex", "-ris", "medline-nbib")
    with (shared / "formats/MANIFEST.tsv").open(encoding="utf-8") as manifest:
        rows = [
            r
            for r in csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE)
            if r["format"].endswith(kinds)
        ]
    assert len(rows) == 5
    for row in rows:
        path = shared / "formats" / row["file"]
        records, papers = records_of(path), list(read(path))
        assert not any(record["problem"] for record in records), path
        assert not any(record["deleted"] for record in records), path
        assert len({paper["id"] for paper in papers}) == int(row["records"]), path
        abstracts = int(row["records_with_abstract"])
        assert sum(bool(paper["abstract"]) for paper in papers) == abstracts, path
        assert (papers[0]["title"], " | ".join(papers[0]["keywords"])) == (
            row["first_title"],
            row["first_keywords"],
        )
