"""Draws what a camera sees, given a scene and the camera's pose.

`renderer` draws the open road. It uses `paint` for textures and the sky, `atlas` for blurred copies of the textures,
and `wander` to lay the textures along a track. `props` places scenery and traffic, `upright` draws them, and `weather`
adds the conditions.

`indoors` draws a room, whose walls, furniture and floor come from `furniture`.
"""

from sim.camera import Camera
from sim.render.indoors import RoomRenderer
from sim.render.renderer import Renderer
from sim.scene import Scene

__all__ = ["Renderer", "RoomRenderer", "renderer_for"]


def renderer_for(scene: Scene, camera: Camera) -> Renderer | RoomRenderer:
    return (RoomRenderer if scene.roads[0].room else Renderer)(scene, camera)
