"""The window survives whatever a person chooses, presses or draws."""

from itertools import product

import numpy as np
import pygame
import pytest
from test_cockpit import Person, at_home, events, taught  # noqa: F401

from alvinn import Recording
from alvinn.cockpit.canvas import Canvas
from alvinn.cockpit.garage import GENERATED, Preferences, choices
from alvinn.cockpit.sketch import BOARD, SketchScreen
from alvinn.evaluation.readiness import ReadinessTest
from alvinn.simulation.record import teaching_world
from sim.car import load_car
from sim.circuits.building import check_fit, fits, load_track
from sim.defaults import CARS, CONDITIONS, HARD, RC, TAPE, TRACKS
from sim.drivers import Expert
from sim.errors import InputError
from sim.loop import Drive

KEYS = [
    "left",
    "right",
    "up",
    "down",
    "a",
    "d",
    "space",
    "return",
    "escape",
    "tab",
    "backspace",
    "g",
    "t",
    "s",
    "l",
    "r",
    "p",
    "h",
    "n",
    "v",
    "c",
    "w",
]


@pytest.mark.parametrize("track", [GENERATED, *TRACKS])
def test_every_road_car_and_track_in_the_garage_is_driven_or_refused_by_name(track):
    """Conditions and directions are dealt out among them. The test drive is started on each road type of a route."""
    known, rng = choices(), np.random.default_rng(0)
    for road, car in product(known["road"].values(), CARS):
        if (road == TAPE) != (car == RC):
            with pytest.raises(InputError, match="a small car needs a room"):
                teaching_world(road, car=car)
            continue
        line = known["track"][track] and load_track(track, reverse=rng.random() < 0.5)
        if line and not fits(line, load_car(car)):
            continue
        conditions = [name for name in (*CONDITIONS, HARD) if rng.random() < 0.3] or "clear"
        world = teaching_world(road, 1, conditions=conditions, car=car, track=line)
        for along in np.linspace(0, world.roadmap.tracks[0].length - 20, 6):
            world.put_back(np.array([True]), np.array([along]))
            Drive(world, Expert()).tick()
            assert world.frames.std() > 1
        if len(world.scene.roads) > 1 and line:
            assert all(ReadinessTest(world, each).world.frames.std() > 1 for each in world.scene.roads[::4])


def teach_as_the_expert(session, ticks):
    for _ in range(ticks):
        session.wheel = float(Expert().command(session.world).steering[0])
        session.tick()
        session.work(), session.work()


def test_the_small_car_is_taught_and_recorded_in_the_cockpit():
    (chosen := Preferences(track="meadow")).choose("car", RC)
    chosen.save()
    person, app = at_home()
    person.press("left", seconds=0.1)
    teach_as_the_expert(app.session, 90)
    person.wait(0.2)
    app.close()
    assert app.session.draft.pilot.roi.lens and Recording.open(app.recordings[0]).image(80).size == (160, 120)
    chosen.choose("road", "snow")
    assert chosen.place == Preferences(road="snow").place


def test_pictures_of_a_mixed_route_on_a_track_are_drawn_while_it_is_taught():
    Preferences(road="mixed route", track="meadow").save()
    person, app = at_home()
    person.press("up", seconds=0.2)
    teach_as_the_expert(app.session, 70)
    person.wait(0.2)
    app.close()
    assert app.session.draft.pilot and app.session.trial.verdict != "not yet tested"


@pytest.mark.parametrize("seed", range(3))
def test_random_keys_and_clicks_never_end_the_cockpit(taught, seed):  # noqa: F811
    rng, (person, app) = np.random.default_rng(seed), at_home()
    for _ in range(150):
        if rng.random() < 0.3:
            person.click(*rng.integers((60, 150), (1220, 480)).tolist())
            person.post(pygame.MOUSEBUTTONUP, button=1, pos=(0, 0))
        elif (key := rng.choice(KEYS)) != "escape" or app.sheet:
            person.press(str(key), seconds=rng.choice([0, 0.07, 0.4]))
    assert app.running
    app.close()
    at_home()[1].close()


def stroke(rng):
    kind, turn = rng.integers(4), np.linspace(0, 1, 150)
    if kind == 0:  # out and back along one line
        return rng.uniform(-500, 500) * (1 - np.abs(2 * turn - 1)) + 1j * rng.uniform(0, 20) * turn
    if kind == 1:  # a scribble
        return np.cumsum(rng.uniform(3, 25) * np.exp(1j * np.cumsum(rng.normal(0, rng.uniform(0.05, 1), 150))))
    waves = rng.normal(0, 1, (2, 4)) / np.arange(1, 5) ** 1.5
    angles = 2 * np.pi * np.outer(turn * rng.uniform(0.8, 2.2), np.arange(1, 5))
    return rng.uniform(30, 200) * (np.cos(angles) @ waves[0] + 1j * np.sin(angles) @ waves[1])


@pytest.mark.parametrize("car", CARS[:2])
def test_whatever_is_drawn_is_refused_or_saved_as_a_track_that_loads_and_fits(car):
    rng, canvas, saved = np.random.default_rng(1), Canvas(pygame.Surface((1280, 720), 0, 32)), []
    for _ in range(60):
        screen = SketchScreen(load_car(car), saved.append)
        points = stroke(rng)
        points += complex(BOARD[0] + BOARD[2] / 2, BOARD[1] + BOARD[3] / 2) - points[0]
        kinds = [pygame.MOUSEBUTTONDOWN, *[pygame.MOUSEMOTION] * (len(points) - 2), pygame.MOUSEBUTTONUP]
        for kind, point in zip(kinds, points, strict=True):
            screen.handle(pygame.event.Event(kind, button=1, pos=(round(point.real), round(point.imag))), canvas)
        screen.handle(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_RETURN), canvas)
        if screen.track:
            check_fit(track := load_track(saved[-1]), load_car(car))
            assert track.length == screen.track.length
    assert len(saved) > 20
