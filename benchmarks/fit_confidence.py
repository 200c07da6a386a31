"""Fits the small network that turns any pilot's features into its confidence, and writes alvinn/model/confidence.json.

python benchmarks/fit_confidence.py [--keep FOLDER]

Pilots of many kinds are shown their own road and their rivals' roads, or their own room and other rooms. All of it is
simulated, with seeds below 100. Run it again after a change to the features, or a large one to training.
"""

import argparse
import json
import pickle
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from cameras import MILD, filmed
from joblib import Parallel, delayed

import alvinn
from alvinn.evaluation.closed_loop import Course
from alvinn.model.confidence import WEIGHTS
from alvinn.model.migration import joined
from alvinn.net import Adam, Network
from alvinn.simulation.record import teaching_world
from alvinn.training.lesson import make_lesson
from alvinn.training.live.learner import learn_live
from alvinn.training.offline.loop import learn
from sim.defaults import CLEAR, HARD, ROADS
from sim.drivers import Expert, scripted
from sim.loop import Drive
from sim.road import load_roads
from sim.scene import Scene
from sim.world import World


def with_witness(lesson, seed: int, settings: alvinn.Settings) -> alvinn.Pilot:
    """As a model of format 2 is, once it is loaded."""
    retina = learn(lesson, seed, replace(settings, epochs=1)).retina
    first = learn(lesson, seed, replace(settings, retina=replace(retina, others=())))
    second = learn(lesson, seed, replace(settings, retina=retina.others[0], reconstruction=False))
    return replace(
        first, network=joined(first.network, second.network), retina=replace(retina, others=retina.others[:1])
    )


HIDDEN, STEPS, BATCH, DECAY = 10, 6000, 512, 5e-5
WRONG = 0.5  # of full steering, from the expert's
HOPELESS = 20  # interventions in 2 km of its own road
ONE_SIDED = ("two-lane", "highway")  # whose mirror image is another road
ROOMS, TRACKS = range(14), ("hill-climb", "knot", "meadow", "paperclip")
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
    (21, CLEAR, "novice", 90, with_witness, {}),
    (22, CLEAR, "novice", 8, learn_live, {"initial_range": 0}),
    (23, CLEAR, "novice", 30, learn, {"epochs": 4, "hidden": 1}),
]
# These learn nothing, from frames that are shuffled.
_WAYS = (
    {"views": False},
    {"learning_rate": 1e-6},
    {"l2": 3000},
    {"views": False, "epochs": 3},
    {"l2": 300, "epochs": 1},
)
UNLEARNED = dict(zip(ROADS, _WAYS, strict=True))


def kept(folder: Path, make, *arguments):
    path = folder / f"{make.__name__}-{'-'.join(map(str, arguments))}.pickle"
    if not path.exists():
        path.write_bytes(pickle.dumps(make(*arguments)))
    return pickle.loads(path.read_bytes())


def road_pilot(road: str, number: int) -> alvinn.Pilot:
    if number == len(LESSONS):
        lesson = make_lesson([alvinn.record(road, "novice", 30, 20)])
        lesson = replace(lesson, frames=np.random.default_rng(0).permutation(lesson.frames))
        return learn(lesson, 0, alvinn.Settings(**UNLEARNED[road]))
    seed, conditions, teacher, seconds, way, changes = LESSONS[number]
    settings = alvinn.Settings(**changes)
    return way(make_lesson([alvinn.record(road, teacher, seconds, seed, conditions=conditions)]), seed, settings)


def room_pilot(room: int) -> alvinn.Pilot:
    return alvinn.train(alvinn.record("tape", "novice", 30 if room % 2 else 90, room), room)


def racing_pilot(seed: int) -> alvinn.Pilot:
    return alvinn.train(
        alvinn.record("circuit", "novice", 90, seed, car="racer", track=TRACKS[seed % len(TRACKS)]), seed
    )


def racing_frames(track: str) -> np.ndarray:
    return alvinn.record("circuit", "novice", 90, 30, car="racer", track=track).frames[::2]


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


def later_frames(room: int) -> np.ndarray:
    """Of the lesson's own drive, after the part that was learned from."""
    return filmed_drive(teaching_world("tape", room), 2700, 9)[0][-150:]


def changed(pictures: np.ndarray, share: float) -> np.ndarray:
    """A share of them through cameras that differ a little, or are overexposed."""
    pictures, rows = pictures.copy(), np.random.default_rng(0).permutation(len(pictures))[: int(share * len(pictures))]
    changes = [*MILD.values(), *[MILD["overexposed"]] * 3]
    for change, some in zip(changes, np.array_split(rows, len(changes)), strict=True):
        pictures[some] = filmed(change, pictures[some])
    return pictures


def cases(pilot: alvinn.Pilot, pictures: np.ndarray, drivable, weight: float) -> np.ndarray:
    """A row for each picture: its features, whether the pilot can drive there, and its share of the `weight`."""
    roi_frames = pilot.roi.of_images(pilot.source, np.ascontiguousarray(pictures))
    features = pilot.reference.features(pilot.measurements(roi_frames))
    return np.column_stack([features, np.full(len(features), drivable), np.full(len(features), weight / len(features))])


# The weights on file may be for other features, so nothing that is done here may use them.
without_confidence = patch("alvinn.driving.pilot.log_odds", lambda features: np.zeros(len(features)))


@without_confidence
def road_cases(folder: Path, road: str, number: int) -> np.ndarray:
    pilot, found = kept(folder, road_pilot, road, number), []
    course = Course(load_roads(road), 2, episode_km=0.25)
    drives = course.run(alvinn.Arbiter([pilot], hand_backs=False), 1).interventions < HOPELESS
    for other, conditions in product(ROADS, (HARD, CLEAR)):
        frames, steering = kept(folder, road_frames, other, conditions)
        frames = changed(frames, 0.4) if conditions == CLEAR else frames
        if other == road:
            right = np.abs(pilot.read(frames).steering - steering) < WRONG
            found.append(cases(pilot, frames, right & drives, 1.5 if conditions == HARD else 0.5))
            found.append(cases(pilot, frames[::8, ::-1], False, 0.025))
            if road in ONE_SIDED:
                found.append(cases(pilot, frames[::4, :, ::-1], False, 0.1))
        else:
            found.append(cases(pilot, frames[::3], False, 0.1))
    return np.vstack(found)


@without_confidence
def room_cases(folder: Path, room: int) -> np.ndarray:
    pilot, (frames, _, off) = kept(folder, room_pilot, room), kept(folder, room_frames, room)
    later = kept(folder, later_frames, room)
    others = np.concatenate([kept(folder, room_frames, other)[0][::7] for other in ROOMS if other != room])
    return np.vstack(
        [
            cases(pilot, changed(frames, 0.2), True, 2),
            cases(pilot, changed(later, 0.6), True, 2),
            cases(pilot, later[:, ::-1, ::-1], False, 0.4),
            cases(pilot, off, False, 0.4),
            cases(pilot, others, False, 1.6),
        ]
    )


@without_confidence
def racing_cases(folder: Path, seed: int) -> np.ndarray:
    pilot, frames = kept(folder, racing_pilot, seed), np.concatenate([kept(folder, racing_frames, t) for t in TRACKS])
    others = np.concatenate([kept(folder, road_frames, road, CLEAR)[0] for road in ("dirt", "path", "snow")])
    return np.vstack(
        [cases(pilot, frames, True, 3), cases(pilot, frames[::8, ::-1], False, 0.3), cases(pilot, others, False, 0.7)]
    )


def fitted(rows: np.ndarray) -> Network:
    """By Adam on the cross-entropy. The network that is returned takes the raw features, and gives log-odds."""
    features, drivable, weight, rng = rows[:, :-2], rows[:, -2:-1], rows[:, -1], np.random.default_rng(0)
    mean, spread = features.mean(axis=0), features.std(axis=0)
    network = Network.random((features.shape[1], HIDDEN, 1), rng, 0.5)
    adam, x = Adam(network.vector), (features - mean) / spread
    for step, batch in enumerate(rng.choice(len(rows), (STEPS, BATCH), p=weight / weight.sum())):
        gradient = network.cost_and_gradient(x[batch], drivable[batch], DECAY * BATCH)[1]
        adam.step(gradient, 0.03 * min(1, 2 * (1 - step / STEPS)))
    first = network.weights[0]
    first[:, 1:] /= spread
    first[:, 0] -= first[:, 1:] @ mean
    return replace(network, output="linear")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the pilots and frames, so that another run is quick")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Parallel(-1, backend="multiprocessing") as parallel:
        folder = options.keep or Path(scratch)
        shared = [(road_frames, *each) for each in product(ROADS, (HARD, CLEAR))] + [(room_frames, n) for n in ROOMS]
        parallel(delayed(kept)(folder, *each) for each in shared + [(racing_frames, track) for track in TRACKS])
        rows = parallel(delayed(road_cases)(folder, *each) for each in product(ROADS, range(len(LESSONS) + 1)))
        rows += parallel(delayed(room_cases)(folder, room) for room in ROOMS)
        rows += parallel(delayed(racing_cases)(folder, seed) for seed in range(len(TRACKS)))
    network = fitted(np.vstack(rows))
    WEIGHTS.write_text(json.dumps({"sizes": network.sizes, "weights": network.vector.round(4).tolist()}) + "\n")
    print(f"Fitted to {sum(map(len, rows)):,} pictures of {len(rows)} pilots, and written to {WEIGHTS}")


if __name__ == "__main__":
    main()
