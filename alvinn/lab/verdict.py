"""Whether a newly trained network is any good, in plain words."""

from typing import Any, NamedTuple

from alvinn.lab.causes import why_it_fails
from alvinn.lab.evaluate import Course
from alvinn.lab.replay import FAILED, NOT_REPLAYED, PASSED, Footage, Replay, replay, replay_keys
from alvinn.lab.roads import own_roads
from alvinn.lab.scoring import beats_constant
from alvinn.learn.lesson import Lesson
from alvinn.learn.settings import Settings
from alvinn.pilot.arbiter import Arbiter
from alvinn.pilot.pilot import Pilot
from sim.defaults import MAX_DELAY_S, SPEED, SPEED_RANGE
from sim.measures import Report
from sim.scene import Stream

KM = 2.0
EPISODE_KM = 0.25  # eight cars at once, so that it takes a fraction of a second
OFF_CENTRE_M = 0.35


class Verdict(NamedTuple):
    good: bool
    lines: list[str]
    drive: Report | None = None
    replay: Replay | None = None

    def as_dict(self) -> dict[str, Any]:
        tested = {"drive": self.drive and self.drive.as_dict(), **({} if self.drive else replay_keys(self.replay))}
        return {"good": self.good, "verdict": " ".join(self.lines), **tested}


def judge(pilot: Pilot, lesson: Lesson, settings: Settings, seed: int = 0) -> Verdict:
    """By driving, in the simulator or else on the recording, since a low error on recorded frames says little."""
    notes = pilot.history.notes
    if notes.road_toml:
        return _judge_by_driving(pilot, lesson, settings, seed)
    error, constant = notes.held_out_rmse, notes.constant_rmse
    held_out = error is not None and constant is not None  # live learning holds nothing out
    errors = [f"On held-out frames its RMSE is {error:.3f}; a constant's is {constant:.3f}."] if held_out else []
    if result := replay([pilot], Footage.held_out(lesson)):
        said = PASSED if result.passed else f"{FAILED} {why_it_fails(lesson, settings)}"
        where = "held-out stretches" if held_out else "stretches that it learned from"
        return Verdict(result.passed, [f"Replay on {where}: {result}.", f"Verdict: {said}", *errors], replay=result)
    if error is None or constant is None:
        return Verdict(False, ["Verdict: not tested. Use `score` on a recording that it has not seen."])
    if good := beats_constant(error, min(constant, lesson.steering[lesson.held_out()].std())):
        said = "It steers better than a constant, which does not show that it will drive."
    else:
        said = f"It is not clearly better than the best constant. {why_it_fails(lesson, settings)}"
    return Verdict(good, [NOT_REPLAYED, f"Verdict: {said}", *errors])


def _judge_by_driving(pilot: Pilot, lesson: Lesson, settings: Settings, seed: int) -> Verdict:
    speed = min(max(pilot.history.notes.speed or SPEED, SPEED_RANGE[0]), SPEED_RANGE[1])
    delay_s = min(max(lesson.place.geometry.vehicle.delay_s, 0), MAX_DELAY_S)
    course = Course(own_roads([pilot]), KM, seed, speed, stream=Stream.VERDICT, episode_km=EPISODE_KM, delay_s=delay_s)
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
