import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium.utils.env_checker import check_env

import alvinn
import sim.gym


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


def test_the_donkey_part_stops_the_car_whenever_anything_is_amiss(saved, pilots, lessons):
    part, frames = alvinn.DonkeyPart("dirt.npz", throttle=0.3), lessons["dirt"].frames
    assert part.run(frames[50]) == pytest.approx((pilots["dirt"].steer(frames[50]).steering, 0.3))
    for amiss in (None, "not an image", frames[0, :5], frames[0] * 0):
        assert part.run(amiss)[1] == 0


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
