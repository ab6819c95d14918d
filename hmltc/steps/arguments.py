"""Checks on the arguments that several steps take."""

import os
from collections.abc import Iterable
from typing import TypeAlias

from hmltc.errors import UsageError
from hmltc.storage import Location, PathLike

Paths: TypeAlias = "PathLike | Iterable[PathLike]"

MAX_REJECTS = 0.05


def as_paths(given: "Paths | None") -> list[PathLike]:
    if given is None:
        return []
    return [given] if isinstance(given, str | os.PathLike | Location) else list(given)


def check_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise UsageError(f"{name} is a share from 0 to 1, not {value}.")
