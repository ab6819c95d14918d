"""The decorator that makes a step into a public function."""

import inspect
import re
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast, get_type_hints

from hmltc.commands.options.base import Options, Parameter, refuse
from hmltc.core.libraries import libraries_explained
from hmltc.core.storage import Location

_Arguments = ParamSpec("_Arguments")
_Options = TypeVar("_Options", bound=Options)
_Result = TypeVar("_Result")

_ARGS_SECTION = re.compile(r"^Args:\n(?: .*\n)+", re.MULTILINE)


def command(
    options_class: Callable[_Arguments, _Options],
) -> Callable[[Callable[[_Options], _Result]], Callable[_Arguments, _Result]]:
    """Give `step(options)` the arguments of the options' dataclass, and check them before it runs.

    Type checkers and editors see those arguments through the `ParamSpec`; `inspect.signature` and `help` see them
    through the attributes set here.
    """

    def decorate(step: Callable[[_Options], _Result]) -> Callable[_Arguments, _Result]:
        @wraps(step)
        def function(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
            options = options_class(*args, **kwargs)
            with libraries_explained():
                refuse(options.faults())
                return step(options)

        _describe(function, cast(type[Options], options_class))
        return function

    return decorate


def _describe(function: Any, options_class: type[Options]) -> None:
    parameters = options_class.parameters()
    types = get_type_hints(options_class, localns={"Location": Location})
    result = function.__annotations__["return"]
    function.__annotations__ = {**types, "return": result}
    function.__signature__ = inspect.Signature(
        [_python_parameter(parameter, types[parameter.name]) for parameter in parameters],
        return_annotation=result,
    )
    section = "Args:\n" + "".join(map(_documented, parameters))
    function.__doc__ = _ARGS_SECTION.sub(lambda _: section, inspect.getdoc(function) or "")


def _python_parameter(parameter: Parameter, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(
        parameter.name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD
        if parameter.is_positional
        else inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if parameter.is_required else parameter.default,
        annotation=annotation,
    )


def _documented(parameter: Parameter) -> str:
    entry = f"{parameter.name}: {parameter.description}."
    return textwrap.fill(entry, 100, initial_indent=" " * 4, subsequent_indent=" " * 8) + "\n"
