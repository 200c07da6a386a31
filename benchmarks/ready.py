"""Whether READY tells the truth, and the coach names the fault. python benchmarks/ready.py [SEED...]

Scripted teachers, good and bad, drive in the cockpit's own session. At each of MOMENTS the sign is read, and the
network of that moment then drives KM of other tracks. It is good if it needs at most one intervention in 2 km there,
and hands back under 2% of the time.
"""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import alvinn
from alvinn.cockpit.garage import Garage, Preferences
from alvinn.cockpit.session import Session
from alvinn.evaluation.closed_loop import Course
from alvinn.evaluation.jobs import in_parallel
from alvinn.simulation.record import teaching_world
from alvinn.teaching.coach import advise
from alvinn.training.live.learner import WORK_PER_FRAME
from sim.camera import RATE_HZ
from sim.defaults import ROADS
from sim.drivers import scripted
from sim.world import World

MOMENTS, KM = (8, 15, 30, 60), 8.0
FAULTS = {
    "expert": "",
    "novice": "",
    "edge": "You keep",
    "aside": "You keep",
    "zig-zag": "saw",
    "left": "right bends",
    "idle": "zeros",
}


def wheel(teacher: str, steering: float, world: World) -> float:
    """From the expert's or the novice's steering."""
    line_m = {"edge": 1.1, "aside": -0.6}.get(teacher, 0)
    weave = 0.6 * np.sign(np.sin(world.ticks / RATE_HZ * 2 * np.pi / 1.4)) * (teacher == "zig-zag")
    return float(np.clip(steering + 0.567 * line_m + weave, -1, 1)) * (teacher != "idle")


def lesson(teacher: str, road: str, seed: int) -> tuple[str, list[tuple[int, bool, bool, int]], list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ALVINN_HOME"] = folder
        world = teaching_world(road, seed)
        session = Session(world, path := Path(folder, "a.drive"), Garage(Preferences()))
        script, found = scripted("novice" if teacher == "novice" else "expert", world), []
        for tick in range(1, MOMENTS[-1] * RATE_HZ + 1):
            ahead = world.roadmap.sample(world.along + np.arange(15))
            while teacher == "left" and world.roadmap.curvature[ahead].max() > 0.001:  # it skips the right bends
                world.put_back(np.array([True]), world.along + 10)
                ahead = world.roadmap.sample(world.along + np.arange(15))
                session.cut()
            session.wheel = wheel(teacher, script.command(world).steering[0], world)
            session.tick()
            for _ in range(WORK_PER_FRAME):
                session.work()
            if tick / RATE_HZ in MOMENTS:
                pilot = session.draft.pilot
                report = pilot and Course(world.scene.roads, KM, seed, episode_km=0.5).run(pilot, 1)
                good = bool(report) and report.interventions <= KM / 2 and report.handback_share < 0.02
                found.append((tick // RATE_HZ, session.ready, good, report.interventions if report else -1))
        session.close()
        return teacher, found, advise([alvinn.Recording.open(path)])


if __name__ == "__main__":
    tasks = [(teacher, road, int(seed)) for seed in sys.argv[1:] or ["100"] for road in ROADS for teacher in FAULTS]
    signs, coached = Counter(), Counter()
    for task, (teacher, found, advice) in zip(tasks, in_parallel(lesson, tasks), strict=True):
        signs.update((seconds, ready, good) for seconds, ready, good, _ in found)
        coached[teacher] += FAULTS[teacher] in " ".join(advice) if FAULTS[teacher] else not advice
        moments = (
            f"{s} s {'READY' if ready else 'no'} {count}{'!' * (ready != good)}" for s, ready, good, count in found
        )
        print(*task, *moments, *(line[:24] for line in advice), sep=" | ", flush=True)
    for seconds in MOMENTS:
        right, wrong = ([signs[seconds, ready, ready == agrees] for ready in (True, False)] for agrees in (True, False))
        print(f"At {seconds} s READY was on, and off: rightly {right}, wrongly {wrong}.")
    print(f"The advice was right for, of {len(tasks) // len(FAULTS)} each:", dict(coached))
