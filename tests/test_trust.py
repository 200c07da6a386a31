"""It drives, or says why it will not."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from conftest import ROOT, drives

import alvinn
from alvinn import Arbiter
from alvinn.model.filters import ridges
from sim.camera import Camera
from sim.render import Renderer
from sim.scene import Pose, Scene
from sim.track import straight_track
from sim.world import World

sys.path.append(str(ROOT / "benchmarks"))
from cameras import MILD, filmed
from trust import mirrored_two_lane, miswired


@pytest.mark.parametrize(("taught_in", "conditions"), [("clear", "night"), ("hard", "hard")])
def test_the_worst_weather_is_driven(pilots, taught_in, conditions):
    if taught_in != "clear":
        pilots = {road: alvinn.train(alvinn.record(road, "novice", 60, 1, conditions=taught_in), 1) for road in pilots}
    report = drives(Arbiter(list(pilots.values())), list(pilots), 6, seed=6, conditions=conditions)
    assert report.interventions <= 1 and report.handback_share < 0.02 and report.mean_offset_m < 0.2


def test_weather_that_was_not_taught_is_driven_or_handed_back(pilots):
    report = drives(Arbiter(list(pilots.values())), list(pilots), 6, seed=6, conditions="hard")
    assert report.interventions == 0 and report.handback_share < 0.05 and report.mean_offset_m < 0.2


@pytest.mark.parametrize("untold", [{"delay_s": 0.35}, {"speed": 40}])
def test_a_late_or_fast_car_is_found_out(pilots, untold):
    def interventions(pilot):
        return drives(pilot, "two-lane", 3, seed=5, **untold).interventions

    assert interventions(pilots["two-lane"]) == 0 < interventions(replace(pilots["two-lane"], geometry=None))


def test_its_roads_mirror_image_is_handed_back(pilots):
    arbiter = Arbiter([pilots["two-lane"]])
    decisions = [arbiter.steer(frame) for frame in alvinn.record([mirrored_two_lane()], seconds=4).frames]
    assert all(each.hand_back and each.confidence < 0.5 for each in decisions[20:])


@pytest.mark.parametrize("fault", ["mirror", "servo"])
def test_a_mirrored_camera_or_a_reversed_servo_is_handed_back_for_good(pilots, fault):
    """Whatever the rule says. `dirt` looks the same in a mirror."""
    arbiter = Arbiter([pilots["dirt"]], rule=lambda votes: np.zeros(len(votes.lately), int))
    log = miswired(arbiter, World(Scene("dirt", 4, episodes=range(8))), fault, 15 * 15)
    assert log[: 3 * 15].any(axis=0).all() and log[-1].all()
    assert arbiter.why() == "the picture turns against the steering"
    arbiter.reset()
    assert not miswired(arbiter, World(Scene("dirt", 4, episodes=range(8))), None, 15 * 15).any()


def test_a_network_that_has_learned_a_constant_is_not_confident(lessons):
    never_steers = replace(lessons["dirt"][:300], steering=np.zeros(300))
    pilot = alvinn.train(never_steers, views=False, labels="wheel", epochs=20)
    assert pilot.read(never_steers.frames).confidence.max() < 0.2


def test_it_says_why_it_hands_back(pilots, lessons):
    def why(frames):
        arbiter = Arbiter([pilots["dirt"]])
        return [(arbiter.steer(frame), arbiter.why())[1] for frame in frames][-1]

    own = lessons["dirt"].frames[:10]
    said = [why(frames) for frames in (own, own * 0, own[[0] * 10], lessons["two-lane"].frames[:10])]
    assert said == ["", "the camera shows nothing", "the camera is frozen", "no network knows this road"]


def test_a_mildly_different_camera_changes_little(pilots, lessons):
    frames = lessons["dirt"].frames[::30]
    usual = pilots["dirt"].read(frames)
    for change in MILD.values():
        readings = pilots["dirt"].read(filmed(change, frames))
        assert np.median(readings.confidence) > 0.85 and np.abs(readings.steering - usual.steering).mean() < 0.05


def test_a_ridge_is_seen_and_a_shadows_edge_is_not():
    ridge, edge = np.tile([np.arange(32) == 9, np.arange(32) > 15], 30).astype(np.float32)
    assert np.array_equal(ridges(np.array([ridge, edge]))[:, 32:288], [ridge[32:288], edge[32:288] * 0])


def test_a_road_looks_different_a_strip_further_on_and_in_another_episode():
    scene = Scene("dirt", 1, episodes=(0, 1), conditions="shadows,worn", track=straight_track())
    renderer, roadmap = Renderer(scene, Camera()), scene.roadmap

    def ground(along):
        places = np.full(2, float(along))
        pose = Pose(roadmap.to_world(places + 0j), roadmap.heading[roadmap.sample(places)], places, 0.0)
        return renderer.draw(pose)[:, 8:].astype(int)

    for along in (50, 130):
        here, further = ground(along), ground(along + 200)
        assert min(np.abs(here[0] - further[0]).mean(), np.abs(here[0] - here[1]).mean()) > 5
