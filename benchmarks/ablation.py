"""What each part of learning is worth: it is left out, and the rest is driven in closed loop.

python benchmarks/ablation.py [PART...] [--seed 41]

`novice` teaches each of the five road types under `hard`, and each network drives its own road under `hard`, with
kicks. It also teaches five rooms, for a minute each. Nobody takes a hand-back.
"""

import argparse
from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

import numpy as np
import rooms
from joblib import Parallel, delayed

import alvinn
from alvinn.evaluation.closed_loop import Course
from sim.defaults import HARD, ROADS
from sim.road import load_roads

KM = 100
# A field of Settings, or else a name in alvinn.training, with the value that turns the part off.
PARTS = {
    "nothing": {},
    "near-views": {"labels.recordings.NEAR_SHARE": 0},
    "firmness": {"labels.steering.FIRMNESS": 0},
    "still-beam": {"augmentation.views._hold_beam_still": lambda *arguments: None},
    "own-road-ahead": {"augmentation.clutter.OWN_ROAD_AHEAD": 0},
    "usual-line": {"labels": "path"},
    "channels": {"channels": 1},
    "mirroring": {"lesson.Lesson.mirrored": False},
    "bends": {"labels.recordings.BENDS": (0, 0)},
    "clutter": {"clutter": False},
    "views": {"views": False},
}


@cache
def lesson(road: str, seed: int) -> alvinn.Recording:
    return (
        alvinn.record(road, "novice", 60, seed)
        if road == "tape"
        else alvinn.record(road, "novice", 120, seed, conditions=HARD)
    )


def trial(part: str, road: str, seed: int) -> tuple[int, float]:
    """Interventions, and the mean offset."""
    with ExitStack() as patches:
        for name in (name for name in PARTS[part] if "." in name):
            patches.enter_context(patch(f"alvinn.training.{name}", PARTS[part][name]))
        pilot = alvinn.train(
            lesson(road, seed), **{name: value for name, value in PARTS[part].items() if "." not in name}
        )
    if road == "tape":
        return rooms.drive(rooms.Ours(pilot), seed, rooms.MINUTE // 2)[:2]
    course = Course(load_roads(road), KM, seed, conditions=HARD, kicks=True, episode_km=0.5)
    report = course.run(alvinn.Arbiter([pilot], hand_backs=False, closed_loop=False), 1)
    return report.interventions, report.mean_offset_m


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=41)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    print(f"without: interventions in {5 * KM} km, offset in metres | departures in 7.5 minutes, offset in half-lanes")
    with Parallel(options.jobs, backend="multiprocessing") as parallel:
        for part in options.parts:
            lessons = [(road, options.seed + n) for roads in (ROADS, ["tape"] * 5) for n, road in enumerate(roads)]
            halves = np.reshape(parallel(delayed(trial)(part, *each) for each in lessons), (2, 5, 2))
            cells = (f"{each[:, 0].sum():.0f} {each[:, 0].astype(int)}, {each[:, 1].mean():.3f}" for each in halves)
            print(f"{part}: {' | '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
