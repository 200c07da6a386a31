"""How the picture moves from one frame to the next: outward as the car drives, and sideways as it turns.

Lengths are in the picture's own units: ahead, 1 is the ground that its height would cover at the bottom row's scale;
across, 1 is the bottom row's width.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

from alvinn.calibration.pairs import COLUMN, RIGHT, ROW, SHAPE, UP
from sim.arrays import Array

PIXELS = ROW.size
BACKWARD = 0.6  # lane lines match whichever way the picture is moved, so this much of the backward match is taken off
_FAINT = 0.02  # less contrast than this, in the logarithm, is left faint
_MISFIT = 0.3  # where pictures differ by more than this, something there is not the ground, and it counts for less
_ALIKE_PIXELS = 8  # neighbours that share their noise
_STEPS = 6


class Motion(NamedTuple):
    perspective: float  # as in `Ground`
    step: float  # driven from one picture to the next
    near: float  # from the car's pivot to the bottom row
    aspect: float  # (the bottom row's width / the unit ahead)²

    def flows(self) -> Array:
        """(2, 2, pixels): rows and columns back to where each pixel was, for one step and for a turn of 1."""
        k, size = self.perspective, 1 - self.perspective * UP
        ahead = self.step * size.clip(0)  # the sky does not come nearer
        up, right = ahead * size / (1 + k * ahead), RIGHT / (1 + k * ahead) - RIGHT
        u, c = UP + up / 2, RIGHT + right / 2
        turning = [self.aspect * c * (1 - k * u), u + self.near * (1 - k * u) + self.aspect * k * c**2]
        return np.asarray(np.array([[-up, right], turning]) * np.array(SHAPE)[:, None], np.float32)


def texture(log_images: Array) -> Array:
    """(pictures, pixels): fine detail, at the same contrast everywhere."""
    grey = log_images.mean(axis=-1)
    detail = gaussian_filter(grey, (0, 0.7, 0.7)) - gaussian_filter(grey, (0, 3, 3))
    return np.asarray(detail / np.sqrt(uniform_filter(detail**2, (0, 13, 13)) + _FAINT**2)).reshape(len(log_images), -1)


def _taps(flow: Array) -> tuple[Array, list[tuple[int, Array]]]:
    """Bilinear interpolation at each pixel moved by (..., 2, pixels): a corner, and its neighbours with weights."""
    row, column = ROW + flow[..., 0, :], COLUMN + flow[..., 1, :]
    inside = (row >= 0) & (row <= SHAPE[0] - 1) & (column >= 0) & (column <= SHAPE[1] - 1)
    row, column = row.clip(0, SHAPE[0] - 1.001), column.clip(0, SHAPE[1] - 1.001)
    top, left = np.floor(row), np.floor(column)
    down, right = (row - top) * inside, column - left
    up = inside - down
    weights = [(0, up * (1 - right)), (1, up * right), (SHAPE[1], down * (1 - right)), (SHAPE[1] + 1, down * right)]
    return (top * SHAPE[1] + left).astype(np.intp), weights


def moved(pictures: Array, flow: Array) -> Array:
    """Each picture read at its own flow. What comes from outside is 0."""
    corner, weights = _taps(flow)
    corner = corner + np.arange(len(pictures))[:, None] * PIXELS
    return np.asarray(sum(pictures.take(corner + offset) * weight for offset, weight in weights))


class Matches:
    """Every later pixel's correlation over time with every earlier one, so that trying a motion is only a look-up."""

    def __init__(self, earlier: Array, later: Array, used: Array | float = 1.0) -> None:
        self._table = ((later - later.mean(axis=0)) * used).T @ ((earlier - earlier.mean(axis=0)) * used) / len(later)

    @property
    def unmoved(self) -> float:
        return float(self._table.trace() / PIXELS)

    def of(self, perspective: float, step: float) -> tuple[float, float]:
        """How well the pictures match if the car drove forward, and if it drove backward."""
        corner, weights = _taps(Motion(perspective, step, 0, 0).flows()[0])
        own = np.arange(PIXELS)
        forward = sum(self._table[own, corner + offset] @ weight for offset, weight in weights)
        backward = sum(self._table[corner + offset, own] @ weight for offset, weight in weights)
        return float(forward / PIXELS), float(backward / PIXELS)

    def best_step(self, perspective: float, steps: Array, backward: float = BACKWARD) -> tuple[float, float]:
        """The step, and its score."""
        scores = np.array([self.of(perspective, step) for step in steps]) @ [1, -backward]
        return float(steps[scores.argmax()]), float(scores.max())


def _flow(motion: Motion, pace: Array, turns: Array) -> Array:
    return np.tensordot(np.column_stack([pace, turns]).astype(np.float32), motion.flows(), 1)


def rough_turns(earlier: Array, later: Array, used: Array, motion: Motion, pace: Array, steering: Array) -> Array:
    """Each pair's turn, as the multiple of its steering that matches best."""
    swing = (steering - np.median(steering)) * pace / (steering.std() + 1e-6) / np.abs(motion.flows()[1, 1]).mean()
    some, usual, pixels = slice(None, None, 3), later.mean(axis=0), np.geomspace(0.15, 6, 9)

    def match(turns: Array) -> float:
        warped = moved(earlier[some], _flow(motion, pace[some], turns[some]))
        return float(((warped - usual) * (later[some] - usual) * used).mean())

    return max((swing * slide for slide in (*pixels, *-pixels)), key=match)


def fine_turns(
    earlier: Array, later: Array, used: Array, motion: Motion, pace: Array, turns: Array
) -> tuple[Motion, Array]:
    """Each pair's own turn, and the pivot and aspect that they share, by Gauss-Newton (Lucas and Kanade, 1981)."""
    guess, rough, shape = np.array(motion[2:]), turns, (len(later), *SHAPE)
    shared, shared_doubt = guess, np.array([0.1, 0.1 * guess[1]])
    own_doubt = turns.std() + 0.5 / np.abs(motion.flows()[1, 1]).mean()
    for _ in range(_STEPS):
        warped = moved(earlier, _flow(motion, pace, turns))
        misfit = later - warped
        down, right = (
            slope.reshape(later.shape) for slope in np.gradient((later + warped).reshape(shape) / 2, axis=(1, 2))
        )
        doubt = uniform_filter(np.square(misfit).reshape(shape), (0, 5, 5)).reshape(later.shape) + _MISFIT**2
        weight = used * (warped != 0) / np.sqrt(doubt * _ALIKE_PIXELS)
        # The flow is linear in the turn, the pivot and the aspect, so these differences are its derivatives.
        turning = motion.flows()[1]
        fields = [
            motion._replace(**{name: value + 1}).flows()[1] - turning
            for name, value in zip(("near", "aspect"), shared, strict=True)
        ]
        slopes = np.stack([*(down * field[0] + right * field[1] for field in (turning, *fields)), misfit], axis=1)
        slopes[:, 1:3] *= turns[:, None, None].astype(np.float32)
        slopes *= weight[:, None]
        normal = (slopes @ slopes.transpose(0, 2, 1)).astype(float)
        normal[:, 0, 0] += own_doubt**-2
        normal[:, 0, 3] -= (turns - rough) * own_doubt**-2
        # Each pair's own turn is eliminated, which leaves two equations for what the pairs share.
        own = normal[:, 0, 1:] / normal[:, :1, 0]
        left = (normal[:, 1:3, 1:] - normal[:, 1:3, :1] * own[:, None]).sum(axis=0)
        change = np.linalg.solve(
            left[:, :2] + np.diag(shared_doubt**-2), left[:, 2] - (shared - guess) / shared_doubt**2
        )
        turns = turns + own[:, 2] - own[:, :2] @ change
        shared = (shared + change).clip(guess * [1, 0.1] - [0.8, 0], guess * [1, 5] + [0.8, 0])
        motion = motion._replace(near=float(shared[0]), aspect=float(shared[1]))
    return motion, turns


def unturned(earlier: Array, later: Array, used: Array, motion: Motion, turns: Array) -> Matches:
    """With each pair's turn taken out, so that only the driving forward is left."""
    half = _flow(motion, turns * 0, turns / 2)
    return Matches(moved(earlier, half), moved(later, -half), used)
