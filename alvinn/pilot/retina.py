"""From colour frames to the one-channel image that a network sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from sim.arrays import Array
from sim.camera import FRAME_SHAPE
from sim.errors import check_range

ROWS, COLUMNS = FRAME_SHAPE[:2]
PIXELS = ROWS * COLUMNS
SMALL_SHAPE = (ROWS // 2, COLUMNS // 2)  # of the reconstruction
SMALL_PIXELS = PIXELS // 4
GAIN = 0.7  # a row of typical contrast stays clear of the soft limit
GREY = (1 / 3, 1 / 3, 1 / 3)
LINE_REACHES = ((range(10), 1), (range(10, 18), 2), (range(18, ROWS), 3))  # half a line's width, from far to near
_ONES = np.ones(COLUMNS, np.float32)  # a product sums short rows faster than `sum` does
_HALVING = np.tile(np.repeat(np.eye(COLUMNS // 2, dtype=np.float32) / 4, 2, axis=0), (2, 1))  # two rows to one


def as_planes(frames: Array) -> Array:
    """uint8 (n, 30, 32, 3) as float32 (n, 3, 960), the layout that all image arithmetic uses."""
    return frames.reshape(-1, PIXELS, 3).transpose(0, 2, 1).astype(np.float32, order="C")


def shrink(retinas: Array) -> Array:
    """(..., 960) averaged two by two to (..., 240)."""
    return np.asarray(retinas.reshape(-1, 2 * COLUMNS).dot(_HALVING).reshape(*retinas.shape[:-1], SMALL_PIXELS))


@cache
def centring(columns: int, surround: float) -> Array:
    """The matrix that takes a row's local mean from it."""
    apart = np.subtract.outer(np.arange(columns), np.arange(columns))
    near = np.exp(-0.5 * (apart / surround) ** 2)
    return np.asarray(np.eye(columns) - near / near.sum(axis=0), np.float32)


def ridges(mixed: Array) -> Array:
    """(n, 960) less its grey opening, a top-hat: a ridge is left, and a shadow's edge is not.

    Rows are taken end to end, which is several times quicker and harms only their ends.
    """
    found = np.empty_like(mixed)
    for rows, reach in LINE_REACHES:
        band = mixed[:, rows.start * COLUMNS : rows.stop * COLUMNS]
        opened = np.pad(band, ((0, 0), (2 * reach, 2 * reach)), "edge").ravel()
        for extreme in (np.minimum, np.maximum):
            width = 1
            while step := min(width, 2 * reach + 1 - width):
                extreme(opened[:-step], opened[step:], out=opened[:-step])
                width += step
        found[:, rows.start * COLUMNS : rows.stop * COLUMNS] = band - opened.reshape(len(band), -1)[:, : band.shape[1]]
    return found


@dataclass(frozen=True)
class Retina:
    """Logarithm, colour mix, local brightness out, contrast out, then a soft limit of ±1.

    In the logarithm a shadow or a dimmer lamp is only an offset, which the local mean takes away.
    """

    mix: tuple[float, float, float] = GREY  # red, green, blue
    surround: float = 4.0  # columns over which brightness is averaged
    row_share: float = 0.85  # how far contrast is set row by row, and not by the whole frame
    dark: float = 40.0  # added before the logarithm, so that it does not blow up the noise in the dark
    floor: float = 0.02  # less contrast than this is left faint
    lines: int = 0  # see only thin lines: −1 dark ones, such as ruts, or 1 bright ones, such as paint

    def __post_init__(self) -> None:
        red, green, blue = self.mix
        for share in self.mix:
            check_range("the retina's colour mix", share, -10, 10)
        check_range("the retina's surround", self.surround, 0.5, 1000)
        check_range("the retina's row_share", self.row_share, 0, 1)
        check_range("the retina's dark level", self.dark, 1, 1000)
        check_range("the retina's floor", self.floor, 1e-4, 10)
        check_range("the retina's lines", self.lines, -1, 1, whole=True)
        object.__setattr__(self, "mix", (float(red), float(green), float(blue)))

    @property
    def row_pool(self) -> Array:
        """The matrix from each row's sum of squares to the mean square that it is divided by."""
        return np.asarray((self.row_share * np.eye(ROWS) + (1 - self.row_share) / ROWS) / COLUMNS)

    @cached_property
    def _alone(self) -> "Retinas":
        return Retinas([self])

    def light(self, planes: Array) -> Array:
        """The logarithm of (n, 3, 960) planes."""
        return self._alone.light(planes)

    def see(self, planes: Array) -> Array:
        """(n, 3, 960) planes as (n, 960) network inputs."""
        return np.asarray(self._alone.see(self.light(planes))[0])

    def __call__(self, frames: Array) -> Array:
        """uint8 (n, 30, 32, 3) frames as (n, 960) network inputs."""
        return self.see(as_planes(frames))


class Retinas:
    """Several retinas with the same `dark`, worked out together."""

    def __init__(self, retinas: Sequence[Retina]) -> None:
        self._dark, self._thin = retinas[0].dark, [index for index, retina in enumerate(retinas) if retina.lines]
        self._mixes = np.array([np.multiply(retina.mix, retina.lines or 1) for retina in retinas], np.float32)
        self._centrings = np.array([centring(COLUMNS, retina.surround) for retina in retinas])
        self._pools = np.array([retina.row_pool for retina in retinas], np.float32)
        self._floors = np.array([retina.floor**2 for retina in retinas], np.float32)[:, None, None]

    def light(self, planes: Array) -> Array:
        light: Array = planes + self._dark
        return np.log(light, out=light)

    def see(self, light: Array) -> Array:
        """(n, 3, 960) logarithms as (retinas, n, 960) network inputs."""
        count, n = len(self._mixes), len(light)
        mixed = np.empty((count, n, PIXELS), np.float32)
        np.matmul(self._mixes, light, out=mixed.transpose(1, 0, 2))
        for index in self._thin:
            mixed[index] = ridges(mixed[index])
        rows = (mixed.reshape(count, -1, COLUMNS) @ self._centrings).reshape(count, n, ROWS, COLUMNS)
        power = np.square(rows).reshape(-1, COLUMNS).dot(_ONES).reshape(count, n, ROWS) @ self._pools
        power += self._floors
        rows *= (GAIN / np.sqrt(power))[..., None]
        return np.asarray(np.tanh(rows, out=rows).reshape(count, n, PIXELS))
