"""Fits the small network that turns any pilot's clues into its confidence, and writes alvinn/pilot/confidence.json.

python benchmarks/fit_confidence.py [--keep FOLDER]

Pilots of many kinds are shown their own road and their rivals' roads, or their own room and other rooms. All of it is
simulated, with seeds below 100. Run it again after a change to the clues, or a large one to training.
"""

import argparse
import json
import pickle
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from cameras import MILD, filmed
from joblib import Parallel, delayed
from PIL import Image

import alvinn
from alvinn.lab.teach import teaching_world
from alvinn.learn.lesson import make_lesson
from alvinn.learn.live import learn_live
from alvinn.learn.offline import learn
from sim.defaults import CLEAR, HARD, ROADS
from sim.drivers import Expert, scripted
from sim.loop import LOST_M, Drive
from sim.road import load_roads
from sim.scene import Scene
from sim.world import World

ROOMS = range(14)
# Each teaches all five road types: the seed, conditions, teacher, seconds, way of learning, and changed settings.
LESSONS = [
    (11, HARD, "novice", 120, learn, {}),
    (12, CLEAR, "novice", 120, learn, {}),
    (13, HARD, "novice", 120, learn, {}),
    (14, CLEAR, "expert", 60, learn, {}),
    (15, CLEAR, "novice", 60, learn, {"channels": 1}),
    (16, CLEAR, "novice", 15, learn_live, {}),
    (17, HARD, "novice", 45, learn_live, {}),
    (18, CLEAR, "novice", 60, learn, {"views": False, "epochs": 20}),
    (19, CLEAR, "novice", 30, learn, {"epochs": 8, "hidden": 16}),
]
UNLEARNED = 20  # the seed of lessons whose steering is shuffled


def kept(folder: Path, make, *arguments):
    path = folder / f"{make.__name__}-{'-'.join(map(str, arguments))}.pickle"
    if not path.exists():
        path.write_bytes(pickle.dumps(make(*arguments)))
    return pickle.loads(path.read_bytes())


def road_pilot(road: str, number: int) -> alvinn.Pilot:
    if number == len(LESSONS):
        lesson = make_lesson([alvinn.record(road, "novice", 30, UNLEARNED)])
        lesson = replace(lesson, frames=np.random.default_rng(0).permutation(lesson.frames))
        return learn(lesson, 0, alvinn.Settings(**[{}, {"learning_rate": 1e-6}, {"l2": 3000}][ROADS.index(road) % 3]))
    seed, conditions, teacher, seconds, way, changes = LESSONS[number]
    settings = alvinn.Settings(**changes)
    return way(make_lesson([alvinn.record(road, teacher, seconds, seed, conditions=conditions)]), seed, settings)


def room_pilot(room: int) -> alvinn.Pilot:
    return alvinn.train(alvinn.record("tape", "novice", 30 if room % 2 else 90, room), room)


def filmed_drive(world: World, ticks: int, every: int) -> tuple[np.ndarray, np.ndarray]:
    """Some of the frames of a kicked novice, and what the expert would steer in each."""
    drive, seen = Drive(world, scripted("novice", world), kicks=not world.car.small), []
    for tick in range(ticks):
        if tick % every == every - 1:
            seen.append((world.frames, Expert().command(world).steering))
        drive.tick()
    frames, steering = map(np.concatenate, zip(*seen, strict=True))
    return frames, steering


def road_frames(road: str, conditions: str) -> tuple[np.ndarray, np.ndarray]:
    scene = Scene(load_roads(road), list(range(30, 90)), episodes=range(60), conditions=conditions)
    return filmed_drive(World(scene), *((2000, 20) if conditions == HARD else (400, 20)))


def room_frames(room: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In other light and on other tracks; and then from beside the track, heading away from it."""
    taught = teaching_world("tape", room)
    world = World(Scene(taught.scene.roads, room + 50, episodes=range(4)), car=taught.car)
    frames, steering = filmed_drive(world, 900, 9)
    rng, off = np.random.default_rng(room), []
    for _ in range(40):
        world.put_back(np.ones(4, bool), rng.uniform(0, world.roadmap.length, 4))
        side = rng.choice([-1, 1], 4)
        world.throw(side * world.roadmap.half_width[0] * rng.uniform(1.2, 3, 4), side * rng.uniform(0.15, 1, 4))
        off.append(world.frames)
    return frames, steering, np.concatenate(off)
