"""How an option is stated, and how a value is checked against it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, Field, dataclass, fields
from enum import Enum
from numbers import Real
from types import UnionType
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, Union, get_args, get_origin

from hmltc.core.errors import UsageError

if TYPE_CHECKING:
    from hmltc.core.storage import Location

OnePath: TypeAlias = Union[str, os.PathLike[str], "Location"]
Paths: TypeAlias = OnePath | Iterable[OnePath]

TABLE_PREFIX = "table:"  # before the name of a table in Spark's catalogue


class SparkFrame(Protocol):
    """A Spark DataFrame, classic or of Spark Connect."""

    @property
    def sparkSession(self) -> Any: ...


PathsOrTables: TypeAlias = Paths | SparkFrame | Iterable[OnePath | SparkFrame]


def as_paths(given: Paths | None) -> list[OnePath]:
    return as_inputs(given)


def as_inputs(given: PathsOrTables | None) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def is_table(given: object) -> bool:
    return given.startswith(TABLE_PREFIX) if isinstance(given, str) else hasattr(type(given), "sparkSession")


@dataclass(frozen=True)
class Option:
    """What a field's type and default do not say. It goes in the field's `Annotated`."""

    help: str
    metavar: str | None = None
    unset: str = "none"  # what a default of None, or an empty one, means
    minimum: float | None = None
    maximum: float | None = None
    advice: str = ""  # follows the message about a value that is out of range
    flag: str | None = None  # if not the field's name with hyphens
    takes_several: bool = False  # after one flag, in place of repeating the flag
    group: str | None = None  # a heading in `--help`
    python_only: bool = False


class Kind(Enum):
    """The kinds of value that an option may take, each as a message names it."""

    PATHS = "a path, or several"
    PATH = "a path"
    TEXTS = "text, or a list of texts"
    TEXT = "text"
    CHOICE = "one of its choices"
    SWITCH = "true or false"
    INTEGER = "a whole number"
    NUMBER = "a number"
    PAIRS = "a mapping of names to names"
    SETTINGS = "a mapping of settings to values"
    CALLBACK = "a function"


# An annotation has the kind of the first of these types that it allows.
_KINDS: dict[Any, Kind] = {
    Iterable[OnePath]: Kind.PATHS,
    os.PathLike[str]: Kind.PATH,
    Sequence[str]: Kind.TEXTS,
    str: Kind.TEXT,
    bool: Kind.SWITCH,
    int: Kind.INTEGER,
    float: Kind.NUMBER,
    Mapping[str, str]: Kind.PAIRS,
    Mapping[str, Any]: Kind.SETTINGS,
}


@dataclass(frozen=True)
class Parameter:
    """All that is stated about one option."""

    name: str
    annotation: Any
    default: Any  # MISSING if it is required
    is_positional: bool
    option: Option

    @classmethod
    def of(cls, field: Field[Any]) -> "Parameter":
        annotation, option = get_args(field.type)
        return cls(field.name, annotation, field.default, not field.kw_only, option)

    @property
    def is_required(self) -> bool:
        return self.default is MISSING

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.annotation) if get_origin(self.annotation) is Literal else ()

    @property
    def kind(self) -> Kind:
        if self.choices:
            return Kind.CHOICE
        is_union = get_origin(self.annotation) in (Union, UnionType)
        allowed = get_args(self.annotation) if is_union else (self.annotation,)
        for type_, kind in _KINDS.items():
            if type_ in allowed:
                return kind
        if get_origin(allowed[0]) is Callable:
            return Kind.CALLBACK
        raise TypeError(f"The option {self.name} has a type that no Kind covers: {self.annotation}")

    @property
    def range(self) -> str:
        if self.option.minimum is None:
            return ""
        if self.option.maximum is None:
            return f"at least {self.option.minimum}"
        return f"from {self.option.minimum} to {self.option.maximum}"

    @property
    def description(self) -> str:
        """The help, with the range and the default."""
        facts = [self.range] if self.range else []
        if not self.is_required and self.kind is not Kind.SWITCH:
            facts.append(f"default: {self.option.unset if self.default in (None, ()) else self.default}")
        return f"{self.option.help} ({'; '.join(facts)})" if facts else self.option.help

    def fault(self, value: Any) -> str | None:
        if value is None and self.default is None:
            return None
        if is_table(value) and SparkFrame in get_args(self.annotation):
            return None
        if self.choices and value not in self.choices:
            return f"{self.name} must be {' or '.join(self.choices)}, not {value!r}."
        if not _is_of_kind(value, self.kind):
            return f"{self.name} must be {self.kind.value}, not {value!r}."
        if self.range and not self._is_in_range(value):
            return f"{self.name} must be {self.range}, not {value}. {self.option.advice}".rstrip()
        return None

    def _is_in_range(self, value: float) -> bool:
        """Written so that NaN is out of range."""
        minimum = self.option.minimum
        maximum = self.option.maximum
        return (minimum is None or value >= minimum) and (maximum is None or value <= maximum)


def _is_of_kind(value: Any, kind: Kind) -> bool:
    from hmltc.core.storage import Location

    match kind:
        case Kind.PATHS:
            if isinstance(value, list | tuple):
                return not any(isinstance(item, Real | Mapping) for item in value)
            return isinstance(value, os.PathLike | Location | Iterable)
        case Kind.PATH:  # `export` also writes to a stream.
            return isinstance(value, str | os.PathLike | Location) or hasattr(value, "write")
        case Kind.TEXTS:
            if isinstance(value, list | tuple):
                return all(isinstance(item, str) for item in value)
            return isinstance(value, Iterable)
        case Kind.TEXT | Kind.CHOICE:
            return isinstance(value, str)
        case Kind.INTEGER:
            return isinstance(value, Real) and float(value).is_integer()
        case Kind.NUMBER:
            return isinstance(value, Real)
        case Kind.PAIRS:
            return isinstance(value, Mapping) and not any(isinstance(item, Real) for item in value.values())
        case Kind.SETTINGS:
            return isinstance(value, Mapping)
        case Kind.CALLBACK:
            return callable(value)
        case Kind.SWITCH:  # Any text would count as true, "no" included.
            return not isinstance(value, str)


@dataclass(frozen=True)
class Options:
    """The base of each command's options."""

    @classmethod
    def parameters(cls) -> list[Parameter]:
        """The positional ones first, then the command's own, then those that it inherits."""
        own = vars(cls).get("__annotations__", {})
        ordered = sorted(fields(cls), key=lambda field: (bool(field.kw_only), field.name not in own))
        return [Parameter.of(field) for field in ordered]

    def other_faults(self) -> Iterator[str]:
        """Faults that no type or range shows, such as two options that exclude each other."""
        yield from ()

    def faults(self) -> list[str]:
        faults = []
        has_wrong_kind = False
        for parameter in self.parameters():
            value = getattr(self, parameter.name)
            if fault := parameter.fault(value):
                faults.append(fault)
                has_wrong_kind |= not _is_of_kind(value, parameter.kind)
        # `other_faults` may rely on the types.
        return faults if has_wrong_kind else [*faults, *self.other_faults()]


def refuse(faults: Sequence[str]) -> None:
    """Raise one error for all these faults, if there are any."""
    if len(faults) == 1:
        raise UsageError(faults[0])
    if faults:
        raise UsageError("Wrong options:" + "".join(f"\n  {fault}" for fault in faults))


def faults_of(check: Callable[..., object], *arguments: Any) -> Iterator[str]:
    """The message of the `UsageError` that this call raises, if it raises one."""
    try:
        check(*arguments)
    except UsageError as error:
        yield str(error)
