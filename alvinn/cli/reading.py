"""Opens a recording or a log for a command. A log is imported with the same options as the models' own lessons."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from alvinn.cli.terminal import Terminal, counts, progress_bar
from alvinn.data.recording import Recording
from alvinn.data.source import ImportOptions, Source
from alvinn.data.together import in_sign_of
from alvinn.driving.pilot import Pilot
from alvinn.importing import Container, Excerpt, Imported, Rows, identify, import_recording, is_log
from sim.errors import InputError

_PROGRESS_FRAMES = 5000  # a shorter log is read too quickly to need a progress bar


class Opened(NamedTuple):
    recording: Recording
    seen: dict[Pilot, Recording]  # the recording in each pilot's own crop
    imported: Imported | None = None


def import_log(terminal: Terminal, log: Path | Container, **options: Any) -> Imported:
    """Import a log with a progress bar, and print what was kept and what was left out."""
    with progress_bar("Reading") as bar:

        def progress(done: int, total: int) -> None:
            bar(done / total if total > _PROGRESS_FRAMES else 0.0)

        imported = import_recording(log, progress=progress, **options)
    kept = f"{len(imported.recording)} frames kept from {imported.recording.header.source}"
    terminal.say(f"{imported.container.path} is a {imported.format}: {kept}. Left out: {counts(imported.skipped)}.")
    terminal.say(*imported.notes)
    return imported


def _same_camera(one: Source, other: Source | None) -> bool:
    return other is not None and (one.rows, one.columns) == (other.rows, other.columns)


def open_recording(terminal: Terminal, path: Path, pilots: Sequence[Pilot] = (), rows: Rows | None = None) -> Opened:
    """Open a `.drive` file, or import a log, in the crop that each pilot needs.

    A `.drive` file holds only one crop, so a pilot that needs another crop of the same camera is left out. If only some
    `rows` of a log are needed, and a pilot was taught on the same kind of log, only those rows are imported.
    """
    opened = (
        _import_for(terminal, Container(path), pilots, rows)
        if is_log(path)
        else _open_drive_file(terminal, path, pilots)
    )
    if opened.seen:
        seen = {pilot: in_sign_of(each, pilot.imports) for pilot, each in opened.seen.items()}
        opened = opened._replace(recording=next(iter(seen.values())), seen=seen)
    source = opened.recording.header.source
    if pilots and not any(_same_camera(pilot.source, source) for pilot in opened.seen):
        terminal.say(f"No model was taught on {source}, so the steering may be poor.")
    return opened


def _open_drive_file(terminal: Terminal, path: Path, pilots: Sequence[Pilot]) -> Opened:
    recording = Recording.open(path)
    source = recording.header.source
    unfit = {
        pilot: f"{path} has {source}, but '{pilot.name}' takes {pilot.source}"
        for pilot in pilots
        if _same_camera(pilot.source, source) and pilot.source != source
    }
    if unfit and len(unfit) == len(pilots):
        cure = "name the folder that it was imported from" if recording.header.imported else "make it with that crop"
        raise InputError(f"{unfit[pilots[0]]}; {cure}")
    terminal.say(*(f"{reason}, so it is left out." for reason in unfit.values()))
    return Opened(recording, {pilot: recording for pilot in pilots if pilot not in unfit})


def _import_for(terminal: Terminal, container: Container, pilots: Sequence[Pilot], rows: Rows | None) -> Opened:
    """Import a log once for each crop that the pilots need, with the options that their lessons were imported with."""
    kind, source = identify(container, [way for pilot in pilots for way in pilot.imports]) if pilots else ("", None)
    own = [pilot for pilot in pilots if _same_camera(pilot.source, source)]
    ways = {way for pilot in own for way in pilot.imports if way.format == kind} or {ImportOptions()}
    if len(ways) > 1:
        raise InputError(
            f"these lessons were imported with different steering scales, centres or other options, so it is not known "
            f"how to read {container.path}; `import` it first"
        )
    options = {name: value for name, value in asdict(ways.pop()).items() if name not in ("format", "scale_found")}
    taught = [pilot.geometry for pilot in own if any(way.format == kind for way in pilot.imports)]
    if rows and taught and taught[0] and len({pilot.source for pilot in own}) == 1:
        options["excerpt"] = Excerpt(rows, taught[0])
    # A pilot that was taught on another camera has no crop for these images, so it borrows another pilot's crop.
    crops = {pilot: (pilot if pilot in own else own[0]).source if own else None for pilot in pilots}
    read = {
        crop: import_log(
            terminal, container, **({"crop": crop.crop, "rotate": crop.rotation} if crop else {}), **options
        )
        for crop in dict.fromkeys(crops.values() or [None])
    }
    first = next(iter(read.values()))
    return Opened(first.recording, {pilot: read[crop].recording for pilot, crop in crops.items()}, first)
