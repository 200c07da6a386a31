"""Seats a policy in the driving loop. The policy is given camera frames and nothing else."""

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
        """A number, or something with `.steering` and perhaps `.hand_back` and `.speed`."""


@dataclass(frozen=True)
class Factory:
    """Makes a new policy for each episode."""

    make: Callable[[], "Policy"]


Policy = Steers | Factory | str  # a string names a scripted driver


class ArbiterDriver:
    def __init__(self, arbiter: Arbiter) -> None:
        self.arbiter = arbiter

    def command(self, world: World) -> Command:
        decisions = self.decide(world.frames, world.car)
        return Command(
            decisions.steering, decisions.hand_back, decisions.network, decisions.confidence, decisions.speed
        )

    def decide(self, frames: Array, car: Car) -> Decisions:
        """The steering is rescaled to this car's lock."""
        decisions = self.arbiter.steer_batch(frames)
        ratios = np.array([lock_ratio(pilot, car) for pilot in self.arbiter.pilots])
        return decisions._replace(steering=(decisions.steering * ratios[decisions.network]).clip(-1, 1))


class _OneCarDriver:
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
    """Other policies may remember earlier frames, so they get one car at a time."""
    return type(policy) in (str, Pilot, Arbiter)


def as_driver(policy: Policy, world: World) -> Driver:
    """A driver with no memory of any earlier episode."""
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
