"""What holds for every tagged and XML format."""

import gzip

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.catalogue_files import records_of
from support.written_formats import PAPERS, WRITERS, as_tuples, written

from hmltc.core.errors import InputError
from hmltc.data.readers import read
from hmltc.data.readers.base import ReadOptions
from hmltc.data.readers.formats import FORMATS, find_sources

seeded = settings(
    derandomize=True, database=None, max_examples=25, deadline=None, suppress_health_check=list(HealthCheck)
)
words = st.lists(
    st.sampled_from(["tide", "Öl", "数", "x<3", "R&D", "$a_{1}$", "a@b", "5%", "it's", "="]), min_size=1
)
phrases = words.map(" ".join)
papers = st.tuples(
    st.from_regex(r"[0-9A-Za-z][0-9A-Za-z./:_-]{0,12}", fullmatch=True),
    phrases.map("On {} now".format),
    phrases.map("{}.".format),
    st.lists(phrases, max_size=3),
)


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(papers=st.lists(papers, min_size=1, max_size=3))
def test_write_then_read_gives_the_same_papers(write, name, papers):
    assert as_tuples(read(write(written(name, papers)))) == papers


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(start=st.integers(0, 700), length=st.integers(0, 30), noise=st.binary(max_size=12))
def test_any_bytes_give_records_or_a_clear_error(write, name, start, length, noise):
    clean = written(name).encode()
    path = write(clean[:start] + noise + clean[start + length :])
    try:
        assert all(record["id"] or record["problem"] for record in records_of(path, format=name))
    except InputError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode("cp1252"),
        lambda text: f"\n\n{text.rstrip()}".encode("utf-8-sig"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_files_as_people_save_them(write, name, encode):
    path = write(encode(written(name)))
    assert find_sources([path], ReadOptions())[0].format == name
    assert as_tuples(read(path)) == PAPERS


@pytest.mark.parametrize("name", WRITERS)
def test_a_wrong_format_is_refused(write, name):
    with pytest.raises(InputError, match=r"has no|is not"):
        read(write("<html><p>Not found</p></html>"), format=name)


@pytest.mark.parametrize(
    ("text", "name", "labels"),
    [
        (written("ris"), "kw", ["a b", "c"]),
        (written("endnote"), "K", ["a b", "c"]),
        (written("bibtex"), "Keywords", ["a b", "c"]),
        (written("marcxml"), "653$a", ["a b", "c"]),
        (written("oai-pmh"), "dc:subject", ["a b", "c"]),
    ],
)
def test_a_field_mapping_overrides_the_table(write, text, name, labels):
    path = write(text)
    (source,) = find_sources([path], ReadOptions(fields={"labels": name}))
    assert FORMATS[source.format].fields(source)["labels"] == name
    assert read(path, fields={"labels": name}).labels[0].as_py() == labels
    with pytest.raises(InputError, match=r"No record .* has 'ZZ'"):
        read(path, fields={"labels": "ZZ"})
    assert read(path, fields={"labels": ""}).labels[0].as_py() == []
