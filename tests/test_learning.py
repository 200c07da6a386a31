from dataclasses import replace
from pkgutil import resolve_name
from unittest.mock import Mock

import numpy as np
import pytest
from conftest import drives

import alvinn
from alvinn import Arbiter, InputError, Recording
from alvinn.calibration import calibrated
from alvinn.data.geometry import Ground
from alvinn.evaluation.verdict import judge
from alvinn.model.retina import as_planes
from alvinn.training.augmentation.views import lookaheads_from, warp
from alvinn.training.labels.steering import Labeller, curvature_toward, lookahead_points
from alvinn.training.lesson import make_lesson
from alvinn.training.metrics import rmse
from alvinn.training.settings import PRESETS, Settings
from sim.camera import Camera
from sim.scene import Scene
from sim.track import straight_track
from sim.world import World


def blind(recording):
    """As if it came from a camera of unknown geometry."""
    return Recording.from_arrays(recording.frames, recording.steering, segment=recording.segment)


@pytest.mark.parametrize(("shift", "turn"), [(1.0, 0), (0, -0.1), (-0.8, 0.08)])
def test_a_warped_view_is_what_the_moved_camera_sees(shift, turn):
    world = World(Scene("dirt", track=straight_track()))
    before = as_planes(world.frames)[0, 0]
    world.throw(np.array([shift]), np.array([turn]))
    moved = as_planes(world.frames)[0, 0]
    assert rmse(warp(Ground.seen_by(Camera()), shift, turn) @ before - moved) < 0.3 * rmse(before - moved)


def test_a_view_from_the_right_is_labelled_left():
    lookaheads = lookaheads_from(Ground.seen_by(Camera()), np.array([9 + 0j]), shift_m=1, turn=0, bend=0)
    assert -0.8 < 20 * curvature_toward(lookaheads)[0] < -0.4


def test_a_models_kept_frames_are_rehearsed_with_the_steering_that_they_first_taught(lessons):
    labeller, steering = Labeller(alvinn.calibrate(lessons["dirt"]), reach=0.8), np.linspace(-0.8, 0.8, 17)
    assert labeller.steering(labeller.recalled(steering, steering * np.nan)["lookahead"]) == pytest.approx(steering)


def test_a_sawing_wheel_is_labelled_with_the_bend_it_drove(lessons):
    wheel = 0.4 + 0.3 * (-1) ** np.arange(60)
    labels = 20 * curvature_toward(
        lookahead_points(alvinn.calibrate(lessons["dirt"]), wheel, np.full(60, 12.0), 15)[15:40]
    )
    assert labels == pytest.approx(0.4, abs=0.02)


def test_labels_never_cross_a_segment(lessons):
    right = np.arange(200) >= 100
    recording = replace(lessons["dirt"][:200], steering=right * 0.8, segment=right.astype(int))
    steering = 20 * curvature_toward(
        make_lesson([recording], settings=alvinn.Settings(labels="path")).labels["lookahead"]
    )
    assert np.minimum(np.abs(steering), np.abs(steering - 0.8)).max() < 0.01


@pytest.mark.parametrize("road", ["dirt", "two-lane"])
def test_the_pupil_of_a_novice_drives_better_than_its_teacher(pilots, road):
    pupil, teacher = (drives(policy, road, 4, seed=5) for policy in (pilots[road], "novice"))
    assert (pupil.interventions, pupil.handbacks) == (0, 0)
    assert pupil.mean_offset_m < 0.7 * teacher.mean_offset_m


def test_the_arbiter_drives_a_route_that_one_network_cannot(pilots):
    both = alvinn.evaluate(Arbiter(list(pilots.values())), list(pilots), 4, seed=5)
    assert both.interventions == 0 and both.switches <= 12  # the type changes ten times
    assert both.right_network_share > 0.98 and both.handback_share < 0.005
    assert drives(Arbiter([pilots["dirt"]], hand_backs=False), list(pilots), 2, seed=5).interventions > 5


@pytest.mark.parametrize("conditions", ["shadows", "dusk", "worn", "bumps"])
def test_a_lesson_in_clear_weather_holds_in_other_conditions(pilots, conditions):
    assert drives(pilots["two-lane"], "two-lane", 2, seed=5, conditions=conditions).autonomy >= 0.95


def test_shifted_views_are_what_teaches_recovery():
    lesson = alvinn.record("dirt", "expert", 40, seed=2)
    pilots = [alvinn.train(lesson, 2, PRESETS["1991"], views=views) for views in (True, False)]
    with_views, without = (drives(pilot, "dirt", 2, kicks=True).interventions for pilot in pilots)
    assert with_views == 0 < without
    assert pilots[0].network.sizes == (960, 5, 30)
    assert pilots[0].steer(lesson.frames[0]).confidence is None
    with pytest.raises(InputError, match="drives alone"):
        Arbiter(pilots)


def test_the_same_seed_gives_the_same_weights(lessons):
    first, again, other = (alvinn.train(lessons["dirt"][:150], seed, epochs=2).network.vector for seed in (3, 3, 4))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    "changes",
    [
        {"optimiser": "momentum", "loss": "mse", "epochs": 15},
        {"optimiser": "lbfgs", "epochs": 25, "l2": 1.0},
        {"outputs": 1, "epochs": 15},
        {"hidden": (16, 12), "initial_range": 0.3, "learning_rate": 0.01, "epochs": 15},
    ],
)
def test_each_of_the_courses_choices_learns_to_steer(lessons, changes):
    pilot = alvinn.train(lessons["dirt"], **{"hidden": 12, "reconstruction": False} | changes)
    other = alvinn.record("dirt", seconds=30, seed=9)
    assert np.corrcoef(pilot.read(other.frames).steering, other.steering)[0, 1] > 0.8


def test_on_a_real_recording_the_verdict_is_by_replay_and_a_failure_has_its_cause(lessons):
    recording = calibrated(blind(lessons["dirt"][:600]))
    for changes, good in (({}, True), ({"hidden": 1, "epochs": 5}, False)):
        verdict = judge(alvinn.train(recording, **changes), make_lesson([recording]), Settings(**changes))
        assert verdict.good == (verdict.as_dict()["replay_interventions"] == 0) == good
    assert "hidden, epochs" in verdict.lines[1]
    dark = replace(recording, frames=recording.frames * 0)[:150].with_header(geometry=None)
    assert "barely shows" in judge(alvinn.train(dark, epochs=3), make_lesson([dark]), Settings()).lines[1]


def test_a_lesson_that_cannot_be_learned_is_refused_with_the_reason(lessons):
    other_camera = Recording.from_arrays(np.zeros((100, 60, 80, 3), np.uint8), np.zeros(100))
    by_network = replace(lessons["dirt"], driver=np.full(900, "network", object))
    for recordings, reason in (
        ([lessons["dirt"], other_camera], "80×60 images"),
        ([lessons["dirt"], blind(lessons["dirt"])], "geometry"),
        ([lessons["dirt"][:40]], "too short"),
        ([by_network], "too short"),
    ):
        with pytest.raises(InputError, match=reason):
            alvinn.train(recordings)


def test_each_switch_leaves_out_what_it_names_and_nothing_else(lessons, monkeypatch):
    parts = {"views": "examples.warped", "clutter": "augmentation.clutter._bank", "decoys": "examples.draw_decoys"}
    spies = {}
    for part, place in parts.items():
        monkeypatch.setattr(f"alvinn.training.{place}", spy := Mock(wraps=resolve_name(f"alvinn.training.{place}")))
        spies[part] = spy

    def calls(**off):
        for spy in spies.values():
            spy.reset_mock()
        alvinn.train(lessons["dirt"][:150], epochs=4, **off)
        return {part: spy.call_count for part, spy in spies.items()}

    usual = calls()
    assert min(usual.values()) > 1
    for part in parts:
        assert calls(**{part: False}) == usual | {part: 0}


def test_the_retina_has_as_many_channels_as_are_asked_for_and_each_is_saved(lessons):
    for channels in (1, 2, 3):
        (pilot := alvinn.train(lessons["dirt"][:150], epochs=1, channels=channels)).save("m.npz")
        assert pilot.network.sizes[0] == 960 * channels and alvinn.load_pilot("m.npz").retina == pilot.retina
    with pytest.raises(InputError, match="channels"):
        Settings(channels=4)


def test_the_true_road_only_sorts_the_frames(lessons):
    """So a recording that has lost all that the simulator knew of the road teaches the same weights."""
    known = lessons["dirt"][:150]
    plain = replace(known, road=np.full(150, "", object)).with_header(roads={}, seed=None, conditions="")
    first, second = (alvinn.train(each, epochs=2).network.vector for each in (known, plain))
    assert np.array_equal(first, second)
