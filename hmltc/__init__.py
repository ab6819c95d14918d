"""Files scientific papers under a library's subject taxonomy.

Names are imported on first use, so that `import hmltc` and `hmltc --help` stay instant. Type checkers and editors
read the imports below instead. A test keeps them, `__all__` and `_HOMES` in step.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hmltc.commands.classify import classify
    from hmltc.commands.compare import compare
    from hmltc.commands.concepts import ConceptsResult, mine_concepts
    from hmltc.commands.dataset import DatasetResult, dataset
    from hmltc.commands.demo import DemoResult, demo
    from hmltc.commands.evaluate import EvaluateResult, evaluate
    from hmltc.commands.export import ExportResult, export
    from hmltc.commands.harvest import HarvestResult, harvest
    from hmltc.commands.inspect import InspectResult, inspect
    from hmltc.commands.load import load
    from hmltc.commands.prepare import PrepareResult, prepare
    from hmltc.commands.promote import PromoteResult, promote
    from hmltc.commands.report import ReportResult, report
    from hmltc.commands.review import ReviewResult, review
    from hmltc.commands.rollback import RollbackResult, rollback
    from hmltc.commands.run import RunResult, run
    from hmltc.commands.serve import ServeResult, serve
    from hmltc.commands.spark_index import spark_index
    from hmltc.commands.spark_udf import spark_udf
    from hmltc.commands.suggest import SuggestResult, suggest
    from hmltc.commands.sweep import SweepResult, sweep
    from hmltc.commands.taxonomy import TaxonomyDescription, describe_taxonomy
    from hmltc.commands.themes import themes
    from hmltc.commands.train import TrainResult, train
    from hmltc.commands.upload import UploadResult, upload
    from hmltc.core.errors import BusyError, ClusterError, HmltcError, InputError, UsageError
    from hmltc.data.papers import Papers
    from hmltc.data.readers import read, stream
    from hmltc.data.taxonomy import Taxonomy, Topic
    from hmltc.index.report import ClassifyResult
    from hmltc.models.classifier import Classifier
    from hmltc.scoring.evaluation.comparison import CompareResult
    from hmltc.web.discovery.results import ThemesResult

__version__ = "0.3.0"

__all__ = [
    "BusyError",
    "Classifier",
    "ClassifyResult",
    "ClusterError",
    "CompareResult",
    "ConceptsResult",
    "DatasetResult",
    "DemoResult",
    "EvaluateResult",
    "ExportResult",
    "HarvestResult",
    "HmltcError",
    "InputError",
    "InspectResult",
    "Papers",
    "PrepareResult",
    "PromoteResult",
    "ReportResult",
    "ReviewResult",
    "RollbackResult",
    "RunResult",
    "ServeResult",
    "SuggestResult",
    "SweepResult",
    "Taxonomy",
    "TaxonomyDescription",
    "ThemesResult",
    "Topic",
    "TrainResult",
    "UploadResult",
    "UsageError",
    "classify",
    "compare",
    "dataset",
    "demo",
    "describe_taxonomy",
    "evaluate",
    "export",
    "harvest",
    "inspect",
    "load",
    "mine_concepts",
    "prepare",
    "promote",
    "read",
    "report",
    "review",
    "rollback",
    "run",
    "serve",
    "spark_index",
    "spark_udf",
    "stream",
    "suggest",
    "sweep",
    "themes",
    "train",
    "upload",
]

_HOMES = {
    "BusyError": "core.errors",
    "Classifier": "models.classifier",
    "ClassifyResult": "index.report",
    "ClusterError": "core.errors",
    "CompareResult": "scoring.evaluation.comparison",
    "ConceptsResult": "commands.concepts",
    "DatasetResult": "commands.dataset",
    "DemoResult": "commands.demo",
    "EvaluateResult": "commands.evaluate",
    "ExportResult": "commands.export",
    "HarvestResult": "commands.harvest",
    "HmltcError": "core.errors",
    "InputError": "core.errors",
    "InspectResult": "commands.inspect",
    "Papers": "data.papers",
    "PrepareResult": "commands.prepare",
    "PromoteResult": "commands.promote",
    "ReportResult": "commands.report",
    "ReviewResult": "commands.review",
    "RollbackResult": "commands.rollback",
    "RunResult": "commands.run",
    "ServeResult": "commands.serve",
    "SuggestResult": "commands.suggest",
    "SweepResult": "commands.sweep",
    "Taxonomy": "data.taxonomy",
    "TaxonomyDescription": "commands.taxonomy",
    "ThemesResult": "web.discovery.results",
    "Topic": "data.taxonomy",
    "TrainResult": "commands.train",
    "UploadResult": "commands.upload",
    "UsageError": "core.errors",
    "classify": "commands.classify",
    "compare": "commands.compare",
    "dataset": "commands.dataset",
    "demo": "commands.demo",
    "describe_taxonomy": "commands.taxonomy",
    "evaluate": "commands.evaluate",
    "export": "commands.export",
    "harvest": "commands.harvest",
    "inspect": "commands.inspect",
    "load": "commands.load",
    "mine_concepts": "commands.concepts",
    "prepare": "commands.prepare",
    "promote": "commands.promote",
    "read": "data.readers",
    "report": "commands.report",
    "review": "commands.review",
    "rollback": "commands.rollback",
    "run": "commands.run",
    "serve": "commands.serve",
    "spark_index": "commands.spark_index",
    "spark_udf": "commands.spark_udf",
    "stream": "data.readers",
    "suggest": "commands.suggest",
    "sweep": "commands.sweep",
    "themes": "commands.themes",
    "train": "commands.train",
    "upload": "commands.upload",
}

if not TYPE_CHECKING:  # A type checker that saw `__getattr__` would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'hmltc' has no attribute {name!r}")
        return getattr(import_module(f"hmltc.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
