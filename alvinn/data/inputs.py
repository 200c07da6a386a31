"""Remembers every file that a command reads, so that `Output` can refuse to replace one.

Python's audit hook reports each file that is opened. No command has to list its inputs, and the files that it finds by
itself are covered too, such as the video beside a log.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from sim.errors import InputError


@dataclass
class _Inputs:
    files: set[tuple[int, int]] = field(default_factory=set)
    folders: list[Path] = field(default_factory=list)


_commands: list[_Inputs] = []  # empty in a script, which may well load a model and save it under the same name


def _identity(path: Any) -> tuple[int, int]:
    """A file has the same identity under every name and link."""
    status = os.stat(path)  # noqa: PTH116
    return status.st_dev, status.st_ino


def _on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    is_read = event == "sqlite3.connect" or (event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if is_read and _commands:
        with suppress(OSError, ValueError):
            _commands[-1].files.add(_identity(arguments[0]))


@cache
def _install_hook() -> None:
    sys.addaudithook(_on_audit)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Run one command."""
    _install_hook()
    _commands.append(_Inputs())
    try:
        yield
    finally:
        _commands.pop()


def protect_folder(folder: Path) -> None:
    """A folder that the user names as a recording is an input as a whole, so nothing may be written inside it."""
    for inputs in _commands:
        inputs.folders.append(folder)


def refuse_if_input(output: Path, replaces: bool) -> None:
    """An output that takes another name when its own is taken `replaces` nothing."""
    for inputs in _commands:
        if replaces and output.exists() and _identity(output) in inputs.files:
            raise InputError(f"{output} is an input of this command, so it cannot be replaced; choose another output")
        for folder in inputs.folders:
            if output.resolve().is_relative_to(folder.resolve()):
                raise InputError(f"{output} would change the input {folder}; choose another output")
