import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT

from alvinn.net import Network
from alvinn.teaching.explain import saliency


def test_gradcheck_passes_and_the_courses_check_is_below_a_billionth(run):
    cases = run("gradcheck", "--json").json["cases"]
    assert len(cases) == 7 and max(case["difference"] for case in cases[:2]) < 1e-9


def test_gradcheck_catches_a_planted_mistake(run, monkeypatch):
    right = Network.backward

    def forgets_a_factor(self, layers, error):
        first, *rest = right(self, layers, error)
        return [first / (1 - layers[1]), *rest]

    monkeypatch.setattr(Network, "backward", forgets_a_factor)
    assert not any(case["passed"] for case in run("gradcheck", "--json", status=1).json["cases"])


def test_a_student_who_forgets_the_penalty_is_shown_where(run):
    Path("student.py").write_text(
        "from alvinn.net import Network\n"
        "def right(sizes, theta, x, y, l2): return Network.from_vector(sizes, theta).cost_and_gradient(x, y, l2)\n"
        "def wrong(sizes, theta, x, y, l2): return right(sizes, theta, x, y, 0)[1]\n"
    )
    run("gradcheck", "--gradient", "student:right")
    cases = run("gradcheck", "--gradient", "student:wrong", "--json", status=1).json["cases"]
    assert [case["passed"] for case in cases] == [True, False, False]


@pytest.mark.parametrize("options", [(), ("--outputs", 1), ("--hidden", "5,4"), ("--preset", 1991), ("--live",)])
def test_the_page_stands_alone_and_its_gradients_match_nudging(saved, run, options):
    run("train", "dirt.drive", "--hidden", 3, "--epochs", 2, "--first", 0.4, *options, "-o", "m.npz")
    run("explain", "m.npz", "-o", "m.html")
    page = Path("m.html").read_text("utf-8")
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="(.*?)"', page))
    last_table = page.rpartition("<table>")[2]
    numbers = np.array(re.findall(r"<td>([-+].*?)</td>", last_table), float).reshape(-1, 4)
    assert len(numbers) >= 2 and numbers[:, 2] == pytest.approx(numbers[:, 3], rel=1e-3, abs=1e-9)


def test_saliency_is_the_slope_of_the_steering(pilots, lessons):
    pilot = pilots["dirt"]
    retina = pilot.retina(lessons["dirt"].frames[100:101])
    slopes = saliency(pilot, retina)
    hills = pilot.network.predict(np.vstack([retina + 0.2 * slopes, retina - 0.2 * slopes]))[:, :30]
    more, less = hills @ np.linspace(-1, 1, 30) / hills.sum(axis=1)
    assert more - less == pytest.approx(0.4 * np.square(slopes).sum(), rel=0.05)


@pytest.mark.parametrize("page", ["backpropagation.md", "api.md"])
def test_the_docs_snippets_run(page, saved):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
    assert len(snippets) >= 3
    snippets = [each for each in snippets if "gymnasium" not in each or importlib.util.find_spec("gymnasium")]
    exec("\n".join(snippets), {"__name__": "snippets"})


def test_the_docs_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
