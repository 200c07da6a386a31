"""Training on whole recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from alvinn.data.recording import Recording
from alvinn.learn.balance import balanced_odds, steering_bins
from alvinn.learn.errors import rmse, worst_apart
from alvinn.learn.eyesight import SAMPLE, choose_retina, choose_witness
from alvinn.learn.labels import as_labels
from alvinn.learn.lesson import Lesson, make_lesson
from alvinn.learn.pacing import fitted_to
from alvinn.learn.rehearsal import Rehearsal, going_on, without_pace
from alvinn.learn.settings import Settings
from alvinn.learn.trainer import BATCH, Batch, Trainer
from alvinn.net import lbfgs
from alvinn.pilot.checks import Checks, Witness
from alvinn.pilot.history import KEPT_FRAMES, History
from alvinn.pilot.pilot import Pilot, checked_name
from alvinn.pilot.playing import play
from sim.arrays import Array, spread
from sim.defaults import MAX_SEED
from sim.errors import check_range

CHUNK = 224  # frames made into views at a time; an hour's views at once would take gigabytes
VIEWS = 100_000  # for 1,800 frames, which is two minutes
REUSE = 2  # making a view costs several steps on it, so each is learned from twice
BALANCE = 0.15
STEADY_AT = 0.3  # how far through training the labels are steadied,
_HALF_TRAINED = 40  # if by then it has seen this many chunks
STRUGGLING = 0.09  # of full steering; the simulator's roads are mostly under it, and an RC track in a hall near 0.15
FORETOLD = 0.9  # of a constant's error; a few held-out blocks can do a little better than it by chance
CURVE_POINTS = 30
LBFGS_CHUNKS = 40
LBFGS_ITERATIONS = 150
_EVIDENCE_CHUNKS = 12
_CURVE_FRAMES = 300
_WORST_KEPT = 8

Progress = Callable[[float], None]  # called with the share of the work that is done


def train(
    recordings: Sequence[Recording] | Recording,
    seed: int = 0,
    settings: Settings | None = None,
    *,
    road: str | None = None,
    start_from: Pilot | None = None,
    name: str | None = None,
    progress: Progress = lambda share: None,
    **changes: Any,
) -> Pilot:
    """One network from all the recordings, or from their frames on `road`. `changes` are `Settings` fields."""
    settings = replace(settings or Settings(), **changes)
    lesson = make_lesson(
        [recordings] if isinstance(recordings, Recording) else recordings, road, start=start_from, paced=settings.paced
    )
    name = None if name is None else checked_name(name)
    pilot = learn(lesson, seed, settings, progress)
    return pilot.named(name) if name else pilot


def learn(lesson: Lesson, seed: int, settings: Settings, progress: Progress = lambda share: None) -> Pilot:
    check_range("seed", seed, 0, MAX_SEED, whole=True)
    # The products are too small to gain from threads, and one thread gives the same weights everywhere.
    with threadpool_limits(1):
        return _Run(lesson, settings, np.random.default_rng(seed), progress).finish()


def _pace_tested(pilot: Pilot, lesson: Lesson) -> Pilot:
    """A throttle that the picture does not foretell would only make the car lurch, so it is not kept."""
    if not pilot.pace:
        return pilot
    if pilot.pace.kind == "throttle":
        rows = _spread(np.flatnonzero(~lesson.held_out), 4 * CHUNK)
        answers = pilot.read_sights(lesson.frames[rows]).pace
        pilot = replace(pilot, pace=fitted_to(pilot.pace, answers, lesson.labels["pace"][rows]))
    wanted, usual = lesson.labels["pace"][lesson.held_out], lesson.labels["pace"][~lesson.held_out].mean()
    error, constant = rmse(pilot.read_sights(lesson.frames[lesson.held_out]).pace - wanted), rmse(usual - wanted)
    history = replace(pilot.history, notes=replace(pilot.history.notes, pace_rmse=error, constant_pace_rmse=constant))
    pilot = replace(pilot, history=history)
    return pilot if pilot.pace and (pilot.pace.kind == "speed" or error < FORETOLD * constant) else without_pace(pilot)


def _spread(rows: Array, most: int) -> Array:
    return rows[:: -(-len(rows) // most)]


class _Run:
    def __init__(self, lesson: Lesson, settings: Settings, rng: np.random.Generator, progress: Progress) -> None:
        self.lesson, self.settings, self.rng, self.progress = lesson, settings, rng, progress
        held_out, start = lesson.held_out, lesson.start
        self.training, self.held_out = (np.flatnonzero(~held_out), _spread(np.flatnonzero(held_out), _CURVE_FRAMES))
        place, self.labels = lesson.place, lesson.labels
        aims = lesson.labels["aim"]
        sample = [each[_spread(self.training, SAMPLE)] for each in (lesson.frames, aims)]
        if start:
            self.trainer = going_on(start, place, settings, rng)
        else:
            retina = choose_retina(sample[0], sample[1], place.labeller, place.gaze, rng)
            self.trainer = Trainer(place, retina, settings, rng)
        witness = None
        self.second: Trainer | None = None  # of the witness, which learns from the same examples
        if settings.witness and self.trainer.has_head and settings.optimiser != "lbfgs":
            old, alike = (
                start and start.checks.witness,
                replace(self.trainer.settings, reconstruction=False, pace=False),
            )
            retina = old.retina if old else choose_witness(self.trainer.retina, *sample)
            network = replace(old.network, vector=old.network.vector.astype(np.float32)) if old else None
            self.second = Trainer(place, retina, alike, rng, network)
            witness = Witness(retina, self.second.network)
        # How hard a shifted view is steered back depends on the speed, so one that chooses its own cannot check it.
        checks_views = settings.views and self.trainer.has_head and not place.labeller.chooses_speed
        self.trainer.checks = Checks(witness, self.trainer.swing() if checks_views else 0.0)
        self.rehearsal = Rehearsal(start, self.trainer) if start else None
        sharpness = place.labeller.sharpness(aims[self.training])
        self._odds = np.cumsum(balanced_odds(steering_bins(sharpness), BALANCE))
        self._watched = [
            (self.trainer.retina(lesson.frames[rows]), place.labeller.steering(aims[rows]))
            for rows in (_spread(self.training, _CURVE_FRAMES), self.held_out)
        ]
        self.curve: list[list[float]] = []

    def _draw(self, count: int = CHUNK) -> tuple[Array, Array]:
        rows = self.training[np.searchsorted(self._odds, self.rng.random(count) * self._odds[-1])]
        return self.lesson.frames[rows], self.labels[rows]

    def _chunk(self) -> list[tuple[Trainer, Array, Array]]:
        """Frames and labels, with the trainer to make their views. Half of them are of any earlier lesson."""
        if not self.rehearsal:
            return [(self.trainer, *self._draw())]
        return [(self.trainer, *self._draw(CHUNK // 2)), (self.rehearsal.trainer, *self.rehearsal.draw(CHUNK // 2))]

    def _examples(self, mild: bool = False) -> Batch:
        batches = [trainer.examples(frames, labels, mild) for trainer, frames, labels in self._chunk()]
        return Batch(*map(np.concatenate, zip(*batches, strict=True))) if len(batches) > 1 else batches[0]

    def _errors(self) -> list[Array]:
        """Steering errors on plain frames: some that are trained on, and the held-out ones."""
        return [self.trainer.steer(self.trainer.network, x) - labels for x, labels in self._watched]

    def _steady_labels(self) -> None:
        trainer, lesson = self.trainer, self.lesson
        chunks = np.array_split(lesson.frames, len(lesson) // CHUNK + 1)
        answers = np.concatenate([trainer.steer(trainer.network, trainer.retina(chunk)) for chunk in chunks])
        aims = lesson.place.labeller.steadied(lesson.labels["aim"], answers, lesson.stretch, lesson.rate_hz)
        self.labels = as_labels(aims, lesson.labels["pace"])

    def _struggles(self) -> bool:
        """Whether it contradicts itself between frames and their views, in which the teacher's wobble is the same.

        Then the lesson brings clutter enough of its own, such as reflections, and more only hides the road.
        """
        trainer, labeller, (frames, labels) = self.trainer, self.lesson.place.labeller, self._draw()
        planes, viewed = trainer.views(frames, labels)
        on_views = trainer.steer(trainer.network, trainer.retina.see(planes)) - labeller.steering(viewed["aim"])
        on_frames = trainer.steer(trainer.network, trainer.retina(frames)) - labeller.steering(labels["aim"])
        return bool(np.median(np.abs(on_views - on_frames)) > STRUGGLING * labeller.reach)

    def _descend(self) -> None:
        frames = len(self.training)
        # A longer lesson gets more work, but by the square root: much of it repeats itself.
        usual = VIEWS * max(len(self.lesson) / 1800, 0.1) ** 0.5
        usual *= 2 if self.rehearsal else 1
        chunks = -(-round(self.settings.epochs * frames if self.settings.epochs else usual) // CHUNK)
        costs = []
        steady_at = round(chunks * STEADY_AT)
        steadies = self.lesson.place.geometry.ordered and self.settings.views and steady_at >= _HALF_TRAINED
        mild = False
        for done in range(chunks):
            if steadies and done == steady_at:
                self._steady_labels()
            x, y, _, planes = self._examples(mild)
            unlike = self.second.retina.see(planes) if self.second else x
            pace = min(1.0, 2 * (1 - done / chunks))  # full for the first half, then down to nothing
            order = np.concatenate([self.rng.permutation(len(x)) for _ in range(REUSE)])
            for step, rows in enumerate(batches := np.array_split(order, round(len(order) / BATCH))):
                costs.append(self.trainer.step(x[rows], y[rows], frames, pace))
                if self.second and step < len(batches) / REUSE:  # once is enough with no picture to rebuild
                    self.second.step(unlike[rows], y[rows, : self.second.code.units], frames, pace)
            if done == 0 or (done + 1) * CURVE_POINTS // chunks > done * CURVE_POINTS // chunks:
                self.curve.append([(done + 1) * CHUNK, float(np.mean(costs)), *map(rmse, self._errors())])
                costs = []
                mild = self.settings.views and done > steady_at and self._struggles()
            self.progress((done + 1) / chunks)

    def _minimise(self) -> None:
        """L-BFGS needs one fixed set of examples, so it sees far fewer different views."""
        network, iterations = self.trainer.network, self.settings.epochs or LBFGS_ITERATIONS
        chunks = [self._examples()[:2] for _ in range(LBFGS_CHUNKS)]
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
            each.evidence(trainer.network, frames, labels)
            for _ in range(_EVIDENCE_CHUNKS * trainer.has_head)
            for each, frames, labels in self._chunk()
        ]
        rows = np.concatenate(
            [
                self.held_out[worst_apart(self._errors()[1], _WORST_KEPT)],
                spread(self.training, KEPT_FRAMES - _WORST_KEPT),
            ]
        )
        rows, mean = np.sort(rows), float(lesson.wheel[self.training].mean())
        labels = self.labels[rows]
        kept = (
            lesson.frames[rows],
            lesson.place.labeller.steering(labels["aim"]),
            labels["pace"][: len(rows) * bool(trainer.pace)],
        )
        pilot = trainer.pilot(trainer.network, evidence, History(lesson.notes, np.reshape(self.curve, (-1, 4)), *kept))
        unseen, pilot = lesson.unseen[lesson.unseen.learnable], _pace_tested(pilot, lesson)
        error, constant = (rmse(answers - unseen.steering) for answers in (play({pilot: unseen}).steering, mean))
        notes = replace(pilot.history.notes, mean_steering=mean, held_out_rmse=error, constant_rmse=constant)
        history = replace(pilot.history, notes=notes)
        return replace(pilot, history=history.after(lesson.start.history) if lesson.start else history)
