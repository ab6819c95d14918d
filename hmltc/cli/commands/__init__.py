"""The table of commands.

Each has a module here, whose docstring is its help and whose `show` prints its result. Where the command line does
more than call the public function, the module also has `run`, or `add_flags` for flags that only change the printing.
"""

from argparse import ArgumentParser
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

import hmltc
from hmltc.cli.options import add_options
from hmltc.cli.terminal import Printer
from hmltc.commands.options.base import Options
from hmltc.commands.options.classify import ClassifyOptions, RollbackOptions
from hmltc.commands.options.evaluate import CompareOptions, EvaluateOptions, SuggestOptions
from hmltc.commands.options.export import ExportCommandOptions, UploadOptions
from hmltc.commands.options.flows import DemoOptions, PromoteOptions, RunOptions, SweepOptions
from hmltc.commands.options.harvest import DatasetOptions, HarvestOptions
from hmltc.commands.options.inputs import InspectOptions, PrepareOptions
from hmltc.commands.options.servers import ReviewOptions, ServeOptions
from hmltc.commands.options.taxonomy import TaxonomyOptions
from hmltc.commands.options.themes import ReportOptions, ThemesOptions
from hmltc.commands.options.train import ConceptsOptions, TrainOptions


@dataclass(frozen=True)
class Command:
    name: str
    options: type[Options]
    function: str | None = None  # its name in `hmltc`, if that is not the command's

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.name}")

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_options(parser, self.options)
        if hasattr(self.module, "add_flags"):
            self.module.add_flags(parser)

    def run(self, arguments: dict[str, Any], out: Printer) -> Any:
        if hasattr(self.module, "run"):
            return self.module.run(arguments, out)
        return getattr(hmltc, self.function or self.name)(**arguments)


COMMANDS = {
    command.name: command
    for command in (
        Command("demo", DemoOptions),
        Command("run", RunOptions),
        Command("harvest", HarvestOptions),
        Command("dataset", DatasetOptions),
        Command("inspect", InspectOptions),
        Command("taxonomy", TaxonomyOptions, function="describe_taxonomy"),
        Command("prepare", PrepareOptions),
        Command("concepts", ConceptsOptions, function="mine_concepts"),
        Command("train", TrainOptions),
        Command("evaluate", EvaluateOptions),
        Command("classify", ClassifyOptions),
        Command("export", ExportCommandOptions),
        Command("load", UploadOptions, function="upload"),
        Command("report", ReportOptions),
        Command("themes", ThemesOptions),
        Command("review", ReviewOptions),
        Command("suggest", SuggestOptions),
        Command("serve", ServeOptions),
        Command("sweep", SweepOptions),
        Command("compare", CompareOptions),
        Command("promote", PromoteOptions),
        Command("rollback", RollbackOptions),
    )
}
