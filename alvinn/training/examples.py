"""Turns labelled frames into the examples that a network learns from: inputs x and targets y."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alvinn.model.filters import halved
from alvinn.model.hills import Heads, PaceCode, SteeringCode
from alvinn.model.retina import Retina, as_planes, first_channel
from alvinn.training.augmentation.clutter import add_clutter
from alvinn.training.augmentation.decoys import draw_decoys
from alvinn.training.augmentation.views import views_for, warped
from alvinn.training.labels.steering import Labeller
from alvinn.training.settings import Settings
from sim.arrays import Array

DECOYS_PER_VIEW = 0.25  # enough to teach "not my road", and few enough to leave the hidden units to the road
CORNER_SHARE = 0.9  # the share of flat-out frames that are warped into a corner; the rest get an ordinary view
CORNER_GROUP = 4  # frames that share one corner, which saves time


class Batch(NamedTuple):
    x: Array  # (n, inputs) retinas
    y: Array  # (n, outputs) targets
    steering: Array  # (n,); NaN for a decoy


def targets(code: SteeringCode, pace: PaceCode | None, steering: Array, paces: Array, retinas: Array | None) -> Array:
    """Return the targets y: the steering hill, any pace hill, and any reconstruction.

    The reconstruction's target is the retina's first channel at half the size, rescaled from −1..1 to 0..1.
    """
    hills = [code.encode(steering), *([pace.encode(paces)] if pace else [])]
    return np.hstack(hills if retinas is None else [*hills, 0.5 + 0.5 * halved(first_channel(retinas))])


class Examples:
    """Makes every training example, with whichever of views, decoys and clutter `Settings` has turned on."""

    def __init__(self, labeller: Labeller, retina: Retina, settings: Settings, rng: np.random.Generator) -> None:
        self.labeller, self.retina, self.settings, self.rng = labeller, retina, settings, rng
        self._ground = labeller.geometry.roi_ground
        self._reconstructed = replace(retina, others=()) if retina.others else retina
        self.code = SteeringCode(settings.outputs, "peak", labeller.span)
        self.pace = labeller.profile.code if labeller.profile and settings.paced else None
        # ROI frames to use as decoys; see `misplaced` in decoys.py. Without them, frames are turned upside down.
        self.misplaced: Array | None = None
        self.heads = Heads.of(self.code, self.pace, settings.reconstructs)

    def views(self, frames: Array, labels: Array) -> tuple[Array, Array]:
        """Return a random view of each frame, as (n, 3, 960) planes, and the labels of those views."""
        if not self.settings.views:
            return as_planes(frames), labels
        labeller = self.labeller
        views = views_for(self._ground, labeller.bend, labeller.near_share, labeller.chooses_speed)
        if (cornered := labeller.flat_out(labels)).any():
            cornered &= self.rng.random(len(frames)) < CORNER_SHARE
        planes, chosen = warped(frames, views.warps, self.rng)
        viewed = labeller.in_view(labels, *views.moves[chosen].T)
        if cornered.any():
            planes[cornered], chosen = warped(frames[cornered], labeller.corners.warps, self.rng, CORNER_GROUP)
            viewed[cornered] = labeller.in_corner(labels[cornered], chosen)
        return planes, viewed

    def clutter(self, planes: Array) -> None:
        """Paint clutter over the planes, in place.

        Clutter teaches a network not to trust the far road. But only the far road shows how fast to go, so a network
        that chooses its speed gets mild clutter, with no other roads.
        """
        if self.settings.clutter:
            needs_far_road = self.labeller.chooses_speed
            add_clutter(planes, self._ground, self.rng, needs_far_road, other_roads=not needs_far_road)

    def make(self, frames: Array, labels: Array) -> Batch:
        """Make a batch: a fresh view of each frame, then some decoys. The reconstruction's target has no clutter."""
        settings, retina = self.settings, self.retina
        n = len(frames)
        planes, labels = self.views(frames, labels)
        steering = self.labeller.steering(labels["lookahead"])
        clean = self._reconstructed.inputs(retina.log_images(planes)) if settings.reconstructs else None
        y = targets(self.code, self.pace, steering, labels["pace"], clean)
        decoy_count = round(n * DECOYS_PER_VIEW) if settings.decoys and settings.reconstructs else 0
        if decoy_count:
            own = frames[:, ::-1] if self.misplaced is None else self.misplaced
            planes = np.concatenate([planes, draw_decoys(self._ground, own, decoy_count, self.rng)])
            y = np.concatenate([y, np.zeros((decoy_count, self.heads.size), np.float32)])
            y[n:, self.heads.picture] = 0.5  # a decoy's target is no hill and a flat picture
        self.clutter(planes)
        x = retina.inputs(retina.log_images(planes))
        return Batch(x, y, np.concatenate([steering, np.full(decoy_count, np.nan)]))
