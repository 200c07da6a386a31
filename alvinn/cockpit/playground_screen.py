"""The playground's screen: knobs, the network, its cost and its test drive."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pygame

from alvinn.cockpit.canvas import BACKGROUND, FAINT, LINE, NETWORK, PANEL, PERSON, TEXT, WARNING, Box, Canvas
from alvinn.cockpit.controls import key_of
from alvinn.cockpit.network_view import draw_network
from alvinn.cockpit.playground import KNOBS, UPDATES, Knob, Playground
from alvinn.training.descent import LEARNING_RATES
from alvinn.training.live.learner import VIEWS, LiveLearner
from sim.world import INTERVENTION_M

_KEYS = [
    *(("↑ ↓ ← →", "knobs"), ("Space", "pause"), ("S", "step"), ("R", "learn again"), ("D", "defaults")),
    *(("N", "next example"), ("W", "weights or update"), ("Enter", "let it drive"), ("Esc", "back")),
]
_CURVE: Box = (330, 502, 540, 116)
_WELCOME = "Turn a knob, and the network learns afresh. Try starting weights of 0, a rate of 0.2, or no views."


class PlaygroundScreen:
    def __init__(self, playground: Playground, drive: Callable[[LiveLearner], None]) -> None:
        self.playground, self._drive = playground, drive
        self._knob = 0  # the index of the selected knob
        self._changes = False  # show the latest update in place of the weights
        self._drawn: tuple[object, ...] = ()  # the state for which the controls and hints were last drawn

    def _buttons(self) -> list[tuple[str, int, Box]]:
        """Each button's label, the key that does the same, and its box."""
        return [
            ("Run" if self.playground.paused else "Pause", pygame.K_SPACE, (22, 428, 110, 32)),
            ("Step", pygame.K_s, (138, 428, 110, 32)),
            ("Learn again", pygame.K_r, (22, 466, 110, 32)),
            ("Defaults", pygame.K_d, (138, 466, 110, 32)),
            ("Next example", pygame.K_n, (22, 504, 226, 32)),
            ("Show the weights" if self._changes else "Show the update", pygame.K_w, (22, 542, 226, 32)),
            ("Let it drive", pygame.K_RETURN, (22, 596, 226, 36)),
        ]

    def _step(self) -> None:
        self.playground.paused = True
        self.playground.update()

    def _let_it_drive(self) -> None:
        if not self.playground.problem:
            self._drive(self.playground.learner)

    def _press(self, key: int) -> None:
        playground, knob = self.playground, KNOBS[self._knob]
        actions: dict[int, Callable[[], None]] = {
            pygame.K_UP: partial(setattr, self, "_knob", max(self._knob - 1, 0)),
            pygame.K_DOWN: partial(setattr, self, "_knob", min(self._knob + 1, len(KNOBS) - 1)),
            pygame.K_LEFT: partial(playground.turn, knob, -1),
            pygame.K_RIGHT: partial(playground.turn, knob, 1),
            pygame.K_SPACE: partial(setattr, playground, "paused", not playground.paused),
            pygame.K_s: self._step,
            pygame.K_r: partial(playground.again, reseed=True),
            pygame.K_d: playground.restore,
            pygame.K_n: playground.next_example,
            pygame.K_w: partial(setattr, self, "_changes", not self._changes),
            pygame.K_RETURN: self._let_it_drive,
        }
        actions.get(key, lambda: None)()

    def handle(self, event: pygame.event.Event, canvas: Canvas) -> None:
        if event.type == pygame.KEYDOWN:
            self._press(key_of(event))
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            for row in range(len(KNOBS)):
                if (box := canvas.rect(_knob_box(row))).collidepoint(event.pos):
                    self._knob = row
                    self._press(pygame.K_LEFT if event.pos[0] < box.centerx else pygame.K_RIGHT)
            for _, key, place in self._buttons():
                if canvas.rect(place).collidepoint(event.pos):
                    self._press(key)

    def _value(self, knob: Knob) -> str:
        playground = self.playground
        penalty = playground.settings.penalty(len(playground.learner.buffer))
        usual = {"learning_rate": LEARNING_RATES["adam"], "l2": penalty}
        chosen = getattr(playground.settings, knob.setting)
        value = usual[knob.setting] if chosen is None else chosen
        if isinstance(value, bool):
            return "on" if value else "off"
        sign = "±" if knob.setting == "initial_range" and value > 0 else ""
        return sign + np.format_float_positional(value, 3, fractional=False, trim="-")

    def _draw_controls(self, canvas: Canvas) -> None:
        playground = self.playground
        canvas.box((10, 10, 250, 634), PANEL, 8)
        canvas.text("Backpropagation", 22, 36, 20, bold=True)
        gradient = playground.settings.gradient
        canvas.text("with your own gradient" if gradient else "Break it, and see why.", 22, 62, 13, FAINT)
        for row, knob in enumerate(KNOBS):
            left, top, width, height = box = _knob_box(row)
            canvas.text(knob.title, left, top - 12, 13, FAINT)
            canvas.box(box, BACKGROUND, 6)
            if row == self._knob:
                canvas.box(box, NETWORK, 6, outline=2)
            y = top + height / 2
            position = playground.position(knob)
            canvas.text("◀", left + 12, y, 14, TEXT if position else LINE)
            canvas.text(
                "▶", left + width - 12, y, 14, TEXT if position < len(knob.values) - 1 else LINE, anchor="midright"
            )
            canvas.text(
                self._value(knob),
                left + width / 2,
                y,
                15,
                WARNING if playground.hint(knob) else TEXT,
                bold=True,
                anchor="center",
            )
        for label, _, (left, top, width, height) in self._buttons():
            canvas.box((left, top, width, height), LINE, 6)
            canvas.text(label, left + width / 2, top + height / 2, 14, anchor="center")

    def _draw_cost(self, canvas: Canvas) -> None:
        """Plot the cost of this run and of the run before, on a logarithmic scale."""
        playground = self.playground
        left, top, width, height = _CURVE
        curve = np.reshape(playground.learner.curve, (-1, 4))  # column 0 is the views seen, and column 1 is the cost
        updates = playground.learner.updates
        canvas.box((270, 470, 616, 174), PANEL, 8)
        if playground.problem:
            state = "stopped"
        elif playground.paused:
            state = "paused"
        else:
            state = "done" if playground.finished else "learning"
        canvas.text(f"Cost J, update {updates}: {state}", 282, 486, 13, bold=True)
        canvas.text(playground.source, left, 631, 12, FAINT, room=width)
        canvas.line([(left, top), (left, top + height), (left + width, top + height)], LINE)
        if not len(costs := np.concatenate([curve[:, 1], playground.earlier[:, 1]])):
            return
        low = float(costs.min())
        high = float(min(costs.max(), 1.5 * curve[:, 1].max(initial=costs.min()))) * 1.001
        for y, cost in ((top + 4, high), (top + height - 4, low)):
            canvas.text(f"{cost:.1f}", left - 6, y, 12, FAINT, anchor="midright")
        runs = ((610, "run before", playground.earlier, FAINT), (770, "this run", curve, NETWORK))
        for x, name, rows, colour in runs:
            if len(rows):
                across = (rows[:, 0] / VIEWS / max(UPDATES, updates)).clip(0, 1)
                down = (np.log(high / rows[:, 1]) / np.log(high / low)).clip(0)
                canvas.line(np.column_stack([left + width * across, top + height * down]), colour, 2)
                canvas.text(f"{name} {rows[-1, 1]:.1f}", x, 486, 12, colour)

    def _draw_trial(self, canvas: Canvas) -> None:
        """Draw the test drive: each car's position across its lane, and the verdict."""
        trial = self.playground.trial
        canvas.box((894, 470, 376, 174), PANEL, 8)
        canvas.text("Test drive, with a kick every 10 s", 906, 486, 13, bold=True)
        canvas.box((982, 502, 200, 112), BACKGROUND)
        for x in (982, 1182):
            canvas.line([(x, 502), (x, 614)], FAINT, 2)
        canvas.line([(1082, 502), (1082, 614)], LINE)
        canvas.text("off", 962, 558, 12, FAINT, anchor="midright")
        canvas.text("off", 1202, 558, 12, FAINT)
        world, half_width = trial.world, trial.world.roadmap.half_width
        shares = world.offset / (INTERVENTION_M if half_width is None else half_width[world.sample])
        for row, share in enumerate(shares.tolist()):
            canvas.box(
                (1076 + 100 * share, 504 + row * 108 / len(shares), 12, 5), PERSON if abs(share) > 0.7 else NETWORK
            )
        verdict = f"Passed: {trial.verdict}" if trial.ready else trial.verdict
        canvas.text(verdict, 1082, 630, 13, NETWORK if trial.ready else TEXT, bold=trial.ready, anchor="center")

    def draw(self, canvas: Canvas, notice: str) -> None:
        playground = self.playground
        state = (
            canvas.surface,
            canvas.surface.get_size(),
            playground.settings,
            playground.paused,
            playground.problem,
            self._knob,
            self._changes,
            notice,
        )
        if state != self._drawn:
            self._drawn = state
            canvas.surface.fill(BACKGROUND)
            self._draw_controls(canvas)
            self._draw_hint_and_keys(canvas, notice)
        draw_network(canvas, playground, self._changes)
        self._draw_cost(canvas)
        self._draw_trial(canvas)

    def _draw_hint_and_keys(self, canvas: Canvas, notice: str) -> None:
        playground = self.playground
        hints = filter(None, map(playground.hint, (KNOBS[self._knob], *KNOBS)))
        problem = notice or playground.problem
        canvas.box((10, 652, 1260, 32), WARNING if problem else PANEL, 8)
        canvas.sentence(
            problem or next(hints, _WELCOME), 640, 668, 15, BACKGROUND if problem else TEXT, anchor="center", room=1240
        )
        canvas.keys(_KEYS, 12, 702)


def _knob_box(row: int) -> Box:
    return 22, 112 + 62 * row, 226, 32
