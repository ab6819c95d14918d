"""The command line: the only place that prints or exits."""

import argparse
import errno
import gc
import json
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from types import FrameType, TracebackType
from typing import Any, NoReturn

import hmltc
from hmltc.cli.commands import COMMANDS
from hmltc.cli.terminal import Printer, printable
from hmltc.cli.watching import watching
from hmltc.core.completion import as_one_command
from hmltc.core.errors import ClusterError, HmltcError, InputError, UsageError, choices_hint
from hmltc.core.libraries import libraries_explained
from hmltc.core.redaction import redact

_BAD_PATHS = (errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP)
_EXIT_CODES = """exit codes: 0 done, 1 unexpected failure, 2 wrong usage or settings, 3 bad input,
4 another run holds the output, 5 the cluster cannot give what was asked"""


def main(argv: Sequence[str] | None = None) -> NoReturn:
    signal.signal(signal.SIGTERM, _terminate)
    sys.excepthook = _show_traceback
    # Imports make a great many objects that live to the end. Scanning them again and again, and once more
    # on exit, is a large part of a short command's time.
    gc.set_threshold(100_000)
    code = execute(sys.argv[1:] if argv is None else argv)
    gc.freeze()
    sys.exit(code)


def execute(argv: Sequence[str]) -> int:
    """Run a command line, and give its exit code."""
    try:
        with as_one_command(), libraries_explained():
            _dispatch(argv)
    except HmltcError as error:
        return _fail(error)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # The reader, such as `head`, has gone, and the work may be unfinished.
        _discard_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            _flush_or_discard_output()
            return _fail(ClusterError(f"A disk is full. Free some space, and rerun. ({error})"))
        if error.errno in _BAD_PATHS or "AWS Error" in str(error):
            return _fail(InputError(str(error)))
        raise
    return 0


def _dispatch(argv: Sequence[str]) -> None:
    if argv and not argv[0].startswith("-") and argv[0] not in COMMANDS:
        raise UsageError(f"There is no command {argv[0]!r}. {choices_hint(argv[0], COMMANDS)}")
    arguments = vars(build_parser().parse_args(argv or ["--help"]))
    command = COMMANDS[arguments.pop("command")]
    as_json = arguments.pop("json", False)
    out = Printer()
    with watching(verbose=arguments.pop("verbose", False)):
        result: Any = command.run(arguments, Printer(sys.stderr) if as_json else out)
    if as_json:
        print(json.dumps(result, indent=1, allow_nan=False))
    else:
        command.module.show(result, out)
    sys.stdout.flush()


def build_parser() -> argparse.ArgumentParser:
    description = "Files scientific papers under a library's subject taxonomy. Start with: hmltc demo"
    parser = argparse.ArgumentParser("hmltc", description=description, epilog=_EXIT_CODES)
    parser.add_argument("--version", action="version", version=f"hmltc {hmltc.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        # An option that is not given is not passed, so that its default stands only in `hmltc.commands.options`.
        options = commands.add_parser(
            name,
            help=command.module.__doc__,
            description=command.module.__doc__,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        command.add_arguments(options)
        options.add_argument("--json", action="store_true", help="print the result as one JSON value")
        options.add_argument("--verbose", action="store_true", help="show the logs of Spark and Ray too")
    return parser


def _flush_or_discard_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        _discard_output()


def _discard_output() -> None:
    """Else Python fails again as it flushes at exit, and replaces the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(error: HmltcError) -> int:
    print(f"hmltc: {printable(str(error))}", file=sys.stderr)
    return error.exit_code


def _show_traceback(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    sys.stderr.write(redact("".join(traceback.format_exception(kind, error, trace))))


def _terminate(number: int, frame: FrameType | None) -> NoReturn:
    """Unwind, so that locks are released and workers are stopped."""
    sys.exit(128 + number)
