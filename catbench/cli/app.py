"""The `catbench` command: its subcommands, and the one place where errors become messages."""

import io
import os
import signal
import sys
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from catbench import __version__
from catbench.base.errors import CatbenchError
from catbench.base.prints import send_prints_to
from catbench.cli.console import guard_streams, say, silence
from catbench.cli.options import Command

# Each is a module of this package with a function called `command`.
COMMANDS = {
    "inspect": "Show how a table is read, or what a saved model holds.",
    "encode": "Write a table with its categories encoded.",
    "compare": "Find which encoding and model work best.",
    "suite": "Rank encodings over many tables.",
    "tune": "Search for better parameters.",
    "train": "Fit one pipeline and save it.",
    "ensemble": "Combine pipelines and save them as one model.",
    "predict": "Apply a saved model to new rows.",
    "submit-format": "Write and check a competition file.",
    "evaluate": "Score a saved model on fresh labelled rows.",
    "explain": "Show what a saved model relies on, and where it errs.",
    "cardinality": "Run the decision-tree study.",
    "report": "Turn saved results into an HTML page.",
    "cache": "Show or clear stored results.",
}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"catbench {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find which categorical encoding and model work best on a CSV, then tune, ensemble and submit."""


def build_app(commands: Collection[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="catbench",
        callback=_overview,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        # Rich's help is slow to start, and would draw boxes round errors in logs.
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in commands:
        module = import_module(f"catbench.cli.{name.replace('-', '_')}")
        app.command(name, cls=Command, short_help=COMMANDS[name])(module.command)
    return app


def main() -> None:
    _unwind_on_signals()
    # A stream that the shell has closed is None.
    sys.stdout, sys.stderr = (stream or Path(os.devnull).open("w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Files and pipes get UTF-8 whatever the locale. A terminal gets what it can show.
        sys.stdout.reconfigure(encoding=sys.stdout.encoding if sys.stdout.isatty() else "utf-8", errors="replace")
    guard_streams()
    send_prints_to(lambda: sys.stderr)  # A progress bar puts its own in its place.
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        try:
            build_app(asked or COMMANDS)(prog_name="catbench")
        finally:
            sys.stdout.flush()
    except CatbenchError as error:
        _fail(str(error))
    except MemoryError:
        _fail("Out of memory. Use fewer rows or columns, a narrower method, or a lower --jobs.")
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        silence(sys.stdout)
        if isinstance(error, BrokenPipeError):
            sys.exit(0)
        _fail(f"{error.filename or 'Cannot write the output'}: {error.strerror or error}.")


def _unwind_on_signals() -> None:
    """Being told to end, or losing the terminal, acts as Ctrl-C does: workers end and temporary files go."""
    endings = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]

    def unwind(*_: object) -> None:
        for number in endings:  # A closed terminal sends SIGHUP twice, and the second must not cut the tidying short.
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in endings:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, unwind)


def _fail(message: str) -> None:
    say(message, "Error: ")
    sys.exit(2)
