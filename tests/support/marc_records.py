"""MARC records as lines, such as `650  0 $a Tides $z Maine`, and the files that hold them."""

import io

import pymarc
from pymarc import Field, Indicators, Subfield

LEADER = "00000nam a2200000 i 4500"


def field(line):
    tag, _, rest = line.partition(" ")
    if tag < "010":
        return Field(tag, data=rest)
    subfields = [Subfield(part[0], part[2:]) for part in rest[2:].split(" $")[1:]]
    return Field(tag, Indicators(rest[0], rest[1]), subfields)


def record(*lines, leader=LEADER):
    return pymarc.Record(fields=[field(line) for line in lines], leader=leader)


def as_lines(record):
    """Without the date of an 883, which is today's."""
    lines = []
    for field in record.fields:
        if field.control_field:
            lines.append(f"{field.tag} {field.data}")
            continue
        subfields = [
            f" ${code} {value}" for code, value in field.subfields if (field.tag, code) != ("883", "d")
        ]
        lines.append(f"{field.tag} {field.indicator1}{field.indicator2}{''.join(subfields)}")
    return lines


def as_xml(record):
    return pymarc.record_to_xml(record, namespace=True).decode()


def write_records(file, records):
    """In the form that the file's name shows."""
    if file.suffix == ".xml":
        file.write_text(f"<collection>{''.join(map(as_xml, records))}</collection>")
    else:
        file.write_bytes(b"".join(record.as_marc() for record in records))
    return file


def read_records(data):
    if data.startswith(b"<"):
        return pymarc.parse_xml_to_array(io.BytesIO(data), strict=True)
    records = list(pymarc.MARCReader(data))
    assert None not in records
    return records
