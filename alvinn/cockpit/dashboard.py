"""The driving screen: the view, what is written over it, a line of advice, the panels and the keys."""

import numpy as np

from alvinn.cockpit.canvas import BACKGROUND, FAINT, NETWORK, PANEL, PERSON, TEXT, WARNING, Box, Canvas
from alvinn.cockpit.handover import Control
from alvinn.cockpit.lap_board import draw_speed, draw_times, gain_colours
from alvinn.cockpit.panels import draw_panels
from alvinn.cockpit.race import Result
from alvinn.cockpit.session import HUMAN, Session
from alvinn.training.live.labelling import OFF_THE_ROAD
from sim.camera import RATE_HZ
from sim.car import STEP_S
from sim.defaults import ENLARGED
from sim.toml_file import Colour
from sim.window.minimap import MiniMap
from sim.window.view import DriverView, between
from sim.world import World

VIEW: Box = (10, 10, 886, 498)
DRIVING_KEYS = [("← →", "steer"), ("↑ ↓", "speed"), ("P", "pause"), ("R", "reset"), ("⌫", "erase")]
TEACHING_KEYS = [("Space", "hand over"), ("T", "teach"), ("L", "look inside"), ("S", "save"), ("G", "garage")]
RACING_KEYS = [("N", "restart"), ("V", "ghost")]
LAST_KEYS = [("H", "help"), ("Esc", "quit")]


def _driver_label(session: Session) -> tuple[str, Colour]:
    """The label that says who is driving, and its colour."""
    if session.control is Control.HANDED_BACK:
        why = "the car is off the road" if session.off_road else session.arbiter.why() if session.arbiter else ""
        return f"⚠ Handed back: {why}" if why else "⚠ Handed back", WARNING
    if session.control is Control.CORRECTING:
        return "You are correcting", PERSON
    if not session.by_person and session.arbiter and session.decision:
        nudged = ", with your nudge" if session.control is Control.NUDGED else ""
        return f"Network {session.arbiter.names[int(session.decision.network[0])]} is driving{nudged}", NETWORK
    return ("You are driving" if session.teacher == HUMAN else f"The scripted {session.teacher} is driving", PERSON)


def advice(session: Session) -> str:
    """A line that tells a newcomer what to do next."""
    learner = session.draft.learner if session.draft else None
    if session.control is Control.HANDED_BACK:
        if session.unattended:
            return "The scripted expert steers until a network can drive again."
        remedy = "Press R to put it back on the road." if session.off_road else "Press T to teach this road."
        return f"The car stops unless you steer. {remedy}"
    if session.control is Control.CORRECTING:
        return "Your steering is the lesson. Let go, and the network drives again."
    if not session.by_person:
        if session.unattended:
            return "The most confident network steers."
        return "The network is driving. Steer to correct it, press L to look inside, or G for other roads and racing."
    if learner and learner.labelling.paused:
        return f"This is not {learner.road}, so learning waits. Press T to teach {session.road}."
    if learner and learner.labelling.skipping == OFF_THE_ROAD:
        return "You are off the road, so this teaches nothing. Steer back to the arrows, or press R."
    if session.coach.advice:
        return session.coach.advice[0]
    how = (
        "Follow the arrows, and brake when they turn red."
        if session.world.pedals
        else "Tap ← and → to keep to the arrows."
    )
    if not session.garage:
        return f"{how} Two minutes make a good lesson; Esc ends the drive."
    if session.ready:
        ending = ", or V to race it." if session.race else "."
        return f"The network passed its test drive. Press Space to hand over the wheel{ending}"
    if learner and learner.learning and not learner.labelling.skipping:
        return f"{how} A network is learning from you, until the bar below is full."
    return f"{how} A network will learn from your driving."


class Dashboard:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._view = DriverView(session.world)
        self._map: MiniMap | None = None
        self._map_result: Result | None = None  # the lap result that the map is coloured by

    def draw_instruments(self, canvas: Canvas, line: str, urgent: bool = False) -> None:
        """Draw everything except the view. `line` is the advice or notice under the view."""
        canvas.surface.fill(BACKGROUND)
        canvas.box((10, 514, 886, 36), WARNING if urgent else PANEL, 8)
        canvas.sentence(line, 453, 532, 15, BACKGROUND if urgent else TEXT, anchor="center", room=866)
        draw_panels(canvas, self.session)
        keys = [
            *DRIVING_KEYS,
            *(RACING_KEYS if self.session.race else ()),
            *(TEACHING_KEYS if self.session.garage else ()),
        ]
        canvas.keys([*keys, *LAST_KEYS], 12, 702)

    def draw_view(self, canvas: Canvas, share: float = 0.0, banner: str = "") -> None:
        """Draw the road and its overlays. `share` is how far through the current step the picture is, from 0 to 1."""
        session, world = self.session, self.session.world
        pose = between(session.before, world.pose, share)
        who, colour = _driver_label(session)
        race = session.race
        ghost, result = (race.ghost_at((1 - share) * STEP_S), race.result) if race else (None, None)
        self._view.draw(canvas.surface.subsurface(canvas.rect(VIEW)), pose, colour, ghost)
        if not self._map or self._map.size != canvas.pixels(128) or self._map_result is not result:
            self._map = MiniMap(world.scene, canvas.pixels(128), gain_colours(result) if result else ())
            self._map_result = result
        on_map = None if ghost is None else complex(world.roadmap.to_world(np.array([ghost]))[0])
        self._map.draw(canvas.surface, canvas.point(758, 20), pose, colour, on_map)
        if race:
            draw_times(canvas, race)
        if world.pedals:
            draw_speed(canvas, world, session.pressed, colour)

        _chip(canvas, who, 20, 20, BACKGROUND, colour, 16)
        where = ", ".join(filter(None, [world.roadmap.tracks[0].name, session.road, *sorted(world.scene.conditions)]))
        _chip(canvas, where if world.pedals else f"{where}  ·  {_speed_text(world)}", 20, 58, TEXT, BACKGROUND)
        if session.recorder:
            minutes, seconds = divmod(session.recorder.frames // RATE_HZ, 60)
            _chip(canvas, f"● recording {minutes}:{seconds:02d}", 20, 90, TEXT, BACKGROUND)
        half_width = world.roadmap.half_width
        room_m = 1.5 if half_width is None else half_width[world.sample[0]]
        _lane_gauge(canvas, float(world.offset[0]), room_m, world.car.small, colour)
        if banner:
            width = canvas.measure(banner, 20, bold=True) + 40
            canvas.box((453 - width / 2, 100, width, 48), BACKGROUND, 10)
            canvas.text(banner, 453, 124, 20, bold=True, anchor="center")

    def draw_welcome(self, canvas: Canvas) -> None:
        """Draw the first instructions, for someone who has no network yet."""
        canvas.box((213, 72, 480, 160), BACKGROUND, 12)
        canvas.text("Teach this car to drive", 453, 101, 24, bold=True, anchor="center")
        steps = (
            "Steer with ← and →, and keep to the arrows.",
            "A network learns from you, in about half a minute.",
            "When you see READY, press Space and let go.",
        )
        for row, step in enumerate(steps):
            canvas.circle(250, 140 + 31 * row, 11, NETWORK if row else PERSON)
            canvas.text(str(row + 1), 250, 140 + 31 * row, 13, BACKGROUND, bold=True, anchor="center")
            canvas.text(step, 272, 140 + 31 * row, 15)
        start = f"Press {'↑' if self.session.world.pedals else '← or →'} to start"
        _chip(canvas, start, 443 - canvas.measure(start, 18, True) / 2, 300, BACKGROUND, PERSON, 18)

    def film(self, canvas: Canvas, tick: int) -> None:
        """Drive on by one frame, and draw it."""
        self.session.tick()
        self.draw_instruments(canvas, advice(self.session), self.session.control is Control.HANDED_BACK)
        self.draw_view(canvas)


def _speed_text(world: World) -> str:
    speed = world.cars.speed[0] / world.car.scale
    return f"{speed:.1f} m/s" if world.car.small else f"{speed * 3.6:.0f} km/h"


def _chip(canvas: Canvas, text: str, x: float, y: float, ink: Colour, paper: Colour, size: float = 13) -> None:
    """Draw a label on a rounded box. `ink` is the colour of the text, and `paper` is the colour of the box."""
    bold = size > 13
    canvas.box((x, y, min(canvas.measure(text, size, bold), 690) + 20, size * 2), paper, 6)
    canvas.text(text, x + 10, y + size, size, ink, bold=bold, room=692)


def _lane_gauge(canvas: Canvas, offset_m: float, room_m: float, small: bool, colour: Colour) -> None:
    """Draw the car's place in its lane. The line in the middle is the lane's centre, and the triangle is the car."""
    x, y = 120, 482
    canvas.box((20, 448, 200, 50), BACKGROUND, 6)
    distance = f"{abs(offset_m) * 100 / ENLARGED:.0f} cm" if small else f"{abs(offset_m):.1f} m"
    where = "on" if abs(offset_m) < 0.05 else f"{distance} {'right' if offset_m > 0 else 'left'} of"
    canvas.text(f"{where} the lane centre", x, 461, 12, anchor="center")
    canvas.line([(x - 88, y), (x + 88, y)], FAINT)
    car = x + 82 * float(np.clip(offset_m / room_m, -1, 1))
    canvas.polygon([(car, y - 8), (car - 8, y + 8), (car + 8, y + 8)], colour)
    canvas.line([(x, y - 10), (x, y + 10)], TEXT, 2)
