"""Views that put a corner into a straight road, for a network that chooses its own speed.

A lesson of ten minutes has only a handful of hairpins, on tracks of a few widths, and each is seen for a second. So
frames of straight road are also warped along made-up centre lines, and made narrower or wider. That gives any corner at
any distance.
"""

from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from alvinn.data.geometry import Ground
from alvinn.training.augmentation.views import even_moves, largest_move, moved_ground, resampling
from sim.arrays import Array

COUNT = 2048  # the number of warps, which take 30 kB each
# The unit of length here is the look-ahead distance at top speed, which is about 20 m for the racer.
# A centre line is sampled at this step, from behind the car to as far as the camera can make out a road.
STEP, BEHIND, AHEAD = 0.1, 1.0, 10.0
EASING = 0.15  # the distance over which a corner tightens
STARTS = (-1.0, 4.0)  # a corner's start ranges from well behind the car to too far ahead to brake for
GENTLEST = 10.0  # the radius of a corner that needs no braking
TIGHTEST = 0.75  # the tightest corner's share of full lock, which leaves some steering to correct with
ANGLES = (0.5, 3.3)  # radians, from a kink to a hairpin
STRAIGHT_SHARE = 0.2  # the share of the centre lines that have no corner
FAST = 5.0  # a corner is taken flat out if its radius plus its distance is more than this
# The slower roads are sorted into SPEEDS bins. Flat-out roads are drawn FAST_ODDS times as often as each bin.
FAST_ODDS, SPEEDS = 5, 12
WIDENING = (0.45, 3.0)  # multiples of the lesson's road width; circuits differ by about that much
FARTHEST_SOURCE = 1.5  # a frame's road is known to be straight only this far, so the rest is copied from here


def _curvature(along: Array, tightest: float, rng: np.random.Generator) -> Array:
    """Return the curvature along a random corner to the right. Near and tight corners are the commonest."""
    start = STARTS[0] + np.ptp(STARTS) * rng.random() ** 1.5
    sharpness = tightest / (tightest * GENTLEST) ** (rng.random() ** 1.5)
    within = (start <= along) & (along < start + rng.uniform(*ANGLES) / sharpness) & (rng.random() > STRAIGHT_SHARE)
    return gaussian_filter1d(within * sharpness, EASING / STEP)


class Corners:
    """A bank of warps. Each has a centre line through the car, sampled at `along`, and a shift and a turn."""

    def __init__(self, ground: Ground, lookahead_m: float, lock: float, near_share: float) -> None:
        rng = np.random.default_rng(0)
        along = np.arange(-BEHIND, AHEAD, STEP)
        here = round(BEHIND / STEP)  # the index of the car's place on a centre line
        step_m = STEP * lookahead_m
        drawn = np.array([_curvature(along, TIGHTEST * lock * lookahead_m, rng) for _ in range(4 * COUNT)])
        # Most roads drawn at random are fast ones. They are thinned out until all speeds are about as common.
        radius = (1 / (np.abs(drawn) + 1e-9) + along)[:, here:].min(axis=1).clip(max=FAST)
        bins = (np.sqrt(radius / FAST) * SPEEDS).astype(int)
        odds = 1 / np.bincount(bins)[bins] * np.where(radius < FAST, 1, FAST_ODDS)
        right = drawn[rng.choice(len(drawn), COUNT // 2, p=odds / odds.sum())] / lookahead_m
        curvature = np.concatenate([right, -right])
        heading = (np.cumsum(curvature, axis=1) - curvature / 2) * step_m
        direction = np.exp(1j * (heading - heading[:, here, None]))
        lines = (np.cumsum(direction, axis=1) - direction / 2) * step_m
        lines -= lines[:, here, None]
        self.along = along[here:] * lookahead_m
        self.curvature = curvature[:, here:]
        self.lines = lines[:, here:]
        self.widening = np.tile(np.exp(rng.uniform(np.log(WIDENING[0]), np.log(WIDENING[1]), COUNT // 2)), 2)
        self.moves = even_moves(COUNT, near_share) * largest_move(ground, 0)
        self.warps = []
        for line, way, widening, (shift_m, turn, _) in zip(lines, direction, self.widening, self.moves, strict=True):
            points = moved_ground(ground, shift_m, turn)
            nearest = np.abs(points.astype(np.complex64)[:, None] - line.astype(np.complex64)).argmin(axis=1)
            aside = ((points - line[nearest]) / way[nearest]).imag / widening
            # Each pixel is copied from the same distance ahead, so it is as blurred as it would really be.
            self.warps.append(
                resampling(ground, points.real.clip(ground.near_m, FARTHEST_SOURCE * lookahead_m) + 1j * aside)
            )

    def lookaheads(self, chosen: Array, lookaheads: Array, lookahead_m: Array) -> Array:
        """Return the look-ahead points that lie `lookahead_m` along the centre lines of the `chosen` warps.

        Each point is moved as far to the side as the frame's own point, in `lookaheads`, was heading.
        """
        step, part = np.divmod(lookahead_m / self.along[1], 1)
        before, after = (self.lines[chosen, step.astype(int) + each] for each in (0, 1))
        aside = lookaheads.imag / lookaheads.real * lookahead_m * self.widening[chosen]
        return before + (after - before) * (part + 1j * aside / self.along[1])


corners_for = lru_cache(maxsize=2)(Corners)
