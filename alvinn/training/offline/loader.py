"""Draws a lesson's frames at random, a chunk at a time, for offline training."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing import parent_process

import numpy as np

from alvinn.training.examples import Batch, Examples
from alvinn.training.fine_tuning import Rehearsal
from alvinn.training.labels.steering import mirror_half
from alvinn.training.lesson import Lesson
from sim.arrays import Array

CHUNK = 224  # frames made into views at a time; an hour's views at once would take gigabytes
Chunk = list[tuple[Examples, Array, Array]]  # frames and labels, with the `Examples` that makes their views


class DataLoader:
    """Makes batches of examples. When fine-tuning, half of each chunk comes from the model's earlier lessons."""

    def __init__(self, lesson: Lesson, examples: Examples) -> None:
        self.lesson, self._examples = lesson, examples
        self._rehearsal = Rehearsal(lesson.start, examples) if lesson.start else None

    def _draw(self, count: int) -> tuple[Array, Array]:
        rows = self._examples.rng.choice(self.lesson.training, count)
        frames, labels = self.lesson.frames[rows], self.lesson.labels[rows]
        if self.lesson.mirrored:
            mirror_half(frames, labels)
        return frames, labels

    def chunk(self) -> Chunk:
        if not self._rehearsal:
            return [(self._examples, *self._draw(CHUNK))]
        return [
            (self._examples, *self._draw(CHUNK // 2)),
            (self._rehearsal.examples, *self._rehearsal.draw(CHUNK // 2)),
        ]

    def batches(self, count: int) -> Iterator[Batch]:
        """Yield `count` batches, each made from one chunk.

        Another thread makes the next batch while the network learns from this one. A worker process has no core to
        spare, so it makes each batch when that is needed.
        """
        with ThreadPoolExecutor(1) as pool:

            def prefetch() -> Callable[[], Batch]:
                make = partial(_make_batch, self.chunk())
                return make if parent_process() else pool.submit(make).result

            upcoming = prefetch()
            for _ in range(count - 1):
                batch, upcoming = upcoming(), prefetch()
                yield batch
            yield upcoming()


def _make_batch(chunk: Chunk) -> Batch:
    batches = [examples.make(frames, labels) for examples, frames, labels in chunk]
    return Batch(*map(np.concatenate, zip(*batches, strict=True))) if len(batches) > 1 else batches[0]
