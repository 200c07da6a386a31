"""Labels a drive while it goes on, and fills the live learner's buffer."""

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
_BRAKING_S = 3.0  # a speed is not labelled until it is known whether the teacher had to brake so soon after
_PROFILE_S = 300.0  # of driving that habits are taken from: a few laps
_PULLING_AWAY_S = 3.0  # a slow car is swerved about, which would teach that this straight is a slow bend
_CONTEXT_S = 0.5  # kept before the first unlabelled frame, for the car's lag; its dead time comes on top


@dataclass
class _Seen:
    frame: Array
    steering: float
    speed: float
    segment: int
    usable: bool
    offset: float = 0.0  # see LiveLine
    trust: float = 0.0


class OnlineLabeller(Recorder):
    """Is told of a drive just as a recording is, so the same rules decide what may become a label.

    A frame waits a second, in case the car is about to leave the road, and then until the car has reached its aim
    point. `on_erase` is told from which frame on labels were taken back.
    """

    def __init__(
        self, context: Context, buffer: Buffer, start: Pilot | None, on_erase: Callable[[int], None], by_line: bool
    ) -> None:
        super().__init__(context.header)
        self._line = LiveLine() if by_line and has_usual_line(context.geometry) else None
        self.road, self.labeller, self.buffer = context.road, context.labeller, buffer
        self._start, self._on_erase, self._roi = start, on_erase, context.roi
        self.labelled = self.last_label = 0  # how many, and at which frame
        self.speed: float | None = None
        self.skipping = ""  # why the latest frame will not be learned from
        self.paused = False  # the car is on another road type
        self._driven = np.zeros((len(Run._fields), 0))
        self._context = round((_CONTEXT_S + context.geometry.late_s) * context.header.rate_hz)
        self._standing_until = -1.0
        self._waiting: deque[_Seen] = deque()
        self._stretch: list[_Seen] = []
        self._labelled_in_stretch = 0

    @property
    def mirrored(self) -> bool:
        """Whether the road so far is symmetrical, so that frames may be shown mirrored."""
        return bool(self._line and self._line.symmetrical)

    def take(self, other: "OnlineLabeller") -> None:
        """Start as if it had been shown the same."""
        self.buffer.take(other.buffer)
        self._line = self._line and deepcopy(other._line)
        self.labeller, self.labelled, self.speed, self._driven = (
            other.labeller,
            other.labelled,
            other.speed,
            other._driven,
        )

    def cut(self) -> None:
        super().cut()
        self.skipping, self.paused = "", False  # these spoke of a frame before the break

    def _append(self, row: Row) -> None:
        frame, speed = row.frames, row.speed
        if frame.shape != FRAME_SHAPE:
            frame = self._roi.of_images(self.header.source, frame[None])[0]
        self.paused = row.road != self.road
        if speed <= STANDING_M_S:
            self._standing_until = self.frames + _PULLING_AWAY_S * self.header.rate_hz * self.labeller.chooses_speed
        causes = {
            "this is another road type": self.paused,
            "you do not have the wheel": row.driver == NETWORK,
            OFF_THE_ROAD: row.erased,
            "the car is standing": speed <= STANDING_M_S,
            "the car is pulling away": self.frames <= self._standing_until,
        }
        self.skipping = next((cause for cause, holds in causes.items() if holds), "")
        self._waiting.append(_Seen(frame, row.steering, speed, row.segment, not self.skipping))
        if len(self._waiting) > round(LEAD_UP_S * self.header.rate_hz):
            self._settle(self._waiting.popleft(), self.frames - len(self._waiting))

    def _settle(self, seen: _Seen, time: int) -> None:
        waits = round(_BRAKING_S * self.header.rate_hz) * self.labeller.chooses_speed
        if self._stretch and not (seen.usable and self._stretch[-1].segment == seen.segment):
            if waits:
                self._label(time, 0)
            self._stretch, self._labelled_in_stretch = [], 0
            if self._line:
                self._line.cut()
        if seen.usable:
            self._stretch.append(seen)
            self._label(time, waits)

    def _update_profile(self, steering: Array, speed: Array) -> None:
        labeller, rate_hz = self.labeller, self.header.rate_hz
        if labeller.profile and len(speed) > self._context:
            latest = np.array(Run.of(labeller.geometry, steering, speed, rate_hz))[:, -self._context, None]
            self._driven = np.hstack([self._driven[:, -round(_PROFILE_S * rate_hz) :], latest])
            profile = fit_profile(labeller.profile.code, Run(*self._driven), rate_hz, self._start)
            self.labeller = replace(labeller, profile=profile)

    def _follow(self, line: LiveLine, steering: Array, speed: Array) -> Array:
        """The stretch's offsets from the line meant. As that line settles, the earlier labels move with it."""
        geometry, latest, meant = self.labeller.geometry, self._stretch[-1], line.meant
        driven = dead_reckoning(geometry, steering, speed, self.header.rate_hz)
        section = cross_sections(geometry, np.array([each.frame for each in self._stretch]), *driven, slice(-1, None))
        latest.offset, latest.trust = line.add(section, float(np.diff(driven[2])[-1]))
        self.buffer.labels["lookahead"] += 1j * (line.meant - meant) * latest.trust
        return np.array([(each.offset - line.meant) * each.trust for each in self._stretch])

    def _label(self, time: int, waits: int) -> None:
        """All that can be, but for the last `waits` frames."""
        steering, speed = np.array([(each.steering, each.speed) for each in self._stretch]).T
        self._update_profile(steering, speed)
        labeller, offset = self.labeller, self._follow(self._line, steering, speed) if self._line else None
        labels = labeller.labels(steering, speed, speed, self.header.rate_hz, offset)
        known = min(int(np.isfinite(labels["lookahead"]).cumprod().sum()), len(labels) - waits)
        for index in range(self._labelled_in_stretch, known):
            self.buffer.add(
                self._stretch[index].frame, labels[index], labeller.sharpness(labels["lookahead"][index]), time
            )
            self.labelled, self.last_label = self.labelled + 1, self.frames
            self.speed = float(speed[-1]) if np.isfinite(speed[-1]) else None
        known = max(known, self._labelled_in_stretch)
        del self._stretch[: max(known - self._context, 0)]
        self._labelled_in_stretch = min(known, self._context)

    def _erase(self, start: int, cause: str) -> None:
        first_waiting = self.frames - len(self._waiting)
        for seen in list(self._waiting)[max(start - first_waiting, 0) :]:
            seen.usable = False
        first_unlabelled = first_waiting - len(self._stretch) + self._labelled_in_stretch
        del self._stretch[self._labelled_in_stretch + max(start - first_unlabelled, 0) :]
        if dropped := self.buffer.forget_since(start):
            self.labelled -= dropped
            self._on_erase(start)
