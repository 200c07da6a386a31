"""Choices that depend on the recording: the retina, and how views are made."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import eigh

from alvinn.learn.clutter import add_clutter
from alvinn.learn.decoys import decoys
from alvinn.learn.labels import as_steering
from alvinn.learn.views import headlit, shifted_images, views_for
from alvinn.pilot.retina import COLUMNS, Retina, as_planes, centring
from sim.arrays import Array
from sim.camera import Camera

_GROUND = slice(6 * COLUMNS, None)


@dataclass(frozen=True)
class Recipe:
    retina: Retina = field(default_factory=Retina)
    camera: Camera | None = None
    mirror: bool = False  # these two are for a camera of unknown geometry
    slide_gain: float = 0.0

    def views(self, frames: Array, labels: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """A random view of each frame, as planes, and its steering."""
        if self.camera:
            return views_for(self.camera)(frames, labels, rng)
        return shifted_images(frames, as_steering(labels), self.mirror, self.slide_gain, rng)


def recipe_with_geometry(frames: Array, camera: Camera, rng: np.random.Generator, count: int = 384) -> Recipe:
    """Mix the colours so that the road stands out most from everything else: Fisher's discriminant.

    The road is what stays put from frame to frame. Tarmac in a lawn is best told by hue, which shadows
    hardly change; ruts in snow only by brightness.
    """
    sample = frames[rng.integers(len(frames), size=count)]
    daylit = ~headlit(sample)
    planes = as_planes(sample[daylit] if daylit.mean() > 0.2 else sample)

    def edges() -> Array:
        rows = Retina().light(planes[:, :, _GROUND]).reshape(-1, COLUMNS)
        return np.asarray((rows @ centring(COLUMNS, 4.0)).reshape(len(planes), 3, -1))

    road = edges().mean(axis=0)
    add_clutter(planes, decoys(camera), rng)
    rest = edges() - road
    mix = eigh(road @ road.T, (rest @ rest.transpose(0, 2, 1)).mean(axis=0))[1][:, -1]
    mix /= np.copysign(np.abs(mix).sum(), mix.sum())
    # A mix that sums to 0 is pure hue: light cancels, noise is the enemy, and a wide surround keeps most signal.
    # One that sums to 1 is pure brightness, and needs a narrow surround to be rid of shadows and headlights.
    return Recipe(Retina(tuple(mix), surround=float(np.interp(mix.sum(), [0, 0.7], SUR))), camera)


SUR = [5, 1.7]
