"""Recording a simulated drive: the step from the world to a recording."""

import secrets
from collections.abc import Sequence

from alvinn.data.geometry import Vehicle
from alvinn.data.recorder import Recorder, Tape
from alvinn.data.recording import Recording
from alvinn.data.store import MAX_FRAMES, Header
from sim.camera import RATE_HZ
from sim.car import FULL_LOCK, STEERING_LAG_S
from sim.defaults import CLEAR, LESSON_S, SPEED
from sim.drivers import scripted
from sim.errors import check_range
from sim.loop import LOST_M, Drive, Tick
from sim.road import Roads
from sim.scene import Scene, Stream
from sim.world import World


def header_of(world: World) -> Header:
    scene = world.scene
    return Header(
        camera=world.camera,
        vehicle=Vehicle(FULL_LOCK, lag_s=STEERING_LAG_S, delay_s=world.delay_s),
        seed=scene.seed,
        conditions=",".join(sorted(scene.conditions)) or CLEAR,
        roads={road.name: road.toml for road in scene.roads},
    )


def new_seed() -> int:
    return secrets.randbelow(10**6)


def ticks_in(seconds: float) -> int:
    check_range("seconds", seconds, 0.1, MAX_FRAMES // RATE_HZ)
    return round(seconds * RATE_HZ)


def record_tick(drive: Drive, recorders: Sequence[Recorder], driver: str) -> Tick:
    """Drive one step of one car, and record what was seen before it."""
    world = drive.world
    frame, road = world.frames[0], world.scene.roads[world.kind[0]].name
    tick = drive.tick()
    for recorder in recorders:
        recorder.add(frame, tick.steering[0], tick.speed[0], driver, road, tick.offset[0])
        if tick.put_back[0] or tick.kicked:
            recorder.cut()
    return tick


def teaching_world(
    roads: Roads, seed: int = 0, speed: float = SPEED, conditions: str | Sequence[str] = CLEAR, delay_s: float = 0.0
) -> World:
    return World(Scene(roads, seed, Stream.TEACHING, conditions=conditions), speed, delay_s)


def record_scripted(world: World, driver: str, ticks: int, recorder: Recorder) -> None:
    drive = Drive(world, scripted(driver, world), LOST_M)
    for _ in range(ticks):
        record_tick(drive, [recorder], driver)


def record(
    roads: Roads,
    driver: str = "expert",
    seconds: float = LESSON_S,
    seed: int = 0,
    speed: float = SPEED,
    conditions: str | Sequence[str] = CLEAR,
    delay_s: float = 0.0,
) -> Recording:
    """A scripted drive on a teaching track, in memory."""
    world = teaching_world(roads, seed, speed, conditions, delay_s)
    record_scripted(world, driver, ticks_in(seconds), tape := Tape(header_of(world)))
    return tape.recording()
