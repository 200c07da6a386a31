"""Reads and writes the `.drive` file, which is one SQLite database. docs/formats.md describes its tables."""

import json
import sqlite3
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from alvinn.data.columns import COLUMNS, Row, from_rows
from alvinn.data.details import Details
from alvinn.data.files import Output, check_input
from alvinn.data.geometry import Geometry, Vehicle
from alvinn.data.source import ImportOptions, Source
from sim.camera import FRAME_SHAPE, RATE_HZ, Camera
from sim.errors import InputError, check_range

VERSION = 3
APPLICATION_ID = int.from_bytes(b"ALVN")
MAX_FRAMES = 500_000  # nine hours at 15 Hz
MIN_RATE_HZ = 0.1
BY_USER = "by user"  # the cause that is stored when the user erases a frame

_FIELDS = ", ".join(["picture", *COLUMNS[1:-1]])  # the columns as the file names them, except the last, `erased`
_SCHEMA = [
    "CREATE TABLE header (json TEXT NOT NULL, crc INTEGER NOT NULL)",
    "CREATE TABLE frames (id INTEGER PRIMARY KEY, picture BLOB NOT NULL, steering REAL NOT NULL, speed REAL, "
    "throttle REAL, time REAL NOT NULL, driver TEXT NOT NULL, road TEXT NOT NULL, segment INTEGER NOT NULL, "
    "erased TEXT NOT NULL, crc INTEGER NOT NULL)",
    "CREATE TABLE details (id INTEGER PRIMARY KEY, jpeg BLOB NOT NULL, crc INTEGER NOT NULL)",
]
_TABLES = {1: _SCHEMA[:2], 2: _SCHEMA, 3: _SCHEMA}  # by version
_VERSION_1_CAR = Vehicle(lock=1 / 20, lag_s=0.15)  # version 1 simulated only this car, so its files omit it


@dataclass(frozen=True)
class Header:
    """The facts that apply to a whole recording."""

    rate_hz: float = RATE_HZ
    source: Source = field(default_factory=Source)
    camera: Camera | None = None  # None if unknown; the camera describes the whole image, before any crop
    name: str = ""  # the name for a network trained on this recording, if the road type is unknown
    seed: int | None = None  # only a simulated drive has a seed, conditions and roads
    conditions: str = ""
    roads: dict[str, str] = field(default_factory=dict)  # each road type's TOML, by name
    imported: ImportOptions | None = None
    vehicle: Vehicle | None = None  # None if unknown
    geometry: Geometry | None = None  # the result of calibration
    car: str = ""  # only a simulated drive has this field and those below
    car_toml: str = ""
    track: str = ""  # empty for a generated track
    edged: bool = False  # True if the track had widths of its own

    def __post_init__(self) -> None:
        check_range("the frame rate", self.rate_hz, MIN_RATE_HZ, 1000)
        texts = (self.name, self.conditions, self.car, self.car_toml, self.track, *self.roads.values())
        if not all(isinstance(text, str) for text in texts):
            raise InputError("a recording's name, conditions, car, track and roads must be text")

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=lambda number: number.item())

    @classmethod
    def from_json(cls, text: str) -> "Header":
        values = json.loads(text)
        camera = values["camera"] and Camera(**values["camera"])
        imported = values.get("imported") and ImportOptions(**values["imported"])
        if "vehicle" in values:
            vehicle = values["vehicle"] and Vehicle(**values["vehicle"])
        else:
            vehicle = _VERSION_1_CAR if camera and values["roads"] else None
        geometry = values.get("geometry") and Geometry.from_dict(values["geometry"])
        parts = {"camera": camera, "imported": imported, "vehicle": vehicle, "geometry": geometry}
        return cls(**values | parts | {"source": Source(**values["source"])})


def _checksum(picture: bytes, *values: Any) -> int:
    """SQLite does not notice a changed byte inside a value, so each row carries a CRC-32."""
    steering, speed, throttle, time, driver, road, segment, erased = values
    # Adding 0.0 turns −0.0 into 0.0, as SQLite does.
    numbers = [np.inf if v is None or v != v else v + 0.0 for v in (steering, speed, throttle, time)]
    packed = struct.pack("<4dq", *numbers, segment) + "\n".join((driver, road, erased)).encode()
    return zlib.crc32(packed, zlib.crc32(picture))


@contextmanager
def translating_errors(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into one line about `path`."""
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            raise InputError(f"{path} is in use by another program; try again when it has finished") from error
        if code == sqlite3.SQLITE_NOTADB:
            raise InputError(f"{path} is not an alvinn recording; name a .drive file") from error
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            raise InputError(f"cannot use {path}: {error}; check free space and permissions") from error
        raise InputError(f"{path} is damaged or cut short ({error}); use another copy") from error


def connect(path: Path, wait_s: float = 5.0) -> sqlite3.Connection:
    # Readers ask for write access too, because SQLite needs it to undo a half-written commit after a crash.
    # If the file is write-protected, SQLite opens it read-only by itself.
    return sqlite3.connect(path.absolute(), timeout=wait_s, isolation_level=None, check_same_thread=False)


def settle(database: sqlite3.Connection) -> None:
    """Merge the write-ahead log into the file itself. SQLite reports "busy" if another program has the file open."""
    database.execute("PRAGMA journal_mode = DELETE")


def append(database: sqlite3.Connection, rows: Iterable[Row], details: Iterable[bytes]) -> None:
    packed: Iterator[tuple[Any, ...]] = ((frame.tobytes(), *rest) for frame, *rest in rows)
    database.executemany(
        f"INSERT INTO frames ({_FIELDS}, erased, crc) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        ((*row, _checksum(*row)) for row in packed),
    )
    database.executemany(
        "INSERT INTO details (jpeg, crc) VALUES (?, ?)", ((jpeg, zlib.crc32(jpeg)) for jpeg in details)
    )


def mark(database: sqlite3.Connection, start: int, stop: int, cause: str) -> int:
    """Erase frames start..stop−1, or restore them if `cause` is empty. Return how many frames changed."""
    rows = database.execute(
        f"SELECT id, {_FIELDS} FROM frames WHERE id > ? AND id <= ? AND (erased = '') = ?",
        (int(start), int(stop), bool(cause)),
    )
    changes = [(cause, _checksum(*row, cause), number) for number, *row in rows]
    database.executemany("UPDATE frames SET erased = ?, crc = ? WHERE id = ?", changes)
    return len(changes)


def create(
    output: Output, header: Header, rows: Iterable[Row], details: Iterable[bytes] = (), journal: str = "DELETE"
) -> None:
    """Write a new recording. `journal` is SQLite's journal mode for whatever is written to the file later."""

    def clear_old_journals(path: Path) -> None:
        # A crash may have left the journal of an earlier file with this name. SQLite would apply it to the new file.
        logs = [log for end in ("journal", "wal", "shm") if (log := path.with_name(f"{path.name}-{end}")).exists()]
        if output.force and path.exists():
            _refuse_if_in_use(path)
        if output.force or not path.exists():
            for log in logs:
                log.unlink(missing_ok=True)

    output.check()
    with (
        output.writing(prepare=clear_old_journals) as temporary,
        translating_errors(output.path),
        closing(connect(temporary)) as database,
    ):
        database.execute("PRAGMA page_size = 16384")  # five frames to a page, with little to spare
        database.execute("PRAGMA journal_mode = OFF")  # no rollback is needed, because a failed file is thrown away
        database.execute("BEGIN")
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {VERSION}")
        for statement in _SCHEMA:
            database.execute(statement)
        text = header.to_json()
        database.execute("INSERT INTO header VALUES (?, ?)", (text, zlib.crc32(text.encode())))
        append(database, rows, details)
        database.execute("COMMIT")
        database.execute(f"PRAGMA journal_mode = {journal}")


def _refuse_if_in_use(path: Path) -> None:
    """Refuse to replace a recording that is still being written."""
    with translating_errors(path), closing(connect(path, wait_s=0)) as database:
        try:
            settle(database)
            database.execute("BEGIN IMMEDIATE")
        except (sqlite3.Error, UnicodeDecodeError) as error:  # a damaged file may be replaced
            if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
                raise


def _read(path: Path, database: sqlite3.Connection) -> tuple[Header, dict[str, Any]]:
    def value(query: str) -> Any:
        return database.execute(query).fetchone()[0]

    if (version := value("PRAGMA user_version")) > VERSION:
        raise InputError(f"{path} has format version {version}, from a newer alvinn; upgrade to open it")
    # With exactly these tables there is no view or trigger, so nothing in the file can run.
    if [sql for (sql,) in database.execute("SELECT sql FROM sqlite_master")] != _TABLES.get(version):
        raise sqlite3.DatabaseError("unexpected tables")
    if (count := value("SELECT max(id) FROM frames") or 0) > MAX_FRAMES:
        raise InputError(f"{path} has more than {MAX_FRAMES:,} frames, the most a recording may hold")
    size = value("PRAGMA page_count") * value("PRAGMA page_size")
    cut_short = path.stat().st_size < size and value("PRAGMA journal_mode") != "wal"
    if cut_short or value("PRAGMA quick_check(1)") != "ok":
        raise sqlite3.DatabaseError("broken pages")

    text, crc = database.execute("SELECT json, crc FROM header").fetchone()
    if zlib.crc32(text.encode()) != crc:
        raise sqlite3.DatabaseError("the header has changed")
    frames = np.empty((count, *FRAME_SHAPE), np.uint8)
    rows: list[list[Any]] = []
    for number, picture, *row, crc in database.execute(f"SELECT id, {_FIELDS}, erased, crc FROM frames"):
        if number != len(rows) + 1 or _checksum(picture, *row) != crc:
            raise sqlite3.DatabaseError(f"frame {len(rows)} has changed")
        frames[len(rows)] = np.frombuffer(picture, np.uint8).reshape(FRAME_SHAPE)
        rows.append(row)
    details = Details()
    for number, jpeg, crc in database.execute("SELECT id, jpeg, crc FROM details") if version > 1 else ():
        if number != len(details) + 1 or zlib.crc32(jpeg) != crc:
            raise sqlite3.DatabaseError(f"frame {len(details)}'s detail has changed")
        details.append(jpeg)
    try:
        return Header.from_json(text), from_rows(frames, rows) | {"details": details or None}
    except InputError as error:
        raise sqlite3.DatabaseError(error) from error


@contextmanager
def _opened(path: Path, changing: bool) -> Iterator[tuple[sqlite3.Connection, Header, dict[str, Any]]]:
    """Check and read a recording inside one transaction, and yield its database, header and columns."""
    check_input(path, "recording")
    with translating_errors(path), closing(connect(path)) as database:
        try:
            if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
                raise InputError(f"{path} is not an alvinn recording; name a .drive file")
            database.execute("PRAGMA busy_timeout = 0")
            # A drive that is still being recorded cannot be settled. It may be read, but not changed.
            with nullcontext() if changing else suppress(sqlite3.OperationalError):
                settle(database)
            database.execute("PRAGMA busy_timeout = 5000")
            database.execute("BEGIN IMMEDIATE" if changing else "BEGIN")
            contents = _read(path, database)
        except InputError:
            raise
        except (TypeError, ValueError, LookupError, AttributeError, RecursionError, struct.error) as error:
            raise sqlite3.DatabaseError("a value of the wrong type") from error
        yield database, *contents
        database.execute("COMMIT")


def read(path: Path) -> tuple[Header, dict[str, Any]]:
    with _opened(path, changing=False) as (_, header, columns):
        return header, columns


def set_erased(path: Path, ranges: Iterable[tuple[int, int, str]]) -> int:
    """Apply `mark` to each (start, stop, cause) in a saved recording. Either all the changes are made, or none is."""
    with _opened(path, changing=True) as (database, _, _):
        return sum(mark(database, *change) for change in ranges)
