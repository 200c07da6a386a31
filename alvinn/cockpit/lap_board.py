"""What is written over the view in a race: the times, the last lap's gains and losses, and the speed."""

import numpy as np

from alvinn.cockpit.canvas import BACKGROUND, FAINT, LINE, NETWORK, PERSON, TEXT, WARNING, Canvas
from alvinn.cockpit.race import RIVALS, Race, Result
from alvinn.evaluation import racing
from sim.laps import lap_time
from sim.toml_file import Colour
from sim.world import World

RESULT_S = 9.0  # how long a lap's result is shown
WON, LOST = NETWORK, PERSON
EVEN_S = 0.01  # a smaller change in the gap counts as neither won nor lost


def gain_colours(result: Result) -> list[Colour]:
    """A colour for each part of the lap, which shows whether time was won or lost there."""
    return [LOST if step > EVEN_S else WON if step < -EVEN_S else FAINT for step in np.diff(result.gaps)]


def draw_times(canvas: Canvas, race: Race) -> None:
    bests = {"best": race.book.bests.get(racing.YOU), "network": race.book.bests.get(racing.NETWORK)}
    rows = {"last": race.watch.laps[-1] if race.watch.laps else None, **bests}
    times = [(name, lap_time(lap.seconds)) for name, lap in rows.items() if lap]
    canvas.box((758, 154, 128, 52 + 18 * len(times) + 24 * (race.gap is not None)), BACKGROUND, 8)
    canvas.text(f"lap {len(race.watch.laps) + 1}{'' if race.watch.clean else ', not clean'}", 768, 167, 12, FAINT)
    canvas.text(lap_time(race.watch.time), 768, 189, 21, bold=True)
    for row, (name, time) in enumerate(times):
        canvas.text(name, 768, 213 + 18 * row, 12, FAINT)
        canvas.text(time, 878, 213 + 18 * row, 12, anchor="midright")
    if (gap := race.gap) is not None:
        gap_text = f"{abs(gap):.1f} s {'behind' if gap > 0 else 'ahead'}"
        canvas.text(gap_text, 768, 215 + 18 * len(times), 14, LOST if gap > 0 else WON, bold=True, room=114)
    if race.result and race.watch.time < RESULT_S:
        _draw_result(canvas, race, race.result)


def _draw_result(canvas: Canvas, race: Race, result: Result) -> None:
    left, width = 336, 412
    lap = result.lap
    canvas.box((left, 20, width, 140 if result.rival else 62), BACKGROUND, 8)
    note = "  New best!" if result.is_best else "" if lap.clean else "  Off the road, so not kept."
    canvas.text(f"{lap_time(lap.seconds)}{note}", left + 12, 40, 18, WARNING if result.is_best else TEXT, bold=True)
    if not result.rival:
        beaten = race.rival == racing.NETWORK
        remark = (
            f"Far ahead of {RIVALS[racing.NETWORK]}."
            if beaten
            else "V chooses a ghost: your best lap, or your network."
        )
        canvas.text(remark, left + 12, 66, 13, FAINT)
        return
    canvas.text(f"{result.gaps[-1]:+.2f} s on {result.rival}", left + width - 12, 40, 13, anchor="midright")
    low, high = min(result.gaps.min(), -0.2), max(result.gaps.max(), 0.2)
    heights = np.interp([0, *result.gaps], (low, high), (58, 112))  # ahead is up
    canvas.line([(left + 12, heights[0]), (left + width - 12, heights[0])], LINE)
    points = np.column_stack([np.linspace(left + 12, left + width - 12, len(result.gaps)), heights[1:]])
    for index, colour in enumerate(gain_colours(result)):
        canvas.line(points[index : index + 2], colour, 3)
    for row, line in enumerate(result.said):
        canvas.text(line, left + 12, 127 + 18 * row, 13, LOST if line.startswith("Lost") else WON, room=width - 24)


def draw_speed(canvas: Canvas, world: World, pedal: float, colour: Colour) -> None:
    canvas.box((706, 428, 180, 70), BACKGROUND, 8)
    canvas.text(f"{world.cars.speed[0] * 3.6:.0f}", 816, 452, 32, bold=True, anchor="midright")
    sliding = bool(np.any(world.cars.sliding))
    canvas.text("sliding" if sliding else "km/h", 824, 458, 13, WARNING if sliding else FAINT, bold=sliding)
    for left, name, share in ((716, "brake", -pedal), (800, "throttle", pedal)):
        canvas.box((left, 474, 76, 16), LINE, 3)
        canvas.box((left, 474, 76 * max(share, 0), 16), colour, 3)
        canvas.text(name, left + 38, 482, 11, BACKGROUND if share > 0.7 else TEXT, anchor="center")
