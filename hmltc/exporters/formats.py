"""The table of export formats."""

from hmltc.core.errors import UsageError, choices_hint
from hmltc.exporters.base import Exporter
from hmltc.exporters.csv import CSV
from hmltc.exporters.dspace import DSPACE
from hmltc.exporters.jsonl import JSONL
from hmltc.exporters.marc.partial import MARC, MARCXML
from hmltc.exporters.opensearch import OPENSEARCH
from hmltc.exporters.parquet import PARQUET
from hmltc.exporters.solr import SOLR

EXPORTERS = {
    "jsonl": JSONL,
    "csv": CSV,
    "parquet": PARQUET,
    "opensearch": OPENSEARCH,
    "solr": SOLR,
    "dspace": DSPACE,
    "marcxml": MARCXML,
    "marc": MARC,
}
_OTHER_NAMES = {"elasticsearch": "opensearch", "marc21": "marc", "mrc": "marc", "iso2709": "marc"}


def find_exporter(name: str) -> Exporter:
    if name not in EXPORTERS:
        hint = f"Use {_OTHER_NAMES[name]!r}." if name in _OTHER_NAMES else choices_hint(name, EXPORTERS)
        raise UsageError(f"There is no export format {name!r}. {hint}")
    return EXPORTERS[name]
