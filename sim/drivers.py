"""Scripted drivers. They are the only drivers that may read the true road."""

from collections import deque
from typing import NamedTuple, Protocol

import numpy as np

from sim.arrays import Array
from sim.car import CRUISE_S, STEP_S
from sim.errors import InputError
from sim.scene import Use
from sim.wheel import turn_wheel, useful_lock
from sim.world import World


class Command(NamedTuple):
    """What a driver asks for in one step. Each field has one value for each car, or one value for all the cars."""

    steering: Array
    hand_back: Array | bool = False
    network: Array | int = -1  # which network steers
    confidence: Array | float = np.nan
    # A car with pedals is given a speed or a pedal. With neither, the car cruises at the default speed.
    speed: Array | float = np.nan  # the wanted speed, in m/s
    pedal: Array | float = np.nan  # from −1 for full brake to 1 for full throttle


class Driver(Protocol):
    def command(self, world: World) -> Command: ...


def _pursue(
    world: World, foresight_s: float, lookahead_s: float, bend_gain: Array | float = 1.0, line_m: Array | float = 0.0
) -> Array:
    """Steering that follows the bend `foresight_s` ahead, and returns to the chosen line within `lookahead_s`.

    The chosen line is `line_m` to the right of the lane centre. `bend_gain` multiplies the bend's curvature.
    """
    speed = world.cars.speed
    bend = world.roadmap.curvature[world.roadmap.sample(world.along + speed * foresight_s)]
    lookahead_m = np.maximum(speed * lookahead_s, 4.0)
    miss_m = world.offset - line_m + lookahead_m * world.heading_error
    return ((bend * bend_gain - 2 * miss_m / lookahead_m**2) / world.car.lock).clip(-1, 1)


def _sensible_speed(world: World, foresight_s: float) -> Array:
    """The lower of the sensible speeds here and `foresight_s` ahead.

    The car therefore slows in good time, but does not speed up until it is out of the bend.
    """
    ahead = world.roadmap.sample(world.along + world.cars.speed * foresight_s)
    return np.minimum(world.sensible_speeds[ahead], world.sensible_speeds[world.sample])


class Expert:
    """A driver that knows the road and the car's lag exactly."""

    def command(self, world: World) -> Command:
        steering = _pursue(
            world, world.car.steering_lag_s + STEP_S / 2 + world.late_s, lookahead_s=0.7 + 4 * world.delay_s
        )
        return Command(steering, speed=_sensible_speed(world, CRUISE_S + STEP_S) if world.pedals else np.nan)


class Straight:
    """A driver that never steers. Every test of driving must be able to fail this baseline."""

    def command(self, world: World) -> Command:
        return Command(np.zeros(len(world.scene)))


class Novice:
    """A script that stands in for a person at a keyboard.

    The script reacts late, misjudges the road, and can press only left, right or nothing.
    """

    REACTION_S = 0.2
    LINE_ERROR_M = 0.36  # the standard deviation of the error in judging the lane's centre
    BEND_ERROR = 0.12  # the standard deviation of the error in judging a bend, as a share of its curvature
    WANDER_S = 2.0  # the time constant with which the errors drift
    HALF_LANE_M = 1.8
    SLACK = 0.03  # no key is pressed if the wanted steering is under this share of the useful lock
    SPEED_ERROR = 0.13  # the standard deviation of the error in judging the right speed, as a share
    SPEED_SLACK = 0.06  # the driver lifts off when too fast, and brakes when too fast by this share

    def __init__(self, rng: np.random.Generator, cars: int) -> None:
        self._rng = rng
        self._road_errors = rng.standard_normal((2, cars))
        self._speed_error = np.zeros(cars)
        self._recent_steering = deque([np.zeros(cars)], maxlen=round(self.REACTION_S / STEP_S) + 1)
        self._recent_excess = self._recent_steering.copy()
        self.wheel: Array = np.zeros(cars)
        self.key: Array = np.zeros(cars)

    def command(self, world: World) -> Command:
        kept = np.exp(-STEP_S / self.WANDER_S)
        self._road_errors *= kept
        self._road_errors += np.sqrt(1 - kept**2) * self._rng.standard_normal(self._road_errors.shape)
        bend_gain = 1 + self.BEND_ERROR * self._road_errors[0]
        line_m = self.LINE_ERROR_M * self._road_errors[1]
        if (half_width := world.roadmap.half_width) is not None:  # a wide track has no lane to keep to
            line_m = line_m * half_width[world.sample] / self.HALF_LANE_M
        self._recent_steering.append(_pursue(world, 0.45, 1.1, bend_gain, line_m))
        wanted = self._recent_steering[0]  # the steering that was wanted one reaction time ago
        shortfall = wanted - self.wheel
        # The wheel centres itself, so the driver presses a key only to turn further or to cross the centre.
        presses = (shortfall * wanted > 0) & (np.abs(wanted) > self.SLACK * useful_lock(world.car, world.cars.speed))
        self.key = np.sign(shortfall) * presses
        self.wheel = turn_wheel(self.wheel, self.key, world.cars.speed, STEP_S, world.car)
        if not world.pedals:
            return Command(self.wheel)
        self._speed_error = kept * self._speed_error + np.sqrt(1 - kept**2) * self._rng.standard_normal(len(wanted))
        self._recent_excess.append(
            world.cars.speed / (_sensible_speed(world, 0) * (1 + self.SPEED_ERROR * self._speed_error)) - 1
        )
        excess = self._recent_excess[0]
        return Command(self.wheel, pedal=np.select([excess > self.SPEED_SLACK, excess > 0], [-1.0, 0.0], 1.0))


class StickNovice:
    """A script that stands in for a person with a radio control.

    The script wanders about the lane, and moves the stick late and in coarse steps.
    """

    WANDER = 0.25  # the standard deviation of the wander, as a share of half the lane's width
    WANDER_S = 1.5  # the time constant of each of the two filters that turn noise into the wander
    REACTION_S = 0.13
    STICK_STEP = 1 / 3

    def __init__(self, rng: np.random.Generator, cars: int) -> None:
        self._rng = rng
        self._filtered_noise = rng.standard_normal((2, cars))
        self._recent_steering = deque([np.zeros(cars)], maxlen=round(self.REACTION_S / STEP_S) + 1)

    def command(self, world: World) -> Command:
        assert world.roadmap.half_width is not None
        kept = np.exp(-STEP_S / self.WANDER_S)
        noise = self._filtered_noise
        noise[0] = kept * noise[0] + np.sqrt(1 - kept**2) * self._rng.standard_normal(noise.shape[1])
        noise[1] = kept * noise[1] + (1 - kept) * np.sqrt(2) * noise[0]
        line_m = (self.WANDER * noise[1]).clip(-0.6, 0.6) * world.roadmap.half_width[world.sample]
        late_s = self.REACTION_S + world.late_s + world.car.steering_lag_s
        self._recent_steering.append(_pursue(world, late_s, 0.2 + 3 * late_s, line_m=line_m))
        return Command(np.rint(self._recent_steering[0] / self.STICK_STEP) * self.STICK_STEP)


def check_driver(name: str) -> str:
    if name not in ("expert", "novice", "straight"):
        raise InputError(f"unknown driver '{name}': choose from expert, novice, straight")
    return name


def scripted(name: str, world: World) -> Driver:
    """The scripted driver with this name. For a small car, the novice uses a stick instead of keys."""
    if check_driver(name) == "novice":
        return (StickNovice if world.car.small else Novice)(world.scene.generators(Use.DRIVER)[0], len(world.scene))
    return Expert() if name == "expert" else Straight()
