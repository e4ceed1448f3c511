"""A parser with friendly errors. Nothing here imports a scientific library."""

import argparse
import re
from collections.abc import Callable
from typing import Any, NoReturn

from paleoml.errors import suggestion

Action = Callable[[argparse.Namespace], None]


class Parser(argparse.ArgumentParser):
    """A parser that answers a mistyped option with the nearest real one."""

    def __init__(self, **details: Any) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=layout, **details)
        self.commands: Any = None

    def add_commands(self, dest: str) -> None:
        """Make the next word choose among commands, and store it as `dest`."""
        self.commands = self.add_subparsers(dest=dest, metavar=dest.upper(), required=True)

    def command(self, action: Action, purpose: str, example: str) -> "Parser":
        """Add a command that is named after the function that carries it out."""
        parser = self.commands.add_parser(
            action.__name__,
            help=purpose,
            description=purpose[0].upper() + purpose[1:] + ".",
            epilog=example_text(example),
        )
        parser.set_defaults(action=action)
        return parser

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Refuse an unknown option here, where the command's own options are known."""
        if self.commands is None:
            known = ["--help", *re.findall(r"--[\w-]+", self.format_usage())]
            for word in args or ():
                option = word.partition("=")[0]
                if re.match("--[a-zA-Z]", option) and option not in known:
                    self.error(f"there is no option {option}. {suggestion(option, known)}")
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        """Give the message without the wall of usage."""
        self.exit(2, f"Error: {message}\nSee '{self.prog} --help'.\n")


def example_text(words: str) -> str:
    """The end of a help page."""
    return f"example:\n  paleoml {words}"
