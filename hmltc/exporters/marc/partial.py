"""Partial records, which hold only a paper's id and its subjects, for a system that can merge them."""

from dataclasses import replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc
from pymarc import Field, Indicators, Record, Subfield

from hmltc.core.errors import InputError
from hmltc.data.files.marc_codes import ID_FIELDS
from hmltc.exporters.base import Exporter, Names
from hmltc.exporters.ids import MADE_UP, IdRule
from hmltc.exporters.marc.merge import PARTIAL_LEADER, PaperSubjects, merge
from hmltc.exporters.marc.records import OAI_HEADER, IdField
from hmltc.exporters.marc.subjects import SubjectCoder
from hmltc.exporters.marc.writing import (
    XML_HEAD,
    XML_TAIL,
    RecordWriter,
    SourceRecord,
    UnwritableRecord,
    as_iso2709,
    as_marcxml,
)
from hmltc.exporters.options import ExportOptions
from hmltc.exporters.rows import Rows
from hmltc.exporters.target import starts_with
from hmltc.index.index_versions import Version

WRITERS: dict[str, RecordWriter] = {"marcxml": as_marcxml, "marc": as_iso2709}

# An id that was altered to fit could match the wrong record.
_IDS = IdRule(
    "A partial record is matched by its control number. Classify with --field id=001, or with the field that "
    "your system matches on, or merge into the records themselves with --into.",
    never=rf"{MADE_UP}|^oai:|[\x00-\x1f\x{{fffe}}\x{{ffff}}]",
)
# Release 0.2.0 wrote no comment, and only partial records.
_EARLIER_XML = (
    rf"<\?xml[^>]*>\n(<!-- Exported by hmltc|<collection[^>]*>\n(</|<record>\n  <leader>{PARTIAL_LEADER}))"
)


def coder_for(version: Version, options: ExportOptions) -> SubjectCoder:
    return SubjectCoder(version.taxonomy, options.scheme, options.uri_prefix, options.agency, warns=True)


def date_of(version: Version) -> str:
    return f"{datetime.fromisoformat(version.manifest['created']):%Y%m%d}"


class _PartialRecords:
    """Renders the batches of one export, which share their coded topics."""

    def __init__(self, write: RecordWriter) -> None:
        self._write = write
        self._coder: SubjectCoder | None = None
        self._shared_numbers: dict[str, str] = {}

    def __call__(self, rows: Rows, names: Names) -> pa.BinaryArray:
        if self._coder is None:
            self._coder = coder_for(rows.version, rows.options)
            self._shared_numbers = _shared_control_numbers(rows.version)
        id_field = _id_field(rows)
        date = date_of(rows.version)
        records = []
        for row in rows.batch.select(["id", "direct", "direct_scores", "corrected", "model"]).to_pylist():
            scores = None if row["corrected"] else row["direct_scores"]
            paper = PaperSubjects(self._coder, row["direct"], scores, row["model"], date)
            record = Record(fields=self._key_fields(row["id"], id_field), leader=PARTIAL_LEADER)
            try:
                records.append(self._write(SourceRecord(record), merge(record, [paper]).fields))
            except UnwritableRecord as error:
                raise InputError(f"The record of {row['id']!r:.60} cannot be written: {error}.") from None
        return pa.array(records, pa.binary())

    def _key_fields(self, id_: str, name: str) -> list[Field]:
        if name == "001" and id_ in self._shared_numbers:
            agency, _, number = self._shared_numbers[id_].removeprefix("(").partition(")")
            return [Field("001", data=number), Field("003", data=agency)]
        if name < "010":
            return [Field(name, data=id_)]
        code = name[3:].removeprefix("$")[:1] or "a"
        return [Field(name[:3], Indicators(" ", " "), [Subfield(code, id_)])]


def _id_field(rows: Rows) -> str:
    """An id goes back into the field that it was read from, whether the user or the reader chose that."""
    name = IdField.of(rows.version, rows.options.match_on).name
    read_from = set(rows.version.manifest["id_fields"].values())
    if name is None and len(read_from) == 1 and read_from <= set(ID_FIELDS):
        return read_from.pop()
    return "001" if name is None or name == OAI_HEADER else name


def _shared_control_numbers(version: Version) -> dict[str, str]:
    """By id, such as `(DLC)123` for each paper whose control number another agency's record has too."""
    shared = set()
    for keys in version.batches("keys", ["key", "id"]):
        shared.update(keys["key"].filter(pc.not_equal(keys["id"], keys["key"])).to_pylist())
    numbers: dict[str, str] = {}
    for keys in version.batches("keys", ["key", "id", "doi"]) if shared else ():
        sharing = keys.filter(pc.is_in(keys["key"], pa.array(shared)))
        numbers |= {
            row["id"]: row["doi"] for row in sharing.to_pylist() if (row["doi"] or "").startswith("(")
        }
    return numbers


def _exporter(write: RecordWriter) -> Exporter:
    return Exporter(
        _PartialRecords(write),
        updates=True,
        ids=_IDS,
        for_index=lambda exporter, version: replace(exporter, render=_PartialRecords(write)),
    )


MARC = _exporter(as_iso2709)
MARCXML = replace(
    _exporter(as_marcxml), head=lambda names: XML_HEAD, tail=XML_TAIL, recognises=starts_with(_EARLIER_XML)
)
