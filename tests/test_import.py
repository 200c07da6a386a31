import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from alvinn import InputError, Recording, import_recording, load_pilot

STEERING = [0.0, -0.25, 0.5, 1.0, -0.125, 0.75]
CLEAN = "image,steering\n" + "".join(f"{i}.png,{s}\n" for i, s in enumerate(STEERING))


def picture(path, shade=0, size=(64, 48)):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (40 * shade, 90, 20)).save(path)


def shades(imported):
    """Which pictures were kept."""
    return np.rint(imported.recording.frames[:, 0, 0, 0] / 40).tolist()


def stamp(index):
    return f"2020_01_02_03_{4 + index // 4:02d}_05_{index % 4}00"  # 10 Hz, and a second session from the fifth


def udacity(folder="IMG/", separator=",", decimal=".", header=""):
    lines = [header] * bool(header)
    for index, steering in enumerate(STEERING):
        picture(f"log/IMG/center_{stamp(index)}.jpg", index)
        images = [f"{folder}{side}_{stamp(index)}.jpg" for side in ("center", "left", "right")]
        lines.append(separator.join([*images, *(f"{n:g}".replace(".", decimal) for n in (steering, 0.5, 0, 22.5))]))
    Path("log/driving_log.csv").write_text("\n".join(lines), "utf-8")
    return "log"


def plain(text=CLEAN):
    for index in range(len(STEERING)):
        picture(f"log/{index}.png", index)
    Path("log/log.csv").write_text(text, "utf-8", newline="")


def tub(version, **changes):
    records = []
    for index, steering in enumerate(STEERING):
        picture(f"log/{'images/' * (version == 2)}{index}_cam.jpg", index)
        record = {"cam/image_array": f"{index}_cam.jpg", "user/angle": steering, "user/throttle": -0.3}
        record |= {"user/mode": "user", "_index": index, "_timestamp_ms": 50 * index} | changes.get(f"r{index}", {})
        records.append(json.dumps(record))
        if version == 1:
            Path(f"log/record_{index + 7}.json").write_text(records[-1])
    if version == 2:
        Path("log/catalog_0.catalog").write_text("\n".join(records))
        contents = {"paths": ["catalog_0.catalog"], "deleted_indexes": changes.get("deleted", [])}
        Path("log/manifest.json").write_text("[]\n[]\n{}\n{}\n" + json.dumps(contents))
    return "log"


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"header": "center,left,right,steering,throttle,brake,speed", "separator": ", "},
        {"header": "Center,Left,Right,SteeringAngle,Throttle,Brake,Speed", "folder": ""},
        {"folder": "C:\\Users\\x\\Masaüstü\\New folder, 2\\IMG\\"},
        {"folder": "/home/x/IMG/IMG/", "separator": ", ", "decimal": ","},
        {"separator": ";", "decimal": ","},
    ],
)
def test_udacity_logs_as_they_come(shape):
    imported = import_recording(udacity(**shape))
    recording = imported.recording
    assert (recording.steering.tolist(), shades(imported)) == (STEERING, [0, 1, 2, 3, 4, 5])
    assert (recording.header.rate_hz, recording.segment.tolist()) == (10, [0, 0, 0, 0, 1, 1])
    assert recording.speed == pytest.approx(10.06, abs=0.01)


def test_decimal_commas_that_cannot_be_told_from_separators_are_named():
    with pytest.raises(InputError, match="decimal commas"):
        import_recording(udacity(decimal=","))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "My drive, take 2\n\n" + text.replace("\n", "\n,\n\n"),
        lambda text: text.replace(",", ";").replace(".", ",").replace(",png", ".png"),
        lambda text: text.replace("0.25", "０．２５"),
        lambda text: text.replace(",", "\t").replace("steering", " Steering Angle "),
        lambda text: "\n".join('"{1}","{0}"'.format(*line.split(",")) for line in text.split()),
    ],
)
def test_a_csv_as_people_save_it_gives_the_clean_result(resave):
    plain(resave(CLEAN))
    imported = import_recording("log")
    assert (imported.recording.steering.tolist(), shades(imported), imported.skipped) == (STEERING, [*range(6)], {})
    assert "no clock" in imported.notes[0] and import_recording("log", rate_hz=7).recording.header.rate_hz == 7


def test_bad_frames_are_counted_by_cause_and_the_source_is_untouched():
    picture("secret.png")
    plain(CLEAN + "gone.png,0\n../secret.png,0\nlink.png,0\nsmall.png,0\n0.png,\nhalf a li")
    Path("log/link.png").symlink_to(Path("secret.png").resolve())
    picture("log/small.png", size=(8, 8))
    Path("log/1.png").write_bytes(b"")
    Path("log/2.png").write_bytes(Path("log/2.png").read_bytes()[:60])
    before = {path: path.read_bytes() for path in Path("log").iterdir()}
    imported = import_recording("log")
    assert shades(imported) == [0, 3, 4, 5]
    assert imported.skipped == {
        **dict.fromkeys(("empty image", "cut or unreadable image", "missing image", "image of another size"), 1),
        **{"image outside the folder": 2, "no steering value": 1, "broken line": 1},
    }
    assert before == {path: path.read_bytes() for path in Path("log").iterdir()}


def test_a_tub_v2_leaves_out_deleted_autopilot_and_stale_records():
    tub(2, deleted=[1], r3={"user/mode": "local_angle"})
    for name in ("catalog_1.catalog", "._catalog_0.catalog"):
        Path("log", name).write_text(Path("log/catalog_0.catalog").read_text())
    imported = import_recording("log")
    assert (shades(imported), imported.skipped) == ([0, 2, 4, 5], {"deleted": 1, "steered by an autopilot": 1})
    assert imported.recording.learnable.all()  # this car drives forward on negative throttle


def test_an_impossible_clock_gives_way_to_the_usual_rate():
    imported = import_recording(tub(2, **{f"r{i}": {"_timestamp_ms": 3 * i} for i in range(6)}))
    assert imported.recording.header.rate_hz == 20 and "impossible clock" in imported.notes[0]


def test_a_tub_v1_is_read_in_numeric_order_without_its_excluded_records():
    tub(1, r2={"user/angle": None})
    Path("log/exclude.json").write_text("[8]")
    assert shades(import_recording("log")) == [0, 3, 4, 5]


def test_dashcam_degrees_are_scaled_and_its_milliseconds_are_unpadded():
    plain()
    Path("log/data.txt").write_text("".join(f"{i}.png {45 * i},2018-07-01 17:09:44:{11 + 50 * i}\n" for i in range(4)))
    recording = import_recording("log").recording
    assert (recording.steering.tolist(), recording.header.rate_hz) == ([0, 0.5, 1, 1], 20)


def test_steering_in_other_units_needs_a_scale():
    plain("image,angle\n0.png,-25\n1.png,10\n2.png,5\n")
    with pytest.raises(InputError, match="--steering-scale"):
        import_recording("log")
    assert import_recording("log", steering_scale=0.04).recording.steering.tolist() == [-1, 0.4, 0.2]


def test_steering_centred_on_a_half_is_not_taken_for_a_long_right_bend():
    plain("image,steering\n" + "0.png,0.25\n1.png,0.5\n2.png,1\n" * 40)
    with pytest.raises(InputError, match="--steering-centre"):
        import_recording("log")
    assert import_recording("log", steering_centre=0.5, steering_scale=2).recording.steering[:3].tolist() == [
        -0.5,
        0,
        1,
    ]


def test_a_home_made_log_that_runs_backward_in_milliseconds_with_no_speed_sensor():
    plain("image,steering,time,speed\n" + "".join(f"{i}.png,0,{50 * i},0\n" for i in (3, 2, 1, 0)))
    imported = import_recording("log")
    assert (shades(imported), imported.recording.header.rate_hz, len(imported.notes)) == ([0, 1, 2, 3], 20, 3)
    assert imported.recording.learnable.all()


@settings(max_examples=150)
@given(st.sampled_from(["driving_log.csv", "catalog_0.catalog", "manifest.json"]), st.data())
def test_a_garbled_log_is_refused_or_keeps_only_sound_frames(tmp_path_factory, monkeypatch, name, data):
    monkeypatch.chdir(tmp_path_factory.mktemp("garbled"))
    log = Path(udacity() if name.endswith("csv") else tub(2), name)
    text = log.read_bytes()
    at = data.draw(st.integers(0, len(text)))
    junk = data.draw(st.binary(max_size=3) | st.sampled_from([b"NaN", b"e999", b"null", b"[]", b'"', b"\n", b"-"]))
    log.write_bytes(text[:at] + junk + text[at + data.draw(st.sampled_from([0, 1, 5, len(text)])) :])
    try:
        imported = import_recording("log")
    except InputError as error:
        assert "log" in str(error)
    else:
        imported.recording.save("a.drive")
        pairs = zip(shades(imported), Recording.open("a.drive").steering, strict=True)
        assert sum(steering != STEERING[int(shade)] for shade, steering in pairs) <= 1  # only the garbled one


def test_an_export_imports_again_with_the_same_frames(lessons, run):
    recording = replace(lessons["dirt"][:40], road=np.full(40, "=1+1", object))
    recording.save("a.drive")
    run("export", "a.drive", "-o", "out")
    assert "'=1+1" in Path("out/log.csv").read_text()
    assert run("import", "out", "-o", "b.drive", "--json").json["frames"] == 40
    again = Recording.open("b.drive")
    assert np.array_equal(again.frames, recording.frames) and np.array_equal(again.steering, recording.steering)
    assert again.header.rate_hz == 15 and Image.open("b.png").width > 1000


def test_train_and_score_take_a_folder_and_the_model_takes_its_images(lessons, run):
    lesson, rows = lessons["dirt"][:600], ["file,angle"]
    Path("log").mkdir()
    for index, frame in enumerate(lesson.frames):
        Image.fromarray(frame).resize((80, 60)).save(f"log/{index}.jpg")
        rows.append(f"{index}.jpg,{lesson.steering[index]}")
    Path("log/drive.csv").write_text("\n".join(rows))
    run("train", "log", "--first", 0.8, "-o", "m.npz", "--epochs", 50, "--channels", 1)
    score = run("score", "m.npz", "--on", "log", "--last", 0.2, "--json").json
    assert (score["frames"], score["shares"]) == (120, {"log": 1})
    assert score["replay_autonomy"] == 1 and Path(score["plot"]).exists()
    sharpest = int(lesson.steering.argmax())
    assert load_pilot("m.npz").steer(Image.open(f"log/{sharpest}.jpg")).steering > 0.2
