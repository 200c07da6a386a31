"""The time that each of the cockpit's pictures takes, with live learning and five networks, over half an hour.

It draws at 1280×720 without a display, and does not wait between pictures. With a track, the racer drives it against
its own network's ghost. python benchmarks/cockpit.py [MINUTES] [TRACK]
"""

import os
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pygame
from threadpoolctl import threadpool_limits

import alvinn
from alvinn.cockpit.app import Cockpit
from alvinn.cockpit.canvas import Canvas
from alvinn.cockpit.garage import Garage, Preferences, Saved
from alvinn.cockpit.loop import PICTURES_PER_S
from alvinn.cockpit.playground import UPDATES
from alvinn.cockpit.session import Session
from alvinn.simulation.record import teaching_world
from sim.defaults import ROADS
from sim.window.display import SIZE


def megabytes() -> float:
    """Resident now (on Linux)."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def timed(app: Cockpit, canvas: Canvas, pictures: int) -> list[float]:
    times = []
    for _ in range(pictures):
        start = time.perf_counter()
        app.advance(1 / PICTURES_PER_S, canvas)
        times.append(time.perf_counter() - start)
    return times


def main(folder: Path, minutes: int, track: str | None) -> None:
    place = {"car": "racer", "track": track} if track else {}
    roads = ["circuit"] if track else ROADS
    saved = [Saved(road, alvinn.train(alvinn.record(road, seconds=20, **place))) for road in roads]
    world, garage = teaching_world("circuit" if track else "two-lane", 1, **place), Garage(Preferences(), saved)
    session = Session(world, folder / "a.drive", garage, teacher="novice")
    session.restart(next_rival=True)
    canvas, results = Canvas(pygame.Surface(SIZE, 0, 32)), []
    with closing(Cockpit(session, garage.preferences)) as app, threadpool_limits(1):
        for minute in range(1, minutes + 1):
            times = timed(app, canvas, 60 * PICTURES_PER_S)
            median, worst = np.quantile(times, [0.5, 0.99])
            results.append((np.mean(times), megabytes()))
            print(f"minute {minute}: median {median * 60:.2f} of 1/60 s, 99th percentile {worst * 30:.2f} of 1/30 s")
        steps = session.draft.learner.updates
        app.handle(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_l), canvas)
        times = timed(app, canvas, UPDATES)
        inside = np.mean(times) * 60, np.quantile(times, 0.99) * 30
    print("The last minute over the first: time {:.2f}×, memory {:.2f}×".format(*np.divide(results[-1], results[0])))
    print(f"{steps} steps of learning")
    print("The playground, while it learns: mean {:.2f} of 1/60 s, 99th percentile {:.2f} of 1/30 s".format(*inside))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ALVINN_HOME"] = scratch
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 30, sys.argv[2] if sys.argv[2:] else None)
