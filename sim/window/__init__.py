"""The pygame side of the world: the display, the driver's view and the map."""

import os
import sys
from importlib import import_module

from sim.errors import InputError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
# SDL would turn Ctrl-C into a quit event that is never read while a road is being built.
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
# Without this, Windows draws the window small and enlarges it, which blurs the text.
os.environ.setdefault("SDL_WINDOWS_DPI_SCALING", "1")

try:
    _community_edition = getattr(import_module("pygame"), "IS_CE", False)
except ImportError:
    _community_edition = False
if not _community_edition:  # the two install into one folder, so either overwrites the other
    raise InputError(
        f"the window needs pygame-ce, which is missing or overwritten by pygame; with {sys.executable} -m pip, "
        "run `uninstall pygame` and then `install --force-reinstall pygame-ce`"
    )
