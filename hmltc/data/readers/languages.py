"""Language tags, which files write in several ways."""

import re
from collections.abc import Mapping

Translations = Mapping[str, str]  # language tag, or "" for none -> text, in the file's order

# ISO 639-2 codes that do not start with their ISO 639-1 code.
_TWO_LETTERS = {
    "bul": "bg",
    "ces": "cs",
    "chi": "zh",
    "cze": "cs",
    "dut": "nl",
    "est": "et",
    "ger": "de",
    "gre": "el",
    "ind": "id",
    "jpn": "ja",
    "pol": "pl",
    "por": "pt",
    "slk": "sk",
    "slo": "sk",
    "spa": "es",
    "swe": "sv",
    "tur": "tr",
}


def language_code(tag: str) -> str:
    """The ISO 639-1 code for a tag such as `en_US` or `eng`; empty if the tag names no language."""
    code = re.split("[-_]", tag.strip().lower())[0]
    return "" if code in ("und", "zxx", "mul", "none", "*") else _TWO_LETTERS.get(code, code[:2])
