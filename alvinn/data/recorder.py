"""Takes down a drive as it happens: on disk, or in memory."""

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
from alvinn.data.files import Output, PathLike, is_on_a_share
from alvinn.data.recording import Recording
from alvinn.data.store import BY_USER, MAX_FRAMES, Header
from sim.arrays import Array
from sim.errors import InputError

COMMIT_EVERY_S = 0.25
OFF_ROAD = "off road"
LEAD_UP_S = 1.0  # the steering just before the car left the road is what took it there


class Recorder(ABC):
    """Decides where segments end and which frames are erased."""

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
        """Record a frame. One that is `off_road` is erased, with those that led up to it."""
        if self.frames and (driver, off_road) != self._last:
            if off_road:
                self.erase_last(LEAD_UP_S, OFF_ROAD)
            self._segment += 1
        self._last = (driver, off_road)
        time, erased = self.frames / self.header.rate_hz, OFF_ROAD if off_road else ""
        self._append(
            Row(frame.copy(), float(steering), float(speed), float(pedal), time, driver, road, self._segment, erased)
        )
        self.frames += 1

    def _kept(self, row: Row) -> tuple[Row, list[bytes]]:
        """The row with a frame in place of its image, and any detail."""
        if not self.header.source.has_detail:
            return row, []
        frame, jpeg = self.header.source.keep(row.frames)
        return row._replace(frames=frame), [jpeg]

    def cut(self) -> None:
        """End the segment: the car was reset, kicked or paused."""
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
    """Wait for as long as a reader holds the commit up: giving up would lose the frames."""
    while database.in_transaction:
        try:
            database.execute("COMMIT")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise


class FileRecorder(Recorder):
    """Records into a new file, which appears with the first frame.

    A thread of its own commits four times a second, so a slow disk never stalls the window and a crash
    loses less than a second. Between commits it holds SQLite's write lock: others can read the file, for as
    long as they like, but not change or replace it.

    That takes a write-ahead log, which SQLite does not support on a network share. There the file has a rollback
    journal, so a reader delays the commit, and the frames wait in memory until it has left.
    """

    def __init__(self, path: PathLike, header: Header) -> None:
        super().__init__(header)
        self._output = Output.of(path)
        self._output.check()
        self._journal = "DELETE" if is_on_a_share(self._output.path) else "WAL"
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
            with store.explained(self.path), closing(store.connect(self.path, wait_s=30)) as database:
                database.execute(f"PRAGMA journal_mode = {self._journal}")  # a reader may have settled the new file
                database.execute("PRAGMA wal_autocheckpoint = 1")  # the file itself is as whole as readers let it be
                done = False
                while not done:
                    database.execute("BEGIN IMMEDIATE")
                    done = self._closing.wait(COMMIT_EVERY_S)
                    for _ in range(len(self._changes)):
                        self._changes.popleft()(database)
                    _commit(database)
                database.execute("PRAGMA busy_timeout = 0")
                with suppress(sqlite3.OperationalError):  # a reader is still there; the log is folded in when it leaves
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
