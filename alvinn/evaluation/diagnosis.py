"""Describes in plain words how a network's steering differs from its teacher's. docs/import.md defines each measure."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from sim.arrays import Array

SMOOTHING_S = 0.4  # steering is smoothed first, because a network should not copy a teacher's sawing at the wheel
STRETCH_S = 3.0  # the length of each of the worst stretches
WORST_STRETCHES = 5  # how many of them are listed
BENDS = ("sharp left", "gentle left", "straight", "gentle right", "sharp right")
# The teacher's "reach" is the sharpest steering that the teacher usually uses: the 95th percentile of its size.
_BEND_EDGES = (-0.6, -0.2, 0.2, 0.6)  # the boundaries between the BENDS, as shares of the reach
_LEAST_REACH = 0.02
_LONGEST_LAG_S = 1.5
# A difference is reported only beyond these limits.
MIN_GAIN, MAX_GAIN = 0.7, 1.75  # there is more room above 1, because correcting a teacher's wandering adds steering
LATE_S = 0.2
MAX_BIAS = 0.2  # as a share of the reach
MIN_CORRELATION = 0.4  # below this, the network does not follow the teacher


class Bend(NamedTuple):
    """How the network did in all the frames of one kind of bend."""

    frames: int
    teacher: float  # mean steering
    network: float  # mean steering
    interventions: int  # in the replay
    fails: bool


class Stretch(NamedTuple):
    """A few seconds of a recording, with the network's steering error in them."""

    start_s: float
    end_s: float
    error: float  # the mean absolute error
    lean: float  # the mean signed error, positive right

    def __str__(self) -> str:
        """The times as START:END, which is the form that `alvinn review` takes."""
        return f"{self.start_s:.1f}:{max(self.end_s, self.start_s + 0.1):.1f}"

    @property
    def side(self) -> str:
        if abs(self.lean) < self.error / 2:
            return "both ways"
        return "to the right" if self.lean > 0 else "to the left"


def _is_off(teacher: float, network: float, reach: float) -> bool:
    """Whether the two mean steerings differ by enough to matter."""
    return abs(network - teacher) > max(0.4 * abs(teacher), MAX_BIAS * reach, 2 * _LEAST_REACH)


@dataclass(frozen=True)
class Diagnosis:
    gain: float | None  # the network's steering for each unit of the teacher's; None if it does not follow the teacher
    late_s: float | None  # how long after the teacher the network steers
    bias: float  # how much further right the network steers where the teacher goes straight
    pulls: bool  # the bias is more than chance, and large enough to matter
    reach: float  # the teacher's usual sharpest steering
    drives: bool  # the network passed the replay
    bends: dict[str, Bend]
    worst: list[Stretch]

    @property
    def sentences(self) -> list[str]:
        said = []
        if self.reach <= _LEAST_REACH:
            said.append("The teacher hardly steers here, so this says little about bends.")
        elif self.gain is None:
            said.append("The network's steering does not follow the teacher's.")
        elif not MIN_GAIN <= self.gain <= MAX_GAIN:
            amount = "little" if self.gain < 1 else "much"
            said.append(f"The network steers too {amount}: {self.gain:.0%} of what the teacher does.")
        if (self.late_s or 0) >= LATE_S:
            said.append(f"The network steers late: {self.late_s:.2f} s after the teacher.")
        if self.pulls:
            side = "right" if self.bias > 0 else "left"
            said.append(f"The network pulls to one side: {abs(self.bias):.2f} to the {side}.")
        if said and self.drives:
            said.append(
                "Even so, the network drives. Some of the difference may be its corrections to the teacher's wandering."
            )
        said = said or [
            "Overall, the network steers about as much as the teacher, on time, and without pulling to one side."
        ]
        for name, bend in self.bends.items():
            if bend.fails:
                how = []
                if _is_off(bend.teacher, bend.network, self.reach):
                    how.append(f"steers {bend.network:+.2f} where the teacher steers {bend.teacher:+.2f}")
                if bend.interventions:
                    how.append(f"leaves the lane {bend.interventions} time(s) in the replay")
                where = "on the straight" if name == "straight" else f"in {name} bends"
                said.append(f"The network fails {where}: it {', and '.join(how)}.")
        return said

    def as_dict(self) -> dict[str, Any]:
        figures = {"gain": self.gain, "late_s": self.late_s, "bias": self.bias}
        bends = {name: bend._asdict() for name, bend in self.bends.items()}
        return {"diagnosis": self.sentences, **figures, "bends": bends, "worst": list(map(str, self.worst))}


def _correlation(a: Array, b: Array) -> float:
    return float(np.corrcoef(a, b)[0, 1]) if len(a) > 2 and min(np.ptp(a), np.ptp(b)) > 1e-9 else 0.0


def _lag(teacher: Array, network: Array, segment: Array, max_lag: int) -> tuple[int, Array]:
    """Find how many frames the network's steering lags behind the teacher's, by the best correlation.

    Also returns the rows that can be compared at that lag: those where `row + lag` is in the same segment as `row`.
    """

    def pairs(lag: int) -> Array:
        rows = np.arange(max(-lag, 0), len(segment) - max(lag, 0))
        return rows[segment[rows] == segment[rows + lag]]

    lags = [lag for lag in sorted(range(-max_lag, max_lag + 1), key=abs) if 2 * len(pairs(lag)) > len(segment)]
    best = max(lags, key=lambda lag: _correlation(teacher[pairs(lag)], network[pairs(lag) + lag]))
    return best, pairs(best)


def _worst_stretches(errors: Array, seconds: Array, rate_hz: float) -> list[Stretch]:
    """The stretches with the largest errors, worst first. No two of them overlap."""
    runs = np.split(np.abs(errors), np.flatnonzero(np.diff(seconds) > 1.5 / rate_hz) + 1)
    size = np.concatenate([uniform_filter1d(run, round(STRETCH_S * rate_hz) or 1, mode="constant") for run in runs])
    found: list[Stretch] = []
    while len(found) < WORST_STRETCHES and size.max() >= 0:
        apart = np.abs(seconds - seconds[size.argmax()])
        near = apart <= STRETCH_S / 2
        start, last = seconds[near][[0, -1]].tolist()
        found.append(Stretch(start, last + 1 / rate_hz, np.abs(errors[near]).mean().item(), errors[near].mean().item()))
        size[apart <= STRETCH_S + 1 / rate_hz] = -1
    return sorted(found, key=lambda stretch: -stretch.error)


def diagnose(
    teacher: Array, network: Array, seconds: Array, segment: Array, rate_hz: float, lost: Array, drives: bool
) -> Diagnosis:
    """Compare the network's steering with the teacher's, frame by frame.

    Both are measured from straight ahead, positive right. `lost` lists the frames at which the replay left the lane,
    and `drives` says whether the network passed the replay.
    """
    cuts = np.flatnonzero(np.diff(segment)) + 1
    teacher, network = (
        np.concatenate([gaussian_filter1d(run, SMOOTHING_S * rate_hz) for run in np.split(each, cuts)])
        for each in (teacher, network)
    )
    reach = max(float(np.quantile(np.abs(teacher), 0.95)), _LEAST_REACH)
    lag, rows = _lag(teacher, network, segment, round(_LONGEST_LAG_S * rate_hz))
    follows = _correlation(teacher[rows], network[rows + lag]) >= MIN_CORRELATION
    gain, bias = np.polyfit(teacher[rows], network[rows + lag], 1).tolist() if follows else (None, None)

    errors = network - teacher
    bias = float(errors.mean()) if bias is None else bias
    chance = np.std(errors if gain is None else network[rows + lag] - gain * teacher[rows])
    pulls = abs(bias) > max(MAX_BIAS * reach, 3 * _LEAST_REACH, float(chance))

    kinds = np.digitize(teacher / reach, _BEND_EDGES)
    bends = {}
    for kind, name in enumerate(BENDS):
        if (here := kinds == kind).sum() >= min(rate_hz, len(kinds) / 10):
            wanted, given = float(teacher[here].mean()), float(network[here].mean())
            count = int(here[lost].sum())
            off = _is_off(wanted, given, reach)
            often = count >= 3 and count > 1.5 * len(lost) * here.mean()
            bends[name] = Bend(int(here.sum()), wanted, given, count, bool((off or often) and not drives))
    late_s = lag / rate_hz if follows else None
    return Diagnosis(gain, late_s, bias, pulls, reach, drives, bends, _worst_stretches(errors, seconds, rate_hz))
