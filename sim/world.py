"""Cars in a scene, stepped together at the camera's rate."""

from functools import cached_property

import numpy as np

from sim.arrays import Array
from sim.camera import Camera
from sim.car import FULL_LOCK, STEP_S, Cars
from sim.conditions import BUMPS, jolts
from sim.defaults import MAX_DELAY_S, SPEED, SPEED_RANGE
from sim.errors import check_range
from sim.render import Renderer
from sim.scene import Pose, Scene


class World:
    """`along`, `offset` and `sample` are the true road position. Only scripted drivers and measures read it."""

    def __init__(self, scene: Scene, speed: float = SPEED, delay_s: float = 0.0) -> None:
        """The cars act on their steering `delay_s` late."""
        check_range("speed", speed, *SPEED_RANGE)
        check_range("delay", delay_s, 0, MAX_DELAY_S)
        self.delay_s = float(delay_s)
        self._sent = np.zeros((int(delay_s / STEP_S) + 2, len(scene)))  # steering on its way, newest first
        self.scene, self.terrain, self.camera = scene, scene.terrain, Camera()
        self.ticks = 0
        self._frames: Array | None = None
        self.along: Array = np.zeros(len(scene))
        self.cars = Cars(self.along + 0j, self.along, self.along, np.full(len(scene), float(speed)))
        self.put_back(np.ones(len(scene), bool))

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.scene, self.camera)

    @property
    def frames(self) -> Array:
        """What each car's camera sees now: uint8 (cars, 30, 32, 3). Drawn when first asked for."""
        if self._frames is None:
            self._frames = self._renderer.draw(self.pose)
        return self._frames

    @property
    def pose(self) -> Pose:
        return Pose(self.cars.position, self.cars.heading, self.along, self.ticks * STEP_S)

    @property
    def heading_error(self) -> Array:
        """Radians that each car points to the right of the road."""
        return np.asarray((self.cars.heading - self.terrain.heading[self.sample] + np.pi) % (2 * np.pi) - np.pi)

    @property
    def kind(self) -> Array:
        """Which of the scene's roads is under each car."""
        return np.asarray(self.terrain.kind[self.sample])

    def step(self, steering: Array) -> None:
        cars = self.cars
        if self.delay_s:
            self._sent = np.vstack([steering, self._sent[:-1]])
            older = self.delay_s / STEP_S - (len(self._sent) - 2)
            steering = (1 - older) * self._sent[-2] + older * self._sent[-1]
        cars.step(steering)
        if self.scene.present[BUMPS]:
            drift = jolts(self.along, self.scene.bump_phases)[1] * self.scene.strengths[self.sample, BUMPS]
            cars.position += 1j * np.exp(1j * cars.heading) * (drift * STEP_S * (cars.speed > 0))
        self.ticks += 1
        self._locate(self.along + cars.speed * STEP_S)

    def put_back(self, which: Array, along: Array | None = None) -> None:
        """Set these cars on the lane centre, following the road: where they are, or at `along`."""
        if along is not None:
            self.along = np.where(which, along, self.along)
        cars, sample = self.cars, self.terrain.sample(self.along)
        cars.position = np.where(which, self.terrain.to_world(self.along + 0j), cars.position)
        cars.heading = np.where(which, self.terrain.heading[sample], cars.heading)
        cars.curvature = np.where(which, self.terrain.curvature[sample], cars.curvature)
        self._sent[:, which] = cars.curvature[which] / FULL_LOCK
        self._locate(self.along)

    def throw(self, right_m: Array, turn: Array) -> None:
        """Move each car sideways, and turn it to the right by `turn` radians."""
        self.cars.position = self.cars.position + 1j * right_m * np.exp(1j * self.cars.heading)
        self.cars.heading = self.cars.heading + turn
        self._locate(self.along)

    def _locate(self, guess: Array) -> None:
        self.sample = self.terrain.sample(guess)
        road = self.terrain.to_road(self.cars.position, self.sample)
        self.along, self.offset = road.real, road.imag
        self._frames = None
