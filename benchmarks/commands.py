"""Times every command and API call, on a small input and on one ten times as large. Two are set beside a peer.

python benchmarks/run.py commands [peers | commands | calls]

The inputs are tubs of the small car, of 72 s and 12 minutes. Times are of the processor, so a second core is no help.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import alvinn
from alvinn.data.export import export_recording
from alvinn.data.source import WHOLE
from sim.camera import RATE_HZ

SIZES = (1, 10)
SECONDS = 72
COMMANDS = (
    "import tub{n} -o {n}.drive --force",
    "info {n}.drive",
    "train {n}.drive -o {n}.npz --force",
    "score room.npz --on {n}.drive",
    "review {n}.drive --headless",
    "watch room.npz --on {n}.drive --headless",
    "explain room.npz --on {n}.drive -o {n}.html --force",
    "export {n}.drive -o out{n} --force",
    "drive --driver novice --headless --seconds {n}00 -o road{n}.drive --force",
    "evaluate road.npz --km {n}0 --jobs 1",
    "watch road.npz --headless --seconds {n}0",
    "watch road.npz --video {n}.mp4 --seconds {n} --force",
    "export road.npz -o road{n}.onnx --force",
    "gradcheck",
)


def processor_seconds(work: Callable[[], object]) -> float:
    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = used()
    work()
    return used() - start


def command(line: str) -> float:
    arguments = [sys.executable, "-m", "alvinn", *line.split()]
    return processor_seconds(lambda: subprocess.run(arguments, check=True, capture_output=True))


def prepare() -> None:
    drive = alvinn.record("tape", "novice", SECONDS * SIZES[-1], seed=130)
    for name, seconds in {"lesson": 120, **{f"tub{n}": SECONDS * n for n in SIZES}}.items():
        export_recording(drive[: seconds * RATE_HZ], Path(name), tub=True)
    alvinn.train(alvinn.record("dirt", seconds=30)).save("road.npz")
    alvinn.train(alvinn.import_recording("lesson").recording, epochs=20).save("room.npz")


def peers() -> None:
    import pilotnet
    import torch

    torch.set_num_threads(1)
    imported = alvinn.import_recording("lesson")
    files, steering = [shot.file for shot in imported.shots], imported.recording.steering
    theirs = processor_seconds(lambda: pilotnet.fit(pilotnet.decode(files, WHOLE), steering, 0))
    ours = command("train lesson -o lesson.npz --force")
    print(f"train, on two minutes: {ours:.0f} s; PilotNet's eight epochs take {theirs / ours:.2f}×")
    for way in ("--video a.mp4 --force", "--headless"):
        tub, simulator = (command(f"watch {what} --seconds 20 {way}") for what in ("room.npz --on tub10", "road.npz"))
        print(f"watch {way}, 20 s of a 12-minute tub: {tub:.1f} s, {tub / simulator:.2f}× 20 s of the simulator")


def show(name: str, small: float, large: float) -> None:
    print(f"{name:76}{small:7.2f} s{large / small:6.1f}×", flush=True)


def commands() -> None:
    for line in COMMANDS:
        show(line, *(command(line.format(n=n)) for n in SIZES))


def calls() -> None:
    pilot, whole = alvinn.load_pilot("road.npz"), alvinn.record("dirt", seconds=SECONDS * SIZES[-1])
    works = {
        "record": lambda drive: alvinn.record("dirt", seconds=drive.seconds),
        "Recording.save": lambda drive: drive.save("call.drive", force=True),
        "Recording.from_arrays": lambda drive: alvinn.Recording.from_arrays(drive.frames, drive.steering),
        "calibrate": lambda drive: alvinn.calibrate(drive.with_header(camera=None, vehicle=None)),
        "Pilot.read": lambda drive: pilot.read(drive.frames),
        "Pilot.steer": lambda drive: list(map(pilot.steer, drive.frames)),
        "Arbiter.steer": lambda drive: list(map(alvinn.Arbiter([pilot], closed_loop=False).steer, drive.frames)),
        "explain": lambda drive: alvinn.explain(pilot, drive),
    }
    for name, work in works.items():
        show(name, *(processor_seconds(partial(work, whole[: SECONDS * n * RATE_HZ])) for n in SIZES))


if __name__ == "__main__":
    sections = {each.__name__: each for each in (peers, commands, calls)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--keep", type=Path, help="a folder for the inputs, so that another run need not make them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(options.keep or scratch)
        if not Path("room.npz").exists():
            prepare()
        for section in options.sections:
            sections[section]()
