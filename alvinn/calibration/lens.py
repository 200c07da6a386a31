"""Fits a wide lens, and how it is mounted, to the way that corners move while the car drives and turns.

The fit does not assume that a corner lies on the floor. Each corner may be at any distance, so corners on walls, on
furniture and in reflections all help, and none misleads the fit.

A direction is (ahead, right, down). A place in the picture is right + 1j × down, measured from the centre in units of
half the picture's width.
"""

from typing import NamedTuple

import numpy as np

from alvinn.calibration.tracking import Tracks
from sim.arrays import Array
from sim.camera import Camera

PIXEL = 1 / 80  # one pixel of a picture 160 wide, in half-widths
NOISE = 0.25 * PIXEL  # a corner that is further than this from its predicted place counts for less
BOUNCE = 0.004  # radians by which a car usually pitches and rolls from one picture to the next
MIN_INLIERS = 15  # a pair's turn is reliable if at least this many of its corners agree with the fit
ITERATIONS = 30
STEP_FACTOR = 1.7  # reweighting makes each Gauss-Newton step too short, so the step is multiplied by this


class LensParameters(NamedTuple):
    pitch: float
    half_fov: float  # radians from the centre to the side
    fisheye: float  # as in `Camera`
    yaw: float
    roll: float
    slip: float  # how far the camera is ahead of the car's pivot, in units of the distance driven between pictures

    @property
    def _flat(self) -> float:
        return 1 - self.fisheye

    @property
    def _mounting(self) -> Array:
        return _rotation(2, self.yaw) @ _rotation(1, self.pitch) @ _rotation(0, -self.roll)

    def rays(self, places: Array) -> Array:
        """Return the unit direction that each place in the picture shows, in the car's frame, with shape (3, n)."""
        angle = np.arctan(np.abs(places) * np.tan(self._flat * self.half_fov)) / self._flat
        aside = np.sin(angle) * places / (np.abs(places) + 1e-9)
        return self._mounting @ np.array([np.cos(angle), aside.real, aside.imag])

    def places(self, rays: Array) -> Array:
        """Return the place in the picture that shows each direction. This is the inverse of `rays`."""
        ahead, right, down = self._mounting.T @ rays
        aside = np.hypot(right, down) + 1e-9
        radius = np.tan(np.minimum(self._flat * np.arctan2(aside, ahead), 1.5)) / np.tan(self._flat * self.half_fov)
        return (right + 1j * down) * (radius / aside)

    def camera(self, shape: tuple[int, int], aspect: float, ahead: float) -> Camera:
        """Return a `Camera` with this lens, one unit above the ground. `aspect` is the image's height / width."""
        down = np.arctan(aspect * np.tan(self._flat * self.half_fov)) / self._flat
        return Camera(*shape, 1.0, self.pitch, 2 * self.half_fov, 2 * float(down), self.fisheye, ahead)


def _rotation(axis: int, angle: float) -> Array:
    """Return a rotation matrix. A positive angle rolls right (axis 0), pitches down (1) or turns right (2)."""
    i, j = [(1, 2), (0, 2), (0, 1)][axis]
    matrix = np.eye(3)
    matrix[[i, i, j, j], [i, j, i, j]] = np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)
    return matrix


# The fit stays between these bounds.
LOWEST = LensParameters(-0.2, 0.2, 0.0, -0.3, -0.3, 0.0)
HIGHEST = LensParameters(1.15, 1.38, 0.99, 0.3, 0.3, 20.0)
# The fit starts at USUAL. A prior pulls each parameter back toward USUAL, more weakly where its SPREAD is larger.
USUAL = LensParameters(0.35, 1.0, 0.7, 0.0, 0.0, 1.0)
SPREAD = LensParameters(0.5, 0.5, 0.15, 0.02, 0.02, 2.0)


class Fit(NamedTuple):
    optics: LensParameters
    turns: Array  # radians to the right, for each pair
    reliable: Array  # the indices of the pairs in which enough corners agree with the fit

    @property
    def sharp_turn(self) -> float:
        """A pair's turn in the sharper bends, in radians. This is the 90th percentile of the reliable turns' sizes."""
        return float(np.quantile(np.abs(self.turns[self.reliable]), 0.9)) + 1e-9


def _residuals(optics: LensParameters, own: Array, tracks: Tracks) -> Array:
    """Return each corner's predicted place in the later picture, minus its tracked place.

    Each corner is given the distance that fits it best. `own` is each pair's turn, pitch and roll, of shape (3, pairs).
    """
    turn, pitch, roll = own[:, tracks.pair]
    ahead, right, down = optics.rays(tracks.earlier)
    level = (ahead + 1j * right) * np.exp(-1j * turn)
    # An infinitely distant corner would be seen in this direction, because only the car's rotation would move it.
    far = np.array([level.real + pitch * down, level.imag + roll * down, down - pitch * level.real - roll * level.imag])
    seen = optics.rays(tracks.later)
    travel_angle = (optics.slip - 0.5) * turn
    travel = np.array([np.cos(travel_angle), np.sin(travel_angle), 0 * travel_angle])
    # A nearer corner is seen at far − nearness × travel. Choose the nearness that comes closest to the direction seen.
    ft, fs, ts = ((a * b).sum(axis=0) for a, b in ((far, travel), (far, seen), (travel, seen)))
    nearness = ((ft * fs - ts) / np.maximum(fs - ft * ts, 1e-9)).clip(0, 0.5)
    return optics.places(far - nearness * travel) - tracks.later


def fit_lens(tracks: Tracks, pairs: int) -> Fit:
    """Fit the lens that all pairs share, and each pair's own rotation, by Gauss-Newton with Cauchy's loss.

    Each iteration eliminates each pair's own unknowns (its turn, pitch and roll) by the Schur complement, which SciPy's
    `least_squares` does not do.
    """
    shared = np.array(USUAL)
    own = np.zeros((3, pairs))
    pair = tracks.pair
    # Each pair's turn starts at the median change in its corners' bearings.
    level = [rays[0] + 1j * rays[1] for rays in map(USUAL.rays, tracks[1:])]
    bearing_changes = np.split(np.angle(level[0] / level[1]), np.searchsorted(pair, range(1, pairs)))
    own[0] = [np.median(each) if len(each) else 0 for each in bearing_changes]
    # A precision is 1 / the variance of a Gaussian prior.
    own_precision = np.array([1, BOUNCE, BOUNCE]) ** -2.0
    shared_precision = 25 * np.array(SPREAD) ** -2.0
    epsilon = 1e-5  # the step of the finite differences
    for iteration in range(ITERATIONS):
        residual = _residuals(LensParameters(*shared), own, tracks)
        nudged = [(LensParameters(*shared), own + each[:, None]) for each in epsilon * np.eye(3)]
        nudged += [(LensParameters(*shared + each), own) for each in epsilon * np.eye(len(shared))]
        # The columns are the derivatives by the three own unknowns, then by the shared ones, and last −residual.
        terms = np.column_stack([*((_residuals(*each, tracks) - residual) / epsilon for each in nudged), -residual])
        noise = NOISE * max(8 / 2**iteration, 1)
        terms /= np.sqrt(noise**2 + np.abs(residual) ** 2)[:, None]
        by_pair = np.zeros((pairs, np.bincount(pair).max(), terms.shape[1]), complex)
        by_pair[pair, np.arange(len(pair)) - np.searchsorted(pair, pair)] = terms
        normal = (by_pair.conj().swapaxes(1, 2) @ by_pair).real
        # The Schur complement eliminates each pair's own rotation, and leaves the equations for the shared lens.
        normal[:, :3, -1] -= own.T * own_precision
        solved = np.linalg.solve(normal[:, :3, :3] + np.diag(own_precision), normal[:, :3, 3:])
        reduced = (normal[:, 3:-1, 3:] - normal[:, 3:-1, :3] @ solved).sum(axis=0)
        change = np.linalg.solve(
            reduced[:, :-1] + np.diag(shared_precision), reduced[:, -1] - (shared - USUAL) * shared_precision
        )
        change = (shared + STEP_FACTOR * change).clip(LOWEST, HIGHEST) - shared
        shared = shared + change
        own = own + (solved[..., -1] - solved[..., :-1] @ change).T
    optics = LensParameters(*shared.tolist())
    errors = np.abs(_residuals(optics, own, tracks)) / NOISE
    return Fit(optics, own[0], np.flatnonzero(np.bincount(pair, errors < 2, pairs) >= MIN_INLIERS))
