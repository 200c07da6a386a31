"""The driver's view in the window. The camera's renderer draws this view too, but with many more pixels."""

import math

import numpy as np
import pygame

from sim.camera import Camera
from sim.render import renderer_for
from sim.scene import Pose
from sim.toml_file import Colour
from sim.window.trackside import Trackside
from sim.world import World

_COLUMNS, _ROWS = 608, 342


def _eye(height_m: float, pitch: float, fov: float, rows: int = _ROWS, columns: int = _COLUMNS) -> Camera:
    """A camera with square pixels and a horizontal field of view of `fov` radians."""
    return Camera(rows, columns, height_m, pitch, fov, 2 * math.atan(math.tan(fov / 2) * rows / columns))


EYE = _eye(1.55, 0.085, 1.25)
# The racing view is high, to show a bend from far off. It is also wide, for hairpins and for a sense of speed.
RACING_EYE = _eye(2.8, 0.13, 1.5)
# The view of a room is wide, for tight bends. It has fewer pixels, because a room is slow to draw.
ROOM_EYE = _eye(2.6, 0.24, 1.85, 171, 304)
_MARKS_M = np.array([5.2, 6.8, 9.0])
_CHEVRON = np.array([0.3, -0.2 + 0.24j, -0.42 + 0.24j, 0.02, -0.42 - 0.24j, -0.2 - 0.24j])
_BONNET = [(0.5 + 0.44 * t, 0.925 + 0.085 * t**4) for t in np.linspace(-1, 1, 25)]


def between(before: Pose, after: Pose, share: float) -> Pose:
    """The pose part of the way through a step, so that motion is smooth between camera ticks."""
    position = before.position + (after.position - before.position) * share
    turned = (after.heading - before.heading + np.pi) % (2 * np.pi) - np.pi
    along = before.along + np.abs(position - before.position)
    return Pose(position, before.heading + turned * share, along, before.time + (after.time - before.time) * share)


class DriverView:
    def __init__(self, world: World) -> None:
        self.scene, car = world.scene, world.car
        self._eye = eye = ROOM_EYE if car.small else RACING_EYE if car.pedals else EYE
        self._renderer = renderer_for(self.scene, eye)
        self._trackside = Trackside(world, eye) if (car.pedals or self.scene.track) and not car.small else None

    def draw(self, target: pygame.Surface, pose: Pose, mark: Colour, ghost: complex | None = None) -> None:
        """Fill `target` with the view. Chevrons mark the lane's centre, and a line on the bonnet marks the car's."""
        width, height = target.get_size()
        picture = pygame.image.frombuffer(self._renderer.draw(pose)[0].data, (self._eye.columns, self._eye.rows), "RGB")
        staged = pygame.Surface(picture.get_size(), 0, target)
        staged.blit(picture)
        pygame.transform.smoothscale(staged, (width, height), target)

        if self._trackside:
            self._trackside.draw(target, pose, mark, ghost)
        else:
            self._chevrons(target, pose, mark)

        bonnet = [(x * width, y * height) for x, y in _BONNET]
        pygame.draw.polygon(target, (34, 44, 62), bonnet)
        pygame.draw.aalines(target, (92, 108, 134), False, bonnet)
        pygame.draw.line(
            target, (236, 240, 246), (width / 2, 0.927 * height), (width / 2, height), max(2, width // 300)
        )

    def _chevrons(self, target: pygame.Surface, pose: Pose, mark: Colour) -> None:
        width, height = target.get_size()
        road = pose.along[0] + _MARKS_M[:, None] + _CHEVRON
        ahead = (self.scene.roadmap.to_world(road, np.array(0)) - pose.position[0]) * np.exp(-1j * pose.heading[0])
        rows, columns = self._eye.to_pixel(ahead)
        across, down = width / self._eye.columns, height / self._eye.rows
        for points, row, column in zip(ahead, rows, columns, strict=True):
            if points.real.min() > 2:
                outline = np.column_stack([(column + 0.5) * across, (row + 0.5) * down]).tolist()
                pygame.draw.polygon(target, mark, outline)
                pygame.draw.aalines(target, (20, 24, 32), True, outline)
