"""Subject headings of another scheme than the taxonomy's, which are no labels though their words may be a topic's."""

import re

from hmltc.data.taxonomy.identifiers import authority_file, split_identifiers

OTHER_SCHEME_NOTE = (
    "have subjects of another scheme than the taxonomy's. They are counted among the labels that are left out, "
    "after their scheme's code. To match them by their words, add --field labels={}"
)
_SAME_AS = {"gnd-content": "gnd", "gnd-carrier": "gnd", "gnd-music": "gnd", "swd": "gnd", "rswk-swf": "gnd"}


def is_of_other_scheme(declared: str, wanted: str) -> bool:
    return bool(declared and wanted) and _SAME_AS.get(declared, declared) != wanted


def as_label(label: str, declared: str, wanted: str) -> str:
    """The label, or if it is of another scheme, a form that matches no topic: `[lcsh] Computer science`."""
    if not label or not is_of_other_scheme(declared, wanted):
        return label
    name, identifiers = split_identifiers(label)
    if wanted in map(authority_file, identifiers):
        return label
    return f"[{declared}] {re.sub(r'[;|]', ',', name)}"  # The parts of a list would be matched one by one.
