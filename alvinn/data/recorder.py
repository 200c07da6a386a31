"""Records a drive as it happens, on disk or in memory."""

import sqlite3
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from alvinn.data import store
from alvinn.data.columns import Row, from_rows
from alvinn.data.details import Details
from alvinn.data.files import Output, PathLike, is_on_network_share
from alvinn.data.recording import Recording
from alvinn.data.store import BY_USER, MAX_FRAMES, Header
from sim.arrays import Array
from sim.errors import InputError

COMMIT_EVERY_S = 0.25
OFF_ROAD = "off road"
LEAD_UP_S = 1.0  # seconds erased before the car leaves the road, because the steering in them took the car there


class Recorder(ABC):
    """The base class of the recorders, which decides where segments end and which frames are erased."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self.frames = 0
        self._segment = 0
        self._last: tuple[str, bool] | None = None  # the last frame's driver, and whether it was off road

    @abstractmethod
    def _append(self, row: Row) -> None: ...

    @abstractmethod
    def _erase(self, start: int, cause: str) -> None: ...

    def add(
        self,
        frame: Array,
        steering: float,
        speed: float,
        driver: str,
        road: str,
        off_road: bool = False,
        pedal: float = np.nan,
    ) -> None:
        """Record a frame. If the car is `off_road`, the frame is erased, along with the frames that led up to it."""
        if self.frames and (driver, off_road) != self._last:
            if off_road:
                self.erase_last(LEAD_UP_S, OFF_ROAD)
            self._segment += 1
        self._last = (driver, off_road)
        time = self.frames / self.header.rate_hz
        erased = OFF_ROAD if off_road else ""
        self._append(
            Row(frame.copy(), float(steering), float(speed), float(pedal), time, driver, road, self._segment, erased)
        )
        self.frames += 1

    def _kept(self, row: Row) -> tuple[Row, list[bytes]]:
        """Return the row with its image shrunk to a frame, and a list that holds the detail if there is one."""
        if not self.header.source.has_detail:
            return row, []
        frame, jpeg = self.header.source.keep(row.frames)
        return row._replace(frames=frame), [jpeg]

    def cut(self) -> None:
        """End the segment, because the car was reset, kicked or paused."""
        self._last = None

    def erase_last(self, seconds: float, cause: str = BY_USER) -> None:
        self._erase(max(self.frames - round(seconds * self.header.rate_hz), 0), cause)
        self.cut()


class Tape(Recorder):
    """Records into memory."""

    def __init__(self, header: Header) -> None:
        super().__init__(header)
        self._rows: list[Row] = []
        self._details = Details()

    def _append(self, row: Row) -> None:
        row, details = self._kept(row)
        self._rows.append(row)
        for jpeg in details:
            self._details.append(jpeg)

    def _erase(self, start: int, cause: str) -> None:
        self._rows[start:] = [row._replace(erased=row.erased or cause) for row in self._rows[start:]]

    def recording(self) -> Recording:
        frames = np.array([row.frames for row in self._rows])
        columns = from_rows(frames, [row[1:] for row in self._rows])
        return Recording(**columns, header=self.header, details=self._details or None)


def _commit(database: sqlite3.Connection) -> None:
    """Commit, and keep trying for as long as a reader blocks the commit. Giving up would lose the frames."""
    while database.in_transaction:
        try:
            database.execute("COMMIT")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise


class FileRecorder(Recorder):
    """Records into a new file, which appears with the first frame.

    A background thread commits four times a second, so a slow disk never stalls the window and a crash loses less than
    a second. Between commits the thread holds SQLite's write lock. Other programs can read the file for as long as they
    like, but they cannot change or replace it.

    Such reading needs a write-ahead log, which SQLite does not support on a network share. There the file has a
    rollback journal instead. A reader then delays the commit, and the frames wait in memory until the reader has left.
    """

    def __init__(self, path: PathLike, header: Header) -> None:
        super().__init__(header)
        self._output = Output.of(path)
        self._output.check()
        self._journal = "DELETE" if is_on_network_share(self._output.path) else "WAL"
        self._changes: deque[Callable[[sqlite3.Connection], object]] = deque()
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._failure: InputError | None = None

    @property
    def path(self) -> Path:
        return self._output.path

    def _append(self, row: Row) -> None:
        if self._failure:
            raise self._failure
        if self.frames == MAX_FRAMES:
            raise InputError(f"{self.path} is full at {MAX_FRAMES:,} frames; start a new recording")
        row, details = self._kept(row)
        if self.frames:
            self._changes.append(partial(store.append, rows=[row], details=details))
        else:
            store.create(self._output, self.header, [row], details, self._journal)
            self._writer.start()

    def _erase(self, start: int, cause: str) -> None:
        self._changes.append(partial(store.mark, start=start, stop=self.frames, cause=cause))

    def _write(self) -> None:
        try:
            with store.translating_errors(self.path), closing(store.connect(self.path, wait_s=30)) as database:
                # A reader may already have changed the new file's journal mode, through `store.settle`.
                database.execute(f"PRAGMA journal_mode = {self._journal}")
                # Copy each commit from the write-ahead log into the file itself, as soon as readers allow.
                database.execute("PRAGMA wal_autocheckpoint = 1")
                done = False
                while not done:
                    database.execute("BEGIN IMMEDIATE")
                    done = self._closing.wait(COMMIT_EVERY_S)
                    for _ in range(len(self._changes)):
                        self._changes.popleft()(database)
                    _commit(database)
                database.execute("PRAGMA busy_timeout = 0")
                # This fails if a reader still has the file open. The log is then merged when that reader leaves.
                with suppress(sqlite3.OperationalError):
                    store.settle(database)
        except InputError as error:
            self._failure = error

    def close(self) -> None:
        self._closing.set()
        if self._writer.is_alive():
            self._writer.join()
        if self._failure:
            raise self._failure

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
