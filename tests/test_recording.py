import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import FIXTURES, ROOT, damaged
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from alvinn import InputError, Recording
from alvinn.data.columns import COLUMNS
from alvinn.data.recorder import FileRecorder, Tape
from alvinn.data.store import Header, set_erased
from alvinn.data.summary import shortcomings

FRAME = np.zeros((30, 32, 3), np.uint8)


def noise(count=12):
    rng = np.random.default_rng(count)
    return Recording.from_arrays(rng.integers(0, 256, (count, 30, 32, 3), np.uint8), rng.uniform(-1, 1, count))


def assert_same(one, other):
    assert one.header == other.header
    for name in (*COLUMNS, "details"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))


numbers = st.floats(allow_infinity=False)


@given(st.lists(st.tuples(st.floats(-1, 1), numbers, st.text(), st.integers(0, 2**40)), min_size=1, max_size=6))
def test_saving_and_opening_round_trips(rows):
    steering, speed, road, segment = zip(*rows, strict=True)
    columns = {"steering": np.array(steering), "speed": np.array(speed), "road": np.array(road, object)}
    recording = replace(noise(len(rows)), segment=np.array(segment), **columns)
    recording.save("a b#?%é.drive", force=True)
    assert_same(Recording.open("a b#?%é.drive"), recording)


def test_a_larger_cameras_details_are_kept_sliced_and_checked():
    images = np.random.default_rng(0).integers(0, 256, (5, 6, 8, 3), np.uint8).repeat(50, axis=1).repeat(50, axis=2)
    recording = Recording.from_arrays(images, np.zeros(5), crop=(0.5, 1, 0, 1))
    recording[2:].save("a.drive")
    assert_same(opened := Recording.open("a.drive"), recording[2:])
    assert np.abs(np.array(opened.image(0), int) - Image.fromarray(images[2, 150:]).resize((160, 120))).mean() < 4
    with closing(sqlite3.connect("a.drive", isolation_level=None)) as database:
        database.execute("UPDATE details SET jpeg = x'00' WHERE id = 2")
    with pytest.raises(InputError, match="frame 1's detail has changed"):
        Recording.open("a.drive")


def test_with_no_speed_a_picture_that_stands_still_is_not_learned_from(lessons):
    rows = np.r_[:100, [100] * 50, 100:200]
    noisy = lessons["dirt"].frames[rows] + np.random.default_rng(0).normal(0, 2, (250, 30, 32, 3))
    learnable = Recording.from_arrays(noisy.clip(0, 255).astype(np.uint8), np.zeros(250)).learnable
    assert learnable[:98].all() and not learnable[105:145].any() and learnable[152:].all()


def test_format_1_still_opens():
    recording = Recording.open(FIXTURES / "v1.drive")
    assert (len(recording), recording.header.seed, recording.roads) == (8, 11, ["snow"])
    assert recording.erased.tolist() == [""] * 6 + ["by user"] * 2
    assert (recording.header.camera.height_m, recording.header.vehicle.lock) == (2, 1 / 20)
    assert int(recording.frames.sum()) == 4826751
    assert recording.steering[-1] == pytest.approx(-0.19333333)


def test_an_imported_format_1_recording_still_opens():
    recording = Recording.open(FIXTURES / "v1-imported.drive")
    assert (len(recording), int(recording.frames.sum()), recording.steering[-1]) == (8, 2281286, 0.33129)
    assert (recording.header.source.crop, recording.header.rate_hz) == ((0.35, 1, 0, 1), 15)
    assert recording.learnable.all() and (recording.throttle == 0.3).all()


def test_the_sample_says_that_a_script_drove_it():
    assert set(Recording.open(ROOT / "recordings" / "sample.drive").driver) == {"novice"}


@settings(max_examples=300)
@given(st.one_of(st.integers(0, 120), st.integers(16000, 16400), st.integers(0, 98000)), st.integers(0, 8))
def test_a_cut_or_flipped_file_is_refused_or_whole(at, bit):
    if not (good := Path("good.drive")).exists():
        noise().save(good)
    Path("bad.drive").write_bytes(damaged(good, at, bit))
    try:
        opened = Recording.open("bad.drive")
    except InputError as error:
        assert "bad.drive" in str(error)
    else:
        assert_same(opened, noise())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("PRAGMA user_version = 4", "newer alvinn"),
        ("PRAGMA application_id = 7", "not an alvinn recording"),
        ("UPDATE frames SET steering = 'left' WHERE id = 3", "wrong type"),
        ("UPDATE frames SET picture = x'00' WHERE id = 3", "frame 2 has changed"),
        ("DELETE FROM frames WHERE id = 3", "damaged"),
        ("UPDATE frames SET id = 1e12 WHERE id = 3", "500,000 frames"),
        ("CREATE TRIGGER t AFTER UPDATE ON frames BEGIN DELETE FROM frames; END", "unexpected tables"),
    ],
)
def test_a_changed_database_is_refused(change, cause):
    noise().save("a.drive")
    with closing(sqlite3.connect("a.drive", isolation_level=None)) as database:
        database.execute(change)
    with pytest.raises(InputError, match=cause):
        Recording.open("a.drive")


def test_erasing_is_reversible_and_ends_a_stretch():
    noise().save(path := Path("a.drive"))
    assert set_erased(path, [(3, 5, "by user")]) == 2
    assert Recording.open(path).stretches() == [slice(0, 3), slice(5, 12)]
    assert set_erased(path, [(0, 12, "")]) == 2
    assert_same(Recording.open(path), noise())


def test_leaving_the_road_erases_the_second_before_and_drivers_end_segments():
    with FileRecorder(Path("a.drive"), Header()) as file:
        tape = Tape(Header())
        for index in range(60):
            for recorder in (file, tape):
                recorder.add(FRAME, 0, 12, "network" if 50 <= index < 55 else "human", "dirt", 30 <= index < 35)
    assert_same(Recording.open("a.drive"), tape.recording())
    assert tape.recording().stretches() == [slice(0, 15), slice(35, 50), slice(55, 60)]


@pytest.mark.parametrize("forward", [1, -1])
def test_standing_and_reversing_are_not_learned_from(forward):
    recording = replace(noise(6), throttle=forward * np.array([0.3, 0.2, 0, -0.2, 0.4, 0.3]))
    assert recording.learnable.tolist() == [True, True, False, False, True, True]
    assert replace(noise(2), speed=np.array([0.0, 3.0])).learnable.tolist() == [False, True]


def test_images_of_any_one_size_are_cropped_and_shrunk():
    image = np.zeros((90, 200, 3), np.uint8)
    image[40:] = (200, 100, 50)
    recording = Recording.from_arrays([image, Image.fromarray(image)], [0, 0.5], crop=(0.5, 1, 0, 1))
    assert (recording.frames == (200, 100, 50)).all()


@pytest.mark.parametrize(
    ("images", "steering", "cause"),
    [
        ([FRAME / 255], [0], "uint8"),
        ([FRAME[..., :2]], [0], "RGB"),
        ([FRAME, FRAME[1:]], [0, 0], "shape"),
        ([FRAME], [0, 0], "1 values of steering"),
        ([FRAME], [25], "from -1 to 1"),
        ([FRAME], [np.nan], "from -1 to 1"),
        ([], [], "at least one"),
    ],
)
def test_bad_arrays_are_refused(images, steering, cause):
    with pytest.raises(InputError, match=cause):
        Recording.from_arrays(images, steering)


def test_what_a_recording_lacks(lessons):
    assert shortcomings(lessons["dirt"]) == []
    lacks = " ".join(shortcomings(replace(noise(10), steering=np.array([0] * 7 + [0.5] * 3))))
    assert all(words in lacks for words in ("Mostly zeros", "Too few left bends", "Only 1 s"))
    assert "right bends" not in lacks
