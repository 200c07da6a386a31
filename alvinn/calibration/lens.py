"""Fits a wide lens, and how it is mounted, to the way that corners move while the car drives and turns.

No corner is taken to lie on the floor: each may be at any distance. So walls, furniture and whatever the floor mirrors
all help, and none misleads. A direction is (ahead, right, down), and a place in the picture is right + 1j × down from
its centre, in half-widths.
"""

from typing import NamedTuple

import numpy as np

from alvinn.calibration.tracking import Tracks
from sim.arrays import Array
from sim.camera import Camera

PIXEL = 1 / 80  # of a picture 160 wide
NOISE = 0.25 * PIXEL  # a corner that is further than this from where it should be counts for less
BOUNCE = 0.004  # radians by which a car usually pitches and rolls from one picture to the next
AGREEING = 15  # corners of a pair, for its turn to count
STEPS, STRIDE = 30, 1.7  # reweighting makes each step too short, so it is lengthened


class LensParameters(NamedTuple):
    pitch: float
    half_fov: float  # radians from the centre to the side
    fisheye: float  # as in `Camera`
    yaw: float
    roll: float
    slip: float  # how far the camera is ahead of the car's pivot, in steps from one picture to the next

    @property
    def _flat(self) -> float:
        return 1 - self.fisheye

    @property
    def _mounting(self) -> Array:
        return _about(2, self.yaw) @ _about(1, self.pitch) @ _about(0, -self.roll)

    def rays(self, places: Array) -> Array:
        """(3, n) unit directions, in the car's frame."""
        angle = np.arctan(np.abs(places) * np.tan(self._flat * self.half_fov)) / self._flat
        aside = np.sin(angle) * places / (np.abs(places) + 1e-9)
        return self._mounting @ np.array([np.cos(angle), aside.real, aside.imag])

    def places(self, rays: Array) -> Array:
        ahead, right, down = self._mounting.T @ rays
        aside = np.hypot(right, down) + 1e-9
        radius = np.tan(np.minimum(self._flat * np.arctan2(aside, ahead), 1.5)) / np.tan(self._flat * self.half_fov)
        return (right + 1j * down) * (radius / aside)

    def camera(self, shape: tuple[int, int], aspect: float, ahead: float) -> Camera:
        """One unit high. `aspect` is the image's height over its width."""
        down = np.arctan(aspect * np.tan(self._flat * self.half_fov)) / self._flat
        return Camera(*shape, 1.0, self.pitch, 2 * self.half_fov, 2 * float(down), self.fisheye, ahead)


def _about(axis: int, angle: float) -> Array:
    """Rolls right, pitches down, or turns right."""
    (i, j), matrix = [(1, 2), (0, 2), (0, 1)][axis], np.eye(3)
    matrix[[i, i, j, j], [i, j, i, j]] = np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)
    return matrix


LOWEST, HIGHEST = LensParameters(-0.2, 0.2, 0.0, -0.3, -0.3, 0.0), LensParameters(1.15, 1.38, 0.99, 0.3, 0.3, 20.0)
USUAL, SPREAD = LensParameters(0.35, 1.0, 0.7, 0.0, 0.0, 1.0), LensParameters(0.5, 0.5, 0.15, 0.02, 0.02, 2.0)


class Fit(NamedTuple):
    optics: LensParameters
    turns: Array  # radians to the right, for each pair
    sure: Array  # the pairs in which enough corners moved as they should

    @property
    def swing(self) -> float:
        """The turn of a pair in the sharper bends."""
        return float(np.quantile(np.abs(self.turns[self.sure]), 0.9)) + 1e-9


def _misses(optics: LensParameters, own: Array, tracks: Tracks) -> Array:
    """How far each corner is from where it would be at the distance that suits it best. `own` is (3, pairs)."""
    (turn, nod, lean), (ahead, right, down) = own[:, tracks.pair], optics.rays(tracks.earlier)
    level = (ahead + 1j * right) * np.exp(-1j * turn)
    far = np.array([level.real + nod * down, level.imag + lean * down, down - nod * level.real - lean * level.imag])
    way, seen = (optics.slip - 0.5) * turn, optics.rays(tracks.later)
    travel = np.array([np.cos(way), np.sin(way), 0 * way])
    # The direction that is nearest to the one seen, among far − nearness × travel.
    ft, fs, ts = ((a * b).sum(axis=0) for a, b in ((far, travel), (far, seen), (travel, seen)))
    nearness = ((ft * fs - ts) / np.maximum(fs - ft * ts, 1e-9)).clip(0, 0.5)
    return optics.places(far - nearness * travel) - tracks.later


def fit_lens(tracks: Tracks, pairs: int) -> Fit:
    """By Gauss-Newton with Cauchy's loss."""
    shared, own, pair = np.array(USUAL), np.zeros((3, pairs)), tracks.pair
    level = [rays[0] + 1j * rays[1] for rays in map(USUAL.rays, tracks[1:])]
    swings = np.split(np.angle(level[0] / level[1]), np.searchsorted(pair, range(1, pairs)))
    own[0] = [np.median(each) if len(each) else 0 for each in swings]
    own_doubt, doubt, small = np.array([1, BOUNCE, BOUNCE]) ** -2.0, 25 * np.array(SPREAD) ** -2.0, 1e-5
    for step in range(STEPS):
        miss = _misses(LensParameters(*shared), own, tracks)
        nudged = [(LensParameters(*shared), own + each[:, None]) for each in small * np.eye(3)]
        nudged += [(LensParameters(*shared + each), own) for each in small * np.eye(len(shared))]
        terms = np.column_stack([*((_misses(*each, tracks) - miss) / small for each in nudged), -miss])
        noise = NOISE * max(8 / 2**step, 1)
        terms /= np.sqrt(noise**2 + np.abs(miss) ** 2)[:, None]
        flat = np.zeros((pairs, np.bincount(pair).max(), terms.shape[1]), complex)
        flat[pair, np.arange(len(pair)) - np.searchsorted(pair, pair)] = terms
        normal = (flat.conj().swapaxes(1, 2) @ flat).real
        # Each pair's own motion is eliminated, which leaves the equations for what the pairs share.
        normal[:, :3, -1] -= own.T * own_doubt
        solved = np.linalg.solve(normal[:, :3, :3] + np.diag(own_doubt), normal[:, :3, 3:])
        left = (normal[:, 3:-1, 3:] - normal[:, 3:-1, :3] @ solved).sum(axis=0)
        change = np.linalg.solve(left[:, :-1] + np.diag(doubt), left[:, -1] - (shared - USUAL) * doubt)
        change = (shared + STRIDE * change).clip(LOWEST, HIGHEST) - shared
        shared, own = shared + change, own + (solved[..., -1] - solved[..., :-1] @ change).T
    far = np.abs(_misses(optics := LensParameters(*shared.tolist()), own, tracks)) / NOISE
    return Fit(optics, own[0], np.flatnonzero(np.bincount(pair, far < 2, pairs) >= AGREEING))
