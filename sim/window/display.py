"""Opens a window. Audio is never started."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import pygame

from sim.errors import InputError

SIZE = (1280, 720)
SMALLEST = (800, 450)


def has_display() -> bool:
    """Whether a person could see a window. With no display, SDL silently falls back to an invisible window."""
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"))):
        return False
    try:
        pygame.display.init()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in ("offscreen", "dummy")


@contextmanager
def open_window(title: str, otherwise: str) -> Iterator[pygame.Window]:
    """Open a window, and close it afterwards. If there is no display, the error gives the advice in `otherwise`."""
    if not has_display():
        raise InputError(f"there is no display to open a window on; {otherwise}")
    desktop = pygame.display.get_desktop_sizes()[0]
    scale = min(1.0, *(0.96 * room / wanted for room, wanted in zip(desktop, SIZE, strict=True)))
    size = (round(SIZE[0] * scale), round(SIZE[1] * scale))
    window = pygame.Window(title, size, resizable=True, allow_high_dpi=True)
    window.minimum_size = SMALLEST
    try:
        yield window
    finally:
        window.destroy()
        pygame.display.quit()
