"""Which part of a road's texture lies where along a track.

Painting every kilometre afresh would take longer than driving it. So a track reads its strip of texture back and forth,
from a random place and turning at random places, which leaves no seam and no period. Shade and repairs are read
apart from the ground, and drift across it, so that none lies twice in the same place on the road.
"""

import numpy as np

from sim.arrays import Array
from sim.render.paint import DRIFT_M, HALF_WIDTH_M, PERIOD_M, dash_repeat
from sim.scene import Scene, Use
from sim.track import SAMPLE_M

LEGS_M = ((60, 260), (25, 120))  # forward and back
DRIFT_EVERY_M = 90.0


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


def readings(scene: Scene) -> tuple[Array, Array]:
    """From the world to the strip near each sample: for the ground, and for what lies on it.

    Each is complex64 (samples, 3). With a row's p, q and r, the world position w lies (w p + r).real along the strip
    and (w q + r).imag from its left side.
    """
    roadmap = scene.roadmap
    dashed = [[dash_repeat(stripe) for stripe in road.stripes if stripe.dash_m] for road in scene.roads]
    beats, walks = np.array([max(repeats, default=2) / 2 for repeats in dashed]), []
    for track, rng in zip(roadmap.tracks, scene.generators(Use.TEXTURE), strict=True):
        ground, (sign, offset) = _walk(beats[track.kind], rng), _walk(beats[track.kind], rng)
        at = np.arange(len(sign)) * SAMPLE_M / DRIFT_EVERY_M
        knots = rng.uniform(-DRIFT_M, DRIFT_M, int(at[-1]) + 2)
        walks.append((*ground, sign, offset + 1j * np.interp(at, np.arange(len(knots)), knots)))
    signs, offsets, shade_signs, shade_offsets = map(np.concatenate, zip(*walks, strict=True))
    squeeze, middle = 1.0, HALF_WIDTH_M
    if roadmap.half_width is not None:  # the road type is stretched to the track's own widths
        left, right = scene.road_edges
        squeeze, middle = (right - left) / (2 * roadmap.half_width), middle + (left + right) / 2

    def reading(sign: Array, offset: Array) -> Array:
        shift = roadmap.shift.real * sign + 1j * (roadmap.shift.imag * squeeze + middle) + offset
        return np.stack([roadmap.turn * sign, roadmap.turn * squeeze, shift], axis=1, dtype=np.complex64)

    return reading(signs, offsets), reading(shade_signs, shade_offsets)
