"""The file that describes a whole flow. A section's keys are the options of its command."""

import os
import re
from collections.abc import Collection, Mapping
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, Field, create_model

from hmltc.commands.options.base import Kind, Options, Parameter
from hmltc.commands.options.classify import ClassifyOptions
from hmltc.commands.options.evaluate import EvaluateOptions
from hmltc.commands.options.export import ExportCommandOptions
from hmltc.commands.options.inputs import PrepareOptions
from hmltc.commands.options.train import TrainOptions
from hmltc.core.errors import UsageError
from hmltc.core.settings import Settings, overlay, parse_value, read_toml
from hmltc.core.storage import Location

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_UNQUOTED = (Kind.INTEGER, Kind.NUMBER, Kind.SWITCH)


class Section(Settings):
    def arguments(self) -> dict[str, Any]:
        """What the file gives. The step's own defaults hold for the rest."""
        return self.model_dump(exclude_none=True)


def _checked(parameter: Parameter, value: Any) -> Any:
    """By the option's own rules. A number may come as text, since a `${NAME}` stands in quotes."""
    if isinstance(value, str) and parameter.kind in _UNQUOTED:
        value = parse_value(value.lower())
    if fault := parameter.fault(value):
        raise ValueError(fault)
    return value


def _section(options: type[Options], *, supplied: Collection[str], optional: Collection[str] = ()) -> Any:
    """The class of a section whose keys are these options, except for those that the flow supplies."""
    keys: dict[str, Any] = {}
    for parameter in options.parameters():
        if parameter.name in supplied or parameter.option.python_only:
            continue
        is_required = parameter.is_required and parameter.name not in optional
        checked = Annotated[Any, AfterValidator(partial(_checked, parameter))]
        keys[parameter.name] = (checked, ... if is_required else None)
    return create_model(f"{options.__name__}Section", __base__=Section, **keys)


PrepareSection: Any = _section(PrepareOptions, supplied={"out"})
TrainSection: Any = _section(TrainOptions, supplied={"corpus", "concepts", "out"})
EvaluateSection: Any = _section(EvaluateOptions, supplied={"model"}, optional={"inputs"})
ClassifySection: Any = _section(ClassifyOptions, supplied={"model", "out", "forget"})
ExportSection: Any = _section(ExportCommandOptions, supplied={"index"})


class Flow(Settings):
    out: str
    max_drop: float = Field(0.1, ge=0, le=1)  # the share of its predecessor's F1 that a new model may lose
    prepare: PrepareSection
    concepts: dict[str, Any] | None = None  # the settings of concept mining
    train: TrainSection = TrainSection()
    evaluate: EvaluateSection | None = None
    classify: ClassifySection | None = None
    export: list[ExportSection] = Field(default_factory=list)


def read_config(file: Location, changes: Mapping[str, Any]) -> dict[str, Any]:
    """A TOML file with these changes made, and with each `${NAME}` taken from the environment."""

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise UsageError(f"{file} uses {match[0]}. Set the environment variable {match[1]}.")
        return os.environ[match[1]]

    def expand(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: expand(item) for key, item in value.items()}
        if isinstance(value, list):
            return [expand(item) for item in value]
        return _VARIABLE.sub(variable, value) if isinstance(value, str) else value

    return expand(overlay(read_toml(file), changes))
