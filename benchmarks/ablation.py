"""What each part of the method is worth: it is left out, and the rest is driven in closed loop.

python benchmarks/ablation.py [SEED]

`novice` teaches the three road types that fail most, once in `clear` and once under `hard`. Both sets of networks then
drive a route through those types under `hard`, with kicks, and the two types that they do not know.
"""

import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from unittest.mock import patch

from joblib import Parallel, delayed

import alvinn
from alvinn.lab.evaluate import Course
from sim.defaults import CLEAR, HARD
from sim.road import load_roads

KNOWN, UNKNOWN, KM = ("dirt", "highway", "snow"), ("path", "two-lane"), 48
# A field of Settings or of a pilot's Checks, or else a constant, with the value that turns it off.
IN_TRAINING = {
    "views": {"views": False},
    "clutter": {"clutter": False},
    "decoys": {"decoys": False},
    "the weight penalty": {"l2": 0},
    "the usual line": {"labels": "path"},
    "firmer labels": {"learn.labels.FIRMNESS": 0, "learn.labels.SHIFT_GAIN": 1},
    "a retina chosen for the road": {"retina": alvinn.Retina()},
    "bends in the views": {"learn.lesson.BENDS": (0, 0)},
    "more views near the lane": {"learn.lesson.NEAR_SHARE": 0},
    "its own road ahead, as clutter": {"learn.clutter.OWN_ROAD_AHEAD": 0},
    "the later layers' higher rate": {"learn.descent.LATER_LAYERS": 1},
    "telling day from night": {"pilot.familiarity._BEAM_LEVEL": 99},
}
IN_DRIVING = {
    "nothing": {},
    "the witness": {"witness": None},
    "the second look's views": {"swing": 0.0},
    "their fading near full lock": {"pilot.second_look.NEAR_LOCK": 9},
    "smoothing of familiarity": {"pilot.arbiter.SMOOTHING_S": 1e-3},
    "the rivals' rest": {"pilot.arbiter.REST_S": 1e-3},
}


@cache
def taught(conditions: str, seed: int, name: str = "") -> list[alvinn.Pilot]:
    fields = {key: value for key, value in IN_TRAINING.get(name, {}).items() if "." not in key}
    return [alvinn.train(alvinn.record(r, "novice", seed=seed, conditions=conditions), seed, **fields) for r in KNOWN]


def trial(name: str, conditions: str, seed: int) -> str:
    changes = (IN_TRAINING | IN_DRIVING)[name]
    with ExitStack() as patches:
        for key in (key for key in changes if "." in key):
            patches.enter_context(patch(f"alvinn.{key}", changes[key]))
        pilots = taught(conditions, seed, name * (name in IN_TRAINING))
        checks = {key: value for key, value in changes.items() if name in IN_DRIVING and "." not in key}
        arbiter = alvinn.Arbiter([replace(pilot, checks=replace(pilot.checks, **checks)) for pilot in pilots])
        known, unknown = (
            Course(load_roads(roads), km, seed, conditions=HARD, kicks=True, episode_km=0.4 * len(roads)).run(
                arbiter, 1
            )
            for roads, km in ((KNOWN, KM), (UNKNOWN, 6.4))
        )
    return (
        f"{known.interventions} | {known.mean_offset_m or 0:.2f} | {known.handback_share:.1%} | "
        f"{unknown.handback_share:.0%}"
    )


def column(conditions: str, seed: int) -> list[str]:
    return [trial(name, conditions, seed) for name in IN_DRIVING | IN_TRAINING]


if __name__ == "__main__":
    chosen = int(sys.argv[1]) if sys.argv[1:] else 201
    columns = Parallel(2, backend="multiprocessing")(delayed(column)(each, chosen) for each in (CLEAR, HARD))
    print(
        f"without: interventions in {KM} km | offset | handed back | unknown roads handed back; taught in clear, hard"
    )
    for name, *cells in zip(IN_DRIVING | IN_TRAINING, *columns, strict=True):
        print(f"{name}: {'  ||  '.join(cells)}")
