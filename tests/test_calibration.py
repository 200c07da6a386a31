"""Geometry from video, checked against the simulator's truth through cameras and cars that are not its own."""

import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, drives
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import alvinn
from alvinn import Arbiter, Recording, calibrate
from alvinn.data.geometry import Ground
from alvinn.model.roi import RegionOfInterest
from alvinn.reports.paths import Paths
from alvinn.training.lesson import make_lesson
from sim.camera import Camera

sys.path.append(str(ROOT / "benchmarks"))
from rigs import Rig

ODD = Rig(Camera(48, 64, 1.5, 0.1, 1.3, 1.0), lock=-2.5, centre=0.15, delay_s=0.07, bonnet=0.2)


@pytest.fixture(scope="module")
def odd():
    return ODD.record("dirt", 1, 60)


@given(st.floats(6, 29), st.floats(0, 31), st.floats(0.3, 1.2))
def test_the_ground_is_the_pinhole_cameras_and_round_trips(row, column, pitch):
    camera, at = Camera(pitch=pitch), (np.array(row), np.array(column))
    ground = Ground.seen_by(camera)
    assert ground.to_ground(*at) == pytest.approx(camera.to_ground(*at), rel=1e-3)
    assert np.array(ground.to_pixel(ground.to_ground(*at))) == pytest.approx([row, column], abs=1e-6)
    assert ground.between(0.1, 0.85).to_ground((row + 0.5 - 3) / 0.75 - 0.5, column) == pytest.approx(
        ground.to_ground(*at)
    )


def test_horizon_bonnet_sign_centre_lag_and_flow_are_found(odd):
    found, truth = calibrate(odd), Ground.seen_by(ODD.camera)
    assert found.ground.horizon == pytest.approx(truth.horizon, abs=0.04)
    assert 0.72 < found.rows[1] <= 0.81 and found.rows[0] == pytest.approx(truth.horizon - 0.03, abs=0.04)
    assert (found.vehicle.centre, found.late_s) == pytest.approx((0.15, 0.22), abs=0.05)
    assert found.sureness > 0.95 and not found.guessed
    # The metres are its own, so compare pictures: the row that the car reaches in 0.7 s, and where full lock takes it.
    point = [g.to_pixel(np.array(v * 0.7 + 0.5j * lock * (v * 0.7) ** 2)) for g, v, lock in (
        (found.ground, found.speed, found.vehicle.lock), (truth, 12, ODD.lock / 20))]  # fmt: skip
    assert point[0][0] == pytest.approx(point[1][0], abs=1.5)
    assert point[0][1] - 15.5 == pytest.approx(point[1][1] - 15.5, rel=0.2)


def test_that_camera_and_car_are_driven_from_images_and_steering_alone(odd):
    alvinn.train(odd, 1).save("m.npz")
    report = ODD.drive(Arbiter([alvinn.load_pilot("m.npz")]), "dirt", 2, km=2, kicks=False)
    assert (report.interventions, report.handbacks) == (0, 0) and report.mean_offset_m < 0.2


def test_our_own_frames_alone_teach_recovery_from_kicks(lessons):
    lesson = lessons["two-lane"]
    report = drives(alvinn.train(Recording.from_arrays(lesson.frames, lesson.steering)), "two-lane", 4, kicks=True)
    assert (report.interventions, report.handbacks) == (0, 0)


def test_a_camera_that_looks_down_has_no_horizon_in_view():
    found = calibrate(Rig(Camera(48, 48, 11, 1.15, 0.9, 0.9)).record("path", 1, 20))
    assert found.ground.horizon < -1 and found.rows == (0, 1)
    assert found.vehicle.lock * found.speed == pytest.approx(12 / 20, rel=0.3)  # radians a second


def test_the_drawn_path_lies_on_the_road():
    lesson = alvinn.record("path", seconds=30, seed=3)
    recording = Recording.from_arrays(lesson.frames, lesson.steering)
    geometry, frames = calibrate(recording), lesson.frames.astype(int)
    grass = frames[..., 1] - frames[..., 2] > 30
    for index in (lesson.steering[:400].argmin(), lesson.steering[:400].argmax()):
        column, row = (Paths(recording, geometry).taken(index) * (32, 30)).astype(int).T
        assert not grass[index, row.clip(0, 29), column.clip(0, 31)].any() and abs(column[-1] - 15.5) > 2


@pytest.mark.parametrize("kind", ["stills", "parked", "blank", "few"])
def test_what_the_video_cannot_tell_is_a_cautious_guess(lessons, kind):
    rng, lesson = np.random.default_rng(0), lessons["dirt"]
    rows = {"stills": rng.permutation(900)[:300], "few": np.arange(20)}.get(kind, np.full(300, 50))
    frames = (lesson.frames[rows] + rng.normal(0, 2, (len(rows), 30, 32, 3))).clip(0, 255) * (kind != "blank")
    recording = Recording.from_arrays(frames.astype(np.uint8), lesson.steering[rows])
    found = calibrate(recording)
    assert not found.ordered and {"flow", "steering"} <= set(found.guessed) and found.vehicle.lock > 0.1
    if kind == "stills":  # each keeps its own steering, which is not mixed with its neighbours'
        assert np.corrcoef(make_lesson([recording]).steering, recording.steering)[0, 1] > 0.99


def test_steering_that_is_not_this_drives_is_not_trusted(lessons):
    recording = Recording.from_arrays(lessons["dirt"].frames, lessons["two-lane"].steering[::-1])
    assert calibrate(recording).guessed == ("steering",)


def test_thin_lines_are_seen_where_shadows_hide_the_rest():
    rng, images = np.random.default_rng(0), np.full((200, 120, 160, 3), 110, np.uint8)
    steering = rng.uniform(-0.5, 0.5, 200)
    for image, turn in zip(images, steering, strict=True):
        image[:, round(80 + 40 * turn)] = 200
        image[:, rng.integers(160) :] //= rng.integers(1, 4, dtype=np.uint8)
    recording = Recording.from_arrays(images, steering)
    assert make_lesson([recording]).context.roi.lines
    columns = RegionOfInterest(lines=True).of_recording(recording)[:, 15, :, 0].argmax(axis=1)
    assert np.mean(np.abs(columns - (15.6 + 8 * steering)) < 1) > 0.95


def test_import_stores_and_shows_the_geometry_and_takes_a_horizon(odd, run):
    Path("log").mkdir()
    for index in range(200):
        odd.image(index).save(f"log/{index}.png")
    Path("log/log.csv").write_text("image,steering\n" + "".join(f"{i}.png,{odd.steering[i]}\n" for i in range(200)))
    found = run("import", "log", "-o", "a.drive", "--json").json["geometry"]
    assert found["sign"] == 1 and Recording.open("a.drive").steering == pytest.approx(-odd.steering[:200])
    assert found["centre"] == pytest.approx(-0.15, abs=0.05) and Image.open("a.png").width > 1000
    assert run("info", "a.drive", "--json").json["geometry"] == found
    assert "turns it LEFT" in run("import", "log", "--steering-scale", 1).out
    run("import", "log", "--crop", "0.2,1", "--horizon", 0.35, "-o", "b.drive")
    trained = run("train", "b.drive", "--epochs", 2, "-o", "m.npz", "--json").json
    assert run("info", "m.npz", "--json").json["geometry"]["horizon"] == pytest.approx(0.35)
    assert trained["replay_interventions"] == trained["models"][0]["replay_interventions"] >= 0
    assert run("score", "m.npz", "--on", "log").out.count("\nReplay: ") == 1
    run("explain", "m.npz", "--on", "b.drive")
    assert "too little ground" in run("import", "log", "--crop", "0,0.5", "--horizon", 0.6, status=2).err


def test_recordings_that_steer_in_opposite_signs_are_refused(lessons):
    frames, steering = lessons["dirt"].frames, lessons["dirt"].steering
    with pytest.raises(alvinn.InputError, match="left in recording 2"):
        calibrate(
            [
                Recording.from_arrays(frames[:100], steering[:100]),
                Recording.from_arrays(frames[100:200], -steering[100:200]),
            ]
        )


def test_a_film_in_scraps_still_teaches(lessons):
    lesson = lessons["dirt"][:200]
    assert len(make_lesson([Recording.from_arrays(lesson.frames, lesson.steering, segment=np.arange(200) // 4)])) == 200


def test_a_slow_car_does_not_pass_the_replay_by_never_getting_anywhere(lessons, run):
    lesson = lessons["dirt"][:450]
    Recording.from_arrays(lesson.frames, lesson.steering, rate_hz=1).save("slow.drive")
    result = run("train", "slow.drive", "--hidden", 1, "--epochs", 1, "--json").json
    assert result["replay_autonomy"] < 0.5 and not result["models"][0]["good"]
