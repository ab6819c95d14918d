"""The one check of a stored format's version."""

from hmltc import __version__
from hmltc.core.errors import InputError


def check_format_version(where: object, found: object, newest: int) -> None:
    """Refuse a file or folder that a later release wrote. `where` is only named in the message."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{where} is damaged: it has no format version.")
    if found > newest:
        raise InputError(
            f"{where} has the newer format version {found}, and hmltc {__version__} reads it up to "
            f"version {newest}. Upgrade hmltc."
        )
