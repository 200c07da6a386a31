"""Draws a room, in the same stages as the open road: rays, what stands above the floor, the floor, light, sensor.

A shiny floor shows the room upside down. So a ray that meets the floor is followed through it, into the mirror image.
"""

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter1d

from sim.arrays import Array
from sim.camera import RATE_HZ, Camera
from sim.conditions import DUSK, NIGHT, SHADOWS, WORN
from sim.render.furniture import (
    CEILING_M,
    CEILING_TEXEL_M,
    FLOOR_TEXEL_M,
    SIDE,
    WALL_TEXEL_M,
    furnish,
    paint_above,
    paint_floor,
)
from sim.render.paint import noise
from sim.scene import Pose, Scene, Use

SENSOR_NOISE, DARK_NOISE = 2.5, 7.0  # standard deviations, in levels of 255
EXPOSURE_S = 0.012  # the shutter is open for this long, so a turn smears the picture
_BEARINGS = 400  # the distance to the walls and the furniture is found in this many directions
_LIGHT_TEXEL_M = 0.4
_BLURS = 6  # copies of the floor, each twice as blurred as the one before


def _texel(world: Array, texel_m: float) -> Array:
    """The indices of these world positions in a picture that is tiled over the world."""
    cell = (world.view(np.float32) * np.float32(1 / texel_m)).astype(np.int32) & (SIDE - 1)
    return cell[0::2] * SIDE + cell[1::2]


class RoomRenderer:
    """Draws a room. The road type sets its looks, and the scene's seed sets its light and places its furniture."""

    def __init__(self, scene: Scene, camera: Camera) -> None:
        self.scene, self.camera = scene, camera
        self._road = scene.roads[0]
        assert self._road.room
        looks = np.random.default_rng(self._road.room.furnishing)
        light = np.random.default_rng([*scene.texture_seed, 4])
        self._above = paint_above(looks, looks.uniform(1.5, 5)).reshape(3, -1)
        floor = paint_floor(self._road, looks)
        self._floor = np.ravel([gaussian_filter(floor, 0.4 * 2**level, mode="wrap") for level in range(_BLURS)])
        self._walls = list(map(furnish, scene.roadmap.tracks, scene.generators(Use.SCENERY)))
        self._pools = noise(light, (SIDE, SIDE), (7, 7, 1.0), (20, 20, 0.4)).ravel()
        self._tint = (light.uniform(0.75, 1.15) * light.uniform(0.88, 1.12, (3, 1))).astype(np.float32)
        self._noise = light.standard_normal(2**18 + 3 * camera.rows * camera.columns, np.float32)
        self._prepare_rays()

    def _prepare_rays(self) -> None:
        """Work out everything about each pixel's ray that does not depend on where the car is."""
        camera = self.camera
        row, column = camera.pixels()
        level, drop = camera.rays(row, column)
        bearing = np.angle(level)
        self._rise = (-drop / np.abs(level)).astype(np.float32)
        self._bearings = np.exp(1j * np.linspace(bearing.min(), bearing.max(), _BEARINGS))
        self._bearing = np.rint((bearing - bearing.min()) / np.ptp(bearing) * (_BEARINGS - 1)).astype(np.intp)
        self._level = (level / np.abs(level)).astype(np.complex64)
        self._down = down = np.flatnonzero(self._rise < -0.004)
        self._floor_m = np.full(len(row), np.inf, np.float32)
        self._floor_m[down] = camera.height_m / -self._rise[down]
        here = camera.to_ground(row[down], column[down])
        # How far a step of one pixel, down or across, moves over the floor.
        self._steps = [(camera.to_ground(row[down] + a, column[down] + b) - here).astype("c8") for a, b in np.eye(2)]
        blur = np.log2(np.sqrt(np.abs(self._steps[0] * self._steps[1])) / FLOOR_TEXEL_M + 1)
        self._blur = (np.rint(blur).clip(0, _BLURS - 1) * SIDE**2).astype(np.int32)
        # Fresnel's law, in Schlick's form: a floor mirrors more at a glancing angle.
        assert self._road.room
        glancing = 1 + self._rise[down] / np.hypot(1, self._rise[down])
        self._mirror = (self._road.room.gloss * (0.1 + 0.6 * glancing**5)).astype(np.float32)
        off_centre = np.hypot(row / camera.rows - 0.5, column / camera.columns - 0.5)
        self._vignette = (1 - 0.55 * off_centre**2).astype(np.float32)

    def draw(self, pose: Pose) -> Array:
        """Each car's frame, as uint8 (cars, rows, columns, 3)."""
        frames = np.empty((len(self.scene), self.camera.rows, self.camera.columns, 3), np.uint8)
        strengths = self.scene.strengths[self.scene.roadmap.sample(pose.along)]
        for car, (frame, strength) in enumerate(zip(frames, strengths, strict=True)):
            facing = np.exp(1j * pose.heading[car])
            eye = pose.position[car] + self.camera.ahead_m * facing
            image, on_floor = self._draw_above(car, eye, facing)
            below = image[:, self._down]
            floor = self._draw_floor(car, eye, facing, strength)
            image[:, self._down] = np.where(on_floor[self._down], floor + (below - 0.5 * floor) * self._mirror, below)
            smear = 0.0 if pose.turning is None else abs(pose.turning[car]) * EXPOSURE_S * self.camera.focal[1]
            for channel, plane in enumerate(self._sense(image, pose.time + car, strength, smear)):
                frame[:, :, channel] = plane
        return frames

    def _draw_above(self, car: int, eye: complex, facing: complex) -> tuple[Array, Array]:
        """Draw the walls, furniture and ceiling, or their reflection where a pixel shows the floor.

        Returns the colours, (3, pixels), and a mask of the pixels that show the floor.
        """
        walls = self._walls[car]
        rays = np.conj(self._bearings * facing)[:, None]
        start, run = (walls.start - eye) * rays, (walls.end - walls.start) * rays  # in the frame of each ray
        share = -start.imag / (run.imag + 1e-12)
        away = np.where((share >= 0) & (share <= 1), start.real + share * run.real, -1)
        away = np.where(away > 0, away, 1e4)
        # Find two faces in each pixel's direction: the room's wall, and the nearest face of any kind.
        hits = []
        each = np.arange(_BEARINGS)
        for face in (away[:, :4].argmin(axis=1), away.argmin(axis=1)):
            column = walls.column[face] + share[each, face].clip(0, 1) * np.abs(run[each, face]) / WALL_TEXEL_M
            hits.append(np.array([away[each, face], column, walls.height[face] * (face >= 4)], "f4")[:, self._bearing])
        (wall_m, wall_column, _), (near_m, near_column, near_top) = hits
        on_floor = self._floor_m < near_m
        height_m = np.float32(self.camera.height_m)
        near_up, wall_up = (np.abs(height_m + self._rise * metres) for metres in (near_m, wall_m))
        is_near = near_up < near_top
        row = np.asarray(np.where(is_near, near_up, wall_up) / WALL_TEXEL_M)
        along = np.asarray(np.where(is_near, near_column, wall_column))
        texel = (row.astype(np.int32) & (SIDE - 1)) * SIDE + (along.astype(np.int32) & (SIDE - 1)) + is_near * SIDE**2
        overhead = np.flatnonzero(~is_near & (wall_up > CEILING_M))
        rise = self._rise[overhead]
        reach = (CEILING_M - np.sign(rise) * height_m) / np.abs(rise)
        points = self._level[overhead] * reach * np.complex64(facing) + np.complex64(eye)
        texel[overhead] = _texel(np.asarray(points, np.complex64), CEILING_TEXEL_M) + 2 * SIDE**2
        return self._above.take(texel + on_floor * (3 * SIDE**2), axis=1), on_floor

    def _draw_floor(self, car: int, eye: complex, facing: complex, strength: Array) -> Array:
        """Draw the floor and its tapes, as (3, pixels below the horizon)."""
        roadmap, road = self.scene.roadmap, self._road
        world = (self._level * self._floor_m)[self._down] * np.complex64(facing) + np.complex64(eye)
        sample = roadmap.nearest(world[None], car)[0]
        sample = roadmap.sample(roadmap.to_road(world, sample).real, np.array(car))  # the grid is too coarse for a bend
        place = roadmap.to_road(world, sample)
        turn = (roadmap.turn[sample] * facing).astype(np.complex64)
        footprint = np.hypot(*((step * turn).imag for step in self._steps)) + np.float32(0.02)
        colour = np.array(road.ground.colour, np.float32)[:, None]
        image = colour * self._floor.take(_texel(world, FLOOR_TEXEL_M) + self._blur)
        pools = self._pools.take(_texel(world, _LIGHT_TEXEL_M))
        assert roadmap.half_width is not None
        across = (place.imag * (road.right_m - road.left_m) / (2 * roadmap.half_width[sample])).astype(np.float32)
        for stripe in road.stripes:
            half = stripe.width_m / 2
            aside = across + (road.right_m + road.left_m) / 2 - stripe.at_m
            near = np.flatnonzero(np.abs(aside) < half + footprint)
            low, high = (((aside[near] + edge) / footprint[near] + 0.5).clip(0, 1) for edge in (-half, half))
            cover = (high - low) * stripe.opacity
            if stripe.dash_m:
                cover *= place.real[near] % (stripe.dash_m + stripe.gap_m) < stripe.dash_m
            cover *= 1 - strength[WORN] * stripe.paint * (np.sin(9 * pools[near]) > 0.5)
            image[:, near] += (np.array(stripe.colour, np.float32)[:, None] - image[:, near]) * cover
        return np.asarray(image * ((1 + 0.13 * pools) * (1 - 0.45 * strength[SHADOWS] * (4 * pools - 2).clip(0, 1))))

    def _sense(self, image: Array, time: float, strength: Array, smear: float) -> Array:
        """The sensor stage, which adds vignetting, exposure, motion blur and noise. Returns (3, rows, columns).

        The camera sets its own exposure, so a dim room looks noisy and tinted more than it looks dark.
        """
        dim = max(strength[DUSK], strength[NIGHT])
        image *= self._vignette
        image = np.minimum(image, 400, out=image)
        exposure = np.sqrt(120 / image[1, ::37].mean()) * (1 - 0.45 * dim)
        image *= self._tint * (exposure * (1 + strength[DUSK] * np.array([[0.15], [0], [-0.2]]))).astype(np.float32)
        planes = image.reshape(3, self.camera.rows, -1)
        if smear > 0.25:
            planes += (uniform_filter1d(planes, 3) - planes) * np.float32(min(smear / 2, 1))
        start = round(time * RATE_HZ) * 100_003 % 2**18
        level = np.float32(SENSOR_NOISE + (DARK_NOISE - SENSOR_NOISE) * dim)
        planes += self._noise[start : start + planes.size].reshape(planes.shape) * level
        return planes.clip(0, 255, out=planes)
