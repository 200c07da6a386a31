"""Reads the TOML files in which road types and cars are described, with a clear error for each mistake."""

import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from sim.errors import InputError, check_range

MAX_FILE_BYTES = 100_000
MAX_ITEMS = 40  # the most stripes, or lanes of traffic, in one file
Colour = tuple[int, int, int]


def read_toml(kind: str, given: str | os.PathLike[str], built_in: Sequence[str]) -> tuple[str, str]:
    """The name and the TOML text of a road type or a car, built in or from a file. A file's stem is the name."""
    if given in built_in:
        return str(given), (files("sim") / f"{kind}s" / f"{given}.toml").read_text("utf-8")
    path = Path(given)
    if not path.is_file():
        raise InputError(
            f"unknown {kind} '{given}': choose from {', '.join(built_in)}, or name a TOML file that exists"
        )
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is too large for a {kind} file: the limit is {MAX_FILE_BYTES:,} bytes")
    try:
        return path.stem, path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text, which TOML requires; save it as UTF-8") from error


class Table:
    """A TOML table whose values are checked as they are read.

    The allowed keys are the fields of the class `model`, except those in `without`. Errors put `label` before a key.
    """

    def __init__(self, values: object, label: str, model: type, without: Sequence[str] = ("name", "toml")) -> None:
        if not isinstance(values, dict):
            raise InputError(f"{label.strip(' .')} must be a table of keys and values")
        known = [key for key in model.__annotations__ if key not in without]
        if unknown := [key for key in values if key not in known]:
            raise InputError(f"unknown key {label}{unknown[0]}; the keys here are {', '.join(known)}")
        self.values, self.label = values, label

    def get(self, key: str, default: object = None) -> Any:
        """The value of `key`. A key with no default is required."""
        if key not in self.values and default is None:
            raise InputError(f"{self.label}{key} is missing")
        return self.values.get(key, default)

    def number(self, key: str, low: float, high: float, default: float | None = None) -> float:
        check_range(self.label + key, value := self.get(key, default), low, high)
        return float(value)

    def length(self, key: str, low: float, high: float, scale: int, default: float | None = None) -> float:
        """Read a length in true metres, and multiply it by `scale`. `low`, `high` and `default` are already scaled."""
        return scale * self.number(key, low / scale, high / scale, None if default is None else default / scale)

    def flag(self, key: str) -> bool:
        if not isinstance(value := self.get(key, False), bool):
            raise InputError(f"{self.label}{key} must be true or false")
        return value

    def colour(self, key: str, default: Colour | None = None) -> Colour:
        value = self.get(key, default)
        if not isinstance(value, list | tuple) or len(value) != 3:
            raise InputError(f"{self.label}{key} must be [red, green, blue]")
        for part in value:
            check_range(f"each part of {self.label}{key}", part, 0, 255, whole=True)
        return value[0], value[1], value[2]

    def tables(self, key: str, model: type) -> list["Table"]:
        items = self.get(key, [])
        if not isinstance(items, list) or len(items) > MAX_ITEMS:
            raise InputError(f"{key} must be at most {MAX_ITEMS} tables, each headed [[{key}]]")
        return [Table(item, f"{key}[{number}].", model) for number, item in enumerate(items, 1)]
