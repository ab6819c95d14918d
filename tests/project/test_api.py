"""The public names are instant to import, visible to type checkers, and documented."""

import ast
import inspect
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import get_type_hints, is_typeddict

import pytest

import hmltc

PACKAGE = Path(hmltc.__file__).parent
FUNCTIONS = [name for name in hmltc.__all__ if name.islower()]
PROGRAM = """\
import hmltc
hmltc.trian(1)
hmltc.train("corpus", out="model", wokers=2)
hmltc.train("corpus", out="model", workers="two")
hmltc.train("corpus")
hmltc.train("corpus", out="model")["fingerprnt"]
result: hmltc.TrainResult = hmltc.train("corpus", out="model", workers=2)
"""


@pytest.mark.parametrize("code", ["import hmltc", "import hmltc.cli; hmltc.cli.build_parser()"])
def test_importing_and_help_need_only_the_standard_library(code):
    script = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert {name.split(".")[0] for name in modules.split()} - sys.stdlib_module_names == {"hmltc"}


def test_type_checkers_are_shown_the_names_that_programs_get():
    tree = ast.parse((PACKAGE / "__init__.py").read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    shown = {
        name.name: node.module.removeprefix("hmltc.")
        for node in imports
        if node.module.startswith("hmltc.")
        for name in node.names
    }
    assert shown == hmltc._HOMES
    assert sorted(shown) == sorted(hmltc.__all__)
    assert all(getattr(hmltc, name).__name__ == name for name in shown)
    with pytest.raises(AttributeError, match="trian"):
        _ = hmltc.trian


def test_mypy_finds_wrong_names_arguments_and_keys(tmp_path):
    """Only the modules that `train`'s signature needs are followed, which keeps this quick."""
    followed = "hmltc,hmltc.commands.options.*,hmltc.commands.train"
    config = f"[mypy]\nfollow_imports = skip\nmypy_path = {PACKAGE.parent}\n"
    (tmp_path / "mypy.ini").write_text(f"{config}[mypy-{followed}]\nfollow_imports = silent\n")
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--no-site-packages", "--cache-dir", "cache", "program.py"]
    report = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stdout
    errors = [line for line in report.splitlines() if ": error:" in line]
    assert [(error.split(":")[1], error.split()[-1]) for error in errors] == [
        ("2", "[attr-defined]"),
        ("3", "[call-arg]"),
        ("4", "[arg-type]"),
        ("5", "[call-arg]"),
        ("6", "[typeddict-item]"),
    ], report


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_its_arguments_result_and_errors(name):
    function = getattr(hmltc, name)
    text = inspect.getdoc(function)
    for argument in inspect.signature(function).parameters:
        assert f"\n    {argument}: " in text
    assert "Returns:" in text or "Yields:" in text
    assert "Raises:" in text
    assert ">>> " in text


def test_classes_are_documented_and_commands_have_public_result_types():
    for name in set(hmltc.__all__) - set(FUNCTIONS):
        assert getattr(hmltc, name).__doc__, name
    functions = [getattr(hmltc, name) for name in FUNCTIONS]
    results = [
        get_type_hints(function)["return"] for function in functions if hasattr(function, "__wrapped__")
    ]
    assert len(results) >= 15
    assert all(is_typeddict(result) and result.__name__ in hmltc.__all__ for result in results)


def test_no_two_classes_share_a_name():
    trees = [ast.parse(file.read_text()) for file in PACKAGE.rglob("*.py")]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
