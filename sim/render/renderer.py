"""Draws what a camera sees, in stages: rays, ground, sky, upright objects, light, sensor."""

import numpy as np

from sim.arrays import Array
from sim.camera import HORIZON_M, RATE_HZ, Camera
from sim.conditions import BUMPS, DUSK, FOG, NIGHT, RAIN, SCENERY, SHADOWS, TILT, WORN, jolts
from sim.render import optics, weather
from sim.render.atlas import OVERLAY, PLAIN, WORN_PAINT, Atlas
from sim.render.paint import BRIGHTEST_REPAIR, HAZE, SKY_BOTTOM, SKY_TOP, noise, paint_sky
from sim.render.props import Props
from sim.render.upright import draw_boards
from sim.render.wander import readings
from sim.scene import Pose, Scene, Use

SENSOR_NOISE = 2.0  # standard deviation, in levels of 255
DARK_NOISE = 3.0  # times as much at dusk and at night
_NOISE_BANK = 2**18  # fresh Gaussian noise would cost more than the rest of a frame
_TILE = 256
_HAZE, _SKY_SPAN = np.array(HAZE, np.float32), np.array([SKY_BOTTOM, SKY_TOP])


def _unpacked(texels: Array) -> Array:
    optics.unpack(image := np.empty((len(texels), 3, texels.shape[1]), np.float32), texels)
    return image


class Renderer:
    """A large picture, such as the window's, gets finer textures of the same world."""

    def __init__(self, scene: Scene, camera: Camera) -> None:
        self.scene, self.camera = scene, camera
        self._fine = camera.columns > 128
        roadmap, seed = scene.roadmap, scene.texture_seed

        level, drop = camera.rays(*camera.pixels())
        self._level, self._drop = level.astype(np.complex64), drop.astype(np.float32)
        leeway = 4 * TILT * scene.present[BUMPS]
        ground, sky = slice(int((drop <= -leeway).sum()), None), slice(0, int((drop < leeway + 0.01).sum()))
        rows, columns = (256, 4096) if self._fine else (32, 256)
        self._panorama = paint_sky(seed, rows, columns).view(np.uint32)[..., 0].copy()
        self._bearing = (np.angle(level[sky]) / (2 * np.pi) * columns).astype(np.float32)

        layers = [np.where(scene.strengths[:, WORN] > 0.5, WORN_PAINT, PLAIN)]
        layers += [np.full_like(roadmap.kind, OVERLAY)] * bool(scene.present[[SHADOWS, WORN]].any())
        used, texture = np.unique(np.ravel(roadmap.kind.astype(int) * 3 + layers), return_inverse=True)
        textures = [(scene.roads[code // 3], int(code % 3)) for code in used]
        self._atlas = Atlas(textures, seed, 1024 if self._fine else 512, camera, ground)
        starts = (texture.reshape(len(layers), -1) * self._atlas.texture_size).astype(np.int32)
        self._layers = list(zip(readings(scene), starts, strict=False))  # the ground, and any that lies on it
        self._surface = np.array([road.surface.colour for road in scene.roads], np.uint8)[roadmap.kind]

        rng = np.random.default_rng([*seed, 3])
        self._tile = noise(rng, (_TILE, _TILE), (16, 16, 1.0), (48, 48, 0.6), (128, 128, 0.4))
        self._noise = rng.standard_normal(_NOISE_BANK + 3 * level.size, np.float32) * np.float32(SENSOR_NOISE)
        self._noise_start = np.array([each.integers(_NOISE_BANK) for each in scene.generators(Use.SENSOR)])
        self._props = Props(scene, 0.125 if self._fine else 2.0) if scene.present[SCENERY] else None
        self._drops = weather.Drops(camera, seed) if scene.present[RAIN] else None

    def draw(self, pose: Pose) -> Array:
        """uint8 (cars, rows, columns, 3). The same pose always gives the same picture."""
        scene, cars, height = self.scene, len(self.scene), float(self.camera.height_m)
        strength = scene.strengths[scene.roadmap.sample(pose.along)].T.copy()
        tilt = np.zeros(cars, np.complex64)
        if scene.present[BUMPS]:
            tilt[:] = jolts(pose.along, scene.bump_phases)[0] * strength[BUMPS]
        points = np.empty((cars, self._level.size), np.complex64)
        optics.cast_rays(points, self._level, self._drop, tilt, height, height / HORIZON_M)

        sky, ground = self._draw_sky(pose, tilt, strength), self._draw_ground(pose, points, strength)
        optics.lay_ground(image := np.empty((cars, 3, self._level.size), np.float32), sky, ground, points, _HAZE)
        if self._props:
            draw_boards(image, points, self._props.ahead(pose.along, pose.time), self.camera, pose, tilt)
        if scene.present[FOG]:
            weather.fog(image, strength[FOG], points)
        if scene.present[DUSK]:
            weather.dusk(image, strength[DUSK])
        if scene.present[NIGHT]:
            weather.night(image, strength[NIGHT], points)
        if self._drops:
            self._drops.draw(image, strength[RAIN], pose.time)
        return self._sense(image, pose.time, np.maximum(strength[DUSK], strength[NIGHT]))

    def _draw_sky(self, pose: Pose, tilt: Array, strength: Array) -> Array:
        facing = ((pose.heading / (2 * np.pi) % 1 + 1) * self._panorama.shape[1]).astype(np.float32)
        texels = np.empty((len(tilt), len(self._bearing)), np.uint32)
        optics.look_up_sky(texels, self._panorama, self._level, self._drop, self._bearing, tilt, facing, _SKY_SPAN)
        sky = _unpacked(texels)
        if self.scene.present[RAIN]:
            weather.overcast(sky, strength[RAIN])
        return sky

    def _draw_ground(self, pose: Pose, points: Array, strength: Array) -> Array:
        scene, roadmap, atlas = self.scene, self.scene.roadmap, self._atlas
        world = np.empty((len(points), len(atlas.footprint_m)), np.complex64)
        position, facing = np.array([pose.position, np.exp(1j * pose.heading)], np.complex64)
        optics.to_world(world, points, position, facing)
        sample = roadmap.nearest(world, exactly=self._fine)  # the grid's cells would show as kinks in a large picture
        if scene.track:
            roadmap.bridge(world, sample, pose.along, scene.edges)
        image = _unpacked(texels := atlas.look_up(world, sample, *self._layers[0], np.ones(len(points), bool)))
        if len(self._layers) > 1:
            overlay = atlas.look_up(world, sample, *self._layers[1], strength[SHADOWS] + strength[WORN] > 0)
            weather.repairs(image, strength[WORN], texels, overlay, self._surface, sample, BRIGHTEST_REPAIR)
            weather.shadows(image, strength[SHADOWS], overlay)
        if self._fine:
            weather.grain(image, world, sample, roadmap.turn, roadmap.shift, atlas.footprint_m, self._tile)
        if scene.present[RAIN]:
            weather.wet_ground(image, strength[RAIN], points, world, self._tile)
        return image

    def _sense(self, image: Array, time: float, dark: Array) -> Array:
        # An odd stride visits every place in the bank before it comes round.
        start = (self._noise_start + round(time * RATE_HZ) * 100_003) % _NOISE_BANK
        gain = (1 + (DARK_NOISE - 1) * dark) * ((dark > 0) | (not self._fine))  # the eye sees grain only in the dark
        frames = np.empty((len(image), self.camera.rows, self.camera.columns, 3), np.uint8)
        optics.sense(frames.reshape(len(image), -1, 3), image, self._noise, start, gain)
        return frames
