"""Changes that must wait until a whole command has succeeded, since a scheduler repeats one that failed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_waiting: ContextVar[list[Callable[[], None]] | None] = ContextVar("waiting", default=None)


@contextmanager
def as_one_command() -> Iterator[None]:
    """Hold back what is passed to `on_success` until the outermost such block ends without an error."""
    if _waiting.get() is not None:
        yield
        return
    changes: list[Callable[[], None]] = []
    token = _waiting.set(changes)
    try:
        yield
    finally:
        _waiting.reset(token)
    for change in changes:
        change()


def on_success(change: Callable[[], None]) -> None:
    """Make a change at the end of the enclosing `as_one_command`, or now if there is none."""
    changes = _waiting.get()
    if changes is None:
        change()
    else:
        changes.append(change)
