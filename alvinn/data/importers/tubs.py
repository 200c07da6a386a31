"""Donkey Car tubs."""

import json
import math
import re
from pathlib import Path
from typing import Any

from alvinn.data.importers.log import (
    AUTOPILOT,
    BROKEN,
    DELETED,
    NO_STEERING,
    TUB_V1,
    TUB_V2,
    Entry,
    Log,
    number,
    read_text,
)
from sim.errors import InputError


def _json(text: str, kind: type) -> Any:
    """The value, or None unless it is JSON of that kind."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, kind) else None


def _inside(folder: Path, path: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(folder.resolve())


def _entry(record: dict[str, Any] | None, clock: str, deleted: bool) -> Entry:
    if deleted or (record and "__empty__" in record):
        return Entry(skip=DELETED)
    if not record or not isinstance(image := record.get("cam/image_array"), str):
        return Entry(skip=BROKEN)
    if record.get("user/mode") not in ("user", None):
        return Entry(skip=AUTOPILOT)
    steering = number(record.get("user/angle"))
    return Entry(
        image=image,
        steering=steering,
        throttle=number(record.get("user/throttle")),
        time=number(record.get(clock)) / 1000,
        session=record.get("_session_id"),
        skip=NO_STEERING * math.isnan(steering),
    )


def _numbered(folder: Path, pattern: str) -> list[tuple[int, Path]]:
    matches = ((re.fullmatch(pattern, path.name), path) for path in folder.iterdir())
    return sorted((int(match[1]), path) for match, path in matches if match and _inside(folder, path))


def read_tub_v1(folder: Path) -> Log:
    exclude = folder / "exclude.json"
    excluded = _json(read_text(exclude), list) if exclude.exists() else []
    if excluded is None:
        raise InputError(f"{exclude} is damaged, so the deleted records are unknown; mend or remove it")
    skipped, entries = set(map(number, excluded)), []
    for position, (index, path) in enumerate(_numbered(folder, r"record_(\d+)\.json")):
        entry = _entry(_json(read_text(path), dict), "milliseconds", index in skipped)
        entries.append(entry._replace(session=index - position))  # a hole in the numbers ends a segment
    return Log(TUB_V1, folder, entries)


def read_tub_v2(folder: Path) -> Log:
    log, manifest = Log(TUB_V2, folder, []), folder / "manifest.json"
    lines = list(filter(str.strip, read_text(manifest).splitlines())) if manifest.exists() else []
    contents = (_json(lines[4], dict) if len(lines) >= 5 else None) or {}
    names, deleted = contents.get("paths"), contents.get("deleted_indexes")
    if not (isinstance(names, list) and isinstance(deleted, list)):
        log.notes.append("manifest.json is damaged or missing: every catalog was read, and deletions are unknown.")
        names, deleted = [path.name for _, path in _numbered(folder, r"catalog_(\d+)\.catalog")], []
    deleted, disagree = set(map(number, deleted)), False

    for name in dict.fromkeys(map(str, names)):
        if not re.fullmatch(r"[\w.-]{1,200}", name) or not _inside(folder, folder / name):
            log.notes.append(f"The catalog {name[:80]} is not in the tub, so its records are lost.")
            continue
        for line in filter(str.strip, read_text(folder / name).splitlines()):
            record, position = _json(line, dict), len(log.entries)
            index = number((record or {}).get("_index", position))
            disagree |= (index in deleted) != (position in deleted)
            entry = _entry(record, "_timestamp_ms", index in deleted)
            log.entries.append(entry._replace(session=(entry.session, index - position)))
    if disagree:
        log.notes.append(
            "Lines are missing, so Donkey Car, which counts lines, would delete other records; _index was used."
        )
    return log
