"""JSON, within the limit on nesting."""

import json
import re
from typing import Any

import numpy as np

from hmltc.errors import InputError
from hmltc.files.text import open_text
from hmltc.storage import Location

MAX_DEPTH = 200
TOO_DEEP = f"JSON is nested past the limit of {MAX_DEPTH} levels"

_STRINGS = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


def too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return False
    steps = _STRINGS.sub(b"", text.encode(errors="replace")).translate(_STEPS, _NOT_BRACKETS)
    return bool(np.frombuffer(steps, np.int8).cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH)


def load_json(file: Location) -> Any:
    with open_text(file) as opened:
        text = opened.read()
    if too_deep(text):
        raise InputError(f"{file}: {TOO_DEEP}.")
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{file} is not valid JSON: {error}.") from None
