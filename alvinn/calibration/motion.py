"""Measures how the picture moves between frames: outward as the car drives, and sideways as the car turns.

Lengths are in the picture's own units. Across, the unit is the width of the ground in the bottom row. Ahead, the unit
is the distance that the picture's height would cover if every row had the bottom row's scale.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

from alvinn.calibration.pairs import COLUMN, RIGHT, ROW, SHAPE, UP
from sim.arrays import Array

PIXELS = ROW.size
# Lane lines match whichever way the picture is moved, so this share of the backward match is subtracted from a score.
BACKWARD = 0.6
_MIN_CONTRAST = 0.02  # in the log image, contrast below this is not raised to full strength
_OUTLIER_RESIDUAL = 0.3  # where two pictures differ by more than this, they do not show the ground, and count for less
_CORRELATED_PIXELS = 8  # about this many neighbouring pixels share their noise, so they count as one measurement
_ITERATIONS = 6


class Motion(NamedTuple):
    """The parameters that say how the ground moves in the picture."""

    perspective: float  # as in `Ground`
    step: float  # the distance driven from one picture to the next
    near: float  # the distance from the car's pivot to the bottom row
    aspect: float  # (the bottom row's width / the unit ahead)²

    def flows(self) -> Array:
        """Return two optical flows, for one step forward and for a turn of 1, with shape (2, 2, pixels).

        A flow gives the rows and the columns from each pixel back to where its content was in the earlier picture.
        """
        k = self.perspective
        size = 1 - self.perspective * UP
        ahead = self.step * size.clip(0)  # the sky does not come nearer
        up = ahead * size / (1 + k * ahead)
        right = RIGHT / (1 + k * ahead) - RIGHT
        u, c = UP + up / 2, RIGHT + right / 2  # each pixel's position halfway through the step
        turning = [self.aspect * c * (1 - k * u), u + self.near * (1 - k * u) + self.aspect * k * c**2]
        return np.asarray(np.array([[-up, right], turning]) * np.array(SHAPE)[:, None], np.float32)


def texture(log_images: Array) -> Array:
    """Return the pictures' fine detail, normalised to the same contrast everywhere, with shape (pictures, pixels)."""
    grey = log_images.mean(axis=-1)
    detail = gaussian_filter(grey, (0, 0.7, 0.7)) - gaussian_filter(grey, (0, 3, 3))
    contrast = np.sqrt(uniform_filter(detail**2, (0, 13, 13)) + _MIN_CONTRAST**2)
    return np.asarray(detail / contrast).reshape(len(log_images), -1)


def _taps(flow: Array) -> tuple[Array, list[tuple[int, Array]]]:
    """Prepare bilinear interpolation at each pixel moved by `flow`, which has shape (..., 2, pixels).

    Return the index of the top left neighbour, and an index offset and a weight for each of the four neighbours.
    """
    row, column = ROW + flow[..., 0, :], COLUMN + flow[..., 1, :]
    inside = (row >= 0) & (row <= SHAPE[0] - 1) & (column >= 0) & (column <= SHAPE[1] - 1)
    row, column = row.clip(0, SHAPE[0] - 1.001), column.clip(0, SHAPE[1] - 1.001)
    top, left = np.floor(row), np.floor(column)
    down, right = (row - top) * inside, column - left
    up = inside - down
    weights = [(0, up * (1 - right)), (1, up * right), (SHAPE[1], down * (1 - right)), (SHAPE[1] + 1, down * right)]
    return (top * SHAPE[1] + left).astype(np.intp), weights


def moved(pictures: Array, flow: Array) -> Array:
    """Warp each picture by its own flow. A pixel that comes from outside the picture is 0."""
    corner, weights = _taps(flow)
    corner = corner + np.arange(len(pictures))[:, None] * PIXELS
    return np.asarray(sum(pictures.take(corner + offset) * weight for offset, weight in weights))


class Matches:
    """A table of the correlation, over all pairs, between every later pixel and every earlier pixel.

    With this table, scoring a motion needs only look-ups, and no picture has to be warped.
    """

    def __init__(self, earlier: Array, later: Array, used: Array | float = 1.0) -> None:
        self._table = ((later - later.mean(axis=0)) * used).T @ ((earlier - earlier.mean(axis=0)) * used) / len(later)

    @property
    def unmoved(self) -> float:
        """How well the pictures match if the car did not move."""
        return float(self._table.trace() / PIXELS)

    def of(self, perspective: float, step: float) -> tuple[float, float]:
        """Return how well the pictures match if the car drove forward by `step`, and if it drove backward."""
        corner, weights = _taps(Motion(perspective, step, 0, 0).flows()[0])
        own = np.arange(PIXELS)
        forward = sum(self._table[own, corner + offset] @ weight for offset, weight in weights)
        backward = sum(self._table[corner + offset, own] @ weight for offset, weight in weights)
        return float(forward / PIXELS), float(backward / PIXELS)

    def best_step(self, perspective: float, steps: Array, backward: float = BACKWARD) -> tuple[float, float]:
        """Return the best of the `steps` and its score: the forward match minus a share of the backward match."""
        scores = np.array([self.of(perspective, step) for step in steps]) @ [1, -backward]
        return float(steps[scores.argmax()]), float(scores.max())


def _flow(motion: Motion, distance: Array, turns: Array) -> Array:
    """Return each pair's flow, given how far the car drove and how much it turned."""
    return np.tensordot(np.column_stack([distance, turns]).astype(np.float32), motion.flows(), 1)


def rough_turns(earlier: Array, later: Array, used: Array, motion: Motion, distance: Array, steering: Array) -> Array:
    """Estimate each pair's turn as a multiple of its steering. All pairs share the multiple that matches best."""
    # With these turns, one standard deviation of steering moves the picture sideways by about one pixel.
    centred = steering - np.median(steering)
    unit_turns = centred * distance / (steering.std() + 1e-6) / np.abs(motion.flows()[1, 1]).mean()
    subset = slice(None, None, 3)
    mean_picture = later.mean(axis=0)
    multiples = np.geomspace(0.15, 6, 9)

    def match(turns: Array) -> float:
        warped = moved(earlier[subset], _flow(motion, distance[subset], turns[subset]))
        return float(((warped - mean_picture) * (later[subset] - mean_picture) * used).mean())

    return max((unit_turns * multiple for multiple in (*multiples, *-multiples)), key=match)


def fine_turns(
    earlier: Array, later: Array, used: Array, motion: Motion, distance: Array, turns: Array
) -> tuple[Motion, Array]:
    """Refine each pair's turn, and the `near` and `aspect` that all pairs share.

    The method is Gauss-Newton on the pictures' difference (Lucas and Kanade, 1981). Each iteration eliminates each
    pair's own unknown, its turn, by the Schur complement, which SciPy's `least_squares` does not do.
    """
    shape = (len(later), *SHAPE)
    guess = np.array(motion[2:])  # near and aspect
    shared = guess
    rough = turns
    # Gaussian priors with these standard deviations keep the unknowns near their starting values.
    shared_std = np.array([0.1, 0.1 * guess[1]])
    turn_std = turns.std() + 0.5 / np.abs(motion.flows()[1, 1]).mean()
    for _ in range(_ITERATIONS):
        warped = moved(earlier, _flow(motion, distance, turns))
        residual = later - warped
        down, right = (
            slope.reshape(later.shape) for slope in np.gradient((later + warped).reshape(shape) / 2, axis=(1, 2))
        )
        mean_square = uniform_filter(np.square(residual).reshape(shape), (0, 5, 5)).reshape(later.shape)
        variance = mean_square + _OUTLIER_RESIDUAL**2
        weight = used * (warped != 0) / np.sqrt(variance * _CORRELATED_PIXELS)
        # The flow is linear in each of the turn, `near` and `aspect`, so these differences are its derivatives.
        turning = motion.flows()[1]
        fields = [
            motion._replace(**{name: value + 1}).flows()[1] - turning
            for name, value in zip(("near", "aspect"), shared, strict=True)
        ]
        # Each pair has four rows: the derivatives by its turn, by `near` and by `aspect`, and then the residual.
        terms = np.stack([*(down * field[0] + right * field[1] for field in (turning, *fields)), residual], axis=1)
        terms[:, 1:3] *= turns[:, None, None].astype(np.float32)
        terms *= weight[:, None]
        normal = (terms @ terms.transpose(0, 2, 1)).astype(float)
        normal[:, 0, 0] += turn_std**-2
        normal[:, 0, 3] -= (turns - rough) * turn_std**-2
        # The Schur complement eliminates each pair's own turn, and leaves two equations for the shared unknowns.
        own = normal[:, 0, 1:] / normal[:, :1, 0]
        reduced = (normal[:, 1:3, 1:] - normal[:, 1:3, :1] * own[:, None]).sum(axis=0)
        change = np.linalg.solve(
            reduced[:, :2] + np.diag(shared_std**-2), reduced[:, 2] - (shared - guess) / shared_std**2
        )
        turns = turns + own[:, 2] - own[:, :2] @ change
        shared = (shared + change).clip(guess * [1, 0.1] - [0.8, 0], guess * [1, 5] + [0.8, 0])
        motion = motion._replace(near=float(shared[0]), aspect=float(shared[1]))
    return motion, turns


def unturned(earlier: Array, later: Array, used: Array, motion: Motion, turns: Array) -> Matches:
    """Return the matches after undoing each pair's turn, so that only the forward motion is left."""
    half = _flow(motion, turns * 0, turns / 2)
    return Matches(moved(earlier, half), moved(later, -half), used)
