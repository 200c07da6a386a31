"""Draws the markers of a race track, which a person sees and the car's camera does not.

They are the start line, posts, boards outside the bends, arrows that show when to brake, and the ghost car.
"""

from typing import NamedTuple

import numpy as np
import pygame

from sim.arrays import Array
from sim.camera import Camera
from sim.scene import Pose
from sim.toml_file import Colour
from sim.world import World

SIGHT_M = 150.0  # how far ahead the markers are drawn
ARROW_M, POST_M = 7.5, 10.0  # the spacing of arrows and posts, which are fixed to the road so that they rush by
BEND = 1 / 110  # a bend gets boards if its curvature is above this
EASE, BRAKE, WHITE, DARK = (240, 228, 66), (226, 64, 40), (240, 240, 236), (20, 24, 32)
GHOST = (150, 214, 255)
_NEAREST_M = 2.0
_ARROW = np.array([1.3, -0.5 + 0.5j, -1.3 + 0.5j, 0.2, -1.3 - 0.5j, -0.5 - 0.5j])
# Upright shapes, as metres to the right + 1j × metres up.
_POST = np.array([-0.07, 0.07, 0.07 + 1j, -0.07 + 1j])
_BOARD = np.array([-0.9 + 0.7j, 0.9 + 0.7j, 0.9 + 2.2j, -0.9 + 2.2j])
_POINTER = np.array([-0.6 + 0.85j, -0.05 + 0.85j, 0.6 + 1.45j, -0.05 + 2.05j, -0.6 + 2.05j, 0.05 + 1.45j])
_HALF_CAR = np.array([0.15j, 0.55 + 0.15j, 0.55, 0.95, 0.95 + 0.6j, 0.45 + 0.6j, 0.3 + 0.85j, 0.8 + 0.85j, 0.8 + 1.05j])
_CAR = np.concatenate([_HALF_CAR, -np.conj(_HALF_CAR[::-1])])


class _Shapes(NamedTuple):
    road: Array  # (shapes, corners) road positions
    above_m: Array | float
    colours: list[Colour]


class Trackside:
    def __init__(self, world: World, eye: Camera) -> None:
        self._world = world
        self._roadmap = world.roadmap
        self._eye = eye

    def _marks(self, along: float, apart_m: float, range_m: float) -> tuple[Array, Array]:
        """The distances along the road of evenly spaced marks ahead of the car, from far to near, and their samples."""
        length = float(self._roadmap.length[0])
        apart_m = length / round(length / apart_m)
        at = np.arange(np.floor((along + range_m) / apart_m), along / apart_m, -1) * apart_m
        return at, self._roadmap.sample(at, np.array(0))

    def _arrows(self, along: float, mark: Colour) -> _Shapes:
        """Arrows on the road. An arrow turns yellow and then red as the car exceeds the sensible speed at its place."""
        at, sample = self._marks(along, ARROW_M, 0.6 * SIGHT_M)
        ratios = self._world.cars.speed[0] / self._world.sensible_speeds[sample] if self._world.car.pedals else at * 0
        colours = [BRAKE if ratio > 1.2 else EASE if ratio > 1.05 else mark for ratio in ratios]
        return _Shapes(at[:, None] + _ARROW, 0.0, colours)

    def _line(self, along: float) -> _Shapes:
        """The squares of the chequered start line, if the line is near enough to see."""
        track = self._roadmap.tracks[0]
        line = np.ceil((along - 1e-6) / track.length) * track.length
        left, right = self._world.scene.edges[:, self._roadmap.sample(np.array(line), np.array(0))]
        row, column = np.indices((3, 12 if line - along < SIGHT_M else 0)).reshape(2, -1)
        corners = np.array([0, 1, 1 + 1j, 1j]) + (row + 1j * column)[:, None]
        road = line + corners.real + 1j * (left + corners.imag * (right - left) / 12)
        return _Shapes(road, 0.0, [WHITE if odd else DARK for odd in (row + column) % 2])

    def _upright(self, along: float) -> list[_Shapes]:
        """Posts along both edges, and boards with pointers on the outside of each bend."""
        at, sample = self._marks(along, POST_M, SIGHT_M)
        edges = self._world.scene.edges[:, sample] + [[-1.5], [1.5]]
        curvature = self._roadmap.curvature[sample]
        posts = (at + 1j * edges).T.ravel()
        bent = np.abs(curvature) > BEND
        side = np.sign(curvature[bent])[:, None]
        boards = (at + 1j * np.where(curvature > 0, *edges))[bent]
        return [
            _Shapes(posts[:, None] + 1j * _POST.real, _POST.imag, [WHITE] * len(posts)),
            _Shapes(boards[:, None] + 1j * _BOARD.real, _BOARD.imag, [BRAKE] * len(boards)),
            _Shapes(boards[:, None] + 1j * _POINTER.real * side, _POINTER.imag, [WHITE] * len(boards)),
        ]

    def _outlines(self, shapes: _Shapes, pose: Pose, scale: float) -> list[tuple[float, Colour, list[list[float]]]]:
        """The distance along the road, the colour and the screen corners of each shape that is in view."""
        ahead = (self._roadmap.to_world(shapes.road, np.array(0)) - pose.position[0]) * np.exp(-1j * pose.heading[0])
        corners = (np.stack(self._eye.to_pixel(ahead, shapes.above_m)[::-1], axis=-1) + 0.5) * scale
        seen = np.flatnonzero((ahead.real > np.maximum(_NEAREST_M, np.abs(ahead.imag) / 2)).all(axis=1))
        return [(float(shapes.road[i, 0].real), shapes.colours[i], corners[i].tolist()) for i in seen]

    def draw(self, target: pygame.Surface, pose: Pose, mark: Colour, ghost: complex | None) -> None:
        along = float(pose.along[0])
        scale = target.get_width() / self._eye.columns
        flat = [
            each
            for shapes in (self._line(along), self._arrows(along, mark))
            for each in self._outlines(shapes, pose, scale)
        ]
        upright = [each for shapes in self._upright(along) for each in self._outlines(shapes, pose, scale)]
        for _, colour, outline in flat + sorted(upright, key=lambda each: -each[0]):
            pygame.draw.polygon(target, colour, outline)
        if ghost is not None:
            ghost_car = _Shapes(ghost + 1j * _CAR.real[None], _CAR.imag, [GHOST])
            for _, colour, outline in self._outlines(ghost_car, pose, scale):
                corner, size = np.min(outline, axis=0), np.ptp(outline, axis=0) + 2
                veil = pygame.Surface(size.tolist(), pygame.SRCALPHA)
                pygame.draw.polygon(veil, (*colour, 150), (outline - corner).tolist())
                target.blit(veil, corner.tolist())
                pygame.draw.aalines(target, WHITE, True, outline)
