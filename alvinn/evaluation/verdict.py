"""Tests a newly trained network, and says in plain words whether it drives."""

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

KM, ROOM_KM = 2.0, 0.06  # the length of the test drive, on a road and in a room
EPISODE_KM = 0.25  # eight cars then drive at once, so the test takes a fraction of a second
PACED_EPISODE_KM = 1.0  # a network that chooses its speed needs room to get up to speed
OFF_CENTRE_M, ROOM_OFF_CENTRE_M = 0.35, 0.1  # a larger mean offset is reported as off centre


class Verdict(NamedTuple):
    good: bool
    lines: list[str]
    drive: Report | None = None
    score: Score | None = None

    def as_dict(self) -> dict[str, Any]:
        tested = {"drive": self.drive and self.drive.as_dict(), **(self.score.as_dict() if self.score else {})}
        return {"good": self.good, "will_drive": self.good, "verdict": " ".join(self.lines), **tested}


def describe_line(lesson: Lesson, settings: Settings) -> list[str]:
    """Say which line the labels steer for. Nothing is said if the user chose other labels than the usual line."""
    if settings.labels != "line":
        return []
    if not (line := lesson.line):
        geometry = lesson.context.geometry
        how = "for where the car went" if geometry.ordered else "as recorded"
        if geometry.vehicle.chooses_speed:
            why = "a racing line should be copied as it was driven"
        else:
            why = "the road cannot be unrolled without a known path"
        return [f"The network steers {how}, because {why}."]
    if not lesson.by_line:
        return ["The network steers for where the car went, because corrections have no usual line."]
    if line.share < 0.05:
        return ["The network steers for where the car went, because the road could not be aligned."]
    said = "The network steers for the teacher's usual line"
    if line.share < 0.95:
        said += f", and for where the car went in the {1 - line.share:.0%} of the drive that could not be aligned"
    said += "."
    if lesson.mirrored:
        said += " The road is symmetrical, so the network also learned from mirrored frames."
    return [said]


def describe_pace(pilot: Pilot) -> list[str]:
    """Say what the network has learned about speed or throttle. Nothing is said if its car had no throttle."""
    notes = pilot.history.notes
    if pilot.chooses_speed:
        return ["The network chooses its own speed."]
    if notes.road_toml:
        if not car_of(pilot).pedals:
            return []
        return [f"The network has learned no speed, so the car is driven at {SPEED:g} m/s."]
    if notes.pace_rmse is None:
        if notes.throttle is None:
            return []
        return [f"The network has learned no throttle, so it keeps to a constant, {notes.throttle:.2f}."]
    errors = f"the held-out RMSE is {notes.pace_rmse:.3f}, against {notes.constant_pace_rmse:.3f} for a constant"
    if pilot.pace:
        span = f"from {pilot.pace.slowest:.2f} to {pilot.pace.fastest:.2f}"
        return [f"The network has learned the throttle, {span}: {errors}."]
    return [
        f"The throttle does not follow the road ({errors}), so the network keeps to a constant, {notes.throttle:.2f}."
    ]


def judge(pilot: Pilot, lesson: Lesson, settings: Settings, seed: int = 0) -> Verdict:
    """Judge a network by letting it drive, because a low error on recorded frames says little.

    A network that was taught on a simulated road drives in the simulator. Any other drives a replay of its recording.
    """
    if pilot.history.notes.road_toml:
        return _judge_by_driving(pilot, lesson, settings, seed)
    whole = lesson.notes.first == 1  # training was given the whole recording, not only its first part
    result = score({pilot: lesson.whole}, lesson.tested, lesson.line if whole else None, replays_all=whole)
    figures = result.as_dict()
    error = rmse(result.predicted - result.recorded)
    # Live learning holds nothing out.
    unseen = pilot.history.notes.held_out_rmse is not None or lesson.notes.first != 1
    where = f"{figures['frames']} {'held-out frames' if unseen else 'training frames'}"
    errors = f"On {where} the RMSE is {error:.3f}, against {figures['baseline_rmse']:.3f} for a constant."
    if result.replay:
        good = result.replay.passed
        replayed = f"Replay on {'the lesson' if whole else where}: {result.replay}."
        said = PASSED if good else f"{FAILED} {why_it_fails(lesson, settings, result)}"
    else:
        good = unseen and beats_constant(error, min(figures["baseline_rmse"], result.recorded.std()))
        replayed = NOT_REPLAYED
        if good:
            said = "The network steers better than a constant, but that does not show that it will drive."
        elif unseen:
            said = f"The network is not clearly better than the best constant. {why_it_fails(lesson, settings)}"
        else:
            said = "The network was not tested. Use `score` on a recording that it has not seen."
    return Verdict(good, [replayed, f"Verdict: {said}", errors, *describe_pace(pilot)], score=result)


def _test_drive(pilot: Pilot, venue: Venue, lesson: Lesson, seed: int) -> tuple[Report, str]:
    """Drive with the lesson's speed and delay, and with hand-backs off. Returns the report and a summary line."""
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
    """Test the network in the simulator. A fine-tuned network is also tested on the road of the model it came from."""
    taught = {road_of(each): each for each in (lesson.start, pilot) if each and road_of(each)}
    venues = [venue_for([each]) for each in taught.values()]
    reports, lines = zip(*(_test_drive(pilot, venue, lesson, seed) for venue in venues), strict=True)
    report = Report.total(reports)
    good = not (report.interventions or report.unfinished_km)
    if not good:
        said = f"The network cannot drive yet. {why_it_fails(lesson, settings)}"
    elif any(
        (each.mean_offset_m or 0) > (ROOM_OFF_CENTRE_M if venue.car.small else OFF_CENTRE_M) and not venue.track
        for each, venue in zip(reports, venues, strict=True)
    ):
        said = "The network drives, but off centre, because it copies its teacher's usual line."
    else:
        said = "The network drives well."
    return Verdict(good, [*lines, f"Verdict: {said}"], report)
