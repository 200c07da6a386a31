"""Makes the demo's files: one scripted recording and one trained network for each road type."""

import json
import zlib
from collections.abc import Callable
from pathlib import Path

from alvinn.data.files import Output
from alvinn.data.recording import Recording
from alvinn.driving.pilot import Pilot
from alvinn.evaluation.closed_loop import Course
from alvinn.evaluation.jobs import in_parallel
from alvinn.simulation.record import record
from alvinn.training.offline.loop import train
from sim.road import Road

LEDGER = ".demo.json"  # holds the checksum of each file that the demo wrote; it replaces no other file unless forced


def _teach(road: Road, course: Course) -> tuple[Recording, Pilot]:
    recording = record([road], "expert", seed=course.seed, speed=course.speed, conditions=course.conditions)
    return recording, train(recording, course.seed)


def _ledger(folder: Path) -> dict[str, object]:
    try:
        return dict(json.loads((folder / LEDGER).read_text("utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


def teach_every_road(
    folder: Path, course: Course, jobs: int | None, force: bool, progress: Callable[[float], None]
) -> dict[Path, Pilot]:
    """Record and train on each road of the course, save the results in `folder`, and return the pilots by file.

    If another demo writes to the folder at the same time, its files are kept, and this demo's files get numbered names.
    """
    earlier = _ledger(folder)

    def replaceable(path: Path) -> bool:
        return force or (path.is_file() and zlib.crc32(path.read_bytes()) == earlier.get(path.name))

    def keep(path: Path, save: Callable[[Output], None]) -> Path:
        output = Output(path, replaceable(path), stem=path.stem, updates=True)
        save(output)
        ledger = {output.path.name: zlib.crc32(output.path.read_bytes())}
        Output(folder / LEDGER, force=True, updates=True).write(json.dumps(_ledger(folder) | ledger).encode())
        return output.path

    for path in (folder / f"{road.name}{suffix}" for road in course.roads for suffix in (".drive", ".npz")):
        Output(path, replaceable(path), updates=True).check()
    pilots = {}
    for recording, pilot in list(in_parallel(_teach, [(road, course) for road in course.roads], jobs, progress)):
        keep(folder / f"{pilot.road}.drive", recording.save)
        pilots[keep(folder / f"{pilot.road}.npz", pilot.save)] = pilot
    return pilots
