"""The parts of the simulator that need pygame. Importing this package checks that pygame-ce is installed.

`display` opens the window. `view` draws the driver's view, and `trackside` adds a race track's markers and the ghost
car to that view. `minimap` draws the track from above.
"""

import os
import sys
from importlib import import_module

from sim.errors import InputError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
# SDL would turn Ctrl-C into a quit event that is never read while a road is being built.
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
# Without this setting, Windows draws the window small and enlarges it, which blurs the text.
os.environ.setdefault("SDL_WINDOWS_DPI_SCALING", "1")

try:
    _community_edition = getattr(import_module("pygame"), "IS_CE", False)
except ImportError:
    _community_edition = False
if not _community_edition:  # pygame and pygame-ce install into the same folder, so each overwrites the other
    raise InputError(
        f"the window needs pygame-ce, which is missing or overwritten by pygame; with {sys.executable} -m pip, "
        "run `uninstall pygame` and then `install --force-reinstall pygame-ce`"
    )
