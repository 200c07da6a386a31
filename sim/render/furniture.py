"""Generates a room from a seed: where its walls and furniture stand, and the textures of all its surfaces.

Lengths are in the simulator's metres, in which a room is ten times its true size.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from sim.arrays import Array
from sim.render.paint import noise
from sim.road import Road
from sim.track import Track

CEILING_M = 27.0
SIDE = 512  # the texels along a side of each texture; the textures are tiled
WALL_TEXEL_M, CEILING_TEXEL_M, FLOOR_TEXEL_M = 0.25, 0.3, 0.08
LAMP = 3500.0  # far brighter than white (255), so that even a faint reflection of a lamp is white
_PIECES = 22  # the most pieces of furniture in a room


class Walls(NamedTuple):
    """Upright faces, each from `start` to `end` on the ground. The first four are the walls of the room."""

    start: Array
    end: Array
    height: Array
    column: Array  # the column of the texture at which each face begins


def furnish(track: Track, rng: np.random.Generator) -> Walls:
    """Put four walls around the track, and furniture at random places. Some furniture stands right beside the lane."""
    assert track.half_width is not None
    points = track.position[::2]
    clear_m = track.half_width.max()
    low = complex(points.real.min(), points.imag.min()) - (clear_m + rng.uniform(2, 18, 2)) @ [1, 1j]
    high = complex(points.real.max(), points.imag.max()) + (clear_m + rng.uniform(2, 18, 2)) @ [1, 1j]
    boxes = [np.array([low, complex(high.real, low.imag), high, complex(low.real, high.imag)])]
    heights = [CEILING_M]
    for _ in range(10 * _PIECES):
        centre = complex(rng.uniform(low.real, high.real), rng.uniform(low.imag, high.imag))
        half = rng.uniform(0.2, 0.6, 2) if rng.random() < 0.3 else rng.uniform(1.5, 6, 2)  # a leg, or a cupboard
        if len(boxes) <= _PIECES and np.abs(points - centre).min() > clear_m + 1 + np.hypot(*half):
            corners = np.array([-1, 1, 1, -1]) * half[0] + 1j * np.array([-1, -1, 1, 1]) * half[1]
            boxes.append(centre + corners * np.exp(1j * rng.uniform(0, np.pi)))
            heights.append(rng.uniform(2, 12))
    start = np.array(boxes)
    columns = np.repeat(rng.integers(SIDE, size=len(boxes)), 4)
    return Walls(start.ravel(), np.roll(start, -1, axis=1).ravel(), np.repeat(heights, 4), columns)


def _patchwork(rng: np.random.Generator, ground: float, patches: int, windows: int) -> Array:
    """A texture of rectangles that stand for doors, posters, shelves and windows. Rows go up from the floor."""
    picture = np.ones((SIDE, SIDE, 3), np.float32) * (ground * rng.uniform(0.92, 1.05, 3)).astype(np.float32)
    picture[:3] *= rng.uniform(0.3, 1)  # the skirting board
    for patch in range(patches + windows):
        row, column = rng.integers(70) * (rng.random() < 0.6), rng.integers(SIDE)
        rows, columns = np.exp(rng.uniform(0.7, 3.8, 2)).astype(int)
        shade = 220 * rng.random() ** 2 * np.exp(rng.normal(0, rng.choice([0.04, 0.04, 0.04, 0.4]), 3)) + 12
        if patch >= patches:
            row = 30 + row // 2
            shade = np.array([0.16, 0.18, 0.2]) * LAMP
        picture[row : row + rows, column : column + columns] = shade
    return picture


def _ceiling(rng: np.random.Generator) -> Array:
    picture = np.full((SIDE, SIDE, 3), rng.uniform(60, 190), np.float32)
    apart = SIDE // rng.integers(4, 8)
    rows, columns = rng.integers((5, 8), (14, 40))
    for row, column in np.ndindex(SIDE // apart, SIDE // apart):
        if rng.random() < 0.85:
            picture[row * apart :][:rows, column * apart :][:, :columns] = LAMP
    return picture


def paint_above(rng: np.random.Generator, blur: float) -> Array:
    """The textures of everything above the floor, as (3, 2, 3, SIDE, SIDE).

    The first axis is the colour channel. The second is sharp, or blurred as the floor reflects it. The third is walls,
    furniture or ceiling.
    """
    walls = _patchwork(rng, rng.uniform(130, 215), 150, 5)
    furniture = _patchwork(rng, rng.uniform(20, 90), 400, 0)
    sharp = np.array([walls, furniture, _ceiling(rng)]).transpose(3, 0, 1, 2)
    return np.stack([gaussian_filter(sharp, (0, 0, each, each), mode="wrap") for each in (0.7, blur)], axis=1)


def paint_floor(road: Road, rng: np.random.Generator) -> Array:
    """The floor's brightness, near 1, as (SIDE, SIDE).

    The pattern is fixed to the room, so it gives no information about the track.
    """
    assert road.room
    shape = (SIDE, SIDE)
    row, column = np.indices(shape)
    grain = noise(rng, shape, (8, 8, 0.8), (40, 40, 0.6), (160, 160, 0.6))
    joints = np.zeros(shape, bool)
    if road.room.floor == "boards":
        plank = (row + 37 * (column // 16)) % SIDE // 128, column // 16
        grain = noise(rng, shape, (12, 200, 1.0)) * 0.7 + rng.normal(0, 1, (4, 32))[plank]
        joints = column % 16 == 0
    elif road.room.floor == "tiles":
        grain = grain / 2 + rng.normal(0, 0.6, (8, 8))[row // 64, column // 64]
        joints = (row % 64 < 2) | (column % 64 < 2)
    return np.asarray((1 + road.ground.roughness * grain) * np.where(joints, 0.7, 1), np.float32)
