"""Times laps, and finds where one lap was quicker than another."""

from typing import NamedTuple

import numpy as np

from sim.arrays import Array
from sim.car import STEP_S
from sim.track import SAMPLE_M, Track

SECTORS = 20  # `won_and_lost` compares stretches of 1/SECTORS of a lap
PLACES = 200  # the time gap between two laps is measured at this many places after the start line


class Lap(NamedTuple):
    """One lap. Each array has a value for each step, starting from the start line."""

    time: Array
    along: Array
    offset: Array
    clean: bool = True  # the car never left the road, was never put back, and was never steered by someone else

    @property
    def seconds(self) -> float:
        return float(self.time[-1])

    def time_at(self, along: Array | float) -> Array:
        return np.asarray(np.interp(along, np.maximum.accumulate(self.along), self.time))

    def place_at(self, time: Array | float) -> Array:
        """The car's road position at `time`: along + 1j × offset."""
        return np.asarray(np.interp(time, self.time, self.along + 1j * self.offset))


class Stopwatch:
    """Times the laps of one car, which starts `run_up_m` before the start line."""

    def __init__(self, lap_m: float, run_up_m: float = 0.0) -> None:
        self.lap_m = lap_m
        self.laps: list[Lap] = []
        self._rows = [(0.0, -run_up_m, 0.0)]  # time, along and offset
        self.clean = True

    @property
    def time(self) -> float:
        """The seconds since this lap began, or 0 before the start line."""
        return self._rows[-1][0] * (self.along >= 0)

    @property
    def along(self) -> float:
        return self._rows[-1][1]

    @property
    def so_far(self) -> Lap:
        time, along, offset = np.array(self._rows).T
        return Lap(time, along, offset, self.clean)

    def add(self, gained: float, offset: float, fault: bool) -> Lap | None:
        """Record one step. If the step ends a lap, return that lap, timed to the moment of crossing the line."""
        time, along, _ = self._rows[-1]
        lap = None
        line = self.lap_m if along >= 0 else 0.0
        self.clean &= not fault
        if gained > 0 and along + gained >= line - 1e-6:
            before = (line - along) / gained * STEP_S
            if line:
                self._rows.append((time + before, line, offset))
                self.laps.append(lap := self.so_far)
            self._rows = [(0.0, 0.0, offset)]
            self.clean = True
            time, along = -before, along - line  # the start of this step, measured from the crossing
        self._rows.append((time + STEP_S, along + gained, offset))
        return lap


def gaps(lap: Lap, rival: Lap) -> Array:
    """The seconds by which `lap` was behind `rival`, at PLACES + 1 evenly spaced places from start to finish."""
    along = np.linspace(0, lap.along[-1], PLACES + 1)
    return lap.time_at(along) - rival.time_at(along)


def won_and_lost(lap: Lap, rival: Lap, track: Track) -> list[str]:
    """Sentences that name the stretch where `lap` lost most time to `rival`, and the stretch where it won most."""
    gap = gaps(lap, rival)
    reach = PLACES // SECTORS
    changes = gap[reach:] - gap[:-reach]
    sentences = []
    for word, start in (("Lost", int(changes.argmax())), ("Won", int(changes.argmin()))):
        if (seconds := changes[start] * (1 if word == "Lost" else -1)) >= 0.05:
            begin, end = (place * track.length / PLACES for place in (start, start + reach))
            bend = max(track.curvature[int(begin / SAMPLE_M) : int(end / SAMPLE_M)].tolist(), key=abs)
            kind = "hairpin" if abs(bend) > 1 / 18 else "bend"
            where = f"at the {'right' if bend > 0 else 'left'} {kind}" if abs(bend) > 1 / 150 else "on the straight"
            sentences.append(f"{word} {seconds:.1f} s {where}, from {begin:,.0f} to {end:,.0f} m.")
    return sentences


def lap_time(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"
