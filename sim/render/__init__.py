"""One renderer for the camera and the window."""

from sim.render.renderer import Renderer

__all__ = ["Renderer"]
