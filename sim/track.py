"""Tracks, and seeded ones. The centreline is the centre of the car's lane, whatever the road type.

A world position is a complex number, x + 1j × y, with y to the right of x, so a heading grows in a right
turn. A road position is one too: metres along + 1j × metres to the right of the lane centre.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import root

from sim.arrays import Array

SAMPLE_M = 0.5
SECTION_M = 400.0  # a route changes type this often
MIN_SECTIONS = 5
EASING_M = 18.0  # a bend tightens over this distance, as a real road's does
CLEARANCE_M = 45.0  # between two parts of a track, so that their verges never meet
MARGIN_M = 40.0  # of open ground around it
RUN_OUT_M = 150.0
SPARE_TURNS = 3.3  # the turning a track could do, in laps: well over 1, so that it can bend both ways
_COARSE = 4  # samples in one step of the search for a closed shape


@dataclass(frozen=True, eq=False)
class Track:
    """One value of each for every SAMPLE_M of centreline."""

    position: Array
    heading: Array
    curvature: Array  # 1/m, positive right
    kind: Array  # which of the route's road types is here
    half_width: Array | None = None  # if it has edges of its own; the centreline is then midway between them
    closed: bool = True  # an open road has RUN_OUT_M more beyond its finish
    name: str = ""  # of one that was not generated
    circuit_only: bool = False  # its widths are for the `circuit` road type, and any other keeps its own
    notes: tuple[str, ...] = ()  # on how its file was read

    @property
    def length(self) -> float:
        """From the start to the finish."""
        return len(self.position) * SAMPLE_M - RUN_OUT_M * (not self.closed)

    @property
    def sense(self) -> str:
        """Which way round a lap goes on a map; "" for an open road or a figure of eight."""
        turns = round(float(self.curvature.sum()) * SAMPLE_M / (2 * np.pi)) * self.closed
        return "" if not turns else "clockwise" if turns > 0 else "anticlockwise"

    @cached_property
    def overlaps(self) -> Array | None:
        """For each sample, one of another part of the track that lies across or against it, or else −1."""
        if not self.name:
            return None
        from scipy.spatial import KDTree  # slow to load, and generated tracks do without

        every = round(2 / SAMPLE_M)
        points, reach = self.position[::every], 2 * (6 if self.half_width is None else self.half_width.max()) + 4
        tree, apart = KDTree(np.column_stack([points.real, points.imag])), round(2 * reach / (every * SAMPLE_M))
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
    """Moved so that all of it is at least MARGIN_M from both axes."""
    return position - (position.real.min() - MARGIN_M + 1j * (position.imag.min() - MARGIN_M))


def _integrate(curvature: Array, step_m: float) -> tuple[Array, Array]:
    """Heading and position at each sample, and at the end."""
    heading = np.concatenate([[0], np.cumsum(curvature * step_m)])
    chords = step_m * np.exp(0.5j * (heading[1:] + heading[:-1]))
    return heading, np.concatenate([[0], np.cumsum(chords)])


def _sketch(limit: Array, step_m: float, lap: float, rng: np.random.Generator) -> Array:
    """Bends and short straights, as shares of the sharpest allowed bend, that wander about a circle."""
    share, at, heading = np.zeros(len(limit)), 0, 0.0
    while at < len(limit):
        at += round(rng.uniform(15, 60) / step_m) if rng.random() < 0.45 else 0
        if at >= len(limit):
            break
        astray = heading - lap * at / len(limit)
        side = 1 if rng.normal(0, 0.45) > astray else -1
        sharpness = min(rng.uniform(0.3, 1.2), 1)
        length_m = np.clip(rng.uniform(0.45, 1.5) / (sharpness * limit[at]), 30, 140)
        bend = slice(at, at + round(length_m / step_m))
        share[bend] = side * sharpness
        heading += side * sharpness * limit[bend].sum() * step_m
        at = bend.stop
    return share


def _close(share: Array, limit: Array, step_m: float, lap: float) -> Array | None:
    """Curvature that ends where it began, by solving for three gentle changes to every bend."""
    angle = np.linspace(0, 2 * np.pi, len(share), endpoint=False)
    changes = np.array([np.ones_like(angle), np.cos(angle), np.sin(angle)]) * (share != 0)

    def curvature(amounts: Array) -> Array:
        sharp = limit * np.clip(share + amounts @ changes, -1, 1)
        return uniform_filter1d(sharp, round(EASING_M / step_m), mode="wrap")

    def gap(amounts: Array) -> Array:
        heading, position = _integrate(curvature(amounts), step_m)
        return np.array([(heading[-1] - lap) * 100, position[-1].real, position[-1].imag])

    solved = root(gap, np.zeros(3), options={"maxfev": 40, "xtol": 1e-6})
    closes = np.abs(solved.fun).max() < 1e-3 and np.abs(solved.x).max() <= 0.3
    return curvature(solved.x) if closes else None


def _keeps_clear(track: Track) -> bool:
    every = round(10 / SAMPLE_M)
    points = track.position[::every]
    pairs = np.argwhere(np.abs(points[:, None] - points) <= CLEARANCE_M)
    apart = np.abs(pairs[:, 0] - pairs[:, 1])
    return bool((np.minimum(apart, len(points) - apart) * every * SAMPLE_M < 2 * CLEARANCE_M).all())


def random_track(min_radii: Sequence[float], order: Sequence[int], rng: np.random.Generator) -> Track:
    """A loop of 2 km or more that goes through the road types in `order`, as many times as it takes."""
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
    """A stadium that starts with 1,200 m of dead straight road."""
    straight, bend = round(1200 / SAMPLE_M), round(600 / SAMPLE_M)
    curvature = np.tile(np.repeat([0, np.pi / 600], [straight, bend]), 2)
    return Track.from_curvature(curvature, np.zeros(len(curvature), int))
