"""Cars in a scene, stepped together at the camera's rate."""

from functools import cached_property

import numpy as np

from sim.arrays import Array, in_time_for
from sim.car import STEP_S, VAN, Car, Cars
from sim.circuits.building import check_fit
from sim.conditions import BUMPS, jolts
from sim.defaults import MAX_DELAY_S, RC, SPEED_RANGE, TAPE
from sim.errors import InputError, check_range
from sim.render import Renderer, RoomRenderer, renderer_for
from sim.road import Road
from sim.scene import Pose, Scene
from sim.servo import DelayLine
from sim.track import SAMPLE_M, Track

INTERVENTION_M = 1.0  # a car that strays further than this from the lane centre needs an intervention
VERGE_GRIP = 0.6  # the grip beyond the road's edges, as a share of the grip on the road
VERGE_S = 1.2  # the verge slows a car to 1/e of its speed in this time
CORNERING, BRAKING = 0.75, 0.55  # a sensible speed uses only these shares of the car's cornering and braking


def check_setup(car: Car, road: Road, speed: float | None, track: Track | None) -> None:
    """Refuse a car, road, speed and track that do not go together."""
    if car.small != bool(road.room):
        remedy = f"--road {TAPE}" if car.small else f"--car {RC}"
        raise InputError(f"the {car.name} and {road.name} differ in size: a small car needs a room, so use {remedy}")
    if speed is not None:
        what, top = (f"the {car.name}'s speed", car.pedals.top_speed) if car.pedals else ("speed", SPEED_RANGE[1])
        check_range(what, speed, SPEED_RANGE[0] / car.scale, top / car.scale)
    if track:
        check_fit(track, car)


class World:
    """The moving state of a scene: one car on each of its tracks.

    `along`, `offset` and `sample` give each car's true position on the road. No network and no
    training code reads them.
    """

    def __init__(self, scene: Scene, speed: float | None = None, delay_s: float = 0.0, car: Car = VAN) -> None:
        """Set the cars at the start. They act on their steering `delay_s` seconds late.

        A car with pedals starts from rest. If `speed` is given, the car holds that speed instead.
        """
        self.car = car
        self.held_speed = speed
        self.pedals = car.pedals if speed is None else None
        check_setup(car, scene.roads[0], speed, scene.track)
        check_range("delay", delay_s, 0, MAX_DELAY_S)
        self.delay_s = float(delay_s)
        self.late_s = self.delay_s + car.servo_delay_s  # the total dead time
        self._servo = DelayLine(self.late_s / STEP_S, len(scene))
        self.scene, self.roadmap = scene, scene.roadmap
        self.camera = car.camera
        self.ticks = 0
        self._frames: Array | None = None
        self.along: Array = np.zeros(len(scene))
        self.cruise = float(speed * car.scale if speed else car.speed)
        self.cars = Cars(self.along + 0j, self.along, self.along, np.full(len(scene), self.cruise))
        self.put_back(np.ones(len(scene), bool))

    @cached_property
    def _renderer(self) -> Renderer | RoomRenderer:
        return renderer_for(self.scene, self.camera)

    @property
    def frames(self) -> Array:
        """What each car's camera sees now, as uint8 (cars, rows, columns, 3). The frames are drawn on first use."""
        if self._frames is None:
            self._frames = self._renderer.draw(self.pose)
        return self._frames

    @property
    def pose(self) -> Pose:
        return Pose(
            self.cars.position,
            self.cars.heading,
            self.along,
            self.ticks * STEP_S,
            self.cars.curvature * self.cars.speed,
        )

    @property
    def heading_error(self) -> Array:
        """The angle, in radians, by which each car points to the right of the road's direction."""
        return (self.cars.heading - self.roadmap.heading[self.sample] + np.pi) % (2 * np.pi) - np.pi

    @property
    def kind(self) -> Array:
        """The road type under each car, as an index into the scene's roads."""
        return self.roadmap.kind[self.sample]

    @property
    def strayed(self) -> Array:
        """Each car's distance from the lane centre, in metres.

        On a track with widths, the distance is shifted so that the edges count as INTERVENTION_M, whatever the width.
        """
        away = np.abs(self.offset)
        half_width = self.roadmap.half_width
        return away if half_width is None else (away - half_width[self.sample] + INTERVENTION_M).clip(0)

    @property
    def off_road(self) -> Array:
        """Whether each car is beyond the road's edges."""
        left, right = self.scene.edges[:, self.sample]
        return (self.offset < left) | (self.offset > right)

    @cached_property
    def sensible_speeds(self) -> Array:
        """A speed for each sample, in m/s, that is slow enough for the bend there and to brake for later bends."""
        pedals = self.car.pedals
        assert pedals
        plans = []
        for track, surface in zip(self.roadmap.tracks, np.split(self.scene.grip, self.roadmap.first[1:]), strict=True):
            grip = pedals.grip * surface
            laps = 2 if track.closed else 1  # the end of a lap must brake for the first bends of the next lap
            squares = np.minimum(CORNERING * grip / (np.abs(track.curvature) + 1e-9), pedals.top_speed**2)
            lost = np.tile(2 * BRAKING * np.minimum(pedals.braking, grip) * SAMPLE_M, laps)
            plans.append(in_time_for(np.tile(squares, laps), lost)[: len(grip)])
        return np.sqrt(np.concatenate(plans))

    def step(self, steering: Array, pedal: Array | None = None) -> None:
        cars = self.cars
        surface = np.ones(1)
        if self.late_s:
            steering = self._servo.delayed(steering)
        if self.car.pedals:
            off = self.off_road
            surface = self.scene.grip[self.sample] * np.where(off, VERGE_GRIP, 1)
            cars.speed = cars.speed * (1 - STEP_S / VERGE_S * (off & bool(self.pedals)))
        cars.step(self.car, steering, pedal, surface)
        if self.scene.present[BUMPS]:
            drift = jolts(self.along, self.scene.bump_phases)[1] * self.scene.strengths[self.sample, BUMPS]
            cars.position += 1j * np.exp(1j * cars.heading) * (drift * STEP_S * (cars.speed > 0))
        self.ticks += 1
        self._locate(self.along + cars.speed * STEP_S)

    def put_back(self, which: Array, along: Array | None = None) -> None:
        """Put the cars in the mask `which` on the lane centre, pointing along the road.

        Each car keeps its distance along the road, unless `along` gives another. A car with pedals is put back at rest.
        """
        if along is not None:
            self.along = np.where(which, along, self.along)
        cars = self.cars
        sample = self.roadmap.sample(self.along)
        cars.position = np.where(which, self.roadmap.to_world(self.along + 0j), cars.position)
        cars.heading = np.where(which, self.roadmap.heading[sample], cars.heading)
        cars.curvature = np.where(which, self.roadmap.curvature[sample], cars.curvature)
        self._servo.fill(which, cars.curvature[which] / self.car.lock)
        if self.pedals:
            cars.speed = np.where(which, 0.0, cars.speed)
        self._locate(self.along)

    def throw(self, right_m: Array, turn: Array) -> None:
        """Move each car sideways, and turn it to the right by `turn` radians."""
        self.cars.position = self.cars.position + 1j * right_m * np.exp(1j * self.cars.heading)
        self.cars.heading = self.cars.heading + turn
        self._locate(self.along)

    def _locate(self, guess: Array) -> None:
        """Update each car's road position from its world position. `guess` is roughly how far along the car is."""
        roadmap = self.roadmap
        self.sample = (
            roadmap.follow(self.cars.position, guess)
            if self.car.pedals or self.car.small or self.scene.track
            else roadmap.sample(guess)
        )
        road = self.roadmap.to_road(self.cars.position, self.sample)
        self.along, self.offset = road.real, road.imag
        self._frames = None
