"""A detail is the larger picture that is kept beside a frame.

An hour of details would fill the memory, so a long recording keeps them in a temporary file.
"""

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
    """A temporary file that stays in memory while it is small. A `Details` and its slices share one spool."""

    def __init__(self) -> None:
        self.file = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self.lock = Lock()
        weakref.finalize(self, self.file.close)


class Details:
    """A list of JPEGs. Indexing with a slice or an array does not copy the JPEGs."""

    def __init__(self, jpegs: Iterable[bytes] = (), spool: _Spool | None = None) -> None:
        self._spool = spool or _Spool()
        self._spans = array("q")  # two numbers for each JPEG: where it starts in the spool, and its length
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
