"""Training on whole recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from alvinn.data.recording import Recording
from alvinn.learn.balance import balanced_odds, steering_bins
from alvinn.learn.errors import rmse, worst_apart
from alvinn.learn.eyesight import SAMPLE, choose_retina
from alvinn.learn.lesson import Lesson, make_lesson
from alvinn.learn.settings import Settings
from alvinn.learn.trainer import BATCH, Trainer
from alvinn.net import lbfgs
from alvinn.pilot.history import History
from alvinn.pilot.pilot import Pilot
from sim.arrays import Array
from sim.defaults import MAX_SEED
from sim.errors import check_range

CHUNK = 224  # frames made into views at a time; an hour's views at once would take gigabytes
VIEWS = 100_000  # for 1,800 frames, which is two minutes
REUSE = 2  # making a view costs several steps on it, so each is learned from twice
BALANCE = 0.15
STEADY_AT = 0.3  # how far through training the labels are steadied,
_HALF_TRAINED = 40  # if by then it has seen this many chunks
STRUGGLING = 0.09  # of full steering; the simulator's roads are mostly under it, and an RC track in a hall near 0.15
CURVE_POINTS = 30
LBFGS_CHUNKS = 40
LBFGS_ITERATIONS = 150
_EVIDENCE_CHUNKS = 12
_CURVE_FRAMES = 300
_SAMPLES = 8

Progress = Callable[[float], None]  # called with the share of the work that is done


def train(
    recordings: Sequence[Recording] | Recording,
    seed: int = 0,
    settings: Settings | None = None,
    *,
    road: str | None = None,
    progress: Progress = lambda share: None,
    **changes: Any,
) -> Pilot:
    """One network from all the recordings, or from their frames on `road`. `changes` are `Settings` fields."""
    settings = replace(settings or Settings(), **changes)
    lesson = make_lesson([recordings] if isinstance(recordings, Recording) else recordings, road)
    return learn(lesson, seed, settings, progress)


def learn(lesson: Lesson, seed: int, settings: Settings, progress: Progress = lambda share: None) -> Pilot:
    check_range("seed", seed, 0, MAX_SEED, whole=True)
    # The products are too small to gain from threads, and one thread gives the same weights everywhere.
    with threadpool_limits(1):
        return _Run(lesson, settings, np.random.default_rng(seed), progress).finish()


def _spread(rows: Array, most: int) -> Array:
    return rows[:: -(-len(rows) // most)]


class _Run:
    def __init__(self, lesson: Lesson, settings: Settings, rng: np.random.Generator, progress: Progress) -> None:
        self.lesson, self.settings, self.rng, self.progress = lesson, settings, rng, progress
        held_out = lesson.held_out()
        self.training, self.held_out = (np.flatnonzero(~held_out), _spread(np.flatnonzero(held_out), _CURVE_FRAMES))
        place, self.labels = lesson.place, lesson.labels
        rows = _spread(self.training, SAMPLE)
        retina = choose_retina(lesson.frames[rows], lesson.labels[rows], place.geometry.sight, place.gaze, rng)
        self.trainer = Trainer(place, retina, settings, rng)
        sharpness = place.labeller.sharpness(lesson.labels[self.training])
        self._odds = np.cumsum(balanced_odds(steering_bins(sharpness), BALANCE))
        self._watched = [
            (retina(lesson.frames[rows]), place.labeller.steering(lesson.labels[rows]))
            for rows in (_spread(self.training, _CURVE_FRAMES), self.held_out)
        ]
        self.curve: list[list[float]] = []

    def _draw(self) -> tuple[Array, Array]:
        rows = self.training[np.searchsorted(self._odds, self.rng.random(CHUNK) * self._odds[-1])]
        return self.lesson.frames[rows], self.labels[rows]

    def _errors(self) -> list[Array]:
        """Steering errors on plain frames: some that are trained on, and the held-out ones."""
        return [self.trainer.steer(self.trainer.network, x) - labels for x, labels in self._watched]

    def _steady_labels(self) -> None:
        trainer, lesson = self.trainer, self.lesson
        chunks = np.array_split(lesson.frames, len(lesson) // CHUNK + 1)
        answers = np.concatenate([trainer.steer(trainer.network, trainer.retina(chunk)) for chunk in chunks])
        self.labels = lesson.place.labeller.steadied(lesson.labels, answers, lesson.stretch, lesson.rate_hz)

    def _struggles(self) -> bool:
        """Whether it contradicts itself between frames and their views, in which the teacher's wobble is the same.

        Then the lesson brings clutter enough of its own, such as reflections, and more only hides the road.
        """
        trainer, labeller, (frames, labels) = self.trainer, self.lesson.place.labeller, self._draw()
        planes, steering = trainer.views(frames, labels)
        on_views = trainer.steer(trainer.network, trainer.retina.see(planes)) - steering
        on_frames = trainer.steer(trainer.network, trainer.retina(frames)) - labeller.steering(labels)
        return bool(np.median(np.abs(on_views - on_frames)) > STRUGGLING * labeller.reach)

    def _descend(self) -> None:
        frames = len(self.training)
        # A longer lesson gets more work, but by the square root: much of it repeats itself.
        usual = VIEWS * max(len(self.lesson) / 1800, 0.1) ** 0.5
        chunks = -(-round(self.settings.epochs * frames if self.settings.epochs else usual) // CHUNK)
        costs = []
        steady_at = round(chunks * STEADY_AT)
        steadies = self.lesson.place.geometry.ordered and self.settings.views and steady_at >= _HALF_TRAINED
        mild = False
        for done in range(chunks):
            if steadies and done == steady_at:
                self._steady_labels()
            x, y, *_ = self.trainer.examples(*self._draw(), mild=mild)
            pace = min(1.0, 2 * (1 - done / chunks))  # full for the first half, then down to nothing
            for rows in np.array_split(self.rng.permutation(len(x) * REUSE) % len(x), round(len(x) * REUSE / BATCH)):
                costs.append(self.trainer.step(x[rows], y[rows], frames, pace))
            if done == 0 or (done + 1) * CURVE_POINTS // chunks > done * CURVE_POINTS // chunks:
                self.curve.append([(done + 1) * CHUNK, float(np.mean(costs)), *map(rmse, self._errors())])
                costs = []
                mild = self.settings.views and done > steady_at and self._struggles()
            self.progress((done + 1) / chunks)

    def _minimise(self) -> None:
        """L-BFGS needs one fixed set of examples, so it sees far fewer different views."""
        network, iterations = self.trainer.network, self.settings.epochs or LBFGS_ITERATIONS
        chunks = [self.trainer.examples(*self._draw())[:2] for _ in range(LBFGS_CHUNKS)]
        x, y = map(np.concatenate, zip(*chunks, strict=True))

        def objective(vector: Array) -> tuple[float, Array]:
            network.vector[:] = vector
            return self.trainer.objective(network, x, y, len(self.training))

        def on_step(cost: float) -> None:
            self.curve.append([(len(self.curve) + 1) * len(x), cost, *map(rmse, self._errors())])
            self.progress(len(self.curve) / iterations)

        network.vector[:] = lbfgs(objective, network.vector.copy(), iterations, on_step)

    def finish(self) -> Pilot:
        trainer, lesson = self.trainer, self.lesson
        self._minimise() if self.settings.optimiser == "lbfgs" else self._descend()
        evidence = [
            trainer.evidence(trainer.network, *self._draw()) for _ in range(_EVIDENCE_CHUNKS * trainer.has_head)
        ]
        labels = self._watched[1][1]
        errors = self._errors()[1]
        mean = float(lesson.wheel[self.training].mean())
        notes = replace(lesson.notes, mean_steering=mean, held_out_rmse=rmse(errors), constant_rmse=rmse(labels - mean))
        shown = np.concatenate([worst_apart(errors, _SAMPLES), _spread(np.arange(len(errors)), _SAMPLES)])
        history = History(notes, np.reshape(self.curve, (-1, 4)), lesson.frames[self.held_out[shown]], labels[shown])
        return trainer.pilot(trainer.network, evidence, history)
