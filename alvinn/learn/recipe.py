"""Choices that depend on the recording: the retina, and how views are made."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import eigh, inv

from alvinn.learn.clutter import add_clutter
from alvinn.learn.labels import as_steering
from alvinn.learn.views import headlit, shifted_images, views_for
from alvinn.pilot.retina import COLUMNS, GREY, SMALL_SHAPE, Retina, as_planes, centring, shrink
from sim.arrays import Array, dot
from sim.camera import Camera

_CANDIDATES = ((GREY, 16.0), (GREY, 4.0), ((0, 0, 1), 16.0), ((0.5, 0, -0.5), 16.0), ((-0.25, 0.5, -0.25), 16.0))
_FINE, _BROAD = 1.2, 4.0  # columns
_STEADY_LIGHT = 0.1  # the spread of a lesson's brightness, as a share of its mean
_SMOOTHINGS = (1.0, 0.6, 0.2)
_HANDICAPS = (1.0, 1.02, 1.05)  # a network is quicker than its stand-in to learn noise by heart
_FOLDS = 6
_RIDGE = 0.3
_WIDTH = 0.5
_GROUND = slice(6 * COLUMNS, None)


@dataclass(frozen=True)
class Recipe:
    retina: Retina = field(default_factory=Retina)
    camera: Camera | None = None

    def views(self, frames: Array, labels: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """A random view of each frame, as planes, and its steering."""
        if self.camera:
            return views_for(self.camera)(frames, labels, rng)
        return shifted_images(frames, as_steering(labels), rng)


def recipe_with_geometry(frames: Array, camera: Camera, rng: np.random.Generator, count: int = 384) -> Recipe:
    """Mix the colours so that the road stands out most from everything else: Fisher's discriminant.

    The road is what stays put from frame to frame. Tarmac in a lawn is best told by hue, which shadows
    hardly change; ruts in snow only by brightness.
    """
    sample = frames[rng.integers(len(frames), size=count)]
    # Fine features, such as ruts, place the road best. Where the lesson shows that the light changes, broad
    # ones, such as its edges, are lost less often.
    brightness = sample.mean(axis=(1, 2, 3))
    detail = _FINE if brightness.std() <= _STEADY_LIGHT * brightness.mean() else _BROAD
    daylit = ~headlit(sample)
    planes = as_planes(sample[daylit] if daylit.mean() > 0.2 else sample)

    def edges() -> Array:
        rows = Retina().light(planes[:, :, _GROUND]).reshape(-1, COLUMNS)
        return np.asarray((rows @ centring(COLUMNS, detail)).reshape(len(planes), 3, -1))

    road = edges().mean(axis=0)
    add_clutter(planes, camera, rng)
    rest = edges() - road
    mix = eigh(road @ road.T, (rest @ rest.transpose(0, 2, 1)).mean(axis=0))[1][:, -1]
    mix /= np.copysign(np.abs(mix).sum(), mix.sum())
    # A mix that sums to 0 is pure hue: light cancels, noise is the enemy, and a wide surround keeps most signal.
    # One that sums to 1 is pure brightness, and needs a narrow surround to be rid of shadows and headlights.
    return Recipe(Retina(tuple(mix), surround=float(np.interp(mix.sum(), [0, 0.7], [5, 1.7]))), camera)


def _validated(small: Array, labels: Array) -> Array:
    """Each block of time's (frames, kinds) labels, by kernel ridge regression on the others and their mirror images."""
    n = len(small)
    x = np.concatenate([small, small.reshape(n, *SMALL_SHAPE)[:, :, ::-1].reshape(n, -1)])
    lengths = dot(x, x)
    apart = lengths + lengths[:, None] - 2 * x @ x.T
    kernel = np.exp(-apart / (_WIDTH * apart.mean() + 1e-9))
    inverse = inv(kernel + np.float32(_RIDGE) * np.eye(2 * n, dtype=np.float32))
    weights, predicted = inverse @ np.concatenate([labels, -labels]), labels.copy()
    for rows in np.array_split(np.arange(n), _FOLDS):
        both = np.concatenate([rows, rows + n])
        # The residuals with a block left out follow from the inverse, with no need to fit again.
        predicted[rows] -= np.linalg.solve(inverse[np.ix_(both, both)], weights[both])[: len(rows)]
    return predicted


def recipe_by_validation(frames: Array, wheel: Array, smoothed: Array) -> tuple[Recipe, float]:
    """Without geometry, try several retinas and smoothings. A kernel regression is a cheap stand-in for the network.

    Also returns how far to move the labels from `wheel` toward `smoothed`: all the way for tapped keys, but hardly
    at all for exact steering through quick corners.
    """
    retinas = [Retina(mix, surround, row_share=0.4) for mix, surround in _CANDIDATES]
    planes, labels = as_planes(frames), wheel[:, None] + np.outer(smoothed - wheel, _SMOOTHINGS)
    predicted = np.array([_validated(shrink(retina.see(planes)), labels) for retina in retinas])
    errors = np.square(predicted - wheel[:, None]).sum(axis=1) * _HANDICAPS
    retina, smoothing = np.unravel_index(errors.argmin(), errors.shape)
    return Recipe(retinas[retina]), _SMOOTHINGS[smoothing]
