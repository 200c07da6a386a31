"""Helpers for commands: printing, progress bars, choosing output files, and loading a user's function."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import sim
from alvinn import SIM_TAKEN
from alvinn.data.files import Output, home
from sim.errors import InputError, failure_in
from sim.text import printable


class Terminal:
    """Prints a command's output. With `--json`, one object goes to standard output and all else to standard error."""

    def __init__(self, as_json: bool = False) -> None:
        self._results = sys.stdout if as_json else None
        if as_json:  # a user's gradient or policy may print too; `main` puts the stream back
            sys.stdout = sys.stderr

    def say(self, *lines: object) -> None:
        for line in lines:
            print(printable(line), flush=True)

    def result(self, values: dict[str, Any]) -> None:
        """Print the command's JSON object, if `--json` was given."""
        if self._results:
            print(json.dumps(values, allow_nan=False), file=self._results)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Print a table. Its lines are never wrapped or cut short, so that they can be pasted and searched."""
        cells = [list(map(printable, row)) for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        self.say(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))

    def suggest(self, *arguments: object) -> None:
        """Print the command that the user may want to run next."""
        words = list(map(str, arguments))
        quoted = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
        self.say(f"Next: {os.environ.get('ALVINN_COMMAND', 'alvinn')} {quoted}")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Show a progress bar, and yield a function to call with the share of the work that is done.

    If standard error is not a terminal, a line is printed after each quarter instead.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    quarters = 0
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(printable(title), total=1)

    def update(share: float) -> None:
        nonlocal quarters
        bar.update(task, completed=share)
        if not console.is_terminal and int(4 * share) > quarters:
            quarters = int(4 * share)
            print(f"{printable(title)}: {share:.0%}", file=sys.stderr, flush=True)

    with bar if console.is_terminal else nullcontext():
        yield update


def shown(path: Path) -> Path:
    """Shorten a path for display, by making it relative to the current folder if it lies inside that folder."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def default_output(folder: str, stem: str, suffix: str) -> Output:
    return Output.numbered(shown(home() / folder), stem, suffix)


def checked(output: Output, suffix: str) -> Output:
    """Check an output's suffix and that it can be written. Commands do this first, so that no work is wasted."""
    if output.path.suffix.lower() != suffix:
        raise InputError(f"{output}: this output's name must end in {suffix}")
    output.check()
    return output


def output_for(given: Path | None, folder: str, stem: str, suffix: str, force: bool) -> Output:
    """Return the checked output: the path that the user gave, or else a new numbered name in `folder`."""
    return checked(Output(given, force) if given else default_output(folder, stem, suffix), suffix)


def counts(values: dict[str, int]) -> str:
    return ", ".join(f"{name}: {count}" for name, count in values.items()) or "none"


def figure(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def load_function(option: str, name: str) -> Callable[..., Any]:
    """Import the function that an option names as `module:function`. The current folder is searched too."""
    module, _, function = name.partition(":")
    module = module.removesuffix(".py")
    if not (function and all(part.isidentifier() for part in module.split("."))):
        raise InputError(f"{option} must look like module:function, not '{name}'")
    if module == "sim" and not hasattr(sim, function):
        raise InputError(f"{option} {name}: {SIM_TAKEN}")
    # Worker processes search the same path, and must find alvinn's own `sim` first.
    clash = (spec := PathFinder.find_spec("sim", [str(Path.cwd())])) and spec.origin not in (None, sim.__file__)
    sys.path.insert(len(sys.path) if clash else 0, str(Path.cwd()))
    try:
        found: Callable[..., Any] = getattr(import_module(module), function)
    except (Exception, SystemExit) as error:  # importing runs the user's code, which can fail in any way
        cause = SIM_TAKEN if clash and "'sim'" in str(error) else failure_in(error, module.rpartition(".")[2] + ".py")
        raise InputError(f"{option} {name}: {cause}") from error
    if not callable(found):
        raise InputError(f"{option} {name} is not a function")
    return found
