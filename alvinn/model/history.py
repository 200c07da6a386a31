"""A record of how a network was trained, with some frames of its lesson. The model file stores this record."""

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
    """Facts about the lesson and the training. A fact that is not known is None."""

    seconds: float | None = None  # how much driving the network learned from
    speed: float | None = None  # the teacher's usual speed
    throttle: float | None = None  # the teacher's usual throttle
    mean_steering: float | None = None
    first: float | None = None  # the share of each recording, from its start, that training was given
    held_out_rmse: float | None = None  # the steering error that `score --held-out` reports
    constant_rmse: float | None = None  # the error of always steering `mean_steering`, on the same frames
    l2: float | None = None
    loss: str | None = None
    optimiser: str | None = None
    road_toml: str | None = None  # the simulated road, so that it can be driven again
    car: str | None = None  # the simulated car, for the same reason
    car_toml: str | None = None
    edged: bool = False  # whether the lesson's tracks had widths of their own
    pace_rmse: float | None = None  # the held-out error of the speed or throttle, if training tried to learn one
    constant_pace_rmse: float | None = None  # the error of the best constant pace, on the same frames
    habits: tuple[float, ...] | None = None  # the teacher's speed profile; see training/labels/speed_profile.py

    def __post_init__(self) -> None:
        if self.habits is not None:
            for value in self.habits:
                check_range("a value in the speed profile", value, 0, 1e9)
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
    # The kept frames: some of the lesson's ROI frames, with their steering labels. The confidence and `explain` use
    # them, and so does fine-tuning, so as not to forget the lesson. The worst held-out frames are among them.
    frames: Array = field(default_factory=lambda: np.zeros((0, *FRAME_SHAPE), np.uint8))
    labels: Array = field(default_factory=lambda: np.zeros(0))
    paces: Array = field(default_factory=lambda: np.zeros(0))  # one for each kept frame; empty if no pace was taught
    # A part of the lesson's road, unrolled, and how far to the right of the usual line the teacher was along it.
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
        """Combine this history of fine-tuning with the `earlier` model's. The result keeps frames from both."""
        old, new = earlier.notes.seconds or 0, self.notes.seconds or 0
        most_earlier = round(KEPT_FRAMES * np.clip(old / (old + new + 1e-9), 0.25, 0.75))
        rows = evenly_spaced(np.arange(len(earlier.frames)), most_earlier)
        own = evenly_spaced(np.arange(len(self.frames)), KEPT_FRAMES - len(rows))
        frames = np.concatenate([self.frames[own], earlier.frames[rows]])
        labels = np.concatenate([self.labels[own], earlier.labels[rows]])
        paces = np.concatenate([self.paces[own], earlier.paces[rows]]) if len(self.paces) else self.paces
        return replace(self.noting(seconds=old + new), frames=frames, labels=labels, paces=paces)
