"""Learning while a person drives, a few milliseconds at a time."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from alvinn.data.recorder import LEAD_UP_S, Recorder
from alvinn.data.recording import NETWORK, STANDING_M_S, Recording
from alvinn.data.store import Row
from alvinn.learn.buffer import Buffer
from alvinn.learn.errors import rmse
from alvinn.learn.eyesight import choose_retina
from alvinn.learn.labels import Labeller, as_labels
from alvinn.learn.lesson import Lesson, Place, make_lesson, reach_of
from alvinn.learn.offline import Progress
from alvinn.learn.pacing import Run, habits_in
from alvinn.learn.rehearsal import going_on
from alvinn.learn.settings import Settings
from alvinn.learn.trainer import Trainer
from alvinn.pilot.confidence import Evidence
from alvinn.pilot.history import KEPT_FRAMES, History
from alvinn.pilot.pilot import Pilot
from alvinn.pilot.retina import Retina
from sim.arrays import Array, spread
from sim.camera import FRAME_SHAPE
from sim.defaults import MAX_SEED
from sim.errors import InputError, check_range

WORK_PER_FRAME = 3  # the window draws four pictures for each camera frame, and learns during three
OFF_THE_ROAD = "you are off the road"
FIRST_FRAMES = 15  # enough to choose the retina from
VIEWS = 48  # in one update
_PACE = 1.3
_AVERAGING = 0.04  # the weights that drive follow the jittery trained ones at this rate
_EVIDENCE_EVERY = 6
_KEEP_WORKING_S = 8.0  # after the last new label
_UNDO_S = 8  # how far back an erasure also takes the weights
_CURVE_EVERY, _CURVE_POINTS, _CURVE_FRAMES = 12, 400, 32
_BRAKING_S = 3.0  # a speed is not labelled until it is known whether the teacher had to brake so soon after
_HABITS_S = 300.0
_PULLING_AWAY_S = 3.0  # a slow car is swerved about, which would teach that this straight is a slow bend
_CONTEXT_S = 0.5  # kept before the first unlabelled frame, for the car's lag; its dead time comes on top


@dataclass
class _Seen:
    frame: Array
    steering: float
    speed: float
    segment: int
    usable: bool


class LiveLearner(Recorder):
    """Is told of a drive just as a recording is, so the same rules decide what may become a label.

    A frame waits a second, in case the car is about to leave the road, and then until the car has reached
    its aim point. With `start`, it goes on from a copy of that pilot.
    """

    def __init__(
        self, place: Place, seed: int = 0, start: Pilot | None = None, settings: Settings | None = None
    ) -> None:
        super().__init__(place.header)
        check_range("seed", seed, 0, MAX_SEED, whole=True)
        self.road, self.settings, self._rng = place.road, settings or Settings(), np.random.default_rng(seed)
        if self.settings.optimiser == "lbfgs":
            raise InputError("L-BFGS needs all its examples at once, so it cannot learn live")
        self.buffer = Buffer(self._rng)
        # It cannot know the bends to come, so its views bend little; and it has time for few, so none is near.
        reach = reach_of(start) if start else place.labeller.reach
        # Nothing is held out to test a throttle on, so the only pace that it learns is a simulated car's speed.
        paced = place.labeller.chooses_speed and self.settings.paced and (not start or start.pace)
        self.place = replace(
            place, labeller=Labeller(place.geometry, reach, pacing=place.labeller.pacing if paced else None)
        )
        self._driven = np.zeros((len(Run._fields), 0))
        self._context = round((_CONTEXT_S + place.geometry.late_s) * place.header.rate_hz)
        self.trainer: Trainer | None = None
        self.labelled = self.steps = self.updates = 0
        self.scripted = False  # its lesson was begun by a stand-in for the person
        self.skipping = ""  # why the latest frame will not be learned from
        self.curve: list[tuple[float, ...]] = []  # rows as in History
        self._curve_every, self._costs = _CURVE_EVERY, list[float]()
        self.paused = False  # the car is on another road type
        self.start, self._last_label = start, 0
        self._speed: float | None = None
        self._standing_until = -1.0
        self._waiting: deque[_Seen] = deque()
        self._stretch: list[_Seen] = []
        self._labelled_in_stretch = 0
        self._earlier: deque[tuple[int, Array, Array]] = deque(maxlen=_UNDO_S)  # time, trained and averaged weights
        self._evidence: deque[Evidence] = deque(maxlen=30)
        if start:
            self._begin(trainer := going_on(start, self.place, self.settings, self._rng))
            # Live, there is no time to train a witness, and too few views for shifted ones to help the steering.
            if start.road == self.road:
                trainer.checks = start.checks

    def _begin(self, trainer: Trainer) -> None:
        self.trainer, self.network = trainer, replace(trainer.network, vector=trainer.network.vector.copy())

    def _append(self, row: Row) -> None:
        frame, steering, speed, _, _, driver, road, segment, erased = row
        self.paused = road != self.road
        if speed <= STANDING_M_S:
            self._standing_until = (
                self.frames + _PULLING_AWAY_S * self.header.rate_hz * self.place.labeller.chooses_speed
            )
        causes = {
            "this is another road type": self.paused,
            "you do not have the wheel": driver == NETWORK,
            OFF_THE_ROAD: erased,
            "the car is standing": speed <= STANDING_M_S,
            "the car is pulling away": self.frames <= self._standing_until,
        }
        self.skipping = next((cause for cause, holds in causes.items() if holds), "")
        self._waiting.append(_Seen(frame, steering, speed, segment, not self.skipping))
        if self.trainer and self.frames % max(round(self.header.rate_hz), 1) == 0:
            self._earlier.append((self.frames, self.trainer.network.vector.copy(), self.network.vector.copy()))
        if len(self._waiting) > round(LEAD_UP_S * self.header.rate_hz):
            self._settle(self._waiting.popleft(), self.frames - len(self._waiting))

    def _settle(self, seen: _Seen, time: int) -> None:
        waits = round(_BRAKING_S * self.header.rate_hz) * self.place.labeller.chooses_speed
        if self._stretch and not (seen.usable and self._stretch[-1].segment == seen.segment):
            if waits:
                self._label(time, 0)
            self._stretch, self._labelled_in_stretch = [], 0
        if seen.usable:
            self._stretch.append(seen)
            self._label(time, waits)

    def _watch_habits(self, steering: Array, speed: Array) -> None:
        labeller, rate_hz = self.place.labeller, self.header.rate_hz
        if labeller.pacing and len(speed) > self._context:
            latest = np.array(Run.of(labeller.geometry, steering, speed, rate_hz))[:, -self._context, None]
            self._driven = np.hstack([self._driven[:, -round(_HABITS_S * rate_hz) :], latest])
            pacing = habits_in(labeller.pacing.code, Run(*self._driven), rate_hz, self.start)
            self.place = replace(self.place, labeller=replace(labeller, pacing=pacing))
            if self.trainer:
                self.trainer.place = self.place

    def _label(self, time: int, waits: int) -> None:
        """All that can be, but for the last `waits` frames."""
        steering, speed = np.array([(each.steering, each.speed) for each in self._stretch]).T
        self._watch_habits(steering, speed)
        labeller, labels = self.place.labeller, self.place.labeller.labels(steering, speed, speed, self.header.rate_hz)
        known = min(int(np.isfinite(labels["aim"]).cumprod().sum()), len(labels) - waits)
        for index in range(self._labelled_in_stretch, known):
            self.buffer.add(self._stretch[index].frame, labels[index], labeller.sharpness(labels["aim"][index]), time)
            self.labelled, self._last_label = self.labelled + 1, self.frames
            self._speed = float(speed[-1]) if np.isfinite(speed[-1]) else None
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
            while len(self._earlier) > 1 and self._earlier[-1][0] > start:
                self._earlier.pop()
            if not (self.start or len(self.buffer)):
                self.trainer = None
                self._earlier.clear()
                self._evidence.clear()
                self.curve.clear()
            elif self.trainer and self._earlier:
                _, self.trainer.network.vector[:], self.network.vector[:] = self._earlier[-1]
                self.trainer.restart_optimiser()

    @property
    def learning(self) -> bool:
        recent = self.frames - self._last_label < _KEEP_WORKING_S * self.header.rate_hz
        return len(self.buffer) >= FIRST_FRAMES and recent and not self.paused

    def work(self) -> None:
        """One small piece of training, if there is any to do."""
        if self.learning:
            self.study()

    def study(self) -> bool:
        """One small piece of training. Returns whether the weights were updated, as they mostly are."""
        if not self.trainer:
            place, buffer = self.place, self.buffer
            retina = choose_retina(buffer.frames, buffer.labels["aim"], place.labeller, place.gaze, self._rng, 96)
            self._begin(Trainer(place, retina, self.settings, self._rng))
            return False
        self.steps += 1
        if self.trainer.has_head and self.steps % _EVIDENCE_EVERY == 0:
            self._evidence.append(self.trainer.evidence(self.network, *self.buffer.draw(VIEWS // 2)))
            return False
        x, y, *_ = self.trainer.examples(*self.buffer.draw(VIEWS))
        # A few corrections must not overwrite what a whole lesson on the same road taught.
        caution = min(len(self.buffer) / 900, 1) if self.start and self.start.road == self.road else 1
        self._costs.append(self.trainer.step(x, y, len(self.buffer), _PACE * caution))
        self.network.vector[:] += _AVERAGING * (self.trainer.network.vector - self.network.vector)
        self.updates += 1
        if len(self._costs) >= self._curve_every or not self.curve:
            self._plot(self.trainer)
        return True

    def _plot(self, trainer: Trainer) -> None:
        rows = spread(np.arange(len(self.buffer)), _CURVE_FRAMES)
        answers = trainer.steer(self.network, trainer.retina(self.buffer.frames[rows]))
        error = rmse(answers - self.place.labeller.steering(self.buffer.labels["aim"][rows]))
        self.curve.append((self.updates * VIEWS, float(np.mean(self._costs)), error, np.nan))
        self._costs = []
        if len(self.curve) > _CURVE_POINTS:
            self.curve, self._curve_every = self.curve[::2], 2 * self._curve_every

    def afresh(self, settings: Settings, seed: int = 0) -> "LiveLearner":
        """A learner that has been shown the same, and has learned nothing yet."""
        fresh = LiveLearner(self.place, seed, settings=settings)
        fresh.buffer.take(self.buffer)
        fresh.labelled, fresh._driven, fresh._speed = self.labelled, self._driven, self._speed
        fresh.scripted = self.scripted
        return fresh

    def pilot(self) -> Pilot | None:
        """The network as it is now; None until it has learned something."""
        if not self.trainer or not len(self.buffer) or self.steps < 4 * _EVIDENCE_EVERY:
            return None
        if self.trainer.has_head and not self._evidence:
            return None
        steering = self.place.labeller.steering(self.buffer.labels["aim"])
        notes = replace(
            self.place.notes,
            seconds=self.labelled / self.header.rate_hz,
            speed=self._speed,
            mean_steering=float(steering.mean()),
        )
        kept = spread(np.arange(len(self.buffer)), KEPT_FRAMES)
        paces = self.buffer.labels["pace"][kept] if self.trainer.pace else np.zeros(0)
        history = History(notes, np.reshape(self.curve, (-1, 4)), self.buffer.frames[kept], steering[kept], paces)
        history = history.after(self.start.history) if self.start and self.start.road == self.road else history
        return self.trainer.pilot(self.network, self._evidence, history)


def warm_up(place: Place) -> None:
    """Build the banks of warps, decoys and clutter now, and not in the middle of a drive."""
    trainer = Trainer(place, Retina(), Settings(), np.random.default_rng(0))
    trainer.examples(np.zeros((1, *FRAME_SHAPE), np.uint8), as_labels(np.ones(1), 1.0))
    if place.labeller.chooses_speed:
        _ = place.labeller.corners


def learn_live(lesson: Lesson, seed: int, settings: Settings, progress: Progress = lambda share: None) -> Pilot:
    """Replay a lesson in order, once for each epoch, with the work for each frame that the window allows."""
    learner, recordings = (
        LiveLearner(lesson.place, seed, settings=settings),
        [*lesson.recordings] * (settings.epochs or 1),
    )
    total = sum(map(len, recordings))
    with threadpool_limits(1):
        for recording in recordings:
            starts, learnable = {run.start for run in recording.stretches()}, recording.learnable
            for index, sight in enumerate(lesson.place.gaze.of_recording(recording)):
                if index in starts:
                    learner.cut()
                driver, road = "teacher" if learnable[index] else NETWORK, learner.road and recording.road[index]
                learner.add(sight, recording.steering[index], recording.speed[index], driver, road, 0.0)
                for _ in range(WORK_PER_FRAME):
                    learner.work()
                progress(learner.frames / total)
    if (pilot := learner.pilot()) is None:
        raise InputError("too short to learn from live: record a minute or two")
    notes = replace(
        pilot.history.notes, seconds=lesson.notes.seconds, throttle=lesson.notes.throttle, first=lesson.notes.first
    )
    return replace(pilot, history=replace(pilot.history, notes=notes))


def train_live(recordings: Sequence[Recording], seed: int = 0, settings: Settings | None = None) -> Pilot:
    return learn_live(make_lesson(recordings), seed, settings or Settings())
