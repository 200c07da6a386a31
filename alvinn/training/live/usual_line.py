"""Finds the usual line as the car drives. Each cross-section is matched with the mean of those before it."""

import numpy as np

from alvinn.training.labels.unrolling import (
    ACROSS,
    CELL_M,
    SLIDES,
    STIFF,
    better_ways,
    matches,
    slid,
    slide_scores,
    whitened,
)
from alvinn.training.labels.usual_line import MATCHED_M, edges_of, lane_middle, trust_in
from sim.arrays import Array


class LiveLine:
    """Offsets are in metres right of where the car first was. `meant` is one of those too, and settles as it goes."""

    def __init__(self) -> None:
        self.meant, self.symmetrical, self._count, self._match = 0.0, False, 0, 1.0
        self._colours, self._spread, self._offsets = (
            np.zeros((3, 3)),
            0.0,
            np.zeros(2),
        )  # sums, the last also of squares
        self._sum, self._seen = np.zeros((len(ACROSS), 3), np.float32), np.zeros((len(ACROSS), 1), np.float32)
        self._best: Array = np.zeros(2 * SLIDES + 1, np.float32)

    def cut(self) -> None:
        self._best = self._best * 0

    def add(self, section: Array, step_m: float) -> tuple[float, float]:
        """The car's offset at this (1, ACROSS, 3) section; and how far to trust it, from 0 to 1."""
        if not (seen := np.isfinite(section[..., :1])).any():
            return 0.0, 0.0
        self._count += 1
        colours = section[seen[..., 0]]
        self._colours += colours.T @ colours / len(colours)
        features = whitened(section, self._colours / self._count)
        template = self._sum / (self._seen + 0.1 * self._count)
        scores = slide_scores(features, template)[0]
        self._spread += float(scores.var())
        ways = better_ways(self._best - self._best.max(), STIFF / max(step_m, 0.02))
        self._best = ways.max(axis=1) + scores / np.sqrt(self._spread / self._count + 1e-9)
        cells = np.array([self._best.argmax() - SLIDES if self._count > 1 else 0])
        features, seen, offset = slid(features, cells), slid(seen, cells), float(cells[0] * CELL_M)
        self._match += min(step_m / MATCHED_M, 1) * (float(matches(features, seen, template)[0]) - self._match)
        self._sum += features[0]
        self._seen += seen[0]
        self._offsets += offset, offset**2
        mean, square = self._offsets / self._count
        centred = slid(template[None], np.array([round(-mean / CELL_M)]))[0]
        middle, self.symmetrical = lane_middle(centred, edges_of(centred), np.sqrt(max(square - mean**2, 0)))
        self.meant = mean + (middle or 0)
        return offset, float(trust_in(self._match, template))
