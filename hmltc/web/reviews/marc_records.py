"""A paper as the MARC record that an export would write."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
from pymarc import JSONReader, Record

from hmltc.core import progress
from hmltc.data.ids import comparable_ids
from hmltc.data.readers.base import Source
from hmltc.exporters.marc.merge import PaperSubjects, merged_record
from hmltc.exporters.marc.partial import date_of
from hmltc.exporters.marc.records import IdField, read_records
from hmltc.exporters.marc.subjects import SubjectCoder
from hmltc.index.index_versions import Version
from hmltc.web.reviews.collection import KeyLookup, id_keys
from hmltc.web.reviews.spill import SpilledRows
from hmltc.web.views import MarcCoding

_FORMATS = ("marc", "marcxml")
_RECORDS = pa.schema([("json", pa.string())])
_BATCH_RECORDS = 1024


class MarcRecords:
    """Keeps the library's own records, where the inputs are MARC."""

    def __init__(self, version: Version, sources: Sequence[Source], coding: MarcCoding) -> None:
        self._version = version
        self._coder = SubjectCoder(version.taxonomy, *coding)
        self._ids: list[str] = []
        self._numbers: list[int] = []  # of the record that has each of those ids
        self._records = SpilledRows(self._read(sources), _RECORDS)
        self._by_id = KeyLookup(id_keys(pa.array(self._ids, pa.string())))
        self._ids.clear()

    def own_record(self, paper: str) -> Record | None:
        (position,) = self._by_id.find(id_keys(comparable_ids(pa.array([paper]))))
        if position < 0:
            return None
        return next(iter(JSONReader(self._records.take([self._numbers[position]])["json"][0].as_py())))

    def lines(
        self, record: Record | None, topics: Sequence[str], scores: Sequence[float] | None
    ) -> list[str]:
        """The record with these topics, in MarcEdit's text form. `scores` are None for topics that a person gave."""
        subjects = PaperSubjects(
            self._coder, topics, scores, self._version.manifest["model"], date_of(self._version)
        )
        return str(merged_record([subjects], record)).splitlines()

    def _read(self, sources: Sequence[Source]) -> Iterator[pa.Table]:
        id_field = IdField.of(self._version, None)
        texts: list[str] = []
        with progress.task("Reading the MARC records") as task:
            for source in (source for source in sources if source.format in _FORMATS):
                for found in read_records([source.file], source.options.encoding):
                    if (record := found.bibliographic) is None:
                        continue
                    ids = {id_ for key in id_field.keys(found) for id_ in (key.id, key.qualified)}
                    self._ids += ids
                    self._numbers += [int(task.done)] * len(ids)
                    texts.append(record.as_json())
                    task.advance()
                    if len(texts) == _BATCH_RECORDS:
                        yield pa.table([texts], schema=_RECORDS)
                        texts = []
        yield pa.table([texts], schema=_RECORDS)
