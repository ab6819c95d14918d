"""Keeping keys, passwords and tokens out of all that hmltc stores, logs or prints.

An address is used as it was given, and passes through here on its way to a message, a manifest or MLflow.
"""

import os
import re
from collections.abc import Mapping
from typing import Any

_HIDDEN = "***"

# What stands between :// and @. In Azure's schemes that is the container, unless it has a colon.
_USER_AND_PASSWORD = re.compile(
    r"""
    (?<=://)
    (?:
        [^\s/:@\[]* : (?!\d+(?:\W|$)) [^\s@]*   # A password may hold a slash. Digits alone are a port.
      | (?<!abfs://) (?<!abfss://) (?<!wasb://) (?<!wasbs://) [^\s/@?"']+
    )
    (?: @ [^\s/@?"']+ )*? @ (?= [^\s/@?"']* (?:[\s/?"']|$) )
    """,
    re.VERBOSE,
)
# What pathlib makes of such an address. With no colon it may be models:/NAME@champion.
_AFTER_ONE_SLASH = re.compile(r"(?<=\w:/)[^\s/:@]+:[^\s@]*@")
_SECRET_WORDS = r"secret|password|passwd|pwd|token|credentials?|signature|sig|key"
_SECRET_PARAMETER = re.compile(rf"(?i)([?&;](?:[\w-]*[_-]|api|access)?(?:{_SECRET_WORDS})=)[^\s&;\"']+")
_SECRET_VARIABLE = re.compile(r"SECRET|PASSWORD|TOKEN$|_KEY$")
_SHORTEST_SECRET = 12  # A shorter value, such as "admin", may well be a part of an innocent text.


def redact(text: str) -> str:
    """The text without the credentials of its addresses, and without the secrets of the environment."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and value in text and _SECRET_VARIABLE.search(name):
            text = text.replace(value, _HIDDEN)
    text = _USER_AND_PASSWORD.sub("", text)
    text = _AFTER_ONE_SLASH.sub("", text)
    return _SECRET_PARAMETER.sub(rf"\1{_HIDDEN}", text)


def redact_settings(value: Any) -> Any:
    """`redact` for every text in nested settings."""
    if isinstance(value, Mapping):
        return {key: redact_settings(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_settings(item) for item in value]
    return redact(value) if isinstance(value, str) else value
