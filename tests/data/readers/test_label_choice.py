"""Which of a record's subjects are labels. The sample records are model-written."""

import pytest
from support.catalogue_files import marc, marcxml

import hmltc
from hmltc.core.errors import InputError
from hmltc.data.readers import stream_sources
from hmltc.data.readers.base import ReadOptions
from hmltc.data.readers.class_labels import with_class_labels
from hmltc.data.readers.formats import find_sources
from hmltc.data.readers.notes import reading_notes
from hmltc.data.taxonomy.labels import LabelResolver

TITLE = "245 10$aTides"
TIDES = "https://d-nb.info/gnd/4020945-3"
WIND = "https://d-nb.info/gnd/4066257-3"
MODS = (
    '<mods xmlns="http://www.loc.gov/mods/v3"><titleInfo><title>Tides</title></titleInfo>'
    '<subject authority="lcsh"><topic>Wind</topic></subject>'
    '<subject authority="gnd"><topic>Tides</topic></subject></mods>'
)


def save(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_a_named_field_must_be_in_one_of_the_files(tmp_path):
    small = save(tmp_path / "1.xml", marcxml(marc("1", TITLE)))
    save(tmp_path / "2.xml", marcxml(marc("2", TITLE, "520 ##$aEbb.", "650 #7$aWind$2gnd")))
    fields = {"labels": "6XX:gnd", "abstract": "520"}
    assert hmltc.read(tmp_path, fields=fields).labels.to_pylist() == [[], ["Wind"]]
    assert not hmltc.inspect(tmp_path)["notes"]
    with pytest.raises(InputError, match="No record of the 2 files has '599'"):
        find_sources([tmp_path], ReadOptions(fields={"abstract": "599"}))
    # As `classify` reads them, which needs no labels.
    assert list(stream_sources(find_sources([small], ReadOptions(fields={"labels": "6XX:gnd"}))))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (marcxml(marc("1", TITLE, "650 #0$aWind", "650 #0$aWind$xResearch", "650 #7$aTides$2gnd")), "6XX"),
        (MODS, "subject"),
    ],
    ids=["marc", "mods"],
)
def test_a_heading_of_another_scheme_is_no_label(tmp_path, content, name):
    topics = save(tmp_path / "topics.tsv", f"<{TIDES}>\tTides\n<{WIND}>\tWind\n")
    resolver = LabelResolver(hmltc.Taxonomy.load(topics))
    file = save(tmp_path / "papers.xml", content)

    def labelled(**fields):
        sources, _ = with_class_labels(find_sources([file], ReadOptions(fields=fields)), resolver)
        known, unknown = resolver.resolve(hmltc.Papers.concat(stream_sources(sources)).labels)
        return set(known[0].as_py()), unknown[0].as_py()[:1], " ".join(reading_notes(sources))

    known, unknown, notes = labelled()
    assert (known, unknown) == ({TIDES}, ["[lcsh] Wind"])
    assert f"--field labels={name}" in notes
    assert labelled(labels=name)[0] == {TIDES, WIND}


def test_the_subjects_that_hmltc_wrote_are_neither_offered_nor_taken(tmp_path):
    lines = ("650 #7$aTides$2gnd", "650 #7$81\\p$aWind$2gnd", "883 0#$81\\p$ahmltc$c0.9")
    file = save(tmp_path / "papers.xml", marcxml(marc("1", TITLE, *lines)))
    assert "+machine" not in " ".join(hmltc.inspect(file)["notes"])
    assert hmltc.read(file, fields={"labels": "650+machine"}).labels.to_pylist() == [["Tides"]]
