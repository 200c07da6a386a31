"""Finds the usual line as the car drives. Each cross-section is matched with the mean of those before it."""

import numpy as np

from alvinn.training.labels.unrolling import (
    ACROSS,
    CELL_M,
    SLIDES,
    STIFFNESS,
    matches,
    slid,
    slide_scores,
    transition_scores,
    whitened,
)
from alvinn.training.labels.usual_line import MATCHED_M, edges_of, lane_middle, trust_in
from sim.arrays import Array


class LiveLine:
    """A running estimate of the usual line.

    Offsets are in metres right of where the car first was. `meant` is the offset of the line that the teacher means to
    drive, and it settles as the drive goes on.
    """

    def __init__(self) -> None:
        self.meant = 0.0
        self.symmetrical = False
        self._count = 0  # sections so far
        self._match = 1.0  # the running mean of their correlation with the template
        self._best: Array = np.zeros(2 * SLIDES + 1, np.float32)  # Viterbi's best score so far at each slide
        # The rest are sums over the sections so far.
        self._colour_products = np.zeros((3, 3))  # for the covariance of the colours
        self._spread = 0.0  # the variances of the slides' scores
        self._offset_sums = np.zeros(2)  # the offsets, and their squares
        self._sum = np.zeros((len(ACROSS), 3), np.float32)  # the straightened sections
        self._seen = np.zeros((len(ACROSS), 1), np.float32)  # how often each cell was seen

    def cut(self) -> None:
        """Forget where the car was, after a break in the driving."""
        self._best = self._best * 0

    def add(self, section: Array, step_m: float) -> tuple[float, float]:
        """Add a (1, ACROSS, 3) section. Return the car's offset there, and how far to trust it, from 0 to 1."""
        if not (seen := np.isfinite(section[..., :1])).any():
            return 0.0, 0.0
        self._count += 1
        colours = section[seen[..., 0]]
        self._colour_products += colours.T @ colours / len(colours)
        features = whitened(section, self._colour_products / self._count)
        template = self._sum / (self._seen + 0.1 * self._count)
        scores = slide_scores(features, template)[0]
        self._spread += float(scores.var())
        ways = transition_scores(self._best - self._best.max(), STIFFNESS / max(step_m, 0.02))
        self._best = ways.max(axis=1) + scores / np.sqrt(self._spread / self._count + 1e-9)
        cells = np.array([self._best.argmax() - SLIDES if self._count > 1 else 0])
        features, seen = slid(features, cells), slid(seen, cells)
        offset = float(cells[0] * CELL_M)
        self._match += min(step_m / MATCHED_M, 1) * (float(matches(features, seen, template)[0]) - self._match)
        self._sum += features[0]
        self._seen += seen[0]
        self._offset_sums += offset, offset**2
        mean, square = self._offset_sums / self._count
        centred = slid(template[None], np.array([round(-mean / CELL_M)]))[0]
        middle, self.symmetrical = lane_middle(centred, edges_of(centred), np.sqrt(max(square - mean**2, 0)))
        self.meant = mean + (middle or 0)
        return offset, float(trust_in(self._match, template))
