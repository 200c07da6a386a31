"""The pygame side of the world: the display, the driver's view and the map."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
# SDL would turn Ctrl-C into a quit event that is never read while a road is being built.
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
