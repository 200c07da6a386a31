"""Remembers every file that a command reads, so that `Output` can refuse to replace one.

Python's audit hook reports each file that is opened. So no command has to list its inputs, and files that a command
finds by itself, such as the video beside a log, are protected too.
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


# The inputs of each running command. The list is empty in a user's script, which is free to load a model and then save
# the model under the same name.
_commands: list[_Inputs] = []


def _identity(path: Any) -> tuple[int, int]:
    """Return a file's device and inode, which are the same under all of its names and links."""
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
    """Note every file that is read inside this block. The block should run one command."""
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
    """Raise an error if `output` would replace an input file, or lies inside an input folder.

    `replaces` is False for an output that moves to another name when its own name is taken.
    """
    for inputs in _commands:
        if replaces and output.exists() and _identity(output) in inputs.files:
            raise InputError(f"{output} is an input of this command, so it cannot be replaced; choose another output")
        for folder in inputs.folders:
            if output.resolve().is_relative_to(folder.resolve()):
                raise InputError(f"{output} would change the input {folder}; choose another output")
