"""The one driving loop. A person, a scripted driver, a pilot and an arbiter all drive through it."""

from typing import NamedTuple

import numpy as np

from sim.arrays import Array
from sim.camera import RATE_HZ
from sim.drivers import Command, Driver, Expert
from sim.errors import InputError
from sim.scene import Use
from sim.world import World

INTERVENTION_M = 1.0
LOST_M = 3.5  # a teacher has more room than a policy under test
HAND_BACK_TICKS = 2 * RATE_HZ
KICK_TICKS = 10 * RATE_HZ
KICK_M = 0.6
KICK_TURN = np.radians(4)


class Tick(NamedTuple):
    """One step, for each car: where it was, what was commanded, and what came of it."""

    command: Command
    steering: Array
    speed: Array
    sample: Array
    offset: Array
    handed_back: Array  # the expert steered in the driver's place
    put_back: Array  # the step ended beyond the leash
    kicked: bool


class Drive:
    def __init__(self, world: World, driver: Driver, leash_m: float = INTERVENTION_M, kicks: bool = False) -> None:
        self.world, self.driver, self.leash_m = world, driver, leash_m
        self._kicks = world.scene.generators(Use.KICKS) if kicks else []
        self._expert_until = np.zeros(len(world.scene), int)
        self._handed_back = np.zeros(len(world.scene), bool)

    def tick(self) -> Tick:
        world = self.world
        command = self.driver.command(world)
        if not np.isfinite(command.steering).all():
            raise InputError("the policy's steering is not a finite number")
        steering = command.steering.clip(-1, 1)

        self._expert_until[command.hand_back & ~self._handed_back] = world.ticks + HAND_BACK_TICKS
        self._handed_back = handed_back = command.hand_back | (world.ticks < self._expert_until)
        if handed_back.any():
            steering = np.where(handed_back, Expert().command(world).steering, steering)

        before = world.cars.speed, world.sample, world.offset
        world.step(steering)
        kicked = bool(self._kicks) and world.ticks % KICK_TICKS == 0
        if kicked:
            side = np.array([rng.choice([-1, 1]) for rng in self._kicks])
            world.throw(side * KICK_M, side * KICK_TURN)
        lost = np.abs(world.offset) > self.leash_m
        if lost.any():
            world.put_back(lost)
        return Tick(command, steering, *before, handed_back, lost, kicked)
