"""The track from above, in its roads' own colours."""

import numpy as np
import pygame

from sim.arrays import Array
from sim.scene import Pose, Scene

_EVERY = 16  # samples between the map's points
_OVERSAMPLE = 3


class MiniMap:
    def __init__(self, scene: Scene, size: int) -> None:
        track = scene.terrain.tracks[0]
        corners = track.position.view(float).reshape(-1, 2)
        self.size, self._centre = size, complex(*(corners.min(axis=0) + corners.max(axis=0)) / 2)
        self._scale = 0.82 * size / np.ptp(corners, axis=0).max()
        large = pygame.Surface((size * _OVERSAMPLE,) * 2, pygame.SRCALPHA)
        pygame.draw.rect(large, (16, 20, 28, 190), large.get_rect(), border_radius=size // 5)
        points = self._place(np.append(track.position[::_EVERY], track.position[0])) * _OVERSAMPLE
        for start, end, kind in zip(points, points[1:], track.kind[::_EVERY], strict=False):
            colour = pygame.Color(scene.roads[kind].surface.colour).lerp("white", 0.35)
            pygame.draw.line(large, colour, start.tolist(), end.tolist(), max(size // 12, 3))
        self._picture = pygame.transform.smoothscale(large, (size, size))

    def _place(self, world: Array) -> Array:
        point = (world - self._centre) * self._scale
        return np.asarray(np.column_stack([point.real, point.imag]) + self.size / 2)

    def draw(self, target: pygame.Surface, corner: tuple[int, int], pose: Pose, colour: tuple[int, int, int]) -> None:
        target.blit(self._picture, corner)
        arrow = np.array([1.2, -0.8 + 0.8j, -0.35, -0.8 - 0.8j]) * (0.06 * self.size / self._scale)
        outline = (self._place(pose.position[0] + arrow * np.exp(1j * pose.heading[0])) + corner).tolist()
        pygame.draw.polygon(target, colour, outline)
        pygame.draw.aalines(target, (16, 20, 28), True, outline)
