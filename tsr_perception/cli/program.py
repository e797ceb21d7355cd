"""The argparse framework of `sign-guard` and `sign-lab`: options and one-line errors."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from io import TextIOWrapper
from typing import Any, NoReturn

import msgspec
from msgspec import inspect

from trt_engines.library import EngineError
from tsr_perception import __version__
from tsr_perception.common.environment import prepare_libraries
from tsr_perception.common.errors import InputError
from tsr_perception.settings import options

_PARSERS: dict[type, type] = {inspect.IntType: int, inspect.FloatType: float, inspect.StrType: str}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")

    def declare(
        self, declared: type[msgspec.Struct], only: Collection[str] = (), **defaults: object
    ) -> None:
        for name, description, kind, default, _ in options(declared):
            if only and name not in only:
                continue
            default = defaults.get(name, default)
            how: dict[str, Any]
            if isinstance(kind, inspect.BoolType):
                how = {"action": "store_true"}
            elif isinstance(kind, inspect.LiteralType):
                how = {"choices": kind.values}
            elif isinstance(kind, inspect.TupleType):
                items = kind.item_types
                how = {"type": _PARSERS[type(items[0])], "nargs": len(items), "metavar": "N"}
            else:
                how = {"type": _PARSERS[type(kind)]}
            shown = f"{description} (default: {default})" if default else description
            self.add_argument(f"--{name.replace('_', '-')}", default=default, help=shown, **how)


class Commands:
    """Subcommands name their handler as `module:function`, which is loaded only when it runs."""

    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self._commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def _add(self, name: str, description: str) -> Parser:
        return self._commands.add_parser(name, help=description, description=description)

    def command(self, name: str, handler: str, description: str) -> Parser:
        parser = self._add(name, description)
        parser.set_defaults(handler=handler)
        return parser

    def group(self, name: str, description: str) -> "Commands":
        return Commands(self._add(name, description))


@contextmanager
def _unwinding_when_stopped() -> Iterator[None]:
    """By default these signals end Python on the spot, which leaves its temporary files behind."""
    stops = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) == signal.SIG_DFL]

    def unwind(number: int, _: object) -> NoReturn:
        for stop in stops:  # `timeout` sends its signal twice.
            signal.signal(stop, signal.SIG_IGN)
        sys.exit(128 + number)

    for stop in stops:
        signal.signal(stop, unwind)
    try:
        yield
    finally:
        for stop in stops:
            if signal.getsignal(stop) is unwind:
                signal.signal(stop, signal.SIG_DFL)


class Program(Commands):
    def __init__(self, name: str, description: str) -> None:
        super().__init__(Parser(prog=name, description=description))
        self._parser.add_argument("--version", action="version", version=__version__)

    def run(self, argv: Sequence[str] | None) -> int:
        arguments = self._parser.parse_args(argv)
        logging.basicConfig(format=f"{self._parser.prog}: %(message)s")
        module, function = arguments.handler.split(":")
        prepare_libraries()
        if isinstance(sys.stdout, TextIOWrapper):  # A file's name need not be UTF-8.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with _unwinding_when_stopped():
                return getattr(import_module(module), function)(arguments) or 0
        except BrokenPipeError:  # As with `| head`. Python would complain again on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        except KeyboardInterrupt:
            return 130
        except (InputError, EngineError, OSError) as error:
            print(f"{self._parser.prog}: {error}", file=sys.stderr)
            return 2


def given(declared: type[msgspec.Struct], arguments: argparse.Namespace) -> dict[str, Any]:
    return {
        name: value for name, value in vars(arguments).items() if name in declared.__struct_fields__
    }
