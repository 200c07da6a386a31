"""Numbers, flags and times, as people and their programs write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from sim.arrays import Array

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"\d{1,3}([., '])\d{3}(\1\d{3})+([.,]\d+)?")  # a single mark is a decimal one
_FRACTION = r"(?:([.,:_-]?)(\d{1,9}))?(?!\d)"
STAMP = re.compile(
    r"(?<!\d)(20\d\d|1970)[-_/.]?([01]\d)[-_/.]?([0-3]\d)[ T_-]{0,2}([0-2]\d)[-_:.]?([0-5]\d)[-_:.]?([0-5]\d)"
    + _FRACTION
)
UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{32}")
_TIME_OF_DAY = re.compile(r"(?<![\d:])(?:(\d\d?):)?(\d\d?):(\d\d)" + _FRACTION)


def number(value: object) -> float:
    """A finite number, with a decimal point or comma; NaN for anything else."""
    text = unicodedata.normalize("NFKC", str(value)).strip().replace("\N{MINUS SIGN}", "-")
    if grouped := _THOUSANDS.fullmatch(text):
        text = text.replace(grouped[1], "")
    parsed = float(text.replace(",", ".")) if len(text) < 100 and _NUMBER.fullmatch(text) else math.nan
    return parsed if math.isfinite(parsed) else math.nan


def numbers(cells: Sequence[str]) -> Array:
    return np.array(list(map(number, cells)), float)


def flag(cell: str) -> bool:
    """False for a blank, 0, and no, false or none in most languages."""
    return not (number(cell) == 0 or cell.lower()[:1] in "fn-" or cell.lower() == "off")


def _fraction(mark: str | None, digits: str | None) -> float:
    """After anything but a decimal mark, milliseconds may be unpadded: `:11` is 11 ms."""
    return float(int(digits) / 10 ** max(len(digits), 0 if mark in (".", ",") else 3)) if digits else 0.0


def stamp(text: str) -> float:
    """Seconds, from a date and time anywhere in the text, or else from a time of day."""
    if found := STAMP.findall(text):
        year, month, day, hour, minute, second = map(int, found[-1][:6])
        try:
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp() + _fraction(*found[-1][6:])
        except ValueError:
            return math.nan
    if clock := _TIME_OF_DAY.search(text):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + int(clock[3]) + _fraction(clock[4], clock[5])
    return math.nan


def time_in(cell: str) -> float:
    """A plain number is left in its own unit."""
    value = number(cell)
    return stamp(cell) if math.isnan(value) or (len(cell) >= 14 and STAMP.fullmatch(cell)) else value


def time_in_name(path: str) -> float:
    name = UUID.sub("", re.split(r"[\\/]", path)[-1])
    long = re.findall(r"\d{10,}(?:\.\d+)?", name)
    return number(long[-1]) if long and not STAMP.search(name) else stamp(name)
