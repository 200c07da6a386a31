"""Turns a drive in the simulator into a recording."""

import secrets
from collections.abc import Sequence

from alvinn.data.files import PathLike
from alvinn.data.geometry import Vehicle
from alvinn.data.recorder import Recorder, Tape
from alvinn.data.recording import Recording
from alvinn.data.source import Source
from alvinn.data.store import MAX_FRAMES, Header
from alvinn.simulation.venue import venue_for
from sim.camera import RATE_HZ
from sim.car import Car
from sim.circuits.building import TrackLike
from sim.defaults import CLEAR, LESSON_S
from sim.drivers import scripted
from sim.errors import check_range
from sim.loop import LOST_M, Drive, Tick
from sim.road import Roads
from sim.scene import Scene, Stream
from sim.world import World

OFF_ROAD_M = 1.5  # a car that is further than this from the lane centre is off the road


def header_of(world: World) -> Header:
    scene, car = world.scene, world.car
    top_speed = world.pedals.top_speed if world.pedals else None
    return Header(
        source=Source(car.camera.rows, car.camera.columns),
        camera=car.true_camera,
        vehicle=Vehicle(car.lock * car.scale, 0.0, car.steering_lag_s, world.late_s, top_speed),
        car=car.name,
        car_toml=car.toml,
        track=scene.track.name if scene.track else "",
        edged=scene.roadmap.half_width is not None and not car.small,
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
    """Drive one car for one step, and record the frame that the driver saw before the step.

    Nothing else passes from the simulator's true road to a lesson. The simulator stands in for a person who sorts a
    recording: it names the road type, and says when the car is off the road. Neither of those is an input or a target
    of any network.
    """
    world = drive.world
    frame = world.frames[0]
    road = world.scene.roads[world.kind[0]].name
    tick = drive.tick()
    off_road = bool(tick.strayed[0] > OFF_ROAD_M)
    speed = tick.speed[0] / world.car.scale
    for recorder in recorders:
        recorder.add(frame, tick.steering[0], speed, driver, road, off_road, tick.pedal[0])
        if tick.put_back[0] or tick.kicked or tick.restarted[0]:
            recorder.cut()
    return tick


def teaching_world(
    roads: Roads,
    seed: int = 0,
    speed: float | None = None,
    conditions: str | Sequence[str] = CLEAR,
    delay_s: float = 0.0,
    car: PathLike | Car | None = None,
    track: TrackLike | None = None,
) -> World:
    """A world with one car. Generated tracks come from the teaching stream, which test drives never use."""
    venue = venue_for([], roads, car, track, seed=seed)
    scene = Scene(venue.roads, seed, Stream.TEACHING, conditions=conditions, track=venue.track)
    return World(scene, speed, delay_s, venue.car)


def record_scripted(world: World, driver: str, ticks: int, recorder: Recorder) -> None:
    drive = Drive(world, scripted(driver, world), LOST_M)
    for _ in range(ticks):
        record_tick(drive, [recorder], driver)


def record(
    roads: Roads,
    driver: str = "expert",
    seconds: float = LESSON_S,
    seed: int = 0,
    speed: float | None = None,
    conditions: str | Sequence[str] = CLEAR,
    delay_s: float = 0.0,
    car: PathLike | Car | None = None,
    track: TrackLike | None = None,
) -> Recording:
    """Record a scripted driver on a teaching track. The recording is kept in memory."""
    world = teaching_world(roads, seed, speed, conditions, delay_s, car, track)
    ticks = ticks_in(seconds)
    tape = Tape(header_of(world))
    record_scripted(world, driver, ticks, tape)
    return tape.recording()
