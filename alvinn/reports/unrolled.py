"""Draws the unrolled road, with the line that was driven and the line that was meant."""

from typing import Any

import numpy as np

from alvinn.reports.figures import COLOURS
from alvinn.training.labels.unrolling import ACROSS, CELL_M, slid
from sim.arrays import Array

DRIVEN, MEANT = "#FF40FF", COLOURS[2]  # no road is painted magenta


def draw_road(weaving: Any, straightened: Any, road: Array, wander: Array) -> None:
    """On two axes. `road` and `wander` are a `UsualLine`'s."""
    cells, frames = np.rint(wander / CELL_M).astype(int), np.arange(len(road)) + 0.5
    for axes, picture, driven, title in (
        (weaving, road, 0 * wander, "The road, unrolled along the line driven. The car goes to the right."),
        (straightened, slid(road, cells), wander, "The same, straightened along the line meant"),
    ):
        axes.imshow(picture.swapaxes(0, 1), extent=(0, len(road), ACROSS[-1], ACROSS[0]), aspect="auto")
        axes.plot(frames, driven, color=DRIVEN, linewidth=1, label="the line driven")
        axes.plot(frames, driven - wander, color=MEANT, linewidth=1, label="the line meant")
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.set_title(title, fontsize=9, loc="left")
    weaving.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.95), frameon=False, fontsize=9)
