"""Other people's cameras and cars, mounted on our simulator. A pilot is told nothing about them.

python benchmarks/rigs.py [SEED]    Two minutes of `novice` on each road, and then 10 km with kicks.
"""

import sys
from dataclasses import dataclass, field

import numpy as np
from joblib import Parallel, delayed
from scipy.ndimage import map_coordinates

from alvinn import Arbiter, Recording, train
from sim.camera import RATE_HZ, Camera
from sim.defaults import ROADS
from sim.drivers import Command, scripted
from sim.loop import LOST_M, Drive
from sim.measures import Report, log_drive
from sim.render import Renderer
from sim.scene import Scene, Stream
from sim.world import World


@dataclass(frozen=True)
class Rig:
    camera: Camera = field(default_factory=Camera)
    lock: float = 1.0  # times the van's; negative if positive steering is left
    centre: float = 0.0  # the steering that goes straight
    delay_s: float = 0.0
    every: int = 1  # simulator steps to a frame
    clock: float = 1.0  # time runs this much faster, so the rate and the speed are higher and the lag is shorter
    speed: float = 12.0
    bonnet: float = 0.0  # the share of the picture's height that it hides
    barrel: float = 0.0  # a wide lens's distortion
    stops: bool = False  # the teacher's speed swings by 40%, and it stands for 5 s in every 30
    keys: bool = False  # the teacher's steering is only -1, 0 or 1

    @property
    def rate_hz(self) -> float:
        return RATE_HZ * self.clock / self.every

    def film(self, renderer: Renderer, world: World) -> np.ndarray:
        images = renderer.draw(world.pose)
        down, right = np.indices(images.shape[1:3]) / (np.array(images.shape[1:3])[:, None, None] - 1) * 2 - 1
        if self.barrel:
            at = np.array([down, right]) * (1 + self.barrel * (down**2 + right**2)) / (1 + self.barrel)
            at = (at + 1) / 2 * (np.array(images.shape[1:3])[:, None, None] - 1)
            planes = [
                [map_coordinates(p, at, order=1, mode="nearest") for p in each.transpose(2, 0, 1)] for each in images
            ]
            images = np.array(planes).transpose(0, 2, 3, 1)
        hidden = down > 1 - 2 * self.bonnet * (1 - 0.4 * right**2)
        images[:, hidden] = images[:, ::-1][:, hidden] // 8 + np.array([120, 20, 20], np.uint8)  # it mirrors the sky
        return images

    def record(self, road: str, seed: int, seconds: float = 120, driver: str = "novice") -> Recording:
        """Nothing but images, steering and a rate."""
        world = World(Scene(road, seed, Stream.TEACHING), self.speed, self.delay_s)
        renderer, teacher = Renderer(world.scene, self.camera), scripted(driver, world)
        images, steering, segment = [], [], [0]
        adapter = _Adapter(self, lambda: np.array(steering[-1:]))
        drive, owed = Drive(world, adapter, LOST_M), 0.0
        for tick in range(round(seconds * self.rate_hz) * self.every):
            time = tick / RATE_HZ / self.clock
            if self.stops:
                world.cars.speed[:] = (
                    self.speed * (1 + 0.4 * np.sin(time / 2)) * np.clip(abs(time % 30 - 15) - 2.5, 0, 1)
                )
            wanted = float(teacher.command(world).steering[0]) / self.lock
            if tick % self.every == 0:
                if self.keys:
                    owed += wanted
                    owed -= (wanted := float(np.clip(round(owed), -1, 1)))
                images.append(self.film(renderer, world)[0])
                steering.append(np.clip(wanted + self.centre, -1, 1))
                segment.append(segment[-1])
            segment[-1] += int(drive.tick().put_back[0])
        return Recording.from_arrays(images, steering, self.rate_hz, segment=segment[:-1])

    def drive(self, arbiter: Arbiter, road: str, seed: int, km: float = 10, kicks: bool = True) -> Report:
        world = World(Scene(road, seed, episodes=range(5)), self.speed, self.delay_s)
        renderer, decided = Renderer(world.scene, self.camera), []

        def steer() -> np.ndarray:
            if world.ticks % self.every == 0:
                decided[:] = [arbiter.steer_batch(self.film(renderer, world))]
            adapter.hand_back = decided[0].hand_back
            return decided[0].steering

        adapter = _Adapter(self, steer)
        log = log_drive(Drive(world, adapter, kicks=kicks), round(km * 200 / self.speed * RATE_HZ))
        return Report.of(log, world.scene)


class _Adapter:
    def __init__(self, rig: Rig, steer: object) -> None:
        self.rig, self.steer, self.hand_back = rig, steer, False

    def command(self, world: World) -> Command:
        return Command((self.steer() - self.rig.centre) * self.rig.lock, self.hand_back)


RIGS = {
    "our own": Rig(),
    "low and level, twice the lock, 30 Hz": Rig(Camera(60, 80, 1.2, 0.05, 1.1, 0.86), lock=2, clock=2, speed=6),
    "high and steep, late, 7.5 Hz": Rig(Camera(48, 64, 3.5, 0.5, 1.3, 1.0), lock=1.3, delay_s=0.07, every=2),
    "wide lens, bonnet, reversed, off centre": Rig(
        Camera(72, 96, 1.5, 0.2, 1.9, 1.6), lock=-1.5, centre=0.15, bonnet=0.2, barrel=0.15
    ),
    "narrow lens, five times the lock, 20 Hz": Rig(Camera(64, 96, 1.6, 0.08, 0.7, 0.48), lock=5, clock=4 / 3, speed=9),
    "changing speed, and stops": Rig(Camera(48, 64, 1.8, 0.2, 1.2, 0.95), stops=True),
    "steered by three keys": Rig(Camera(48, 64, 1.8, 0.2, 1.2, 0.95), keys=True),
    "looking steeply down": Rig(Camera(64, 64, 11, 1.1, 0.9, 0.9)),
}


def trial(rig: Rig, road: str, seed: int) -> Report:
    return rig.drive(Arbiter([train(rig.record(road, seed), seed)], rig.rate_hz), road, seed)


if __name__ == "__main__":
    chosen = int(sys.argv[1]) if sys.argv[1:] else 101
    trials = (delayed(trial)(rig, road, chosen) for rig in RIGS.values() for road in ROADS)
    reports = Parallel(-1, return_as="generator")(trials)
    print(f"rig | interventions on {', '.join(ROADS)} | mean offset | most handed back")
    for name in RIGS:
        five = [next(reports) for _ in ROADS]
        counts, handed_back = [each.interventions for each in five], max(each.handback_share for each in five)
        print(f"{name} | {counts} | {Report.total(five).mean_offset_m:.2f} | {handed_back:.4f}", flush=True)
