"""Cars: what kind each is, which is data, and how it moves. A path's curvature lags behind the wheel."""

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
COASTING = 0.8  # m/s² lost with the throttle shut
SLIDING = 0.4  # of the grip is left for the pedals, however hard the car corners
CRUISE_S = 0.25  # a wanted speed is made for as if to be reached in this time


@dataclass(frozen=True)
class Pedals:
    """One number works both: 1 is full throttle, and −1 full brake."""

    top_speed: float  # m/s
    acceleration: float  # m/s², from rest; it falls to nothing at the top speed
    braking: float  # m/s²
    grip: float  # m/s² that the tyres give on dry tarmac, for cornering and the pedals together

    def _thrust(self, speed: Array) -> Array:
        return self.acceleration * (1 - (speed / self.top_speed) ** 4).clip(0) + COASTING

    def push(self, pedal: Array, speed: Array) -> Array:
        """In m/s², if the tyres hold."""
        return pedal * np.where(pedal > 0, self._thrust(speed), self.braking) - COASTING

    def pedal_for(self, wanted: Array, speed: Array) -> Array:
        """Cruise control. To stop, it brakes fully."""
        needed = (wanted - speed) / CRUISE_S + COASTING
        pedal = needed / np.where(needed > 0, self._thrust(speed), self.braking)
        return np.where(wanted > 0, pedal.clip(-1, 1), -1.0)


@dataclass(frozen=True)
class Car:
    """docs/racing.md explains each field."""

    name: str
    toml: str = field(compare=False)
    turning_radius_m: float
    steering_lag_s: float
    camera: Camera
    pedals: Pedals | None  # without them it holds one speed, and never slides
    speed: float = SPEED  # that it holds unless it is given another
    servo_delay_s: float = 0.0
    small: bool = False  # its lengths here are ENLARGED

    @property
    def scale(self) -> int:
        """The simulator's metres to a true one."""
        return ENLARGED if self.small else 1

    @property
    def true_camera(self) -> Camera:
        return replace(
            self.camera, height_m=self.camera.height_m / self.scale, ahead_m=self.camera.ahead_m / self.scale
        )

    @property
    def lock(self) -> float:
        """The curvature at steering 1, in 1/m."""
        return 1 / self.turning_radius_m


def parse_car(name: str, toml: str, origin: object = None) -> Car:
    try:
        table, pedals = Table(tomllib.loads(toml), "", Car), None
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
        if "pedals" in table.values:
            given = Table(table.get("pedals"), "pedals.", Pedals)
            forces = (given.number(key, 1, 40) for key in ("acceleration", "braking", "grip"))
            pedals = Pedals(given.number("top_speed", 3, SPEED_RANGE[1]), *forces)
        radius_m, lag_s = table.length("turning_radius_m", 2, 24, scale), table.number("steering_lag_s", 0.01, 0.5)
        speed, delay_s = table.length("speed", *SPEED_RANGE, scale, SPEED), table.number("servo_delay_s", 0, 0.5, 0)
        return Car(name, toml, radius_m, lag_s, camera, pedals, speed, delay_s, scale > 1)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin or name}: {error}") from error


def load_car(car: str | os.PathLike[str] | Car, seed: int = 0) -> Car:
    """A built-in car by name, or a TOML file. `seed` chooses among the small cars."""
    if car == RC:
        check_range("seed", seed, 0, MAX_SEED, whole=True)
        return parse_car(RC, small_car(seed))
    return car if isinstance(car, Car) else parse_car(*read_toml("car", car, CARS), car)


VAN = load_car(CARS[0])


@dataclass
class Cars:
    """One value of each for every car."""

    position: Array  # complex, in the world
    heading: Array
    curvature: Array
    speed: Array
    sliding: Array | bool = False  # the wheel asked for more than the tyres could give

    def step(self, car: Car, steering: Array, pedal: Array | None, surface: Array | float) -> None:
        """`surface` is the share of the tyres' grip that the ground allows. With no `pedal` the speed is held."""
        mean, self.curvature = lagged(self.curvature, steering * car.lock, car.steering_lag_s, STEP_S)
        distance = self.speed * STEP_S
        if car.pedals:
            grip = car.pedals.grip * surface
            tightest = grip / np.maximum(self.speed, 0.1) ** 2  # any tighter, and it runs wide
            self.sliding, mean = np.abs(mean) > tightest, mean.clip(-tightest, tightest)
            if pedal is not None:
                spare = grip * np.sqrt(np.maximum(1 - (mean / tightest) ** 2, SLIDING**2))  # the friction circle
                self.speed = (self.speed + car.pedals.push(pedal, self.speed).clip(-spare, spare) * STEP_S).clip(0)
        turn = mean * distance
        self.position = self.position + distance * np.exp(1j * (self.heading + turn / 2))
        self.heading = self.heading + turn
