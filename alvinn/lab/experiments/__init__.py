"""The experiments that `alvinn reproduce` runs. Every figure of ours is computed by the run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from alvinn.data.files import check_output, replacing
from alvinn.lab.experiments import course, paper1989, paper1991, paper1993, teaching
from alvinn.lab.experiments.common import FULL, QUICK, Finding, Scale
from alvinn.lab.figures import save_figure
from alvinn.lab.jobs import spread
from sim.defaults import MAX_SEED
from sim.errors import check_range

__all__ = ["FULL", "QUICK", "run_all"]

# Each has a TITLE, its SETUP in words, `run(seed, scale)`, and `report(runs)` for a figure and findings.
EXPERIMENTS = {"1989": paper1989, "1991": paper1991, "1993": paper1993, "course": course, "teaching": teaching}


def _run(name: str, seed: int, scale: Scale) -> Any:
    with threadpool_limits(1):
        return EXPERIMENTS[name].run(seed, scale)


def run_all(
    folder: Path, scale: Scale, first_seed: int, jobs: int | None, force: bool, progress: Callable[[float], None]
) -> list[Finding]:
    check_range("seed", first_seed, 0, MAX_SEED - 1000, whole=True)
    for name in ("results.md", *(f"{name}.png" for name in EXPERIMENTS)):
        check_output(folder / name, force)
    seeds = range(first_seed, first_seed + scale.seeds)
    tasks = [(name, seed, scale) for name in reversed(EXPERIMENTS) for seed in seeds]  # the longest first
    runs = dict(zip(tasks, spread(_run, tasks, jobs, progress), strict=True))

    lines = ["# The papers and the courses, reproduced", ""]
    lines.append(f"Seeds {', '.join(map(str, seeds))}. A figure is the mean over them, with the range in brackets.")
    if scale == QUICK:
        lines.append("This is the quick form: there is too little training for the figures to mean much.")
    everything = []
    for name, experiment in EXPERIMENTS.items():
        figure, findings = experiment.report([runs[name, seed, scale] for seed in seeds])
        save_figure(figure, folder / f"{name}.png")
        lines += ["", f"## {experiment.TITLE}", "", "| What | Published | Ours |", "|---|---|---|"]
        lines += [f"| {finding.what} | {finding.published} | {finding.ours} |" for finding in findings]
        lines += ["", experiment.SETUP.strip(), "", f"![{experiment.TITLE}]({name}.png)"]
        everything += findings
    with replacing(folder / "results.md") as temporary:
        temporary.write_text("\n".join(lines) + "\n", "utf-8")
    return everything
