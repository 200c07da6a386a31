"""Kills, full disks and rivals. The victims are forked, so that a hundred of them start quickly."""

import os
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import spawn
from PIL import Image

from alvinn import InputError, Recording, import_recording, load_pilot
from alvinn.data.export import export_recording
from alvinn.data.files import Output
from alvinn.data.recorder import FileRecorder
from alvinn.data.store import Header, set_erased

resource = pytest.importorskip("resource", reason="these tests need POSIX processes")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
FRAME = np.full((30, 32, 3), 9, np.uint8)


def fork(work):
    """Returns a function that waits for `work` to end, perhaps by killing it, and gives its InputError."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            work()
        except Exception as error:
            os.write(writer, f"{type(error).__name__}: {error}".encode())
        finally:
            os._exit(0)
    os.close(writer)

    def wait(kill=False):
        if kill:
            os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        with os.fdopen(reader) as pipe:
            return pipe.read()

    return wait


def kill_at_random(work, times, seed):
    for delay in np.random.default_rng(seed).uniform(0, 0.08, times):
        wait = fork(lambda: [work(turn) for turn in count()])
        time.sleep(delay)
        assert wait(kill=True) == ""
        yield


def test_25_kills_while_recording_lose_at_most_a_second():
    def record(number):
        recorder = FileRecorder(Path(f"{number}.drive"), Header())
        with Path(f"{number}.count").open("wb", buffering=0) as tally:
            while True:
                recorder.add(FRAME, 0.5, 12, "human", "dirt")
                tally.write(b".")
                time.sleep(1 / 15)

    victims = [fork(lambda number=number: record(number)) for number in range(25)]
    time.sleep(2)
    for number, delay in enumerate(np.random.default_rng(0).uniform(0, 0.1, 25)):
        time.sleep(delay)
        assert victims[number](kill=True) == ""
        recorded = Path(f"{number}.count").stat().st_size
        assert recorded - 15 <= len(Recording.open(f"{number}.drive")) <= recorded + 1


def test_25_kills_while_erasing_leave_all_or_none_erased(saved):
    for _ in kill_at_random(lambda turn: set_erased(Path("dirt.drive"), [(50, 250, "by user" * (turn % 2))]), 25, 1):
        recording = Recording.open("dirt.drive")
        assert len(recording) == 300 and (recording.erased != "").sum() in (0, 200)


def test_25_kills_while_importing_leave_a_whole_recording(lessons):
    export_recording(lessons["dirt"][:30], Path("log"))
    lessons["dirt"][:7].save("a.drive")
    for _ in kill_at_random(lambda turn: import_recording("log").recording.save("a.drive", force=True), 25, 2):
        assert len(Recording.open("a.drive")) in (7, 30)


def test_25_kills_while_saving_leave_a_whole_model(saved, pilots):
    for _ in kill_at_random(lambda turn: replace(pilots["dirt"], name=f"{turn}").save("dirt.npz"), 25, 3):
        assert np.array_equal(load_pilot("dirt.npz").network.vector, pilots["dirt"].network.vector)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_or_a_request_to_end_keeps_the_recording(ending):
    command = "-m alvinn drive --driver expert --headless --seconds 30000 -o a.drive"
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job inherits it ignored
    process = spawn(*command.split(), stdout=subprocess.PIPE, preexec_fn=heed)
    while not Path("a.drive").exists() and process.poll() is None:
        time.sleep(0.05)
    time.sleep(0.2)
    process.send_signal(ending)
    said = process.communicate()[0]
    assert Recording.open("a.drive").seconds < 10_000
    assert process.returncode == 0 and f"({len(Recording.open('a.drive'))} frames)" in said


def test_a_request_to_end_leaves_no_worker_and_no_partial_file():
    command = "-m alvinn evaluate --driver expert --road dirt --km 50000 --jobs 2 --trace t.csv"
    process = spawn(*command.split(), stderr=subprocess.PIPE, start_new_session=True)
    while not any(path.stat().st_size > 1000 for path in Path().glob(".*/*")) and process.poll() is None:
        time.sleep(0.05)
    process.terminate()
    said = process.communicate(timeout=30)[1]  # a worker that lived on would hold the pipe open
    assert process.returncode == 130 and "Traceback" not in said and not list(Path().iterdir())


def test_writers_that_chose_one_name_all_keep_their_work(lessons, pilots):
    models, drives, folders = (
        [Output.numbered(Path(), "a", suffix) for _ in range(8)] for suffix in (".npz", ".drive", "")
    )

    def write(number):
        replace(pilots["dirt"], name=f"{number}").save(models[number])
        lessons["dirt"][: number + 1].save(drives[number])
        export_recording(lessons["dirt"][: number + 1], folders[number])

    assert [wait() for wait in [fork(lambda number=number: write(number)) for number in range(8)]] == [""] * 8
    assert sorted(int(load_pilot(path).name) for path in Path().glob("*.npz")) == list(range(8))
    assert sorted(len(Recording.open(path)) for path in Path().glob("*.drive")) == list(range(1, 9))
    assert sorted(len(list(path.iterdir())) for path in Path().glob("*/images")) == list(range(1, 9))


@pytest.mark.parametrize("links", [True, False])
def test_a_chosen_name_that_is_taken_meanwhile_costs_neither_file(monkeypatch, links):
    if not links:
        monkeypatch.setattr(os, "link", lambda *_: os.close(-1))
    late = Output(Path("m.npz"))
    late.check()
    Output(Path("m.npz")).write(b"first")
    with pytest.raises(InputError, match=r"kept as m-001\.npz"):
        late.write(b"second")
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"m.npz": b"first", "m-001.npz": b"second"}


def test_a_reader_that_never_lets_go_costs_no_frame():
    with FileRecorder(Path("a.drive"), Header()) as recorder:
        recorder.add(FRAME, 0, 12, "human", "dirt")
        reader = sqlite3.connect("a.drive", isolation_level=None)
        assert reader.execute("BEGIN").execute("SELECT count(*) FROM frames").fetchone() == (1,)
        for _ in range(99):
            recorder.add(FRAME, 0, 12, "human", "dirt")
            time.sleep(0.005)
    with closing(reader):
        assert len(Recording.open("a.drive")) == 100
    assert [path.name for path in Path().iterdir()] == ["a.drive"] and len(Recording.open("a.drive")) == 100


def test_on_a_network_share_there_is_no_write_ahead_log_and_a_reader_costs_no_frame(monkeypatch):
    mounts = [
        SimpleNamespace(mountpoint=at, fstype=kind, opts="rw")
        for at, kind in (("/", "ext4"), (str(Path.cwd()), "cifs"))
    ]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    with FileRecorder(Path("a.drive"), Header()) as recorder:
        recorder.add(FRAME, 0, 12, "human", "dirt")
        with closing(sqlite3.connect("a.drive", isolation_level=None)) as reader:
            assert reader.execute("BEGIN").execute("SELECT count(*) FROM frames").fetchone() == (1,)
            for _ in range(99):
                recorder.add(FRAME, 0, 12, "human", "dirt")
                time.sleep(0.005)
            assert not list(Path().glob("*-wal")) + list(Path().glob("*-shm"))
    assert len(Recording.open("a.drive")) == 100


def on_a_full_disk(work):
    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        work()

    return fork(limited)()


def test_a_full_disk_keeps_what_was_there(saved, pilots, lessons):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert on_a_full_disk(lambda: pilots["two-lane"].save("dirt.npz")).startswith("InputError: cannot write dirt.npz")
    assert "free space" in on_a_full_disk(lambda: lessons["dirt"].save("dirt.drive", force=True))
    assert before == {path: path.read_bytes() for path in Path().iterdir()}

    def record():
        with FileRecorder(Path("a.drive"), Header()) as recorder:
            for _ in range(200):
                recorder.add(FRAME, 0, 12, "human", "dirt")
                time.sleep(0.02)

    assert "free space" in on_a_full_disk(record)
    assert len(Recording.open("a.drive")) >= 25


def test_a_read_only_folder_can_be_read_and_says_that_it_cannot_be_written(lessons, pilots):
    def unprivileged(work):
        def inside():
            if os.geteuid() == 0:  # root may write anywhere
                os.setuid(65534)
            work()

        return fork(inside)()

    with tempfile.TemporaryDirectory() as name:  # not pytest's, which only its owner may enter
        folder = Path(name)
        lessons["dirt"][:20].save(old := folder / "old.drive")
        old.chmod(0o444)
        folder.chmod(0o555)
        assert unprivileged(lambda: Recording.open(old)) == ""
        assert "permissions" in unprivileged(lambda: set_erased(old, [(0, 9, "by user")]))
        assert "InputError: cannot write" in unprivileged(lambda: pilots["dirt"].save(folder / "new.npz"))
        assert "InputError: cannot write" in unprivileged(lambda: FileRecorder(folder / "new.drive", Header()))
        folder.chmod(0o755)


def test_a_recording_in_progress_can_be_read_by_another_process_but_not_replaced(refused):
    def record():
        recorder = FileRecorder(Path("a.drive"), Header())
        while True:
            recorder.add(FRAME, 0, 12, "human", "dirt")
            time.sleep(0.02)

    wait = fork(record)
    try:
        while not Path("a.drive").exists() or len(Recording.open("a.drive")) < 5:
            time.sleep(0.05)
        assert "in use" in refused("drive", "--driver", "expert", "--headless", "-o", "a.drive", "--force")
        assert "in use" in refused("review", "a.drive", "--erase", "0:0.2")
    finally:
        assert wait(kill=True) == ""
    assert set(Recording.open("a.drive").driver) == {"human"}


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("import log", "too large"),
        ("import long.csv", "500,000"),
        ("train a.drive --hidden 1000000", "1024"),
        ("evaluate --driver expert --road dirt --km 1e9", "100000"),
        ("drive --driver expert --headless --seconds 1e9", "33333"),
        ("import many.zip", "250,000 files"),
        *((f"evaluate --driver expert --track big.{kind}", "too many points") for kind in ("csv", "json", "gpx")),
    ],
)
def test_past_a_limit_the_refusal_needs_little_memory_or_time(command, limit):
    Path("log").mkdir()
    Path("log/log.csv").write_text("image,steering\nhuge.png,0\n")
    if command == "import log":
        Image.new("1", (12_000, 12_000)).save("log/huge.png")
    Path("long.csv").write_text("image,steering\n" + "a.png,0\n" * 3_000_000 * ("long" in command))
    for kind, point in {"csv": "1,2\n", "json": "[1,2],", "gpx": "<a/>"}.items():
        Path(f"big.{kind}").write_text(point * (19_000_000 // len(point)) * command.endswith(f"big.{kind}"))
    Path("many.zip").write_bytes(b"PK\6\6" + bytes(28) + (2_000_000).to_bytes(8, "little") + bytes(16) + b"PK\6\7")

    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    process = spawn("-m", "alvinn", *command.split(), stderr=subprocess.PIPE, preexec_fn=capped)
    assert limit in process.communicate()[1] and process.returncode == 2
