"""From a report's data to one HTML file that fetches nothing."""

from base64 import b64encode
from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hmltc import __version__
from hmltc.core.errors import UsageError
from hmltc.core.storage import Location, PathLike
from hmltc.scoring.evaluation.metrics import out_of

_MARK = b'<meta name="generator" content="hmltc report'
_SHARED_SCRIPTS = ("page", "chart", "map", "table")


def report_file(path: PathLike) -> Location:
    """Where a report may be written: it replaces an earlier report, and nothing else."""
    file = Location.of(path)
    if file.is_folder() or (file.exists() and not _is_replaceable(file)):
        raise UsageError(f"{file} exists and is not a report, so it stays. Name another file.")
    if not file.name.lower().endswith((".html", ".htm")):
        raise UsageError(f"A report is a web page, so {file} needs a name that ends in .html.")
    return file


def _is_replaceable(file: Location) -> bool:
    with file.open() as source:
        head = source.read(512)
    return not head or _MARK in head


def render(kind: str, data: Mapping[str, Any]) -> str:
    """Fill the template of this kind. `data["drawn"]` goes to its script, as JSON."""
    templates = files(__package__) / "templates"
    script = "\n".join((templates / f"{name}.js").read_text("utf-8") for name in (*_SHARED_SCRIPTS, kind))
    template = _environment().get_template(f"{kind}.html")
    return template.render(
        **data,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        program=f"hmltc {__version__}",
        today=datetime.now(UTC).date().isoformat(),
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "number": "{:,}".format,
        "percent": _percent,
        "out_of": out_of,
        "counted": lambda count, noun: f"{count:,} {noun}{'' if count == 1 else 's'}",
    }
    return environment


def _percent(fraction: float, digits: int = 1) -> str:
    return f"{fraction:.{digits}%}"
