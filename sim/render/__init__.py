"""One renderer for the camera and the window, in NumPy alone."""

from sim.render.renderer import Renderer

__all__ = ["Renderer"]
