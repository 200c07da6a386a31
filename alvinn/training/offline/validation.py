"""How offline training went: its learning curve, and the finished pilot's errors on frames that it has not seen."""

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

FORETOLD = 0.9  # of a constant's error; a few held-out blocks can do a little better than it by chance
_CURVE_FRAMES, _THROTTLE_FRAMES = 300, 900  # enough for an error within about 5%, and for a slope
_WORST_KEPT = 8  # for `explain` to show


class Curve:
    def __init__(self, lesson: Lesson, trainer: Trainer) -> None:
        self._lesson, self._trainer = lesson, trainer
        self._rows = [evenly_spaced(rows, _CURVE_FRAMES) for rows in (lesson.training, np.flatnonzero(lesson.held_out))]
        self._watched = [(trainer.retina(lesson.frames[rows]), lesson.steering[rows]) for rows in self._rows]
        self.points: list[list[float]] = []

    def _errors(self) -> list[Array]:
        """Steering errors on plain frames: some that are trained on, and the held-out ones."""
        return [self._trainer.steer(x) - steering for x, steering in self._watched]

    def add(self, examples_seen: int, cost: float) -> None:
        self.points.append([examples_seen, cost, *map(rmse, self._errors())])

    def history(self) -> History:
        """With some of the lesson's frames."""
        lesson, worst = self._lesson, self._rows[1][worst_apart(self._errors()[1], _WORST_KEPT)]
        rows = np.sort([*worst, *evenly_spaced(lesson.training, KEPT_FRAMES - _WORST_KEPT)])
        steering = lesson.steering[rows]
        paces = lesson.labels["pace"][rows] if self._trainer.examples.pace else np.zeros(0)
        strip = (lesson.line.road, lesson.line.wander) if lesson.line else ()
        return History(lesson.notes, np.reshape(self.points, (-1, 4)), lesson.frames[rows], steering, paces, *strip)


def _pace_tested(pilot: Pilot, lesson: Lesson) -> Pilot:
    """A throttle that the picture does not foretell would only make the car lurch, so it is not kept."""
    if not (code := pilot.pace):
        return pilot
    paces, held_out = lesson.labels["pace"], lesson.held_out
    if not code.is_speed:
        rows = evenly_spaced(lesson.training, _THROTTLE_FRAMES)
        pilot = replace(pilot, pace=fitted_to(code, pilot.read_roi_frames(lesson.frames[rows]).pace, paces[rows]))
    answers, usual = pilot.read_roi_frames(lesson.frames[held_out]).pace, paces[~held_out].mean()
    error, constant = rmse(answers - paces[held_out]), rmse(usual - paces[held_out])
    pilot = replace(pilot, history=pilot.history.noting(pace_rmse=error, constant_pace_rmse=constant))
    return pilot if code.is_speed or error < FORETOLD * constant else without_pace(pilot)


def tested(pilot: Pilot, lesson: Lesson) -> Pilot:
    pilot, unseen = _pace_tested(pilot, lesson), lesson.unseen[lesson.unseen.learnable]
    mean = float(lesson.wheel[~lesson.held_out].mean())
    error, constant = (rmse(answers - unseen.steering) for answers in (play({pilot: unseen}).steering, mean))
    history = pilot.history.noting(mean_steering=mean, held_out_rmse=error, constant_rmse=constant)
    return replace(pilot, history=history.after(lesson.start.history) if lesson.start else history)
