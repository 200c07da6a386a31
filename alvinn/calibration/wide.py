"""Fits the geometry of a small car with a wide lens.

The lens is found first, from how corners move in the picture. The speed is then found from how the floor moves.
"""

from dataclasses import replace

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from alvinn.calibration.fit import MIN_PAIRS, is_chance, response_to
from alvinn.calibration.lens import MIN_INLIERS, Fit, LensParameters, fit_lens
from alvinn.calibration.pairs import BEFORE_S, Pairs
from alvinn.calibration.rectifying import rectified
from alvinn.calibration.still import bonnet
from alvinn.calibration.tracking import Tracks, look_up, track
from alvinn.data.geometry import Geometry, Vehicle
from alvinn.data.source import DETAIL_SHAPE, Source
from sim.arrays import Array

PAIRS = 240
# A lens that sees less than REFIT_HALF_FOV to each side shows its width only in a large turn. Such a lens is fitted
# again, to pictures between which the car turns by up to REFIT_TURN in the sharper bends.
REFIT_HALF_FOV = 0.95  # radians
REFIT_TURN = 0.3  # radians
# Below either of these two limits, a pinhole camera fits better.
MIN_HALF_FOV = 0.5  # radians from the centre to the side
MIN_TURN_RATE = 0.25  # radians a second, in the sharper bends
MAX_PITCH = 1.1  # radians
SPEEDS = np.geomspace(0.7, 40, 36)  # the speeds to try, in camera heights a second
LATER_S = (0.13, 0.3)  # each picture's floor is compared with the pictures that are this much later
MIN_MATCH_RISE = 0.05  # a speed is believed only if it raises the floor's match by more than this
USUAL_RADIUS = 3.5  # camera heights; if the floor shows no motion, this turning radius at full lock gives the speed
_LOG_OFFSET = 20.0  # added before the logarithm, which would otherwise magnify the noise in dark pixels
_NOISE_FLOOR = 0.01  # added to the edges' mean square, so that faint noise does not count as a match


def _pictures(pairs: Pairs, later: float) -> Array:
    """Return the log images `later` frames after each pair's earlier picture, with shape (pairs, 120, 160, 3)."""
    images = [each.resize(DETAIL_SHAPE[::-1], Image.Resampling.BICUBIC) for each in pairs.images(later)]
    return np.log(np.array(images, np.float32) + np.float32(_LOG_OFFSET))


def _edges(log_images: Array) -> Array:
    """Return each picture's edges in brightness and in yellowness, with shape (pairs × 2, 60, 80).

    The mean picture is subtracted first, which removes whatever stays in place.
    """
    halved = sum(log_images[:, row::2, column::2] for row in (0, 1) for column in (0, 1))
    planes = np.moveaxis(halved @ np.array([[1, 1], [1, 1], [1, -2]], np.float32), -1, 1)
    planes -= planes.mean(axis=0)
    band = gaussian_filter(planes, (0, 0, 0.7, 0.7)) - gaussian_filter(planes, (0, 0, 2.5, 2.5))
    usual = band[:, :, 30:].std(axis=(0, 2, 3), keepdims=True) + 0.01
    return np.tanh(band / usual).reshape(-1, *band.shape[2:])


class _Floor:
    """Measures how well each picture's floor matches a later picture's, if the car drove at a given speed.

    Reflections in the floor are far away, so they hardly move unless the car turns. The match therefore leaves out
    whatever turning alone explains.
    """

    def __init__(
        self,
        pairs: Pairs,
        earlier: Array,
        frames: int,
        optics: LensParameters,
        car: Vehicle,
        aspect: float,
        bottom: float,
    ) -> None:
        self._earlier = earlier
        self._optics = optics
        self._aspect = aspect
        down, across = np.meshgrid(np.linspace(-0.98, 2 * bottom - 1.04, 30), np.linspace(-0.96, 0.96, 28))
        places = (across + 1j * down * aspect).ravel()
        ahead, right, drop = optics.rays(places)
        floor = drop > 0.1
        self._ground = ((ahead + 1j * right) / drop)[floor].astype(np.complex64)
        self._later = self._read(_edges(_pictures(pairs, frames)), np.tile(places[floor], (len(pairs), 1)))

        # Dead reckoning gives the car's heading at the later picture, and the camera's displacement at a speed of 1.
        now = round(BEFORE_S * pairs.rate_hz)
        step_s = pairs.distance[:, None] / pairs.rate_hz
        turns = car.curvatures(pairs.steering, pairs.rate_hz)[:, now : now + frames] * step_s
        heading = np.cumsum(turns, axis=1)
        self._facing = np.exp(1j * heading[:, -1:])
        self._displacement = (step_s * np.exp(1j * (heading - turns / 2))).sum(axis=1, keepdims=True)
        self._displacement += optics.slip * pairs.step / pairs.rate_hz * (self._facing - 1)
        self._turned = self._predicted(0)

    def _read(self, edges: Array, places: Array) -> Array:
        """Sample `edges` at each pair's `places`. A place outside the picture gives 0."""
        across, down = places.real.astype(np.float32), (places.imag / self._aspect).astype(np.float32)
        which = np.arange(len(edges)).reshape(-1, 2, 1)
        row, column = (down[:, None] + 1) * 30 - 0.5, (across[:, None] + 1) * 40 - 0.5
        inside = (np.abs(across) < 1) & (np.abs(down) < 1)
        return np.asarray(look_up(edges, which, row, column) * inside[:, None]).reshape(len(places), -1)

    def _predicted(self, speed: float) -> Array:
        """Predict the later pictures' floor from the earlier pictures, for a car that drove at `speed`."""
        points = (self._ground * self._facing + speed * self._displacement).astype(np.complex64)
        rays = np.array([points.real, points.imag, np.ones_like(points.real)]).reshape(3, -1)
        return self._read(self._earlier, self._optics.places(rays).reshape(points.shape))

    def match(self, speed: float) -> float:
        predicted, turned = self._predicted(speed), self._turned
        share = (self._later * turned).sum(axis=1, keepdims=True) / ((turned**2).sum(axis=1, keepdims=True) + 1e-6)
        residual = self._later - share * turned
        scale = np.sqrt(((predicted**2).mean() + _NOISE_FLOOR) * ((residual**2).mean() + _NOISE_FLOOR))
        return float((predicted * residual).mean() / scale)


def _speed(floors: list[_Floor]) -> float | None:
    """Return the speed at which the floor matches best, in camera heights a second, or None if no speed stands out.

    Reflected lamps come nearer too, but far more slowly than the floor, so they match at the lowest speeds. A speed is
    therefore scored by how far its match rises above the worst match at any lower speed.
    """

    def matches(speeds: Array) -> Array:
        return np.mean([[floor.match(speed) for speed in speeds] for floor in floors], axis=0)

    rough = matches(SPEEDS)
    rises = rough - np.minimum.accumulate(rough)
    near = SPEEDS[rises.argmax()] * np.geomspace(0.9, 1.1, 7)
    return float(near[matches(near).argmax()]) if rises.max() > MIN_MATCH_RISE else None


def _fit_lens(pairs: Pairs, earlier: Array, aspect: float) -> Fit | None:
    """Track corners across each pair and fit a lens to them. Return None if too few corners can be followed."""
    rows, columns = DETAIL_SHAPE
    pair, *ends = track(earlier[..., 1], _pictures(pairs, pairs.step)[..., 1])
    if len(pair) < MIN_INLIERS * MIN_PAIRS:
        return None
    places = ((2 * end.real + 1) / columns - 1 + 1j * ((2 * end.imag + 1) / rows - 1) * aspect for end in ends)
    fit = fit_lens(Tracks(pair, *places), len(pairs))
    return fit if len(fit.reliable) >= max(MIN_PAIRS, len(pairs) / 2) else None


def fit_wide(sample: Pairs, source: Source) -> Geometry | None:
    """Return the geometry of a camera with a wide lens, or None unless the video clearly shows such a lens."""
    pairs = sample[np.flatnonzero(sample.ahead >= max(LATER_S[-1] * sample.rate_hz, sample.step))]
    pairs = pairs[np.unique(np.linspace(0, len(pairs) - 1, min(PAIRS, len(pairs))).astype(int))]
    if len(pairs) < MIN_PAIRS:
        return None
    earlier = _pictures(pairs, 0)
    aspect = np.divide(*source.upright_shape)
    fit = _fit_lens(pairs, earlier, aspect)
    if not fit:
        return None
    apart = replace(pairs, step=min(round(REFIT_TURN / fit.sharp_turn * pairs.step), int(LATER_S[-1] * pairs.rate_hz)))
    refit = fit.optics.half_fov < REFIT_HALF_FOV and apart.step > pairs.step
    if refit and (better := _fit_lens(apart, earlier, aspect)):
        pairs, fit = apart, better
    optics, turns, reliable = fit
    pairs_hz = pairs.rate_hz / pairs.step
    if optics.half_fov < MIN_HALF_FOV or optics.pitch > MAX_PITCH:
        return None
    response = response_to(pairs[reliable], turns[reliable])
    if fit.sharp_turn * pairs_hz < MIN_TURN_RATE or is_chance(response, len(reliable)):
        return None

    horizon = 0.5 + optics.places(np.eye(3, 1)).imag[0] / aspect / 2
    bottom = bonnet(sample.log_images[0], 1 / (1 - min(horizon, 0.7)))
    car = Vehicle(response.gain * pairs_hz, response.centre, response.lag_s, response.delay_s)
    edges = _edges(earlier)
    gaps = {max(round(seconds * pairs.rate_hz), 1) for seconds in LATER_S}
    floors = [_Floor(pairs, edges, frames, optics, car, aspect, bottom) for frames in gaps]
    speed = _speed(floors)
    guessed = () if speed else ("flow",)
    speed = speed or USUAL_RADIUS * abs(car.lock)
    camera = optics.camera(source.detail_shape, aspect, optics.slip * speed / pairs_hz)
    geometry = rectified(camera, replace(car, lock=car.lock / speed), speed, optics.yaw, optics.roll, bottom)
    return replace(geometry, sureness=response.correlation, guessed=guessed)
