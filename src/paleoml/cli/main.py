"""Run a command, and turn whatever goes wrong into a message."""

import atexit
import errno
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence

from paleoml import __version__
from paleoml.cli import project, studies
from paleoml.cli.parser import Parser, example_text
from paleoml.core import memory
from paleoml.core.credentials import redact
from paleoml.errors import PaleomlError

DEBUG_VARIABLE = "PALEOML_DEBUG"


def main(words: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output on Windows cannot spell every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    if words is None:
        # The collector would go through every library's objects once more on the way out.
        atexit.register(gc.freeze)
    words = sys.argv[1:] if words is None else words
    arguments = build_parser(words).parse_args(words or ["--help"])
    debugging = bool(os.environ.get(DEBUG_VARIABLE))
    if not debugging:
        _silence_libraries()
    try:
        with memory.tuned():
            arguments.action(arguments)
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
    except Exception as error:
        if debugging:
            raise
        print(f"Error: {redact(_explain(error))}", file=sys.stderr)
        return 1
    return 0


def build_parser(words: Sequence[str]) -> Parser:
    """The parser for this command line. Only the study that `words` names is imported."""
    example = "train taxonomy --specimens teeth.xlsx --label genus --out teeth-model"
    parser = Parser(
        prog="paleoml",
        description="Machine learning for palaeontology.",
        epilog=example_text(example),
    )
    parser.add_argument("--version", action="version", version=f"paleoml {__version__}")
    parser.add_commands("command")
    studies.add_to(parser, words)
    project.add_to(parser, words)
    return parser


def _silence_libraries() -> None:
    warnings.simplefilter("ignore")
    # Worker processes inherit this.
    os.environ["PYTHONWARNINGS"] = "ignore"
    logging.getLogger().addHandler(logging.NullHandler())
    logging.getLogger("paleoml").addHandler(logging.lastResort or logging.StreamHandler())


def _explain(error: Exception) -> str:
    if isinstance(error, PaleomlError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Try --jobs 1, or a smaller data set."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space and run this again; earlier results are intact."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return (
        f"paleoml failed unexpectedly ({type(error).__name__}: {error}). "
        f"Please report it, with the details that {DEBUG_VARIABLE}=1 shows."
    )
