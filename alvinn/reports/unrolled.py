"""Draws the unrolled road, with the line that the car drove and the teacher's usual line."""

from typing import Any

import numpy as np

from alvinn.reports.figures import COLOURS
from alvinn.training.labels.unrolling import ACROSS, CELL_M, slid
from sim.arrays import Array

DRIVEN, USUAL = "#FF40FF", COLOURS[2]  # no road is painted magenta


def draw_road(weaving: Any, straightened: Any, road: Array, wander: Array) -> None:
    """Draw the road as it was driven on the axes `weaving`, and aligned to the usual line on `straightened`.

    `road` and `wander` are the fields of a `UsualLine`.
    """
    cells = np.rint(wander / CELL_M).astype(int)
    frames = np.arange(len(road)) + 0.5
    for axes, picture, driven, title in (
        (weaving, road, 0 * wander, "The road as driven, unrolled from left to right"),
        (straightened, slid(road, cells), wander, "The same road, straightened along the teacher's usual line"),
    ):
        axes.imshow(picture.swapaxes(0, 1), extent=(0, len(road), ACROSS[-1], ACROSS[0]), aspect="auto")
        axes.plot(frames, driven, color=DRIVEN, linewidth=1, label="the line driven")
        axes.plot(frames, driven - wander, color=USUAL, linewidth=1, label="the usual line")
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.set_title(title, fontsize=9, loc="left")
    weaving.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.95), frameon=False, fontsize=9)
