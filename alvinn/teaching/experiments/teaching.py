"""Measures how long a lesson must be, and how poorly an offline error predicts driving.

The second question comes from Codevilla et al., arXiv:1809.04843.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from alvinn.reports.figures import BLUE, ORANGE, new_figure
from alvinn.simulation.record import record
from alvinn.teaching.experiments.common import NO_FIGURE, Finding, Scale, kicked_drive, over_seeds
from alvinn.training.metrics import rmse
from alvinn.training.offline.loop import train

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Seconds of teaching, and offline error against driving"
SETUP = """
The default network learns `dirt` from the first seconds of the scripted expert's drive, with and without shifted views.
It then drives an unseen track with kicks. Its offline error is the RMSE against the expert's steering on another drive.
Codevilla et al. compared deep networks in another simulator, so only the kind of finding can be compared.
"""
SECONDS = (7, 12, 20, 45, 120)
WAYS = ("views", "no views")


def run(seed: int, scale: Scale) -> list[list[tuple[float, float, float]]]:
    """Return (seconds, offline error, interventions per km) for each of the WAYS and each length of lesson."""
    lesson, other = (record("dirt", "expert", scale.lesson_s, each) for each in (seed, seed + 500))

    def trial(seconds: int, views: bool) -> tuple[float, float, float]:
        pilot = train(lesson[: round(seconds * lesson.header.rate_hz)], seed, views=views)
        drive = kicked_drive(pilot, seed, scale.km)
        return (seconds, rmse(pilot.read(other.frames).steering - other.steering), drive.interventions / drive.km)

    return [[trial(seconds, way == "views") for seconds in SECONDS if seconds <= scale.lesson_s] for way in WAYS]


def report(runs: Sequence[list[list[tuple[float, float, float]]]]) -> tuple["Figure", list[Finding]]:
    seconds, error, rate = np.moveaxis(np.array(runs), 3, 0)  # each (seeds, ways, lengths)
    lengths = seconds[0, 0]
    figure, (teaching, offline) = new_figure(1, 2, (10, 4))
    for way, (name, colour, marker) in enumerate(zip(WAYS, (BLUE, ORANGE), "os", strict=True)):
        teaching.plot(lengths, rate[:, way].mean(axis=0), marker=marker, color=colour, label=name)
        offline.plot(error[:, way].ravel(), rate[:, way].ravel(), marker, color=colour, alpha=0.6, label=name)
    teaching.set(
        xscale="log", xlabel="seconds of teaching", ylabel="interventions a km, with kicks", title="Mean over seeds"
    )
    teaching.set_xticks(lengths, [f"{each:g}" for each in lengths])
    teaching.minorticks_off()
    offline.set(xlabel="offline RMSE", ylabel="interventions a km, with kicks", title="A mark for each network")
    for axes in (teaching, offline):
        axes.legend(frameon=False)
    findings = [
        Finding(f"Interventions a km after {lengths[i]:g} s, {name}", NO_FIGURE, over_seeds(rate[:, way, i]))
        for way, name in enumerate(WAYS)
        for i in (0, -1)
    ]
    findings += [
        Finding(
            f"Offline RMSE after {lengths[-1]:g} s, {name}",
            "alike, yet they drive differently",
            over_seeds(error[:, way, -1], ".3f"),
        )
        for way, name in enumerate(WAYS)
    ]
    return figure, findings
