"""The window's modes and panels."""

import sim.window  # noqa: F401  (it must set pygame's environment before pygame is imported)
