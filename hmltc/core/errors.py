"""The failures that hmltc expects, each with its exit code."""

from collections.abc import Iterable
from difflib import get_close_matches

from hmltc.core.redaction import redact


class HmltcError(Exception):
    """A failure whose message is all that the user needs: what is wrong, where, and what to do.

    Attributes:
        exit_code: What the command line exits with. Each subclass has its own.

    Example:
        >>> try:
        ...     hmltc.classify("model", "collection/", out="index")
        ... except hmltc.BusyError:
        ...     print("Last night's run is still going.")
    """

    exit_code = 1

    def __init__(self, message: str = "") -> None:
        super().__init__(redact(message))


class UsageError(HmltcError):
    """A wrong argument or setting."""

    exit_code = 2


class InputError(HmltcError):
    """A file or folder that cannot be used as it is."""

    exit_code = 3


class BusyError(HmltcError):
    """Another run holds the output."""

    exit_code = 4


class ClusterError(HmltcError):
    """The machine or cluster cannot give what was asked."""

    exit_code = 5


def describe_failure(error: BaseException) -> str:
    """Why a job ended, for a report or a run's record."""
    if isinstance(error, HmltcError):
        return str(error)
    if isinstance(error, Exception):
        return redact(f"{type(error).__name__}: {error}")
    return "The run was stopped by a signal."


def choices_hint(given: str, valid: Iterable[str], most: int = 30) -> str:
    """Name the nearest valid choice, or list the choices when none is near."""
    choices = sorted(valid)
    if near := get_close_matches(given, choices, n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {', '.join(choices[:most])}{', ...' if len(choices) > most else ''}."
