"""Tracks, and how random ones are generated. The centreline is the centre of the car's lane, whatever the road type.

A world position is a complex number, x + 1j × y, with y to the right of x, so a heading grows in a right
turn. A road position is also complex: metres along + 1j × metres to the right of the lane centre.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from sim.arrays import Array

SAMPLE_M = 0.5  # the distance between the samples of a centreline
SECTION_M = 400.0  # a route changes type this often
MIN_SECTIONS = 5
EASING_M = 18.0  # a bend tightens over this distance, as a real road's does
CLEARANCE_M = 45.0  # the least distance between two parts of a track, so that their verges never meet
MARGIN_M = 40.0  # the width of the open ground around a track
RUN_OUT_M = 150.0
SPARE_TURNS = 3.3  # a track is long enough to turn this many full circles, so that it can bend both ways
_COARSE = 4  # samples in one step of the search for a closed shape


@dataclass(frozen=True, eq=False)
class Track:
    """A centreline. Each array has one value for every SAMPLE_M along the line."""

    position: Array
    heading: Array
    curvature: Array  # 1/m, positive right
    kind: Array  # which of the route's road types is here
    half_width: Array | None = None  # only for a track with edges of its own; the centreline is midway between them
    closed: bool = True  # an open road continues for RUN_OUT_M beyond its finish
    name: str = ""  # empty for a generated track
    circuit_only: bool = False  # the widths apply only to the `circuit` road type; other types keep their own width
    notes: tuple[str, ...] = ()  # remarks for the user on how the track's file was read

    @property
    def length(self) -> float:
        """The distance from the start to the finish, in metres."""
        return len(self.position) * SAMPLE_M - (0.0 if self.closed else RUN_OUT_M)

    @property
    def sense(self) -> str:
        """Which way round a lap goes on a map; "" for an open road or a figure of eight."""
        turns = round(float(self.curvature.sum()) * SAMPLE_M / (2 * np.pi)) * self.closed
        return "" if not turns else "clockwise" if turns > 0 else "anticlockwise"

    @cached_property
    def overlaps(self) -> Array | None:
        """For each sample, a sample of another part of the track that crosses or touches it, or else −1.

        The result is None if the track has no overlaps, as is always so for a generated track.
        """
        if not self.name:
            return None
        from scipy.spatial import KDTree  # imported here because it loads slowly, and generated tracks do not need it

        every = round(2 / SAMPLE_M)
        points = self.position[::every]
        reach = 2 * (6 if self.half_width is None else self.half_width.max()) + 4
        tree = KDTree(np.column_stack([points.real, points.imag]))
        apart = round(2 * reach / (every * SAMPLE_M))
        distances, others = map(np.asarray, tree.query(tree.data, 4 * apart, distance_upper_bound=reach))
        along = np.abs(others - np.arange(len(points))[:, None])
        elsewhere = np.isfinite(distances) & (
            (np.minimum(along, len(points) - along) if self.closed else along) > apart
        )
        found = np.where(elsewhere.any(axis=1), others[np.arange(len(points)), elsewhere.argmax(axis=1)] * every, -1)
        return np.repeat(found, every)[: len(self.position)] if elsewhere.any() else None

    @classmethod
    def from_curvature(cls, curvature: Array, kind: Array) -> "Track":
        heading, position = _integrate(curvature, SAMPLE_M)
        position = position[:-1] - position[-1] * np.arange(len(kind)) / len(kind)  # close the last millimetres
        return cls(in_the_open(position), heading[:-1], curvature, kind)


def in_the_open(position: Array) -> Array:
    """Shift the positions so that all of them are at least MARGIN_M from both axes."""
    return position - (position.real.min() - MARGIN_M + 1j * (position.imag.min() - MARGIN_M))


def _integrate(curvature: Array, step_m: float) -> tuple[Array, Array]:
    """Integrate the curvature, to give the heading and the position at each sample and at the end."""
    heading = np.concatenate([[0], np.cumsum(curvature * step_m)])
    chords = step_m * np.exp(0.5j * (heading[1:] + heading[:-1]))
    return heading, np.concatenate([[0], np.cumsum(chords)])


def _sketch(limit: Array, step_m: float, lap: float, rng: np.random.Generator) -> Array:
    """Draw random bends and short straights that roughly follow a circle.

    `limit` is the sharpest curvature allowed at each step, and the result is a share of that limit. `lap` is the turn
    of a whole lap, ±2π.
    """
    share = np.zeros(len(limit))
    at, heading = 0, 0.0
    while at < len(limit):
        at += round(rng.uniform(15, 60) / step_m) if rng.random() < 0.45 else 0
        if at >= len(limit):
            break
        heading_error = heading - lap * at / len(limit)
        side = 1 if rng.normal(0, 0.45) > heading_error else -1
        sharpness = min(rng.uniform(0.3, 1.2), 1)
        length_m = np.clip(rng.uniform(0.45, 1.5) / (sharpness * limit[at]), 30, 140)
        bend = slice(at, at + round(length_m / step_m))
        share[bend] = side * sharpness
        heading += side * sharpness * limit[bend].sum() * step_m
        at = bend.stop
    return share


def _close(share: Array, limit: Array, step_m: float, lap: float) -> Array | None:
    """Adjust the bends so that the track ends where it began. Returns the curvature, or None if that fails.

    Three conditions must hold at the end: the heading, x and y. So the solver finds the sizes of three gentle changes,
    which are applied to every bend.
    """
    angle = np.linspace(0, 2 * np.pi, len(share), endpoint=False)
    changes = np.array([np.ones_like(angle), np.cos(angle), np.sin(angle)]) * (share != 0)

    def curvature(amounts: Array) -> Array:
        sharp = limit * np.clip(share + amounts @ changes, -1, 1)
        return uniform_filter1d(sharp, round(EASING_M / step_m), mode="wrap")

    def gap(amounts: Array) -> Array:
        heading, position = _integrate(curvature(amounts), step_m)
        return np.array([(heading[-1] - lap) * 100, position[-1].real, position[-1].imag])

    from scipy.optimize import root  # slow to import, and most commands generate no track

    solved = root(gap, np.zeros(3), tol=1e-6)
    closes = np.abs(solved.fun).max() < 1e-3 and np.abs(solved.x).max() <= 0.3
    return curvature(solved.x) if closes else None


def _keeps_clear(track: Track) -> bool:
    """Whether separate parts of the track stay more than CLEARANCE_M apart."""
    every = round(10 / SAMPLE_M)
    points = track.position[::every]
    pairs = np.argwhere(np.abs(points[:, None] - points) <= CLEARANCE_M)
    apart = np.abs(pairs[:, 0] - pairs[:, 1])
    return bool((np.minimum(apart, len(points) - apart) * every * SAMPLE_M < 2 * CLEARANCE_M).all())


def random_track(min_radii: Sequence[float], order: Sequence[int], rng: np.random.Generator) -> Track:
    """A random loop of 2 km or more. The road types in `order` repeat until the loop is long enough."""
    limits = 1 / np.array(min_radii)
    turning = SECTION_M * limits.sum() / (2 * np.pi)
    rounds = max(math.ceil(MIN_SECTIONS / len(order)), math.ceil(SPARE_TURNS / turning))
    step_m = SAMPLE_M * _COARSE
    kind = np.repeat(np.tile(order, rounds), round(SECTION_M / step_m))
    # Easing spreads a bend, so the gentler type's limit starts a little before the change of type.
    reach = round(EASING_M / step_m)
    limit = np.minimum.reduce([np.roll(limits[kind], shift) for shift in (-reach, 0, reach)])
    while True:
        lap = rng.choice([-2 * np.pi, 2 * np.pi])
        curvature = _close(_sketch(limit, step_m, lap, rng), limit, step_m, lap)
        if curvature is not None:
            track = Track.from_curvature(np.repeat(curvature, _COARSE), np.repeat(kind, _COARSE))
            if _keeps_clear(track):
                return track


def straight_track() -> Track:
    """A stadium-shaped track that starts with 1,200 m of perfectly straight road."""
    straight, bend = round(1200 / SAMPLE_M), round(600 / SAMPLE_M)
    curvature = np.tile(np.repeat([0, np.pi / 600], [straight, bend]), 2)
    return Track.from_curvature(curvature, np.zeros(len(curvature), int))
