"""Which part of a road's texture lies where along a track.

Painting every kilometre afresh would take longer than driving it. So a track reads its strip of texture back and forth,
from a random place and turning at random places, which leaves no seam and no period. Shade and repairs are read
apart from the ground, and drift across it, so that none lies twice in the same place on the road.
"""

from typing import NamedTuple

import numpy as np

from sim.arrays import Array
from sim.render.paint import DRIFT_M, HALF_WIDTH_M, PERIOD_M, dash_repeat
from sim.scene import Scene, Use
from sim.track import SAMPLE_M

LEGS_M = ((60, 260), (25, 120))  # forward and back
DRIFT_EVERY_M = 90.0


class Reading(NamedTuple):
    """For each sample of the roadmap. Both are complex64: along the road, and across it."""

    scale: Array  # 1 or −1 along; across, the squeeze of a track with widths of its own
    offset: Array

    def at(self, road: Array, sample: Array) -> Array:
        """Places in the texture, for road positions near these samples."""
        place: Array = self.scale.take(sample)
        parts = place.view(np.float32)
        parts *= road.view(np.float32)
        place += self.offset.take(sample)
        return place


def _walk(beats: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """It turns only on a beat, the middle of a dash or of a gap, so that dashes keep their spacing."""
    along = np.arange(len(beats)) * SAMPLE_M
    sign, offset = np.empty((2, len(beats)))
    start, place, back = 0.0, rng.uniform(5, 6) * PERIOD_M, int(rng.integers(2))
    while start <= along[-1]:
        way, length = 1 - 2 * back, rng.uniform(*LEGS_M[back])
        beat = beats[min(int((start + length) / SAMPLE_M), len(beats) - 1)]
        end = round((place + way * length) / beat) * beat
        sign[along >= start], offset[along >= start] = way, place - way * start
        start, place, back = start + max(abs(end - place), SAMPLE_M), end, 1 - back
    return sign, offset


def readings(scene: Scene) -> list[Reading]:
    """Of the ground, and of what lies on it."""
    dashed = [[dash_repeat(stripe) for stripe in road.stripes if stripe.dash_m] for road in scene.roads]
    beats, walks = np.array([max(repeats, default=2) / 2 for repeats in dashed]), []
    for track, rng in zip(scene.roadmap.tracks, scene.generators(Use.TEXTURE), strict=True):
        ground, (sign, offset) = _walk(beats[track.kind], rng), _walk(beats[track.kind], rng)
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
