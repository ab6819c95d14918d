"""A file is read right, refused by its real name, or comes with notes on what was passed over."""

import io
import json
import re
import shlex
import zipfile

import openpyxl
import pytest

import hmltc
from hmltc.core.errors import InputError
from hmltc.data.readers.base import ReadOptions
from hmltc.data.readers.formats import find_label_tables, find_sources
from hmltc.data.readers.notes import reading_notes

ABSTRACT = "We follow the tides of a small moon for {} days and find that they warm its crust from below."


def table(headings, row):
    return headings + "\n" + "".join(row.format(n=n, abstract=ABSTRACT.format(n)) + "\n" for n in range(4))


def notes_on(path, **options):
    return reading_notes(find_sources([path], ReadOptions(**options)))


def suggested(notes):
    """The --field options in the notes, as a shell would pass them."""
    return {
        shlex.split(option)[0] for note in notes for option in re.findall(r"--field ('.*?'|[a-z]+=\S+)", note)
    }


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (
            table(
                "Accession Number,Title,Résumé,Subject Area,Source title,Year",
                "A{n},Tides {n},{abstract},Geology,J,2020",
            ),
            {"id=Accession Number", "abstract=Résumé", "labels=Subject Area"},
        ),
        (
            table("title,c1,c2,c3", "Tides {n},K-{n},{abstract},Geology; Physics"),
            {"id=c1", "abstract=c2", "labels=c3"},
        ),
        (
            table("id,title,abstract,summary,labels,JEL code", "{n},Tides,,{abstract},Geology,Q54"),
            {"abstract=summary", "labels=JEL code"},
        ),
        (
            table("id,title,Subtitle,abstract,labels", "{n},Tides,A survey,{abstract},x"),
            {"title=title+Subtitle"},
        ),
        (
            json.dumps(
                [{"title": "Tides", "info": {"uuid": "u1", "description": ABSTRACT, "tags": [{"n": "x"}]}}]
            ),
            {"id=info.uuid", "abstract=info.description", "labels=info.tags.n"},
        ),
        (
            f"TY  - JOUR\nTI  - Tides\nN1  - {ABSTRACT}\nUR  - http://x.test/1\nER  -\n",
            {"id=UR", "abstract=N1"},
        ),
        ("@book{k, title={Tides}, abstract={Moons flex.}, mrclass={70F15}}", {"labels=mrclass"}),
    ],
    ids=range(7),
)
def test_each_suggestion_is_made_and_works(write, content, options):
    path = write(content)
    assert suggested(notes_on(path)) == options
    for option in options:
        field, _, name = option.partition("=")
        before = next(iter(hmltc.read(path)))
        after = next(iter(hmltc.read(path, fields={field: name})))
        assert after[field] and after[field] != before[field]
        assert option not in suggested(notes_on(path, fields={field: name}))


def test_a_file_that_is_read_whole_has_no_notes(write):
    headings = "id,title,abstract,labels,doi,Authors,Journal title,Year,Subject count"
    assert notes_on(write(table(headings, "{n},Tides,{abstract},x,10.5555/{n},A Doe,Moons,2020,1"))) == []


def test_what_is_missing_is_said_once_for_files_that_are_alike(write, tmp_path, cli):
    for name in "abc":
        write(
            f"title,abstract\nCafé society {name} in São Paulo,[No abstract available]\n".encode("cp1252"),
            name,
        )
    notes = notes_on(tmp_path)
    assert all(note.startswith(f"{tmp_path / 'a'} and 2 other files: ") for note in notes)
    encoding, ids, abstracts = notes
    assert "windows-1252" in encoding and "--encoding" in encoding
    assert "ids were made from the text" in ids
    assert abstracts.endswith("no paper has an abstract.")
    assert cli("inspect", tmp_path, "--json").json["notes"] == notes
    assert f"Note: {abstracts}" in cli("inspect", tmp_path).out
    assert len(notes_on(tmp_path, encoding="cp1252")) == 2


def test_a_column_that_looks_like_nothing_is_named_if_a_field_is_missing(write):
    [note] = notes_on(write(table("id,title,abstract,Desk", "{n},Tides,{abstract},North")))
    assert "not used: 'Desk'" in note


def test_sheets_that_are_not_read_are_named(write):
    book = openpyxl.Workbook()
    book.active.append(["id", "title", "abstract"])
    book.active.append(["1", "Tides", "Moons flex."])
    book.create_sheet("Older").append(["Kennung", "Titel"])
    book.create_sheet("Drafts").sheet_state = "hidden"
    saved = io.BytesIO()
    book.save(saved)
    older, drafts = notes_on(write(saved.getvalue()))
    assert "'Older' is not read" in older and "'Drafts' is hidden" in drafts


def test_a_list_of_papers_is_not_silently_one_paper(write):
    path = write(json.dumps({"title": "My shelf", "shelf": [{"title": "Tides"}, {"title": "Ice"}]}))
    assert any("read as one paper" in note and "'shelf'" in note for note in notes_on(path))


def archive(member):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as opened:
        opened.writestr(member, "")
    return packed.getvalue()


REFUSED = {
    "--field title=Titel --field abstract=Kurzfassung": "Titel;Kurzfassung\nGezeiten;Monde\n",
    "--field abstract=Content": "Content,Category\nMoons flex.,Geology\n",
    "--field title=bib.title": '{"results": [{"id": "1", "bib": {"title": "Tides"}}]}',
    "is plain text": "<i>Io</i> is warmed by tides, as are some of the other small moons of the outer planets.\n",
    "OpenDocument": archive("content.xml"),
    "Word document": archive("word/document.xml"),
    "zip archive": archive("papers.csv"),
    "Feather": b"ARROW1\0\0\xff\xff\xff\xff" + bytes(40),
    "pickle": b"\x80\x04\x95" + bytes(40),
    "taxonomy (OBO)": "format-version: 1.2\n\n[Term]\nid: X:1\n",
    "RefWorks": "RT Journal Article\nT1 Tides\n",
    "MarcEdit": "=LDR  00000nam\n=245  10$aTides\n",
    "MARC in JSON": '[{"leader": "00000nam", "fields": []}]',
    "Scopus's plain text": "Scopus\nEXPORT DATE: 1 May 2024\n\nDoe A.\nTides\n",
    "YAML": "references:\n- id: doe\n  title: Tides\n",
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_says_what_the_file_is_or_how_to_read_it(write, message):
    with pytest.raises(InputError, match=re.escape(message)):
        hmltc.read(write(REFUSED[message]))


@pytest.mark.parametrize("content", ["id,Rubrik\n1,Geology\n", "Nr,labels\n1,Geology\n"])
def test_a_table_of_labels_is_told_the_headings_that_it_needs(write, content):
    with pytest.raises(InputError, match=r"must have a column named id, and one named labels .* It has: "):
        find_label_tables(write(content))
