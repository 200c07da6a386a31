"""The geometry of a small car with a wide lens: the lens from how corners move, and then the speed from the floor."""

from dataclasses import replace

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from alvinn.calibration.fit import MIN_PAIRS, is_chance, response_to
from alvinn.calibration.lens import AGREEING, Fit, LensParameters, fit_lens
from alvinn.calibration.pairs import BEFORE_S, Pairs
from alvinn.calibration.rectifying import rectified
from alvinn.calibration.still import bonnet
from alvinn.calibration.tracking import Tracks, look_up, track
from alvinn.data.geometry import Geometry, Vehicle
from alvinn.data.source import DETAIL_SHAPE, Source
from sim.arrays import Array

PAIRS = 240
# A lens of less than NARROW radians to the side shows its width only in a large turn. So it is fitted again, to
# pictures that are up to SWING radians apart in the sharper bends.
NARROW, SWING = 0.95, 0.3
WIDE, TURNING = 0.5, 0.25  # radians to the side, and a second in its sharper bends: with less, a pinhole fits better
STEEPEST = 1.1  # radians of pitch
SPEEDS = np.geomspace(0.7, 40, 36)  # camera heights a second
LATER_S = (0.13, 0.3)  # the floor is carried on to the pictures that are this much later
FLOWING = 0.05  # the least rise in the floor's match
USUAL_RADIUS = 3.5  # camera heights, at full lock; the speed is guessed from it if the floor shows none
_DARK, _FAINT = 20.0, 0.01  # added against noise: before the logarithm, and to the edges' mean square


def _pictures(pairs: Pairs, later: float) -> Array:
    """(pairs, 120, 160, 3): the logarithm of the pictures so many frames after the earlier ones."""
    images = [each.resize(DETAIL_SHAPE[::-1], Image.Resampling.BICUBIC) for each in pairs.images(later)]
    return np.log(np.array(images, np.float32) + np.float32(_DARK))


def _edges(log_images: Array) -> Array:
    """(pairs × 2, 60, 80): in brightness and in yellowness, without what stays put."""
    halved = sum(log_images[:, row::2, column::2] for row in (0, 1) for column in (0, 1))
    planes = np.moveaxis(halved @ np.array([[1, 1], [1, 1], [1, -2]], np.float32), -1, 1)
    planes -= planes.mean(axis=0)
    band = gaussian_filter(planes, (0, 0, 0.7, 0.7)) - gaussian_filter(planes, (0, 0, 2.5, 2.5))
    usual = band[:, :, 30:].std(axis=(0, 2, 3), keepdims=True) + 0.01
    return np.tanh(band / usual).reshape(-1, *band.shape[2:])


class _Floor:
    """How well the floor of each picture matches a later one's, if the car drove at a given speed.

    What the floor mirrors is far off, so it only turns. Whatever turning alone explains is therefore taken out.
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
        self._earlier, self._optics, self._aspect = earlier, optics, aspect
        down, across = np.meshgrid(np.linspace(-0.98, 2 * bottom - 1.04, 30), np.linspace(-0.96, 0.96, 28))
        places = (across + 1j * down * aspect).ravel()
        ahead, right, drop = optics.rays(places)
        self._ground = ((ahead + 1j * right) / drop)[floor := drop > 0.1].astype(np.complex64)
        self._later = self._read(_edges(_pictures(pairs, frames)), np.tile(places[floor], (len(pairs), 1)))

        now, step_s = round(BEFORE_S * pairs.rate_hz), pairs.pace[:, None] / pairs.rate_hz
        turns = car.curvatures(pairs.steering, pairs.rate_hz)[:, now : now + frames] * step_s
        heading = np.cumsum(turns, axis=1)
        self._facing = np.exp(1j * heading[:, -1:])
        self._way = (step_s * np.exp(1j * (heading - turns / 2))).sum(axis=1, keepdims=True)
        self._way += optics.slip * pairs.step / pairs.rate_hz * (self._facing - 1)
        self._turned = self._carried(0)

    def _read(self, edges: Array, places: Array) -> Array:
        across, down = places.real.astype(np.float32), (places.imag / self._aspect).astype(np.float32)
        which = np.arange(len(edges)).reshape(-1, 2, 1)
        row, column = (down[:, None] + 1) * 30 - 0.5, (across[:, None] + 1) * 40 - 0.5
        inside = (np.abs(across) < 1) & (np.abs(down) < 1)
        return np.asarray(look_up(edges, which, row, column) * inside[:, None]).reshape(len(places), -1)

    def _carried(self, speed: float) -> Array:
        points = (self._ground * self._facing + speed * self._way).astype(np.complex64)
        rays = np.array([points.real, points.imag, np.ones_like(points.real)]).reshape(3, -1)
        return self._read(self._earlier, self._optics.places(rays).reshape(points.shape))

    def match(self, speed: float) -> float:
        carried, turned = self._carried(speed), self._turned
        share = (self._later * turned).sum(axis=1, keepdims=True) / ((turned**2).sum(axis=1, keepdims=True) + 1e-6)
        rest = self._later - share * turned
        return float((carried * rest).mean() / np.sqrt(((carried**2).mean() + _FAINT) * ((rest**2).mean() + _FAINT)))


def _speed(floors: list[_Floor]) -> float | None:
    """Mirrored lamps come nearer too, but far more slowly than the floor. So only a rise beyond their match counts."""

    def matches(speeds: Array) -> Array:
        return np.mean([[floor.match(speed) for speed in speeds] for floor in floors], axis=0)

    rises = (rough := matches(SPEEDS)) - np.minimum.accumulate(rough)
    near = SPEEDS[rises.argmax()] * np.geomspace(0.9, 1.1, 7)
    return float(near[matches(near).argmax()]) if rises.max() > FLOWING else None


def _fit_lens(pairs: Pairs, earlier: Array, aspect: float) -> Fit | None:
    """None if too few corners can be followed."""
    (rows, columns), (pair, *ends) = DETAIL_SHAPE, track(earlier[..., 1], _pictures(pairs, pairs.step)[..., 1])
    if len(pair) < AGREEING * MIN_PAIRS:
        return None
    places = ((2 * end.real + 1) / columns - 1 + 1j * ((2 * end.imag + 1) / rows - 1) * aspect for end in ends)
    fit = fit_lens(Tracks(pair, *places), len(pairs))
    return fit if len(fit.sure) >= max(MIN_PAIRS, len(pairs) / 2) else None


def fit_wide(sample: Pairs, source: Source) -> Geometry | None:
    """None unless the video shows such a lens clearly."""
    pairs = sample[np.flatnonzero(sample.ahead >= max(LATER_S[-1] * sample.rate_hz, sample.step))]
    if len(pairs := pairs[np.unique(np.linspace(0, len(pairs) - 1, min(PAIRS, len(pairs))).astype(int))]) < MIN_PAIRS:
        return None
    earlier, aspect = _pictures(pairs, 0), np.divide(*source.upright_shape)
    fit = _fit_lens(pairs, earlier, aspect)
    if not fit:
        return None
    apart = replace(pairs, step=min(round(SWING / fit.swing * pairs.step), int(LATER_S[-1] * pairs.rate_hz)))
    if fit.optics.half_fov < NARROW and apart.step > pairs.step and (better := _fit_lens(apart, earlier, aspect)):
        pairs, fit = apart, better
    optics, turns, sure, pairs_hz = fit.optics, fit.turns, fit.sure, pairs.rate_hz / pairs.step
    if optics.half_fov < WIDE or optics.pitch > STEEPEST:
        return None
    response = response_to(pairs[sure], turns[sure])
    if fit.swing * pairs_hz < TURNING or is_chance(response, len(sure)):
        return None

    horizon = 0.5 + optics.places(np.eye(3, 1)).imag[0] / aspect / 2
    bottom = bonnet(sample.log_images[0], 1 / (1 - min(horizon, 0.7)))
    car = Vehicle(response.gain * pairs_hz, response.centre, response.lag_s, response.delay_s)
    edges, gaps = _edges(earlier), {max(round(seconds * pairs.rate_hz), 1) for seconds in LATER_S}
    floors = [_Floor(pairs, edges, frames, optics, car, aspect, bottom) for frames in gaps]
    speed = _speed(floors)
    guessed, speed = ("flow",) * (not speed), speed or USUAL_RADIUS * abs(car.lock)
    camera = optics.camera(source.detail_shape, aspect, optics.slip * speed / pairs_hz)
    geometry = rectified(camera, replace(car, lock=car.lock / speed), speed, optics.yaw, optics.roll, bottom)
    return replace(geometry, sureness=response.correlation, guessed=guessed)
