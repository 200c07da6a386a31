"""A video's frames keep their true times. Each frame of these videos shows its own number."""

from pathlib import Path

import numpy as np
import pytest

from alvinn import InputError, import_recording

av = pytest.importorskip("av")
N = 200
CODECS = {".avi": "mjpeg", ".mjpeg": "mjpeg", ".mpg": "mpeg2video"}


def picture(number):
    pixels = np.random.default_rng(number).integers(60, 100, (60, 64, 3), np.uint8)
    pixels[:20] = (255 * (number >> np.arange(8) & 1)).repeat(8)[:, None]
    return pixels


def number_in(pixels):
    pixels = np.asarray(pixels)
    return int((pixels[len(pixels) // 10, pixels.shape[1] // 16 :: pixels.shape[1] // 8, 1] > 128) @ 2 ** np.arange(8))


def film(name, rate_hz=30, header="time", codec=None, **options):
    """With a log in which frame i steers i / N."""
    (path := Path("v", name)).parent.mkdir()
    codec = codec or CODECS.get(path.suffix, "libx264")
    with av.open(path, "w", options=options) as file:
        stream = file.add_stream(codec, rate_hz, {"g": "25", "qmax": "6"}, width=64, height=60)
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for number in range(N):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture(number))))
        file.mux(stream.encode())
    rows = (f"{i / rate_hz if header == 'time' else i},{i / N}\n" for i in range(N))
    Path("v/run.csv").write_text(f"{header},steering\n" + "".join(rows) + f"{N / rate_hz},1\n" * 3 * (header == "time"))
    return path


def imported(**options):
    return import_recording("v", steering_centre=0, steering_scale=1, **options)


def numbers(recording):
    """Of the frames that are not erased, which must each have their own steering."""
    kept = recording[recording.erased == ""]
    shown = list(map(number_in, kept.frames))
    assert shown == np.rint(kept.steering * N).tolist()
    return shown


@pytest.mark.parametrize("header", ["time", "frame"])
@pytest.mark.parametrize(
    ("name", "least"), [("a.mp4", 190), ("a.avi", 190), ("a.mkv", 150), ("a.ts", 190), ("a.h264", 50)]
)
def test_damage_costs_few_frames_and_mispairs_none(name, least, header):
    data = bytearray((path := film(name, header=header)).read_bytes())
    data[len(data) // 3 : len(data) // 3 + len(data) // 50] = bytes(len(data) // 50)
    path.write_bytes(data)
    recording = imported().recording
    assert least <= len(recording) < N and len(numbers(recording)) >= least - 25


@pytest.mark.parametrize("rate_hz", [15, 30])
def test_a_raw_stream_has_its_own_rate(rate_hz):
    film("a.h264", rate_hz)
    recording = imported().recording
    assert numbers(recording) == list(range(N)) and recording.header.rate_hz == rate_hz


def test_a_raw_stream_that_states_no_rate_is_refused_until_it_is_given_one():
    film("a.mjpeg", 15)
    with pytest.raises(InputError, match=r"does not state its frame rate.*--rate"):
        imported()
    assert numbers(imported(rate_hz=15).recording) == list(range(N))


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.ts", {}), ("a.mpg", {}), ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}), ("a.avi", {"codec": "libx264"})],
)
def test_showing_a_frame_shows_that_frame(name, options):
    film(name, header="frame", **options)
    whole, wanted = imported().whole, [160, 3, 130, 199, 26, 74, 75]
    assert [number_in(whole(index)) for index in wanted] == wanted


@pytest.mark.parametrize(
    ("matrix", "undo"),
    [((-1, 0, 0, 1), np.fliplr), ((0, 1, -1, 0), np.rot90), ((-1, 0, 0, -1), lambda p: p[::-1, ::-1])],
)
def test_the_display_matrix_mirrors_and_turns_the_picture(matrix, undo):
    data = (path := film("a.mp4", header="frame")).read_bytes()
    at, (a, b, c, d) = data.rindex(b"tkhd") + 44, matrix
    path.write_bytes(data[:at] + (65536 * np.array([a, b, 0, c, d])).astype(">i4").tobytes() + data[at + 20 :])
    assert number_in(undo(np.asarray(imported().whole(77)))) == 77


def test_the_footage_is_not_replaced_by_the_film_of_it(saved, run):
    before = (path := film("run.mp4")).read_bytes()
    Path("v/run.csv").write_text("steering\n" + "0.1\n-0.1\n" * (N // 2))
    assert "is an input" in run("watch", "dirt.npz", "--on", "v/run.csv", "--video", path, "--force", status=2).err
    assert path.read_bytes() == before


@pytest.mark.parametrize(("name", "zeroed"), [("a.mjpeg", True), ("a.mjpeg", False), ("a.avi", False)])
def test_jpegs_that_can_only_be_counted_are_read_as_far_as_a_splice(name, zeroed):
    data = bytearray((path := film(name, header="frame")).read_bytes())
    data[len(data) // 3 : len(data) // 3 + len(data) // 23] = bytes(len(data) // 23 * zeroed)
    path.write_bytes(data)
    result = imported()
    assert len(numbers(result.recording)) > 50 and "frames shorter than its log" in " ".join(result.notes)
