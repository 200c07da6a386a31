"""How time and memory grow: with cores, distance and the length of a recording. Whole commands are measured."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from joblib import parallel_config

import alvinn
from sim.defaults import ROADS


def python(*arguments: object) -> tuple[float, float]:
    """Seconds, and the peak megabytes of its largest process (on Linux)."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def command(line: str) -> tuple[float, float]:
    return python("-m", "alvinn", *line.split())


def main() -> None:
    from dask.distributed import Client

    starts = [(command("--help")[0], python("-c", "import numpy")[0]) for _ in range(10)]
    ours, numpy = map(min, zip(*starts, strict=True))
    print(f"--help: {ours / numpy:.2f}× importing NumPy")
    print("demo --headless: {:.0f} s, {:.0f} MB in its largest process".format(*command("demo --headless -o demo")))

    trainings = {}
    for minutes in (2, 20, 60):
        command(f"drive --driver novice --headless --seed 0 --seconds {60 * minutes} -o {minutes}.drive")
        seconds, megabytes = trainings[minutes] = command(f"train {minutes}.drive -o {minutes}.npz")
        print(
            f"train, {minutes} minutes: {seconds / (60 * minutes):.3f} of the drive's time, "
            f"{seconds / trainings[2][0]:.1f}× the two minutes', {megabytes:.0f} MB"
        )

    calibrations = []
    for minutes in (2, 60):
        drive = alvinn.Recording.open(f"{minutes}.drive")
        film = alvinn.Recording.from_arrays(drive.frames, drive.steering)
        tracemalloc.start()
        start = time.perf_counter()
        alvinn.calibrate(film)
        calibrations.append((time.perf_counter() - start, tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    seconds, memory = (long / short for short, long in zip(*calibrations, strict=True))
    print(f"calibration: {calibrations[0][0]:.1f} s; an hour takes {seconds:.2f}× the time, {memory:.2f}× the memory")

    models = [Path("demo", f"{road}.npz") for road in ROADS]
    evaluate = f"evaluate {' '.join(map(str, models))}"
    short, alone, together = (
        command(f"{evaluate} --km {km} --jobs {jobs}") for km, jobs in ((256, 1), (1024, 1), (1024, 2))
    )
    print(f"evaluate: four times the distance takes {alone[1] / short[1]:.2f}× the memory")
    print(f"evaluate: two jobs are {alone[0] / together[0]:.2f}× as fast, {1024 * 60 / together[0]:.0f} km a minute")

    arbiter = alvinn.Arbiter([alvinn.load_pilot(model) for model in models])
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None), parallel_config(backend="dask"):
        report = alvinn.evaluate(arbiter, ROADS, km=20)
    print(f"A local Dask cluster gives the same report: {report == alvinn.evaluate(arbiter, ROADS, km=20, jobs=1)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
