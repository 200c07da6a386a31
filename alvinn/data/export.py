"""A recording as a folder of images with a CSV, which other tools and `alvinn import` can read."""

import csv
import os
import re

import numpy as np
from PIL import Image

from alvinn.data.files import Output, PathLike
from alvinn.data.recording import NETWORK, Recording
from sim.errors import InputError
from sim.text import spreadsheet_safe

_OWN_FILES = re.compile(r"log\.csv|images|images/\d{6}\.png")


def export_recording(recording: Recording, folder: PathLike) -> int:
    """Returns how many frames were written: all but the erased ones and those that a network steered."""
    output = Output.of(folder)
    if not output.stem:
        _check_folder(output)
    kept = recording[(recording.erased == "") & (recording.driver != NETWORK)]
    with output.writing(folder=True) as new, (new / "log.csv").open("w", encoding="utf-8", newline="") as file:
        (new / "images").mkdir()
        log = csv.writer(file)
        log.writerow(["image", "steering", "time", "speed", "throttle", "segment", "driver", "road"])
        for index, frame in enumerate(kept.frames):
            Image.fromarray(frame).save(new / (name := f"images/{index:06d}.png"))
            numbers = (column[index] for column in (kept.steering, kept.time, kept.speed, kept.throttle))
            words = (spreadsheet_safe(column[index]) for column in (kept.driver, kept.road))
            log.writerow([name, *("" if np.isnan(n) else float(n) for n in numbers), kept.segment[index], *words])
    return len(kept)


def _check_folder(output: Output) -> None:
    folder = output.path
    if folder.is_file():
        raise InputError(f"{folder} is a file; a recording is exported as a folder")
    present = [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
    if not all(map(_OWN_FILES.fullmatch, present)):
        raise InputError(f"{folder} holds other files; choose a new folder")
    if present and not output.force:
        raise InputError(f"{folder} already exists; choose another name, or replace it with --force")
    if folder.exists():  # it may be a link, or "."; and Windows will not rename on to even an empty folder
        output.path, output.force = folder.resolve(), output.force or os.name == "nt"
