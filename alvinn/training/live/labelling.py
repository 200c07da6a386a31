"""Labels a drive as it happens, and fills the live learner's buffer."""

from collections import deque
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from alvinn.data.columns import Row
from alvinn.data.recorder import LEAD_UP_S, Recorder
from alvinn.data.recording import NETWORK, STANDING_M_S
from alvinn.driving.pilot import Pilot
from alvinn.training.context import Context
from alvinn.training.labels.speed_profile import Run, fit_profile
from alvinn.training.labels.steering import dead_reckoning
from alvinn.training.labels.unrolling import cross_sections
from alvinn.training.labels.usual_line import has_usual_line
from alvinn.training.live.buffer import Buffer
from alvinn.training.live.usual_line import LiveLine
from sim.arrays import Array
from sim.camera import FRAME_SHAPE

OFF_THE_ROAD = "you are off the road"
_BRAKING_S = 3.0  # a speed's label waits this long, to see whether the teacher had to brake soon after
_PROFILE_S = 300.0  # the speed profile is fitted to this much of the latest driving, which is a few laps
# In a car with pedals, frames are skipped for this long after a stop. A slow car is swerved about, which would teach
# that a straight is a slow bend.
_PULLING_AWAY_S = 3.0
# This much driving is kept before the first unlabelled frame, to cover the car's lag. The geometry's `late_s` is added
# to it.
_LAG_S = 0.5


@dataclass
class _Pending:
    """A recent frame, with what is needed to label it."""

    frame: Array
    steering: float
    speed: float
    segment: int
    usable: bool
    offset: float = 0.0  # the offset and the trust are those that `LiveLine.add` returns
    trust: float = 0.0


class OnlineLabeller(Recorder):
    """Labels frames as they arrive. It is a `Recorder`, so a recording's rules decide which frames are usable.

    A frame first waits a second, in case the car is about to leave the road. It then waits until the car has reached
    the frame's look-ahead point. When labels are erased, `on_erase` is called with the number of the first erased
    frame.
    """

    def __init__(
        self, context: Context, buffer: Buffer, start: Pilot | None, on_erase: Callable[[int], None], by_line: bool
    ) -> None:
        super().__init__(context.header)
        self._line = LiveLine() if by_line and has_usual_line(context.geometry) else None
        self.road, self.labeller, self.buffer = context.road, context.labeller, buffer
        self._start, self._on_erase, self._roi = start, on_erase, context.roi
        self.labelled = 0  # how many frames have been labelled
        self.last_label = 0  # the frame number at which the latest label was made
        self.speed: float | None = None
        self.skipping = ""  # why the latest frame will not be learned from
        self.paused = False  # the car is on another road type
        self._driven = np.zeros((len(Run._fields), 0))  # the recent driving, as the rows of a `Run`
        self._lag_frames = round((_LAG_S + context.geometry.late_s) * context.header.rate_hz)
        self._standing_until = -1.0
        self._waiting: deque[_Pending] = deque()
        self._stretch: list[_Pending] = []
        self._labelled_in_stretch = 0

    @property
    def mirrored(self) -> bool:
        """Whether the road so far is symmetrical, so that frames may be shown mirrored."""
        return bool(self._line and self._line.symmetrical)

    def take(self, other: "OnlineLabeller") -> None:
        """Copy another labeller's state, as if this one had been shown the same drive."""
        self.buffer.take(other.buffer)
        self._line = self._line and deepcopy(other._line)
        self.labeller = other.labeller
        self.labelled = other.labelled
        self.speed = other.speed
        self._driven = other._driven

    def cut(self) -> None:
        super().cut()
        self.skipping, self.paused = "", False  # both described a frame from before the break

    def _append(self, row: Row) -> None:
        frame, speed = row.frames, row.speed
        if frame.shape != FRAME_SHAPE:
            frame = self._roi.of_images(self.header.source, frame[None])[0]
        self.paused = row.road != self.road
        if speed <= STANDING_M_S:
            pulling_away = _PULLING_AWAY_S * self.header.rate_hz if self.labeller.chooses_speed else 0.0
            self._standing_until = self.frames + pulling_away
        causes = {
            "this is another road type": self.paused,
            "you do not have the wheel": row.driver == NETWORK,
            OFF_THE_ROAD: row.erased,
            "the car is standing": speed <= STANDING_M_S,
            "the car is pulling away": self.frames <= self._standing_until,
        }
        self.skipping = next((cause for cause, holds in causes.items() if holds), "")
        self._waiting.append(_Pending(frame, row.steering, speed, row.segment, not self.skipping))
        if len(self._waiting) > round(LEAD_UP_S * self.header.rate_hz):
            self._settle(self._waiting.popleft(), self.frames - len(self._waiting))

    def _settle(self, pending: _Pending, time: int) -> None:
        """Take a frame that has waited its second. End the stretch at a break, and add the frame if it is usable."""
        waits = round(_BRAKING_S * self.header.rate_hz) if self.labeller.chooses_speed else 0
        if self._stretch and not (pending.usable and self._stretch[-1].segment == pending.segment):
            if waits:
                self._label(time, 0)
            self._stretch, self._labelled_in_stretch = [], 0
            if self._line:
                self._line.cut()
        if pending.usable:
            self._stretch.append(pending)
            self._label(time, waits)

    def _update_profile(self, steering: Array, speed: Array) -> None:
        labeller, rate_hz = self.labeller, self.header.rate_hz
        if labeller.profile and len(speed) > self._lag_frames:
            latest = np.array(Run.of(labeller.geometry, steering, speed, rate_hz))[:, -self._lag_frames, None]
            self._driven = np.hstack([self._driven[:, -round(_PROFILE_S * rate_hz) :], latest])
            profile = fit_profile(labeller.profile.code, Run(*self._driven), rate_hz, self._start)
            self.labeller = replace(labeller, profile=profile)

    def _track_line(self, line: LiveLine, steering: Array, speed: Array) -> Array:
        """Add the latest frame to `line`, and return the stretch's offsets from the line that the teacher means.

        As the estimate of that line settles, the labels in the buffer move with it.
        """
        geometry = self.labeller.geometry
        latest = self._stretch[-1]
        meant_before = line.meant
        driven = dead_reckoning(geometry, steering, speed, self.header.rate_hz)
        section = cross_sections(geometry, np.array([each.frame for each in self._stretch]), *driven, slice(-1, None))
        latest.offset, latest.trust = line.add(section, float(np.diff(driven[2])[-1]))
        self.buffer.labels["lookahead"] += 1j * (line.meant - meant_before) * latest.trust
        return np.array([(each.offset - line.meant) * each.trust for each in self._stretch])

    def _label(self, time: int, waits: int) -> None:
        """Label and store every frame of the stretch whose look-ahead point is known, except the last `waits`."""
        steering, speed = np.array([(each.steering, each.speed) for each in self._stretch]).T
        self._update_profile(steering, speed)
        labeller = self.labeller
        offset = self._track_line(self._line, steering, speed) if self._line else None
        labels = labeller.labels(steering, speed, speed, self.header.rate_hz, offset)
        known = min(int(np.isfinite(labels["lookahead"]).cumprod().sum()), len(labels) - waits)
        for index in range(self._labelled_in_stretch, known):
            self.buffer.add(
                self._stretch[index].frame, labels[index], labeller.sharpness(labels["lookahead"][index]), time
            )
            self.labelled += 1
            self.last_label = self.frames
            self.speed = float(speed[-1]) if np.isfinite(speed[-1]) else None
        known = max(known, self._labelled_in_stretch)
        del self._stretch[: max(known - self._lag_frames, 0)]
        self._labelled_in_stretch = min(known, self._lag_frames)

    def _erase(self, start: int, cause: str) -> None:
        first_waiting = self.frames - len(self._waiting)
        for pending in list(self._waiting)[max(start - first_waiting, 0) :]:
            pending.usable = False
        first_unlabelled = first_waiting - len(self._stretch) + self._labelled_in_stretch
        del self._stretch[self._labelled_in_stretch + max(start - first_unlabelled, 0) :]
        if dropped := self.buffer.forget_since(start):
            self.labelled -= dropped
            self._on_erase(start)
