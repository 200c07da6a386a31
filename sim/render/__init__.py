"""From a scene and a pose to pictures."""

from sim.camera import Camera
from sim.render.indoors import RoomRenderer
from sim.render.renderer import Renderer
from sim.scene import Scene

__all__ = ["Renderer", "RoomRenderer", "renderer_for"]


def renderer_for(scene: Scene, camera: Camera) -> Renderer | RoomRenderer:
    return (RoomRenderer if scene.roads[0].room else Renderer)(scene, camera)
