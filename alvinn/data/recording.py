"""A recording in memory: one array a column, one row a frame."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from alvinn.data import store
from alvinn.data.files import Output, PathLike
from alvinn.data.source import WHOLE, Crop, Picture, Source, as_rgb
from alvinn.data.store import COLUMNS, MAX_FRAMES, Header
from sim.arrays import Array
from sim.camera import FRAME_SHAPE, RATE_HZ, Camera
from sim.errors import InputError

NETWORK = "network"  # the driver of frames that a network steered; they never become labels
STANDING_M_S = 0.05
IDLE_THROTTLE = 0.01


@dataclass(frozen=True, eq=False)
class Recording:
    frames: Array  # uint8 (n, 30, 32, 3)
    steering: Array  # −1..1, positive right
    speed: Array  # m/s; NaN where unknown
    throttle: Array  # the car's own scale and sign; NaN where unknown
    time: Array  # seconds of driving since the first frame
    driver: Array  # who steered: "human", "expert", "novice", "network" or "unknown"
    road: Array  # the road type's name; "" where unknown
    segment: Array  # changes at every reset, kick, pause and gap in time
    erased: Array  # why the frame is erased; "" for a kept one
    header: Header = field(default_factory=Header)
    _forward: int | None = field(default=None, init=False, repr=False)  # of a part: the whole recording's `forward`

    def __post_init__(self) -> None:
        if self.frames.dtype != np.uint8 or self.frames.shape[1:] != FRAME_SHAPE:
            raise InputError(f"frames must be uint8 of shape (n, 30, 32, 3), not {self.frames.shape}")
        if len(self) > MAX_FRAMES:
            raise InputError(f"a recording holds at most {MAX_FRAMES:,} frames; split it")
        for name in COLUMNS[1:]:
            if (shape := getattr(self, name).shape) != (len(self),):
                raise InputError(f"{len(self)} images need {len(self)} values of {name}, not shape {shape}")
        if (wrong := np.flatnonzero(~(np.abs(self.steering) <= 1))).size:
            raise InputError(f"steering must be from -1 to 1; frame {wrong[0]} has {self.steering[wrong[0]]}")
        if not np.isfinite(self.time).all() or np.isinf([self.speed, self.throttle]).any():
            raise InputError("time, speed and throttle must be finite")

    @classmethod
    def from_arrays(
        cls,
        images: Iterable[Picture],
        steering: ArrayLike,
        rate_hz: float = RATE_HZ,
        *,
        speed: ArrayLike = np.nan,
        segment: ArrayLike = 0,
        road: str = "",
        crop: Crop = WHOLE,
        camera: Camera | None = None,
    ) -> Self:
        """RGB images of any one size, in order. `speed` and `segment` are one value or one a frame."""
        remaining = iter(images)
        if (first := next(remaining, None)) is None:
            raise InputError("a recording needs at least one image")
        camera = camera and replace(camera, rows=FRAME_SHAPE[0], columns=FRAME_SHAPE[1])
        header = Header(rate_hz, Source(*as_rgb(first).shape[:2], crop=crop), camera)  # type: ignore[misc]
        frames = [header.source.shrink(image) for image in islice(chain([first], remaining), MAX_FRAMES + 1)]
        count = len(frames)

        def column(values: ArrayLike, dtype: type) -> Array:
            return np.array(values, dtype) if np.ndim(values) else np.full(count, values, dtype)

        return cls(
            frames=np.stack(frames),
            steering=np.array(steering, float),
            speed=column(speed, float),
            throttle=column(np.nan, float),
            time=np.arange(count) / rate_hz,
            driver=column("unknown", object),
            road=column(road, object),
            segment=column(segment, int),
            erased=column("", object),
            header=header,
        )

    @classmethod
    def open(cls, path: PathLike) -> Self:
        header, columns = store.read(Path(path))
        try:
            return cls(**columns, header=header)
        except InputError as error:
            raise InputError(f"{path} is damaged ({error}); use another copy") from error

    def save(self, path: PathLike, *, force: bool = False) -> None:
        rows = zip(self.frames, *(getattr(self, name).tolist() for name in COLUMNS[1:]), strict=True)
        store.create(Output.of(path, force), self.header, rows)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: slice | Array) -> Self:
        """Some of the frames, as a recording. Leaving some out ends a segment, but a step only slows the rate."""
        if isinstance(rows, int | np.integer):
            raise TypeError("a recording takes a slice or a mask; one frame is recording.frames[index]")
        columns: dict[str, Any] = {name: getattr(self, name)[rows] for name in COLUMNS}
        position = np.arange(len(self))[rows]
        step = max(rows.step or 1, 1) if isinstance(rows, slice) else 1
        ends = (np.diff(position) != step) | (np.diff(columns["segment"]) != 0)
        if step > 1:  # what is stepped over may have been a break
            ends |= np.diff(np.cumsum(~self.learnable)[position]) > 0
        columns["segment"] = np.concatenate([[0], np.cumsum(ends)])[: len(position)]
        header = replace(self.header, rate_hz=self.header.rate_hz / step)
        part = replace(self, **columns, header=header)
        object.__setattr__(part, "_forward", self.forward)
        return part

    @property
    def seconds(self) -> float:
        return len(self) / self.header.rate_hz

    @property
    def forward(self) -> int:
        """The sign of the throttle that the car mostly ran on; 0 if the throttle says nothing."""
        if self._forward is not None:
            return self._forward
        powered = np.abs(self.throttle) > IDLE_THROTTLE
        return (-1 if np.sign(self.throttle[powered]).sum() < 0 else 1) * bool(powered.any())

    @property
    def moving(self) -> Array:
        """False where the car stands or runs against its usual direction, as far as that is known."""
        by_throttle = ~(self.throttle * self.forward <= IDLE_THROTTLE) | (not self.forward)
        return np.where(np.isnan(self.speed), by_throttle, self.speed > STANDING_M_S)

    @property
    def learnable(self) -> Array:
        """The frames that may become labels."""
        return np.asarray((self.erased == "") & (self.driver != NETWORK) & self.moving)

    def stretches(self) -> list[slice]:
        """Unbroken runs of learnable frames. Labels and smoothing never reach from one into another."""
        learnable = self.learnable
        ends = np.diff(learnable) | (np.diff(self.segment) != 0) | (self.driver[1:] != self.driver[:-1])
        edges = [0, *(np.flatnonzero(ends) + 1).tolist(), len(self)]
        return [slice(a, b) for a, b in pairwise(edges) if a < b and learnable[a]]

    @property
    def roads(self) -> list[str]:
        """The road types with something to learn from, in the order they were driven."""
        return list(dict.fromkeys(self.road[self.learnable]))
