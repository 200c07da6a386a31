from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pygame
import pytest
from PIL import Image

from alvinn import Recording, train
from alvinn.cockpit.app import Cockpit
from alvinn.cockpit.dashboard import advice
from alvinn.cockpit.garage import Garage, Preferences
from alvinn.cockpit.handover import Control
from alvinn.cockpit.loop import show_picture
from alvinn.cockpit.player import Footage
from alvinn.cockpit.review import Review
from alvinn.cockpit.session import Session
from alvinn.cockpit.setting_out import first_session, home_session
from alvinn.driving.open_loop import play
from alvinn.simulation.record import teaching_world
from sim.drivers import Expert
from sim.window.view import DriverView


class Person:
    """Uses a screen through SDL's event queue."""

    def __init__(self, screen):
        self.screen, self.surface = screen, pygame.Surface((640, 360), 0, 32)

    def post(self, kind, **values):
        pygame.event.post(pygame.event.Event(kind, values))
        show_picture(self.screen, self.surface, 0)

    def wait(self, seconds):
        for _ in range(round(seconds * 15)):
            show_picture(self.screen, self.surface, 1 / 15)

    def press(self, *keys, seconds=0):
        for key in keys:
            self.post(pygame.KEYDOWN, key=pygame.key.key_code(key))
            self.wait(seconds)
            self.post(pygame.KEYUP, key=pygame.key.key_code(key))

    def click(self, x, y, button=1):
        """At a point of the 1280×720 layout."""
        self.post(pygame.MOUSEBUTTONDOWN, button=button, pos=(x // 2, y // 2))


@pytest.fixture(autouse=True)
def events(monkeypatch, request):
    pygame.display.init()
    pygame.event.clear()
    if "pictures" not in request.node.name:  # the view takes most of the time, and changes nothing
        monkeypatch.setattr(DriverView, "__init__", lambda *_: None)
        monkeypatch.setattr(DriverView, "draw", lambda *_: None)


@pytest.fixture
def recording_only():
    session = Session(teaching_world("highway", 4), "a.drive")
    with closing(Cockpit(session, Preferences())) as app:
        yield Person(app), app, session


def at_home():
    garage = Garage.at_home()
    app = Cockpit(home_session(garage, seed=4), garage.preferences, roaming=True)
    return Person(app), app


@pytest.fixture
def taught(pilots, home):
    for road, pilot in pilots.items():
        pilot.save(home / "models" / f"{road}.npz")


@pytest.mark.parametrize(("key", "side"), [("right", 1), ("d", 1), ("left", -1), ("a", -1)])
def test_the_first_key_starts_the_drive_and_its_wheel_is_recorded(recording_only, key, side):
    person, app, session = recording_only
    person.wait(0.5)
    assert session.world.ticks == 0 and not Path("a.drive").exists()
    person.press(key, seconds=0.4)
    person.wait(0.4)
    assert side * session.world.offset[0] > 0.1
    person.post(pygame.QUIT)
    app.close()
    recording = Recording.open("a.drive")
    assert not app.running and set(recording.driver) == {"human"}
    assert (np.diff(side * recording.steering[:6]) > 0).all() and recording.steering[-1] == 0


def test_losing_the_focus_pauses_and_lets_go_of_the_keys(recording_only):
    person, app, session = recording_only
    person.post(pygame.KEYDOWN, key=pygame.K_LEFT)
    person.wait(0.2)
    person.post(pygame.WINDOWFOCUSLOST)
    person.wait(1)
    assert session.world.ticks == 3
    person.press("p")
    person.wait(0.4)
    app.close()
    assert session.steering == 0 and Recording.open("a.drive").segment.tolist() == [0] * 3 + [1] * 6


def test_a_lost_car_is_put_back_and_that_stretch_is_erased(recording_only):
    person, app, session = recording_only
    person.press("right", seconds=1.6)
    app.close()
    assert abs(session.world.offset[0]) < 1.5
    assert not Recording.open("a.drive").learnable[3:20].any()


def test_speed_reset_erase_and_help(recording_only):
    person, app, session = recording_only
    person.press("up", "up", "down")
    person.press("right", seconds=0.4)
    person.press("r", "backspace", "h")
    person.wait(1)
    assert (session.world.cars.speed[0], session.world.ticks) == (14, 6)
    assert abs(session.world.offset[0]) < 0.01
    person.press("escape")
    assert app.running and not app.sheet
    app.close()
    assert set(Recording.open("a.drive").erased) == {"by user"}


def test_the_mouse_steers_while_its_button_is_held(recording_only):
    person, _, session = recording_only
    person.click(453 - 222, 300)
    person.wait(0.2)
    assert session.steering == pytest.approx(-0.5, abs=0.02)
    person.post(pygame.MOUSEBUTTONUP, button=1, pos=(0, 0))
    person.wait(0.4)
    assert session.steering == 0


def test_a_gamepads_axis_is_found_by_turning_it_and_is_remembered(recording_only, monkeypatch):
    person, app, session = recording_only
    rest = [0, -1, 0]  # the second is a trigger
    pad = SimpleNamespace(
        get_numaxes=lambda: 3, get_axis=rest.__getitem__, get_instance_id=lambda: 7, get_guid=str, get_name=str
    )
    monkeypatch.setattr(pygame.joystick, "Joystick", lambda index: pad)

    def move(axis, *values):
        for value in values:
            person.post(pygame.JOYAXISMOTION, instance_id=7, axis=axis, value=value)
        person.wait(0.6)

    person.post(pygame.JOYDEVICEADDED, device_index=0)
    move(1, 0, 1, 0, -1)
    assert app.controls.gamepads.prompt and session.world.ticks == 0
    move(2, -1, 1, 0)
    assert Preferences.load().gamepads == {"": [2, -1]} and not app.controls.gamepads.prompt
    move(2, 0.05)
    assert session.steering == 0
    move(2, -0.54)
    assert session.steering == pytest.approx(0.5)
    person.post(pygame.JOYDEVICEREMOVED, instance_id=7)
    person.wait(0.6)
    assert session.steering == 0


@pytest.mark.parametrize("rest", [-1, 1])
def test_a_pedal_that_reads_0_until_it_reports_is_never_the_steering(recording_only, monkeypatch, rest):
    person, app, _ = recording_only
    pad = SimpleNamespace(
        get_numaxes=lambda: 2, get_axis=lambda axis: 0, get_instance_id=lambda: 7, get_guid=str, get_name=str
    )
    monkeypatch.setattr(pygame.joystick, "Joystick", lambda index: pad)
    person.post(pygame.JOYDEVICEADDED, device_index=0)
    for axis, value, prompt in (
        *((1, value, "fully right") for value in (rest, -rest, 0, rest)),
        *((0, 0.01, "fully right"), (0, 1, "fully left"), (0, -1, "let go"), (0, 0, "None")),
    ):
        person.post(pygame.JOYAXISMOTION, instance_id=7, axis=axis, value=value)
        person.wait(0.6)
        assert prompt in str(app.controls.gamepads.prompt)
    assert Preferences.load().gamepads == {"": [0, 1]}


@pytest.mark.parametrize("letter", "фq")
def test_letters_go_by_their_place_on_the_keyboard(recording_only, saved, letter):
    person, app, session = recording_only
    person.post(pygame.KEYDOWN, key=ord(letter), scancode=pygame.KSCAN_A)
    person.wait(0.3)
    assert session.steering < -0.2
    person.post(pygame.KEYUP, key=ord(letter), scancode=pygame.KSCAN_A)
    person.wait(0.4)
    person.post(pygame.KEYDOWN, key=ord("з"), scancode=pygame.KSCAN_P)
    assert session.steering == 0 and app.paused
    reviewer = Person(Review(Path("dirt.drive"), Footage("dirt", Recording.open("dirt.drive"))))
    reviewer.post(pygame.KEYDOWN, key=ord("у"), scancode=pygame.KSCAN_E)
    assert Recording.open("dirt.drive").erased[0]


def test_held_steering_takes_over_and_is_a_lesson_and_the_network_resumes_when_it_is_needed(taught):
    person, app = at_home()
    person.press("space")
    person.wait(1)
    assert app.session.control is Control.NETWORK and app.session.recorder is None
    for _ in range(30):  # by the mouse, as the expert would
        person.click(round(453 + 443 * Expert().command(app.session.world).steering[0]), 300)
        person.wait(1 / 15)
    assert app.session.control is Control.CORRECTING
    person.post(pygame.MOUSEBUTTONUP, button=1, pos=(0, 0))
    person.wait(1.6)
    assert app.session.control is Control.NETWORK and abs(app.session.world.offset[0]) < 0.6
    app.close()
    drivers = Recording.open(app.recordings[0]).driver.tolist()
    assert drivers == sorted(drivers) and 26 + 3 <= drivers.count("human") <= 26 + 23


@pytest.mark.parametrize("seconds", [1 / 15, 0.2])
def test_a_tap_the_wrong_way_in_a_bend_is_a_nudge_and_no_lesson(taught, seconds):
    person, app = at_home()
    person.press("space")
    session = app.session
    while abs(session.steering) < 0.45:
        person.wait(1 / 15)
    before = session.steering
    person.press("left" if before > 0 else "right", seconds=seconds)
    assert session.control is Control.NUDGED and abs(session.steering) < abs(before) - 0.15
    for _ in range(45):
        person.wait(1 / 15)
        assert session.control is Control.NETWORK and abs(session.world.offset[0]) < 1
    app.close()
    assert session.recorder is None and session.draft is None


def test_a_hand_back_off_the_road_says_so_and_the_advice_does_not_outlive_the_road(taught):
    person, app = at_home()
    person.press("space")
    app.session.world.throw(np.array([3.0]), np.zeros(1))
    app.session.control = Control.HANDED_BACK
    assert "back on the road" in advice(app.session)
    person.press("t")
    person.wait(0.1)
    assert "You are off the road" in advice(app.session)
    person.press("g", "right", "right", "right", "down", "return")
    person.click(1100, 210)  # Teach this road
    assert app.session.world.scene.track.name == "meadow" and "off the road" not in advice(app.session)
    app.close()


def test_a_wheel_has_next_to_no_dead_zone_and_pedals_may_be_another_device(monkeypatch):
    def device(number):
        name, rest = [("Logitech G29 Driving Force Racing Wheel", [0.0]), ("Pedals", [0.0, 0.0])][number]
        told = {"get_name": name, "get_guid": name, "get_instance_id": number, "get_numaxes": len(rest)}
        return SimpleNamespace(get_axis=rest.__getitem__, **{key: lambda v=value: v for key, value in told.items()})

    def move(number, axis, *values):
        for value in values:
            person.post(pygame.JOYAXISMOTION, instance_id=number, axis=axis, value=value)
            person.wait(0.6)

    monkeypatch.setattr(pygame.joystick, "Joystick", device)
    session = Session(teaching_world("circuit", car="racer", track="meadow"), "a.drive")
    person = Person(app := Cockpit(session, Preferences()))
    for number in (0, 1):
        person.post(pygame.JOYDEVICEADDED, device_index=number)
    move(0, 0, 0.01, 1, -1, 0)
    assert "throttle" in app.controls.gamepads.prompt
    move(1, 0, 1, -1, 1)
    move(1, 1, 1, -1, 1)
    assert not app.controls.gamepads.prompt
    move(1, 0, -1)
    move(0, 0, 10 / 450)
    app.close()
    assert session.pressed == 1 and session.steering == pytest.approx(10 / 450, abs=0.005)
    assert len(Preferences.load().gamepads) == 2


def test_on_a_dense_display_a_click_lands_where_it_points(taught):
    person, app = at_home()
    person.press("g")
    pygame.event.post(pygame.event.Event(pygame.MOUSEBUTTONDOWN, button=1, pos=(100 // 4, 319 // 4)))
    show_picture(app, person.surface, 0, density=2)
    app.close()
    assert app.preferences.road == "snow"


def test_on_an_unknown_road_it_stops_and_offers_to_learn(taught):
    person, app = at_home()
    person.press("g", "down", "down", "down", "down", "return")
    person.click(1100, 175)  # Let them drive
    person.wait(2.5)
    assert (app.session.road, app.session.control) == ("snow", Control.HANDED_BACK)
    assert app.session.world.cars.speed[0] == 0 and "T to teach" in advice(app.session)
    person.press("t")
    person.wait(0.5)
    assert app.session.draft.learner.road == "snow" and app.session.world.cars.speed[0] > 0
    app.close()


def test_a_lesson_is_saved_as_a_copy_and_the_garage_is_found_again(taught, home):
    original = (home / "models" / "dirt.npz").read_bytes()
    person, app = at_home()
    person.press("up")
    for _ in range(6 * 15):  # steer by the mouse, as the expert would
        person.click(round(453 + 443 * Expert().command(app.session.world).steering[0]), 300)
        person.wait(1 / 15)
    person.press("s", "g")
    two_lane = [saved.pilot.road for saved in app.session.garage.saved].index("two-lane")
    person.click(700, 175 + 36 * two_lane)  # the network that was just saved is listed once
    person.press("escape", "escape")
    app.close()
    assert not app.running and (home / "models" / "dirt.npz").read_bytes() == original
    switches = {saved.key: saved.on for saved in Garage.at_home().saved}
    assert switches == {"models/dirt-001.npz": True, "models/dirt.npz": False, "models/two-lane.npz": False}


def test_the_garage_lists_networks_with_no_confidence_and_one_drives(lessons, home):
    for name in "ab":
        train(lessons["dirt"], epochs=1, outputs=1, hidden=3).save(home / "models" / f"{name}.npz")
    person, app = at_home()
    person.press("space", "g", "g", seconds=0.2)
    assert len(app.session.garage.saved) == 2 and app.session.control is Control.NETWORK
    app.close()


@pytest.mark.parametrize(
    "settings",
    ['{"road": 3, "car": "racer"}', '{"road": "di', "[1]", '{"gamepads": {"a": 1}}', '{"track": "paperclip"}'],
)
def test_damaged_files_at_home_are_named_and_never_stop_the_start(taught, home, settings):
    (home / "models" / "bad.npz").write_text("?")
    (home / "settings.json").write_text(settings)
    session = first_session(garage := Garage.at_home())
    assert (
        len(garage.saved) == 2
        and session.road == "dirt"
        and (session.world.car.name == "racer") == ("racer" in settings)
    )
    said = " ".join(garage.problems)
    assert "bad.npz" in said and ("too tight" if "paperclip" in settings else "settings.json is damaged") in said


def test_a_choice_that_the_cockpit_failed_with_is_not_tried_again(run, monkeypatch):
    Preferences(road="snow", gamepads={"pad": [0, 1]}).save()
    monkeypatch.setattr("sim.window.display.has_display", lambda: True)
    monkeypatch.setattr("alvinn.cli.windows.sit", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run()
    assert Preferences.load() == Preferences(gamepads={"pad": [0, 1]})


def test_review_erases_and_restores_by_keys_and_mouse(saved, pilots):
    recording = Recording.open("dirt.drive")
    person = Person(Review(Path("dirt.drive"), Footage("dirt", recording, play({pilots["dirt"]: recording}))))
    person.press("up", "m", "right", "right", "e")
    assert np.flatnonzero(Recording.open("dirt.drive").erased).tolist() == [75, 76, 77]
    person.click(30, 580, button=3)
    person.post(pygame.MOUSEMOTION, pos=(600, 290))
    person.press("r", "home", "space")
    person.wait(1)
    assert person.screen.index in (14, 15) and not Recording.open("dirt.drive").erased.any()


def test_pictures_fill_a_window_of_any_shape_and_keep_odd_names_as_text(pilots, home):
    replace(pilots["dirt"], name="<é>\0\n[b]" * 40).save(home / "models" / "odd.npz")
    Preferences(conditions="clear").save()
    person, app = at_home()
    person.press("space")
    for size in ((800, 450), (900, 1000), (1920, 700)):
        person.surface = pygame.Surface(size, 0, 32)
        person.press("g", "g", seconds=0.1)
        red, _, blue, _ = person.surface.get_at(
            (size[0] // 2, size[1] // 2 - round(min(size[0] / 16, size[1] / 9) * 3))
        )
        assert blue > 150 and blue > red  # the sky
    app.close()


@pytest.mark.parametrize("name", ["a.gif", "a.webp"])
def test_video_pictures_move_and_keep_time(saved, run, name):
    run("watch", "dirt.npz", "--video", name, "--seconds", 0.4, "--width", 320)
    with Image.open(name) as video:
        first = np.asarray(video.convert("RGB"))
        video.seek(5)
        assert (video.n_frames, video.size) == (6, (320, 180))
        assert np.asarray(video.convert("RGB"))[:120, :220].tobytes() != first[:120, :220].tobytes()
