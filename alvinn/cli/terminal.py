"""What commands print, and the files they take and make."""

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
    """With `--json`, standard output holds one object and everything else goes to standard error."""

    def __init__(self, as_json: bool = False) -> None:
        self._results = sys.stdout if as_json else None
        if as_json:  # a user's gradient or policy may print too; `main` puts the stream back
            sys.stdout = sys.stderr

    def say(self, *lines: object) -> None:
        for line in lines:
            print(printable(line), flush=True)

    def result(self, values: dict[str, Any]) -> None:
        if self._results:
            print(json.dumps(values, allow_nan=False), file=self._results)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Never wrapped or cut short, so that it can be pasted and searched."""
        cells = [list(map(printable, row)) for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        self.say(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))

    def suggest(self, *arguments: object) -> None:
        words = list(map(str, arguments))
        quoted = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
        self.say(f"Next: {os.environ.get('ALVINN_COMMAND', 'alvinn')} {quoted}")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share that is done. A log file gets a line for each quarter."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console, quarters = Console(stderr=True), 0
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
    """A path as short as the caller's folder allows."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def default_output(folder: str, stem: str, suffix: str) -> Output:
    return Output.numbered(shown(home() / folder), stem, suffix)


def checked(output: Output, suffix: str) -> Output:
    """An output is checked first, so that no work is done in vain."""
    if output.path.suffix.lower() != suffix:
        raise InputError(f"{output}: this output's name must end in {suffix}")
    output.check()
    return output


def output_for(given: Path | None, folder: str, stem: str, suffix: str, force: bool) -> Output:
    return checked(Output(given, force) if given else default_output(folder, stem, suffix), suffix)


def counts(values: dict[str, int]) -> str:
    return ", ".join(f"{name}: {count}" for name, count in values.items()) or "none"


def figure(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def load_function(option: str, name: str) -> Callable[..., Any]:
    """`module:function`, looked for in the caller's folder too."""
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
