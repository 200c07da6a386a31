"""Runs a screen in a window, 60 pictures a second."""

from typing import Protocol

import pygame
from threadpoolctl import threadpool_limits

from alvinn.cockpit.canvas import Canvas

PICTURES_PER_S = 60
LONGEST_STEP_S = 0.1  # after a stall, the world falls behind instead of jumping ahead


class Screen(Protocol):
    running: bool

    def handle(self, event: pygame.event.Event, canvas: Canvas) -> None: ...

    def advance(self, seconds: float, canvas: Canvas) -> None:
        """Move on by `seconds`, and draw."""


def show_picture(screen: Screen, surface: pygame.Surface, seconds: float, density: float = 1.0) -> None:
    """Pass the waiting events to the screen, then advance it and draw one picture.

    `density` is the number of surface pixels per unit of mouse position, which is 2 on many high-DPI displays.
    """
    canvas = Canvas(surface)
    for event in pygame.event.get():
        if hasattr(event, "pos"):
            event.pos = (round(event.pos[0] * density), round(event.pos[1] * density))
        if event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
            screen.running = False
        else:
            screen.handle(event, canvas)
    screen.advance(min(seconds, LONGEST_STEP_S), canvas)


def run(screen: Screen, window: pygame.Window) -> None:
    """Show the screen until it ends, the window is closed or Ctrl-C is pressed."""
    pygame.joystick.init()
    clock = pygame.Clock()
    try:
        with threadpool_limits(1):
            while screen.running:
                seconds = clock.tick(PICTURES_PER_S) / 1000
                pygame.event.pump()  # a resize replaces the surface, so events are read before get_surface
                surface = window.get_surface()
                show_picture(screen, surface, seconds, surface.get_width() / window.size[0])
                window.flip()
    except KeyboardInterrupt:
        pass
