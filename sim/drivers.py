"""Scripted drivers. They alone may see the true road."""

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
    """One value for each car, or one for all."""

    steering: Array
    hand_back: Array | bool = False
    network: Array | int = -1  # which network steers
    confidence: Array | float = np.nan
    # A car with pedals is given one of these. With neither it cruises at the default speed.
    speed: Array | float = np.nan  # wanted, in m/s
    pedal: Array | float = np.nan  # from full brake, −1, to full throttle


class Driver(Protocol):
    def command(self, world: World) -> Command: ...


def _pursue(
    world: World, foresight_s: float, lookahead_s: float, bend_gain: Array | float = 1.0, line_m: Array | float = 0.0
) -> Array:
    """Steering that follows the bend `foresight_s` ahead and is back on the chosen line in `aim_s`."""
    speed = world.cars.speed
    bend = world.roadmap.curvature[world.roadmap.sample(world.along + speed * foresight_s)]
    lookahead_m = np.maximum(speed * lookahead_s, 4.0)
    miss_m = world.offset - line_m + lookahead_m * world.heading_error
    return ((bend * bend_gain - 2 * miss_m / lookahead_m**2) / world.car.lock).clip(-1, 1)


def _sensible_speed(world: World, foresight_s: float) -> Array:
    """It slows in good time, but does not speed up until it is out of the bend."""
    ahead = world.roadmap.sample(world.along + world.cars.speed * foresight_s)
    return np.minimum(world.sensible_speeds[ahead], world.sensible_speeds[world.sample])


class Expert:
    """Knows the road and the car's lag exactly."""

    def command(self, world: World) -> Command:
        steering = _pursue(
            world, world.car.steering_lag_s + STEP_S / 2 + world.late_s, lookahead_s=0.7 + 4 * world.delay_s
        )
        return Command(steering, speed=_sensible_speed(world, CRUISE_S + STEP_S) if world.pedals else np.nan)


class Straight:
    """Never steers: the baseline that every test must be able to fail."""

    def command(self, world: World) -> Command:
        return Command(np.zeros(len(world.scene)))


class Novice:
    """Stands in for a person at a keyboard: late, inexact, and with only left, right or nothing to press."""

    REACTION_S = 0.2
    LINE_ERROR_M = 0.36  # where it believes the lane's centre is wanders by this much,
    BEND_ERROR = 0.12  # and its reading of a bend by this share,
    WANDER_S = 2.0  # both over about this long.
    HALF_LANE_M = 1.8
    SLACK = 0.03  # a smaller steering error is not worth a key press
    SPEED_ERROR = 0.13  # its sense of the right speed wanders by this share
    SPEED_SLACK = 0.06  # it lifts off when too fast, and brakes when too fast by this share

    def __init__(self, rng: np.random.Generator, cars: int) -> None:
        self._rng = rng
        self._misjudged = rng.standard_normal((2, cars))
        self._haste = np.zeros(cars)
        self._seen = deque([np.zeros(cars)], maxlen=round(self.REACTION_S / STEP_S) + 1)
        self._felt = self._seen.copy()
        self.wheel: Array = np.zeros(cars)
        self.key: Array = np.zeros(cars)

    def command(self, world: World) -> Command:
        kept = np.exp(-STEP_S / self.WANDER_S)
        self._misjudged *= kept
        self._misjudged += np.sqrt(1 - kept**2) * self._rng.standard_normal(self._misjudged.shape)
        bend_gain, line_m = 1 + self.BEND_ERROR * self._misjudged[0], self.LINE_ERROR_M * self._misjudged[1]
        if (half_width := world.roadmap.half_width) is not None:  # a wide track has no lane to keep to
            line_m = line_m * half_width[world.sample] / self.HALF_LANE_M
        self._seen.append(_pursue(world, 0.45, 1.1, bend_gain, line_m))
        wanted = self._seen[0]
        short = wanted - self.wheel
        # Letting go turns the wheel back, so it presses only to turn further or to cross the centre.
        presses = (short * wanted > 0) & (np.abs(wanted) > self.SLACK * useful_lock(world.car, world.cars.speed))
        self.key = np.sign(short) * presses
        self.wheel = turn_wheel(self.wheel, self.key, world.cars.speed, STEP_S, world.car)
        if not world.pedals:
            return Command(self.wheel)
        self._haste = kept * self._haste + np.sqrt(1 - kept**2) * self._rng.standard_normal(len(wanted))
        self._felt.append(world.cars.speed / (_sensible_speed(world, 0) * (1 + self.SPEED_ERROR * self._haste)) - 1)
        excess = self._felt[0]
        return Command(self.wheel, pedal=np.select([excess > self.SPEED_SLACK, excess > 0], [-1.0, 0.0], 1.0))


class StickNovice:
    """Stands in for a person with a radio: it wanders about the lane, and moves the stick late and in coarse steps."""

    WANDER = 0.25  # of the half lane, as a standard deviation: so it strays by up to a quarter of the lane
    WANDER_S = 1.5  # of each of the two filters that make it wander
    REACTION_S = 0.13
    STICK_STEP = 1 / 3

    def __init__(self, rng: np.random.Generator, cars: int) -> None:
        self._rng, self._whim = rng, rng.standard_normal((2, cars))
        self._seen = deque([np.zeros(cars)], maxlen=round(self.REACTION_S / STEP_S) + 1)

    def command(self, world: World) -> Command:
        assert world.roadmap.half_width is not None
        kept, whim = np.exp(-STEP_S / self.WANDER_S), self._whim
        whim[0] = kept * whim[0] + np.sqrt(1 - kept**2) * self._rng.standard_normal(whim.shape[1])
        whim[1] = kept * whim[1] + (1 - kept) * np.sqrt(2) * whim[0]
        line_m = (self.WANDER * whim[1]).clip(-0.6, 0.6) * world.roadmap.half_width[world.sample]
        late_s = self.REACTION_S + world.late_s + world.car.steering_lag_s
        self._seen.append(_pursue(world, late_s, 0.2 + 3 * late_s, line_m=line_m))
        return Command(np.rint(self._seen[0] / self.STICK_STEP) * self.STICK_STEP)


def check_driver(name: str) -> str:
    if name not in ("expert", "novice", "straight"):
        raise InputError(f"unknown driver '{name}': choose from expert, novice, straight")
    return name


def scripted(name: str, world: World) -> Driver:
    if check_driver(name) == "novice":
        return (StickNovice if world.car.small else Novice)(world.scene.generators(Use.DRIVER)[0], len(world.scene))
    return Expert() if name == "expert" else Straight()
