"""The error for anything a user can put right: a bad file, name or number."""

import traceback
from numbers import Integral, Real
from pathlib import Path


class InputError(ValueError):
    """An error whose message is one line that names the cause. Commands print the line and exit with status 2."""


def check_range(name: str, value: object, low: float, high: float, *, whole: bool = False) -> None:
    """Raise an InputError that mentions `name`, unless `value` is a number from `low` to `high`. NaN is refused."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):  # type: ignore[operator]
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} from {low:.10g} to {high:.10g}, not {value!r:.40}")


def failure_in(error: BaseException, file: str) -> str:
    """Describe an error in a user's own code in one line, with the number of the last line of `file` that ran."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).name == file]
    return (f"{file}, line {lines[-1]}: " if lines else "") + f"{type(error).__name__}: {error}"
