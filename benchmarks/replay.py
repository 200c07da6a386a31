"""Whether the replay verdict is true: good and bad networks, judged on recordings and then really driven.

python benchmarks/replay.py [SEED]
"""

import sys

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import spearmanr

import alvinn
from alvinn.calibration import calibrated
from alvinn.evaluation.closed_loop import Course
from alvinn.evaluation.scoring import score
from alvinn.training.lesson import make_lesson
from alvinn.training.offline.loop import learn
from sim.road import load_roads

KM, BADLY = 4, 8  # failing badly is this many interventions without kicks; driving well is none, even with them
LESSONS = [("dirt", "novice"), ("path", "expert"), ("two-lane", "novice"), ("highway", "expert"), ("snow", "novice")]
LESSONS += [("path", "novice")]
KINDS = [
    *({}, {"hidden": 8}, {"epochs": 8}, {"epochs": 3}, {"epochs": 1}, {"views": False, "epochs": 20}),
    *({"hidden": 2, "epochs": 20}, {"hidden": 1, "epochs": 15}, {"l2": 300, "epochs": 10}),
]


def filmed(road: str, driver: str, seconds: int, seed: int) -> alvinn.Recording:
    """Only frames and steering."""
    drive = alvinn.record(road, driver, seconds, seed)
    return calibrated(alvinn.Recording.from_arrays(drive.frames, drive.steering, segment=drive.segment))


def trials(road: str, driver: str, seed: int) -> list[tuple]:
    lesson, other, rows = make_lesson([filmed(road, driver, 120, seed)]), filmed(road, driver, 60, seed + 50), []
    for changes in KINDS:
        arbiter = alvinn.Arbiter([pilot := learn(lesson, seed, alvinn.Settings(**changes))], hand_backs=False)
        courses = (Course(load_roads(road), KM, seed, kicks=kicks, episode_km=0.5) for kicks in (False, True))
        replays = score({pilot: lesson.whole}, lesson.tested, lesson.line, True).replay, score({pilot: other}).replay
        rows.append((*(course.run(arbiter, 1).interventions for course in courses), *replays))
    return rows


if __name__ == "__main__":
    first = int(sys.argv[1]) if sys.argv[1:] else 101
    results = Parallel(-1)(delayed(trials)(*lesson, first + number) for number, lesson in enumerate(LESSONS))
    plain, kicked, *verdicts = map(np.array, zip(*(row for rows in results for row in rows), strict=True))
    for name, replays in zip(("train", "score"), verdicts, strict=True):
        passed, autonomy = np.array([(each.passed, each.autonomy) for each in replays]).T
        counts, drove = [each.interventions for each in replays], plain == 0
        print(
            f"{name}: will_drive is true for {passed[drove].sum():.0f} of {drove.sum()} that drive with no "
            f"intervention, and false for {(1 - passed[~drove]).sum():.0f} of {(~drove).sum()} that do not"
        )
        print(
            f"{name}, {len(counts)} networks: rank correlation {spearmanr(counts, plain)[0]:.2f}, and "
            f"{spearmanr(counts, kicked)[0]:.2f} with kicks ({-spearmanr(autonomy, kicked)[0]:.2f} by autonomy); "
            f"passes {passed[plain >= BADLY].sum():.0f} of {(plain >= BADLY).sum()} that fail badly, and "
            f"{passed[kicked == 0].sum():.0f} of {(kicked == 0).sum()} that drive well"
        )
