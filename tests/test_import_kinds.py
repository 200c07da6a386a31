"""One short drive, written down in many ways. Each must give the same pictures, steering and clock."""

import io
import json
import re
import shutil
import tarfile
import tempfile
import zipfile
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

import numpy as np
import pytest
from conftest import av
from PIL import Image

import alvinn
from alvinn import InputError, import_recording
from alvinn.importing.layouts import Layout
from alvinn.training.lesson import make_lesson

N = 60


@pytest.fixture(scope="module")
def drive():
    lesson = alvinn.record("dirt", "novice", 40, seed=4)
    start = max(
        range(0, 500, 10), key=lambda at: min(-lesson.steering[at : at + N].min(), lesson.steering[at : at + N].max())
    )
    return lesson[start : start + N]


def write(drive, header, row, name="img/{i}.png".format, log="log/log.csv", order=range(N)):
    """`row` gives a frame's line from its number and its steering."""
    for i in order:
        (path := Path(log).parent / name(i=i)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(drive.frames[i]).save(path)
    Path(log).write_text("\n".join([header] * bool(header) + [row(i, drive.steering[i]) for i in order]))


def check(imported, drive, rate_hz=None, rows=slice(None)):
    got, wanted = imported.recording[imported.recording.learnable], drive[rows]
    assert len(got) == len(wanted) and np.abs(got.frames - wanted.frames.astype(int)).mean() < 3
    scale = got.steering @ wanted.steering / (wanted.steering @ wanted.steering)
    assert scale > 0.3 and got.steering / scale == pytest.approx(wanted.steering, abs=0.03)
    assert rate_hz is None or got.header.rate_hz == pytest.approx(rate_hz, rel=0.01)


def test_a_new_layout_is_one_entry_and_an_indicator_is_never_the_steering(drive, monkeypatch):
    write(drive, "tick,snap,helm,turn_signal,lean", lambda i, s: f"{50 * i},img/{i}.png,{-40 * s},{i // 9 % 2},{i % 5}")
    with pytest.raises(InputError, match="could be 'helm'"):
        import_recording("log")
    kart = Layout("kart log", header="snap helm", roles="steering=helm,time=tick", sign=-1, full_lock=40)
    monkeypatch.setattr("alvinn.importing.tables.KNOWN", (kart,))
    check(imported := import_recording("log"), drive, 20)
    assert imported.format == "kart log"


def at(i, form):
    return (datetime(2026, 1, 5, 8, 0, 58) + timedelta(milliseconds=50 * i)).strftime(form)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", lambda i, s: f"/home/pi/run/img/{i}.png,{s}"),
        ("", lambda i, s: f"{s:.4f} img/{i}.png"),
        ("", lambda i, s: f"D:\\My run\\{i}.png\t0.{30 + i % 7}\t{s}"),
        ("", lambda i, s: f"{i};{s:.4f};0,4".replace(".", ",")),
        ("Bild;Lenkwinkel", lambda i, s: f"{i}.png;{25 * s:.3f}".replace(".", ",", 2).replace(",png", ".png")),
        ("photo|label", lambda i, s: f"../old/img/{i}.png|{s}"),
        (",frame_no,steer_cmd,pilot_steer,yaw", lambda i, s: f"{i + 9},{i:04d},{s},{-s},{i % 5}"),
        ("wheel angle (deg),left,right", lambda i, s: f"{-30 * s},{50 + i},{50 - i}"),
        ("file,angular.z,linear.x", lambda i, s: f"img/{i}.png,{-2.8 * s},0.2"),
        ("# image steering throttle", lambda i, s: f"img/{i}.png {s} 0.3"),
        ("", lambda i, s: json.dumps({"file": f"{i}.png", "control": {"steer": s}})),
        ("file,angle", lambda i, s: f"img/{i}.png,{0.5 + s / 2}"),
        ("file,servo", lambda i, s: f"img/{i}.png,{90 - 40 * s}"),
        ("file,steering_pwm", lambda i, s: f"img/{i}.png,{1500 + 400 * s:.0f}"),
        ("file,steering", lambda i, s: f"img/{i}.png,{-s}"),
        ("", lambda i, s: json.dumps({"img": f"{i}.png", "steer": s})),
    ],
)
def test_names_separators_and_units(drive, header, row):
    write(drive, header, row, log="log/log.jsonl" if row(0, 0).startswith("{") else "log/log.csv")
    imported = import_recording("log")
    check(imported, drive)
    car = imported.recording.header.geometry.vehicle
    assert car.lock > 0 and abs(car.centre) < 0.1


@pytest.mark.parametrize(
    "clock",
    [
        *(lambda i, unit=unit: 12 * unit + i * unit // 20 for unit in (10**3, 10**6, 10**9)),
        *(lambda i, unit=unit: 1767600000 * unit + i * unit // 20 for unit in (10**3, 10**7, 10**9)),
        lambda i: 639032040000000000 + 500000 * i,
        lambda i: 46027.3 + i / 20 / 86400,
        lambda i: 1767600000 + i // 20 if i < 40 else 1767600002,
        *(
            lambda i, form=form: at(i, form)
            for form in ("%Y-%m-%dT%H:%M:%S.%fZ", "%d/%m/%Y %H:%M:%S.%f", "%Y%m%d%H%M%S%f")
        ),
    ],
)
def test_any_clock(drive, clock):
    write(
        drive,
        "image,steering,ts",
        lambda i, s: f"img/{i}.png,0,{clock(i)}",
        order=range(N - 1, -1, -1) if clock(1) != clock(0) else range(N),
    )
    recording = import_recording("log").recording
    assert recording.header.rate_hz == pytest.approx(20, rel=0.01) and not recording.segment.any()
    assert np.array_equal(recording.frames, drive.frames)


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("throttle", (1503, 1600, 1400)),
        ("esc", (1000, 1500, 1000)),
        ("manual", (0, 1, 0)),
        ("throttle_pwm", (370, 400, 340)),
        ("speed", (1500, 1560, 1450)),
        ("Drive Mode", ("AUTO", "Manual", "cruise")),
        ("driver", ("cnn", "teacher 2", "autopilot")),
        ("autonomous", ("True", "False", "1")),
        ("is_deleted", ("WAHR", "FALSCH", "1.0")),
    ],
)
def test_rows_that_are_not_the_teacher_driving(drive, column, values):
    write(drive, f"image,steering,{column}", lambda i, s: f"img/{i}.png,{s},{values[(i > 4) + (i > 54)]}")
    check(import_recording("log"), drive, rows=slice(5, 55))


@pytest.mark.parametrize("cameras", [("front_left", "front_center", "front_right"), ("cam0", "cam1")])
def test_of_several_cameras_only_the_one_in_the_middle_counts(drive, cameras):
    write(
        drive,
        "path,angle",
        lambda i, s: "\n".join(f"{c}/{i}.png,{s}" for c in cameras),
        f"{cameras[1]}/{{i}}.png".format,
    )
    for other in (cameras[0], *cameras[2:]):
        shutil.copytree(Path("log", cameras[1]), Path("log", other))
    told = "camera=cam1" * (len(cameras) == 2)
    if told:
        with pytest.raises(InputError, match="--columns camera="):
            import_recording("log")
    check(imported := import_recording("log", columns=told), drive)
    assert {Path(shot.file).parent.name for shot in imported.shots} == {cameras[1]}


@pytest.mark.parametrize(
    ("name", "rate_hz"),
    [
        (lambda i, s: f"run1_{i:03d}_{90 + 40 * s:.1f}.png", None),
        (lambda i, s: f"{s:.3f}_{i}.png", None),
        (lambda i, s: f"frame-{i}-throttle0.3-angle{s:.3f}.png", None),
        (lambda i, s: f"{1767600000 + i / 20:.3f}_{s:.3f}.png", 20),
        (lambda i, s: at(i, "%Y-%m-%d_%H-%M-%S.%f") + f"_{s:.3f}.png", 20),
    ],
)
def test_the_steering_in_the_pictures_names(drive, name, rate_hz):
    Path("log").mkdir()
    for i, frame in enumerate(drive.frames):
        Image.fromarray(frame).save(Path("log", name(i, drive.steering[i])))
    check(import_recording("log"), drive, rate_hz)


def test_clicked_points_are_stills_that_steer_for_their_pixel(drive):
    Path("log/.ipynb_checkpoints").mkdir(parents=True)
    for x, folder in ((0, "."), (16, "."), (24, "."), (8, ".ipynb_checkpoints")):
        Image.fromarray(drive.frames[x]).save(f"log/{folder}/{x}_9_{UUID(int=99 - x)}.png")
    recording = import_recording("log").recording
    assert (recording.steering.tolist(), len(recording.stretches())) == ([0.5, 0, -1], 3)


def film(drive, path, rate_hz=20):
    Path(path).parent.mkdir(exist_ok=True)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate_hz, {"crf": "1", "g": "20"}, width=32, height=30, pix_fmt="yuv444p")
        for frame in drive.frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        file.mux(stream.encode())


@pytest.mark.parametrize(
    ("video", "header", "row", "rate_hz"),
    [
        ("a.avi", "frame,steering,millis", lambda i, s: f"{i + 1},{s},{100 * i}", 10),
        ("a.mp4", "frame_index,steering", lambda i, s: f"{i},{s}\n{i},0.9", 20),
        ("a.mkv", "steering", lambda i, s: f"{s}", 20),
        ("a.mov", "time,steering", lambda i, s: "\n".join(f"{1767600000 + i / 20 + k / 60},{s}" for k in range(3)), 20),
        ("a.mp4", "index,time,steering", lambda i, s: f"{2 * i},{i / 20},{s}\n{2 * i + 1},{i / 20 + 0.025},{s}", 20),
        ("a.h264", "t,angle", lambda i, s: f"{i / 10},{s}", 10),
    ],
)
def test_a_video_with_its_log(drive, video, header, row, rate_hz):
    film(drive, f"log/{video}")
    Path("log/keys.csv").write_text("\n".join([header, *(row(i, s) for i, s in enumerate(drive.steering))]))
    for path in ("log", f"log/{video}", "log/keys.csv"):
        check(imported := import_recording(path), drive, rate_hz)
    for index in (45, 3, 27):
        assert np.abs(imported.whole(index) - drive.frames[index].astype(int)).mean() < 2


def test_one_log_for_two_videos(drive):
    for name, rows in (("a", slice(30)), ("b", slice(30, N))):
        film(drive[rows], f"log/{name}.mp4")
    lines = (f"{'ab'[i // 30]}.mp4,{i % 30},{s}" for i, s in enumerate(drive.steering))
    Path("log/log.csv").write_text("\n".join(["video,frame,steering", *lines]))
    check(import_recording("log"), drive)
    check(import_recording("log/b.mp4"), drive, rows=slice(30, N))


@pytest.mark.parametrize("kind", ["sidecars", "lines", "keyed", "columns", "order"])
def test_json_shapes_a_file_for_each_picture_and_rows_in_order(drive, kind):
    names = [f"{1700000000 + i / 20}" for i in range(N)]
    write(drive, "time,ax,angle", lambda i, s: f"{i},0,{-s}", lambda i: f"{names[i]}.png", "log/imu.csv")
    steering, files = drive.steering.tolist(), [f"{name}.png" for name in names]
    texts = {
        "sidecars": {f"{name}.json": json.dumps({"steer": s}) for name, s in zip(names, steering, strict=True)},
        "lines": {f"{name}.txt": f"{s} 0.3" for name, s in zip(names, steering, strict=True)},
        "keyed": {"log.json": json.dumps(dict(zip(files, steering, strict=True)))},
        "columns": {"log.json": json.dumps({"car": "mine", "files": files, "steering": steering})},
        "order": {"imu.csv": "\n".join(map(str, ["steering", *steering]))},
    }
    for name, text in texts[kind].items():
        Path("log", name).write_text(text)
    check(import_recording("log"), drive)


def test_a_log_that_does_not_fit_its_video_is_refused(drive):
    film(drive, "log/a.mp4")
    Path("log/a.csv").write_text("time,steering\n" + "".join(f"{1767600000 + i / 10},0\n" for i in range(90)))
    with pytest.raises(InputError, match=r"lasts 8\.9 s but log/a\.mp4 3\.0 s"):
        import_recording("log")
    Path("log/a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match="not a video"):
        import_recording("log")


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar"])
def test_several_logs_in_an_archive_are_one_recording_and_nothing_is_left_behind(drive, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    for run, rows in ((9, range(25)), (10, range(25, N))):
        write(
            drive,
            "image,steering",
            lambda i, s: f"{i % 25}.png,{s}" if i < 50 else f"{i}.png,{s}",
            lambda i: f"{i % 25 if i < 50 else i}.png",
            f"log/run{run}/log.csv",
            rows,
        )
    Path("log/notes.txt").write_text("Two laps, 3 s each\n")
    check(imported := import_recording(shutil.make_archive("laps", kind, "log")), drive)
    assert (imported.recording.header.name, len(imported.recording.stretches())) == ("laps", 2)
    del imported
    assert not list(Path(tempfile.tempdir).iterdir())


def test_an_archive_writes_nothing_outside_and_is_held_to_its_limit(drive, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    write(drive, "image,steering", lambda i, s: f"img/{i}.png,{s}")
    with tarfile.open("a.tar", "w") as tar:
        tar.add("log")
        link = tarfile.TarInfo("out")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        for name in ("../../x.png", f"{tmp_path}/x.png", "out/x.png"):
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
    check(import_recording("a.tar"), drive)
    assert not Path("x.png").exists()
    with zipfile.ZipFile("b.zip", "w") as packed:
        packed.writestr("log.csv", "")
        packed.filelist[0].file_size = 10**9
    Path("c.tar").write_bytes(Path("a.tar").read_bytes()[:30000])
    for name, cause in (("b.zip", "the limit"), ("c.tar", "cannot be unpacked")):
        with pytest.raises(InputError, match=cause):
            import_recording(name)


def test_sixteen_bits_and_exif_give_the_true_picture(drive):
    write(drive, "image,steering", lambda i, s: f"img/{i}.png,0", order=range(2))
    grey, exif = drive.frames[0, :, :, 1], Image.Exif()
    Image.fromarray(grey.astype(np.uint16) * 257).save("log/img/0.png")
    exif[274] = 6
    Image.fromarray(np.rot90(drive.frames[1])).save("log/img/1.png", exif=exif)
    frames = import_recording("log").recording.frames
    assert np.array_equal(frames[0, :, :, 0], grey) and np.array_equal(frames[1], drive.frames[1])


@pytest.mark.parametrize(
    ("header", "row", "option"),
    [
        ("image,steering", lambda i, s: f"img/{i}.png,{0.6 + s / 3}", "--steering-centre"),
        ("image,steering", lambda i, s: f"img/{i}.png,{1500 + 400 * s}", "--steering-centre"),
        ("image,steering", lambda i, s: f"img/{i}.png,{25 * s}", "--steering-scale"),
        ("image,steer_cmd,steer_raw", lambda i, s: f"img/{i}.png,{s},{-s}", "--columns steering="),
        ("image,x,y", lambda i, s: f"img/{i}.png,{s},{i % 3}", "--columns steering="),
        ("", lambda i, s: f"img/{i}.png,{s},{-s}", "--columns steering="),
        ("", lambda i, s: f"img/{i}.png," + f"{s:.3f}".replace(".", ","), "decimal commas"),
    ],
)
def test_what_the_pictures_cannot_settle_is_refused_with_its_option(drive, header, row, option):
    write(drive, header, row, order=np.random.default_rng(0).permutation(N))
    with pytest.raises(InputError, match=option):
        import_recording("log")


def test_named_columns_travel_with_the_model(lessons, run):
    lesson = lessons["dirt"][:200]
    write(lesson, "x,y,z", lambda i, s: f"img/{i}.png,{i % 3 - 1},{s}", order=range(200))
    run("import", "log", "--columns", "image=1,steering=z", "-o", "a.drive")
    run("train", "a.drive", "-o", "a.npz", "--epochs", 3)
    assert run("score", "a.npz", "--on", "log", "--json").json["frames"] == 200


def test_a_missing_pictures_namesake_is_never_taken(drive):
    write(drive, "image,steering", lambda i, s: f"/pi/img/{i}.png,{s}")
    shutil.copytree("log/img", "log/masks")
    for i in range(20, N):
        Path(f"log/img/{i}.png").unlink()
    assert import_recording("log").skipped == {"missing image": N - 20}
    shutil.copy("log/log.csv", "log/log copy.csv")
    with pytest.raises(InputError, match="same pictures"):
        import_recording("log")


def test_two_logs_of_one_car_teach_in_one_scale(lessons):
    parts = []
    for name, rows, most in (("a", range(200), 20), ("b", range(200, 400), 45)):
        write(
            lessons["dirt"],
            "image,angle",
            lambda i, s, most=most: f"img/{i}.png,{np.clip(50 * s, -most, most)}",
            log=f"{name}/log.csv",
            order=rows,
        )
        parts.append(import_recording(name).recording)
    assert [part.header.imported.steering_scale for part in parts] == [1 / 25, 1 / 50]
    assert make_lesson(parts).recordings[0].steering == pytest.approx(lessons["dirt"].steering[:200].clip(-0.4, 0.4))


def test_archives_keep_accents_colons_and_hard_links(drive):
    write(drive, "image,steering", lambda i, s: f"é/ü 1:{i}.png,{s}", "é/ü 1:{i}.png".format)
    with zipfile.ZipFile("a.zip", "w") as packed:
        for path in filter(Path.is_file, Path("log").rglob("*")):  # as macOS does: UTF-8, but not flagged so
            packed.writestr(re.sub("[éü]", lambda found: f"#{'éü'.index(found[0])}", str(path)), path.read_bytes())
    raw = Path("a.zip").read_bytes()
    Path("a.zip").write_bytes(raw.replace(b"log/#0/#1", "log/é/ü".encode()))
    Path("log/0-copies").mkdir()
    for i in range(10):
        Path(f"log/0-copies/{i}.png").hardlink_to(f"log/é/ü 1:{i}.png")
    for archive in ("a.zip", shutil.make_archive("a", "tar", "log")):
        check(import_recording(archive), drive)


def test_an_airsim_row_may_name_two_pictures(drive):
    header = "TimeStamp\tSteering\tGear\tImageFile"
    write(
        drive,
        header,
        lambda i, s: f"{1767600000000 + 50 * i}\t{s}\t1\tdepth_{i}.png;front_center_{i}.png",
        "images/front_center_{i}.png".format,
    )
    check(import_recording("log"), drive, 20)
    with pytest.raises(InputError, match="60 missing image"):
        import_recording("log", columns="image=5")


@pytest.mark.parametrize(
    ("suffix", "convert"),
    [("png", lambda grey: grey.astype(np.uint16) * 16), ("tif", lambda grey: grey / np.float32(255))],
)
def test_twelve_bit_and_floating_point_pictures_are_refused_by_name(drive, suffix, convert):
    write(drive, "image,steering", lambda i, s: f"img/{i}.{suffix},{s}", f"img/{{i}}.{suffix}".format, order=range(3))
    for i in range(3):
        Image.fromarray(convert(drive.frames[i, :, :, 1])).save(f"log/img/{i}.{suffix}")
    with pytest.raises(InputError, match="12-bit data in 16-bit files, or floating-point"):
        import_recording("log")


@pytest.mark.parametrize("logged", [True, False])
def test_a_clock_in_the_names_that_lost_its_last_zeros_is_still_a_clock(drive, logged):
    stamps = [str(round(1767600000 + i / 20 + 1e-6 * (i % 7 * 5), 6)).replace(".", "") for i in range(N)]
    names = [f"shot_{stamp}{f'_{s:.3f}' * (not logged)}.png" for stamp, s in zip(stamps, drive.steering, strict=True)]
    write(drive, "", lambda i, s: f"{names[i]},{s}", lambda i: names[i])
    if not logged:
        Path("log/log.csv").unlink()
    check(imported := import_recording("log"), drive, 20)
    assert len(set(map(len, stamps))) > 2 and not imported.recording.segment.any()


def test_logs_with_no_header_share_one_reading_and_a_folder_finds_its_log_beside_it(drive):
    for run, rows in enumerate((range(20), range(20, 40), range(40, N))):
        row = lambda i, s, run=run: f"{i},{1 if run == 1 else 0.5 + i % 5 / 10},{s + 0.3 * (-1) ** i}"  # noqa: E731
        write(drive, "", row, f"run_{run}/{{i:04d}}.png".format, f"log/run_{run}.csv", rows)
    imported = import_recording("log")
    assert np.isfinite(imported.recording.throttle).all() and sum("for the throttle" in n for n in imported.notes) == 1
    assert np.array_equal(import_recording("log/run_2").recording.frames, drive.frames[40:])


def test_folders_named_for_directions_are_stills(drive):
    for i, folder in enumerate(["Left", "forward", "right", "stop"] * 5):
        Path("log", folder).mkdir(parents=True, exist_ok=True)
        Image.fromarray(drive.frames[i]).save(f"log/{folder}/shot_{i}.png")
    recording = (imported := import_recording("log")).recording
    steering = {frame.tobytes(): side for frame, side in zip(recording.frames, recording.steering, strict=True)}
    assert [steering.get(frame.tobytes()) for frame in drive.frames[:20]] == [-1, 0, 1, None] * 5
    assert len(recording.stretches()) == 15 and "stop" in " ".join(imported.notes)


def test_steering_by_keys_is_not_taken_for_a_wrong_scale(drive, run):
    write(drive, "image,steering", lambda i, s: f"img/{i}.png,{np.sign(s) * (abs(s) > 0.05)}")
    assert "scale" not in " ".join(run("import", "log", "--json").json["lacks"])


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_turned_camera_is_noticed_and_its_rotation_travels_with_the_model(lessons, run, turn):
    lesson = lessons["two-lane"][:200]
    images = np.rot90(lesson.frames, turn // 90, (1, 2))
    write(
        SimpleNamespace(frames=images, steering=lesson.steering),
        "image,steering",
        "img/{}.png,{}".format,
        order=range(200),
    )
    assert f"--rotate {turn}." in run("import", "log").out
    assert "--rotate" not in run("import", "log", "--rotate", turn, "-o", "a.drive").out
    assert np.array_equal(alvinn.Recording.open("a.drive").frames, lesson.frames)
    run("train", "a.drive", "--epochs", 3, "--channels", 1, "-o", "m.npz")
    pilot = alvinn.load_pilot("m.npz")
    assert pilot.read(images[:9]).steering == pytest.approx(
        pilot.read_roi_frames(pilot.roi.of_frames(lesson.frames[:9])).steering
    )
    by_folder, by_file = (run("score", "m.npz", "--on", on, "--json").json["rmse"] for on in ("log", "a.drive"))
    assert by_folder == by_file
