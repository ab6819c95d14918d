"""Small XML and MARC files for the readers' tests. The sample texts are model-written."""

import pymarc

from hmltc.data.readers.base import Part, ReadOptions
from hmltc.data.readers.formats import find_sources
from hmltc.data.readers.notes import reading_notes
from hmltc.data.readers.records import read_part

BOOK = "00000nam a2200000 i 4500"
ENGLISH_TITLE = "Tides in a narrow bay"
ENGLISH = (
    "We measure the tides of a narrow bay for two years, and find that the wind sets their height in winter."
)
SPANISH_TITLE = "Las mareas de una bahía estrecha"
SPANISH = (
    "Medimos las mareas de una bahía estrecha durante dos años, "
    "y encontramos que el viento determina su altura durante el invierno."
)


def saved(folder, content):
    """Under a name that says nothing of the format."""
    path = folder / "export.dat"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def records_of(path, **options):
    (source,) = find_sources([path], ReadOptions(**options))
    return [record for batch in read_part(Part(source)) for record in batch.to_pylist()]


def notes_on(path):
    return reading_notes(find_sources([path], ReadOptions()))


def oai(body):
    return f'<OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/">\n{body}</OAI-PMH>\n'


def harvest(*payloads):
    records = "".join(
        f"<record><header><identifier>oai:x:{n}</identifier></header><metadata>{payload}</metadata></record>\n"
        for n, payload in enumerate(payloads)
    )
    return oai(f"<ListRecords>{records}</ListRecords>")


def marc(number, *lines, leader=BOOK, agency=None):
    """Each line is a field as MarcEdit shows it, with # for a blank indicator: `650 #0$aTides`."""
    record = pymarc.Record(leader=leader)
    record.add_field(pymarc.Field("001", data=number))
    if agency:
        record.add_field(pymarc.Field("003", data=agency))
    for line in lines:
        indicators = pymarc.Indicators(*line[4:6].replace("#", " "))
        subfields = [pymarc.Subfield(part[0], part[1:]) for part in line[7:].split("$")]
        record.add_field(pymarc.Field(line[:3], indicators, subfields))
    return record


def as_xml(record):
    return pymarc.record_to_xml(record, namespace=True).decode()


def marcxml(*records):
    return "<collection>\n" + "\n".join(map(as_xml, records)) + "</collection>"


def iso2709(*records):
    return b"".join(record.as_marc() for record in records)
