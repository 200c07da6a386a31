"""Parses the numbers, flags and times in a table's cells, in the many ways that people and programs write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from sim.arrays import Array

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"\d{1,3}([., '])\d{3}(\1\d{3})+([.,]\d+)?")  # a lone mark is read as a decimal mark
_FRACTION = r"(?:([.,:_-]?)(\d{1,9}))?(?!\d)"
STAMP = re.compile(
    r"(?<!\d)(20\d\d|1970)[-_/.]?([01]\d)[-_/.]?([0-3]\d)[ T_-]{0,2}([0-2]\d)[-_:.]?([0-5]\d)[-_:.]?([0-5]\d)"
    + _FRACTION
)
UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{32}")
_TIME_OF_DAY = re.compile(r"(?<![\d:])(?:(\d\d?):)?(\d\d?):(\d\d)" + _FRACTION)


def number(value: object) -> float:
    """Parse a finite number, written with a decimal point or a decimal comma. Anything else gives NaN."""
    text = unicodedata.normalize("NFKC", str(value)).strip().replace("\N{MINUS SIGN}", "-")
    if grouped := _THOUSANDS.fullmatch(text):
        text = text.replace(grouped[1], "")
    parsed = float(text.replace(",", ".")) if len(text) < 100 and _NUMBER.fullmatch(text) else math.nan
    return parsed if math.isfinite(parsed) else math.nan


def numbers(cells: Sequence[str]) -> Array:
    return np.array(list(map(number, cells)), float)


def flag(cell: str) -> bool:
    """Parse a yes-or-no cell. A blank, 0, "off", and text that starts with f, n or - (false, no, none) are False."""
    return not (number(cell) == 0 or cell.lower()[:1] in "fn-" or cell.lower() == "off")


def _fraction(mark: str | None, digits: str | None) -> float:
    """Parse the fraction of a second that follows `mark`.

    Unless the mark is a decimal point or comma, the digits may be milliseconds with no padding: `:11` is 11 ms.
    """
    return float(int(digits) / 10 ** max(len(digits), 0 if mark in (".", ",") else 3)) if digits else 0.0


def stamp(text: str) -> float:
    """Find a date and time anywhere in the text, or else a time of day. Returns seconds, or NaN if there is neither."""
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
    """Parse a cell as a time. A date or a time of day gives seconds, but a plain number is left in its own unit."""
    value = number(cell)
    return stamp(cell) if math.isnan(value) or (len(cell) >= 14 and STAMP.fullmatch(cell)) else value


def time_in_name(path: str) -> float:
    """Find the time in a file's name: a date, a number of ten digits or more, or a time of day. Otherwise give NaN."""
    name = UUID.sub("", re.split(r"[\\/]", path)[-1])
    long = re.findall(r"\d{10,}(?:\.\d+)?", name)
    return number(long[-1]) if long and not STAMP.search(name) else stamp(name)
