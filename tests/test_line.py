"""The line that the teacher meant, on the open road."""

from dataclasses import replace

import numpy as np
import pytest

import alvinn
from alvinn.data.recorder import Tape
from alvinn.simulation.record import header_of, record_tick, teaching_world
from alvinn.training.labels.steering import curvature_toward
from alvinn.training.lesson import make_lesson
from alvinn.training.live.learner import LiveLearner
from sim.drivers import Expert, scripted
from sim.loop import LOST_M, Drive
from sim.road import load_road


@pytest.fixture(scope="module")
def wandering():
    """The scripted novice's recording, its true offsets, and what the expert would have steered."""
    world = teaching_world("path", 3)
    tape, drive, truth = Tape(header_of(world)), Drive(world, scripted("novice", world), LOST_M), []
    for _ in range(600):
        truth.append((world.offset[0], Expert().command(world).steering[0]))
        record_tick(drive, [tape], "novice")
    return tape.recording(), *np.array(truth).T


def miss(lookaheads, expert):
    return np.std(curvature_toward(lookaheads[30:550]) * 20 - expert[30:550])


def test_labels_for_the_line_are_nearer_the_experts_steering_than_those_for_the_path(wandering):
    recording, offsets, expert = wandering
    line, path, wheel = (
        make_lesson([recording], settings=alvinn.Settings(labels=k)) for k in ("line", "path", "wheel")
    )
    assert np.corrcoef(line.line.offset, offsets)[0, 1] > 0.95
    assert miss(line.labels["lookahead"], expert) < 0.5 * miss(path.labels["lookahead"], expert)
    assert curvature_toward(wheel.labels["lookahead"]) * 20 == pytest.approx(recording.steering)


def test_live_labels_find_the_line_too(wandering):
    recording, _, expert = wandering
    context, misses = make_lesson([recording]).context, []
    for kind in ("line", "path"):
        learner = LiveLearner(context, settings=alvinn.Settings(labels=kind))
        for row in zip(recording.frames, recording.steering, recording.speed, strict=True):
            learner.labelling.add(*row, "novice", "path")
        misses.append(miss(learner.buffer.labels["lookahead"], expert))
    assert misses[0] < 0.6 * misses[1]


def test_only_a_road_that_is_symmetrical_about_the_line_is_mirrored(lessons):
    assert make_lesson([lessons["dirt"]]).mirrored
    lesson = make_lesson([lessons["two-lane"]])
    assert lesson.by_line and not lesson.mirrored


def test_a_stretch_of_open_ground_keeps_its_path_and_train_says_so(wandering, run):
    recording = wandering[0][np.arange(600)]
    recording.frames[300:] = np.random.default_rng(0).integers(90, 130, (300, 30, 32, 3))
    line = make_lesson([recording]).line
    assert line.aligned[30:280].min() > 0.9 and np.abs(line.offset[340:]).mean() < 0.05
    recording.save("half.drive")
    assert "that could not be aligned" in run("train", "half.drive", "--epochs", 1).out


def test_unknown_labels_are_refused(refused):
    assert "line, path, wheel" in refused("train", "a.drive", "--labels", "centre")


def test_the_texture_of_open_ground_is_not_taken_for_a_road():
    road = load_road("path")
    line = make_lesson([alvinn.record([replace(road, stripes=(), surface=road.ground)], "novice", 40, 3)]).line
    assert line.share == 0 and not line.offset.any() and line.lane is None
