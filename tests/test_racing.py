from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pygame
import pytest
from conftest import onnxruntime
from test_cockpit import Person, at_home, events  # noqa: F401

import alvinn
from alvinn import DonkeyPart, InputError
from alvinn.cockpit.app import Cockpit
from alvinn.cockpit.garage import Garage, Preferences, Saved
from alvinn.cockpit.session import Session
from alvinn.evaluation.racing import LapBook
from alvinn.simulation.record import teaching_world
from sim.car import VAN, load_car
from sim.circuits.building import load_track
from sim.drivers import Expert
from sim.laps import Lap, Stopwatch, won_and_lost

RACER = load_car("racer")


def race(policy, track="paperclip", road="circuit", **options):
    return alvinn.evaluate(policy, road, car="racer", track=track, laps=1, **options)


@pytest.fixture(scope="module")
def pupil():
    return alvinn.train([alvinn.record("circuit", "expert", 60, 1, car="racer", track=t) for t in ("meadow", "knot")])


def ring(radius_m, half_width=5):
    points = radius_m * np.exp(1j * np.linspace(0, 2 * np.pi, 60, endpoint=False))
    Path("ring.csv").write_text("".join(f"{p.real},{p.imag},{half_width},{half_width}\n" for p in points))
    return "ring.csv"


@pytest.mark.parametrize(
    ("speed", "road", "conditions", "stays"),
    [
        (18, "circuit", "clear", True),
        (22, "circuit", "clear", False),
        (18, "circuit", "rain", False),
        (18, "snow", "clear", False),
    ],
)
def test_too_fast_for_the_grip_runs_wide(speed, road, conditions, stays):
    assert (race("expert", ring(30), road, speed=speed, conditions=conditions).interventions == 0) == stays


def test_a_car_of_ones_own_is_driven_and_a_bad_one_is_refused(run, refused):
    Path("kart.toml").write_text(RACER.toml.replace("top_speed = 30", "top_speed = 10"))
    options = ("evaluate", "--driver", "expert", "--car", "kart.toml", "--track", ring(30), "--laps", 2)
    assert run(*options, "--json").json["lap_seconds"] == pytest.approx(2 * np.pi * 30 / 10, rel=0.08)
    Path("kart.toml").write_text(RACER.toml.replace("braking", "brakes"))
    assert "brakes" in refused(*options)


def test_the_pupil_brakes_for_the_hairpins_of_a_track_that_it_never_saw(pupil):
    own, teacher = race(pupil), race("expert")
    assert own.interventions == 0 and own.handback_share < 0.005
    assert own.as_dict()["lap_seconds"] < 1.15 * teacher.as_dict()["lap_seconds"]
    steady = race(pupil, speed=own.km * 1000 / own.seconds)
    assert steady.interventions > 0 and (own.clean_laps, steady.clean_laps) == (1, 0)


def test_it_asks_for_no_speed_when_it_hands_back_and_other_models_ask_for_none(pupil, pilots, lessons):
    frame = alvinn.record("circuit", seconds=1, car="racer", track="meadow").frames[-1]
    assert pupil.steer(frame).speed > 20 and pupil.steer(frame).throttle is None
    lost = alvinn.Arbiter([pupil]).steer(frame * 0)
    assert lost.hand_back and lost.speed == 0
    assert pilots["dirt"].steer(lessons["dirt"].frames[0]).speed is None


def test_the_speed_is_saved_exported_scored_and_explained(pupil, run):
    pupil.save("m.npz")
    (drive := alvinn.record("circuit", seconds=30, car="racer", track="paperclip")).save("a.drive")
    pytest.importorskip("onnxruntime")
    run("export", "m.npz", "-o", "m.onnx")
    [speeds] = onnxruntime.InferenceSession("m.onnx").run(["speed"], {"frame": drive.frames[::15]})
    readings = pupil.read(drive.frames[::15])  # `steer` would give 0 on a hand-back, and the ONNX file never does
    assert speeds == pytest.approx(pupil.cautious(readings.pace, readings.confidence), abs=0.05)
    decisions = list(map(pupil.steer, drive.frames[::15]))
    driving = np.array([not each.hand_back for each in decisions])
    assert [each.speed for each in decisions] == pytest.approx(speeds * driving, abs=0.05) and driving.mean() > 0.9
    scored = run("score", "m.npz", "--on", "a.drive", "--json").json
    assert scored["pace_rmse"] < 0.7 * scored["baseline_pace_rmse"]
    run("explain", "m.npz", "-o", "m.html")
    assert "km/h" in Path("m.html").read_text()
    assert "Lap 1 against the scripted expert's" in run("evaluate", "m.npz", "--track", "knot", "--laps", 1).out
    with pytest.raises(InputError, match="not taught on a real throttle"):
        DonkeyPart("m.npz", max_throttle=0.3)


@pytest.mark.parametrize("follows", [True, False])
def test_a_throttle_is_kept_only_if_it_follows_the_road_and_never_passes_the_cap(run, follows):
    drive = alvinn.record("two-lane", "expert", 90, 2)
    bends = np.abs(drive.steering) / np.abs(drive.steering).max()
    throttle = 0.6 - 0.3 * (bends if follows else np.random.default_rng(0).permutation(bends))
    header = replace(drive.header, roads={}, car="", car_toml="")
    replace(drive, header=header, throttle=throttle, road=np.full(len(drive), "")).save("a.drive")
    said = run("train", "a.drive", "-o", "m.npz", "--channels", 1, "--epochs", 20).out
    assert ("has learned the throttle" if follows else "keeps to a constant") in said
    free, capped = (
        np.array([part.run(frame)[1] for frame in drive.frames[:400]])
        for part in (DonkeyPart("m.npz", max_throttle=cap) for cap in (1, 0.4))
    )
    assert np.corrcoef(free, throttle[:400])[0, 1] > 0.7 if follows else np.ptp(free) == 0
    assert capped.max() == 0.4
    with pytest.raises(InputError, match="max_throttle"):
        DonkeyPart("m.npz")


def test_a_lap_is_timed_from_line_to_line_and_its_losses_are_placed():
    watch = Stopwatch(100, run_up_m=3)
    for _ in range(110):
        watch.add(1.9, 0, False)
    assert [lap.seconds for lap in watch.laps] == pytest.approx([100 / 1.9 / 15] * 2)
    track = load_track(ring(100))
    along = np.linspace(0, track.length, 500)
    even, late = (Lap(along / 20 + lost * (along > 300), along, along * 0) for lost in (0, 2))
    [said] = won_and_lost(late, even, track)
    begin, end = (int(word) for word in said.split() if word.isdigit())
    assert said.startswith("Lost 2.0 s at the left bend") and begin <= 300 <= end


def test_the_arrow_keys_are_the_pedals():
    session = Session(teaching_world("circuit", car="racer", track="meadow"), "a.drive")
    person = Person(app := Cockpit(session, Preferences()))
    person.press("up", seconds=2)
    assert session.world.cars.speed[0] == pytest.approx(12, abs=0.5)
    person.press("down", seconds=1.2)
    app.close()
    recording = alvinn.Recording.open("a.drive")
    assert session.world.cars.speed[0] == 0 and set(recording.throttle) == {1, -1}


def test_triggers_are_found_by_pressing_them(monkeypatch):
    pad = type("Pad", (), {"get_instance_id": lambda _: 7, "get_guid": str, "get_numaxes": lambda _: 3})()
    pad.get_axis, pad.get_guid, pad.get_name = [0.0, -1.0, -1.0].__getitem__, lambda: "pad", str
    monkeypatch.setattr(pygame.joystick, "Joystick", lambda index: pad)
    session = Session(teaching_world("circuit", car="racer", track="meadow"), "a.drive")
    person = Person(app := Cockpit(session, Preferences(gamepads={"pad": [0, 1]})))
    person.post(pygame.JOYDEVICEADDED, device_index=0)

    def move(axis, *values):
        for value in values:
            person.post(pygame.JOYAXISMOTION, instance_id=7, axis=axis, value=value)
            person.wait(0.6)

    move(2, -0.9, 1, -1)
    move(1, -0.9, 1, -1)
    assert not app.controls.gamepads.prompt and session.world.cars.speed[0] == 0
    move(2, 0)
    assert session.pressed == pytest.approx(0.46, abs=0.01) and session.world.cars.speed[0] > 1
    move(1, 1)
    app.close()
    assert session.pressed == -1


def lap_by_hand(session, haste):
    """The expert's hands on the person's controls."""
    laps = len(session.race.watch.laps)
    while len(session.race.watch.laps) == laps:
        wanted = np.array([haste])
        session.wheel = float(Expert().command(session.world).steering[0])
        session.pedal = float(RACER.pedals.pedal_for(wanted, session.world.cars.speed)[0])
        session.tick()
    return session.race.result


def test_a_best_lap_is_kept_for_its_track_and_car_and_raced_as_a_ghost(home):
    def sit(name):
        return Session(teaching_world("circuit", car="racer", track=ring(30)), name)

    first = lap_by_hand(session := sit("a.drive"), 14)
    session.close()
    second = lap_by_hand(session := sit("b.drive"), 11)
    session.close()
    assert first.is_best and not second.is_best and second.rival == "your best lap"
    assert second.gaps[-1] == pytest.approx(second.lap.seconds - first.lap.seconds, abs=0.01) and second.gaps[-1] > 3
    [book] = (home / "laps").iterdir()
    assert len(list(book.iterdir())) == 2


def book(road="circuit", radius_m=30, half_width=5, **options):
    return LapBook(teaching_world(road, car="racer", track=ring(radius_m, half_width), **options))


def lap_of(seconds):
    return Lap(np.linspace(0, seconds, 9), np.linspace(0, 188.5, 9), np.zeros(9))


def test_only_like_races_share_a_book():
    others = [book(radius_m=31), book(half_width=6), book("snow"), book(conditions="rain"), book(delay_s=0.1)]
    assert len({each.folder for each in (book(), *others)}) == 6 and book(conditions="scenery").folder == book().folder


def test_two_windows_keep_all_their_laps_and_a_damaged_one_costs_only_itself(run):
    books = [book(), book()]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda each: [each.add("you", lap_of(20 + n % 10)) for n in range(20)], books))
    files = sorted(books[0].folder.iterdir())
    assert len(files) == 40
    for path in files[:4]:
        path.write_text(path.read_text()[:30])
    options = ("evaluate", "--driver", "novice", "--car", "racer", "--track", ring(30), "--json", "--laps")
    assert all(words in run(*options, 3).err for words in ("is damaged", "against your best, 0:21.00"))
    standing = run(*options, 1).err
    assert "flying lap" in standing and "against the scripted expert's" in standing


def test_a_lap_that_leaves_the_road_is_not_a_best():
    session = Session(teaching_world("circuit", car="racer", track=ring(30)), "a.drive")
    while session.race.watch.along < 50:
        session.wheel, session.pedal = float(Expert().command(session.world).steering[0]), 0.3
        session.tick()
    session.world.throw(np.array([5.3]), np.zeros(1))
    result = lap_by_hand(session, 10)
    session.close()
    assert not (result.is_best or result.lap.clean or session.race.book.bests)


def test_a_race_is_ranked_by_lap_time_in_one_car_whatever_the_order(pupil, run):
    pupil.named("fast").save("fast.npz")
    history = pupil.history.noting(car="kart", car_toml=RACER.toml.replace("top_speed = 30", "top_speed = 9"))
    replace(pupil, name="crawl", pace=replace(pupil.pace, slowest=4, fastest=9), history=history).save("crawl.npz")
    one, other = (
        run("evaluate", *models, "--each", "--laps", 1, "--track", ring(60), "--jobs", 1, "--json").json["ranking"]
        for models in (("fast.npz", "crawl.npz"), ("crawl.npz", "fast.npz"))
    )
    assert one == other and [entry["name"] for entry in one] == ["fast", "crawl"]
    assert one[0]["best_lap_seconds"] < one[1]["best_lap_seconds"]


def test_a_parked_car_passes_nothing_and_is_not_waited_for(run):
    Path("parked.py").write_text(
        "from types import SimpleNamespace as Answer\n"
        "class Parked:\n def steer(self, frame): return Answer(steering=0, speed=0)"
    )
    options = ("evaluate", "--policy", "parked:Parked", "--car", "racer", "--track", "meadow", "--min-autonomy", 0.01)
    for distance in (("--km", 1), ("--laps", 100)):
        result = run(*options, *distance, "--json", status=1)
        assert (result.json["autonomy"], result.json["seconds"]) == (0, pytest.approx(60)) and "stalled" in result.err


def test_steering_is_rescaled_to_another_lock_and_another_camera_is_warned_of(pilots):
    Path("tight.toml").write_text(VAN.toml.replace("radius_m = 20", "radius_m = 6"))
    own, tight = (alvinn.evaluate(pilots["dirt"], km=0.5, car=car) for car in ("van", "tight.toml"))
    assert tight.mean_offset_m == pytest.approx(own.mean_offset_m, rel=0.05)
    with pytest.warns(UserWarning, match="another camera"):
        alvinn.evaluate(pilots["dirt"], km=0.02, car="racer")


def test_pictures_of_a_race_against_ones_own_network(pupil):
    world = teaching_world("circuit", car="racer", track=ring(30))
    session = Session(world, "a.drive", Garage(Preferences(), [Saved("m", pupil)]))
    person = Person(app := Cockpit(session, Preferences()))
    person.press("v")
    result = lap_by_hand(session, 8)
    person.press("up", seconds=0.2)
    app.close()
    assert result.rival == "your network" and result.gaps[-1] > 5 and result.said[0].startswith("Lost")


def test_a_track_drawn_in_the_garage_is_saved_and_driven_at_once(home):
    person, app = at_home()
    person.press("g")
    person.click(1100, 320)
    person.click(900, 370)
    for turn in np.linspace(0, 2 * np.pi, 90):
        person.post(pygame.MOUSEMOTION, pos=(round(320 + 130 * np.cos(turn)), round(185 + 90 * np.sin(turn))))
    person.post(pygame.MOUSEBUTTONUP, button=1)
    person.press("return")
    app.close()
    track = app.session.world.scene.track
    assert track.closed and track.length == pytest.approx(697, rel=0.03) and (track.curvature > 0).all()
    assert load_track(home / "tracks" / "drawn-001.csv").length == track.length
