"""Why a training failed, from what can be measured in its lesson."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from alvinn.data.summary import BEND
from alvinn.evaluation.scoring import Score
from alvinn.model.filters import centring
from alvinn.model.retina import Retina, as_planes
from alvinn.training.lesson import Lesson
from alvinn.training.settings import Settings
from sim.arrays import Array
from sim.camera import COLUMNS, ROWS

FAINT = 0.01  # of the brightness; `snow`, the faintest road that comes with alvinn, has twice that
LOCKED = 0.9
RARE = 0.1  # of a lesson's bends
SHORT_S = 20.0
_FRAMES = 300


def road_contrast(lesson: Lesson) -> float:
    """How strongly what stays put in the lower picture stands out from its surround, in the best colour."""
    steering = lesson.steering
    alike = np.argsort(np.abs(steering - np.median(steering)))[: len(lesson) // 3]  # the road bends alike in these
    planes = as_planes(lesson.frames[alike[:: -(-len(alike) // _FRAMES)]])
    edges = Retina().log_images(planes).reshape(-1, 3, ROWS, COLUMNS) @ centring(COLUMNS, 4.0)
    return float(np.sqrt(np.square(np.median(edges, axis=0)[:, ROWS // 3 :]).mean(axis=(1, 2))).max())


def _suspects(lesson: Lesson, result: Score) -> Iterator[tuple[str, Array]]:
    """Each thing that can make a car leave the lane, with a mask of the replayed frames in which it holds."""
    vehicle, steering, second = lesson.context.geometry.vehicle, result.footage.steering, round(lesson.rate_hz)
    if result.line:
        yield "the teacher left it too; erase those parts with `review`", result.line.off_lane
        yield "its edges cannot be made out; give them more contrast, or less glare", result.line.aligned < 0.5
    locked = np.abs(uniform_filter1d(steering, second // 2 + 1)) > LOCKED
    yield "the teacher needed full lock; ease those bends, or slow down", locked
    sharp = np.abs(lesson.steering - vehicle.centre) > 0.5 * lesson.context.labeller.reach
    taught = np.sign(lesson.labels["lookahead"].imag[sharp])
    turning = np.sign(uniform_filter1d(steering - vehicle.centre, second + 1) * vehicle.lock)
    for name, side in (("left", -1), ("right", 1)):
        if taught.size and not lesson.mirrored and np.mean(taught == side) < RARE:
            yield f"it bends {name}, as the lesson seldom does; record laps the other way round", turning == side


def _at_departures(lesson: Lesson, result: Score) -> list[str]:
    """What most of the places at which the replay left the lane have in common, and the rest of the footage has not."""
    if not (result.replay and result.replay.interventions):
        return []
    times = ", ".join(f"{seconds:.1f}" for seconds in result.footage_time[result.departures])
    for cause, holds in _suspects(lesson, result):
        nearby = maximum_filter1d(holds, round(2 * lesson.rate_hz) + 1)
        if nearby[result.replay.lost].mean() > max(0.5, nearby.mean()):
            return [f"It leaves the lane at {times} s, mostly where {cause}."]
    return [f"It leaves the lane at {times} s."]


def why_it_fails(lesson: Lesson, settings: Settings, result: Score | None = None) -> str:
    causes = []
    if (contrast := road_contrast(lesson)) < FAINT:
        causes.append(
            f"The road barely shows: it stands out by {contrast:.1%} in brightness or colour, and it takes about "
            f"{FAINT:.0%}. Give it edges, lines or more light."
        )
    if np.abs(lesson.wheel - np.median(lesson.wheel)).max() < BEND * lesson.context.labeller.reach:
        causes.append("The teacher hardly steered. Record some bends.")
    elif (geometry := lesson.context.geometry).ordered and "steering" in geometry.guessed:
        causes.append("The picture does not turn with the steering. Check that the log's rows belong to their images.")
    elif geometry.ordered and "flow" in geometry.guessed:
        causes.append("The ground shows no motion, so the car's speed is a guess. Give it some marks, or less glare.")
    elif lesson.line and lesson.line.share < 0.5 and not causes:
        causes.append("The road has no steady edges or lines to align, so each wander of the teacher was copied.")
    if (seconds := len(lesson) / lesson.rate_hz) < SHORT_S and not causes:
        causes.append(f"The lesson has only {seconds:.0f} s to learn from. Record a minute or two.")
    usual = Settings(gradient=settings.gradient)  # it was checked
    if changed := [f.name for f in fields(settings) if getattr(settings, f.name) != getattr(usual, f.name)]:
        causes.append(f"These settings are not the defaults: {', '.join(changed)}. Try without them.")
    places = _at_departures(lesson, result) if result else []
    return (
        " ".join(causes + places) or "The road shows well enough, so record more laps, or erase mistakes with `review`."
    )
