"""How a network was trained. It travels in the model file, but driving does not need it."""

from dataclasses import dataclass, field

import numpy as np

from sim.arrays import Array
from sim.camera import FRAME_SHAPE
from sim.errors import InputError, check_range


@dataclass(frozen=True)
class Notes:
    """None where it is not known."""

    seconds: float | None = None  # of driving learned from
    speed: float | None = None  # the teacher's usual speed and throttle
    throttle: float | None = None
    mean_steering: float | None = None
    held_out_rmse: float | None = None
    constant_rmse: float | None = None  # of always steering `mean_steering`, on the same frames
    l2: float | None = None
    loss: str | None = None
    optimiser: str | None = None
    road_toml: str | None = None  # the simulated road, so that it can be driven again

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in ("loss", "optimiser", "road_toml"):
                if not isinstance(value, str | None):
                    raise InputError(f"{name} must be text")
            elif value is not None:
                check_range(name, value, -1e300, 1e300)


@dataclass(frozen=True, eq=False)
class History:
    notes: Notes = field(default_factory=Notes)
    # A row for each point: examples seen, cost, and steering RMSE on training and on held-out frames.
    curve: Array = field(default_factory=lambda: np.zeros((0, 4)))
    # A few of the lesson's frames with their steering, for `explain`. The worst held-out ones are among them.
    frames: Array = field(default_factory=lambda: np.zeros((0, *FRAME_SHAPE), np.uint8))
    labels: Array = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        shapes = (self.curve.shape[1:], self.frames.shape[1:], self.labels.shape)
        types = (self.curve.dtype.kind, self.frames.dtype.name, self.labels.dtype.kind)
        if (shapes, types) != (((4,), FRAME_SHAPE, self.frames.shape[:1]), ("f", "uint8", "f")):
            raise InputError("the training history is malformed")
        if not ((np.abs(self.labels) <= 1).all() and np.isfinite(self.curve).all()):
            raise InputError("the training history is out of range")
