"""Pomerleau, "Rapidly Adapting Artificial Neural Networks for Autonomous Navigation", NIPS 3, 1991."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from alvinn.reports.figures import new_figure
from alvinn.simulation.record import record
from alvinn.teaching.experiments.common import NO_FIGURE, Finding, Scale, bars_with_seeds, kicked_drive, over_seeds
from alvinn.training.lesson import make_lesson
from alvinn.training.live.learner import learn_live
from alvinn.training.offline.loop import train
from alvinn.training.settings import PRESETS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "1991: shifted views and the buffer"
SETUP = """
As published: the network is 960-5-30, and views are up to 1.25 m and 6° aside.

Different:

- The teacher is the scripted expert on `dirt`, not a person.
- Each network is tested on an unseen track, and kicked every 10 s.
- The retina mixes the colours to suit the road.
- Labels come from the path that the car took, not from the wheel.
- Sharp steering, and steering back from a view, are taught a little harder than the geometry asks.
- Our views also bend the road.
- Our buffer holds 1,200 frames, not 200 views. It drops a frame with the commonest steering, not the closest one.

"Views" trains offline on the whole recording. "Views and buffer" learns in one pass, in order, as the paper did.
"""
WAYS = ("no views", "views", "views and buffer")


def run(seed: int, scale: Scale) -> list[tuple[float, float]]:
    """Return the interventions per km and the mean offset for each way of learning."""
    lesson = [record("dirt", "expert", scale.lesson_s, seed)]
    settings = PRESETS["1991"]
    pilots = [train(lesson, seed, settings, views=views) for views in (False, True)]
    pilots.append(learn_live(make_lesson(lesson, settings=settings), seed, settings))
    reports = [kicked_drive(pilot, seed, scale.km) for pilot in pilots]
    return [(report.interventions / report.km, report.mean_offset_m or 0) for report in reports]


def report(runs: Sequence[list[tuple[float, float]]]) -> tuple["Figure", list[Finding]]:
    results = np.array(runs)
    figure, axes = new_figure(1, 2)
    for index, name in enumerate(("interventions a km, with kicks", "mean offset (m)")):
        bars_with_seeds(axes[index], WAYS, results[:, :, index])
        axes[index].set(ylabel=name, ylim=(0, None))
    figure.suptitle("960-5-30 on dirt; a dot for each seed")
    return figure, [
        Finding(f"1991: interventions a km, {way}", NO_FIGURE, over_seeds(results[:, i, 0]))
        for i, way in enumerate(WAYS)
    ]
