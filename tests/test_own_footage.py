"""From a hobbyist's recording to a better model: seeing it, being told what is wrong, erasing, and going on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pygame
import pytest
from conftest import FIXTURES, av, drives, onnxruntime
from PIL import Image

import alvinn
from alvinn import Recording, load_pilot
from alvinn.cockpit.canvas import NETWORK, WARNING, Canvas
from alvinn.cockpit.playback import Playback
from alvinn.cockpit.player import Footage
from alvinn.data.source import Source
from alvinn.driving.open_loop import play
from alvinn.evaluation.scoring import score
from alvinn.model.roi import RegionOfInterest


@pytest.fixture(scope="module")
def other():
    return alvinn.record("dirt", "expert", 40, seed=7)


@pytest.mark.parametrize(
    ("teacher", "words"),
    [
        (lambda s: s, "about as much"),
        (lambda s: (2.5 * s).clip(-1, 1), "too little"),
        (lambda s: s / 2, "too much"),
        (lambda s: np.roll(s, -8), "late"),
        (lambda s: (s - 0.3).clip(-1, 1), "to the right"),
        (lambda s: -s, "does not follow"),
    ],
)
def test_the_diagnosis_names_the_fault_and_no_other(pilots, other, teacher, words):
    said = score({pilots["dirt"]: replace(other, steering=teacher(other.steering))}).diagnosis.sentences
    assert words in said[0] and not any(line.startswith("The network steers") for line in said[1:])
    assert words != "about as much" or len(said) == 1


def test_it_names_the_bends_that_a_network_fails_in(pilots, other):
    harder = np.where(other.steering < 0, 2.5 * other.steering, other.steering).clip(-1, 1)
    bends = score({pilots["dirt"]: replace(other, steering=harder)}).diagnosis.bends
    assert {name.split()[-1] for name, bend in bends.items() if bend.fails} == {"left"}


def test_review_takes_the_worst_stretch_that_score_found(saved, other, run):
    mistake = (np.arange(600) >= 450) & (np.arange(600) < 480)
    replace(other, steering=np.where(mistake, -np.sign(other.steering[465]), other.steering)).save("a.drive")
    worst = run("score", "dirt.npz", "--on", "a.drive", "--last", 0.6, "--json").json["worst"]
    run("review", "a.drive", "--erase", worst[0])
    erased = Recording.open("a.drive").erased != ""
    assert len(worst) == 5 and erased[mistake].all() and erased.sum() < 50


@pytest.mark.parametrize(("taught", "scored"), [((), ("--held-out",)), (("--first", 0.7), ("--last", 0.3))])
def test_train_and_score_give_the_same_figures_for_the_same_frames(lessons, run, taught, scored):
    Recording.from_arrays(lessons["dirt"].frames[:400], lessons["dirt"].steering[:400]).save("a.drive")
    trained = run("train", "a.drive", "-o", "a.npz", "--epochs", 5, *taught, "--json").json["models"][0]
    result = run("score", "a.npz", "--on", "a.drive", *scored, "--json").json
    for key in ("frames", "rmse", "baseline_rmse", "replay_interventions", "replay_seconds"):
        assert trained[key] == result[key] is not None
    assert run("info", "a.npz", "--json").json["held_out_rmse"] == pytest.approx(result["rmse"])


@pytest.mark.parametrize(
    ("rule", "frames"),
    [("slow", range(30, 50)), ("slow:0.2", range(40, 50)), ("takeover:1", range(65, 80)), ("stop", range(10, 40))],
)
def test_review_erases_by_a_rule(lessons, run, refused, rule, frames):
    speed, driver = (
        np.repeat([12.0, 3, 0, 12], [30, 10, 10, 50]),
        np.repeat(["novice", "network", "human"], [70, 10, 20]),
    )
    replace(lessons["dirt"][:100], speed=speed, driver=driver.astype(object)).save("a.drive")
    run("review", "a.drive", "--erase", rule)
    assert np.flatnonzero(Recording.open("a.drive").erased).tolist() == list(frames)
    assert "slow, takeover" in refused("review", "a.drive", "--erase", "wobbly")


@pytest.mark.parametrize("version", [1, 2])
def test_going_on_with_a_new_road_keeps_the_old_one(saved, lessons, run, refused, version):
    old = "dirt.npz" if version == 2 else FIXTURES / "v1.npz"
    lessons["two-lane"][:450].save("new.drive")
    run("train", "new.drive", "--start-from", old, "-o", "both.npz", *["--epochs", 120] * (version == 2))
    for road in (load_pilot(old).road, "two-lane"):
        report = drives(load_pilot("both.npz"), road, 6, seed=3)
        assert (
            report.interventions == 0 and report.handback_share < {1: 0.02, 2: 0.005}[version]
        )  # 1 has 6 hidden units
    assert "its layers already" in run("train", "new.drive", "--start-from", old, "--hidden", 7, status=2).err


def test_playback_draws_the_networks_path_into_the_bend_and_shows_a_hand_back(pilots, other):
    frames = other.frames.copy()
    frames[-5:] = 0
    recording = replace(other, frames=frames)
    screen = Playback(Footage("a", recording, play({pilots["dirt"]: recording})))

    def columns(index, colour):
        screen.go(index)
        screen.draw(canvas := Canvas(pygame.Surface((1280, 720), 0, 32)))
        view = pygame.surfarray.array3d(canvas.surface)[:896, 100:500].astype(int)
        return np.nonzero(np.abs(view - colour).max(axis=2) < 22)[0] - 453

    assert columns(other.steering.argmin(), NETWORK).min() < -60 < 60 < columns(other.steering.argmax(), NETWORK).max()
    assert columns(100, WARNING).size == 0 < columns(599, WARNING).size


def test_a_log_is_filmed_as_mp4_with_no_display_and_can_be_reviewed_but_not_erased(saved, run, refused):
    run("export", "dirt.drive", "-o", "log")
    pytest.importorskip("av")
    result = run("watch", "dirt.npz", "--on", "log", "--video", "a.mp4", "--at", "18:", "--width", 641, "--json").json
    with av.open("a.mp4") as video:
        rate_hz, pictures = video.streams.video[0].average_rate, [each.to_image() for each in video.decode(video=0)]
    assert (len(pictures), rate_hz, pictures[0].width) == (result["frames"], 15, 640) == (30, 15, 640)
    assert not np.array_equal(pictures[0], pictures[-1])
    assert run("review", "log", "--json").json["frames"] == 300 and "import" in refused(
        "review", "log", "--erase", "1:2"
    )


@pytest.mark.parametrize("roi", [RegionOfInterest(), RegionOfInterest(0.1, 0.9), RegionOfInterest(0.05, 1, lines=True)])
def test_onnx_takes_the_cameras_own_images_and_says_what_it_leaves_out(pilots, lessons, run, roi):
    pilot = replace(pilots["two-lane"], roi=roi, source=Source(150, 200, (0.1, 0.95, 0.02, 1)))
    pilot.save("m.npz")
    pytest.importorskip("onnxruntime")
    result = run("export", "m.npz", "-o", "m.onnx", "--json").json
    images = np.array([Image.fromarray(frame).resize((200, 150)) for frame in lessons["two-lane"].frames[::90]])
    session = onnxruntime.InferenceSession(Path(result["image_file"]))
    assert session.run(["steering"], {"image": images})[0] == pytest.approx(pilot.read(images).steering, abs=0.01)
    assert "frozen camera" in session.get_modelmeta().custom_metadata_map["leaves_out"]
