import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import alvinn
from sim.camera import Camera
from sim.car import VAN, Cars
from sim.defaults import ROADS
from sim.drivers import Command, Expert, Novice
from sim.loop import Drive
from sim.measures import Report, log_drive
from sim.scene import Scene, Stream
from sim.track import SAMPLE_M, straight_track
from sim.wheel import turn_wheel
from sim.world import World

ROADMAP = Scene("dirt", 3).roadmap


@pytest.mark.parametrize(("road", "radius"), [("dirt", 35), ("path", 35), ("highway", 150)])
def test_tracks_close_and_bend_both_ways_down_to_the_tightest_radius(road, radius):
    tracks = Scene(road, 5, episodes=range(4)).roadmap.tracks
    for track in tracks:
        assert np.abs(np.diff(track.position, append=track.position[0])) == pytest.approx(SAMPLE_M, abs=1e-3)
        assert min(np.mean(track.curvature > 1e-3), np.mean(track.curvature < -1e-3)) > 0.2
    assert 1 / max(np.abs(track.curvature).max() for track in tracks) == pytest.approx(radius, rel=0.01)


def test_teaching_and_testing_never_share_a_track():
    teaching, again, testing = (
        Scene("dirt", 7, s).roadmap.curvature for s in (Stream.TEACHING, Stream.TEACHING, Stream.TESTING)
    )
    assert np.array_equal(teaching, again)
    assert abs(np.corrcoef(teaching, testing)[0, 1]) < 0.5


def test_a_route_changes_type_every_400_m():
    assert Scene(ROADS).roadmap.kind[:: round(400 / SAMPLE_M)].tolist() == list(range(len(ROADS)))


@given(st.floats(1, 1999), st.floats(-6, 6))
def test_road_and_world_positions_round_trip(along, across):
    world = ROADMAP.to_world(np.array([complex(along, across)]))
    found = ROADMAP.to_road(world, ROADMAP.nearest(world.astype(np.complex64)[None])[0])[0]
    assert found.real == pytest.approx(along, abs=0.4)
    assert found.imag == pytest.approx(across, abs=0.05)


@given(st.floats(4, 29), st.floats(0, 31))
def test_pixel_and_ground_round_trip(row, column):
    camera = Camera()
    assert camera.to_pixel(camera.to_ground(np.array(row), np.array(column))) == pytest.approx((row, column), abs=1e-9)


def test_full_right_lock_drives_a_circle_of_20_m_to_the_right():
    cars = Cars(np.zeros(1, complex), np.zeros(1), np.array([1 / 20]), np.array([12.0]))
    for _ in range(200):
        cars.step(VAN, np.ones(1), None, 1.0)
        assert abs(cars.position[0] - 20j) == pytest.approx(20, abs=0.01)


def test_steering_lags_by_its_time_constant():
    cars = Cars(np.zeros(1, complex), np.zeros(1), np.zeros(1), np.array([12.0]))
    for _ in range(3):
        cars.step(VAN, np.ones(1), None, 1.0)
    assert cars.curvature[0] * 20 == pytest.approx(1 - np.exp(-0.2 / 0.15))


def test_the_wheel_ramps_returns_faster_and_reverses_fastest():
    held, released, reversed_ = turn_wheel(np.full(3, 0.5), np.array([1, 0, -1]), np.array(12.0), 0.1) - 0.5
    assert 0 < held < -released < -reversed_
    assert turn_wheel(np.array(0.01), np.array(0), np.array(12.0), 0.1) == 0


@pytest.mark.parametrize("road", ROADS)
def test_the_scripted_drivers_are_as_good_and_as_bad_as_they_should_be(road):
    expert, novice, straight = (alvinn.evaluate(name, road, 16) for name in ("expert", "novice", "straight"))
    assert expert.interventions == 0
    assert expert.mean_offset_m < 0.03
    assert novice.mean_offset_m >= 0.25
    assert straight.interventions / straight.km >= (30 if road in ("dirt", "path") else 15)
    assert straight.autonomy == 0


def test_the_novice_reacts_no_sooner_than_a_fifth_of_a_second():
    def wheel(thrown):
        world = World(Scene("highway"))
        drive, steering = Drive(world, Novice(np.random.default_rng(0), 1), 10), []
        for tick in range(30):
            if tick == 20:
                world.throw(np.array([thrown]), np.zeros(1))
            steering.append(drive.tick().steering[0])
        return np.array(steering)

    assert np.flatnonzero(wheel(2.0) != wheel(-2.0))[0] == 23


def test_a_kick_throws_the_car_and_turns_it_the_same_way():
    drive = Drive(world := World(Scene("highway", episodes=range(4))), Expert(), kicks=True)
    assert [drive.tick().kicked for _ in range(150)] == [False] * 149 + [True]
    assert np.abs(world.offset) == pytest.approx(0.6, abs=0.02)
    assert world.heading_error * np.sign(world.offset) == pytest.approx(np.radians(4), abs=0.005)


def test_a_hand_back_gives_the_expert_two_seconds_and_costs_that_much_autonomy():
    class Hiccup(Expert):
        def command(self, world):
            return Command(super().command(world).steering, world.ticks == 10)

    world = World(Scene("dirt"))
    report = Report.of(log_drive(Drive(world, Hiccup()), 300), world.scene)
    assert (report.handbacks, report.interventions) == (1, 0)
    assert (report.handback_share, report.autonomy, report.policy_km) == pytest.approx((0.1, 0.9, 0.216))


def test_an_intervention_costs_six_seconds_and_has_an_exact_interval():
    report = Report(km=100, policy_km=100, frames=9000, policy_frames=9000, interventions=10)
    assert report.autonomy == pytest.approx(0.9)
    assert report.interventions_per_100km_ci == pytest.approx((4.795, 18.39), abs=0.01)  # the Poisson table's


def test_the_right_network_is_not_judged_near_a_change_of_type():
    class AlwaysFirst(Expert):
        def command(self, world):
            return Command(super().command(world).steering, network=0)

    world = World(Scene("dirt,snow"))
    report = Report.of(log_drive(Drive(world, AlwaysFirst()), 750), world.scene, ["dirt", "snow"])
    assert report.right_network_share == pytest.approx(340 / (340 + 170), abs=0.005)


@pytest.mark.parametrize("delay_s", [0.1, 0.2])
def test_a_late_car_acts_that_much_later_and_the_expert_still_drives_it(delay_s):
    def heading(delay_s):
        world = World(Scene("dirt", track=straight_track()), delay_s=delay_s)
        for _ in range(30):
            world.step(np.array([0.1]))
        return world.cars.heading[0]

    assert heading(0) - heading(delay_s) == pytest.approx(delay_s * 12 * 0.1 / 20, rel=1e-3)
    assert alvinn.evaluate("expert", "dirt", 2, delay_s=2 * delay_s).interventions == 0
