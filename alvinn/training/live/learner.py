"""Learning while a person drives, a few milliseconds at a time."""

from collections import deque
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from alvinn.data.recording import NETWORK
from alvinn.driving.pilot import Pilot
from alvinn.model.history import KEPT_FRAMES, History
from alvinn.model.retina import Retina
from alvinn.training.context import Context
from alvinn.training.examples import Examples
from alvinn.training.fine_tuning import fine_tuner
from alvinn.training.labels.steering import Labeller, as_labels, mirror_half
from alvinn.training.lesson import Lesson
from alvinn.training.live.buffer import Buffer
from alvinn.training.live.labelling import OnlineLabeller
from alvinn.training.metrics import rmse
from alvinn.training.offline.loop import Progress
from alvinn.training.preprocessing import choose_retina
from alvinn.training.settings import DEFAULTS, Settings
from alvinn.training.trainer import Trainer
from sim.arrays import Array, evenly_spaced
from sim.camera import FRAME_SHAPE
from sim.defaults import MAX_SEED
from sim.errors import InputError, check_range

WORK_PER_FRAME = 3  # the window draws four pictures for each camera frame, and learns during three
FIRST_FRAMES = 15  # enough frames to choose the retina from
RETINA_SAMPLE = 96  # draws from those frames; there is time for this many between two pictures
VIEWS = 48  # views in one update, which then fits between two pictures
# The trained weights jitter, so the car drives with their running average. Each update moves the average this share of
# the way to the trained weights.
AVERAGING = 0.04
CAUTIOUS_FRAMES = 900  # a minute; fewer corrections get a lower learning rate, or they would overwrite a whole lesson
FIRST_UPDATES = 20  # updates before there is a network to show
_KEEP_WORKING_S = 8.0  # training continues this long after the last new label
_UNDO_S = 8  # erasing can roll the weights back this far, which is further than the cockpit erases
_CURVE_EVERY = 12  # updates for each point of the learning curve, at first
_CURVE_POINTS = 400  # a curve with more points than this is thinned by half
_CURVE_FRAMES = 32  # the most frames that a point's error is measured on


class LiveLearner:
    """Trains a network during a drive.

    Add each frame to `labelling`, and call `work` between frames. With `start`, the learner fine-tunes a copy of that
    model.
    """

    def __init__(
        self, context: Context, seed: int = 0, start: Pilot | None = None, settings: Settings = DEFAULTS
    ) -> None:
        check_range("seed", seed, 0, MAX_SEED, whole=True)
        if settings.optimiser == "lbfgs":
            raise InputError("L-BFGS needs all its examples at once, so it cannot learn live")
        self.road, self.start, self.settings = context.road, start, settings
        self._rng = np.random.default_rng(seed)
        # Live learning uses small bends, because it has not yet seen how sharp the road gets. It has time for only a
        # few views, so it sets none aside to stay near the line. It holds out no frames to test a throttle on, so the
        # only pace that it learns is a simulated car's speed.
        paced = context.labeller.chooses_speed and settings.paced and (not start or start.pace)
        reach = start.reach if start else context.labeller.reach
        profile = context.labeller.profile if paced else None
        labeller = Labeller(context.geometry, reach, profile=profile, by_wheel=settings.labels == "wheel")
        self.context = replace(context, labeller=labeller)
        self.buffer = Buffer(self._rng)
        # Corrections are driven wherever the network went wrong, so they have no usual line.
        by_line = settings.labels == "line" and not start
        self.labelling = OnlineLabeller(self.context, self.buffer, start, self._undo, by_line)
        self.trainer: Trainer | None = None
        self.updates = 0
        self.scripted = False  # whether a scripted driver began the lesson
        self.curve: list[tuple[float, ...]] = []  # rows as in History
        self._curve_every = _CURVE_EVERY
        self._costs: list[float] = []
        # Each second, the frame number, the trained weights and the averaged weights are saved for `_undo`.
        self._earlier: deque[tuple[int, Array, Array]] = deque(maxlen=_UNDO_S)
        self._corrected_model = start if start and start.road == self.road else None
        if start:
            self._begin(fine_tuner(start, self.context, settings, self._rng))

    def _begin(self, trainer: Trainer) -> None:
        self.trainer = trainer
        self.network = replace(trainer.network, vector=trainer.network.vector.copy())  # the averaged weights

    @property
    def learning(self) -> bool:
        labelling = self.labelling
        recent = labelling.frames - labelling.last_label < _KEEP_WORKING_S * labelling.header.rate_hz
        return len(self.buffer) >= FIRST_FRAMES and recent and not labelling.paused

    def work(self) -> None:
        """Do one small piece of training, if there is any to do."""
        if self.learning:
            self.study()

    def study(self) -> None:
        """Update the weights once. If there is no network yet, only choose the retina and make the network."""
        buffer, trainer, labeller = self.buffer, self.trainer, self.labelling.labeller
        if not trainer:
            seen = (buffer.frames, buffer.labels["lookahead"], labeller, self.context.roi)
            retina = choose_retina(*seen, replace(self.settings, channels=1), self._rng, RETINA_SAMPLE)
            self._begin(Trainer(replace(self.context, labeller=labeller), retina, self.settings, self._rng))
            return
        trainer.examples.labeller = labeller  # this has the teacher's latest speed profile
        frame = self.labelling.frames - 1
        rate_hz = self.context.header.rate_hz
        if not self._earlier or frame // rate_hz > self._earlier[-1][0] // rate_hz:
            self._earlier.append((frame, trainer.network.vector.copy(), self.network.vector.copy()))
        frames, labels = buffer.draw(VIEWS)
        if self.labelling.mirrored:
            mirror_half(frames, labels)
        x, y, *_ = trainer.examples.make(frames, labels)
        rate_share = min(len(buffer) / CAUTIOUS_FRAMES, 1) if self._corrected_model else 1
        self._costs.append(trainer.descent.step(x, y, len(buffer), rate_share))
        self.network.vector[:] += AVERAGING * (trainer.network.vector - self.network.vector)
        self.updates += 1
        if len(self._costs) >= self._curve_every or not self.curve:
            self._add_curve_point(trainer)

    def _undo(self, since: int) -> None:
        """Roll the weights back to before frame `since`. A new network with no frames left is discarded."""
        while len(self._earlier) > 1 and self._earlier[-1][0] > since:
            self._earlier.pop()
        if not (self.start or len(self.buffer)):
            self.trainer = None
            self.updates = 0
            for kept in (self._earlier, self.curve, self._costs):
                kept.clear()
        elif self.trainer and self._earlier:
            _, self.trainer.network.vector[:], self.network.vector[:] = self._earlier[-1]
            self.trainer.descent.restart()

    def _add_curve_point(self, trainer: Trainer) -> None:
        rows = evenly_spaced(np.arange(len(self.buffer)), _CURVE_FRAMES)
        answers = trainer.steer(trainer.retina(self.buffer.frames[rows]), self.network)
        error = rmse(answers - self.context.labeller.steering(self.buffer.labels["lookahead"][rows]))
        self.curve.append((self.updates * VIEWS, float(np.mean(self._costs)), error, np.nan))
        self._costs = []
        if len(self.curve) > _CURVE_POINTS:
            self.curve, self._curve_every = self.curve[::2], 2 * self._curve_every

    @property
    def seconds(self) -> float:
        """How much driving has been labelled for the network to learn from."""
        return self.labelling.labelled / self.context.header.rate_hz

    def afresh(self, settings: Settings, seed: int = 0) -> "LiveLearner":
        """Make a learner that has the same labelled frames, but has learned nothing yet."""
        fresh = LiveLearner(self.context, seed, settings=settings)
        fresh.labelling.take(self.labelling)
        fresh.scripted = self.scripted
        return fresh

    def pilot(self) -> Pilot | None:
        """Return the current network as a pilot, or None if it has not learned anything yet."""
        buffer, trainer = self.buffer, self.trainer
        if not trainer or not len(buffer) or self.updates < FIRST_UPDATES:
            return None
        steering = self.context.labeller.steering(buffer.labels["lookahead"])
        kept = evenly_spaced(np.arange(len(buffer)), KEPT_FRAMES)
        paces = buffer.labels["pace"][kept] if trainer.examples.pace else np.zeros(0)
        history = History(
            self.context.notes, np.reshape(self.curve, (-1, 4)), buffer.frames[kept], steering[kept], paces
        )
        history = history.noting(seconds=self.seconds, speed=self.labelling.speed, mean_steering=float(steering.mean()))
        history = history.after(self._corrected_model.history) if self._corrected_model else history
        return trainer.pilot(self.network, history, len(buffer))


def warm_up(context: Context) -> None:
    """Build the banks of warps, decoys and clutter now, and not in the middle of a drive."""
    examples = Examples(context.labeller, Retina(), DEFAULTS, np.random.default_rng(0))
    examples.make(np.zeros((1, *FRAME_SHAPE), np.uint8), as_labels(np.ones(1), 1.0))
    if context.labeller.chooses_speed:
        _ = context.labeller.corners


def learn_live(
    lesson: Lesson, seed: int = 0, settings: Settings = DEFAULTS, progress: Progress = lambda share: None
) -> Pilot:
    """Replay a lesson in order, once for each epoch, with as many updates for each frame as the window allows."""
    learner = LiveLearner(lesson.context, seed, None, settings)
    recordings = [*lesson.recordings] * (settings.epochs or 1)
    labelling = learner.labelling
    total = sum(map(len, recordings))
    with threadpool_limits(1):
        for recording in recordings:
            starts = {run.start for run in recording.stretches()}
            learnable = recording.learnable
            for index, roi_frame in enumerate(lesson.context.roi.of_recording(recording)):
                if index in starts:
                    labelling.cut()
                driver = "teacher" if learnable[index] else NETWORK
                road = learner.road and recording.road[index]
                labelling.add(roi_frame, recording.steering[index], recording.speed[index], driver, road)
                for _ in range(WORK_PER_FRAME):
                    learner.work()
                progress(labelling.frames / total)
    if (pilot := learner.pilot()) is None:
        raise InputError("the lesson is too short for live learning; record a minute or two")
    notes = lesson.notes
    history = pilot.history.noting(seconds=notes.seconds, throttle=notes.throttle, first=notes.first)
    return replace(pilot, history=history)
