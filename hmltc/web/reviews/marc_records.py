"""A paper as the MARC record that an export would write."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
from pymarc import JSONReader, Record

from hmltc.core import progress
from hmltc.data.files.marc_codes import MarcKey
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

_FORMATS = ("marc", "marcxml", "oai-pmh")
_RECORDS = pa.schema([("key", pa.string()), ("json", pa.string())])
_BATCH_RECORDS = 1024


class MarcRecords:
    """Keeps the library's own records, where the inputs are MARC."""

    def __init__(self, version: Version, sources: Sequence[Source], coding: MarcCoding) -> None:
        self._version = version
        self._coder = SubjectCoder(version.taxonomy, *coding)
        self._records = SpilledRows(_record_tables(version, sources), _RECORDS)
        keys = [id_keys(block["key"]) for block in self._records.blocks(["key"])]
        self._by_key = KeyLookup(np.concatenate([np.zeros(0, np.int64), *keys]))

    def own_record(self, key: MarcKey) -> Record | None:
        (position,) = self._by_key.find(id_keys(comparable_ids(pa.array([key.qualified]))))
        if position < 0:
            return None
        return next(iter(JSONReader(self._records.take([position])["json"][0].as_py())))

    def lines(
        self, record: Record | None, topics: Sequence[str], scores: Sequence[float] | None
    ) -> list[str]:
        """The record with these topics, in MarcEdit's text form. `scores` are None if a person gave them."""
        model = self._version.manifest["model"]
        subjects = PaperSubjects(self._coder, topics, scores, model, date_of(self._version))
        return str(merged_record([subjects], record)).splitlines()


def _record_tables(version: Version, sources: Sequence[Source]) -> Iterator[pa.Table]:
    rows = _record_rows(
        IdField.of(version, None), [source for source in sources if source.format in _FORMATS]
    )
    with progress.task("Reading the MARC records") as task:
        while batch := list(islice(rows, _BATCH_RECORDS)):
            yield pa.Table.from_pylist(batch, _RECORDS)
            task.advance(len(batch))


def _record_rows(id_field: IdField, sources: Sequence[Source]) -> Iterator[dict[str, str]]:
    """A harvested record comes twice, since its paper may go by either of its keys."""
    for source in sources:
        for found in read_records([source.file], source.options.encoding):
            if (record := found.bibliographic) is not None:
                yield from ({"key": key.qualified, "json": record.as_json()} for key in id_field.keys(found))
