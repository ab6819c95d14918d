"""The options that change what an export says about each paper."""

import re
from dataclasses import asdict, dataclass

from hmltc.core.errors import UsageError

# Each text option's pattern, and how a message describes it.
_FORMS = {
    "scheme": (r"[A-Za-z][\w./-]*|[0-6]", "a source code such as gnd, or a second indicator from 0 to 6"),
    "uri_prefix": (
        r"https?://[!-~]+|\([\w:/-]+\)",
        "the start of a URI, such as http://id.nlm.nih.gov/mesh/, or a code in brackets, such as (DNLM)",
    ),
    "agency": (r"[\w:/-]+", "a MARC organization code, such as DE-89"),
}


@dataclass(frozen=True)
class ExportOptions:
    direct_only: bool = False
    scheme: str | None = None  # MARC: the vocabulary's source code, for 650 $2
    uri_prefix: str | None = None  # MARC: makes 650 $0 from the id of a topic that has no URI
    agency: str | None = None  # MARC: who ran the model, for 883 $q
    familiar_only: bool = False

    def __post_init__(self) -> None:
        faults = [
            f"{name} is {form}, not {value!r}."
            for name, (pattern, form) in _FORMS.items()
            if (value := getattr(self, name)) is not None and not re.fullmatch(pattern, value, re.ASCII)
        ]
        if faults:
            raise UsageError(" ".join(faults))

    def given(self) -> dict[str, str]:
        """The options that differ from their defaults, as text."""
        return {name: str(value) for name, value in asdict(self).items() if value}
