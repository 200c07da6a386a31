import csv
import subprocess
import sys
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import alvinn
from alvinn import Recording, load_pilot
from alvinn.data.export import export_recording
from alvinn.evaluation.closed_loop import Course
from alvinn.teaching import demo
from sim.car import VAN
from sim.defaults import ROADS
from sim.road import load_roads

EVALUATE_KEYS = "km policy_km seconds interventions autonomy mean_offset_m max_offset_m handbacks handback_share"
EVALUATE_KEYS += " right_network_share switches"


def test_drive_train_watch(run):
    drove = run("drive", "--road", "path", "--driver", "expert", "--headless", "--seconds", 15, "--json")
    assert (drove.json["frames"], drove.json["seconds"]) == (225, 15) and "Next: alvinn train" in drove.err
    assert Recording.open(drove.json["file"]).header.seed is not None
    assert "The network drives well" in run("train", drove.json["file"], "-o", "m.npz").out
    watched = run("watch", "m.npz", "--headless", "--seconds", 20, "--json").json
    assert set(EVALUATE_KEYS.split()) <= set(watched) and watched["interventions"] == 0
    assert run("info", "m.npz", "--json").json["road"] == "path"


def test_a_route_trains_a_network_for_each_type(run):
    run("drive", "--road", "dirt,snow", "--driver", "expert", "--headless", "--seconds", 45, "-o", "a.drive")
    run("train", "a.drive", "-o", "m.npz", "--epochs", 1, "--preset", 1993)
    assert [load_pilot(f"m-{road}.npz").network.sizes for road in ("dirt", "snow")] == [(960, 4, 270)] * 2


def test_with_no_display_the_bare_command_runs_the_demo_which_replaces_only_its_own_files(
    run, refused, home, monkeypatch
):
    monkeypatch.setattr("joblib.effective_n_jobs", lambda jobs: 1)
    monkeypatch.setattr(demo, "record", partial(alvinn.record, seconds=7))
    monkeypatch.setattr(demo, "train", partial(alvinn.train, epochs=2, hidden=4))
    monkeypatch.setattr("alvinn.evaluation.closed_loop.Course", partial(Course, km=0.5))
    assert "no display" in run().out
    assert [load_pilot(home / "demo" / f"{road}.npz").road for road in ROADS] == list(ROADS)
    (home / "demo" / "path.npz").write_text("mine")
    assert "path.npz already exists" in refused("demo", "--headless")  # and not dirt.npz, which comes first


def test_evaluate_gives_rows_a_trace_a_plot_and_a_status(saved, run):
    options = ("--km", 0.4, "--seed", "1,2", "--conditions", "clear", "--conditions", "fog,worn", "--json")
    result = run("evaluate", "dirt.npz", "two-lane.npz", *options, "--trace", "t.csv", "--plot", "p.png").json
    assert result["km"] == pytest.approx(1.6) and len(result["runs"]) == 4
    assert list(result["by_conditions"]) == ["clear", "fog,worn"]
    rows = [row for row in csv.DictReader(Path("t.csv").read_text().splitlines()) if row["handed_back"] == "0"]
    assert np.mean([abs(float(row["offset_m"])) for row in rows]) == pytest.approx(result["mean_offset_m"], abs=1e-4)
    assert Image.open("p.png").width > 1000
    run("evaluate", "--driver", "straight", "--road", "dirt", "--km", 0.5, "--min-autonomy", 0.5, status=1)


def test_a_network_that_never_drove_has_no_perfect_record(saved, run):
    result = run("evaluate", "dirt.npz", "--road", "snow", "--km", 0.2, "--json")
    assert (result.json["autonomy"], result.json["interventions_per_100km"]) == (0, None)
    assert "the expert steered" in result.err


def test_a_policy_of_ones_own_gets_only_frames(run):
    Path("mine.py").write_text(
        "class Still:\n def steer(self, frame):\n  assert frame.shape == (30, 32, 3) and frame.base is None\n  return 0"
    )
    mine, straight = (
        run("evaluate", *who, "--road", "dirt", "--km", 1, "--json").json
        for who in (("--policy", "mine:Still"), ("--driver", "straight"))
    )
    assert mine == straight and mine["interventions"] > 20


def test_results_do_not_depend_on_the_job_count(pilots):
    course = Course(load_roads("dirt"), km=1, conditions="hard", kicks=True, episode_km=0.1)
    assert len(course.groups(True)) > 1
    assert course.run(pilots["dirt"], jobs=1) == course.run(pilots["dirt"], jobs=2)


def test_review_by_flags(saved, run):
    erased = run("review", "dirt.drive", "--erase", "2:6", "--restore", "3:4", "--model", "dirt.npz", "--json").json
    assert erased["erased_ranges"] == [[2, 3], [4, 6]]
    assert run("review", "dirt.drive", "--restore", ":", "--json").json["learnable_frames"] == 300


@pytest.mark.parametrize(
    ("command", "good"),
    [
        *((command, "dirt.drive") for command in ("train", "info", "review", "export")),
        *((command, "dirt.npz") for command in ("watch", "evaluate", "info", "explain", "export")),
    ],
)
def test_a_missing_empty_cut_or_foreign_file_gets_one_line(saved, refused, command, good):
    bad = Path("bad").with_suffix(Path(good).suffix)
    assert "no such file" in refused(command, bad)
    for content, cause in ((b"", "empty"), (Path(good).read_bytes()[:70_000], "cut short"), (b"text" * 99, "not an")):
        bad.write_bytes(content)
        line = refused(command, bad)
        assert str(bad) in line and cause in line
        assert bad.read_bytes() == content


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("drive --road moon", "dirt, path, two-lane, highway, snow"),
        ("drive", "no display"),
        ("drive --headless", "needs a display"),
        ("watch dirt.npz", "--headless"),
        ("evaluate dirt.npz --conditions hail", "shadows"),
        ("evaluate --road dirt", "what should drive"),
        ("train dirt.drive --first 0.1", "too short"),
        ("train dirt.drive -o dirt.npz", "--force"),
        ("train dirt.drive --outputs 1 --loss cross-entropy", "mse"),
        ("review dirt.drive --erase 30:40", "20.0 s"),
        ("train dirt.drive --optimiser lbfgs --learning-rate 0.1", "takes no learning rate"),
        ("watch dirt.npz --headless --width 400", "needs --video"),
        ("evaluate dirt.npz --delay 2", "delay must be"),
        ("watch dirt.npz --headless --pilot-delay -1", "delay must be"),
        ("evaluate --driver expert --road dirt --pilot-delay 0.2", "for model files"),
        ("watch dirt.npz --json", "add --headless"),
        ("evaluate dirt.npz --road dirt --road snow", "a comma list"),
        ("score dirt.npz --on dirt.drive --on dirt.drive", "only once"),
        ("import .", "no log of steering"),
    ],
)
def test_a_mistake_gets_one_line(saved, refused, command, cause, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("ALVINN_HOME", str(tmp_path_factory.mktemp("elsewhere")))
    assert cause in refused(*command.split())


@pytest.mark.parametrize(
    "command",
    [
        *(f"evaluate dirt.npz --{option}" for option in ("km", "speed", "jobs")),
        *(f"train dirt.drive --{option}" for option in ("hidden", "outputs", "epochs", "learning-rate", "first")),
        *(f"watch dirt.npz --video a.gif --{option}" for option in ("seconds", "width")),
        "drive --driver expert --headless --seconds",
        "import dirt.csv --rate",
        "score dirt.npz --on dirt.drive --last",
    ],
)
def test_absurd_numbers_are_refused_by_name(saved, run, command):
    name = command.rpartition("--")[2].split("-")[0]
    for value in ("-1", "0", "nan", "inf", "9" * 30):
        assert name in run(*command.split(), value, status=2).err


def test_divergence_saves_nothing(saved, run):
    assert "diverged" in run("train", "dirt.drive", "--learning-rate", 1e5, "-o", "m.npz", status=2).err
    assert not Path("m.npz").exists()


def test_odd_names_stay_text(run, pilots):
    name = "=[red]é <script>$x^$"
    Path(f"{name}.toml").write_text((files("sim") / "roads" / "dirt.toml").read_text())
    options = ("--road", f"{name}.toml", "--driver", "expert", "--headless", "--seconds", 1, "-o", f"{name}.drive")
    run("drive", *options)
    assert run("info", f"{name}.drive").out.count(name) == 2
    replace(pilots["dirt"], name=name + "\x1b[2J").save("m.npz")
    assert "\x1b" not in run("info", "m.npz").out
    run("evaluate", "m.npz", "--road", f"{name}.toml", "--km", 0.05, "--trace", "t.csv", "--plot", "p.png")
    assert next(csv.DictReader(Path("t.csv").read_text("utf-8").splitlines()))["road"] == f"'{name}"
    run("explain", "m.npz", "-o", "m.html")
    page = Path("m.html").read_text("utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page


def test_help_loads_nothing_heavy():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "alvinn", "--help"], capture_output=True, text=True
    )
    assert "reproduce" in loaded.stdout and "typer" in loaded.stderr
    assert "numpy" not in loaded.stderr


def test_a_failed_training_names_its_cause(run):
    Path("dunes.toml").write_text(
        "min_radius_m = 50\nleft_m = -2.5\nright_m = 2.5\nsurface = { colour = [194, 168, 124] }\n"
        "ground = { colour = [200, 175, 130], patches = [185, 160, 115] }"
    )
    for road, options, cause, not_cause in (
        ("dunes.toml", (), "barely shows", "defaults"),
        ("snow", ("--initial-range", 0, "--epochs", 1), "defaults: initial_range, epochs", "barely shows"),
    ):
        alvinn.record(road, seconds=25, seed=1).save("a.drive", force=True)
        said = run("train", "a.drive", *options).out
        assert "cannot drive" in said and cause in said and not_cause not in said


def test_live_learning_takes_epochs_as_passes(saved, run):
    for epochs in (1, 2):
        run("train", "dirt.drive", "--live", "--first", 0.4, "--hidden", 4, "--epochs", epochs, "-o", f"{epochs}.npz")
    once, twice = load_pilot("1.npz"), load_pilot("2.npz")
    assert not np.allclose(once.network.vector, twice.network.vector)
    assert once.history.notes.seconds == twice.history.notes.seconds


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("evaluate dirt.npz --km 0.1 --track t.csv --trace t.csv", "t.csv"),
        ("evaluate dirt.npz --km 0.1 --track t.csv --each -o link.csv", "t.csv"),
        ("evaluate --policy reader:Reader --road dirt --km 0.01 --trace t.csv", "t.csv"),
        ("evaluate dirt.npz --km 0.1 --road road.png --plot road.png", "road.png"),
        ("drive --driver expert --headless --seconds 1 --road road.drive -o road.drive", "road.drive"),
        ("train dirt.drive --epochs 1 --start-from dirt.npz -o dirt.npz", "dirt.npz"),
        ("import log/log.csv --preview log/images/000003.png", "log/images/000003.png"),
        ("import log -o log/a.drive", "log/log.csv"),
        ("score dirt.npz --on log/log.csv -o log/images/000003.png", "log/images/000003.png"),
    ],
)
def test_no_command_writes_over_what_it_reads_even_by_force(saved, lessons, run, command, victim):
    Path("t.csv").write_text("".join(f"{200 * np.cos(a)},{200 * np.sin(a)}\n" for a in np.arange(0, 6.2, 0.1)))
    Path("link.csv").hardlink_to("t.csv")
    for name in ("road.png", "road.drive"):
        Path(name).write_text(load_roads("dirt")[0].toml)
    Path("reader.py").write_text("class Reader:\n def steer(self, frame):\n  open('t.csv').close()\n  return 0")
    export_recording(lessons["dirt"][:30], "log")
    before = Path(victim).read_bytes()
    assert "input" in run(*command.split(), "--force", status=2).err
    assert Path(victim).read_bytes() == before


def test_a_script_may_save_a_model_over_the_file_that_it_loaded(saved):
    load_pilot("dirt.npz").named("mine").save("dirt.npz")
    assert load_pilot("dirt.npz").name == "mine"


def test_the_api_takes_files_for_objects_and_names_what_it_cannot_take(saved, pilots, lessons):
    assert alvinn.train("dirt.drive", start_from="dirt.npz", epochs=1).history.notes.seconds > 70
    assert alvinn.DonkeyPart(pilots["dirt"], throttle=0.2).run(lessons["dirt"].frames[9])[1] == 0.2
    turn = np.arange(0, 6.28, 0.1)
    report = alvinn.evaluate("dirt.npz", track=60 * np.column_stack([np.cos(turn), np.sin(turn)]), laps=1)
    assert report.clean_laps == 1 and report.km == pytest.approx(0.377, rel=0.02)
    for call, cause in (
        (lambda: alvinn.Retina(mix=(0, 1)), "three numbers"),
        (lambda: alvinn.evaluate("expert", track=np.zeros((9, 3))), "2, 4 or 6 columns"),
        (lambda: alvinn.Arbiter([3]), "expected a pilot"),
    ):
        with pytest.raises(alvinn.InputError, match=cause):
            call()


def test_going_on_keeps_the_name_and_the_car_and_tests_both_roads(pilots, run):
    pilots["dirt"].named("Ada").save("ada.npz")
    Path("van.toml").write_text(f"# mine\n{VAN.toml}")
    alvinn.record("two-lane", seconds=15, car="van.toml").save("a.drive")
    [result] = run("train", "a.drive", "--start-from", "ada.npz", "--epochs", 5, "--json").json["models"]
    assert result["name"] == load_pilot(result["file"]).name == "Ada"
    assert "unseen dirt" in result["verdict"] and "unseen two-lane" in result["verdict"]
