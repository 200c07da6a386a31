"""Every command reads a recording in the same way."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import alvinn
from alvinn import Arbiter, Recording, load_pilot
from alvinn.cockpit.garage import Garage
from alvinn.data.geometry import Ground
from alvinn.data.source import Source
from sim.camera import Camera
from sim.road import load_road


def write_log(folder, images, **columns):
    Path(folder).mkdir()
    for index, image in enumerate(images):
        Image.fromarray(image).save(f"{folder}/{index}.png")
    rows = [",".join([f"{i}.png", *map(str, row)]) for i, row in enumerate(zip(*columns.values(), strict=True))]
    Path(folder, "log.csv").write_text("\n".join([",".join(["image", *columns]), *rows]))


def test_the_import_options_travel_with_the_model(lessons, run, refused):
    lesson = lessons["dirt"][:300]
    write_log("log", lesson.frames, steering=90 - 30 * lesson.steering)
    run("import", "log", "--steering-scale", -1 / 30, "--steering-centre", 90, "--rate", 14, "-o", "a.drive")
    run("train", "a.drive", "-o", "a.npz", "--epochs", 5)
    by_folder, by_file = (run("score", "a.npz", "--on", on, "--json").json for on in ("log", "a.drive"))
    assert by_folder | {"plot": ""} == by_file | {"plot": ""}
    assert "--steering-centre 90 --rate 14" in run("info", "a.npz").out
    pilot = load_pilot("a.npz")
    replace(pilot, imports=(replace(pilot.imports[0], steering_centre=80),)).save("b.npz")
    assert "different steering scales" in refused("score", "a.npz", "b.npz", "--on", "log")


def test_standing_frames_count_nowhere(saved, lessons, run):
    lesson, standing = lessons["dirt"][:300], np.arange(300) >= 200
    replace(lesson, speed=12.0 * ~standing, steering=np.where(standing, 0.99, lesson.steering)).save("long.drive")
    lesson[:200].save("short.drive")

    def figures(name):
        score, info = run("score", "dirt.npz", "--on", name, "--json").json, run("info", name, "--json").json
        said = run("review", name, "--model", "dirt.npz", "--headless").out.splitlines()[0]
        return score["frames"], score["rmse"], info["steering_mean"], info["steering_max"], said

    assert figures("long.drive") == figures("short.drive")


def test_a_part_of_a_recording_keeps_the_whole_ones_idea_of_forward(lessons):
    recording = replace(lessons["dirt"][:10], speed=np.full(10, np.nan), throttle=np.repeat([0.3, -0.2, 0], [6, 2, 2]))
    assert not recording[6:].learnable.any() and not recording[6:][2:].learnable.any()


def test_under_one_arbiter_each_model_gets_its_own_crop(pilots, lessons, run, refused):
    lesson = lessons["dirt"][:60]
    write_log("log", np.concatenate([lesson.frames, lesson.frames * 0], axis=1), steering=lesson.steering)
    for name, crop in (("top", (0, 0.5)), ("bottom", (0.5, 1))):
        replace(pilots["dirt"], name=name, source=Source(60, 32, crop)).save(f"{name}.npz")
    run("import", "log", "--crop", "0,0.5", "-o", "top.drive")
    alone = run("score", "top.npz", "--on", "log", "--json").json["rmse"]
    for models in (("top.npz", "bottom.npz"), ("bottom.npz", "top.npz")):
        for on in ("log", "top.drive"):
            assert run("score", *models, "--on", on, "--json").json["rmse"] == pytest.approx(alone)
    assert "'bottom' takes" in refused("score", "bottom.npz", "--on", "top.drive")
    assert "'bottom' takes" in refused("review", "top.drive", "--model", "bottom.npz", "--headless")


def test_two_roads_with_one_name_stay_two(run, home):
    for folder, road in (("a", "dirt"), ("b", "highway")):
        Path(folder).mkdir()
        Path(folder, "mine.toml").write_text(load_road(road).toml)
        alvinn.record(f"{folder}/mine.toml", seconds=20).save(f"{folder}.drive")
    trained = run("train", "a.drive", "b.drive", "--epochs", 30, "--channels", 1, "--json").json["models"]
    models = [load_pilot(each["file"]) for each in trained]
    assert [(pilot.name, round(pilot.history.notes.seconds)) for pilot in models] == [("mine", 19), ("mine-2", 19)]
    replace(models[1], name="mine", road="mine").save(home / "models" / "mine-2-001.npz")  # as if trained alone
    result = run("evaluate", *home.glob("models/*.npz"), "--km", 1, "--trace", "t.csv", "--json").json
    assert result["right_network_share"] > 0.98 and ",mine-2," in Path("t.csv").read_text()
    assert len(Garage.at_home().pilots()) == 2


def test_a_stepped_slice_is_the_same_drive_at_a_lower_rate(lessons):
    third = lessons["dirt"][:300][::3]
    assert (third.seconds, third.header.rate_hz, len(third.stretches())) == (20, 5, 1)
    erased = replace(lessons["dirt"][:30], erased=np.array([""] * 10 + ["by user"] + [""] * 19, object))
    assert erased[::3].stretches() == [slice(0, 4), slice(4, 10)]


def test_a_list_of_frames_is_a_batch(pilots, lessons):
    frames = lessons["dirt"].frames[:4]
    listed, stacked = (Arbiter([pilots["dirt"]]).steer_batch(each).steering for each in (list(frames), frames))
    assert np.array_equal(listed, stacked) and np.array_equal(pilots["dirt"].read(list(frames)).steering, stacked)


@pytest.mark.parametrize("road", ["dirt", "two-lane"])
def test_a_camera_may_be_given_at_its_images_size(lessons, road):
    lesson = lessons[road]
    large = lesson.frames.repeat(4, axis=1).repeat(4, axis=2)
    pilot = alvinn.train(Recording.from_arrays(large, lesson.steering, camera=Camera(120, 128), speed=12))
    assert pilot.geometry.ground.horizon == pytest.approx(Ground.seen_by(Camera()).horizon)
    policy = SimpleNamespace(steer=lambda frame: pilot.steer(frame.repeat(4, axis=0).repeat(4, axis=1)).steering)
    assert alvinn.evaluate(policy, road, 1, kicks=True).interventions == 0


def test_a_mirrored_camera_is_judged_in_the_sign_that_the_servo_would_get(lessons, run):
    lesson = lessons["dirt"][:450]
    for name, frames in (("log", lesson.frames), ("mirrored", lesson.frames[:, :, ::-1])):
        write_log(name, frames, steering=lesson.steering)
    run("train", "log", "-o", "m.npz", "--epochs", 30, "--channels", 1)
    assert "The network should drive" in run("score", "m.npz", "--on", "log").out
    run("import", "mirrored", "-o", "mirrored.drive")
    for on in ("mirrored", "mirrored.drive"):
        result = run("score", "m.npz", "--on", on, "--json")
        assert (
            "The network will not drive" in result.err
            and result.json["correlation"] < -0.5
            and result.json["replay_autonomy"] < 0.5
        )
        assert "mirrored" in run("train", on, "--start-from", "m.npz", status=2).err
