"""Reads Donkey Car's tubs as tables. A tub lists its deleted records in a separate file, which is read too."""

import re
from pathlib import Path
from typing import Any

from alvinn.importing.cells import number
from alvinn.importing.containers import Container
from alvinn.importing.layouts import TUB_V1, TUB_V2, Layout
from alvinn.importing.tables import Table, check_length, of_records, parse_json, read_text
from sim.errors import InputError

_RECORD = re.compile(r"^record_(\d+)\.json$")
_CATALOG = re.compile(r"^catalog_\d+\.catalog$")
Numbered = list[tuple[float, dict[str, Any] | None]]  # each record with its index; a damaged record is None


def _table(folder: Path, layout: Layout, numbered: Numbered, deleted: list[object]) -> Table:
    gone = set(map(number, deleted))
    records = []
    for position, (index, record) in enumerate(numbered):
        # A gap in the indices, or a new session, starts a new segment.
        segment = (index - position, (record or {}).get("_session_id"))
        marks = {"deleted": index in gone or "__empty__" in (record or {}), "segment": segment}
        records.append((record or {}) | marks if record or marks["deleted"] else None)
    return of_records(folder, records, layout)


def _version_1(container: Container, folder: Path, files: list[Path]) -> Table:
    check_length(folder, len(files))
    exclude = container.files(folder, re.compile(r"^exclude\.json$"))
    if (excluded := parse_json(read_text(exclude[0]), list) if exclude else []) is None:
        raise InputError(f"{exclude[0]} is damaged, so the deleted records are unknown; mend or remove it")
    numbered: Numbered = [(number(_RECORD.sub(r"\1", path.name)), parse_json(read_text(path), dict)) for path in files]
    return _table(folder, TUB_V1, numbered, excluded)


def _version_2(container: Container, folder: Path, catalogs: list[Path]) -> Table:
    manifest = container.files(folder, re.compile(r"^manifest\.json$"))
    notes = []
    lines = list(filter(str.strip, read_text(manifest[0]).splitlines())) if manifest else []
    contents = (parse_json(lines[4], dict) if len(lines) >= 5 else None) or {}
    names, deleted = contents.get("paths"), contents.get("deleted_indexes")
    if not (isinstance(names, list) and isinstance(deleted, list)):
        notes.append("manifest.json is damaged or missing: every catalog was read, and deletions are unknown.")
        names = [path.name for path in catalogs]
        deleted = []
    numbered: Numbered = []
    for name in dict.fromkeys(map(str, names)):
        if folder / name not in catalogs:
            notes.append(f"The catalog {name[:80]} is not in the tub, so its records are lost.")
            continue
        for record in (parse_json(line, dict) for line in read_text(folder / name).splitlines() if line.strip()):
            numbered.append((number((record or {}).get("_index", len(numbered))), record))
        check_length(folder, len(numbered))
    gone = set(map(number, deleted))
    if any((index in gone) != (position in gone) for position, (index, _) in enumerate(numbered)):
        notes.append(
            "The tub has missing lines. Its deletions were matched by _index; "
            "Donkey Car counts lines, so it would delete different records."
        )
    table = _table(folder, TUB_V2, numbered, deleted)
    table.notes += notes
    return table


def read_tub(container: Container, folder: Path) -> Table | None:
    if catalogs := container.files(folder, _CATALOG):
        return _version_2(container, folder, catalogs)
    files = container.files(folder, _RECORD)
    return _version_1(container, folder, files) if files else None
