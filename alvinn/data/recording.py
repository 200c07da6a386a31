"""A recording in memory. Each column is an array, with one row for each frame."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from PIL import Image

from alvinn.data import store
from alvinn.data.columns import COLUMNS, Row, filled
from alvinn.data.details import Details
from alvinn.data.files import Output, PathLike
from alvinn.data.source import DETAIL_SHAPE, WHOLE, Crop, Picture, Source, as_rgb
from alvinn.data.store import MAX_FRAMES, MIN_RATE_HZ, Header
from sim.arrays import Array, evenly_spaced
from sim.camera import FRAME_SHAPE, RATE_HZ, Camera
from sim.errors import InputError
from sim.text import printable
from sim.thumbnail import GREY, ORANGE, WIDTH, Thumbnail

NETWORK = "network"  # the driver of frames that a network steered; they never become labels
STANDING_M_S = 0.05
IDLE_THROTTLE = 0.01
STILL_SHARE = 0.05  # a still picture changes by less than this share of its change when the car moves fast


@dataclass(frozen=True, eq=False)
class Recording:
    """The frames of a drive, with the steering and other values at each. `columns.Row` describes the columns."""

    frames: Array
    steering: Array
    speed: Array
    throttle: Array
    time: Array
    driver: Array
    road: Array
    segment: Array
    erased: Array
    header: Header = field(default_factory=Header)
    details: Details | None = None  # a larger JPEG of each frame, if the camera's images were larger
    # A part of a recording remembers the whole recording's `forward` here.
    _forward: int | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.frames.dtype != np.uint8 or self.frames.shape[1:] != FRAME_SHAPE:
            raise InputError(f"frames must be uint8 of shape (n, 30, 32, 3), not {self.frames.shape}")
        if len(self) > MAX_FRAMES:
            raise InputError(f"a recording holds at most {MAX_FRAMES:,} frames; split it")
        for name in COLUMNS[1:]:
            if (shape := getattr(self, name).shape) != (len(self),):
                raise InputError(f"{len(self)} images need {len(self)} values of {name}, not shape {shape}")
        if self.details is not None and len(self.details) != len(self):
            raise InputError(f"{len(self)} frames need {len(self)} details, not {len(self.details)}")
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
        """Make a recording from RGB images in the order driven. The images may have any size, but all the same one.

        `speed` and `segment` are each one value for the whole recording, or one value for each frame.
        """
        remaining = iter(images)
        if (first := next(remaining, None)) is None:
            raise InputError("a recording needs at least one image")
        header = Header(rate_hz, Source(*as_rgb(first).shape[:2], crop=crop), camera)  # type: ignore[misc]
        frames, details = zip(*map(header.source.keep, islice(chain([first], remaining), MAX_FRAMES + 1)), strict=True)
        time = np.arange(len(frames)) / rate_hz
        columns = filled(
            np.stack(frames), steering=np.atleast_1d(steering), speed=speed, time=time, road=road, segment=segment
        )
        return cls(**columns, header=header, details=Details(details) if header.source.has_detail else None)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Join recordings from one camera end to end. The result has the first recording's header."""
        if len(parts) == 1:
            return parts[0]
        columns: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS}
        ends = np.concatenate([np.diff(part.segment, prepend=np.nan) != 0 for part in parts])
        detailed = [part.details for part in parts if part.details is not None]
        details = Details(chain(*detailed)) if len(detailed) == len(parts) else None
        return parts[0]._changed(**columns | {"segment": np.cumsum(ends), "details": details})

    @classmethod
    def open(cls, path: PathLike) -> Self:
        header, columns = store.read(Path(path))
        try:
            return cls(**columns, header=header)
        except InputError as error:
            raise InputError(f"{path} is damaged ({error}); use another copy") from error

    def save(self, path: PathLike, *, force: bool = False) -> None:
        rows = map(Row, self.frames, *(getattr(self, name).tolist() for name in COLUMNS[1:]))
        store.create(Output.of(path, force), self.header, rows, self.details or ())

    def __repr__(self) -> str:
        roads, drivers = (", ".join(list(dict.fromkeys(filter(None, each)))[:3]) for each in (self.road, self.driver))
        where = f" on {roads}" if roads else ""
        text = f"{len(self):,} frames, {self.seconds:.0f} s{where}, driver: {drivers or 'none'}"
        return f"<Recording: {printable(text):.120}>"

    def _repr_png_(self) -> bytes:
        """Draw a few frames for a notebook, above a plot of the steering in which right is up."""
        picture = Thumbnail(repr(self)[1:-1], 170)
        picture.add_row(evenly_spaced(self.frames, 8), 8)
        middle = picture.top + 37
        steering = evenly_spaced(self.steering, 2 * WIDTH)
        picture.draw.line([0, middle, WIDTH, middle], GREY)
        if trace := np.column_stack([np.linspace(0, WIDTH, len(steering)), middle - 35 * steering]).ravel().tolist():
            picture.draw.line(trace, ORANGE, 2)
        return picture.png()

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: slice | Array) -> Self:
        """Return some of the frames as a recording.

        A new segment starts wherever frames are left out. A slice's step is the exception: it lowers the frame rate.
        """
        if isinstance(rows, int | np.integer):
            raise TypeError("a recording takes a slice or a mask; one frame is recording.frames[index]")
        columns: dict[str, Any] = {name: getattr(self, name)[rows] for name in COLUMNS}
        position = np.arange(len(self))[rows]
        step = max(rows.step or 1, 1) if isinstance(rows, slice) else 1
        ends = (np.diff(position) != step) | (np.diff(columns["segment"]) != 0)
        if step > 1:  # a skipped frame that is not learnable must still end the segment
            ends |= np.diff(np.cumsum(~self.learnable)[position]) > 0
        columns["segment"] = np.concatenate([[0], np.cumsum(ends)])[: len(position)]
        header = replace(self.header, rate_hz=max(self.header.rate_hz / step, MIN_RATE_HZ))
        return self._changed(**columns, header=header, details=None if self.details is None else self.details[rows])

    def with_header(self, **changes: Any) -> Self:
        return self._changed(header=replace(self.header, **changes))

    def _changed(self, **changes: Any) -> Self:
        changed = replace(self, **changes)
        object.__setattr__(changed, "_forward", self.forward)
        return changed

    def image(self, index: int) -> Image.Image:
        """Return the largest picture that is kept of a frame: its detail, or else the frame itself."""
        if self.details is None:
            return Image.fromarray(self.frames[index])
        try:
            image = Image.open(io.BytesIO(self.details.jpeg(index)), formats=["JPEG"])
            if image.height > DETAIL_SHAPE[0] or image.width > DETAIL_SHAPE[1]:
                raise OSError("it is too large")
            image.load()
            return image if image.mode == "RGB" else image.convert("RGB")
        except (OSError, Image.DecompressionBombError) as error:
            raise InputError(f"the recording's picture {index} is damaged ({error}); import it again") from error

    @property
    def seconds(self) -> float:
        return len(self) / self.header.rate_hz

    @property
    def forward(self) -> int:
        """The sign of the throttle that the car mostly ran on, or 0 if the throttle is always unknown or idle."""
        if self._forward is not None:
            return self._forward
        powered = np.abs(self.throttle) > IDLE_THROTTLE
        if not powered.any():
            return 0
        return -1 if np.sign(self.throttle[powered]).sum() < 0 else 1

    @property
    def moving(self) -> Array:
        """A mask that is False where the car is known to stand still or to run against its usual direction.

        The speed decides where it is known. Elsewhere the throttle and the pictures decide.
        """
        by_throttle = ~(self.throttle * self.forward <= IDLE_THROTTLE) | (not self.forward)
        unknown = np.isnan(self.speed)
        return np.where(unknown, by_throttle & ~(unknown.any() and self._looks_still), self.speed > STANDING_M_S)

    @cached_property
    def _looks_still(self) -> Array:
        """A mask of where the picture, in coarse blocks, changes little in half a second and barely more than noise."""
        blocks = self.frames[..., 1].reshape(len(self), 5, 6, 8, 4).sum(axis=(2, 4), dtype=np.int16)
        index = np.arange(len(self))
        reach = max(round(self.header.rate_hz / 4), 1)

        def change(before: int, after: int) -> Array:
            earlier, later = (blocks.take(index + step, axis=0, mode="clip") for step in (before, after))
            return np.abs(later - earlier).mean(axis=(1, 2))

        half_second = change(-reach, reach)
        noise = (change(-1, 0) + change(0, 1)) / 2
        when_fast = np.quantile(half_second, 0.9)
        still = (half_second < 4 * STILL_SHARE * when_fast) & (half_second - noise < STILL_SHARE * when_fast)
        # A plain, straight road can look still for a moment, so runs shorter than half a second are dropped.
        for combine in (np.all, np.any):
            still = combine(sliding_window_view(np.pad(still, reach, "edge"), 2 * reach + 1), axis=1)
        return np.asarray(still)

    @property
    def learnable(self) -> Array:
        """A mask of the frames that training may use: not erased, not steered by a network, and moving."""
        return (self.erased == "") & (self.driver != NETWORK) & self.moving

    def stretches(self) -> list[slice]:
        """Return the unbroken runs of learnable frames. Labels and smoothing never reach from one run into another."""
        learnable = self.learnable
        ends = np.diff(learnable) | (np.diff(self.segment) != 0) | (self.driver[1:] != self.driver[:-1])
        edges = [0, *(np.flatnonzero(ends) + 1).tolist(), len(self)]
        return [slice(a, b) for a, b in pairwise(edges) if a < b and learnable[a]]

    @property
    def roads(self) -> list[str]:
        """The road types with something to learn from, in the order they were driven."""
        return list(dict.fromkeys(self.road[self.learnable]))
