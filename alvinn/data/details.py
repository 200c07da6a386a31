"""The larger picture that is kept of each frame. An hour of them would fill the memory, so they wait on disk."""

import os
import weakref
from array import array
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any

import numpy as np

from sim.arrays import Array

IN_MEMORY_BYTES = 32_000_000


class _Spool:
    def __init__(self) -> None:
        self.file, self.lock = SpooledTemporaryFile(IN_MEMORY_BYTES), Lock()  # noqa: SIM115
        weakref.finalize(self, self.file.close)


class Details:
    """A list of JPEGs. Taking some of them copies none."""

    def __init__(self, jpegs: Iterable[bytes] = (), spool: _Spool | None = None) -> None:
        self._spool, self._spans = spool or _Spool(), array("q")  # where each starts, and its length
        for jpeg in jpegs:
            self.append(jpeg)

    def append(self, jpeg: bytes) -> None:
        with self._spool.lock:
            self._spans.extend((self._spool.file.seek(0, os.SEEK_END), self._spool.file.write(jpeg)))

    def jpeg(self, index: int) -> bytes:
        with self._spool.lock:
            self._spool.file.seek(self._spans[2 * index])
            return self._spool.file.read(self._spans[2 * index + 1])

    def __len__(self) -> int:
        return len(self._spans) // 2

    def __iter__(self) -> Iterator[bytes]:
        return map(self.jpeg, range(len(self)))

    def __getitem__(self, rows: slice | Array) -> "Details":
        part = Details(spool=self._spool)
        part._spans.frombytes(np.frombuffer(self._spans, np.int64).reshape(-1, 2)[rows].tobytes())
        return part

    def __reduce__(self) -> tuple[Any, ...]:
        return Details, (list(self),)
