"""Steps a session at the camera's rate, whatever the window's rate is. Learning runs in the pictures between ticks."""

from alvinn.cockpit.controls import Controls
from alvinn.cockpit.notice import Notice
from alvinn.cockpit.session import Session
from alvinn.training.live.learner import WORK_PER_FRAME
from sim.car import STEP_S


class RealTime:
    """Keeps a session in step with the clock. If `ticks` is given, the drive is over after that many steps."""

    def __init__(self, session: Session, controls: Controls, notice: Notice, ticks: int | None) -> None:
        self._session, self._controls, self._notice, self._ticks = session, controls, notice, ticks
        self._since_tick_s = 0.0
        self._work_left = 0  # pieces of learning still to do before the next tick

    @property
    def over(self) -> bool:
        return self._ticks is not None and self._session.world.ticks >= self._ticks

    @property
    def share_of_step(self) -> float:
        """How far this picture is from the last step to the next, from 0 to 1."""
        return self._since_tick_s / STEP_S

    def advance(self, seconds: float) -> bool:
        """Advance by one picture. Returns whether the world moved on."""
        self._pass_on_controls(seconds)
        self._since_tick_s += seconds
        starved = self._work_left == WORK_PER_FRAME  # a slow machine has no pictures between ticks to learn in
        ticked = False
        while self._since_tick_s >= STEP_S - 1e-9 and not self.over:
            self._since_tick_s -= STEP_S
            self._tick()
            ticked = True
            self._work_left = WORK_PER_FRAME
        if self._work_left and not ticked:
            self._work_left -= 1
            self._notice.attempt(self._session.work)
        elif starved and ticked:
            self._notice.attempt(self._session.work)
        return ticked

    def _pass_on_controls(self, seconds: float) -> None:
        session, controls = self._session, self._controls
        session.touched |= controls.steering
        if not (session.by_person or session.touched):
            controls.wheel = session.steering  # a person who takes over starts from the car's present steering
        controls.advance(seconds, session.world)
        session.wheel, session.pedal = controls.wheel, controls.pedal

    def _tick(self) -> None:
        session = self._session
        session.tick()
        if session.was_lost:
            self._notice.say("The car left the road and was put back. That stretch is not learned from.")
        if session.problem:
            self._notice.say(session.problem)
            session.problem = ""
