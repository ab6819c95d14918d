"""What a format says about itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import pyarrow as pa

from hmltc.errors import UsageError, choices_hint
from hmltc.exporters.rows import Rows

Names: TypeAlias = Mapping[str, str]
"""The catalogue's name for each field that is written."""


@dataclass(frozen=True)
class Parts:
    """How large a file may be, for a format that is written as a folder of files."""

    suffix: str
    papers: int
    bytes: int


@dataclass(frozen=True)
class Exporter:
    render: Callable[[Rows, Names], pa.StringArray]  # one text per paper, which is never split across files
    head: Callable[[Names], str] = lambda names: ""
    separator: str = ""
    tail: str = ""
    parts: Parts | None = None  # or else a single file
    updates: bool = False  # a load changes only the records that it names, so it must name the removed
    fields: Names = field(default_factory=dict)  # with their default names; an empty name is not written
    name_fault: Callable[[str, str], str | None] = lambda field, name: None
    unfit_ids: Callable[[pa.StringArray], pa.BooleanArray] | None = None  # those that would harm a load

    def names(self, given: Names) -> dict[str, str]:
        """The default names with the user's in their place, checked."""
        if given and not self.fields:
            raise UsageError("This format's fields are fixed. Leave out the field names.")
        chosen = {**self.fields, **given}
        faults = [fault for key in given if (fault := self._fault(key, chosen))]
        if given and not any(name for key, name in chosen.items() if key not in ("key", "model")):
            faults.append("No field is left for the topics. Name one.")
        if faults:
            raise UsageError("Wrong field names:" + "".join(f"\n  {fault}" for fault in faults))
        return {key: name for key, name in chosen.items() if name}

    def _fault(self, key: str, chosen: Names) -> str | None:
        name = chosen[key]
        if key not in self.fields:
            return f"{key}: no such field. {choices_hint(key, self.fields)}"
        if name and list(chosen.values()).count(name) > 1:
            return f"{key} = {name!r}: another field has this name."
        fault = self.name_fault(key, name) if name or key == "key" else None
        return fault and f"{key} = {name!r}: {fault}"
