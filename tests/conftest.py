import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the tests themselves run in parallel

import pytest
from hypothesis import HealthCheck, settings

import alvinn
from alvinn import cli
from alvinn.evaluation.closed_loop import Course
from sim.road import load_roads

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test works in a folder of its own."""
    monkeypatch.setenv("ALVINN_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("ALVINN_COMMAND", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def lessons():
    return {road: alvinn.record(road, "novice", 60, seed=1) for road in ("dirt", "two-lane")}


@pytest.fixture(scope="session")
def pilots(lessons):
    """With default settings."""
    return {road: alvinn.train([lesson], seed=1) for road, lesson in lessons.items()}


@pytest.fixture
def saved(pilots, lessons):
    """dirt.npz, two-lane.npz and 20 s of dirt.drive, in the current folder."""
    for road, pilot in pilots.items():
        pilot.save(f"{road}.npz")
    lessons["dirt"][:300].save("dirt.drive")


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs a command in this process, and insists on its exit status."""

    def command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["alvinn", *map(str, arguments)])
        monkeypatch.setattr(sys, "path", list(sys.path))
        with pytest.raises(SystemExit) as ended:
            cli.main()
        out, err = capsys.readouterr()
        assert ended.value.code == status, out + err
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if "--json" in arguments and out else None)

    return command


@pytest.fixture
def refused(run):
    """Runs a command that must end with status 2 and one line, and returns the line."""

    def command(*arguments):
        lines = run(*arguments, status=2).err.splitlines()
        assert len(lines) == 1, lines
        return lines[0]

    return command


class Optional:
    """A package from an extra. A test that uses it is skipped if this Python cannot install it."""

    def __init__(self, name):
        self._name = name

    def __getattr__(self, attribute):
        if attribute.startswith("_"):  # pytest looks at everything in a test module
            raise AttributeError(attribute)
        return getattr(pytest.importorskip(self._name), attribute)


av, cv2, onnxruntime = map(Optional, ("av", "cv2", "onnxruntime"))


def drives(policy, roads, km, seed=0, **options):
    """`alvinn.evaluate`, in short episodes side by side, which is several times quicker."""
    roads = load_roads(roads)
    return Course(roads, km, seed, episode_km=0.5 * len(roads), **options).run(policy, jobs=1)


def damaged(path, at, bit):
    """The file's bytes with one bit flipped, or for bit 8, cut short."""
    data = bytearray(path.read_bytes())
    if bit == 8:
        del data[at:]
    else:
        data[at % len(data)] ^= 1 << bit
    return data


def spawn(*arguments, **options):
    return subprocess.Popen([sys.executable, *map(str, arguments)], text=True, **options)
