import numpy as np
import pygame
import pytest

import alvinn

gymnasium = pytest.importorskip("gymnasium")
check_env = pytest.importorskip("gymnasium.utils.env_checker").check_env
AlvinnVectorEnv = pytest.importorskip("sim.gym").AlvinnVectorEnv


@pytest.mark.filterwarnings("error")
def test_the_environment_passes_gymnasiums_checker():
    check_env(gymnasium.make("Alvinn-v0", render_mode="rgb_array").unwrapped)


def test_in_the_vector_environment_a_lost_car_starts_again_and_the_expert_drives_on():
    cars = gymnasium.make_vec("Alvinn-v0", 3, roads="path")
    assert isinstance(cars, AlvinnVectorEnv)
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
