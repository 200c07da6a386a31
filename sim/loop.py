"""The one driving loop. A person, a scripted driver, a pilot and an arbiter all drive through it."""

from typing import NamedTuple

import numpy as np

from sim.arrays import Array
from sim.camera import RATE_HZ
from sim.defaults import SPEED
from sim.drivers import Command, Driver, Expert
from sim.errors import InputError
from sim.scene import Use
from sim.world import INTERVENTION_M, World

LOST_M = 3.5  # the reset threshold for a teacher, who is given more room than a policy under test
HAND_BACK_TICKS = 2 * RATE_HZ  # after a hand-back, the expert steers for at least this long
KICK_TICKS = 10 * RATE_HZ  # the time between kicks, which push the car sideways and turn it
KICK_M = 0.6
KICK_TURN = np.radians(4)


class Tick(NamedTuple):
    """The record of one step, for each car: where the car was, what was commanded, and what happened."""

    command: Command
    steering: Array
    speed: Array
    sample: Array
    offset: Array
    strayed: Array
    pedal: Array  # NaN while the speed is held
    handed_back: Array  # the expert steered in the driver's place
    put_back: Array  # the car strayed beyond the reset threshold, and was put back on the lane centre
    kicked: bool
    gained: Array  # metres along the road
    restarted: Array  # the car reached the end of an open road, and is at the start again


class Drive:
    """Lets a driver steer the cars of a world, one step at a time, and puts back any car that strays too far."""

    def __init__(
        self, world: World, driver: Driver, reset_threshold_m: float = INTERVENTION_M, kicks: bool = False
    ) -> None:
        self.world, self.driver = world, driver
        self.reset_threshold_m = reset_threshold_m
        self._kicks = world.scene.generators(Use.KICKS) if kicks else []
        self._expert_until = np.zeros(len(world.scene), int)
        self._handed_back = np.zeros(len(world.scene), bool)
        self._no_pedal = np.full(len(world.scene), np.nan)

    def tick(self) -> Tick:
        world = self.world
        command = self.driver.command(world)
        if not np.isfinite(command.steering).all():
            raise InputError("the policy's steering is not a finite number")
        steering = command.steering.clip(-1, 1)

        self._expert_until[command.hand_back & ~self._handed_back] = world.ticks + HAND_BACK_TICKS
        self._handed_back = handed_back = command.hand_back | (world.ticks < self._expert_until)
        pedal = self._pedal(command)
        if handed_back.any():
            expert = Expert().command(world)
            steering = np.where(handed_back, expert.steering, steering)
            pedal = np.where(handed_back, self._pedal(expert), pedal)

        along = world.along
        before = (world.cars.speed, world.sample, world.offset, world.strayed)
        world.step(steering, pedal if world.pedals else None)
        kicked = bool(self._kicks) and world.ticks % KICK_TICKS == 0
        if kicked:
            side = np.array([rng.choice([-1, 1]) for rng in self._kicks])
            world.throw(side * KICK_M, side * KICK_TURN)
        lost = world.strayed > self.reset_threshold_m
        if lost.any():
            world.put_back(lost)
        lap_m = world.roadmap.length
        gained = (world.along - along + lap_m / 2) % lap_m - lap_m / 2  # `along` wraps round at the end of a lap
        restarted = np.zeros(len(lost), bool)
        if not world.roadmap.closed and (restarted := world.along >= (finish := world.roadmap.tracks[0].length)).any():
            gained = np.minimum(gained, finish - along)
            world.put_back(restarted, along * 0)
        return Tick(command, steering, *before, pedal, handed_back, lost, kicked, gained, restarted)

    def _pedal(self, command: Command) -> Array:
        """The pedal that the command gives, or else the pedal that cruise control chooses for its speed."""
        if not (pedals := self.world.pedals):
            return self._no_pedal
        cruising = pedals.pedal_for(np.nan_to_num(np.asarray(command.speed), nan=SPEED), self.world.cars.speed)
        return np.where(np.isnan(command.pedal), cruising, np.clip(command.pedal, -1, 1))
