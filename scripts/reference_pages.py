"""A hook for MkDocs that writes the reference pages from the commands, the recipes and the public names."""

import ast
import html
import inspect
import re
import textwrap
from pathlib import Path
from typing import is_typeddict

from mkdocs.structure.files import File
from pydantic import BaseModel

import hmltc
from hmltc.cli import build_parser
from hmltc.features.concepts.settings import ConceptSettings
from hmltc.models.catalogue import RECIPES, recipe_class

CHANGELOG = Path(__file__).parents[1] / "CHANGELOG.md"
COMMON_FLAGS = {"help", "json", "verbose"}


def on_files(files, config):
    pages = {
        "reference/commands.md": commands_page(),
        "reference/settings.md": settings_page(),
        "reference/python.md": python_page(),
        "changelog.md": CHANGELOG.read_text().replace("](docs/", "]("),
    }
    for path, text in pages.items():
        files.append(File.generated(config, path, content=text))
    return files


def commands_page():
    parts = [
        "# Commands",
        "Each command also takes `--json`, which prints the result as one JSON value, and `--verbose`, which "
        "shows the logs of Spark and Ray. Progress and warnings go to standard error.",
    ]
    [commands] = [action for action in build_parser()._actions if action.dest == "command"]
    for name, parser in commands.choices.items():
        actions = [action for action in parser._actions if action.dest not in COMMON_FLAGS]
        needed = [written(action) for action in actions if action.required or not action.option_strings]
        rows = [(f"`{written(action)}`", plain(action.help.replace("%%", "%"))) for action in actions]
        usage = " ".join(["hmltc", name, *needed])
        parts += [f"## {name}", plain(parser.description), f"```sh\n{usage}\n```"]
        parts.append(table(("Argument", "Meaning"), rows))
    return "\n\n".join(parts)


def written(action):
    """An argument as a user types it."""
    value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    value = {0: "", "+": f"{value}...", "?": f"[{value}]"}.get(action.nargs, value)
    return " ".join([*action.option_strings, value]).strip()


def settings_page():
    parts = [
        "# Recipes' settings",
        "```sh\nhmltc train corpus --out model --recipe fast --set width=256\n```",
    ]
    classes = {name: recipe_class(name) for name in RECIPES} | {"concepts": ConceptSettings}
    for name, settings in classes.items():
        parts += [f"## {name}", table(("Setting", "Default", "Meaning"), setting_rows(settings))]
    return "\n\n".join(parts)


def setting_rows(settings, section=None, prefix=""):
    """`section` is the default of a nested class, which may differ from that class's own defaults."""
    comments = field_comments(settings)
    for name, field in settings.model_fields.items():
        default = getattr(section, name) if section else field.get_default(call_default_factory=True)
        if isinstance(default, BaseModel):
            yield from setting_rows(type(default), default, f"{prefix}{name}.")
        else:
            shown = "required" if field.is_required() else f"`{default!r}`"
            yield f"`{prefix}{name}`", shown, plain(field.description or comments.get(name, ("", ""))[1])


def python_page():
    parts = ["# Python", "These are all the public names. A command's function returns what `--json` prints."]
    for name in sorted(hmltc.__all__, key=lambda name: (not name.islower(), name)):
        value = getattr(hmltc, name)
        parts += [f"## hmltc.{name}", docstring(value)]
        if is_typeddict(value):
            rows = [
                (f"`{key}`", f"`{kind}`", plain(said)) for key, (kind, said) in field_comments(value).items()
            ]
            parts.append(table(("Field", "Type", "Meaning"), rows))
        elif inspect.isclass(value):
            for method, member in vars(value).items():
                if not method.startswith("_") and isinstance(member, classmethod | type(docstring)):
                    parts += [f"**{name}.{method}**", docstring(getattr(value, method))]
    return "\n\n".join(parts)


def docstring(value):
    """Its signature and its text, with the sections such as Args as they are laid out."""
    summary, *sections = re.split(r"\n\n(?=[A-Z]\w+:\n)", inspect.getdoc(value) or "")
    parts = [plain(summary)]
    if inspect.isroutine(value):
        arguments = [
            str(parameter.replace(annotation=parameter.empty))
            for parameter in inspect.signature(value).parameters.values()
            if parameter.name != "self"
        ]
        call = textwrap.fill(f"{value.__name__}({', '.join(arguments)})", 90, subsequent_indent="    ")
        parts.insert(0, f"```python\n{call}\n```")
    return "\n\n".join([*parts, *(f"```text\n{section}\n```" for section in sections)])


def field_comments(cls):
    """By name, each field's type, and the comment above or beside it. Inherited fields come first."""
    fields = {}
    for base in getattr(cls, "__orig_bases__", cls.__bases__):
        if getattr(base, "__module__", "").startswith("hmltc."):
            fields |= field_comments(base)
    lines = inspect.getsource(cls).splitlines()
    for node in ast.parse("\n".join(lines)).body[0].body:
        if isinstance(node, ast.AnnAssign):
            above = re.search(r"(?:\n *#.*)*$", "\n".join(lines[: node.lineno - 1]))[0]
            beside = "\n".join(lines[node.lineno - 1 : node.end_lineno])
            comment = " ".join(re.findall(r"\s# (.*)", f"{above}\n{beside}"))
            fields[node.target.id] = (ast.unparse(node.annotation), comment)
    return fields


def plain(text):
    """Markdown would take <x> for a tag. Within backticks it is text already."""
    pieces = re.split(r"(`[^`]*`)", text)
    return "".join(piece if piece.startswith("`") else html.escape(piece, quote=False) for piece in pieces)


def table(heads, rows):
    def cell(text):
        return re.sub(r"(`[^`]*`)|\|", lambda found: found[1] or r"\|", " ".join(text.split()))

    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)
