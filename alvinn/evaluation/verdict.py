"""Whether a newly trained network is any good, in plain words."""

from typing import Any, NamedTuple

from alvinn.driving.arbiter import Arbiter
from alvinn.driving.pilot import Pilot
from alvinn.evaluation.causes import why_it_fails
from alvinn.evaluation.closed_loop import Course
from alvinn.evaluation.replay import FAILED, NOT_REPLAYED, PASSED
from alvinn.evaluation.scoring import Score, beats_constant, score
from alvinn.simulation.venue import Venue, car_of, road_of, venue_for
from alvinn.training.lesson import Lesson
from alvinn.training.metrics import rmse
from alvinn.training.settings import Settings
from sim.defaults import MAX_DELAY_S, SPEED, SPEED_RANGE
from sim.measures import Report
from sim.scene import Stream

KM, ROOM_KM = 2.0, 0.06
EPISODE_KM = 0.25  # eight cars at once, so that it takes a fraction of a second
PACED_EPISODE_KM = 1.0  # long enough to get up to speed
OFF_CENTRE_M, ROOM_OFF_CENTRE_M = 0.35, 0.1


class Verdict(NamedTuple):
    good: bool
    lines: list[str]
    drive: Report | None = None
    score: Score | None = None

    def as_dict(self) -> dict[str, Any]:
        tested = {"drive": self.drive and self.drive.as_dict(), **(self.score.as_dict() if self.score else {})}
        return {"good": self.good, "will_drive": self.good, "verdict": " ".join(self.lines), **tested}


def describe_line(lesson: Lesson, settings: Settings) -> list[str]:
    """What its labels aim at, unless that was chosen."""
    if settings.labels != "line":
        return []
    if not (line := lesson.line):
        racing = lesson.context.geometry.vehicle.chooses_speed
        why = (
            "a racing line is meant as it was driven" if racing else "the road cannot be unrolled without a known path"
        )
        return [
            f"It steers {'for where the car went' if lesson.context.geometry.ordered else 'as recorded'}, since {why}."
        ]
    if not lesson.by_line:
        return ["It steers for where the car went, since corrections have no usual line."]
    if line.share < 0.05:
        return ["It steers for where the car went, since the road could not be aligned."]
    rest = f", and for where the car went in the {1 - line.share:.0%} that could not be aligned" * (line.share < 0.95)
    mirror = " The road is symmetrical, so it also learned mirrored frames." * lesson.mirrored
    return [f"It steers for the teacher's usual line{rest}.{mirror}"]


def describe_pace(pilot: Pilot) -> list[str]:
    """What it has learned of how fast to go, if it was taught in a car that has a throttle."""
    notes = pilot.history.notes
    if pilot.chooses_speed:
        return ["It chooses its own speed."]
    if notes.road_toml:
        return [f"It has learned no speed, so it is driven at {SPEED:g} m/s."] * bool(car_of(pilot).pedals)
    if notes.pace_rmse is None:
        return (
            []
            if notes.throttle is None
            else [f"It has learned no throttle, so it keeps to a constant, {notes.throttle:.2f}."]
        )
    errors = f"on held-out frames its RMSE is {notes.pace_rmse:.3f}, and a constant's {notes.constant_pace_rmse:.3f}"
    if pilot.pace:
        return [f"It has learned the throttle, from {pilot.pace.slowest:.2f} to {pilot.pace.fastest:.2f}: {errors}."]
    return [f"The throttle does not follow the road ({errors}), so it keeps to a constant, {notes.throttle:.2f}."]


def judge(pilot: Pilot, lesson: Lesson, settings: Settings, seed: int = 0) -> Verdict:
    """By driving, in the simulator or else on the recording, since a low error on recorded frames says little."""
    if pilot.history.notes.road_toml:
        return _judge_by_driving(pilot, lesson, settings, seed)
    whole = lesson.notes.first == 1
    result = score({pilot: lesson.whole}, lesson.tested, lesson.line if whole else None, replays_all=whole)
    figures, error = result.as_dict(), rmse(result.predicted - result.recorded)
    # Live learning holds nothing out.
    unseen = pilot.history.notes.held_out_rmse is not None or lesson.notes.first != 1
    where = f"{figures['frames']} {'held-out frames' if unseen else 'frames that it learned from'}"
    errors = f"On {where} its RMSE is {error:.3f}; a constant's is {figures['baseline_rmse']:.3f}."
    if result.replay:
        good, replayed = result.replay.passed, f"Replay on {'its lesson' if whole else where}: {result.replay}."
        said = PASSED if good else f"{FAILED} {why_it_fails(lesson, settings, result)}"
    else:
        good, replayed = (
            unseen and beats_constant(error, min(figures["baseline_rmse"], result.recorded.std())),
            NOT_REPLAYED,
        )
        if good:
            said = "It steers better than a constant, which does not show that it will drive."
        elif unseen:
            said = f"It is not clearly better than the best constant. {why_it_fails(lesson, settings)}"
        else:
            said = "not tested. Use `score` on a recording that it has not seen."
    return Verdict(good, [replayed, f"Verdict: {said}", errors, *describe_pace(pilot)], score=result)


def _test_drive(pilot: Pilot, venue: Venue, lesson: Lesson, seed: int) -> tuple[Report, str]:
    roads, car, track = venue
    usual = (pilot.history.notes.speed or SPEED) * car.scale
    speed = None if car.pedals else min(max(usual, SPEED_RANGE[0]), SPEED_RANGE[1]) / car.scale
    delay_s = min(max(lesson.context.geometry.vehicle.delay_s - car.servo_delay_s, 0), MAX_DELAY_S)
    episode_km = PACED_EPISODE_KM if pilot.pace or car.small else EPISODE_KM
    course = Course(
        roads,
        ROOM_KM if car.small else KM,
        seed,
        speed,
        stream=Stream.VERDICT,
        episode_km=episode_km,
        delay_s=delay_s,
        car=car,
        track=track,
    )
    report = course.run(Arbiter([pilot], hand_backs=False))
    where = f"{roads[0].name} on {track.name}" if track else f"unseen {roads[0].name}"
    pace = f"and {report.km / report.seconds * 3600:.0f} km/h " if pilot.pace else ""
    distance = f"{report.km * 1000:.0f} m" if car.small else f"{report.km:.1f} km"
    offset = f"{(report.mean_offset_m or 0) * 100:.1f} cm" if car.small else f"{report.mean_offset_m or 0:.2f} m"
    return report, (
        f"Test drive, {distance} of {where}: {report.interventions} intervention(s), "
        f"{offset} from the lane centre {pace}on average."
    )


def _judge_by_driving(pilot: Pilot, lesson: Lesson, settings: Settings, seed: int) -> Verdict:
    """One that went on from another model is tested on that model's road too."""
    taught = {road_of(each): each for each in (lesson.start, pilot) if each and road_of(each)}
    venues = [venue_for([each]) for each in taught.values()]
    reports, lines = zip(*(_test_drive(pilot, venue, lesson, seed) for venue in venues), strict=True)
    report = Report.total(reports)
    good = not (report.interventions or report.unfinished_km)
    if not good:
        said = f"It cannot drive yet. {why_it_fails(lesson, settings)}"
    elif any(
        (each.mean_offset_m or 0) > (ROOM_OFF_CENTRE_M if at.car.small else OFF_CENTRE_M) and not at.track
        for each, at in zip(reports, venues, strict=True)
    ):
        said = "It drives, but off centre. It copies its teacher's usual line."
    else:
        said = "It drives well."
    return Verdict(good, [*lines, f"Verdict: {said}"], report)
