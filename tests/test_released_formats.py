"""Files of formats 2 and 3. The expected numbers are the ones that the version which saved them gave."""

import json
import sqlite3
from contextlib import closing
from dataclasses import asdict

import numpy as np
import pytest
from conftest import FIXTURES, drives
from PIL import Image

import alvinn
from alvinn import Recording, load_pilot
from alvinn.net import Network


def holds(whole, part):
    """Whether every value in `part` is also in `whole`. A later format may have more keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("name", ["v2", "v2-imported", "v2-racer"])
def test_a_model_loses_nothing_when_it_is_opened_and_saved_again(name):
    load_pilot(FIXTURES / f"{name}.npz").save("again.npz")
    with np.load(FIXTURES / f"{name}.npz") as old, np.load("again.npz") as new:
        before, after = (json.loads(str(each["meta"])) for each in (old, new))
        sizes, _ = before.pop("sizes"), before.pop("checks")  # the checks were of a confidence that is now shared
        assert before.pop("version") == 2 and holds(after, before)
        for key in ("curve", "frames", "labels", "paces"):
            assert np.array_equal(old[key], new[key], equal_nan=True)
        own = Network(tuple(sizes), old["weights"])
        witness = Network((*sizes[:-1], 30), old["witness"])
    # The witness has become more hidden units, which see a second channel.
    joined, x = load_pilot("again.npz").network, np.random.default_rng(0).uniform(-1, 1, (5, 1920))
    sums, ours, theirs = joined.forward(x)[1], own.forward(x[:, :960])[1], witness.forward(x[:, 960:])[1]
    assert sums == pytest.approx(np.hstack([(ours[:, :30] + theirs) / 2, ours[:, 30:]]), abs=1e-4)


def test_the_simulator_model_steers_nearly_as_it_did_and_drives():
    pilot = load_pilot(FIXTURES / "v2.npz")
    frames = pilot.history.frames
    readings = pilot.read(frames[:: max(len(frames) // 12, 1)][:12])
    before = [-0.427, 0.52, -0.07, 0.996, -0.991, -0.63, 0.125, -0.335, 0.61, -0.726, -0.346, 0.529]
    assert np.abs(readings.steering - before).mean() < 0.04 and np.median(readings.confidence) > 0.9
    report = drives(pilot, "dirt", 2)
    assert (pilot.name, report.interventions, report.handbacks) == ("Zoë", 0, 0)


def test_the_imported_model_sees_thin_lines_in_its_cameras_image_as_it_did():
    pilot = load_pilot(FIXTURES / "v2-imported.npz")
    assert pilot.roi.lines and pilot.imports[0].as_logged(1) == -1
    assert pilot.steer(Image.open(FIXTURES / "v2-imported.jpg"))[:2] == pytest.approx((-0.4872, 0.9884), abs=0.04)


def test_the_racer_asks_for_the_same_speed_and_laps_in_the_same_time():
    pilot = load_pilot(FIXTURES / "v2-racer.npz")
    speeds = [pilot.steer(frame).speed for frame in Recording.open(FIXTURES / "v2.drive").frames[:4]]
    assert speeds == pytest.approx([26.9274, 26.8558, 26.7587, 27.079], abs=2e-3)
    report = alvinn.evaluate(pilot, laps=1)
    assert report.clean_laps == 1 and report.lap_seconds == pytest.approx(65.36, abs=0.3)


@pytest.mark.parametrize(("name", "pictures"), [("v2", 0), ("v2-imported", 8)])
def test_a_recording_opens_with_every_row_and_its_header(name, pictures):
    recording = Recording.open(path := FIXTURES / f"{name}.drive")
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        [(header,)] = database.execute("SELECT json FROM header")
        assert holds(asdict(recording.header), json.loads(header))
        for column in ("steering", "speed", "throttle", "time", "driver", "road", "segment", "erased"):
            stored = [
                np.nan if value is None else value for (value,) in database.execute(f"SELECT {column} FROM frames")
            ]
            np.testing.assert_array_equal(getattr(recording, column), stored)
        assert recording.frames.tobytes() == b"".join(row[0] for row in database.execute("SELECT picture FROM frames"))
        jpegs = [jpeg for (jpeg,) in database.execute("SELECT jpeg FROM details")]
    assert len(recording) == 8 and list(recording.details or ()) == jpegs and len(jpegs) == pictures


def test_format_3_keeps_a_lens_and_an_unrolled_road():
    recording, pilot = Recording.open(FIXTURES / "v3.drive"), load_pilot(FIXTURES / "v3.npz")
    assert recording.header.camera.fisheye == 0.78 and recording.header.geometry.lens and len(recording.details) == 3
    assert pilot.roi.lens == pilot.geometry.lens and pilot.history.road.shape == (20, 121, 3)
    decision = pilot.steer(recording.image(0))
    assert decision.steering == pytest.approx(0.1324, abs=2e-3) and not decision.hand_back
