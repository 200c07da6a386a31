"""The screens that cover the dashboard: help and the garage."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pygame

from alvinn.cockpit.canvas import BACKGROUND, FAINT, LINE, NETWORK, PANEL, TEXT, Box, Canvas
from alvinn.cockpit.garage import GENERATED, Draft, Garage, Saved, Subject, choices
from sim.car import VAN

_DRIVING_HELP = [
    ("← →  or  A D", "Turn the wheel. The wheel returns when you let go, so tap to hold a bend."),
    ("Mouse", "Hold the left button on the road and move sideways."),
    ("Gamepad", "Plug one in, and turn it and press its pedals when asked. C asks again."),
    ("↑ ↓", "Faster, slower. In the racer they are the throttle and the brake."),
    ("N   V", "On a track, N restarts from the grid, and V chooses whose ghost to race."),
    ("P", "Pause (gamepad button 3)."),
    ("R", "Put the car back in its lane."),
    ("Backspace", "Erase the last five seconds, and what was learned from them (button 2)."),
]
_TEACHING_HELP = [
    ("Space", "Hand the wheel to the networks, or take it back (button 1)."),
    ("Any steering", "A tap nudges a network's car. Hold to take over and teach; let go and the network drives."),
    ("T", "Teach the road type you are on. A saved network is copied, never changed."),
    ("S", "Save what has been learned."),
    ("L", "Look inside: watch backpropagation, step it, and change how the network learns."),
    ("G", "The garage: roads, weather, cars, tracks, and which networks are on."),
]
_ROWS = 12


def sheet(canvas: Canvas, title: str, footer: str) -> None:
    """Dim the dashboard, and draw an empty panel over it with a title and a footer."""
    canvas.dim()
    canvas.box((40, 50, 1200, 620), PANEL, 12)
    canvas.text(title, 70, 90, 24, bold=True)
    canvas.sentence(footer, 70, 646, 13, FAINT, room=1140)


def draw_help(canvas: Canvas, teaching: bool) -> None:
    sheet(canvas, "How to drive", "Press any key to go back.")
    rows = [*_DRIVING_HELP, *(_TEACHING_HELP if teaching else ()), ("Esc", "Quit. The recording is always kept.")]
    for index, (key, meaning) in enumerate(rows):
        canvas.text(key, 186, 128 + 29 * index, 15, NETWORK, bold=True)
        canvas.text(meaning, 350, 128 + 29 * index, 15)
    canvas.text(
        "The network sees only the 30×32 retina. Its hidden units feed 30 output units, whose hill is the steering.",
        186,
        570,
        14,
        FAINT,
    )
    canvas.text(
        "They also reconstruct the retina. The better the reconstruction, the more confident the network is.",
        186,
        592,
        14,
        FAINT,
    )


@dataclass
class _Item:
    label: str
    mark: str
    on: bool
    act: Callable[[], None]
    note: str = ""


class GarageScreen:
    """Columns of things to click, or to reach with the arrow keys and press Enter on."""

    _COLUMNS = (  # title, left, width
        ("Road", 70.0, 140.0),
        ("Conditions", 220.0, 120.0),
        ("Car", 350.0, 120.0),
        ("Track", 480.0, 200.0),
        ("Networks", 690.0, 330.0),
        ("Then", 1030.0, 180.0),
    )

    def __init__(self, garage: Garage, actions: dict[str, Callable[[], None]], can_move: bool) -> None:
        self.garage, self._actions, self._can_move = garage, actions, can_move
        self._choices = choices()
        self._column, self._row = (0 if can_move else len(self._choices)), 0

    def _items(self) -> list[list[_Item]]:
        garage, chosen = self.garage, self.garage.preferences

        def options(setting: str) -> list[_Item]:
            now = getattr(chosen, setting)
            if setting == "conditions" and self._can_move:
                ticked = {name: name in now.split(",") for name in self._choices[setting]}
                return [_Item(name, "☐☑"[on], on, partial(chosen.switch, name)) for name, on in ticked.items()]
            return [
                _Item(name, "○●"[name == now], name == now, partial(chosen.choose, setting, name))
                for name in self._choices[setting]
                if self._can_move
            ]

        def checkbox(network: Saved | Draft, subject: Subject, name: str, note: str) -> _Item:
            label = name if subject.car == VAN else f"{name}, {subject.car.name}"
            return _Item(label, "☐☑"[network.on], network.on, partial(setattr, network, "on", not network.on), note)

        networks = [
            checkbox(draft, subject, draft.pilot.name, "learning, not saved")
            for subject, draft in garage.drafts.items()
            if draft.pilot and draft.unsaved
        ]
        networks += [
            checkbox(each, each.subject, each.pilot.name, each.key if each.pilot.reconstructs else f"alone: {each.key}")
            for each in garage.saved
        ]
        buttons = [_Item(label, "", True, act) for label, act in self._actions.items()]
        *others, tracks = map(options, self._choices)
        if self._can_move and chosen.track != GENERATED:
            turn = partial(setattr, chosen, "reverse", not chosen.reverse)
            tracks.append(_Item("the other way round", "☐☑"[chosen.reverse], chosen.reverse, turn))
        return [*others, tracks, networks, buttons]

    def _placed(self) -> list[tuple[int, int, _Item, Box]]:
        """The visible items, as (column, row, item, box). The focused column scrolls to keep the focus in view."""
        placed: list[tuple[int, int, _Item, Box]] = []
        for column, (items, (_, left, width)) in enumerate(zip(self._items(), self._COLUMNS, strict=True)):
            first = self._row // _ROWS * _ROWS if column == self._column else 0
            for row, item in list(enumerate(items))[first : first + _ROWS]:
                placed.append((column, row, item, (left, 160.0 + 36 * (row - first), width, 31.0)))
        return placed

    def _move(self, across: int, down: int) -> None:
        items = self._items()
        self._column = (self._column + across) % len(items)
        while not items[self._column]:
            self._column = (self._column + (across or 1)) % len(items)
        self._row = max(0, min(self._row + down, len(items[self._column]) - 1))

    def handle(self, event: pygame.event.Event, canvas: Canvas) -> None:
        moves = {
            pygame.K_LEFT: (-1, 0),
            pygame.K_RIGHT: (1, 0),
            pygame.K_TAB: (1, 0),
            pygame.K_UP: (0, -1),
            pygame.K_DOWN: (0, 1),
        }
        if event.type == pygame.KEYDOWN:
            self._move(*moves.get(event.key, (0, 0)))
            if event.key in (pygame.K_RETURN, pygame.K_KP_ENTER, pygame.K_SPACE):
                self._items()[self._column][self._row].act()
        elif event.type == pygame.MOUSEWHEEL:
            under = [
                column for column, _, _, box in self._placed() if canvas.rect(box).collidepoint(pygame.mouse.get_pos())
            ]
            self._column = under[0] if under else self._column
            self._move(0, -3 * event.y)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            for column, row, item, box in self._placed():
                if canvas.rect(box).collidepoint(event.pos):
                    self._column, self._row = column, row
                    item.act()

    def draw(self, canvas: Canvas, notice: str) -> None:
        sheet(canvas, "Garage", notice or "Click, or use the arrow keys and Enter. Esc or G goes back to the road.")
        for items, (title, left, width) in zip(self._items(), self._COLUMNS, strict=True):
            canvas.text(title, left, 138, 15, FAINT, bold=True)
            if not items:
                canvas.text("None yet: teach a road." if title == "Networks" else "Fixed here.", left, 176, 13, FAINT)
            elif len(items) > _ROWS:
                canvas.text(f"{len(items)} in all: ↓ or scroll", left, 604, 12, FAINT, room=width)
        for column, row, item, box in self._placed():
            left, top, width, height = box
            canvas.box(box, BACKGROUND if item.mark else LINE, 6)
            if (column, row) == (self._column, self._row):
                canvas.box(box, NETWORK, 6, outline=2)
            label = f"{item.mark}  {item.label}".strip()
            room = 128 if item.note else width - 20
            canvas.text(label, left + 10, top + height / 2, 14, TEXT if item.on else FAINT, room=room)
            canvas.text(item.note, left + width - 10, top + height / 2, 12, FAINT, anchor="midright", room=176)
