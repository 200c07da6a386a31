import csv
import json
import shutil
from contextlib import closing
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image
from test_cockpit import Person, at_home, events  # noqa: F401

import alvinn
from alvinn.cockpit.app import Cockpit
from alvinn.cockpit.dashboard import advice
from alvinn.cockpit.garage import Garage, Preferences
from alvinn.cockpit.handover import Control
from alvinn.cockpit.session import Session
from alvinn.simulation.record import teaching_world
from alvinn.teaching.coach import advise
from alvinn.training.live.learner import WORK_PER_FRAME
from alvinn.training.own_gradient import OwnGradient
from sim.drivers import Expert

SOLUTION = """
    thetas, layers = roll(sizes, theta), [x]
    for matrix in thetas:
        layers.append(sigmoid(with_bias(layers[-1]) @ matrix.T))
    delta, slopes = (layers.pop() - y) / len(x), []
    for matrix, a in zip(thetas[::-1], layers[::-1]):
        slope = delta.T @ with_bias(a)
        slope[:, 1:] += l2 / len(x) * matrix[:, 1:]
        slopes.insert(0, slope)
        delta = (delta @ matrix[:, 1:]) * a * (1 - a)
    return unroll(slopes)
"""


def solved(old="", new=""):
    exercise = (ROOT / "examples" / "my_gradient.py").read_text("utf-8")
    return (exercise[: exercise.index("    # 1. Forward")] + SOLUTION).replace(old, new)


def function(source):
    exec(source, names := {})
    return names["gradient"]


def taught(seconds, habit=lambda tick: 0, learning=True):
    """A lesson in which the expert's wheel is pushed by `habit`."""
    session = Session(teaching_world("two-lane", 7), "a.drive", Garage(Preferences()) if learning else None)
    for tick in range(seconds * 15):
        session.wheel = float(np.clip(Expert().command(session.world).steering[0] + habit(tick), -1, 1))
        session.tick()
        for _ in range(WORK_PER_FRAME):
            session.work()
    return session


@pytest.mark.parametrize(("push", "ready"), [(0, True), (0.65, False)])
def test_ready_and_the_saved_verdict_go_by_driving(push, ready):
    with closing(session := taught(16, lambda tick: push)):
        [(path, verdict)] = session.garage.save().items()
    assert session.ready == ready and ("no fault" if ready else "strayed") in verdict
    pilot = alvinn.load_pilot(path)
    assert (alvinn.evaluate(pilot, km=0.5).interventions == 0) == ready
    assert "cost and steering error" in alvinn.explain(pilot).html


def test_it_says_so_when_it_throws_frames_away():
    with closing(session := taught(3, lambda tick: 1.2)):
        assert "off the road" in session.draft.learner.labelling.skipping and "teaches nothing" in advice(session)


@pytest.mark.parametrize(
    ("habit", "words"),
    [(lambda tick: -0.4, "0.7 m left"), (lambda tick: 0.5 * (-1) ** (tick // 10), "saw at the wheel")],
)
def test_the_coach_names_a_habit_while_driving_and_afterwards(run, habit, words):
    with closing(session := taught(14, habit, learning=False)):
        assert words in advice(session)
    habits, short, *_ = run("info", "a.drive", "--json").json["advice"]
    assert words in habits and "Only 14 s" in short
    assert f"Advice: {habits}" in run("train", "a.drive", "--epochs", 1, "--channels", 1).out


def test_a_good_lesson_gets_no_advice(lessons):
    assert [advise([lesson]) for lesson in lessons.values()] == [[], []]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (" * a * (1 - a)", "", "of Theta1 is off. A hidden layer's δ must be multiplied"),
        ("layers.pop() - y", "y - layers.pop()", "not y − a"),
        (" / len(x), []", ", []", "Divide the sum"),
        (
            "[:, 1:] += l2 / len(x) * matrix[:, 1:]",
            " += l2 / len(x) * matrix",
            "biases alone, once λ is not 0. The biases",
        ),
        ("l2 / len(x)", "0", "penalty is missing"),
        ('order="F"', 'order="C"', "reshape and ravel"),
        ("delta @ matrix[:, 1:]", "delta @ matrix[:, :-1]", "not the last column"),
        ("return unroll", "return 2 * unroll", "2 times"),
        ("(1 - a)", "(2 - a)", "of Theta1 is off."),
    ],
)
def test_a_wrong_gradient_is_refused_with_its_layer_and_a_hint(lessons, old, new, words):
    with pytest.raises(alvinn.InputError, match=words):
        alvinn.train(lessons["dirt"][:150], gradient=function(solved(old, new)))


def test_the_exercise_is_refused_until_it_is_written_and_then_it_is_what_trains(saved, run, refused, monkeypatch):
    shutil.copy(ROOT / "examples" / "my_gradient.py", "unwritten.py")
    assert "unwritten.py, line" in refused("train", "dirt.drive", "--gradient", "unwritten:gradient")
    Path("written.py").write_text(solved(), "utf-8")
    run("gradcheck", "--gradient", "written:gradient")
    options = ("train", "dirt.drive", "--epochs", 2, "--channels", 1, "--force")
    run(*options, "-o", "ours.npz")
    run(*options, "-o", "yours.npz", "--gradient", "written:gradient", "--name", "Zoë")
    ours, yours = alvinn.load_pilot("ours.npz"), alvinn.load_pilot("yours.npz")
    assert yours.name == "Zoë" and np.abs(yours.network.vector - ours.network.vector).mean() < 1e-4
    monkeypatch.setattr(OwnGradient, "weighted", lambda self, network, *_: network.vector * 0)
    run(*options, "-o", "stuck.npz", "--gradient", "written:gradient")
    assert np.abs(alvinn.load_pilot("stuck.npz").network.weights[0]).max() <= 0.03


def test_a_class_is_ranked_with_names_kept_as_text_and_a_damaged_file_left_out(pilots, run):
    good, lost = pilots["dirt"].named("=SUM(A1)"), pilots["two-lane"].named("<b>Zoë</b>")
    for name, pilot in (("lost", lost), ("good", good), ("twin", good)):
        pilot.save(f"{name}.npz")
    Path("bad.npz").write_text("?")
    command = ("evaluate", "lost.npz", "bad.npz", "good.npz", "twin.npz", "--each", "--jobs", 1)
    result = run(*command, "--km", 3, "-o", "r.csv", "--json").json
    first, twin, last = result["ranking"]
    assert (first["name"], last["name"]) == (good.name, lost.name) and "bad.npz" in result["left_out"][0]
    assert first | {"file": ""} == twin | {"file": ""} and last["rank_ci"] == [3, 3]
    assert first["mean_offset_m_ci"][0] < first["mean_offset_m"] < first["mean_offset_m_ci"][1]
    assert next(csv.DictReader(Path("r.csv").read_text("utf-8-sig").splitlines()))["name"] == "'=SUM(A1)"
    short = run(*command, "--km", 0.1, "-o", "r.html", "--json").json["ranking"]
    assert short[-1]["rank_ci"] == [1, 3] and "&lt;b&gt;Zoë" in Path("r.html").read_text("utf-8")


def test_things_print_in_a_line_and_show_a_picture(pilots, lessons):
    pilot = replace(pilots["dirt"], name="<a>\n" * 99)
    for thing in (lessons["dirt"], lessons["dirt"][:0], pilot, alvinn.evaluate(pilot, km=0.05)):
        assert len(repr(thing)) < 200 and "\n" not in repr(thing)
        assert len(Image.open(BytesIO(thing._repr_png_())).getcolors(1 << 24)) > 3
    assert "<a>" not in alvinn.explain(pilot)._repr_html_()


def test_pictures_are_filmed_by_a_call(pilots):
    alvinn.film(pilots["dirt"], seconds=0.2, width=320).save("a.gif")
    with Image.open("a.gif") as gif:
        assert gif.n_frames == 3


def test_conditions_add_up_in_the_garage(home):
    person, app = at_home()
    person.press("g", "right", "down", "down", "down", "down", "return", "escape")
    app.close()
    assert app.session.world.scene.conditions == {"fog", "scenery"}
    assert json.loads((home / "settings.json").read_text())["conditions"] == "fog,scenery"


def test_the_playground_steps_and_breaks_and_what_it_learns_can_drive():
    session = Session(teaching_world("dirt", 3), "a.drive", Garage(Preferences()))
    person = Person(app := Cockpit(session, Preferences()))
    person.press("l", "space")
    ground = app.sheet.playground
    updates, weights = ground.learner.updates, ground.trainer.network.vector.copy()
    person.wait(0.3)
    person.press("s")
    assert ground.learner.updates == updates + 1 and (ground.trainer.network.vector != weights).any()

    def run(*keys, updates=150):
        person.press("d", "up", "up", "up", "up", *keys)
        for _ in range(updates):
            ground.update()
        return ground.learner.curve[-1][1], ground.trainer.network.weights[0]

    _, units = run("down", "down", "down", "left")
    assert units.any() and (units == units[0]).all()
    wild, _ = run("down", "right", "right", "right", updates=30)
    usual, units = run("left")
    assert wild > 2 * usual and len(units) == 32
    person.press("return")
    person.wait(1)
    app.close()
    [pilot] = session.arbiter.pilots
    assert (session.control, pilot.network.sizes[1], pilot.name) == (Control.NETWORK, 32, "dirt (scripted)")


def test_a_network_that_has_learned_nothing_is_not_confident(lessons):
    pilot = alvinn.train(lessons["dirt"][:300], learning_rate=1e-8, epochs=4)
    assert pilot.read(lessons["dirt"].frames[::30]).confidence.max() < 0.2
    session = Session(teaching_world("dirt", 3), "a.drive", Garage(Preferences()))
    person = Person(app := Cockpit(session, Preferences()))
    person.press("l", "space", "down", "down", "down", "left")
    for _ in range(150):
        app.sheet.playground.update()
    person.press("return")
    person.wait(0.5)
    app.close()
    assert session.control is Control.HANDED_BACK and session.decision.confidence[0] < 0.2


def test_a_gradient_for_three_layers_only_passes_the_check_with_a_remark(run):
    Path("three.py").write_text(solved("    thetas, layers", "    _, _, _ = sizes\n    thetas, layers"), "utf-8")
    result = run("gradcheck", "--gradient", "three:gradient", "--json").json
    assert result["passed"] and "one hidden layer" in result["remark"]


def test_a_students_file_that_fails_or_prints_gets_one_line_and_spoils_no_json(saved, run, refused):
    Path("broken.py").write_text("import math\n\nnp.zeros(3)\n")
    assert "broken.py, line 3: NameError" in refused("gradcheck", "--gradient", "broken:gradient")
    Path("chatty.py").write_text(
        solved("    thetas, layers", "    print(sizes)\n    thetas, layers") + "print(1)", "utf-8"
    )
    options = ("train", "dirt.drive", "--epochs", 1, "--channels", 1, "--gradient")
    assert "[960, 64, 270]" in run(*options, "chatty:gradient", "--json").err
    Path("nan.py").write_text(solved("unroll(slopes)", "unroll(slopes) * (np.nan if sizes[0] > 9 else 1)"), "utf-8")
    assert "not finite for the 960-64-270 network" in run(*options, "nan:gradient", status=2).err


def test_a_gradient_that_is_not_finite_does_not_close_the_cockpit():
    garage = Garage(Preferences())
    source = solved("unroll(slopes)", "unroll(slopes) * (np.nan if sizes[0] > 9 else 1)")
    garage.settings = alvinn.Settings(gradient=function(source))
    person = Person(
        app := Cockpit(Session(teaching_world("highway", 3), "a.drive", garage, teacher="expert"), Preferences())
    )
    person.wait(5)
    app.close()
    assert app.running and "not finite" in app.notice.text
