"""Writes a recording as a folder of images with a CSV, or as a Donkey Car tub. `alvinn import` reads both."""

import csv
import json
import os
import re
import time
from pathlib import Path

import numpy as np
from PIL import Image

from alvinn.data.files import Output, PathLike
from alvinn.data.recording import NETWORK, Recording
from sim.errors import InputError
from sim.text import spreadsheet_safe

# An export may replace only these files. A tub is never replaced, because it may be the only copy of a car's data.
_REPLACEABLE_FILES = re.compile(r"log\.csv|images|images/\d{6}\.png")
_TUB_FIELDS = {"cam/image_array": "image_array", "user/angle": "float", "user/throttle": "float", "user/mode": "str"}
_CATALOG_RECORDS = 1000
_STEADY_THROTTLE = 0.3  # a tub must have a throttle, so a car that held its speed is given this one


def export_recording(recording: Recording, folder: PathLike, tub: bool = False) -> int:
    """Write the frames that are neither erased nor steered by a network, and return how many were written."""
    output = Output.of(folder)
    if not output.stem:
        _check_folder(output)
    kept = recording[(recording.erased == "") & (recording.driver != NETWORK)]
    with output.writing(folder=True) as new:
        (new / "images").mkdir()
        if tub:
            _write_tub(kept, new)
        else:
            _write_log(kept, new)
    return len(kept)


def _write_log(kept: Recording, folder: Path) -> None:
    with (folder / "log.csv").open("w", encoding="utf-8", newline="") as file:
        log = csv.writer(file)
        log.writerow(["image", "steering", "time", "speed", "throttle", "segment", "driver", "road"])
        for index, frame in enumerate(kept.frames):
            Image.fromarray(frame).save(folder / (name := f"images/{index:06d}.png"))
            numbers = (column[index] for column in (kept.steering, kept.time, kept.speed, kept.throttle))
            words = (spreadsheet_safe(column[index]) for column in (kept.driver, kept.road))
            log.writerow([name, *("" if np.isnan(n) else float(n) for n in numbers), kept.segment[index], *words])


def _write_tub(kept: Recording, folder: Path) -> None:
    """Write a tub in Donkey Car's second format. Each segment of the recording becomes a session of the tub."""
    now = time.time()
    lines: list[str] = []
    catalogs: list[str] = []
    sessions = [f"{time.strftime('%y-%m-%d')}_{number}" for number in range(kept.segment.max(initial=0) + 1)]
    throttle = np.where(np.isnan(kept.throttle), _STEADY_THROTTLE * kept.moving, kept.throttle)
    for index in range(len(kept)):
        path = folder / "images" / f"{index}_cam_image_array_.jpg"
        if kept.details:
            path.write_bytes(kept.details.jpeg(index))
        else:
            kept.image(index).save(path, quality=95)
        record = {"_index": index, "_session_id": sessions[kept.segment[index]]}
        record["_timestamp_ms"] = round((now + kept.time[index]) * 1000)
        values = path.name, float(kept.steering[index]), float(throttle[index]), "user"
        lines.append(json.dumps(record | dict(zip(_TUB_FIELDS, values, strict=True))) + "\n")
    for start in range(0, len(lines), _CATALOG_RECORDS):
        part = lines[start : start + _CATALOG_RECORDS]
        name = f"catalog_{len(catalogs)}.catalog"
        catalog_manifest = {
            "created_at": now,
            "line_lengths": list(map(len, part)),
            "path": f"{name}_manifest",
            "start_index": start,
        }
        (folder / name).write_bytes("".join(part).encode())
        (folder / f"{name}_manifest").write_bytes(f"{json.dumps(catalog_manifest)}\n".encode())
        catalogs.append(name)
    manifest = [
        list(_TUB_FIELDS),
        list(_TUB_FIELDS.values()),
        {},
        {
            "created_at": now,
            "sessions": {"all_full_ids": sessions, "last_id": len(sessions) - 1, "last_full_id": sessions[-1]},
        },
        {"paths": catalogs, "current_index": len(lines), "max_len": _CATALOG_RECORDS, "deleted_indexes": []},
    ]
    (folder / "manifest.json").write_bytes("".join(f"{json.dumps(line)}\n" for line in manifest).encode())


def _check_folder(output: Output) -> None:
    """Refuse a folder that may not be replaced, and point `output` at the real path of one that may."""
    folder = output.path
    if folder.is_file():
        raise InputError(f"{folder} is a file; a recording is exported as a folder")
    present = [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
    if not all(map(_REPLACEABLE_FILES.fullmatch, present)):
        raise InputError(f"{folder} holds other files; choose a new folder")
    if present and not output.force:
        raise InputError(f"{folder} already exists; choose another name, or replace it with --force")
    if folder.exists():
        output.path = folder.resolve()  # the folder may be a link, or "."
        output.force = output.force or os.name == "nt"  # Windows will not rename on to a folder, even an empty one
