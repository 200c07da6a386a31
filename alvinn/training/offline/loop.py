"""Training on whole recordings. `_descend` is the training loop."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from alvinn.data.files import PathLike
from alvinn.data.recording import Recording
from alvinn.driving.pilot import Pilot, as_pilot, checked_name
from alvinn.net import lbfgs
from alvinn.training.augmentation.decoys import misplaced
from alvinn.training.descent import BATCH
from alvinn.training.fine_tuning import fine_tuner
from alvinn.training.lesson import Lesson, make_lesson
from alvinn.training.offline.loader import CHUNK, DataLoader
from alvinn.training.offline.validation import Curve, tested
from alvinn.training.preprocessing import SAMPLE, choose_retina
from alvinn.training.settings import DEFAULTS, Settings
from alvinn.training.trainer import Trainer
from sim.arrays import Array, evenly_spaced
from sim.defaults import MAX_SEED
from sim.errors import check_range

# The number of views for 1,800 frames, which is two minutes. With a third fewer, the car strays more in bad weather.
VIEWS = 100_000
REUSE = 2  # making a view costs as much as several steps on it, so each view is used twice
LBFGS_CHUNKS, LBFGS_ITERATIONS = 40, 150  # these take about as long as the default training
CURVE_POINTS = 30

Progress = Callable[[float], None]  # called with the share of the work that is done


def train(
    recordings: Sequence[Recording | PathLike] | Recording | PathLike,
    seed: int = 0,
    settings: Settings | None = None,
    *,
    road: str | None = None,
    start_from: Pilot | PathLike | None = None,
    name: str | None = None,
    progress: Progress = lambda share: None,
    **changes: Any,
) -> Pilot:
    """Train one network on all the recordings, or on their frames on `road`. `changes` are `Settings` fields."""
    settings = replace(settings or DEFAULTS, **changes)
    given = [recordings] if isinstance(recordings, Recording | str | os.PathLike) else recordings
    opened = [Recording.open(each) if isinstance(each, str | os.PathLike) else each for each in given]
    lesson = make_lesson(opened, road, start=None if start_from is None else as_pilot(start_from), settings=settings)
    name = None if name is None else checked_name(name)
    pilot = learn(lesson, seed, settings, progress)
    return pilot.named(name) if name else pilot


def learn(lesson: Lesson, seed: int, settings: Settings, progress: Progress = lambda share: None) -> Pilot:
    """Train a network on a lesson, test it, and return it as a pilot."""
    check_range("seed", seed, 0, MAX_SEED, whole=True)
    # The matrix products are too small to gain from threads, and one thread gives the same weights everywhere.
    with threadpool_limits(1):
        trainer = _begin(lesson, settings, seed)
        loader, curve = DataLoader(lesson, trainer.examples), Curve(lesson, trainer)
        optimise = _minimise if settings.optimiser == "lbfgs" else _descend
        optimise(trainer, loader, curve, progress)
        pilot = trainer.pilot(trainer.network, curve.history(), len(lesson.training))
        return tested(pilot, lesson)


def _begin(lesson: Lesson, settings: Settings, seed: int) -> Trainer:
    """Make the trainer: from the model to fine-tune, or with a new network and a retina that suits the lesson."""
    rng = np.random.default_rng(seed)
    context, start = lesson.context, lesson.start
    rows = evenly_spaced(lesson.training, SAMPLE)
    frames, lookaheads = lesson.frames[rows], lesson.labels["lookahead"][rows]
    if start:
        trainer = fine_tuner(start, context, settings, rng)
    else:
        usual = lesson.line.template.usual if lesson.line and lesson.line.share > 0.5 else None
        retina = choose_retina(frames, lookaheads, context.labeller, context.roi, settings, rng, usual=usual)
        trainer = Trainer(context, retina, settings, rng)
    if context.roi.lens:
        trainer.examples.misplaced = misplaced(max(lesson.recordings, key=len), context.roi)
    return trainer


def _chunks(lesson: Lesson, epochs: int | None) -> int:
    """Return how many chunks to train on.

    By default the work grows with the square root of the lesson's length, because a long lesson repeats itself.
    """
    usual = VIEWS * max(len(lesson) / 1800, 0.1) ** 0.5 * (2 if lesson.start else 1)
    return math.ceil((epochs * len(lesson.training) if epochs else usual) / CHUNK)


def _descend(trainer: Trainer, loader: DataLoader, curve: Curve, progress: Progress) -> None:
    """Train by mini-batch gradient descent, on fresh views for each chunk."""
    lesson = loader.lesson
    frames = len(lesson.training)
    chunks = _chunks(lesson, trainer.settings.epochs)
    costs = []
    # Shuffling needs its own generator, because the data loader's is in use on another thread.
    rng = np.random.default_rng(trainer.examples.rng.integers(MAX_SEED))
    for done, (x, y, *_) in enumerate(loader.batches(chunks)):
        rate_share = min(1.0, 2 * (1 - done / chunks))  # the full rate for the first half, then falling to zero
        for _ in range(REUSE):
            for rows in np.array_split(rng.permutation(len(x)), round(len(x) / BATCH)):
                costs.append(trainer.descent.step(x[rows], y[rows], frames, rate_share))
        if done == 0 or (done + 1) % math.ceil(chunks / CURVE_POINTS) == 0 or done + 1 == chunks:
            curve.add((done + 1) * CHUNK, float(np.mean(costs)))
            costs = []
        progress((done + 1) / chunks)


def _minimise(trainer: Trainer, loader: DataLoader, curve: Curve, progress: Progress) -> None:
    """Train by L-BFGS, which needs one fixed set of examples and so sees far fewer different views."""
    network = trainer.network
    iterations = trainer.settings.epochs or LBFGS_ITERATIONS
    x, y = map(np.concatenate, zip(*(batch[:2] for batch in loader.batches(LBFGS_CHUNKS)), strict=True))

    def objective(vector: Array) -> tuple[float, Array]:
        network.vector[:] = vector
        return trainer.descent.objective(network, x, y, len(loader.lesson.training))

    def on_step(cost: float) -> None:
        curve.add((len(curve.points) + 1) * len(x), cost)
        progress(len(curve.points) / iterations)

    network.vector[:] = lbfgs(objective, network.vector.copy(), iterations, on_step)
