"""The experiments that `alvinn reproduce` runs. Every figure in the "Ours" column is computed by the run.

`paper1989`, `paper1991` and `paper1993` repeat Pomerleau's experiments. `course` tests the claims of the Stanford
machine-learning course, and `teaching` measures how long a lesson must be. `common` has what they share.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from threadpoolctl import threadpool_limits

from alvinn.data.files import Output
from alvinn.evaluation.jobs import in_parallel
from alvinn.reports.figures import as_png
from alvinn.teaching.experiments import course, paper1989, paper1991, paper1993, teaching
from alvinn.teaching.experiments.common import FULL, QUICK, Finding, Scale
from sim.defaults import MAX_SEED
from sim.errors import check_range

__all__ = ["FULL", "QUICK", "run_all"]

# Each module has a TITLE, a SETUP in words, `run(seed, scale)`, and `report(runs)`, which gives a figure and findings.
EXPERIMENTS = {"1989": paper1989, "1991": paper1991, "1993": paper1993, "course": course, "teaching": teaching}


def _run(name: str, seed: int, scale: Scale) -> Any:
    with threadpool_limits(1):
        return EXPERIMENTS[name].run(seed, scale)


def run_all(
    folder: Output, scale: Scale, first_seed: int, jobs: int | None, progress: Callable[[float], None]
) -> list[Finding]:
    """Run every experiment with every seed. Writes results.md and a plot for each experiment into `folder`."""
    check_range("seed", first_seed, 0, MAX_SEED - 1000, whole=True)
    for name in ("results.md", *(f"{name}.png" for name in EXPERIMENTS)):
        Output(folder.path / name, folder.force or bool(folder.stem)).check()
    seeds = range(first_seed, first_seed + scale.seeds)
    tasks = [(name, seed, scale) for name in reversed(EXPERIMENTS) for seed in seeds]  # the longest first
    runs = dict(zip(tasks, in_parallel(_run, tasks, jobs, progress), strict=True))

    lines = ["# The papers and the courses, reproduced", ""]
    lines.append(f"Seeds {', '.join(map(str, seeds))}. {scale}")
    all_findings = []
    files = {}
    for name, experiment in EXPERIMENTS.items():
        figure, findings = experiment.report([runs[name, seed, scale] for seed in seeds])
        files[f"{name}.png"] = as_png(figure)
        lines += ["", f"## {experiment.TITLE}", "", "| What | Published | Ours |", "|---|---|---|"]
        lines += [f"| {finding.what} | {finding.published} | {finding.ours} |" for finding in findings]
        lines += ["", experiment.SETUP.strip(), "", f"![{experiment.TITLE}]({name}.png)"]
        all_findings += findings
    files["results.md"] = ("\n".join(lines) + "\n").encode()
    with nullcontext(folder.path) if folder.path.is_dir() and not folder.stem else folder.writing(folder=True) as into:
        for name, content in files.items():
            Output(into / name, folder.force).write(content)
    return all_findings
