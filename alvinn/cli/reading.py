"""Opening a recording or a log for a command, in the way that its models' own lessons were read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from alvinn.cli.terminal import Terminal, counts
from alvinn.data.importers import Imported, identify, import_recording
from alvinn.data.recording import Recording
from alvinn.data.source import ImportOptions, Source
from alvinn.pilot.pilot import Pilot
from sim.errors import InputError


def import_log(terminal: Terminal, path: Path, **options: Any) -> Imported:
    imported = import_recording(path, **options)
    kept = f"{len(imported.recording)} frames kept from {imported.recording.header.source}"
    terminal.say(f"{path} is a {imported.format}: {kept}. Left out: {counts(imported.skipped)}.", *imported.notes)
    return imported


def _is_log(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".csv", ".tsv", ".txt", ".json")


def open_recording(terminal: Terminal, path: Path) -> Recording:
    return import_log(terminal, path).recording if _is_log(path) else Recording.open(path)


def _same_camera(one: Source, other: Source | None) -> bool:
    return other is not None and (one.rows, one.columns) == (other.rows, other.columns)


def open_for(terminal: Terminal, path: Path, pilots: Sequence[Pilot]) -> dict[Pilot, Recording]:
    """The recording as each pilot should see it. One whose crop is gone from a `.drive` file is left out."""
    seen = _import_for(terminal, path, pilots) if _is_log(path) else _open_for(terminal, path, pilots)
    source = next(iter(seen.values())).header.source
    if not any(_same_camera(pilot.source, source) for pilot in seen):
        terminal.say(f"No model was taught on {source}, so the steering may be poor.")
    return seen


def _open_for(terminal: Terminal, path: Path, pilots: Sequence[Pilot]) -> dict[Pilot, Recording]:
    recording = Recording.open(path)
    source = recording.header.source
    unfit = {
        pilot: f"{path} has {source}, but '{pilot.name}' takes {pilot.source}"
        for pilot in pilots
        if _same_camera(pilot.source, source) and pilot.source != source
    }
    if len(unfit) == len(pilots):
        raise InputError(f"{unfit[pilots[0]]}; name the folder that it was imported from")
    terminal.say(*(f"{reason}, so it is left out." for reason in unfit.values()))
    return {pilot: recording for pilot in pilots if pilot not in unfit}


def _import_for(terminal: Terminal, path: Path, pilots: Sequence[Pilot]) -> dict[Pilot, Recording]:
    kind, source = identify(path)
    own = [pilot for pilot in pilots if _same_camera(pilot.source, source)]
    ways = {way for pilot in own for way in pilot.imports if way.format == kind} or {ImportOptions()}
    if len(ways) > 1:
        raise InputError(
            f"these lessons were imported with different steering scales, centres or other options, so it is not known "
            f"how to read {path}; `import` it first"
        )
    options = {name: value for name, value in vars(ways.pop()).items() if name != "format"}
    # A pilot from another camera has no crop of these images: it gets what the others see.
    crops = {pilot: (pilot if pilot in own else own[0]).source.crop if own else None for pilot in pilots}
    read = {crop: import_log(terminal, path, crop=crop, **options).recording for crop in dict.fromkeys(crops.values())}
    return {pilot: read[crop] for pilot, crop in crops.items()}
