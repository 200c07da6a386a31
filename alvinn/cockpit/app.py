"""The cockpit: what each key does, and which screen is shown."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import pygame

from alvinn.cockpit.canvas import Canvas
from alvinn.cockpit.controls import Controls, key_of
from alvinn.cockpit.dashboard import VIEW, Dashboard, advice
from alvinn.cockpit.gamepad import Gamepads
from alvinn.cockpit.garage import GENERATED, Garage, Preferences, choices
from alvinn.cockpit.handover import Control
from alvinn.cockpit.notice import Notice
from alvinn.cockpit.playground import Playground
from alvinn.cockpit.playground_screen import PlaygroundScreen
from alvinn.cockpit.race import RIVALS
from alvinn.cockpit.real_time import RealTime
from alvinn.cockpit.screens import GarageScreen, draw_help
from alvinn.cockpit.session import ERASE_S, HUMAN, Session
from alvinn.cockpit.setting_out import home_session
from alvinn.cockpit.sketch import SketchScreen
from alvinn.simulation.record import header_of
from alvinn.training.context import Context
from alvinn.training.live.learner import LiveLearner, warm_up
from sim.car import load_car
from sim.defaults import CIRCUIT, TRACKS
from sim.errors import InputError

K = TypeVar("K")
Actions = dict[K, Callable[[], None]]
_BUTTONS = {0: pygame.K_SPACE, 1: pygame.K_BACKSPACE, 2: pygame.K_p}
_NOTICE_LENGTH = 200  # characters that fit in a notice
_MODIFIERS = range(pygame.K_LCTRL, pygame.K_RGUI + 1)


class Cockpit:
    """`roaming` lets the garage change the road. It ends by itself after `ticks` steps, if that is given."""

    def __init__(
        self, session: Session, preferences: Preferences, ticks: int | None = None, roaming: bool = False
    ) -> None:
        self.running, self._ticks, self._roaming = True, ticks, roaming
        self.preferences, self.notice = preferences, Notice()
        self.controls = Controls(Gamepads(preferences.gamepads, partial(self.notice.attempt, preferences.save)))
        self.sheet: GarageScreen | SketchScreen | PlaygroundScreen | str | None = None  # or "help"
        self.recordings: list[Path] = []
        self._has_handed_over = False
        self._drawn: tuple[pygame.Surface, str] | None = None  # where the instruments are, and with what notice
        self._seat(session)
        for problem in session.garage.problems if session.garage else ():
            self.notice.say(problem)

    def _seat(self, session: Session) -> None:
        self.session, self.dashboard = session, Dashboard(session)
        self._place, self.controls.gamepads.pedals = self.preferences.place, bool(session.world.pedals)
        if session.garage:
            warm_up(Context.simulated(header_of(session.world), session.road))
        self.waiting = session.teacher == HUMAN and not session.autopilot  # for the first key
        self.paused, self._stale = False, True
        self._time = RealTime(session, self.controls, self.notice, self._ticks)

    def _pause(self) -> None:
        self.paused = not self.waiting
        self.controls.release()
        self.session.cut()

    def handle(self, event: pygame.event.Event, canvas: Canvas) -> None:
        self.controls.gamepads.handle(event)
        key = key_of(event) if event.type == pygame.KEYDOWN else None
        if event.type == pygame.JOYBUTTONDOWN:
            key = _BUTTONS.get(event.button)
        if event.type == pygame.WINDOWFOCUSLOST and self.session.teacher == HUMAN:
            self._pause()
        elif isinstance(self.sheet, GarageScreen):
            if key in (pygame.K_ESCAPE, pygame.K_g):
                self._leave_garage()
            else:
                self.sheet.handle(event, canvas)
        elif isinstance(self.sheet, SketchScreen):
            self._open_garage() if key == pygame.K_ESCAPE else self.sheet.handle(event, canvas)
        elif isinstance(self.sheet, PlaygroundScreen):
            if key in (pygame.K_ESCAPE, pygame.K_l):
                self.sheet = None
            else:
                self.sheet.handle(event, canvas)
        elif self.sheet:
            self.sheet = None if key or event.type == pygame.MOUSEBUTTONDOWN else self.sheet
        else:
            self.controls.handle(event, canvas.rect(VIEW))
            if key and key not in _MODIFIERS:
                self._press(key)
        self._stale |= event.type not in (pygame.MOUSEMOTION, pygame.JOYAXISMOTION)

    def _press(self, key: int) -> None:
        session = self.session
        standing: Actions[int] = {
            pygame.K_ESCAPE: partial(setattr, self, "running", False),
            pygame.K_h: self._open_help,
            pygame.K_F1: self._open_help,
            pygame.K_BACKSPACE: self._erase,
            pygame.K_r: session.reset,
            pygame.K_c: self._ask_for_axis,
        }
        rolling: Actions[int] = {
            pygame.K_UP: partial(session.change_speed, 1),
            pygame.K_DOWN: partial(session.change_speed, -1),
        }
        if session.race:
            standing |= {pygame.K_n: self._restart, pygame.K_v: partial(self._restart, next_rival=True)}
        if session.garage:
            standing |= {
                pygame.K_g: self._open_garage,
                pygame.K_s: self._save,
                pygame.K_l: partial(self.notice.attempt, self._open_playground),
            }
            rolling[pygame.K_t] = session.teach
            (rolling if session.arbiter else standing)[pygame.K_SPACE] = self._hand_over
        if key in standing:
            standing[key]()
        elif key == pygame.K_p and not (self.paused or self.waiting):
            self._pause()
        else:
            rolling.get(key, lambda: None)()
            self.waiting = self.paused = False

    def _hand_over(self) -> None:
        session = self.session
        if not session.hand_over():
            self.notice.say("There is no network to hand over to yet. Drive for a while first.")
        elif session.autopilot and session.draft and not (session.ready or session.draft.learner.start):
            self.notice.say("It has not passed its test drive yet, so be ready to steer.")
        self._has_handed_over |= session.autopilot

    def _restart(self, next_rival: bool = False) -> None:
        session = self.session
        session.restart(next_rival)
        self.waiting, self.paused = session.teacher == HUMAN and not session.autopilot, False
        if session.race and next_rival:
            rival = session.race.rival
            self.notice.say(f"You race the ghost of {RIVALS[rival]}. V chooses another." if rival else "No ghost.")

    def _erase(self) -> None:
        self.session.erase()
        self.notice.say(
            f"Erased the last {ERASE_S:g} seconds." if self.session.recorder else "Nothing is recorded yet."
        )

    def _ask_for_axis(self) -> None:
        if not self.controls.gamepads.forget():
            self.notice.say("No gamepad or wheel is plugged in.")

    def _save(self) -> None:
        def save(garage: Garage) -> None:
            saved = [f"{path.name} (test drive: {said})" for path, said in garage.save().items()]
            if sum(map(len, saved)) > _NOTICE_LENGTH:
                self.notice.say(f"Saved {len(saved)} networks in models/. The garage lists them.")
            else:
                self.notice.say(f"Saved in models/: {'; '.join(saved)}." if saved else "There is nothing new to save.")

        if self.session.garage:
            self.session.refresh()
            self.notice.attempt(partial(save, self.session.garage))

    def _open_help(self) -> None:
        self._pause()
        self.sheet = "help"

    def _open_garage(self) -> None:
        self._pause()
        self.session.refresh()
        self.notice.clear()
        actions: Actions[str] = {
            "Let them drive": partial(self._leave_garage, autopilot=True),
            "Teach this road": partial(self._leave_garage, autopilot=False),
            "Save networks": self._save,
        }
        if self._roaming:
            actions |= {"Go racing": self._go_racing, "Draw a track": partial(self.notice.attempt, self._open_sketch)}
        if self.session.garage:
            self.sheet = GarageScreen(self.session.garage, actions, self._roaming)

    def _open_playground(self) -> None:
        def drive(learner: LiveLearner) -> None:
            if not learner.pilot():
                raise InputError("It has learned too little to drive yet. Let it run for a second.")
            self.session.adopt(learner)
            self.session.hand_over()
            self.sheet, self.waiting, self.paused = None, False, False

        self._pause()
        self.notice.clear()
        self.sheet = PlaygroundScreen(
            Playground(self.session), lambda learner: self.notice.attempt(partial(drive, learner))
        )

    def _go_racing(self) -> None:
        chosen = self.preferences
        chosen.car, chosen.road, chosen.track = (
            "racer",
            CIRCUIT,
            TRACKS[0] if chosen.track == GENERATED else chosen.track,
        )
        self._leave_garage(autopilot=False)

    def _open_sketch(self) -> None:
        def drive(path: Path) -> None:
            self.preferences.track, self.preferences.reverse = path.name, False
            self._leave_garage(autopilot=False)

        self.sheet = SketchScreen(load_car(choices()["car"].get(self.preferences.car, "")), drive)

    def _leave_garage(self, autopilot: bool | None = None) -> None:
        garage, was_driving = self.session.garage, self.session.autopilot
        if garage and self._place != self.preferences.place:
            try:
                session = home_session(garage)
            except (InputError, OSError) as error:
                self.notice.say(str(error))
                return
            self.notice.clear()
            self._close_session()
            self._seat(session)
        self.sheet = None
        self.session.refresh()
        if autopilot is False:
            self.session.teach()
        elif (autopilot or was_driving) and not self.session.autopilot:
            self._hand_over()
        if self.session.autopilot:
            self.waiting = self.paused = False
        if garage:
            self.notice.attempt(garage.remember)

    def advance(self, seconds: float, canvas: Canvas) -> None:
        gamepads = self.controls.gamepads
        self._stale |= gamepads.prompt is not None
        gamepads.advance(seconds)
        self.notice.advance(seconds)
        if self.controls.touched and not self.sheet and (self.waiting or not gamepads.touched):
            self.waiting = self.paused = False
        if self.running and not (self.waiting or self.paused or self.sheet):
            self._stale |= self._time.advance(seconds)
            self.running = not self._time.over
        if isinstance(self.sheet, PlaygroundScreen):
            self.sheet.playground.advance()
            self.sheet.draw(canvas, self.notice.text)
            self._stale = True
        else:
            self._draw(canvas)

    def _draw(self, canvas: Canvas) -> None:
        notice, alarm = self.notice.text, self.session.control is Control.HANDED_BACK
        if self._stale or self.sheet or (canvas.surface, notice) != self._drawn:
            line = notice or (None if alarm else self.controls.gamepads.prompt) or advice(self.session)
            self.dashboard.draw_instruments(canvas, line, alarm and not notice)
            self._drawn, self._stale = (canvas.surface, notice), False
        self.dashboard.draw_view(canvas, self._time.share_of_step, "" if self.sheet else self._banner())
        if self._welcoming and not self.sheet:
            self.dashboard.draw_welcome(canvas)
        if isinstance(self.sheet, GarageScreen | SketchScreen):
            self.sheet.draw(canvas, notice)
        elif self.sheet:
            draw_help(canvas, bool(self.session.garage))

    @property
    def _welcoming(self) -> bool:
        return bool(self.waiting and self.session.garage and not (self.session.arbiter or self.session.draft))

    def _banner(self) -> str:
        session = self.session
        if self.waiting and not self._welcoming:
            keys = "↑" if session.world.pedals else "← or →"
            return (
                f"Press Space to watch, or {keys} to drive." if session.arbiter else f"Press {keys} to start driving."
            )
        if self.paused:
            return "Paused. Steer or press P to go on."
        if session.ready and not (self.waiting or session.autopilot or self._has_handed_over or session.race):
            return "READY. Press Space, and let go."
        return ""

    def _close_session(self) -> None:
        if self.session.recorder:
            self.recordings.append(self.session.recorder.path)
        self.session.close()

    def close(self) -> None:
        """Finish the recording, and keep whatever was learned and not yet saved."""
        try:
            self._close_session()
        finally:
            if self.session.garage:
                self.session.garage.save(asked=False)
