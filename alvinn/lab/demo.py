"""The demo's lessons: one scripted recording and one network for each road type."""

import json
import zlib
from collections.abc import Callable
from pathlib import Path

from alvinn.data.files import check_output, replacing
from alvinn.data.recording import Recording
from alvinn.lab.evaluate import Course
from alvinn.lab.jobs import spread
from alvinn.lab.teach import record
from alvinn.learn.offline import train
from alvinn.pilot.pilot import Pilot
from sim.road import Road

LEDGER = ".demo.json"  # the checksum of each file that the demo wrote: only such files are its own to replace


def _teach(road: Road, course: Course) -> tuple[Recording, Pilot]:
    recording = record([road], "expert", seed=course.seed, speed=course.speed, conditions=course.conditions)
    return recording, train(recording, course.seed)


def teach_every_road(
    folder: Path, course: Course, jobs: int | None, force: bool, progress: Callable[[float], None]
) -> list[Pilot]:
    try:
        ledger = dict(json.loads((folder / LEDGER).read_text("utf-8")))
    except (OSError, ValueError, TypeError):
        ledger = {}
    paths = [[folder / f"{road.name}{suffix}" for suffix in (".drive", ".npz")] for road in course.roads]
    for path in (path for pair in paths for path in pair):
        check_output(path, force or (path.is_file() and zlib.crc32(path.read_bytes()) == ledger.get(path.name)))

    taught = list(spread(_teach, [(road, course) for road in course.roads], jobs, progress))
    for (recording, pilot), pair in zip(taught, paths, strict=True):
        recording.save(pair[0], force=True)
        pilot.save(pair[1])
        ledger |= {path.name: zlib.crc32(path.read_bytes()) for path in pair}
        with replacing(folder / LEDGER) as temporary:
            temporary.write_text(json.dumps(ledger), "utf-8")
    return [pilot for _, pilot in taught]
