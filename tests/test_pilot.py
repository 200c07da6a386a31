import json
import pickle
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import FIXTURES, damaged
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import alvinn
from alvinn import Arbiter, InputError, Recording, load_pilot
from alvinn.data.source import Source
from alvinn.driving.selection import HAND_BACK, Votes, most_confident
from alvinn.model.confidence import MIN_CONFIDENCE
from alvinn.model.hills import SteeringCode
from alvinn.model.retina import Retina

MODEL = FIXTURES / "v1.npz"
NOISE = np.random.default_rng(0).integers(0, 256, (15, 30, 32, 3), np.uint8)


@pytest.fixture(scope="module")
def unseen():
    return {road: alvinn.record(road, seconds=10, seed=77).frames for road in ("dirt", "two-lane", "snow")}


@given(st.floats(0, 1), st.sampled_from([1, 30, 45]), st.sampled_from(["peak", "mean"]), st.sampled_from([-1, 0.6]))
def test_the_steering_code_round_trips_up_to_full_lock(share, units, decoding, least):
    code, steering = SteeringCode(units, decoding, (least, 1)), least + share * (1 - least)
    assert code.decode(code.encode(np.array([steering])))[0] == pytest.approx(steering, abs=0.005)


def test_at_a_fork_the_higher_hill_wins():
    code = SteeringCode()
    hills = code.encode(np.array([-0.6])) + 0.8 * code.encode(np.array([0.6]))
    assert code.decode(hills)[0] == pytest.approx(-0.6, abs=0.01)


def test_the_retina_hardly_notices_dimmer_light(unseen):
    bright, dim = (Retina()(frames) for frames in (unseen["dirt"], unseen["dirt"] // 2))
    assert np.corrcoef(bright.ravel(), dim.ravel())[0, 1] > 0.97


def test_a_pilot_takes_frames_and_its_own_cameras_images_and_nothing_else(pilots, unseen):
    pilot, frame = replace(pilots["dirt"], source=Source(120, 128)), unseen["dirt"][40]
    large = frame.repeat(4, axis=0).repeat(4, axis=1)
    assert pilot.steer(Image.fromarray(frame)) == pilot.steer(frame)
    assert pilot.steer(large).steering == pytest.approx(pilot.steer(frame).steering, abs=0.05)
    for wrong, cause in ((large[1:], "shape"), (frame / 255, "uint8"), (frame[..., :2], "RGB")):
        with pytest.raises(InputError, match=cause):
            pilot.steer(wrong)


def test_the_arbiter_follows_the_road_type_and_hands_back_an_unknown_one(pilots, unseen):
    arbiter = Arbiter(list(pilots.values()))
    for road, frames in unseen.items():
        settled = [arbiter.steer(frame) for frame in frames][15:]
        assert {decision.hand_back for decision in settled} == {road == "snow"}
        if road != "snow":
            assert {decision.network for decision in settled} == {road}
            assert min(decision.confidence for decision in settled) > 0.8


@pytest.mark.parametrize(
    ("confidence", "in_control", "tenure", "chosen"),
    [
        ((0.85, 0.9), 0, 0, 0),
        ((0.85, 0.95), 0, 0, 1),
        ((0.85, 0.95), 0, 1, 0),
        ((0.3, 0.95), 0, 1, 1),
        ((0.75, 0.1), 0, 0, 0),
        ((0.75, 0.1), HAND_BACK, 0, HAND_BACK),
    ],
)
def test_a_rival_needs_a_lead_and_more_against_a_network_that_has_long_driven(confidence, in_control, tenure, chosen):
    columns = (0, 0), confidence, max(confidence), in_control, (tenure, 0)
    assert most_confident(Votes(*(np.array([each]) for each in columns))).tolist() == [chosen]


def test_a_camera_that_hangs_upside_down_is_not_trusted(pilots, unseen):
    arbiter = Arbiter(list(pilots.values()))
    assert np.mean([arbiter.steer(frame[::-1]).hand_back for frame in unseen["dirt"]]) > 0.9


@pytest.mark.parametrize("fault", ["black", "white", "frozen", "noise"])
def test_a_broken_camera_is_handed_back_within_a_second(pilots, unseen, fault):
    arbiter = Arbiter(list(pilots.values()))
    assert not any(arbiter.steer(frame).hand_back for frame in unseen["dirt"][:30])
    broken = {"black": NOISE * 0, "white": NOISE | 255, "frozen": [unseen["dirt"][29]] * 15, "noise": NOISE}[fault]
    decisions = [arbiter.steer(frame) for frame in broken]
    assert all(decision.hand_back for decision in decisions[8:])
    assert all(abs(decision.steering) <= 1 and 0 <= decision.confidence <= 1 for decision in decisions)


def test_cars_in_a_batch_do_not_affect_each_other(pilots, unseen):
    together, alone = Arbiter(list(pilots.values())), Arbiter(list(pilots.values()))
    for frames in zip(*unseen.values(), strict=True):
        batch, single = together.steer_batch(np.array(frames)), alone.steer(frames[1])
        assert (batch.steering[1], batch.confidence[1]) == pytest.approx(single[:2], abs=1e-3)


def test_resting_rivals_save_work_and_change_the_choice_by_a_frame_at_most(pilots, unseen, monkeypatch):
    looks, glance = [], alvinn.Pilot.read_log_images
    monkeypatch.setattr(
        alvinn.Pilot, "read_log_images", lambda self, log_images: looks.append(1) or glance(self, log_images)
    )
    frames, chosen, work = [*unseen["dirt"][:67], *unseen["two-lane"][:67], *unseen["dirt"][:67]], [], []
    for rule in (most_confident, lambda votes: most_confident(votes)):  # someone's own rule hears from all
        arbiter = Arbiter(list(pilots.values()), rule=rule)
        chosen.append(np.array([arbiter.steer(frame).network for frame in frames]))
        work.append(len(looks) - sum(work))
    assert work[0] < 0.6 * work[1] and work[1] == 2 * len(frames)
    assert (chosen[0] != chosen[1]).sum() <= 2 and len(set(chosen[0])) == 2


def test_a_rule_of_ones_own_decides(pilots, unseen):
    def decide(choice):
        return Arbiter(list(pilots.values()), rule=lambda votes: np.array([choice])).steer(unseen["dirt"][0])

    assert decide(1).network == "two-lane"
    assert decide(HAND_BACK).hand_back
    with pytest.raises(InputError, match="network indices"):
        decide(2)


def test_a_late_car_is_driven_only_when_the_pilot_is_told(pilots):
    pilot = replace(pilots["dirt"], geometry=None)  # with its geometry it would find the delay out; see test_trust.py
    untold, told = (
        alvinn.evaluate(Arbiter([pilot], delay_s=delay_s), "dirt", 2, seed=5, delay_s=0.3) for delay_s in (0, 0.3)
    )
    assert untold.interventions > 5 and (told.interventions, told.handbacks) == (0, 0)


def test_telling_helps_where_the_delay_is_too_long_to_find_out(pilots):
    untold, told = (
        alvinn.evaluate(Arbiter([pilots["dirt"]], delay_s=delay_s), "dirt", 2, seed=5, delay_s=0.4)
        for delay_s in (0, 0.4)
    )
    assert untold.interventions > 5 * max(told.interventions, 1)


def test_a_format_1_model_steers_under_an_arbiter_as_it_does_alone(unseen):
    pilot = load_pilot(MODEL)
    arbiter, frames = Arbiter([pilot]), unseen["two-lane"][:20]
    assert [arbiter.steer(frame).steering for frame in frames] == [pilot.steer(frame).steering for frame in frames]


def test_a_model_round_trips(pilots, unseen):
    pilots["dirt"].save("m.npz")
    loaded = load_pilot("m.npz")
    assert loaded.steer(unseen["dirt"][9]) == pilots["dirt"].steer(unseen["dirt"][9])
    assert loaded.history.notes == pilots["dirt"].history.notes and loaded.geometry == pilots["dirt"].geometry


def test_a_chosen_retina_is_trained_with_and_saved_but_its_code_cannot_be(lessons):
    class Inverted(Retina):
        def inputs(self, log_images):
            return -super().inputs(log_images)

    chosen = Retina(mix=(0, 0, 1), dark=10)
    alvinn.train(lessons["dirt"][:150], epochs=1, retina=chosen).save("m.npz")
    assert load_pilot("m.npz").retina == chosen
    with pytest.raises(InputError, match="subclass"):
        replace(load_pilot("m.npz"), retina=Inverted(dark=10)).save("m.npz")
    with pytest.raises(InputError, match="'edges', from a newer or a changed alvinn"):
        load_pilot(rewritten(original_meta() | {"retina": {"edges": 1}}))


def test_a_model_never_replaces_a_recording(saved, pilots):
    with pytest.raises(InputError, match="not a model"):
        pilots["dirt"].save("dirt.drive")
    assert len(Recording.open("dirt.drive")) == 300


def test_model_format_1_still_steers_the_same():
    frame = Recording.open(FIXTURES / "v1.drive").frames[7]
    readings = load_pilot(MODEL).read(np.array([frame, frame // 3]))
    assert readings.steering == pytest.approx([0.1925, 0.1894], abs=1e-3)
    assert readings.confidence.min() > MIN_CONFIDENCE


@pytest.mark.parametrize(
    ("model", "recording", "steering"),
    [
        ("v1", "v1", [0.0807, 0.0941, 0.0936, 0.0907, 0.0956, 0.1088, 0.1867, 0.1925]),
        ("v1-headless", "v1", [0.0441, 0.0109, 0.033, 0.0428, 0.0496, 0.2297, 0.2933, 0.1259]),
        ("v1-imported", "v1-imported", [0.3025, 0.3024, 0.3015, 0.296, 0.2951, 0.2948, 0.2942, 0.2986]),
    ],
)
def test_each_kind_of_format_1_model_steers_as_it_did_and_can_be_saved_again(model, recording, steering):
    load_pilot(FIXTURES / f"{model}.npz").save("again.npz")
    frames = Recording.open(FIXTURES / f"{recording}.drive").frames
    for path in (FIXTURES / f"{model}.npz", "again.npz"):
        pilot = load_pilot(path)
        assert [pilot.steer(frame).steering for frame in frames] == pytest.approx(steering, abs=2e-4)
        with np.load(FIXTURES / f"{model}.npz") as saved:
            assert all(np.array_equal(getattr(pilot.history, n), saved[n]) for n in ("frames", "labels", "curve"))
            assert json.loads(str(saved["meta"]))["notes"].items() <= vars(pilot.history.notes).items()


def test_an_imported_format_1_model_takes_its_cameras_images():
    decision = load_pilot(FIXTURES / "v1-imported.npz").steer(Image.open(FIXTURES / "v1-imported.png"))
    assert decision.steering == pytest.approx(0.2986, abs=2e-4) and not decision.hand_back


def test_steering_needs_only_numpy_and_pillow():
    script = (
        "import sys, alvinn, numpy;"
        f"alvinn.Arbiter([alvinn.load_pilot({str(MODEL)!r})]).steer(numpy.zeros((30, 32, 3), 'uint8'));"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"scipy", "pygame", "matplotlib", "typer", "rich", "joblib"} & set(loaded)


def rewritten(meta=None, **arrays):
    with np.load(MODEL) as original:
        np.savez("m.npz", **dict(original) | arrays | ({"meta": json.dumps(meta)} if meta else {}))
    return "m.npz"


def original_meta(path=MODEL):
    with np.load(path) as arrays:
        return json.loads(str(arrays["meta"]))


@settings(max_examples=150)
@given(st.one_of(st.integers(-400, 200), st.integers(0, 10**5)), st.integers(0, 8))
def test_a_cut_or_flipped_model_is_refused_or_whole(at, bit):
    Path("m.npz").write_bytes(damaged(MODEL, at, bit))
    try:
        assert load_pilot("m.npz").steer(NOISE[0]) == load_pilot(MODEL).steer(NOISE[0])
    except InputError as error:
        assert "m.npz" in str(error)


junk = st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=4)


@settings(max_examples=400)
@given(st.data(), junk)
def test_wrongly_typed_metadata_is_refused_or_steers_finitely(data, value):
    if not Path("new.npz").exists():
        replace(load_pilot(MODEL), geometry=alvinn.calibrate(Recording.open(FIXTURES / "v1.drive"))).save("new.npz")
    meta = place = original_meta("new.npz")
    while True:
        key = data.draw(st.sampled_from(list(place) if isinstance(place, dict) else range(len(place))))
        if not (isinstance(place[key], dict | list) and place[key] and data.draw(st.integers(0, 3))):
            break
        place = place[key]
    place[key] = value
    try:
        decision = Arbiter([load_pilot(rewritten(meta))]).steer(NOISE[0])
    except InputError as error:
        assert "m.npz" in str(error)
    else:
        assert abs(decision.steering) <= 1 and 0 <= decision.confidence <= 1


def test_bad_weights_a_newer_version_and_a_bomb_are_refused():
    with pytest.raises(InputError, match="not finite"):
        load_pilot(rewritten(weights=load_pilot(MODEL).network.vector * np.nan))
    with pytest.raises(InputError, match="newer alvinn"):
        load_pilot(rewritten(original_meta() | {"version": 4}))
    with zipfile.ZipFile("m.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("weights.npy", bytes(101_000_000))
    with pytest.raises(InputError, match="100 MB"):
        load_pilot("m.npz")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_nothing_in_a_model_is_executed():
    with pytest.raises(InputError, match="pickle"):
        load_pilot(rewritten(weights=np.array([Trap()], object)))
    assert not Path("sprung").exists()
    pickle.loads(pickle.dumps(Trap()))  # the trap does work
    assert Path("sprung").exists()


def test_a_camera_that_refills_one_buffer_is_not_taken_for_frozen(pilots, lessons):
    arbiter, buffer = alvinn.Arbiter([pilots["dirt"]], closed_loop=False), np.zeros((30, 32, 3), np.uint8)
    for frame in lessons["dirt"].frames[:30]:
        buffer[:] = frame
        assert not arbiter.steer(buffer).hand_back
