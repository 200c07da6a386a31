"""Draws what a camera sees, in stages: rays, ground, sky, upright objects, light, sensor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sim.arrays import Array
from sim.camera import HORIZON_M, RATE_HZ, Camera
from sim.conditions import BUMPS, DUSK, FOG, NIGHT, RAIN, SCENERY, SHADOWS, TILT, WORN, jolts
from sim.render import weather
from sim.render.atlas import OVERLAY, PLAIN, WORN_PAINT, Atlas, unpack
from sim.render.paint import BRIGHTEST_REPAIR, HALF_WIDTH_M, HAZE, SKY_BOTTOM, SKY_TOP, noise, paint_sky
from sim.render.props import Props
from sim.render.upright import draw_boards
from sim.render.wander import readings
from sim.scene import Pose, Scene, Use

HAZE_M = 450.0  # at this distance, only 1/e of the ground shows through the haze of clear air
SENSOR_NOISE = 2.0  # standard deviation, in levels of 255
DARK_NOISE = 3.0  # the noise is this many times as strong at dusk and at night
_NOISE_BANK = 2**18  # noise is drawn once and reused, because fresh noise would cost more than the rest of a frame
_TILE = 256
_BLACK, _WHITE = np.float32(0), np.float32(255)
_HAZE = np.array(HAZE, np.float32)[:, None]


class _Rays(NamedTuple):
    """What each pixel's ray meets. Each array is (cars, pixels), or (1, pixels) while no camera is tilted."""

    points: Array  # the ground that each pixel shows, in the car's frame
    clarity: Array  # how much of that ground shows through the haze
    sky_row: Array  # where each sky pixel's row starts in the panorama


def _apply_weather(strength: Array, stage: Callable[..., None], image: Array, *inputs: Array) -> None:
    """Run a weather stage on just the cars that it affects."""
    if strength.all():
        stage(image, strength[:, None, None], *inputs)
    elif (cars := np.flatnonzero(strength)).size:
        part = image[cars]
        stage(part, strength[cars, None, None], *(each[cars] if len(each) > 1 else each for each in inputs))
        image[cars] = part


class Renderer:
    """Draws the open road. A large picture, such as the window's, gets finer textures of the same world."""

    def __init__(self, scene: Scene, camera: Camera) -> None:
        self.scene, self.camera = scene, camera
        self._fine = camera.columns > 128
        roadmap, seed = scene.roadmap, scene.texture_seed

        level, drop = camera.rays(*camera.pixels())
        self._level, self._drop = level.astype(np.complex64)[None], drop.astype(np.float32)[None]
        leeway = 4 * TILT * scene.present[BUMPS]
        self._ground = slice(int((drop <= -leeway).sum()), None)
        self._sky = slice(0, int((drop < leeway + 0.01).sum()))
        self._sky_shape = (256, 4096) if self._fine else (32, 256)
        self._panorama = paint_sky(seed, *self._sky_shape).view(np.uint32).ravel()
        self._bearing = (np.angle(level[self._sky]) / (2 * np.pi) * self._sky_shape[1]).astype(np.float32)
        self._level_rays = self._rays(self._level, self._drop)

        layers = [np.where(scene.strengths[:, WORN] > 0.5, WORN_PAINT, PLAIN)]
        if scene.present[[SHADOWS, WORN]].any():
            layers.append(np.full_like(roadmap.kind, OVERLAY))
        used, texture = np.unique(np.ravel(roadmap.kind.astype(int) * 3 + layers), return_inverse=True)
        textures = [(scene.roads[code // 3], int(code % 3)) for code in used]
        self._atlas = Atlas(textures, seed, 1024 if self._fine else 512, camera, self._ground)
        self._texture_starts = (texture.reshape(len(layers), -1) * self._atlas.texture_size).astype(np.int32)
        self._readings = readings(scene)
        colours = np.array([(*road.surface.colour, 0) for road in scene.roads], np.uint8)
        self._surface = colours.view(np.uint32).ravel()[roadmap.kind]
        self._turn = roadmap.turn.astype(np.complex64)
        self._shift = (roadmap.shift + 1j * HALF_WIDTH_M).astype(np.complex64)

        rng = np.random.default_rng([*seed, 3])
        self._tile = noise(rng, (_TILE, _TILE), (16, 16, 1.0), (48, 48, 0.6), (128, 128, 0.4)).ravel()
        values = 3 * camera.rows * camera.columns
        bank = rng.standard_normal(_NOISE_BANK + values, np.float32) * np.float32(SENSOR_NOISE)
        self._noise = sliding_window_view(bank, values)
        self._noise_start = np.array([each.integers(_NOISE_BANK) for each in scene.generators(Use.SENSOR)])
        self._props = Props(scene, 0.125 if self._fine else 2.0) if scene.present[SCENERY] else None
        self._drops = weather.Drops(camera, seed) if scene.present[RAIN] else None

    def draw(self, pose: Pose) -> Array:
        """Each car's frame, as uint8 (cars, rows, columns, 3). The same pose always gives the same picture."""
        scene = self.scene
        rays = self._level_rays
        strength = None
        tilt = np.zeros(len(scene), np.complex64)
        if scene.conditions:
            strength = scene.strengths[scene.roadmap.sample(pose.along)].T
            if strength[BUMPS].any():
                tilt[:] = jolts(pose.along, scene.bump_phases)[0] * strength[BUMPS]
                rays = self._tilted(tilt[:, None])

        image = np.empty((len(scene), 3, self._level.size), np.float32)
        image[:, :, self._sky] = self._draw_sky(pose, rays, strength)
        image[:, :, self._sky.stop :] = _HAZE
        ground = self._draw_ground(pose, rays, strength)
        behind = image[:, :, self._ground]
        ground -= behind
        ground *= rays.clarity[:, None]
        behind += ground
        if strength is not None:
            self._draw_conditions(image, pose, rays.points, tilt, strength)
        return self._sense(image, pose.time, strength)

    def _rays(self, level: Array, drop: Array) -> _Rays:
        height = self.camera.height_m
        points = level * (height / np.maximum(drop, height / HORIZON_M))
        rise = -drop[:, self._sky] / np.abs(self._level[:, self._sky])
        rows, columns = self._sky_shape
        row = ((rise - SKY_BOTTOM) * (rows / (SKY_TOP - SKY_BOTTOM))).clip(0, rows - 1).astype(np.int32)
        return _Rays(points, np.exp(points.real[:, self._ground] * (-1 / HAZE_M)), row * columns)

    def _tilted(self, tilt: Array) -> _Rays:
        """The rays of cameras that are pitched down by tilt.real and rolled right by tilt.imag, both small angles."""
        drop = self._drop + tilt.real * self._level.real + tilt.imag * self._level.imag
        return self._rays(self._level - tilt * self._drop, drop)

    def _draw_sky(self, pose: Pose, rays: _Rays, strength: Array | None) -> Array:
        columns = self._sky_shape[1]
        facing = (pose.heading / (2 * np.pi) % 1 + 1) * columns
        column = (self._bearing + facing.astype(np.float32)[:, None]).astype(np.int32) & (columns - 1)
        sky = unpack(self._panorama.take(rays.sky_row + column), 3)
        if strength is not None:
            _apply_weather(strength[RAIN], weather.overcast, sky)
        return sky

    def _draw_ground(self, pose: Pose, rays: _Rays, strength: Array | None) -> Array:
        roadmap = self.scene.roadmap
        points = rays.points[:, self._ground]
        world = points * np.exp(1j * pose.heading).astype(np.complex64)[:, None]
        world += pose.position.astype(np.complex64)[:, None]
        sample = roadmap.nearest(world)
        if self.scene.track:
            roadmap.bridge(world, sample, pose.along, self.scene.edges)
        road = self._turn.take(sample)
        road *= world
        road += self._shift.take(sample)
        if self._fine:  # the grid's cells would show as kinks in a large picture
            sample = roadmap.sample(road.real, np.arange(len(road))[:, None])
            road = self._turn.take(sample) * world + self._shift.take(sample)
        image = unpack(texels := self._texels(0, road, sample), 3)
        if strength is not None:
            _apply_weather(strength[WORN], self._repair, image, road, sample, texels.view(np.uint8)[:, 3::4])
        if self._fine:
            footprint = self._atlas.footprint_m.astype(np.float32)
            grain = self._mottle(world, 0.012) * (0.035 * (1 - footprint / 0.1).clip(0, 1))
            field = (np.abs(road.imag - HALF_WIDTH_M) / 4 - 3).clip(0, 1) * (1 - footprint / 12).clip(0, 1)
            image *= (1 + grain + 0.045 * field * self._mottle(world, 0.5))[:, None]
        if strength is not None:
            _apply_weather(strength[SHADOWS], self._shade, image, road, sample)
            _apply_weather(strength[RAIN], self._wet, image, points, world)
        return image

    def _texels(self, layer: int, road: Array, sample: Array) -> Array:
        """The texels at these road positions. Layer 0 is the ground, and layer 1 is the shade and repairs on it."""
        return self._atlas.look_up(self._readings[layer].at(road, sample), self._texture_starts[layer].take(sample))

    def _shade(self, image: Array, strength: Array, road: Array, sample: Array) -> None:
        weather.shadows(image, strength, self._texels(1, road, sample).view(np.uint8)[:, ::4])

    def _repair(self, image: Array, strength: Array, road: Array, sample: Array, paved: Array) -> None:
        overlay = unpack(self._texels(1, road, sample), 3)
        patch = unpack(self._surface.take(sample), 3) * (overlay[:, 2:] * BRIGHTEST_REPAIR) - image * overlay[:, 1:2]
        image += patch * (paved[:, None] * (strength / 255**2))

    def _mottle(self, world: Array, texel_m: float) -> Array:
        """Noise that is fixed to the ground."""
        cell = (world.view(np.float32) * np.float32(1 / texel_m)).astype(np.int32) & (_TILE - 1)
        return self._tile.take(cell[:, 0::2] * _TILE + cell[:, 1::2])

    def _wet(self, image: Array, strength: Array, points: Array, world: Array) -> None:
        puddles = (self._mottle(world, 0.06) - 0.3).clip(0, 1)
        far = (points.real / 30).clip(0, 1)  # a distant pixel averages many puddles
        weather.wet_ground(image, strength, points, puddles + (0.25 - puddles) * far)

    def _draw_conditions(self, image: Array, pose: Pose, points: Array, tilt: Array, strength: Array) -> None:
        if self._props:
            points = np.array(np.broadcast_to(points, (len(image), points.shape[1])), order="C")
            draw_boards(image, points, self._props.ahead(pose.along, pose.time), self.camera, pose, tilt)
        _apply_weather(strength[FOG], weather.fog, image, points)
        _apply_weather(strength[DUSK], weather.dusk, image)
        _apply_weather(strength[NIGHT], weather.night, image, points)
        if drops := self._drops:
            _apply_weather(strength[RAIN], lambda part, amount: drops.draw(part, amount, pose.time), image)

    def _sense(self, image: Array, time: float, strength: Array | None) -> Array:
        """The sensor stage, which adds noise and converts the image to uint8 frames."""
        # An odd stride visits every place in the noise bank before any place repeats.
        start = (self._noise_start + round(time * RATE_HZ) * 100_003) % _NOISE_BANK
        dark = None if strength is None else np.maximum(strength[DUSK], strength[NIGHT])[:, None, None]
        if not self._fine or (dark is not None and dark.any()):  # a large picture is noisy only in the dark
            grain = self._noise[start].reshape(image.shape)
            if dark is not None:
                grain *= 1 + (DARK_NOISE - 1) * dark
            image += grain
        planes = image.clip(_BLACK, _WHITE, out=image).astype(np.uint8)
        frames = np.empty((len(image), self.camera.rows, self.camera.columns, 3), np.uint8)
        pixels = frames.reshape(len(image), -1, 3)
        for channel in range(3):  # much faster than one transposed copy
            pixels[:, :, channel] = planes[:, channel]
        return frames
