"""Writes a drive to disk as it happens."""

import sqlite3
import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Self

from alvinn.data import store
from alvinn.data.files import check_output
from alvinn.data.store import BY_USER, MAX_FRAMES, Header
from sim.arrays import Array
from sim.errors import InputError

COMMIT_EVERY_S = 0.25
OFF_ROAD = "off road"
OFF_ROAD_M = 1.5
LEAD_UP_S = 1.0  # the steering just before the car left the road is what took it there


class Recorder:
    """Appends frames to a new recording. The file appears with the first frame.

    A thread of its own commits four times a second, so a slow disk never stalls the window and a crash
    loses less than a second. Between commits it holds SQLite's write lock: others can read the file but
    not change or replace it.
    """

    def __init__(self, path: Path, header: Header, force: bool = False) -> None:
        check_output(path, force)
        self.path, self.header, self._force = path, header, force
        self.frames = 0
        self._segment = 0
        self._last: tuple[str, bool] | None = None  # the last frame's driver, and whether it was off road
        self._changes: deque[Callable[[sqlite3.Connection], object]] = deque()
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._failure: InputError | None = None

    def add(
        self, frame: Array, steering: float, speed: float, driver: str, road: str, offset_m: float
    ) -> None:
        """Record a frame. Its offset from the lane centre decides whether it is erased, and is not kept."""
        if self._failure:
            raise self._failure
        if self.frames == MAX_FRAMES:
            raise InputError(f"{self.path} is full at {MAX_FRAMES:,} frames; start a new recording")
        off_road = bool(abs(offset_m) > OFF_ROAD_M)
        if self.frames and (driver, off_road) != self._last:
            if off_road:
                self.erase_last(LEAD_UP_S, OFF_ROAD)
            self._segment += 1
        self._last = (driver, off_road)
        time, erased = self.frames / self.header.rate_hz, OFF_ROAD if off_road else ""
        row = (frame.copy(), float(steering), float(speed), None, time, driver, road, self._segment, erased)
        if self.frames:
            self._changes.append(partial(store.append, rows=[row]))
        else:
            store.create(self.path, self.header, [row], self._force)
            self._writer.start()
        self.frames += 1

    def cut(self) -> None:
        """End the segment: the car was reset, kicked or paused."""
        self._last = None

    def erase_last(self, seconds: float, cause: str = BY_USER) -> None:
        start = self.frames - round(seconds * self.header.rate_hz)
        self._changes.append(partial(store.mark, start=start, stop=self.frames, cause=cause))
        self.cut()

    def _write(self) -> None:
        try:
            with store.explained(self.path), closing(store.connect(self.path, wait_s=30)) as database:
                done = False
                while not done:
                    database.execute("BEGIN IMMEDIATE")
                    done = self._closing.wait(COMMIT_EVERY_S)
                    for _ in range(len(self._changes)):
                        self._changes.popleft()(database)
                    database.execute("COMMIT")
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
