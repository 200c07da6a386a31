"""Decides which part of a road's texture is shown at each place along a track.

Painting every kilometre afresh would take longer than driving it. So a track reads one strip of texture back and forth.
The reading starts at a random place and turns at random places, so the road has no seams and no period. Shade and
repairs are read separately from the ground, and drift sideways, so that none of them appears twice in the same place on
the road.
"""

from typing import NamedTuple

import numpy as np

from sim.arrays import Array
from sim.render.paint import DRIFT_M, HALF_WIDTH_M, PERIOD_M, dash_repeat
from sim.scene import Scene, Use
from sim.track import SAMPLE_M

LEGS_M = ((60, 260), (25, 120))  # the range of lengths of a forward leg, and of a backward leg
DRIFT_EVERY_M = 90.0


class Reading(NamedTuple):
    """A map from road positions to places in a texture, with a scale and an offset for each sample of the roadmap.

    Both arrays are complex64. The real part acts along the road, and the imaginary part acts across the road.
    """

    scale: Array  # 1 or −1 along the road; across, the factor that fits the texture to a track with its own widths
    offset: Array

    def at(self, road: Array, sample: Array) -> Array:
        """The places in the texture for these road positions. `sample` gives a sample near each position."""
        place: Array = self.scale.take(sample)
        parts = place.view(np.float32)
        parts *= road.view(np.float32)
        place += self.offset.take(sample)
        return place


def _walk(turn_spacings: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A random walk back and forth along the texture. Returns the direction and the offset at each sample.

    The walk turns only in the middle of a dash or of a gap, so that dashes keep their spacing. `turn_spacings` is the
    distance between those turning places, in metres, at each sample.
    """
    along = np.arange(len(turn_spacings)) * SAMPLE_M
    sign, offset = np.empty((2, len(turn_spacings)))
    start = 0.0  # where this leg starts on the track
    place = rng.uniform(5, 6) * PERIOD_M  # where this leg starts in the texture
    back = int(rng.integers(2))
    while start <= along[-1]:
        way = -1 if back else 1
        length = rng.uniform(*LEGS_M[back])
        spacing = turn_spacings[min(int((start + length) / SAMPLE_M), len(turn_spacings) - 1)]
        end = round((place + way * length) / spacing) * spacing
        sign[along >= start] = way
        offset[along >= start] = place - way * start
        start += max(abs(end - place), SAMPLE_M)
        place = end
        back = 1 - back
    return sign, offset


def readings(scene: Scene) -> list[Reading]:
    """Two readings: one for the ground, and one for the shade and repairs that lie on the ground."""
    dashed = [[dash_repeat(stripe) for stripe in road.stripes if stripe.dash_m] for road in scene.roads]
    turn_spacings = np.array([max(repeats, default=2) / 2 for repeats in dashed])
    walks = []
    for track, rng in zip(scene.roadmap.tracks, scene.generators(Use.TEXTURE), strict=True):
        ground = _walk(turn_spacings[track.kind], rng)
        sign, offset = _walk(turn_spacings[track.kind], rng)
        at = np.arange(len(sign)) * SAMPLE_M / DRIFT_EVERY_M
        knots = rng.uniform(-DRIFT_M, DRIFT_M, int(at[-1]) + 2)
        walks.append((*ground, sign, offset + 1j * np.interp(at, np.arange(len(knots)), knots)))
    signs, offsets, shade_signs, shade_offsets = map(np.concatenate, zip(*walks, strict=True))
    squeeze, aside = np.ones(1), 0
    if (half_width := scene.roadmap.half_width) is not None:  # across is measured from the strip's left side
        left, right = scene.road_edges
        squeeze = ((right - left) / (2 * half_width)).astype(np.float32)
        aside = 1j * ((left + right) / 2 + HALF_WIDTH_M * (1 - squeeze))
    return [
        Reading((sign + 1j * squeeze).astype(np.complex64), (offset + aside).astype(np.complex64))
        for sign, offset in ((signs, offsets), (shade_signs, shade_offsets))
    ]
