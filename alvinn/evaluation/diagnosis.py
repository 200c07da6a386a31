"""How a network's steering differs from its teacher's, in plain words. docs/import.md says how each is measured."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from sim.arrays import Array

SMOOTHING_S = 0.4  # a teacher's sawing at the wheel is not for copying
STRETCH_S, WORST = 3.0, 5
BENDS = ("sharp left", "gentle left", "straight", "gentle right", "sharp right")
_EDGES = (-0.6, -0.2, 0.2, 0.6)  # between them, as shares of the teacher's usual sharpest steering
_LEAST_REACH = 0.02
_LONGEST_LAG_S = 1.5
# What is worth saying:
LITTLE, MUCH = 0.7, 1.75  # times the teacher's steering; correcting a teacher who wanders adds to it
LATE_S = 0.2
ASIDE = 0.2  # of the teacher's sharpest
FOLLOWS = 0.4  # correlation


class Bend(NamedTuple):
    frames: int
    teacher: float  # mean steering
    network: float
    interventions: int  # in the replay
    fails: bool


class Stretch(NamedTuple):
    start_s: float
    end_s: float
    error: float  # its mean size
    lean: float  # its mean, positive right

    def __str__(self) -> str:
        """As `review` takes it."""
        return f"{self.start_s:.1f}:{max(self.end_s, self.start_s + 0.1):.1f}"

    @property
    def side(self) -> str:
        return "both ways" if abs(self.lean) < self.error / 2 else "to the right" if self.lean > 0 else "to the left"


def _is_off(teacher: float, network: float, reach: float) -> bool:
    return abs(network - teacher) > max(0.4 * abs(teacher), ASIDE * reach, 2 * _LEAST_REACH)


@dataclass(frozen=True)
class Diagnosis:
    gain: float | None  # its steering for each unit of the teacher's; None if it does not follow the teacher's
    late_s: float | None
    bias: float  # how much further right it steers where the teacher goes straight
    pulls: bool  # that is more than chance, and enough to matter
    reach: float  # the teacher's usual sharpest steering
    drives: bool  # in the replay
    bends: dict[str, Bend]
    worst: list[Stretch]

    @property
    def sentences(self) -> list[str]:
        said = []
        if self.reach <= _LEAST_REACH:
            said.append("The teacher hardly steers here, so this says little about bends.")
        elif self.gain is None:
            said.append("Its steering does not follow the teacher's.")
        elif not LITTLE <= self.gain <= MUCH:
            amount = "little" if self.gain < 1 else "much"
            said.append(f"It steers too {amount}: {self.gain:.0%} of what the teacher does.")
        if (self.late_s or 0) >= LATE_S:
            said.append(f"It steers late: {self.late_s:.2f} s after the teacher.")
        if self.pulls:
            said.append(f"It pulls to one side: {abs(self.bias):.2f} to the {'right' if self.bias > 0 else 'left'}.")
        if said and self.drives:
            said.append("It drives all the same. Some of that may be the teacher's own wandering, which it corrects.")
        said = said or ["On the whole it steers about as much as the teacher, in time, and to neither side."]
        for name, bend in self.bends.items():
            if bend.fails:
                how = [f"steers {bend.network:+.2f} for {bend.teacher:+.2f}"] * _is_off(
                    bend.teacher, bend.network, self.reach
                )
                how += [f"leaves the lane {bend.interventions} time(s) in the replay"] * bool(bend.interventions)
                where = "on the straight" if name == "straight" else f"in {name} bends"
                said.append(f"It fails {where}: it {', and '.join(how)}.")
        return said

    def as_dict(self) -> dict[str, Any]:
        figures = {"gain": self.gain, "late_s": self.late_s, "bias": self.bias}
        bends = {name: bend._asdict() for name, bend in self.bends.items()}
        return {"diagnosis": self.sentences, **figures, "bends": bends, "worst": list(map(str, self.worst))}


def _correlation(a: Array, b: Array) -> float:
    return float(np.corrcoef(a, b)[0, 1]) if len(a) > 2 and min(np.ptp(a), np.ptp(b)) > 1e-9 else 0.0


def _lag(teacher: Array, network: Array, segment: Array, most: int) -> tuple[int, Array]:
    """By how many frames the network follows the teacher, and the frames for which both are there."""

    def pairs(lag: int) -> Array:
        rows = np.arange(max(-lag, 0), len(segment) - max(lag, 0))
        return rows[segment[rows] == segment[rows + lag]]

    lags = [lag for lag in sorted(range(-most, most + 1), key=abs) if 2 * len(pairs(lag)) > len(segment)]
    best = max(lags, key=lambda lag: _correlation(teacher[pairs(lag)], network[pairs(lag) + lag]))
    return best, pairs(best)


def _worst(errors: Array, seconds: Array, rate_hz: float) -> list[Stretch]:
    runs = np.split(np.abs(errors), np.flatnonzero(np.diff(seconds) > 1.5 / rate_hz) + 1)
    size = np.concatenate([uniform_filter1d(run, round(STRETCH_S * rate_hz) or 1, mode="constant") for run in runs])
    found: list[Stretch] = []
    while len(found) < WORST and size.max() >= 0:
        apart = np.abs(seconds - seconds[size.argmax()])
        near = apart <= STRETCH_S / 2
        start, last = seconds[near][[0, -1]].tolist()
        found.append(Stretch(start, last + 1 / rate_hz, np.abs(errors[near]).mean().item(), errors[near].mean().item()))
        size[apart <= STRETCH_S + 1 / rate_hz] = -1
    return sorted(found, key=lambda stretch: -stretch.error)


def diagnose(
    teacher: Array, network: Array, seconds: Array, segment: Array, rate_hz: float, lost: Array, drives: bool
) -> Diagnosis:
    """Steering is from straight ahead, positive right. The replay left the lane at the frames `lost`."""
    cuts = np.flatnonzero(np.diff(segment)) + 1
    teacher, network = (
        np.concatenate([gaussian_filter1d(run, SMOOTHING_S * rate_hz) for run in np.split(each, cuts)])
        for each in (teacher, network)
    )
    reach = max(float(np.quantile(np.abs(teacher), 0.95)), _LEAST_REACH)
    lag, rows = _lag(teacher, network, segment, round(_LONGEST_LAG_S * rate_hz))
    follows = _correlation(teacher[rows], network[rows + lag]) >= FOLLOWS
    gain, bias = np.polyfit(teacher[rows], network[rows + lag], 1).tolist() if follows else (None, None)

    errors = network - teacher
    bias = float(errors.mean()) if bias is None else bias
    chance = np.std(errors if gain is None else network[rows + lag] - gain * teacher[rows])
    pulls = abs(bias) > max(ASIDE * reach, 3 * _LEAST_REACH, float(chance))

    kinds, bends = np.digitize(teacher / reach, _EDGES), {}
    for kind, name in enumerate(BENDS):
        if (here := kinds == kind).sum() >= min(rate_hz, len(kinds) / 10):
            wanted, given, count = float(teacher[here].mean()), float(network[here].mean()), int(here[lost].sum())
            off = _is_off(wanted, given, reach)
            often = count >= 3 and count > 1.5 * len(lost) * here.mean()
            bends[name] = Bend(int(here.sum()), wanted, given, count, bool((off or often) and not drives))
    late_s = lag / rate_hz if follows else None
    return Diagnosis(gain, late_s, bias, pulls, reach, drives, bends, _worst(errors, seconds, rate_hz))
