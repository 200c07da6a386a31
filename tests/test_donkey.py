from dataclasses import replace

import numpy as np
import pytest
from conftest import FIXTURES

import alvinn
from alvinn import DonkeyPart, InputError
from alvinn.data.source import ImportOptions, Source


def test_the_part_stops_the_car_whenever_anything_is_amiss(saved, pilots, lessons):
    part, frames = DonkeyPart("dirt.npz", throttle=0.3), lessons["dirt"].frames
    assert part.run(frames[50]) == pytest.approx((pilots["dirt"].steer(frames[50]).steering, 0.3))
    for amiss in (None, "not an image", frames[0, :5], frames[0] * 0):
        assert part.run(amiss)[1] == 0


def test_a_model_that_cannot_tell_when_it_is_lost_gets_no_car():
    with pytest.raises(InputError, match="cannot tell when it is lost"):
        DonkeyPart(FIXTURES / "v1-headless.npz", throttle=0.2)


@pytest.mark.parametrize("mode", ["local", "local_angle"])
def test_the_brake_stops_the_car_on_a_hand_back_whoever_gives_the_throttle(saved, lessons, mode):
    part = DonkeyPart("dirt.npz", throttle=0.3)

    def throttle(road):
        return [(part.run(frame), part.brake.run(mode, 0.8))[1] for frame in lessons[road].frames[:30]]

    assert part.brake.run(mode, 0.8) == 0  # no image yet
    assert set(throttle("dirt")) == {0.8} and set(throttle("two-lane")[10:]) == {0}
    assert part.brake.run("user", -0.5) == -0.5


def test_a_grey_camera_drives(lessons):
    grey = lessons["two-lane"].frames[:450, :, :, 0]
    alvinn.train(alvinn.Recording.from_arrays(grey, lessons["two-lane"].steering[:450]), epochs=20).save("m.npz")
    part = DonkeyPart("m.npz", throttle=0.2)
    assert part.run(grey[90])[1] == part.run(grey[91, :, :, None])[1] == 0.2


def test_each_model_gets_its_own_crop(pilots, lessons):
    for road, crop in (("dirt", (0, 0.5)), ("two-lane", (0.5, 1))):
        replace(pilots[road], source=Source(60, 32, crop)).save(f"{road}.npz")
    for road, half in (("dirt", slice(30)), ("two-lane", slice(30, 60))):
        image, frame = np.zeros((60, 32, 3), np.uint8), lessons[road].frames[200]
        image[half] = frame
        answer = DonkeyPart("dirt.npz", "two-lane.npz", throttle=0.2).run(image)
        assert answer == pytest.approx((pilots[road].steer(frame).steering, 0.2), abs=1e-3)


def test_a_tubs_steering_goes_back_to_the_car_in_the_tubs_units(pilots, lessons):
    frame = lessons["dirt"].frames[200]
    replace(pilots["dirt"], imports=(ImportOptions("Donkey Car tub v2", -2, 0.1),)).save("m.npz")
    angle, _ = DonkeyPart("m.npz", throttle=0.2).run(frame)
    assert (angle - 0.1) * -2 == pytest.approx(pilots["dirt"].steer(frame).steering)


def test_the_cap_holds_after_donkeys_multiplier_but_leaves_a_launch_and_a_stop_sign_alone(pilots, lessons):
    history = pilots["dirt"].history.noting(throttle=0.5, road_toml=None)
    part = DonkeyPart(replace(pilots["dirt"], history=history), max_throttle=0.3)
    _, own = part.run(lessons["dirt"].frames[50])
    assert own == part.brake.run("local", 1.5 * own, own) == part.brake.run("local", 1.5 * own) == 0.3
    assert [part.brake.run("local", other, other) for other in (0.9, 0, -0.5)] == [0.9, 0, -0.5]
    assert part.brake.run("local_angle", 0.8, own) == 0.8
