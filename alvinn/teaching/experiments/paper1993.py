"""Pomerleau, "Input Reconstruction Reliability Estimation", NIPS 5, 1993."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from alvinn.data.geometry import LOOKAHEAD_S
from alvinn.driving.pilot import Pilot
from alvinn.reports.figures import new_figure
from alvinn.simulation.record import record
from alvinn.teaching.experiments.common import (
    NO_FIGURE,
    Finding,
    Scale,
    bars_with_seeds,
    over_seeds,
    steering_toward_road,
)
from alvinn.training.offline.loop import train
from alvinn.training.settings import PRESETS
from sim.arrays import Array
from sim.car import STEP_S
from sim.defaults import ROADS, SPEED
from sim.drivers import Expert
from sim.loop import Drive
from sim.scene import Scene
from sim.track import SECTION_M
from sim.world import World

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "1993: reconstruction as a measure of reliability"
SETUP = """
As published: four hidden units feed the steering and a reconstruction. The reconstruction error is one minus the
correlation between the retina and its reconstruction.

Different: the roads are simulated, and the reconstruction is 15×16. The scripted expert drives 400 m of `path`, which
the network knows, and then 400 m of `two-lane`, which it does not. The two errors are correlated over single frames,
with no smoothing. To compare signals for the arbiter, five such networks judge each frame of a route through all five
road types. "Output shape" is the squared distance between the outputs and the ideal hill for the steering they give.
"""
PUBLISHED = 0.92  # the paper's correlation between reconstruction error and steering error
SIGNALS = ("reconstruction", "output shape")


class Run(NamedTuple):
    reconstruction_error: Array
    steering_error: Array
    right_share: list[float]  # for each of the SIGNALS, the share of frames in which it picks the right network

    @property
    def correlation(self) -> float:
        return float(np.corrcoef(self.reconstruction_error, self.steering_error)[0, 1])


def _expert_drive(roads: Sequence[str], seed: int) -> list[Array]:
    """Drive through one section of each road type. Returns the frames, the correct steering and the road types."""
    world = World(Scene(roads, seed))
    drive = Drive(world, Expert())
    rows = []
    for _ in range(round(len(roads) * SECTION_M / SPEED / STEP_S)):
        rows.append((world.frames, steering_toward_road(world, LOOKAHEAD_S * SPEED), world.kind))
        drive.tick()
    return list(map(np.concatenate, zip(*rows, strict=True)))


def _shape_error(pilot: Pilot, frames: Array) -> Array:
    """The squared distance between the steering outputs and the ideal hill for the steering that they give."""
    hills = pilot.network.predict(pilot.retina(frames))[:, pilot.heads.steering]
    return np.square(hills - pilot.code.encode(pilot.code.decode(hills))).sum(axis=1)


def run(seed: int, scale: Scale) -> Run:
    lessons = {road: record(road, "expert", scale.lesson_s, seed) for road in ROADS}
    pilots = {road: train(lesson, seed, PRESETS["1993"]) for road, lesson in lessons.items()}
    frames, correct, _ = _expert_drive(["path", "two-lane"], seed)
    readings = pilots["path"].read(frames)

    frames, _, kind = _expert_drive(ROADS, seed)
    signals = np.array([(pilot.read(frames).correlation, -_shape_error(pilot, frames)) for pilot in pilots.values()])
    right = (signals.argmax(axis=0) == kind).mean(axis=1)
    return Run(1 - readings.correlation, np.abs(readings.steering - correct), right.tolist())


def report(runs: Sequence[Run]) -> tuple["Figure", list[Finding]]:
    first = runs[0]
    shares = np.array([run.right_share for run in runs])
    figure, (along, choice) = new_figure(1, 2, (11, 4), width_ratios=(2.2, 1))
    metres = np.arange(len(first.steering_error)) * SPEED * STEP_S
    along.plot(metres, first.reconstruction_error, linewidth=1, label="reconstruction error")
    along.plot(metres, first.steering_error, linewidth=1, label="steering error")
    along.axvline(SECTION_M, color="grey", linestyle="--")
    along.set(
        xlabel="metres: the trained road, then the untrained one", title=f"The first seed: r = {first.correlation:.2f}"
    )
    along.legend(frameon=False, loc="upper left")
    bars_with_seeds(choice, SIGNALS, shares)
    choice.set(ylabel="frames given to the right network", ylim=(0, 1), title="The arbiter's signal")
    correlation = over_seeds([run.correlation for run in runs], ".3f", PUBLISHED)
    return figure, [
        Finding("1993: correlation of reconstruction and steering error", f"{PUBLISHED}", correlation),
        *(
            Finding(f"1993: right network, by {name}", NO_FIGURE, over_seeds(shares[:, i], ".0%"))
            for i, name in enumerate(SIGNALS)
        ),
    ]
