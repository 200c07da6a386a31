"""From colour frames to the one-channel image that a network sees."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from sim.arrays import Array
from sim.camera import FRAME_SHAPE
from sim.errors import check_range

ROWS, COLUMNS = FRAME_SHAPE[:2]
PIXELS = ROWS * COLUMNS
SMALL_SHAPE = (ROWS // 2, COLUMNS // 2)  # of the reconstruction
SMALL_PIXELS = PIXELS // 4
GREY = (1 / 3, 1 / 3, 1 / 3)


def as_planes(frames: Array) -> Array:
    """uint8 (n, 30, 32, 3) as float32 (n, 3, 960), the layout that all image arithmetic uses."""
    return frames.reshape(-1, PIXELS, 3).transpose(0, 2, 1).astype(np.float32, order="C")


def shrink(retinas: Array) -> Array:
    """(..., 960) averaged two by two to (..., 240)."""
    rows = retinas.reshape(-1, 2, COLUMNS)
    pairs = (rows[:, 0] + rows[:, 1]).reshape(*retinas.shape[:-1], -1)
    small: Array = pairs[..., 0::2] + pairs[..., 1::2]
    small *= 0.25
    return small


@cache
def _filters(surround: float, row_share: float) -> tuple[Array, Array]:
    """Matrices that take a row's local mean from it, and that pool contrast over rows."""
    apart = np.subtract.outer(np.arange(COLUMNS), np.arange(COLUMNS))
    near = np.exp(-0.5 * (apart / surround) ** 2)
    pool = (row_share * np.eye(ROWS) + (1 - row_share) / ROWS) / COLUMNS
    return (np.eye(COLUMNS) - near / near.sum(axis=0)).astype(np.float32), pool.astype(np.float32)


@dataclass(frozen=True)
class Retina:
    """Logarithm, colour mix, local brightness out, contrast out, then a soft limit of ±1.

    In the logarithm a shadow or a dimmer lamp is only an offset, which the local mean takes away.
    """

    mix: tuple[float, float, float] = GREY  # red, green, blue
    surround: float = 4.0  # columns over which brightness is averaged
    row_share: float = 0.7  # how far contrast is set row by row, and not by the whole frame
    dark: float = 40.0  # added before the logarithm, so that it does not blow up the noise in the dark
    floor: float = 0.012  # less contrast than this is left faint

    def __post_init__(self) -> None:
        red, green, blue = self.mix
        for share in self.mix:
            check_range("the retina's colour mix", share, -10, 10)
        check_range("the retina's surround", self.surround, 0.5, 1000)
        check_range("the retina's row_share", self.row_share, 0, 1)
        check_range("the retina's dark level", self.dark, 1, 1000)
        check_range("the retina's floor", self.floor, 1e-4, 10)
        object.__setattr__(self, "mix", (float(red), float(green), float(blue)))

    def edges(self, planes: Array) -> Array:
        """Each colour's logarithm less its local mean, (n, 3, 960)."""
        light = planes + self.dark
        centre, _ = _filters(self.surround, self.row_share)
        return np.asarray((np.log(light, out=light).reshape(-1, COLUMNS) @ centre).reshape(planes.shape))

    def see_mixes(self, planes: Array, mixes: Array) -> Array:
        """(n, mixes, 960): this retina under several colour mixes, which share the first steps."""
        rows = (mixes @ self.edges(planes)).reshape(-1, ROWS, COLUMNS)
        power = np.einsum("nrc,nrc->nr", rows, rows) @ _filters(self.surround, self.row_share)[1]
        power += self.floor**2
        rows *= (0.7 / np.sqrt(power))[:, :, None]
        return np.asarray(np.tanh(rows, out=rows).reshape(len(planes), len(mixes), PIXELS))

    def see(self, planes: Array) -> Array:
        """(n, 3, 960) planes as (n, 960) network inputs."""
        return self.see_mixes(planes, np.array([self.mix], np.float32))[:, 0]

    def __call__(self, frames: Array) -> Array:
        """uint8 (n, 30, 32, 3) frames as (n, 960) network inputs."""
        return self.see(as_planes(frames))
