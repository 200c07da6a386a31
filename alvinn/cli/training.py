"""Names the networks that `train` makes, and reports how well they drive."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from alvinn.cli.terminal import Terminal, output_for
from alvinn.data.files import Output, safe_name
from alvinn.driving.pilot import Pilot
from alvinn.evaluation.scoring import plot_score
from alvinn.evaluation.verdict import describe_line, judge
from alvinn.teaching.coach import advise
from alvinn.training.lesson import Lesson
from alvinn.training.settings import Settings
from sim.errors import InputError


def name_and_place(
    lessons: Sequence[Lesson], name: str | None, output: Path | None, force: bool
) -> list[tuple[str, Output]]:
    """Choose each network's name and output file. With several networks, their road types tell them apart."""
    targets = []
    several = len(lessons) > 1
    for road in (lesson.start.name if lesson.start else lesson.context.name for lesson in lessons):
        given = output.with_stem(f"{output.stem}-{safe_name(road)}") if output and several else output
        suffix = f"-{road}" if several else ""
        called = name + suffix if name else road
        targets.append((called, output_for(given, "models", called, ".npz", force)))
    if output and len({file.path for _, file in targets}) < len(targets):
        raise InputError("two of these road types would be saved under one name; train them one at a time")
    return targets


def show_verdicts(
    terminal: Terminal,
    lessons: Sequence[Lesson],
    pilots: Sequence[Pilot],
    files: Sequence[Output],
    settings: Settings,
    seed: int,
) -> None:
    """Test each trained network, and print its verdict and any advice on its lesson."""
    results: list[dict[str, Any]] = []
    for pilot, lesson, file in zip(pilots, lessons, files, strict=True):
        verdict = judge(pilot, lesson, settings, seed)
        terminal.say(
            f"Saved {file} ({'-'.join(map(str, pilot.network.sizes))})",
            *describe_line(lesson, settings),
            *verdict.lines,
        )
        if verdict.score and verdict.score.will_drive is False:
            plot_score(verdict.score, plot := output_for(None, "reports", file.path.stem, ".png", False))
            terminal.say(f"Those frames are shown in {plot}")
        # Fine-tuning gets no advice, because its recordings may be only corrections and not a full lesson.
        advice = [] if lesson.start else advise(lesson.recordings, lesson.context.road)
        terminal.say(*(f"Advice: {line}" for line in advice))
        about = {"file": str(file), "name": pilot.name, "pace": pilot.pace and pilot.pace.kind, "advice": advice}
        results.append(about | verdict.as_dict())
    # The first model's replay stands for all. Only simulated roads have types, so a real recording gives one model.
    replayed = {key: value for key, value in results[0].items() if key.startswith("replay_") or key == "rmse"}
    verdicts = {result["will_drive"] for result in results}
    terminal.result({"models": results, "will_drive": False if False in verdicts else all(verdicts) or None} | replayed)
