from dataclasses import replace

import numpy as np
import pytest
from conftest import drives

from alvinn import Arbiter
from alvinn.cockpit.garage import Garage, Preferences, Saved
from alvinn.cockpit.session import Session
from alvinn.data.recorder import Tape
from alvinn.simulation.record import header_of, record_scripted, teaching_world
from alvinn.training.context import Context
from alvinn.training.labels.steering import as_labels
from alvinn.training.lesson import make_lesson
from alvinn.training.live.buffer import CAPACITY, Buffer
from alvinn.training.live.learner import WORK_PER_FRAME, LiveLearner, learn_live
from sim.scene import Scene
from sim.track import straight_track
from sim.world import World


def replay(learner, recording, driver="human", off_road=False, work=0):
    for frame, steering, road in zip(recording.frames, recording.steering, recording.road, strict=True):
        learner.labelling.add(frame, steering, 12, driver, road, off_road)
        for _ in range(work):
            learner.work()


def test_the_buffer_is_bounded_and_keeps_its_bends_through_a_long_straight():
    buffer, frame = Buffer(np.random.default_rng(0)), np.zeros((30, 32, 3), np.uint8)
    for time, steering in enumerate([*np.linspace(-0.8, 0.8, 600), *np.zeros(3 * CAPACITY)]):
        buffer.add(frame, as_labels(steering), np.array(steering), time)
    assert len(buffer) == CAPACITY
    assert (np.abs(buffer.labels["lookahead"]) > 0.1).sum() == (np.abs(np.linspace(-0.8, 0.8, 600)) > 0.1).sum()


def test_a_lesson_that_ends_with_a_minute_of_straight_road_still_drives(lessons):
    world = World(Scene("dirt", track=straight_track()))
    record_scripted(world, "novice", 900, tape := Tape(header_of(world)))
    report = drives(learn_live(make_lesson([lessons["dirt"][:450], tape.recording()])), "dirt", 4, seed=5)
    assert report.interventions == 0 and report.handback_share < 0.005


def test_only_the_persons_frames_on_its_own_road_become_labels(lessons):
    learner = LiveLearner(Context.simulated(lessons["dirt"].header, "dirt"))
    replay(learner, lessons["dirt"][:60], driver="network")
    replay(learner, lessons["two-lane"][:60])
    assert learner.labelling.paused
    replay(learner, lessons["dirt"][:20])  # the last second of these leads off the road
    replay(learner, lessons["dirt"][20:80], off_road=True)
    assert len(learner.buffer) == 0
    replay(learner, lessons["dirt"][:60])
    assert 30 < len(learner.buffer) < 60


def test_erasing_takes_back_what_was_learned(lessons):
    learner = LiveLearner(Context.simulated(lessons["dirt"].header, "dirt"))
    replay(learner, lessons["dirt"][:120], work=1)
    weights, frames = learner.network.vector.copy(), len(learner.buffer)
    replay(learner, replace(lessons["dirt"][120:195], steering=np.ones(75)), work=1)
    assert not np.allclose(learner.network.vector, weights, atol=0.01)
    learner.labelling.erase_last(5)
    assert learner.network.vector == pytest.approx(weights, abs=0.01)
    assert len(learner.buffer) <= frames + 15


def test_a_few_takeovers_teach_a_road_that_it_failed_on(pilots, tmp_path):
    pilot, weights = pilots["dirt"], pilots["dirt"].network.vector.copy()
    before = drives(Arbiter([pilot], hand_backs=False), "snow", 1)
    assert before.mean_offset_m > 0.5 and drives(pilot, "snow", 1).handback_share > 0.9
    garage = Garage(Preferences(), [Saved("dirt", pilot)])
    session = Session(teaching_world("snow", 3), tmp_path / "a.drive", garage, teacher="novice")
    session.hand_over()
    takeovers = held_until = 0
    for tick in range(120 * 15):
        if tick >= held_until and (session.decision.hand_back[0] or abs(session.world.offset[0]) > 0.7):
            takeovers, held_until = takeovers + 1, tick + 6 * 15
        session.touched = tick < held_until
        session.tick()
        for _ in range(WORK_PER_FRAME):
            session.work()
    session.close()
    report = drives(Arbiter(garage.pilots()), "snow", 4, seed=5)
    assert takeovers <= 5
    assert report.interventions == 0 and report.handback_share < 0.005 and report.mean_offset_m < 0.4
    assert np.array_equal(pilot.network.vector, weights)
