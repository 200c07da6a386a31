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
    """The main screen, which passes input to a session and draws it.

    With `roaming`, the garage may change the road. If `ticks` is given, the cockpit closes after that many steps.
    """

    def __init__(
        self, session: Session, preferences: Preferences, ticks: int | None = None, roaming: bool = False
    ) -> None:
        self.running = True
        self._ticks, self._roaming = ticks, roaming
        self.preferences = preferences
        self.notice = Notice()
        self.controls = Controls(Gamepads(preferences.gamepads, partial(self.notice.attempt, preferences.save)))
        # The screen that covers the dashboard, if any. The help screen has no state, so it is the string "help".
        self.sheet: GarageScreen | SketchScreen | PlaygroundScreen | str | None = None
        self.recordings: list[Path] = []
        self._has_handed_over = False
        self._drawn: tuple[pygame.Surface, str] | None = None  # the surface and the notice that were last drawn
        self._start_session(session)
        for problem in session.garage.problems if session.garage else ():
            self.notice.say(problem)

    def _start_session(self, session: Session) -> None:
        self.session = session
        self.dashboard = Dashboard(session)
        self._place = self.preferences.place
        self.controls.gamepads.pedals = bool(session.world.pedals)
        if session.garage:
            warm_up(Context.simulated(header_of(session.world), session.road))
        self.waiting = session.teacher == HUMAN and not session.autopilot  # the car waits for the first key
        self.paused = False
        self._stale = True  # the instruments need to be redrawn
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
            if key == pygame.K_ESCAPE:
                self._open_garage()
            else:
                self.sheet.handle(event, canvas)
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
        """Act on a key. Keys that are not in `stationary` also start a car that is waiting or paused."""
        session = self.session
        stationary: Actions[int] = {
            pygame.K_ESCAPE: partial(setattr, self, "running", False),
            pygame.K_h: self._open_help,
            pygame.K_F1: self._open_help,
            pygame.K_BACKSPACE: self._erase,
            pygame.K_r: session.reset,
            pygame.K_c: self._ask_for_axis,
        }
        starting: Actions[int] = {
            pygame.K_UP: partial(session.change_speed, 1),
            pygame.K_DOWN: partial(session.change_speed, -1),
        }
        if session.race:
            stationary |= {pygame.K_n: self._restart, pygame.K_v: partial(self._restart, next_rival=True)}
        if session.garage:
            stationary |= {
                pygame.K_g: self._open_garage,
                pygame.K_s: self._save,
                pygame.K_l: partial(self.notice.attempt, self._open_playground),
            }
            starting[pygame.K_t] = session.teach
            (starting if session.arbiter else stationary)[pygame.K_SPACE] = self._hand_over
        if key in stationary:
            stationary[key]()
        elif key == pygame.K_p and not (self.paused or self.waiting):
            self._pause()
        else:
            starting.get(key, lambda: None)()
            self.waiting = self.paused = False

    def _hand_over(self) -> None:
        session = self.session
        if not session.hand_over():
            self.notice.say("There is no network to hand over to yet. Drive for a while first.")
        elif session.autopilot and session.draft and not (session.ready or session.draft.learner.start):
            self.notice.say("The network has not passed its test drive yet, so be ready to steer.")
        self._has_handed_over |= session.autopilot

    def _restart(self, next_rival: bool = False) -> None:
        session = self.session
        session.restart(next_rival)
        self.waiting = session.teacher == HUMAN and not session.autopilot
        self.paused = False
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
            saved = [f"{path.name} (test drive: {verdict})" for path, verdict in garage.save().items()]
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
                raise InputError("The network has learned too little to drive yet. Let it learn for a second.")
            self.session.adopt(learner)
            self.session.hand_over()
            self.sheet = None
            self.waiting = self.paused = False

        self._pause()
        self.notice.clear()
        self.sheet = PlaygroundScreen(
            Playground(self.session), lambda learner: self.notice.attempt(partial(drive, learner))
        )

    def _go_racing(self) -> None:
        chosen = self.preferences
        chosen.car = "racer"
        chosen.road = CIRCUIT
        if chosen.track == GENERATED:
            chosen.track = TRACKS[0]
        self._leave_garage(autopilot=False)

    def _open_sketch(self) -> None:
        def drive(path: Path) -> None:
            self.preferences.track = path.name
            self.preferences.reverse = False
            self._leave_garage(autopilot=False)

        self.sheet = SketchScreen(load_car(choices()["car"].get(self.preferences.car, "")), drive)

    def _leave_garage(self, autopilot: bool | None = None) -> None:
        """Go back to the road, in a new session if another place was chosen.

        `autopilot` is True to let the networks drive, False to teach, or None to keep the present driver.
        """
        garage = self.session.garage
        was_driving = self.session.autopilot
        if garage and self._place != self.preferences.place:
            try:
                session = home_session(garage)
            except (InputError, OSError) as error:
                self.notice.say(str(error))
                return
            self.notice.clear()
            self._close_session()
            self._start_session(session)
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
        notice = self.notice.text
        alarm = self.session.control is Control.HANDED_BACK
        if self._stale or self.sheet or (canvas.surface, notice) != self._drawn:
            line = notice or (None if alarm else self.controls.gamepads.prompt) or advice(self.session)
            self.dashboard.draw_instruments(canvas, line, alarm and not notice)
            self._drawn = (canvas.surface, notice)
            self._stale = False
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
