"""The options that change what an export says about each paper."""

from dataclasses import asdict, dataclass
from typing import Literal

Reason = Literal["unfamiliar", "not_accepted"]
"""Why a paper's topics may be held back."""


def reasons_to_hold_back(*, familiar_only: bool, accepted_only: bool) -> tuple[Reason, ...]:
    wanted: dict[Reason, bool] = {"unfamiliar": familiar_only, "not_accepted": accepted_only}
    return tuple(reason for reason, is_wanted in wanted.items() if is_wanted)


@dataclass(frozen=True)
class ExportOptions:
    held_back: tuple[Reason, ...] = ()
    direct_only: bool = False
    scheme: str | None = None  # MARC: the vocabulary's source code, for $2
    uri_prefix: str | None = None  # MARC: makes $0 from the id of a topic that has no URI
    agency: str | None = None  # MARC: who ran the model, for 883 $q
    whole_records: bool = False  # MARC: merged into the library's own
    skip_indexed: bool = False
    match_on: str | None = None  # MARC: the field that holds a paper's id
    catalogue_id: str = ""  # changes when a catalogue is built anew, and so has lost all its topics

    def layout(self) -> dict[str, str]:
        """Those that bear on every paper and differ from their defaults, as text."""
        return {name: str(value) for name, value in asdict(self).items() if value and name != "held_back"}
