"""The small car in its room, from the simulator through a tub to a pilot that drives it."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import onnxruntime
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import alvinn
from alvinn.calibration.lens import HIGHEST, LOWEST, LensParameters
from alvinn.data.export import export_recording
from alvinn.data.files import Output
from alvinn.data.geometry import Ground, Lens
from alvinn.data.recorder import Tape
from alvinn.evaluation.verdict import judge
from alvinn.simulation.record import header_of, record_tick, teaching_world
from alvinn.training.lesson import make_lesson
from alvinn.training.offline.loop import learn
from sim.drivers import scripted
from sim.loop import LOST_M, Drive

ROOM = 6


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    """The world, the scripted novice's true offsets in half-lanes, its recording, and that again from a tub."""
    world = teaching_world("tape", ROOM)
    tape, drive = Tape(header_of(world)), Drive(world, scripted("novice", world), LOST_M)
    offsets = [record_tick(drive, [tape], "novice").offset[0] / world.roadmap.half_width[0] for _ in range(600)]
    export_recording(tape.recording(), tub := tmp_path_factory.mktemp("room") / "tub", tub=True)
    return world, np.array(offsets), tape.recording(), alvinn.import_recording(tub)


@pytest.fixture(scope="module")
def taught(room):
    lesson = make_lesson([room[3].recording])
    return lesson, learn(lesson, 0, alvinn.Settings())


def test_a_tub_keeps_every_picture_and_steering_and_is_not_cropped(room):
    _, _, recording, imported = room
    assert imported.format == "Donkey Car tub v2" and imported.recording.header.source == recording.header.source
    assert imported.recording.steering == pytest.approx(recording.steering)
    assert np.abs(imported.recording.frames.astype(int) - recording.frames).mean() < 1.5
    assert set(np.round(recording.steering * 3, 6)) <= {-3, -2, -1, 0, 1, 2, 3}


def test_the_lens_and_the_speed_are_found_from_the_tub_alone(room):
    true, found = alvinn.calibrate(room[2]), alvinn.calibrate(room[3].recording)
    assert found.horizon == pytest.approx(true.horizon, abs=0.02) and not found.guessed
    assert found.lens.camera.horizontal_fov == pytest.approx(true.lens.camera.horizontal_fov, rel=0.1)
    assert found.speed / found.lens.camera.height_m == pytest.approx(true.speed / true.lens.camera.height_m, rel=0.12)


def test_the_teachers_wander_and_the_lane_are_found(room, taught):
    line = taught[0].line
    assert line.share > 0.95 and line.symmetrical and taught[0].mirrored
    assert np.abs(line.offset / line.lane[1] - room[1])[20:].mean() < 0.25 * np.abs(room[1]).mean()


def test_it_drives_new_tracks_closer_to_the_middle_than_its_teacher_and_the_verdict_says_so(room, taught):
    (world, offsets, *_), (lesson, pilot) = room, taught
    report = alvinn.evaluate(pilot, world.scene.roads, 0.04, car=world.car, seed=1)
    assert (report.interventions, report.handback_share) == (0, 0)
    assert report.mean_offset_m < 0.4 * np.abs(offsets).mean() * world.roadmap.half_width[0] / 10
    assert judge(pilot, lesson, alvinn.Settings()).as_dict()["will_drive"] is True


def test_a_network_that_cannot_drive_is_failed_with_the_times_at_which_it_left_the_lane(taught):
    lesson, settings = taught[0], alvinn.Settings(epochs=1, l2=1e5)
    verdict = judge(learn(lesson, 0, settings), lesson, settings)
    assert verdict.as_dict()["will_drive"] is False
    assert f"The car leaves the lane at {verdict.score.footage_time[verdict.score.departures[0]]:.1f}" in " ".join(
        verdict.lines
    )


def test_a_saved_model_keeps_its_lens_and_its_road_and_exports_them(room, taught):
    taught[1].save("room.npz")
    pilot, image = alvinn.load_pilot("room.npz"), np.asarray(room[2].image(300))
    assert pilot.roi == taught[1].roi and pilot.steer(image) == taught[1].steer(image)
    assert np.array_equal(pilot.history.road, taught[1].history.road) and len(pilot.history.road) == 600
    session = onnxruntime.InferenceSession
    from alvinn.deploy.onnx_export import export_onnx

    assert export_onnx(pilot, Output.of("frame.onnx")) < 1e-3
    export_onnx(pilot, Output.of("image.onnx"), full_size=True)
    steering = session("image.onnx").run(["steering"], {"image": image[None]})[0]
    assert steering == pytest.approx([pilot.steer(image).steering], abs=0.02)


def test_watching_a_part_of_a_tub_reads_only_that_part_and_tells_the_same(room, taught, run):
    taught[1].save("room.npz")
    shutil.copytree(room[3].container.path, "tub")
    for index in range(450, 480):
        Image.new("RGB", (160, 120)).save(f"tub/images/{index}_cam_image_array_.jpg")
    part, whole = (run("watch", "room.npz", "--on", "tub", "--headless", "--json", "--at", at) for at in ("29:36", ":"))
    assert part.json["frames"] == 105 and part.json["hand_backs"] == whole.json["hand_backs"]
    assert part.json["hand_backs"][0][0] == 30 and "outside the excerpt: 285" in part.err


def test_a_floor_that_shows_no_motion_is_said_to_leave_the_speed_a_guess(room):
    recording = room[2][:300]
    images = np.array([recording.image(index) for index in range(len(recording))])
    images[:, 22:] = 100
    assert "flow" in alvinn.calibrate(alvinn.Recording.from_arrays(images, recording.steering)).guessed


@given(st.tuples(*(st.floats(low, high) for low, high in zip(LOWEST, HIGHEST, strict=True))))
def test_the_lens_that_is_fitted_is_the_one_that_rectifies(values):
    optics = LensParameters(*values)
    places = np.array([0.5 + 0.7j, -0.2 + 0.6j])
    ahead, right, down = optics.rays(places)
    assert optics.places(optics.rays(places)) == pytest.approx(places, abs=1e-6)
    if down.min() > 0.05:
        lens = Lens(optics.camera((120, 160), 0.75, 0.4), Ground(1, 1, 1, 1), optics.yaw, optics.roll)
        row, column = lens.in_image((ahead + 1j * right) / down + 0.4)
        assert 2 * column - 1 + 0.75j * (2 * row - 1) == pytest.approx(places, abs=1e-5)


def test_the_car_and_the_room_bring_each_other_and_figures_are_in_true_metres(run, refused):
    run("drive", "--car", "rc", "--driver", "expert", "--headless", "--seconds", 1, "--seed", ROOM, "-o", "a.drive")
    recording = alvinn.Recording.open("a.drive")
    assert recording.roads == ["tape"] and recording.image(14).size == (160, 120)
    assert 0.11 <= recording.header.camera.height_m <= 0.2 and 0.45 <= recording.speed[0] <= 2
    report = run("evaluate", "--road", "tape", "--driver", "straight", "--km", 0.02, "--trace", "t.csv", "--json").json
    with Path("t.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert report["km"] == pytest.approx(0.02, abs=1e-3) and report["interventions"] > 2
    assert float(rows[-1]["distance_m"]) == pytest.approx(20, abs=0.3)
    assert max(abs(float(row["offset_m"])) for row in rows) < 0.65
    assert "--road tape" in refused("evaluate", "--car", "rc", "--road", "dirt", "--driver", "expert")
    assert "--car rc" in refused("evaluate", "--car", "van", "--road", "tape", "--driver", "expert")


def test_a_track_file_is_taken_at_its_true_size(run):
    angles = np.linspace(0, 2 * np.pi, 80, endpoint=False)
    np.savetxt("oval.csv", np.column_stack([4 * np.cos(angles), 3 * np.sin(angles)]), delimiter=",")
    said = run("evaluate", "--car", "rc", "--track", "oval.csv", "--driver", "expert", "--laps", 1).out
    assert "a lap of 22 m" in said


def test_each_seed_has_a_room_and_a_car_of_its_own():
    worlds = [teaching_world("tape", seed) for seed in (1, 2, 2)]
    assert worlds[0].car != worlds[1].car == worlds[2].car
    assert np.array_equal(worlds[1].frames, worlds[2].frames)
    assert worlds[0].scene.roads[0] != worlds[1].scene.roads[0]


@pytest.mark.parametrize("kind", [(), ("--tub",)])
def test_an_export_never_replaces_a_tub(room, run, refused, kind):
    room[2][:5].save("a.drive")
    run("export", "a.drive", "--tub", "-o", "tub")
    before = Path("tub/manifest.json").read_bytes()
    assert "holds other files" in refused("export", "a.drive", *kind, "-o", "tub", "--force")
    assert Path("tub/manifest.json").read_bytes() == before
