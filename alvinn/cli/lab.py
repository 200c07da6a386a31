"""The commands for seeing inside backpropagation: explain, gradcheck and reproduce."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from alvinn.cli.options import Force, Gradient, Jobs, Json, OutputPath, Seed
from alvinn.cli.terminal import Terminal, default_output, load_function, output_for, progress_bar
from alvinn.data.files import Output

_WEIGHTS_SHOWN = 4


def explain(
    model: Annotated[Path, Argument(metavar="MODEL")],
    output: OutputPath = None,
    on: Annotated[Path | None, Option(metavar="RECORDING", help="Use its frames, not those kept in the model.")] = None,
    force: Force = False,
) -> None:
    """Write one HTML page that shows a network's insides, and follows a frame through it and back."""
    from alvinn.cli.reading import open_recording
    from alvinn.lab.explain import explain as explain_pilot
    from alvinn.pilot.pilot import load_pilot

    pilot, terminal = load_pilot(model), Terminal()
    path = output_for(output, "reports", model.stem, ".html", force, [model, *([on] if on else ())])
    page = explain_pilot(pilot, open_recording(terminal, on, [pilot]).recording if on else None)
    page.save(path)
    terminal.say(f"Wrote {path}; open it in a browser.")


def gradcheck(gradient: Gradient = None, seed: Seed = 0, as_json: Json = False) -> None:
    """Set backpropagation's gradients beside numeric ones. Exits with 1 on a mismatch."""
    from alvinn.lab.gradcheck import check_built_in, check_student

    terminal = Terminal(as_json)
    cases, fault = (
        check_student(load_function("--gradient", gradient), seed) if gradient else (check_built_in(seed), "")
    )
    for case in cases:
        check = case.check
        terminal.say(f"{'ok' if case.passed else 'MISMATCH'}: {case.name}")
        terminal.say(
            f"Relative difference {check.difference:.1e} (limit {case.limit:.0e}) over {len(check.indices)} "
            "weights. The furthest apart:"
        )
        worst = abs(check.analytic - check.numeric).argsort()[::-1][:_WEIGHTS_SHOWN]
        rows = [
            (case.weight_name(check.indices[i]), f"{check.analytic[i]:+.10f}", f"{check.numeric[i]:+.10f}")
            for i in worst
        ]
        terminal.table(("weight", "analytic", "numeric"), rows)
        terminal.say("")
    passed = all(case.passed for case in cases)
    terminal.say("Every gradient agrees." if passed else f"The gradients do not agree. {fault}".strip())
    terminal.result({"passed": passed, "fault": fault, "cases": [case.as_dict() for case in cases]})
    if not passed:
        raise Exit(1)


def reproduce(
    output: Annotated[Path | None, Option("--output", "-o", help="A folder; by default, a new numbered one.")] = None,
    quick: Annotated[bool, Option("--quick", help="One seed and short lessons: rougher figures.")] = False,
    seed: Annotated[int, Option(help="The first of the seeds.")] = 0,
    jobs: Jobs = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run the papers' and the courses' experiments, and set our figures beside the published ones."""
    from alvinn.lab.experiments import FULL, QUICK, run_all

    folder, terminal = (
        Output(output, force) if output else default_output("reports", "reproduce", ""),
        Terminal(as_json),
    )
    scale = QUICK if quick else FULL
    with progress_bar("Reproducing") as progress:
        findings = run_all(folder, scale, seed, jobs, progress)
    terminal.table(("what", "published", "ours"), [(f.what, f.published, f.ours) for f in findings])
    terminal.say(scale, f"The plots, and where the set-ups differ, are in {folder.path / 'results.md'}")
    terminal.result({"folder": str(folder), "findings": [finding._asdict() for finding in findings]})
