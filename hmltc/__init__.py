"""Files scientific papers under a library's subject taxonomy.

Names are imported on first use, so that `import hmltc` and `hmltc --help` stay instant.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Classifier": "classifier",
    "HmltcError": "errors",
    "Papers": "papers",
    "Taxonomy": "taxonomy",
    "classify": "steps.classify",
    "compare": "steps.compare",
    "demo": "steps.demo",
    "describe_taxonomy": "steps.taxonomy",
    "evaluate": "steps.evaluate",
    "export": "steps.export",
    "inspect": "steps.inspect",
    "load": "steps.load",
    "mine_concepts": "steps.concepts",
    "prepare": "steps.prepare",
    "promote": "steps.promote",
    "read": "readers",
    "report": "steps.report",
    "run": "steps.run",
    "spark_udf": "steps.classify",
    "stream": "readers",
    "suggest": "steps.suggest",
    "sweep": "steps.sweep",
    "train": "steps.train",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hmltc' has no attribute {name!r}")
    return getattr(import_module(f"hmltc.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
