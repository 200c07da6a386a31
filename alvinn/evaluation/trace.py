"""Writes out a test drive frame by frame, as CSV or as a plot along the route."""

import csv
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from alvinn.data.files import Output
from alvinn.evaluation.closed_loop import Episode
from alvinn.model.confidence import MIN_CONFIDENCE
from alvinn.reports.figures import BLUE, COLOURS, ORANGE, as_png, label, new_figure
from sim.arrays import Array
from sim.car import STEP_S
from sim.text import spreadsheet_safe
from sim.world import INTERVENTION_M

PLOTTED_EPISODES = 5
_HEADER = (
    "seed conditions episode time_s distance_m road offset_m steering confidence network handed_back intervention "
    "speed_m_s"
)


def _in_true_metres(episode: Episode) -> Array:
    """A copy of the log with speed and offset at their true size, because the simulator enlarges small cars."""
    log = episode.log.copy()
    for name in ("speed", "offset"):
        log[name] /= episode.course.car.scale
    return log


@contextmanager
def trace_file(output: Output) -> Iterator[Callable[[Episode], None]]:
    """Yield a function that appends an episode to the CSV. The file appears only if the drive ends without an error."""
    with output.writing() as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_HEADER.split())

        def write(episode: Episode) -> None:
            safe = {name: spreadsheet_safe(name) for name in {*episode.road, *episode.network}}
            course = episode.course
            conditions = course.conditions if isinstance(course.conditions, str) else ",".join(course.conditions)
            log = _in_true_metres(episode)
            speeds = log["speed"].astype(float)
            metres = (np.cumsum(speeds) - speeds) * STEP_S
            for tick, (row, road, network) in enumerate(zip(log.tolist(), episode.road, episode.network, strict=True)):
                steering, speed, offset, confidence, _, _, handed_back, intervention, *_ = row
                writer.writerow(
                    (
                        course.seed,
                        conditions,
                        episode.number,
                        f"{tick * STEP_S:.3f}",
                        f"{metres[tick]:.1f}",
                        safe[road],
                        f"{offset:.4f}",
                        f"{steering:.4f}",
                        "" if math.isnan(confidence) else f"{confidence:.4f}",
                        safe[network],
                        int(handed_back),
                        int(intervention),
                        f"{speed:.2f}",
                    )
                )

        yield write


class RoutePlot:
    """Collects the first few episodes of a test drive, and plots them end to end."""

    def __init__(self) -> None:
        self._episodes: list[Episode] = []

    def add(self, episode: Episode) -> None:
        if len(self._episodes) < PLOTTED_EPISODES:
            self._episodes.append(episode._replace(log=_in_true_metres(episode)))

    def save(self, output: Output) -> None:
        log, road, network = (
            np.concatenate([getattr(e, part) for e in self._episodes]) for part in ("log", "road", "network")
        )
        km = np.cumsum(log["speed"].astype(float)) * STEP_S / 1000
        speed_varies = bool(np.ptp(log["speed"]))
        rows, height = (4, 9) if speed_varies else (3, 7)
        figure, (offset, confidence, *speeds, control) = new_figure(rows, 1, (13, height), sharex=True)
        for speed in speeds:
            speed.plot(km, log["speed"], linewidth=0.9)
            speed.set(ylabel="speed (m/s)", ylim=(0, None))
        offset.plot(km, log["offset"], linewidth=0.7)
        lost = log["intervention"]
        widths = [each.track.half_width.max() for each in self._episodes if each.track.half_width is not None]
        edge = max(widths, default=INTERVENTION_M) / self._episodes[0].course.car.scale
        offset.plot(
            km[lost], np.sign(log["offset"][lost]) * edge, "X", color=COLOURS[5], label=f"interventions: {lost.sum()}"
        )
        offset.set(ylabel="offset (m, right is up)", ylim=(-1.1 * edge, 1.1 * edge), xlim=(0, km[-1]))
        confidence.plot(km, log["confidence"], linewidth=0.7)
        confidence.axhline(
            MIN_CONFIDENCE, color="grey", linestyle="--", linewidth=1, label="staying below this causes a hand-back"
        )
        confidence.set(ylabel="confidence", ylim=(0, 1.03))

        in_control = np.where(log["handed_back"], "handed back", np.where(network == "", "policy", network))
        names = list(dict.fromkeys([*road, *in_control]))
        for values, style in (
            (road, {"color": ORANGE, "markersize": 15, "label": "road under the car"}),
            (in_control, {"color": BLUE, "markersize": 6, "label": "in control"}),
        ):
            control.plot(km, [names.index(value) for value in values], "|", **style)
        control.set(yticks=range(len(names)), yticklabels=list(map(label, names)), ylim=(len(names) - 0.5, -0.5))
        control.set_xlabel("distance (km); episodes are laid end to end")
        for axes in (offset, confidence, control):
            axes.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97), frameon=False)
        output.write(as_png(figure))
