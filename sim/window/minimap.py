"""A small map of the track from above, drawn in the colours of its road types."""

from collections.abc import Sequence

import numpy as np
import pygame

from sim.arrays import Array
from sim.scene import Pose, Scene
from sim.toml_file import Colour
from sim.track import SAMPLE_M
from sim.window.trackside import GHOST

_EVERY = 16  # samples between the map's points
_OVERSAMPLE = 3


class MiniMap:
    def __init__(self, scene: Scene, size: int, colours: Sequence[Colour] = ()) -> None:
        """If `colours` are given, they replace the roads' colours, and are spread evenly from start to finish."""
        track = scene.roadmap.tracks[0]
        line = track.position[: round(track.length / SAMPLE_M)]
        corners = line.view(float).reshape(-1, 2)
        self.size = size
        self._centre = complex(*(corners.min(axis=0) + corners.max(axis=0)) / 2)
        self._scale = 0.82 * size / np.ptp(corners, axis=0).max()
        large = pygame.Surface((size * _OVERSAMPLE,) * 2, pygame.SRCALPHA)
        pygame.draw.rect(large, (16, 20, 28, 190), large.get_rect(), border_radius=size // 5)
        points = self._place(np.append(line[::_EVERY], line[0 if track.closed else -1])) * _OVERSAMPLE
        for index, (start, end, kind) in enumerate(zip(points, points[1:], track.kind[::_EVERY], strict=False)):
            own = pygame.Color(scene.roads[kind].surface.colour).lerp("white", 0.35)
            colour = colours[index * len(colours) // len(points)] if colours else own
            pygame.draw.line(large, colour, start.tolist(), end.tolist(), max(size // 12, 3))
        self._picture = pygame.transform.smoothscale(large, (size, size))

    def _place(self, world: Array) -> Array:
        """Convert world positions to (x, y) pixels on the map."""
        point = (world - self._centre) * self._scale
        return np.column_stack([point.real, point.imag]) + self.size / 2

    def draw(
        self, target: pygame.Surface, corner: tuple[int, int], pose: Pose, colour: Colour, ghost: complex | None = None
    ) -> None:
        """Draw the map, with an arrow for the car. `ghost` is the ghost car's world position, if there is a ghost."""
        target.blit(self._picture, corner)
        if ghost is not None:
            pygame.draw.aacircle(target, GHOST, (self._place(np.array([ghost]))[0] + corner).tolist(), self.size / 30)
        arrow = np.array([1.2, -0.8 + 0.8j, -0.35, -0.8 - 0.8j]) * (0.06 * self.size / self._scale)
        outline = (self._place(pose.position[0] + arrow * np.exp(1j * pose.heading[0])) + corner).tolist()
        pygame.draw.polygon(target, colour, outline)
        pygame.draw.aalines(target, (16, 20, 28), True, outline)
