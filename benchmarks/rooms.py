"""The small car beside PilotNet, in closed loop: python benchmarks/rooms.py [FIRST_ROOM LAST_ROOM] [--pilotnet]

Each room's scripted novice records a lesson, which is saved as a tub. A pilot gets that tub and nothing else. It then
drives a minute of the same track in other light, and a minute on each of two new tracks. Nobody takes a hand-back.
"""

import argparse
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import alvinn
from alvinn.calibration import calibrated
from alvinn.data.export import export_recording
from alvinn.data.source import WHOLE
from alvinn.evaluation.verdict import judge
from alvinn.simulation.record import teaching_world
from alvinn.training.lesson import make_lesson
from alvinn.training.offline.loop import learn
from sim.camera import RATE_HZ
from sim.drivers import Command
from sim.loop import Drive
from sim.scene import Scene
from sim.world import World

MINUTE = 60 * RATE_HZ
KINDS = ({}, {"epochs": 8}, {"epochs": 1}, {"hidden": 1, "epochs": 10}, {"views": False, "epochs": 10})


class Ours:
    def __init__(self, pilot):
        self.arbiter, self.doubts = alvinn.Arbiter([pilot], hand_backs=False), []

    def command(self, world):
        steering = self.arbiter.steer_batch(world.frames).steering
        self.doubts += [bool(self.arbiter.why(car)) for car in range(len(steering))]
        return Command(steering)


class PilotNet:
    def __init__(self, tub, steering):
        import pilotnet
        import torch

        torch.set_num_threads(1)
        images = pilotnet.decode([tub / f"images/{n}_cam_image_array_.jpg" for n in range(len(steering))], WHOLE)
        self.model, self.doubts = pilotnet.fit(images, steering, 0), [False]

    def command(self, world):
        import pilotnet
        import torch

        images = [Image.fromarray(frame).resize(pilotnet.SIZE, Image.Resampling.BILINEAR) for frame in world.frames]
        return Command(pilotnet.predict(self.model, torch.from_numpy(np.array(images)).permute(0, 3, 1, 2)))


def drive(driver, room, ticks=MINUTE):
    """Departures, the mean offset in half-lanes, and the share of the time that it would have handed back."""
    taught, departures, offsets = teaching_world("tape", room), 0, []
    roads, track = taught.scene.roads, taught.roadmap.tracks[0]
    for scene in (Scene(roads, room + 1, track=track), Scene(roads, room + 2, episodes=[0, 1])):
        loop = Drive(world := World(scene, car=taught.car), driver)
        for tick in (loop.tick() for _ in range(ticks)):
            departures += int(tick.put_back.sum())
            offsets += list(np.abs(tick.offset) / world.roadmap.half_width[tick.sample])
    return departures, np.mean(offsets), np.mean(driver.doubts)


def measure(room, seconds, peer):
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        recording, tub = alvinn.record("tape", "novice", seconds, room), Path(folder, "tub")
        export_recording(recording, tub, tub=True)
        if peer:
            return (*drive(PilotNet(tub, recording.steering[recording.erased == ""]), room), np.nan, np.nan, np.nan)
        imported, began = alvinn.import_recording(tub).recording, time.perf_counter()
        lesson = make_lesson([imported.with_header(geometry=None)])
        took = time.perf_counter() - began
        pilot = learn(lesson, 0, alvinn.Settings())
        horizon = pilot.geometry.horizon - alvinn.calibrate(recording).horizon
        return (*drive(Ours(pilot), room), horizon, took, judge(pilot, lesson, alvinn.Settings()).score.will_drive)


def verdicts(room, seconds):
    """For good and bad models: `will_drive`, and whether it then drove a minute and a half with no departure."""
    with threadpool_limits(1):
        drive_file = alvinn.record("tape", "novice", seconds, room)
        images = map(drive_file.image, range(len(drive_file)))
        recording = calibrated(alvinn.Recording.from_arrays(images, drive_file.steering))
        lesson, pairs = make_lesson([recording]), []
        for settings in (alvinn.Settings(**changes) for changes in KINDS):
            pilot = learn(lesson, 0, settings)
            pairs.append(
                (judge(pilot, lesson, settings).score.will_drive, not drive(Ours(pilot), room, MINUTE // 2)[0])
            )
        return pairs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", type=int, nargs="*", default=[100, 109])
    parser.add_argument("--seconds", type=float, nargs="+", default=[120, 30])
    parser.add_argument("--pilotnet", action="store_true", help="measure PilotNet, which needs PyTorch")
    parser.add_argument("--verdicts", action="store_true", help="set will_drive beside real driving")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    rooms = range(options.rooms[0], options.rooms[-1] + 1)
    with ProcessPoolExecutor(options.jobs) as pool:
        for seconds in options.seconds:
            if options.verdicts:
                pairs = Counter(chain(*pool.map(partial(verdicts, seconds=seconds), rooms)))
                print(*(f"will_drive {said}, drove {drove}: {n}" for (said, drove), n in pairs.items()), sep="\n")
                continue
            print(
                f"From {seconds:g} s\nroom  departures  offset  handed back  horizon's error  preparing s  will drive"
            )
            rows = []
            for room, row in zip(
                rooms, pool.map(partial(measure, seconds=seconds, peer=options.pilotnet), rooms), strict=True
            ):
                print("{:4}  {:10}  {:6.3f}  {:11.3f}  {:+15.3f}  {:11.1f}  {!s:>10}".format(room, *row), flush=True)
                rows.append(row[:3])
            print(" all  {:10.0f}  {:6.3f}  {:11.3f}".format(*np.mean(rows, axis=0) * (len(rows), 1, 1)))


if __name__ == "__main__":
    main()
