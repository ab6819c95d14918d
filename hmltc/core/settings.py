"""Frozen, validated settings, from TOML files and `KEY=VALUE` arguments."""

import tomllib
from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from hmltc.core.errors import UsageError, choices_hint
from hmltc.core.storage import Location


class Settings(BaseModel):
    """Unknown keys are refused, and all faults are reported together."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = "".join(f"\n  {_describe(cls, fault)}" for fault in error.errors())
            raise UsageError(f"Wrong settings for {where}:{faults}") from None


def _describe(settings: type[BaseModel], fault: Mapping[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        *section_path, name = fault["loc"]
        valid_names = _section(settings, section_path).model_fields
        return f"{key}: no such setting. {choices_hint(str(name), valid_names)}"
    if fault["type"] == "missing":
        return f"{key}: this setting is required."
    message = fault["msg"].removeprefix("Value error, ")
    return f"{key} = {fault['input']!r}: {message}" if key else message


def _section(settings: type[BaseModel], path: Iterable[Any]) -> type[BaseModel]:
    """The class of the nested settings at this path, looking inside lists and optional sections."""
    for name in path:
        if name not in settings.model_fields:  # such as an index into a list
            continue
        annotation = settings.model_fields[name].annotation
        for kind in (annotation, *getattr(annotation, "__args__", ())):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                settings = kind
    return settings


def read_toml(file: Location) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_bytes().decode("utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{file} is not valid TOML: {error}") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` arguments."""
    values = {}
    for assignment in assignments:
        key, equals_sign, text = assignment.partition("=")
        if not equals_sign or not key.strip():
            raise UsageError(f"Expected KEY=VALUE, got {assignment!r}.")
        values[key.strip()] = parse_value(text)
    return values


def parse_value(text: str) -> Any:
    """A value is TOML where it parses as such, and text otherwise."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        return text


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply changes to nested settings. A dotted key reaches into a section."""
    merged = dict(base)
    for key, value in changes.items():
        head, dot, rest = key.partition(".")
        change = {rest: value} if dot else value
        if isinstance(change, Mapping):
            section = merged.get(head)
            change = overlay(section if isinstance(section, Mapping) else {}, change)
        merged[head] = change
    return merged
