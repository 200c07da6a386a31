"""Views that put a corner into a straight road, for a network that chooses its own speed.

A lesson of ten minutes has a handful of hairpins, all on tracks of a few widths, and each is seen for a second. So
frames of straight road are also laid along made-up centre lines, narrower or wider: any corner, at any distance.
"""

from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from alvinn.data.geometry import Ground
from alvinn.training.augmentation.views import even_moves, largest_move, moved_ground, resampling
from sim.arrays import Array

COUNT = 2048  # warps, of 30 kB each
# Lengths are in aims at the top speed, which is about 20 m for the racer.
STEP, BEHIND, AHEAD = 0.1, 1.0, 10.0  # of a centre line, which reaches as far as the camera can make out a road
EASING = 0.15  # over which a corner tightens
STARTS = (-1.0, 4.0)  # from a corner that the car is well into, to one that is too far off to brake for
GENTLEST = 10.0  # the radius of a corner that needs no braking
TIGHTEST = 0.75  # of full lock, which leaves some to correct with
ANGLES = (0.5, 3.3)  # radians, from a kink to a hairpin
STRAIGHTS = 0.2  # the share that have no corner
FAST = 5.0  # a radius plus a distance beyond which a corner is taken flat out
FAST_ODDS, SPEEDS = 5, 12  # such roads are drawn this many times as often as each of so many slower kinds
WIDENING = (0.45, 3.0)  # times the lesson's width: circuits differ by about that much
SOURCE = 1.5  # a frame's road is known to be straight only so far, so all beyond is copied from there


def _curvature(along: Array, tightest: float, rng: np.random.Generator) -> Array:
    """Of a corner to the right. Near and tight ones are the commonest."""
    start = STARTS[0] + np.ptp(STARTS) * rng.random() ** 1.5
    sharpness = tightest / (tightest * GENTLEST) ** (rng.random() ** 1.5)
    within = (start <= along) & (along < start + rng.uniform(*ANGLES) / sharpness) & (rng.random() > STRAIGHTS)
    return gaussian_filter1d(within * sharpness, EASING / STEP)


class Corners:
    """A bank of warps. Each has a centre line through the car, sampled at `along`, and a shift and a turn."""

    def __init__(self, ground: Ground, lookahead_m: float, lock: float, near_share: float) -> None:
        rng, along = np.random.default_rng(0), np.arange(-BEHIND, AHEAD, STEP)
        here, step_m = round(BEHIND / STEP), STEP * lookahead_m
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
        self.along, self.curvature, self.lines = along[here:] * lookahead_m, curvature[:, here:], lines[:, here:]
        self.widening = np.tile(np.exp(rng.uniform(np.log(WIDENING[0]), np.log(WIDENING[1]), COUNT // 2)), 2)
        self.moves = even_moves(COUNT, near_share) * largest_move(ground, 0)
        self.warps = []
        for line, way, widening, (shift_m, turn, _) in zip(lines, direction, self.widening, self.moves, strict=True):
            points = moved_ground(ground, shift_m, turn)
            nearest = np.abs(points.astype(np.complex64)[:, None] - line.astype(np.complex64)).argmin(axis=1)
            aside = ((points - line[nearest]) / way[nearest]).imag / widening
            # From the same distance, so that it is as blurred as it would be there.
            self.warps.append(resampling(ground, points.real.clip(ground.near_m, SOURCE * lookahead_m) + 1j * aside))

    def lookaheads(self, chosen: Array, lookaheads: Array, lookahead_m: Array) -> Array:
        """The points `aim_m` along these warps' lines, as far to the side as the frames' own aims were heading."""
        step, part = np.divmod(lookahead_m / self.along[1], 1)
        before, after = (self.lines[chosen, step.astype(int) + each] for each in (0, 1))
        aside = lookaheads.imag / lookaheads.real * lookahead_m * self.widening[chosen]
        return before + (after - before) * (part + 1j * aside / self.along[1])


corners_for = lru_cache(maxsize=2)(Corners)
