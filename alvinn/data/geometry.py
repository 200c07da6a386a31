"""The geometry is all that learning needs to know of a camera and a car.

The simulator gives its own geometry. For any other recording, `alvinn.calibration` finds the geometry in the video.

A point on the ground is a complex number: metres ahead of the car's pivot + 1j × metres to its right. The pivot is the
point about which the car turns. Video alone has no scale, so every geometry's metres are chosen to make the camera see
as wide a strip of ground as the van's camera does in the simulator.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sim.arrays import Array
from sim.camera import COLUMNS, ROWS, Camera
from sim.errors import InputError, check_range
from sim.servo import lagged

LOOKAHEAD_S = 0.67
# Pure pursuit weaves unless the look-ahead time is at least this many times the car's lag plus delay.
LOOKAHEAD_LAGS = 3.0
# The look-ahead point stays between these rows, where the road shows well. In the simulator they are 4 to 22 m ahead.
LOOKAHEAD_ROWS = (21.0, 5.8)
SKY_SHARE = 0.08  # this share of the region of interest lies above the horizon, since hills and bumps move the horizon
FINER = 4  # a rectified picture has this many times a frame's rows and columns
_MIN_SIZE = 1e-3  # the sky is treated as distant ground, where things look this small relative to the bottom edge


@dataclass(frozen=True)
class Ground:
    """Flat ground, as a frame shows it.

    This is a pinhole camera model. Its parameters also work for a camera that looks straight down and has no horizon.
    """

    near_m: float  # the distance to the ground at the frame's bottom edge
    width_m: float  # the width of the ground at that edge
    depth_m: float  # the distance that the frame's height would cover if every row had the bottom edge's scale
    perspective: float  # 1 / the horizon's height above the bottom edge, in frame heights; 0 looking straight down

    def __post_init__(self) -> None:
        check_range("the ground's near_m", self.near_m, -1e4, 1e4)
        check_range("the ground's width_m", self.width_m, 1e-3, 1e4)
        check_range("the ground's depth_m", self.depth_m, 1e-3, 1e4)
        check_range("the ground's perspective", self.perspective, 0, 50)

    @classmethod
    def seen_by(cls, camera: Camera) -> Self:
        # The bottom right corner, and a point 0.001 rows above it, give the scale at the bottom edge.
        rows = np.array([camera.rows - 0.5, camera.rows - 0.501])
        columns = np.full(2, camera.columns - 0.5)
        corner, above = camera.to_ground(rows, columns).tolist()
        horizon = 0.5 + np.tan(camera.pitch) * camera.focal[0] / camera.rows
        return cls(corner.real, 2 * corner.imag, (above - corner).real * camera.rows / 0.001, float(1 / horizon))

    @property
    def horizon(self) -> float:
        """The horizon's distance from the top, as a share of the frame's height. Negative means above the frame."""
        return 1 - 1 / max(self.perspective, _MIN_SIZE)

    def size_at(self, row: Array | float) -> Array:
        """Return how large things look in a row, relative to their size at the bottom edge."""
        return np.maximum(1 - self.perspective * (1 - (row + 0.5) / ROWS), _MIN_SIZE)

    def is_sky(self, row: Array) -> Array:
        return self.size_at(row) <= _MIN_SIZE

    def to_ground(self, row: Array | float, column: Array | float = (COLUMNS - 1) / 2) -> Array:
        up = np.minimum(1 - (row + 0.5) / ROWS, (1 - _MIN_SIZE) * (1 - self.horizon))
        right = (column + 0.5) / COLUMNS - 0.5
        return self.near_m + (up * self.depth_m + 1j * right * self.width_m) / self.size_at(row)

    def to_pixel(self, point: Array) -> tuple[Array, Array]:
        """Return the row and the column that show a point on the ground. This is the inverse of `to_ground`."""
        ahead = (point.real - self.near_m) / self.depth_m
        size = 1 / np.maximum(1 + self.perspective * ahead, 0.02)
        return (1 - ahead * size) * ROWS - 0.5, (point.imag / self.width_m * size + 0.5) * COLUMNS - 0.5

    def scaled(self, factor: float) -> Self:
        return replace(self, near_m=self.near_m * factor, width_m=self.width_m * factor, depth_m=self.depth_m * factor)

    def between(self, top: float, bottom: float) -> Self:
        """Return the ground as seen in a frame cropped to `top` and `bottom`, which are shares of the height."""
        edge = bottom * ROWS - 0.5
        height = bottom - top
        size = float(self.size_at(edge))
        return replace(
            self,
            near_m=float(self.to_ground(edge).real),
            width_m=self.width_m / size,
            depth_m=self.depth_m * height / size**2,
            perspective=self.perspective * height / size,
        )


@dataclass(frozen=True)
class Lens:
    """A wide-angle camera, and the pinhole picture of the ground that its images are rectified to."""

    camera: Camera  # its lengths are in the ground's metres
    ground: Ground
    yaw: float = 0.0  # radians by which the camera points to the right of the car's heading
    roll: float = 0.0  # radians by which the image is turned clockwise

    def __post_init__(self) -> None:
        check_range("the lens's yaw", self.yaw, -1, 1)
        check_range("the lens's roll", self.roll, -1, 1)
        check_range("the lens's pixels", self.camera.rows * self.camera.columns, 4, 10**5)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        values = values | {"camera": Camera(**values["camera"]), "ground": Ground(**values["ground"])}
        return cls(**values)

    def in_image(self, point: Array) -> tuple[Array, Array]:
        """Return how far down and across the camera's image a ground point is, as shares of its height and width."""
        camera = self.camera
        row, column = camera.to_pixel((point - camera.ahead_m) * np.exp(-1j * self.yaw) + camera.ahead_m)
        down = (row + 0.5 - camera.rows / 2) / camera.focal[0]
        across = (column + 0.5 - camera.columns / 2) / camera.focal[1]
        turned = (across + 1j * down) * np.exp(1j * self.roll)
        return turned.imag * camera.focal[0] / camera.rows + 0.5, turned.real * camera.focal[1] / camera.columns + 0.5

    @cached_property
    def sources(self) -> Array:
        """The index of the nearest camera pixel, counted row by row, for each pixel of the rectified picture."""
        row, column = (np.indices((FINER * ROWS, FINER * COLUMNS)) + 0.5) / FINER - 0.5
        down, across = self.in_image(self.ground.to_ground(row, column))
        rows, columns = self.shape
        source_row = (down * rows).clip(0, rows - 1).astype(int)
        source_column = (across * columns).clip(0, columns - 1).astype(int)
        return source_row * columns + source_column

    @property
    def shape(self) -> tuple[int, int]:
        return self.camera.rows, self.camera.columns


@dataclass(frozen=True)
class Vehicle:
    """How steering becomes a path. After a dead time, the curvature follows the steering with a first-order lag."""

    lock: float  # curvature in 1/m for a steering of 1; negative if that turns left
    centre: float = 0.0  # the steering that goes straight
    lag_s: float = 0.0  # the time constant of the lag
    delay_s: float = 0.0  # the dead time; negative if the log recorded the steering late
    top_speed: float | None = None  # in the recording's m/s, if its driver chose the speed with pedals

    def __post_init__(self) -> None:
        check_range("the size of the vehicle's lock", abs(self.lock), 1e-6, 1e4)
        check_range("the vehicle's centre", self.centre, -1, 1)
        check_range("the vehicle's lag_s", self.lag_s, 0, 10)
        check_range("the vehicle's delay_s", self.delay_s, -10, 10)
        check_range("the vehicle's top_speed", 1 if self.top_speed is None else self.top_speed, 1, 1e3)

    @property
    def chooses_speed(self) -> bool:
        """Whether the driver chose the speed with pedals, so that a network learns to choose it too."""
        return self.top_speed is not None

    def follow(self, curvature: Array, steering: Array, seconds: float) -> tuple[Array, Array]:
        """Return the mean curvature while `steering` is held for `seconds`, and the curvature at the end."""
        return lagged(curvature, (steering - self.centre) * self.lock, max(self.lag_s, 1e-6), seconds)

    def curvatures(self, steering: Array, rate_hz: float) -> Array:
        """Return the mean curvature from each frame to the next. `steering` has shape (..., frames)."""
        acted = delayed(steering, self.delay_s * rate_hz)
        mean = np.empty(acted.shape)
        curvature = (acted[..., 0] - self.centre) * self.lock
        for index in range(acted.shape[-1]):
            mean[..., index], curvature = self.follow(curvature, acted[..., index], 1 / rate_hz)
        return mean


def delayed(values: Array, frames: float) -> Array:
    """Delay `values` along the last axis by a number of frames that need not be whole. The end values are repeated."""
    whole, part = divmod(frames, 1)
    count = values.shape[-1]
    newer, older = (values[..., (np.arange(count) - int(whole) - back).clip(0, count - 1)] for back in (0, 1))
    return newer + part * (older - newer)


@dataclass(frozen=True)
class Geometry:
    ground: Ground
    vehicle: Vehicle
    speed: float  # the usual speed, in the ground's metres per second
    logged_speed: float | None = None  # the same speed in the recording's own units
    # The rows of interest, as shares of the frame's height. They run from just above the horizon down to any bonnet.
    rows: tuple[float, float] = (0.0, 1.0)
    ordered: bool = True  # True if the frames are a video, and False if they are separate stills
    # The correlation between the steering and the turning seen in the video. It is None if the geometry was given.
    sureness: float | None = None
    guessed: tuple[str, ...] = ()  # what the video did not show: any of "horizon", "flow" (the speed) and "steering"
    lens: Lens | None = None  # with a lens, `ground` and `rows` describe the rectified picture

    def __post_init__(self) -> None:
        check_range("the geometry's speed", self.speed, 1e-3, 1e5)
        check_range("the geometry's logged_speed", 1 if self.logged_speed is None else self.logged_speed, 1e-9, 1e300)
        check_range("the geometry's sureness", self.sureness or 0, 0, 1)
        top, bottom = self.rows
        check_range("the top row to look at", top, 0, 1)
        check_range("the bottom row to look at", bottom, max(top, self.ground.horizon) + 0.01, 1)
        if not (isinstance(self.ordered, bool) and set(self.guessed) <= {"horizon", "flow", "steering"}):
            raise InputError("the geometry is malformed")
        object.__setattr__(self, "rows", (top, bottom))
        object.__setattr__(self, "guessed", tuple(self.guessed))

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        values = values | {"ground": Ground(**values["ground"]), "vehicle": Vehicle(**values["vehicle"])}
        values["lens"] = None if values.get("lens") is None else Lens.from_dict(values["lens"])
        return cls(**values)

    def scaled(self, factor: float) -> Self:
        """Return the same geometry in other units, with every length multiplied by `factor`."""
        ground = self.ground.scaled(factor)
        lens = self.lens
        if lens:
            camera = replace(lens.camera, height_m=lens.camera.height_m * factor, ahead_m=lens.camera.ahead_m * factor)
            lens = replace(lens, camera=camera, ground=ground)
        vehicle = replace(self.vehicle, lock=self.vehicle.lock / factor)
        return replace(self, ground=ground, vehicle=vehicle, speed=self.speed * factor, lens=lens)

    @property
    def horizon(self) -> float:
        """The horizon's distance from the top of the unrectified picture, as a share of that picture's height."""
        return float(self.lens.in_image(np.array(1e6 + 0j))[0]) if self.lens else self.ground.horizon

    @property
    def looked_at(self) -> tuple[float, float]:
        """The top and bottom of the region of interest, as shares of the unrectified picture's height."""
        if not self.lens:
            return self.rows
        top, bottom = self.in_picture(self.roi_ground.to_ground(np.array([-0.5, ROWS - 0.5])))[0].clip(0, 1).tolist()
        return top, bottom

    def in_picture(self, points: Array) -> tuple[Array, Array]:
        """Return how far down and across the unrectified picture ground points are, as shares of its size."""
        if self.lens:
            return self.lens.in_image(points)
        row, column = self.ground.to_pixel(points)
        return (row + 0.5) / ROWS, (column + 0.5) / COLUMNS

    @cached_property
    def roi_ground(self) -> Ground:
        """The ground as seen in the region of interest (ROI)."""
        return self.ground.between(*self.rows)

    @property
    def late_s(self) -> float:
        """How many seconds late the car responds to its steering."""
        return max(self.vehicle.lag_s + self.vehicle.delay_s, 0)

    def speeds(self, logged: Array) -> Array:
        """Convert a recording's speeds to the ground's metres per second. An unknown speed becomes the usual one."""
        return np.nan_to_num(logged / (self.logged_speed or np.nan), nan=1) * self.speed

    def lookahead_m(self, speed: Array | float) -> Array:
        """Return the distance to the look-ahead point, which is the point that the car steers for."""
        nearest, farthest = self.roi_ground.to_ground(np.array(LOOKAHEAD_ROWS)).real
        return np.clip(speed * max(LOOKAHEAD_S, LOOKAHEAD_LAGS * self.late_s), nearest, farthest)

    @property
    def lookahead_s(self) -> float:
        return float(self.lookahead_m(self.speed)) / self.speed
