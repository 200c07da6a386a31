"""`alvinn gradcheck`"""

from typer import Exit

from alvinn.cli.options import Gradient, Json, Seed
from alvinn.cli.terminal import Terminal, load_function

_WEIGHTS_SHOWN = 4


def gradcheck(gradient: Gradient = None, seed: Seed = 0, as_json: Json = False) -> None:
    """Compare backpropagation's gradients with numeric ones. Exits with 1 on a mismatch."""
    from alvinn.teaching.gradcheck import check_built_in, check_student

    terminal = Terminal(as_json)
    if gradient:
        cases, fault, remark = check_student(load_function("--gradient", gradient), seed)
    else:
        cases = check_built_in(seed)
        fault = remark = ""
    for case in cases:
        check = case.check
        terminal.say(f"{'ok' if case.passed else 'MISMATCH'}: {case.name}")
        terminal.say(
            f"Relative difference {check.difference:.1e} (limit {case.limit:.0e}) over {len(check.indices)} "
            "weights. These differ the most:"
        )
        worst = abs(check.analytic - check.numeric).argsort()[::-1][:_WEIGHTS_SHOWN]
        rows = [
            (case.weight_name(check.indices[i]), f"{check.analytic[i]:+.10f}", f"{check.numeric[i]:+.10f}")
            for i in worst
        ]
        terminal.table(("weight", "analytic", "numeric"), rows)
        terminal.say("")
    passed = all(case.passed for case in cases) and not fault
    terminal.say("Every gradient agrees." if passed else f"The gradients do not agree. {fault}".strip())
    if remark:
        terminal.say(remark)
    terminal.result({"passed": passed, "fault": fault, "remark": remark, "cases": [case.as_dict() for case in cases]})
    if not passed:
        raise Exit(1)
