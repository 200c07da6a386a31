"""Kinds of car, which are read from TOML, and how cars move. The curvature of a car's path lags behind its wheel."""

import os
import tomllib
from dataclasses import dataclass, field, replace

import numpy as np

from sim.arrays import Array
from sim.camera import COLUMNS, RATE_HZ, ROWS, Camera
from sim.defaults import CARS, ENLARGED, MAX_SEED, RC, SPEED, SPEED_RANGE
from sim.errors import InputError, check_range
from sim.rooms import small_car
from sim.servo import lagged
from sim.toml_file import Table, read_toml

STEP_S = 1 / RATE_HZ
SMALL_IMAGE = (120, 160)  # rows and columns of a small car's camera
COASTING = 0.8  # m/s²; the deceleration with the throttle shut
SLIDING = 0.4  # this share of the grip is left for the pedals, however hard the car corners
CRUISE_S = 0.25  # cruise control accelerates as if to reach the wanted speed in this time


@dataclass(frozen=True)
class Pedals:
    """A car's throttle and brake. One number works both pedals: 1 is full throttle, and −1 is full brake."""

    top_speed: float  # m/s
    acceleration: float  # m/s², from rest; the acceleration falls to zero at the top speed
    braking: float  # m/s²
    grip: float  # m/s² that the tyres give on dry tarmac, for cornering and the pedals together

    def _thrust(self, speed: Array) -> Array:
        return self.acceleration * (1 - (speed / self.top_speed) ** 4).clip(0) + COASTING

    def push(self, pedal: Array, speed: Array) -> Array:
        """The acceleration that `pedal` gives, in m/s², if the tyres have enough grip."""
        return pedal * np.where(pedal > 0, self._thrust(speed), self.braking) - COASTING

    def pedal_for(self, wanted: Array, speed: Array) -> Array:
        """Cruise control: the pedal that brings `speed` toward `wanted`. A wanted speed of 0 gives full brake."""
        needed = (wanted - speed) / CRUISE_S + COASTING
        pedal = needed / np.where(needed > 0, self._thrust(speed), self.braking)
        return np.where(wanted > 0, pedal.clip(-1, 1), -1.0)


@dataclass(frozen=True)
class Car:
    """A kind of car. docs/racing.md and docs/small-car.md explain the fields."""

    name: str
    toml: str = field(compare=False)
    turning_radius_m: float
    steering_lag_s: float
    camera: Camera
    pedals: Pedals | None  # a car without pedals holds one speed, and never slides
    speed: float = SPEED  # the speed that the car holds unless it is given another
    servo_delay_s: float = 0.0
    small: bool = False  # a small car's lengths are multiplied by ENLARGED

    @property
    def scale(self) -> int:
        """The number of simulator metres in one true metre."""
        return ENLARGED if self.small else 1

    @property
    def true_camera(self) -> Camera:
        """The camera, with its lengths in true metres."""
        return replace(
            self.camera, height_m=self.camera.height_m / self.scale, ahead_m=self.camera.ahead_m / self.scale
        )

    @property
    def lock(self) -> float:
        """The curvature at steering 1, in 1/m."""
        return 1 / self.turning_radius_m


def parse_car(name: str, toml: str, origin: object = None) -> Car:
    """Read a car from TOML text. An error message starts with `origin`, or else with `name`."""
    try:
        table = Table(tomllib.loads(toml), "", Car)
        scale = ENLARGED if table.flag("small") else 1
        lens = Table(table.get("camera"), "camera.", Camera, without=("rows", "columns"))
        fisheye = lens.number("fisheye", 0, float(scale > 1), 0)
        camera = Camera(
            *(SMALL_IMAGE if scale > 1 else (ROWS, COLUMNS)),
            height_m=lens.length("height_m", 0.5, 10, scale),
            pitch=lens.number("pitch", 0.05, 1),
            horizontal_fov=lens.number("horizontal_fov", 0.5, 2.4 + fisheye),
            vertical_fov=lens.number("vertical_fov", 0.3, 1.5 + fisheye),
            fisheye=fisheye,
            ahead_m=lens.length("ahead_m", 0, 3 * (scale > 1), scale, 0),
        )
        if "pedals" in table.values and scale > 1:
            raise InputError("a small car holds its speed, so it has no pedals")
        pedals = None
        if "pedals" in table.values:
            given = Table(table.get("pedals"), "pedals.", Pedals)
            forces = (given.number(key, 1, 40) for key in ("acceleration", "braking", "grip"))
            pedals = Pedals(given.number("top_speed", 3, SPEED_RANGE[1]), *forces)
        radius_m = table.length("turning_radius_m", 2, 24, scale)
        lag_s = table.number("steering_lag_s", 0.01, 0.5)
        speed = table.length("speed", *SPEED_RANGE, scale, SPEED)
        delay_s = table.number("servo_delay_s", 0, 0.5, 0)
        return Car(name, toml, radius_m, lag_s, camera, pedals, speed, delay_s, scale > 1)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin or name}: {error}") from error


def load_car(car: str | os.PathLike[str] | Car, seed: int = 0) -> Car:
    """Load a built-in car by name, or a TOML file. For `rc`, `seed` chooses among the small cars."""
    if car == RC:
        check_range("seed", seed, 0, MAX_SEED, whole=True)
        return parse_car(RC, small_car(seed))
    return car if isinstance(car, Car) else parse_car(*read_toml("car", car, CARS), car)


VAN = load_car(CARS[0])


@dataclass
class Cars:
    """The state of many cars. Each field has one value for each car."""

    position: Array  # complex, in the world
    heading: Array
    curvature: Array
    speed: Array
    sliding: Array | bool = False  # the steering asked for more grip than the tyres had

    def step(self, car: Car, steering: Array, pedal: Array | None, surface: Array | float) -> None:
        """Move the cars on by one step. With no `pedal`, the speed is held.

        `surface` is the share of the tyres' grip that the ground allows.
        """
        mean, self.curvature = lagged(self.curvature, steering * car.lock, car.steering_lag_s, STEP_S)
        distance = self.speed * STEP_S
        if car.pedals:
            grip = car.pedals.grip * surface
            tightest = grip / np.maximum(self.speed, 0.1) ** 2  # the sharpest curvature that the tyres can hold
            self.sliding = np.abs(mean) > tightest
            mean = mean.clip(-tightest, tightest)
            if pedal is not None:
                # Cornering and the pedals share the grip (the friction circle).
                spare = grip * np.sqrt(np.maximum(1 - (mean / tightest) ** 2, SLIDING**2))
                self.speed = (self.speed + car.pedals.push(pedal, self.speed).clip(-spare, spare) * STEP_S).clip(0)
        turn = mean * distance
        self.position = self.position + distance * np.exp(1j * (self.heading + turn / 2))
        self.heading = self.heading + turn
