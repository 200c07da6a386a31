"""Laps: timing them, and finding where one was quicker than another."""

from typing import NamedTuple

import numpy as np

from sim.arrays import Array
from sim.car import STEP_S
from sim.track import SAMPLE_M, Track

SECTORS = 20
PLACES = 200  # at which a gap is taken


class Lap(NamedTuple):
    """A row for each step, from the line."""

    time: Array
    along: Array
    offset: Array
    clean: bool = True  # the car never left the road, nor was put back, nor steered by someone else

    @property
    def seconds(self) -> float:
        return float(self.time[-1])

    def time_at(self, along: Array | float) -> Array:
        return np.asarray(np.interp(along, np.maximum.accumulate(self.along), self.time))

    def place_at(self, time: Array | float) -> Array:
        """As a road position."""
        return np.asarray(np.interp(time, self.time, self.along + 1j * self.offset))


class Stopwatch:
    """For one car, which starts `run_up_m` before the line."""

    def __init__(self, lap_m: float, run_up_m: float = 0.0) -> None:
        self.lap_m, self.laps = lap_m, list[Lap]()
        self._rows, self.clean = [(0.0, -run_up_m, 0.0)], True

    @property
    def time(self) -> float:
        """Into this lap; 0 before the line."""
        return self._rows[-1][0] * (self.along >= 0)

    @property
    def along(self) -> float:
        return self._rows[-1][1]

    @property
    def so_far(self) -> Lap:
        time, along, offset = np.array(self._rows).T
        return Lap(time, along, offset, self.clean)

    def add(self, gained: float, offset: float, fault: bool) -> Lap | None:
        """One step. Returns the lap that it ends, timed to the line itself."""
        (time, along, _), lap = self._rows[-1], None
        line = self.lap_m if along >= 0 else 0.0
        self.clean &= not fault
        if gained > 0 and along + gained >= line - 1e-6:
            before = (line - along) / gained * STEP_S
            if line:
                self._rows.append((time + before, line, offset))
                self.laps.append(lap := self.so_far)
            self._rows, self.clean, time, along = [(0.0, 0.0, offset)], True, -before, along - line
        self._rows.append((time + STEP_S, along + gained, offset))
        return lap


def gaps(lap: Lap, rival: Lap) -> Array:
    """By how many seconds `lap` was behind, at PLACES + 1 even places from line to line."""
    along = np.linspace(0, lap.along[-1], PLACES + 1)
    return lap.time_at(along) - rival.time_at(along)


def won_and_lost(lap: Lap, rival: Lap, track: Track) -> list[str]:
    """The stretch where most time was lost, and the one where most was won."""
    gap, reach = gaps(lap, rival), PLACES // SECTORS
    changes, said = gap[reach:] - gap[:-reach], []
    for word, start in (("Lost", int(changes.argmax())), ("Won", int(changes.argmin()))):
        if (seconds := changes[start] * (1 if word == "Lost" else -1)) >= 0.05:
            begin, end = (place * track.length / PLACES for place in (start, start + reach))
            bend = max(track.curvature[int(begin / SAMPLE_M) : int(end / SAMPLE_M)].tolist(), key=abs)
            kind = "hairpin" if abs(bend) > 1 / 18 else "bend"
            where = f"at the {'right' if bend > 0 else 'left'} {kind}" if abs(bend) > 1 / 150 else "on the straight"
            said.append(f"{word} {seconds:.1f} s {where}, from {begin:,.0f} to {end:,.0f} m.")
    return said


def lap_time(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"
