"""Random tracks like those that people lay with tape: straights and tight bends that fit in a room."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from sim.arrays import Array
from sim.track import SAMPLE_M, Track

CORNERS = (6, 12)
SIZE = (5.0, 7.5)  # the distance from the middle to the furthest corner, in multiples of the tightest radius
EASING = 0.3  # a bend tightens over this share of the tightest radius


def _curvature(radius_m: float, rng: np.random.Generator) -> Array | None:
    """The curvature along a random polygon with rounded corners, or None if the polygon is unsuitable."""
    count = rng.integers(*CORNERS)
    angles = (np.arange(count) + rng.uniform(-0.35, 0.35, count)) * rng.choice([-2, 2]) * np.pi / count
    corners = rng.uniform(*SIZE) * radius_m * rng.uniform(0.25, 1, count) * np.exp(1j * angles)
    sides = np.roll(corners, -1) - corners
    turns = np.angle(np.roll(sides, -1) / sides)  # the turn at the end of each side
    radii = radius_m * (1 + 1.2 * rng.random(count) ** 2)
    cut = radii * np.abs(np.tan(turns / 2))
    straights = np.abs(sides) - cut - np.roll(cut, 1)
    # The bends must leave room for the straights, and at least one bend must turn against the direction of the lap.
    if straights.min() < 0 or (turns * turns.sum()).min() > -0.7 * 2 * np.pi:
        return None
    along = np.cumsum(np.column_stack([straights, radii * np.abs(turns)]))
    heading = np.cumsum(np.column_stack([0 * turns, turns]))
    at = np.linspace(0, along[-1], round(along[-1] / SAMPLE_M) + 1)
    curvature = np.diff(np.interp(at, [0, *along], [0, *heading])) / SAMPLE_M
    return uniform_filter1d(curvature, 2 * round(EASING * radius_m / SAMPLE_M / 2) + 1, mode="wrap")


def room_track(radius_m: float, half_width_m: float, rng: np.random.Generator) -> Track:
    """A random track in which no two parts come so close that their tapes would touch."""
    clear_m = 2 * half_width_m + 0.3 * radius_m
    while True:
        if (curvature := _curvature(max(radius_m, 1.3 * half_width_m), rng)) is None:
            continue
        track = Track.from_curvature(curvature, np.zeros(len(curvature), int))
        points = track.position[::4]
        apart = np.abs(np.subtract(*np.nonzero(np.abs(points[:, None] - points) < clear_m)))
        if np.minimum(apart, len(points) - apart).max() * 4 * SAMPLE_M < np.pi / 2 * clear_m:
            return track
