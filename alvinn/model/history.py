"""How a network was trained. It travels in the model file, but driving does not need it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sim.arrays import Array, evenly_spaced
from sim.camera import FRAME_SHAPE
from sim.errors import InputError, check_range

KEPT_FRAMES = 256
ROAD_CELLS = 121


@dataclass(frozen=True)
class Notes:
    """None where it is not known."""

    seconds: float | None = None  # of driving learned from
    speed: float | None = None  # the teacher's usual speed and throttle
    throttle: float | None = None
    mean_steering: float | None = None
    first: float | None = None  # the share of each recording that it was given
    held_out_rmse: float | None = None  # as `score --held-out` gives it
    constant_rmse: float | None = None  # of always steering `mean_steering`, on the same frames
    l2: float | None = None
    loss: str | None = None
    optimiser: str | None = None
    road_toml: str | None = None  # the simulated road, so that it can be driven again
    car: str | None = None  # and the simulated car
    car_toml: str | None = None
    edged: bool = False  # it was taught on tracks with widths of their own
    pace_rmse: float | None = None  # on held-out frames, of a speed or throttle that it tried to learn,
    constant_pace_rmse: float | None = None  # and of the best constant
    habits: tuple[float, ...] | None = None  # its teacher's; see learn/pacing.py

    def __post_init__(self) -> None:
        if self.habits is not None:
            for value in self.habits:
                check_range("a habit", value, 0, 1e9)
            object.__setattr__(self, "habits", tuple(self.habits))
        for name, value in vars(self).items():
            if name in ("loss", "optimiser", "road_toml", "car", "car_toml"):
                if not isinstance(value, str | None):
                    raise InputError(f"{name} must be text")
            elif value is not None and name not in ("edged", "habits"):
                check_range(name, value, -1e300, 1e300)


@dataclass(frozen=True, eq=False)
class History:
    notes: Notes = field(default_factory=Notes)
    # A row for each point: examples seen, cost, and steering RMSE on training and on held-out frames.
    curve: Array = field(default_factory=lambda: np.zeros((0, 4)))
    # Some of the lesson's sights with their steering, for `explain` and to go on learning without forgetting them.
    # The worst held-out ones are among them.
    frames: Array = field(default_factory=lambda: np.zeros((0, *FRAME_SHAPE), np.uint8))
    labels: Array = field(default_factory=lambda: np.zeros(0))
    paces: Array = field(default_factory=lambda: np.zeros(0))  # of the same frames; empty if none was taught
    # A part of the lesson's road, unrolled, and how far the teacher was right of their usual line along it.
    road: Array = field(default_factory=lambda: np.zeros((0, ROAD_CELLS, 3), np.uint8))
    wander: Array = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        shapes = (self.curve.shape[1:], self.frames.shape[1:], self.labels.shape)
        types = (self.curve.dtype.kind, self.frames.dtype.name, self.labels.dtype.kind)
        if (shapes, types) != (((4,), FRAME_SHAPE, self.frames.shape[:1]), ("f", "uint8", "f")):
            raise InputError("the training history is malformed")
        if not (
            (np.abs(self.labels) <= 1).all() and np.isfinite(self.curve[:, :3]).all() and not np.isinf(self.curve).any()
        ):
            raise InputError("the training history is out of range")
        if self.paces.shape not in (self.labels.shape, (0,)) or not (self.paces >= 0).all():
            raise InputError("the training history is out of range")
        road = (self.road.shape, self.road.dtype.name)
        if road != ((*self.wander.shape, ROAD_CELLS, 3), "uint8") or not (np.abs(self.wander) <= 4.8).all():
            raise InputError("the unrolled road is malformed")

    def noting(self, **notes: Any) -> "History":
        return replace(self, notes=replace(self.notes, **notes))

    def after(self, earlier: "History") -> "History":
        """Of a training that went on from an earlier one. It keeps frames of both."""
        old, new = earlier.notes.seconds or 0, self.notes.seconds or 0
        most = round(KEPT_FRAMES * np.clip(old / (old + new + 1e-9), 0.25, 0.75))
        rows = evenly_spaced(np.arange(len(earlier.frames)), most)
        own = evenly_spaced(np.arange(len(self.frames)), KEPT_FRAMES - len(rows))
        frames = np.concatenate([self.frames[own], earlier.frames[rows]])
        labels = np.concatenate([self.labels[own], earlier.labels[rows]])
        paces = np.concatenate([self.paces[own], earlier.paces[rows]]) if len(self.paces) else self.paces
        return replace(self.noting(seconds=old + new), frames=frames, labels=labels, paces=paces)
