"""Selects frames of a recording, by a range of seconds or by a rule."""

import math
from collections.abc import Callable

import numpy as np

from alvinn.data.recording import NETWORK, Recording
from sim.arrays import Array
from sim.errors import InputError, check_range


def _before(recording: Recording, events: Array, seconds: float) -> Array:
    """Return a mask of the frames up to `seconds` before an event. The `events` are sorted frame indices."""
    index = np.arange(len(recording))
    following = np.append(events, np.inf)[np.searchsorted(events, index, "right")]
    return following - index <= round(seconds * recording.header.rate_hz)


def _slow(recording: Recording, share: float) -> Array:
    """Return a mask of the frames whose speed, or else throttle, is below this share of the median while moving."""
    pace = recording.speed if np.isfinite(recording.speed).any() else recording.throttle * recording.forward
    if not (usual := pace[recording.moving & (pace > 0)]).size:
        raise InputError("this recording has neither a speed nor a throttle, so its slow frames are not known")
    return pace < share * np.median(usual)


def _takeover(recording: Recording, seconds: float) -> Array:
    """Return a mask of the frames just before another driver took the wheel from a network."""
    by_network = recording.driver == NETWORK
    return _before(recording, np.flatnonzero(by_network[:-1] & ~by_network[1:]) + 1, seconds)


def _stop(recording: Recording, seconds: float) -> Array:
    """Return a mask of the frames just before the car stopped."""
    moving = recording.moving
    return _before(recording, np.flatnonzero(moving[:-1] & ~moving[1:]) + 1, seconds) & moving


# Each rule has a function that returns a mask, a default for that function's number, and a maximum for the number.
RULES: dict[str, tuple[Callable[[Recording, float], Array], float, float]] = {
    "slow": (_slow, 0.5, 1),
    "takeover": (_takeover, 2.0, 60),
    "stop": (_stop, 2.0, 60),
    "sharp": (lambda recording, steering: np.abs(recording.steering) >= steering, 0.99, 1),
}


def seconds_range(option: str, text: str, count: int, rate_hz: float) -> range:
    """Return the frames that START:END, in seconds, selects from a recording of `count` frames."""
    seconds = count / rate_hz
    try:
        start, stop = text.split(":")
        times = float(start or 0), float(stop or math.inf)
    except ValueError as error:
        raise InputError(f"{option} must be seconds as START:END, such as 12:17.5, not '{text}'") from error
    if not 0 <= times[0] < min(times[1], seconds):
        raise InputError(f"{option} {text} must start before it ends, within the {seconds:.1f} s recorded")
    return range(*(math.ceil(min(time, seconds) * rate_hz - 1e-6) for time in times))


def marked(option: str, text: str, recording: Recording) -> list[range]:
    """Return the frames that `text` selects. The text is START:END, RULE or RULE:VALUE, and `option` is for errors."""
    name, _, value = text.replace("=", ":").partition(":")
    if not name.isalpha():
        return [seconds_range(option, text, len(recording), recording.header.rate_hz)]
    try:
        rule, default, maximum = RULES[name]
        number = float(value or default)
    except (KeyError, ValueError) as error:
        raise InputError(
            f"{option} must be seconds as START:END, or one of the rules {', '.join(RULES)} "
            f"with an optional number, such as slow:0.3; not '{text}'"
        ) from error
    check_range(f"the number after {name}", number, 0, maximum)
    edges = np.flatnonzero(np.diff(rule(recording, number), prepend=False, append=False))
    return [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
