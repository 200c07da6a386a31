import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import gymnasium
import numpy as np
import onnxruntime
import pygame
import pytest
from gymnasium.utils.env_checker import check_env

import alvinn
import sim.gym
from alvinn.pilot.gaze import Gaze
from alvinn.pilot.onnx_export import to_onnx
from alvinn.pilot.retina import Retina


@pytest.mark.parametrize("changes", [None, {"outputs": 1}, {"hidden": (6, 5), "reconstruction": False}])
def test_onnxruntime_gives_the_pilots_answers(pilots, lessons, run, changes):
    pilot = alvinn.train(lessons["dirt"], epochs=2, **changes) if changes else pilots["dirt"]
    pilot.save("m.npz")
    run("export", "m.npz", "-o", "m.onnx")
    frames = alvinn.record("dirt,path", seconds=60, conditions="hard").frames[::10]
    steering, *confidence = onnxruntime.InferenceSession("m.onnx").run(None, {"frame": frames})
    decisions = [pilot.steer(frame) for frame in frames]
    assert steering == pytest.approx([each.steering for each in decisions], abs=1e-3)
    assert len(confidence) == (not changes)
    for values in confidence:
        assert values == pytest.approx([each.confidence for each in decisions], abs=1e-3)


@pytest.mark.parametrize("gaze", [Gaze(), Gaze(0.13, 0.9), Gaze(0.05, 1, lines=True)])
def test_opencv_gives_the_pilots_answers(pilots, lessons, run, gaze):
    (pilot := replace(pilots["dirt"], gaze=gaze, code=replace(pilots["dirt"].code, span=(-0.2, 0.4)))).save("m.npz")
    run("export", "m.npz", "-o", "m.onnx")
    net = cv2.dnn.readNetFromONNX("m.onnx")
    for frame in (lessons["dirt"].frames[200], lessons["two-lane"].frames[200]):
        net.setInput(frame[None].astype(np.float32))
        answers = [float(each.ravel()[0]) for each in net.forward(["steering", "confidence"])]
        assert answers == pytest.approx(pilot.steer(frame)[:2], abs=1e-3)


def test_a_change_to_the_retina_reaches_onnx_by_itself_or_is_refused(pilots, monkeypatch):
    usual, frames = Retina.inputs, pilots["dirt"].history.frames[:5]
    monkeypatch.setattr(Retina, "inputs", lambda self, light: np.tanh(3 * usual(self, light)))
    session = onnxruntime.InferenceSession(to_onnx(pilots["dirt"], False).SerializeToString())
    assert session.run(["steering"], {"frame": frames})[0] == pytest.approx(
        pilots["dirt"].read(frames).steering, abs=1e-3
    )
    monkeypatch.setattr(Retina, "inputs", lambda self, light: np.sin(usual(self, light)))
    with pytest.raises(alvinn.InputError, match="sin cannot be traced"):
        to_onnx(pilots["dirt"], False)


@pytest.mark.filterwarnings("error")
def test_the_environment_passes_gymnasiums_checker():
    check_env(gymnasium.make("Alvinn-v0", render_mode="rgb_array").unwrapped)


def test_in_the_vector_environment_a_lost_car_starts_again_and_the_expert_drives_on():
    cars = gymnasium.make_vec("Alvinn-v0", 3, roads="path")
    assert isinstance(cars, sim.gym.AlvinnVectorEnv)
    frames, info = cars.reset(seed=0)
    ended, rewards = np.zeros(3, int), np.zeros(3)
    for _ in range(100):
        actions = np.array([info["expert_steering"][0], 1, -1], np.float32)[:, None]
        frames, reward, terminated, _, info = cars.step(actions)
        ended, rewards = ended + terminated, rewards + reward
    assert frames in cars.observation_space
    assert ended[0] == 0 and 3 < ended[1:].min() < 20 and rewards[0] > 95


def test_a_reset_mask_starts_only_those_cars_again():
    cars, untouched = (gymnasium.make_vec("Alvinn-v0", 3) for _ in range(2))
    for each in (cars, untouched):
        each.reset(seed=0)
        before = [each.step(np.full((3, 1), 0.5)) for _ in range(6)][-1]
    frames, info = cars.reset(options={"reset_mask": np.array([True, False, False])})
    assert abs(info["offset_m"][0]) < 0.01 < abs(before[4]["offset_m"][0]) and info["_offset_m"].tolist() == [1, 0, 0]
    assert np.array_equal(frames[1:], before[0][1:])
    assert np.array_equal(cars.step(np.zeros((3, 1)))[0][1:], untouched.step(np.zeros((3, 1)))[0][1:])


def test_each_car_has_the_track_of_its_own_seed():
    def bends(env, seed):
        return np.ravel(env.reset(seed=seed)[1]["expert_steering"]).tolist()

    cars, one = gymnasium.make_vec("Alvinn-v0", 3), gymnasium.make("Alvinn-v0")
    assert bends(cars, [7, 8, 9]) == bends(cars, 7) == [bends(one, seed)[0] for seed in (7, 8, 9)]
    assert len(set(bends(cars, 7))) == 3
    with pytest.raises(alvinn.InputError, match="3 values"):
        cars.reset(seed=[1, 2])


@pytest.mark.filterwarnings("ignore:.*HumanRendering")
def test_a_person_can_see_the_environments_window():
    with gymnasium.make("Alvinn-v0", render_mode="human") as env:
        env.reset(seed=0)
        assert pygame.display.get_surface().get_size() == (512, 480)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_a_sim_py_of_ones_own_works_or_gets_one_line():
    for name in ("sim", "mine"):
        Path(f"{name}.py").write_text("class Mine:\n def steer(self, frame): return 0")
    evaluate = ("-m", "alvinn", "evaluate", "--road", "dirt", "--km", "2.1", "--jobs", "2", "--policy")
    assert "interventions" in python(*evaluate, "mine:Mine").stdout
    refusal = python(*evaluate, "sim:Mine")
    assert refusal.returncode == 2 and refusal.stderr.splitlines() == [f"alvinn: --policy sim:Mine: {alvinn.SIM_TAKEN}"]
    assert "rename yours" in python("-c", "import alvinn; alvinn.train").stderr


def test_plain_pygame_gets_one_line():
    script = "import sys; sys.modules['pygame'] = type(sys)('pygame'); from alvinn.cli import main; main()"
    for command in ((), ("drive",)):
        (line,) = python("-c", script, *command).stderr.splitlines()
        assert "--force-reinstall pygame-ce" in line
