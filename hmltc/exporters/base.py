"""What a format says about itself."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import BinaryIO, TypeAlias

import pyarrow as pa

from hmltc.core.errors import UsageError, choices_hint
from hmltc.exporters.ids import IdRule
from hmltc.exporters.rows import Rows
from hmltc.exporters.target import Recogniser
from hmltc.index.index_versions import Version

log = logging.getLogger(__name__)

Names: TypeAlias = Mapping[str, str]
"""The catalogue's name for each field that is written."""

# Release 0.1.0 did not write these. Solr and DSpace refuse a load that names a field which they lack.
_LATER_FIELDS = ("direct", "ranking", "familiar")
_TOPIC_FIELDS = ("ids", "names", "scores", "facets", "authority", "direct", "ranking")


@dataclass(frozen=True)
class Parts:
    """How large a file may be, for a format that is written as a folder of files."""

    suffix: str
    papers: int
    bytes: int


@dataclass(frozen=True)
class Exporter:
    render: Callable[[Rows, Names], pa.Array]  # one text per paper, which is never split across files
    # For a format that is not text. It is given what `render` makes, which may then be of any type.
    write: Callable[[Iterable[pa.Array], BinaryIO], None] | None = None
    head: Callable[[Names], str] = lambda names: ""
    separator: str = ""
    tail: str = ""
    parts: Parts | None = None  # or else a single file
    recognises: Recogniser = lambda file: False  # an earlier export, which may be replaced
    # A catalogue's format updates the records that it names. So it must name the papers that have left, and
    # it leaves out the topics of unfamiliar papers.
    updates: bool = False
    fields: Names = field(default_factory=dict)  # with their default names; an empty name is not written
    name_fault: Callable[[str, str], str | None] = lambda field, name: None
    ids: IdRule | None = None  # for a catalogue, which matches the ids with its records
    # For a format whose head or fields depend on the index, such as on the fields that it keeps.
    for_index: Callable[["Exporter", Version], "Exporter"] = lambda exporter, version: exporter

    def names(self, given: Names, earlier: Names | None = None) -> dict[str, str]:
        """The default names with the user's in their place, checked.

        `earlier` are the names in the last export to the same catalogue, if there was one.
        """
        if given and not self.fields:
            raise UsageError("This format's fields are fixed. Leave out the field names.")
        chosen = {**self.fields, **dict.fromkeys(self._withheld(given, earlier), ""), **given}
        faults = [fault for key in given if (fault := self._fault(key, chosen))]
        if given and not any(name for key, name in chosen.items() if key in _TOPIC_FIELDS):
            faults.append("No field is left for the topics. Name one.")
        if faults:
            raise UsageError("Wrong field names:" + "".join(f"\n  {fault}" for fault in faults))
        return {key: name for key, name in chosen.items() if name}

    def _withheld(self, given: Names, earlier: Names | None) -> list[str]:
        """The later fields that a catalogue has not been getting, and that the user does not ask for now."""
        if earlier is None:
            return []
        withheld = [key for key in _LATER_FIELDS if key in self.fields and key not in {*earlier, *given}]
        if withheld:
            flags = " ".join(f"--field-name {key}={self.fields[key]}" for key in withheld)
            log.info(
                "Leaving out %s, as the last export did. Once the catalogue has room for them, add: %s",
                ", ".join(withheld),
                flags,
            )
        return withheld

    def _fault(self, key: str, chosen: Names) -> str | None:
        name = chosen[key]
        if key not in self.fields:
            return f"{key}: no such field. {choices_hint(key, self.fields)}"
        if name and list(chosen.values()).count(name) > 1:
            return f"{key} = {name!r}: another field has this name."
        is_left_out = not name and key != "key"  # Solr's key cannot be left out.
        fault = None if is_left_out else self.name_fault(key, name)
        return fault and f"{key} = {name!r}: {fault}"
