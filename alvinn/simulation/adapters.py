"""Adapts a policy to the simulator's driving loop. The policy is given camera frames and nothing else."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from alvinn.driving.arbiter import Arbiter, Decisions
from alvinn.driving.pilot import Pilot
from alvinn.simulation.venue import lock_ratio
from sim.arrays import Array
from sim.car import Car
from sim.drivers import Command, Driver, scripted
from sim.errors import InputError
from sim.world import World


class Steers(Protocol):
    def steer(self, frame: Array, /) -> Any:
        """Return the steering as a number, or an object with `.steering` and optionally `.hand_back` and `.speed`."""


@dataclass(frozen=True)
class Factory:
    """Makes a new policy for each episode."""

    make: Callable[[], "Policy"]


Policy = Steers | Factory | str  # a string names a scripted driver


class ArbiterDriver:
    """Lets an arbiter drive all the cars of a world at once."""

    def __init__(self, arbiter: Arbiter) -> None:
        self.arbiter = arbiter

    def command(self, world: World) -> Command:
        decisions = self.decide(world.frames, world.car)
        return Command(
            decisions.steering, decisions.hand_back, decisions.network, decisions.confidence, decisions.speed
        )

    def decide(self, frames: Array, car: Car) -> Decisions:
        """The arbiter's decisions for these frames, with the steering rescaled to this car's full lock."""
        decisions = self.arbiter.steer_batch(frames)
        ratios = np.array([lock_ratio(pilot, car) for pilot in self.arbiter.pilots])
        return decisions._replace(steering=(decisions.steering * ratios[decisions.network]).clip(-1, 1))


class _OneCarDriver:
    """Lets any object with a `steer(frame)` method drive a single car."""

    def __init__(self, policy: Steers) -> None:
        self.policy = policy

    def command(self, world: World) -> Command:
        answer = self.policy.steer(world.frames[0].copy())
        try:
            steering = np.asarray(getattr(answer, "steering", answer), float).reshape(1)
            speed = np.asarray(getattr(answer, "speed", None), float).reshape(1)  # None becomes NaN
        except (TypeError, ValueError) as error:
            raise InputError(f"a policy's steer() must return a number or a decision, not {answer!r:.60}") from error
        return Command(steering, bool(getattr(answer, "hand_back", False)), speed=speed)


def drives_many(policy: Policy) -> bool:
    """Whether the policy can drive many cars at once.

    A user's own policy may remember earlier frames, so it gets one car at a time.
    """
    return type(policy) in (str, Pilot, Arbiter)


def as_driver(policy: Policy, world: World) -> Driver:
    """Wrap the policy as a driver for `world`, with no memory of any earlier episode."""
    if isinstance(policy, Factory):
        return as_driver(policy.make(), world)
    if isinstance(policy, str):
        return scripted(policy, world)
    if type(policy) is Pilot:
        return ArbiterDriver(Arbiter([policy]))
    if type(policy) is Arbiter:
        arbiter = copy(policy)
        arbiter.reset()
        return ArbiterDriver(arbiter)
    if not hasattr(policy, "steer"):
        raise InputError(f"a policy needs a steer(frame) method, and a {type(policy).__name__} has none")
    getattr(policy, "reset", lambda: None)()
    return _OneCarDriver(policy)
