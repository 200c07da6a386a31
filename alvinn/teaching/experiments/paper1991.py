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
As published: 960-5-30, and views up to 1.25 m and 6° aside. Different: the teacher is the scripted expert on `dirt`,
not a person; each network is tested on unseen track and kicked every 10 s; the retina mixes the colours to suit the
road; labels come from the path that the car took, not from the wheel, and are steadied by the half-trained network;
sharp steering, and steering back from a view, are taught a little harder than the geometry asks; our views also bend
the road; and our buffer holds 1,200 frames, not 200 views, and drops one of the commonest steering, not the closest.
"Views" trains on the whole recording at leisure; "views and buffer" learns in one pass, in order, as the paper did.
"""
WAYS = ("no views", "views", "views and buffer")


def run(seed: int, scale: Scale) -> list[tuple[float, float]]:
    """Interventions a km, and mean offset, for each way of learning."""
    lesson, settings = [record("dirt", "expert", scale.lesson_s, seed)], PRESETS["1991"]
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
