"""`alvinn reproduce`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from alvinn.cli.options import Force, Jobs, Json
from alvinn.cli.terminal import Terminal, default_output, progress_bar
from alvinn.data.files import Output


def reproduce(
    output: Annotated[Path | None, Option("--output", "-o", help="A folder; by default, a new numbered one.")] = None,
    quick: Annotated[bool, Option("--quick", help="One seed and short lessons: rougher figures.")] = False,
    seed: Annotated[int, Option(help="The first of the seeds.")] = 0,
    jobs: Jobs = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run the experiments from the papers and the courses, and compare our figures with the published ones."""
    from alvinn.teaching.experiments import FULL, QUICK, run_all

    folder = Output(output, force) if output else default_output("reports", "reproduce", "")
    terminal = Terminal(as_json)
    scale = QUICK if quick else FULL
    with progress_bar("Reproducing") as progress:
        findings = run_all(folder, scale, seed, jobs, progress)
    terminal.table(("what", "published", "ours"), [(f.what, f.published, f.ours) for f in findings])
    terminal.say(scale, f"The plots, and where the set-ups differ, are in {folder.path / 'results.md'}")
    terminal.result({"folder": str(folder), "findings": [finding._asdict() for finding in findings]})
