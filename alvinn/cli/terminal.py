"""What commands print, and the files they take and make."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

from alvinn.data.files import check_output, home, numbered
from sim.errors import InputError
from sim.text import printable


class Terminal:
    """With `--json`, standard output holds one object and everything else goes to standard error."""

    def __init__(self, as_json: bool = False) -> None:
        self.as_json, self._stream = as_json, sys.stderr if as_json else sys.stdout

    def say(self, *lines: object) -> None:
        for line in lines:
            print(printable(line), file=self._stream, flush=True)

    def result(self, values: dict[str, Any]) -> None:
        if self.as_json:
            print(json.dumps(values, allow_nan=False))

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


def output_path(
    given: Path | None, folder: str, stem: str, suffix: str, force: bool, inputs: Iterable[Path] = ()
) -> Path:
    """Where an output goes. It is checked now, so that no work is done in vain."""
    path = given or shown(numbered(home() / folder, stem, suffix))
    if path.suffix.lower() != suffix:
        raise InputError(f"{path}: this output's name must end in {suffix}")
    check_output(path, force, inputs)
    return path


def figure(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def load_function(option: str, name: str) -> Callable[..., Any]:
    """`module:function`, looked for in the caller's folder too."""
    module, _, function = name.partition(":")
    if not (function and all(part.isidentifier() for part in module.split("."))):
        raise InputError(f"{option} must look like module:function, not '{name}'")
    sys.path.insert(0, str(Path.cwd()))
    try:
        found: Callable[..., Any] = getattr(import_module(module), function)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise InputError(f"{option} {name}: {error}") from error
    if not callable(found):
        raise InputError(f"{option} {name} is not a function")
    return found
