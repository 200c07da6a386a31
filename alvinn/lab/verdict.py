"""Whether a newly trained network is any good, in plain words."""

from typing import Any, NamedTuple

from alvinn.lab.causes import why_it_fails
from alvinn.lab.evaluate import Course
from alvinn.lab.roads import own_roads
from alvinn.lab.scoring import beats_constant
from alvinn.learn.lesson import Lesson
from alvinn.learn.settings import Settings
from alvinn.pilot.arbiter import Arbiter
from alvinn.pilot.pilot import Pilot
from sim.defaults import SPEED, SPEED_RANGE
from sim.measures import Report
from sim.scene import Stream

KM = 2.0
EPISODE_KM = 0.25  # eight cars at once, so that it takes a fraction of a second
OFF_CENTRE_M = 0.35


class Verdict(NamedTuple):
    good: bool
    lines: list[str]
    drive: Report | None = None

    def as_dict(self) -> dict[str, Any]:
        return {"good": self.good, "verdict": " ".join(self.lines), "drive": self.drive and self.drive.as_dict()}


def judge(pilot: Pilot, lesson: Lesson, settings: Settings, seed: int = 0) -> Verdict:
    """By a short drive where the road can be simulated, since a low error on recorded frames says little."""
    notes = pilot.history.notes
    if not notes.road_toml:
        return _judge_offline(notes.held_out_rmse, notes.constant_rmse, lesson, settings)
    speed = min(max(notes.speed or SPEED, SPEED_RANGE[0]), SPEED_RANGE[1])
    course = Course(own_roads([pilot]), KM, seed, speed, stream=Stream.VERDICT, episode_km=EPISODE_KM)
    report = course.run(Arbiter([pilot], hand_backs=False))
    offset = report.mean_offset_m or 0
    drove = (
        f"Test drive, {KM:g} km of unseen {pilot.road}: {report.interventions} intervention(s), "
        f"{offset:.2f} m from the lane centre on average."
    )
    if report.interventions:
        said = f"It cannot drive yet. {why_it_fails(lesson, settings)}"
    elif offset > OFF_CENTRE_M:
        said = "It drives, but off centre. It copies its teacher's line faithfully, cut corners and all."
    else:
        said = "It drives well."
    return Verdict(not report.interventions, [drove, f"Verdict: {said}"], report)


def _judge_offline(error: float | None, constant: float | None, lesson: Lesson, settings: Settings) -> Verdict:
    if error is None or constant is None:
        return Verdict(False, ["Verdict: not tested. Use `score` on a recording that it has not seen."])
    measured = f"On held-out frames its RMSE is {error:.3f}; a constant's is {constant:.3f}."
    if good := beats_constant(error, constant):
        said = "It steers better than a constant. Only a careful drive can show whether that is enough."
    else:
        said = f"It is no better than a constant. {why_it_fails(lesson, settings)}"
    return Verdict(good, [measured, f"Verdict: {said}"])
