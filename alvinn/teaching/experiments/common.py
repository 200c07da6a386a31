"""What the experiments share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from alvinn.driving.arbiter import Arbiter
from alvinn.driving.pilot import Pilot
from alvinn.evaluation.closed_loop import Course
from alvinn.training.labels.steering import curvature_toward
from sim.arrays import Array
from sim.car import VAN
from sim.measures import Report
from sim.road import load_roads
from sim.world import World

NO_FIGURE = "no figure"


class Scale(NamedTuple):
    """How large a run is: the number of seeds, the length of a lesson, and the length of a test drive.

    A quick run still trains each network fully, because half-trained networks rank the methods wrongly.
    """

    seeds: int
    lesson_s: float
    km: float

    def __str__(self) -> str:
        each = (
            "the mean over the seeds, with its range"
            if self.seeds > 1
            else "from one seed, so it is only a rough guide"
        )
        return f"Lessons last {self.lesson_s:g} s and test drives {self.km:g} km. Each figure is {each}."


FULL = Scale(seeds=4, lesson_s=120, km=6)
QUICK = Scale(seeds=1, lesson_s=30, km=2)


class Finding(NamedTuple):
    """One row of the table of results."""

    what: str
    published: str
    ours: str


def over_seeds(values: ArrayLike, form: str = ".2f", published: float | None = None) -> str:
    """Format the mean and the range of the values, and say if the mean falls short of a published figure."""
    each = np.asarray(values, float)
    text = f"{each.mean():{form}}"
    if len(each) > 1:
        text += f" ({each.min():{form}} to {each.max():{form}})"
    if published and each.mean() < published:
        text += ": falls short"
    return text


def kicked_drive(pilot: Pilot, seed: int, km: float) -> Report:
    """Test a pilot on its own road type, with kicks and with hand-backs off."""
    course = Course(load_roads(pilot.road), km, seed, kicks=True, episode_km=km / 4)
    return course.run(Arbiter([pilot], hand_backs=False))


def steering_toward_road(world: World, metres: float) -> Array:
    """Each car's steering toward the true lane centre, `metres` ahead. A perfect teacher would give this label."""
    centre = world.roadmap.to_world(world.along + metres + 0j)
    curvature = curvature_toward((centre - world.cars.position) * np.exp(-1j * world.cars.heading))
    return (curvature / VAN.lock).clip(-1, 1)


def bars_with_seeds(axes: Any, names: Sequence[str], values: ArrayLike) -> None:
    """Draw a bar for each mean, and a dot for each seed. `values` is (seeds, bars)."""
    each = np.asarray(values, float)
    axes.bar(names, each.mean(axis=0), width=0.6)
    axes.plot(each.T, "k.", clip_on=False)
