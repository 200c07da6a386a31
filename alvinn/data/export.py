"""A recording as a folder of images with a CSV, which other tools and `alvinn import` can read."""

import csv
import re
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from alvinn.data.recording import NETWORK, Recording
from sim.errors import InputError
from sim.text import spreadsheet_safe

_OWN_FILES = re.compile(r"log\.csv|images|images/\d{6}\.png")


def export_recording(recording: Recording, folder: Path, force: bool = False) -> int:
    """Returns how many frames were written: all but the erased ones and those that a network steered."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; a recording is exported as a folder")
    present = [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
    if not all(map(_OWN_FILES.fullmatch, present)):
        raise InputError(f"{folder} holds other files; choose a new folder")
    if present and not force:
        raise InputError(f"{folder} already exists; choose another name, or replace it with --force")
    kept = recording[(recording.erased == "") & (recording.driver != NETWORK)]
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        new = Path(scratch) / "new"
        (new / "images").mkdir(parents=True)
        with (new / "log.csv").open("w", encoding="utf-8", newline="") as file:
            log = csv.writer(file)
            log.writerow(["image", "steering", "time", "speed", "throttle", "segment", "driver", "road"])
            for index, frame in enumerate(kept.frames):
                Image.fromarray(frame).save(new / (name := f"images/{index:06d}.png"))
                numbers = (column[index] for column in (kept.steering, kept.time, kept.speed, kept.throttle))
                words = (spreadsheet_safe(column[index]) for column in (kept.driver, kept.road))
                log.writerow([name, *("" if np.isnan(n) else float(n) for n in numbers), kept.segment[index], *words])
        if folder.exists():
            folder.rename(Path(scratch) / "old")
        new.rename(folder)
    return len(kept)
