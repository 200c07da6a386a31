"""Measures offline training: the learning curve, and the finished pilot's errors on frames that it has not seen."""

from dataclasses import replace

import numpy as np

from alvinn.driving.open_loop import play
from alvinn.driving.pilot import Pilot
from alvinn.model.history import KEPT_FRAMES, History
from alvinn.training.fine_tuning import without_pace
from alvinn.training.labels.speed_profile import fitted_to
from alvinn.training.lesson import Lesson
from alvinn.training.metrics import rmse, worst_apart
from alvinn.training.trainer import Trainer
from sim.arrays import Array, evenly_spaced

# A learned throttle is kept if its error is under this share of a constant throttle's error. On a few held-out blocks,
# a network can beat the constant slightly by chance.
MAX_THROTTLE_ERROR = 0.9
_CURVE_FRAMES, _THROTTLE_FRAMES = 300, 900  # enough to measure an error within about 5%, and to fit a slope
_WORST_KEPT = 8  # the model keeps this many of the worst held-out frames, for `explain` to show


class Curve:
    """The learning curve. A point is the examples seen, the cost, and the training and held-out steering RMSE."""

    def __init__(self, lesson: Lesson, trainer: Trainer) -> None:
        self._lesson, self._trainer = lesson, trainer
        self._rows = [evenly_spaced(rows, _CURVE_FRAMES) for rows in (lesson.training, np.flatnonzero(lesson.held_out))]
        self._samples = [(trainer.retina(lesson.frames[rows]), lesson.steering[rows]) for rows in self._rows]
        self.points: list[list[float]] = []

    def _errors(self) -> list[Array]:
        """Return the steering errors on plain frames: a sample of the training frames, then of the held-out ones."""
        return [self._trainer.steer(x) - steering for x, steering in self._samples]

    def add(self, examples_seen: int, cost: float) -> None:
        self.points.append([examples_seen, cost, *map(rmse, self._errors())])

    def history(self) -> History:
        """Return the history that the model keeps: the curve, some of the lesson's frames, and the unrolled road."""
        lesson = self._lesson
        worst = self._rows[1][worst_apart(self._errors()[1], _WORST_KEPT)]
        rows = np.sort([*worst, *evenly_spaced(lesson.training, KEPT_FRAMES - _WORST_KEPT)])
        steering = lesson.steering[rows]
        paces = lesson.labels["pace"][rows] if self._trainer.examples.pace else np.zeros(0)
        strip = (lesson.line.road, lesson.line.wander) if lesson.line else ()
        return History(lesson.notes, np.reshape(self.points, (-1, 4)), lesson.frames[rows], steering, paces, *strip)


def _test_pace(pilot: Pilot, lesson: Lesson) -> Pilot:
    """Note the pilot's pace error on the held-out frames, after rescaling any throttle to fit the plain frames.

    A throttle that the picture does not predict would only make the car lurch, so such a throttle is dropped.
    """
    if not (code := pilot.pace):
        return pilot
    paces, held_out = lesson.labels["pace"], lesson.held_out
    if not code.is_speed:
        rows = evenly_spaced(lesson.training, _THROTTLE_FRAMES)
        pilot = replace(pilot, pace=fitted_to(code, pilot.read_roi_frames(lesson.frames[rows]).pace, paces[rows]))
    answers = pilot.read_roi_frames(lesson.frames[held_out]).pace
    usual = paces[~held_out].mean()
    error, constant = rmse(answers - paces[held_out]), rmse(usual - paces[held_out])
    pilot = replace(pilot, history=pilot.history.noting(pace_rmse=error, constant_pace_rmse=constant))
    return pilot if code.is_speed or error < MAX_THROTTLE_ERROR * constant else without_pace(pilot)


def tested(pilot: Pilot, lesson: Lesson) -> Pilot:
    """Return the pilot with its test errors in its history, beside the errors of always giving the mean answer."""
    pilot = _test_pace(pilot, lesson)
    unseen = lesson.unseen[lesson.unseen.learnable]
    mean = float(lesson.wheel[~lesson.held_out].mean())
    error, constant = (rmse(answers - unseen.steering) for answers in (play({pilot: unseen}).steering, mean))
    history = pilot.history.noting(mean_steering=mean, held_out_rmse=error, constant_rmse=constant)
    return replace(pilot, history=history.after(lesson.start.history) if lesson.start else history)
