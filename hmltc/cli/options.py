"""The flags of a command, made from the statement of its options."""

from argparse import Action, ArgumentParser, Namespace
from typing import Any

from hmltc.commands.options.base import Kind, Options, Parameter
from hmltc.core.errors import UsageError


def add_options(parser: ArgumentParser, options: type[Options]) -> None:
    groups: dict[str | None, Any] = {None: parser}
    for parameter in options.parameters():
        if parameter.option.python_only:
            continue
        heading = parameter.option.group
        if heading not in groups:
            groups[heading] = parser.add_argument_group(heading)
        keywords = _keywords(parameter)
        if parameter.is_positional:
            groups[heading].add_argument(parameter.name, **keywords)
        else:
            flag = parameter.option.flag or "--" + parameter.name.replace("_", "-")
            groups[heading].add_argument(
                flag, dest=parameter.name, required=parameter.is_required, **keywords
            )


def _keywords(parameter: Parameter) -> dict[str, Any]:
    """For `add_argument`. Ranges are left to the step, which reports all faults together."""
    keywords: dict[str, Any] = {"help": parameter.description.replace("%", "%%")}
    if parameter.option.metavar:
        keywords["metavar"] = parameter.option.metavar
    match parameter.kind:
        case Kind.SWITCH:
            keywords["action"] = "store_true"
        case Kind.INTEGER:
            keywords["type"] = int
        case Kind.NUMBER:
            keywords["type"] = float
        case Kind.CHOICE:
            keywords["choices"] = parameter.choices
        case Kind.PATHS | Kind.TEXTS if parameter.is_positional or parameter.option.takes_several:
            keywords["nargs"] = "+"
        case Kind.PATHS | Kind.TEXTS:
            keywords["action"] = "append"
        case Kind.PAIRS:
            keywords["action"] = _AddPair
        case Kind.SETTINGS:
            keywords["action"] = _AddSetting
    if keywords.get("action") in ("append", _AddPair, _AddSetting):
        keywords["help"] += "; may be repeated"
    if parameter.is_positional and not parameter.is_required:
        keywords["nargs"] = "?"
        keywords["default"] = parameter.default
    return keywords


class _AddPair(Action):
    """Gathers the `NAME=VALUE` arguments of a repeated flag in a dict."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, text: Any, flag: str | None = None
    ) -> None:
        vars(namespace).setdefault(self.dest, {}).update(self.parse(text))

    def parse(self, text: str) -> dict[str, Any]:
        name, equals_sign, value = text.partition("=")
        if not equals_sign:
            raise UsageError(f"Expected {self.metavar} after {self.option_strings[0]}; got {text!r}.")
        return {name.strip(): value}


class _AddSetting(_AddPair):
    def parse(self, text: str) -> dict[str, Any]:
        from hmltc.core.settings import parse_assignments  # pydantic is too heavy for `--help`.

        return parse_assignments([text])
