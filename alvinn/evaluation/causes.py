"""Explains why a trained network does not drive, from what can be measured in its lesson."""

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

MIN_CONTRAST = 0.01  # as a share of the brightness; `snow`, the faintest built-in road, has twice this
FULL_LOCK = 0.9  # steering beyond this counts as full lock
RARE_SHARE = 0.1  # a lesson seldom bends one way if less than this share of its sharp steering goes that way
SHORT_S = 20.0  # a shorter lesson may be too short to learn from
_CONTRAST_FRAMES = 300  # the most frames that the contrast is measured on


def road_contrast(lesson: Lesson) -> float:
    """How strongly the road stands out from its surroundings, in the colour channel that shows it best.

    The road is taken to be whatever stays in place, from frame to frame, in the lower two thirds of the picture.
    """
    steering = lesson.steering
    # Frames with similar steering show the road in a similar place.
    alike = np.argsort(np.abs(steering - np.median(steering)))[: len(lesson) // 3]
    planes = as_planes(lesson.frames[alike[:: -(-len(alike) // _CONTRAST_FRAMES)]])
    edges = Retina().log_images(planes).reshape(-1, 3, ROWS, COLUMNS) @ centring(COLUMNS, 4.0)
    return float(np.sqrt(np.square(np.median(edges, axis=0)[:, ROWS // 3 :]).mean(axis=(1, 2))).max())


def _possible_causes(lesson: Lesson, result: Score) -> Iterator[tuple[str, Array]]:
    """Yield each thing that can make a car leave the lane, with a mask of the replayed frames in which it is true."""
    vehicle = lesson.context.geometry.vehicle
    steering = result.footage.steering
    second = round(lesson.rate_hz)  # in frames
    if result.line:
        yield "the teacher left it too; erase those parts with `review`", result.line.off_lane
        yield "the lane's edges cannot be made out; give them more contrast, or less glare", result.line.aligned < 0.5
    locked = np.abs(uniform_filter1d(steering, second // 2 + 1)) > FULL_LOCK
    yield "the teacher needed full lock; ease those bends, or slow down", locked
    sharp = np.abs(lesson.steering - vehicle.centre) > 0.5 * lesson.context.labeller.reach
    taught = np.sign(lesson.labels["lookahead"].imag[sharp])
    turning = np.sign(uniform_filter1d(steering - vehicle.centre, second + 1) * vehicle.lock)
    for name, side in (("left", -1), ("right", 1)):
        if taught.size and not lesson.mirrored and np.mean(taught == side) < RARE_SHARE:
            yield f"the road bends {name}, which is rare in the lesson; record laps the other way", turning == side


def _describe_departures(lesson: Lesson, result: Score) -> list[str]:
    """Say when the replay left the lane.

    A cause is named if it is found near most of those places, and more often there than in the footage as a whole.
    """
    if not (result.replay and result.replay.interventions):
        return []
    times = ", ".join(f"{seconds:.1f}" for seconds in result.footage_time[result.departures])
    for cause, holds in _possible_causes(lesson, result):
        nearby = maximum_filter1d(holds, round(2 * lesson.rate_hz) + 1)
        if nearby[result.replay.lost].mean() > max(0.5, nearby.mean()):
            return [f"The car leaves the lane at {times} s, mostly where {cause}."]
    return [f"The car leaves the lane at {times} s."]


def why_it_fails(lesson: Lesson, settings: Settings, result: Score | None = None) -> str:
    """The likely causes of a failed training, with advice. `result` is the network's score, if it has one."""
    causes = []
    if (contrast := road_contrast(lesson)) < MIN_CONTRAST:
        causes.append(
            f"The road barely shows: it stands out by {contrast:.1%} in brightness or colour, and learning needs about "
            f"{MIN_CONTRAST:.0%}. Give the road edges, lines or more light."
        )
    if np.abs(lesson.wheel - np.median(lesson.wheel)).max() < BEND * lesson.context.labeller.reach:
        causes.append("The teacher hardly steered. Record some bends.")
    elif (geometry := lesson.context.geometry).ordered and "steering" in geometry.guessed:
        causes.append("The picture does not turn with the steering. Check that the log's rows belong to their images.")
    elif geometry.ordered and "flow" in geometry.guessed:
        causes.append("The ground shows no motion, so the car's speed is a guess. Add marks, or reduce the glare.")
    elif lesson.line and lesson.line.share < 0.5 and not causes:
        causes.append("The road has no steady edges or lines to align, so the teacher's wandering was copied.")
    if (seconds := len(lesson) / lesson.rate_hz) < SHORT_S and not causes:
        causes.append(f"The lesson has only {seconds:.0f} s to learn from. Record a minute or two.")
    usual = Settings(gradient=settings.gradient)  # a user's own gradient has been checked, so it is not a cause
    if changed := [f.name for f in fields(settings) if getattr(settings, f.name) != getattr(usual, f.name)]:
        causes.append(f"These settings are not the defaults: {', '.join(changed)}. Try without them.")
    places = _describe_departures(lesson, result) if result else []
    if not (causes or places):
        return "The road shows well enough, so record more laps, or erase mistakes with `review`."
    return " ".join(causes + places)
