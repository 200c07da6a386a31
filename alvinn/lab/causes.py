"""Why a training failed, from what can be measured in its lesson."""

from dataclasses import fields

import numpy as np

from alvinn.data.summary import BEND
from alvinn.learn.lesson import Lesson
from alvinn.learn.settings import Settings
from alvinn.pilot.retina import Retina, as_planes, centring
from sim.camera import COLUMNS, ROWS

FAINT = 0.01  # of the brightness; `snow`, the faintest road that comes with alvinn, has twice that
SHORT_S = 20.0
_FRAMES = 300


def road_contrast(lesson: Lesson) -> float:
    """How strongly what stays put in the lower picture stands out from its surround, in the best colour."""
    steering = lesson.steering
    alike = np.argsort(np.abs(steering - np.median(steering)))[: len(lesson) // 3]  # the road bends alike in these
    planes = as_planes(lesson.frames[alike[:: -(-len(alike) // _FRAMES)]])
    edges = Retina().light(planes).reshape(-1, 3, ROWS, COLUMNS) @ centring(COLUMNS, 4.0)
    return float(np.sqrt(np.square(np.median(edges, axis=0)[:, ROWS // 3 :]).mean(axis=(1, 2))).max())


def why_it_fails(lesson: Lesson, settings: Settings) -> str:
    causes = []
    if (contrast := road_contrast(lesson)) < FAINT:
        causes.append(
            f"The road barely shows: it stands out by {contrast:.1%} in brightness or colour, and it takes about "
            f"{FAINT:.0%}. Give it edges, lines or more light."
        )
    if np.abs(lesson.wheel - np.median(lesson.wheel)).max() < BEND * lesson.place.labeller.reach:
        causes.append("The teacher hardly steered. Record some bends.")
    elif (geometry := lesson.place.geometry).ordered and "steering" in geometry.guessed:
        causes.append("The picture does not turn with the steering. Check that the log's rows belong to their images.")
    if (seconds := len(lesson) / lesson.rate_hz) < SHORT_S and not causes:
        causes.append(f"The lesson has only {seconds:.0f} s to learn from. Record a minute or two.")
    usual = Settings(gradient=settings.gradient)  # it was checked
    if changed := [f.name for f in fields(settings) if getattr(settings, f.name) != getattr(usual, f.name)]:
        causes.append(f"These settings are not the defaults: {', '.join(changed)}. Try without them.")
    return (
        " ".join(causes)
        or "The road shows well enough, so record more laps, keeping to one line, or erase mistakes with `review`."
    )
