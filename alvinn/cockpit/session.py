"""One drive in the window: who has the wheel, what is recorded and what is learned. Nothing is drawn here."""

from collections import deque

import numpy as np

from alvinn.cockpit.garage import Draft, Garage, Subject
from alvinn.cockpit.handover import Control, Handover
from alvinn.cockpit.race import Race
from alvinn.data.files import PathLike
from alvinn.data.recorder import FileRecorder, Recorder
from alvinn.data.recording import NETWORK
from alvinn.data.summary import HISTOGRAM_BINS, histogram
from alvinn.driving.arbiter import Arbiter, Decisions
from alvinn.driving.pilot import Pilot
from alvinn.evaluation import racing
from alvinn.evaluation.readiness import ReadinessTest
from alvinn.simulation.adapters import ArbiterDriver
from alvinn.simulation.record import OFF_ROAD_M, header_of, record_tick
from alvinn.teaching.coach import Coach
from alvinn.training.live.learner import WORK_PER_FRAME, LiveLearner
from sim.camera import RATE_HZ
from sim.car import STEP_S
from sim.drivers import Command, scripted
from sim.errors import InputError
from sim.loop import LOST_M, Drive
from sim.road import Road
from sim.wheel import useful_lock
from sim.world import World

HUMAN = "human"
ERASE_S = 5.0
ACCELERATION = 6.0  # m/s², speeding up and braking
SPEED_STEP = 2.0
SPEEDS = (4.0, 30.0)
TRACE_S = 12


class Session:
    """One drive. A session with no garage has no networks, and only records.

    `teacher` may name a scripted driver, which then drives in place of the person. `unattended` is for a drive that no
    person watches: the scripted expert then steers during a hand-back, as in a test.
    """

    def __init__(
        self,
        world: World,
        path: PathLike,
        garage: Garage | None = None,
        *,
        teacher: str = HUMAN,
        unattended: bool = False,
        pilot_delay_s: float = 0.0,
    ) -> None:
        self.world, self.garage, self.teacher, self.unattended = world, garage, teacher, unattended
        self._path, self._pilot_delay_s = path, pilot_delay_s
        self._script = None if teacher == HUMAN else scripted(teacher, world)
        self._drive = Drive(world, self, LOST_M)
        self.recorder: FileRecorder | None = None  # made when a person first steers
        self.draft: Draft | None = None
        self.arbiter: Arbiter | None = None
        self.decision: Decisions | None = None

        self.race = Race(world) if world.scene.track or world.pedals else None
        self.wheel, self.pedal, self.touched = 0.0, 0.0, False  # the person's input, set by the window
        self.autopilot, self.control = False, Control.PERSON
        self.steering, self.pressed = 0.0, 0.0  # the steering and the pedal that the car got in the last tick
        self.cruise = world.cruise
        self._handover = Handover()
        self._steered = False  # the person steered during this tick
        # An error message for the window to show.
        self.problem = self.race.book.problems[0] if self.race and self.race.book.problems else ""
        self.before = world.pose  # the pose before the last tick, which the view interpolates from
        self.frame = world.frames[0]
        self.trace: deque[tuple[float, bool]] = deque(maxlen=TRACE_S * RATE_HZ)  # (steering, by the person)
        self.histogram = np.zeros(HISTOGRAM_BINS, int)
        self.was_lost = False
        self.coach = Coach(world)
        self._tested_version: tuple[object, ...] = ()  # identifies the weights that the test drive was last given
        self.trial = self.new_readiness_test() if garage and not unattended else None  # the draft's test drive
        self._work_calls = 0
        self.refresh()

    def new_readiness_test(self, kicks: bool = False) -> ReadinessTest:
        return ReadinessTest(self.world, self._road, kicks)

    @property
    def subject(self) -> Subject:
        return Subject(self._road, self.world.car)

    @property
    def ready(self) -> bool:
        return bool(self.draft and self.draft.pilot and self.trial and self.trial.ready)

    @property
    def _road(self) -> Road:
        return self.world.scene.roads[int(self.world.kind[0])]

    @property
    def road(self) -> str:
        return self._road.name

    @property
    def _listeners(self) -> list[Recorder]:
        return [each for each in (self.recorder, self.draft and self.draft.learner.labelling) if each]

    @property
    def on_show(self) -> Pilot | None:
        """The network that the dashboard shows: the one that is learning, or else the one that would steer."""
        if self.draft and not self.draft.learner.labelling.paused and not self.autopilot:
            return self.draft.pilot or self.draft.learner.start
        return self.arbiter.pilots[int(self.decision.network[0])] if self.arbiter and self.decision else None

    def refresh(self) -> None:
        """Update the test drive and the arbiter with the newest weights and the networks that are switched on."""
        if self.draft and self.garage:
            learner = self.draft.learner
            try:
                self.draft.pilot = self.garage.newest(self.draft)
            except InputError as error:  # the weights have diverged
                self.draft.pilot = None
                self.problem = str(error)
            if self.trial and self._tested_version != (version := (learner, learner.updates, learner.seconds)):
                self._tested_version = version
                if self.draft.pilot:
                    self.trial.offer(self.draft.pilot)
                else:
                    self.trial.restart()
        pilots = self.garage.pilots(self.world.car) if self.garage else []
        # A pilot with no reconstruction has no confidence to compare, so it can only drive alone.
        if not all(pilot.reconstructs for pilot in pilots):
            pilots = [pilot for pilot in pilots if pilot.reconstructs] or pilots[:1]
        if not pilots:
            self.arbiter = self.decision = None
            self.autopilot = False
            return
        # The person often has the wheel, so the car does not always follow the arbiter's steering.
        self.arbiter = self.arbiter or Arbiter(pilots, delay_s=self._pilot_delay_s, closed_loop=False)
        self.arbiter.set_pilots(pilots)
        if self.arbiter.confidences is None:
            self.decision = ArbiterDriver(self.arbiter).decide(self.frame[None], self.world.car)

    def hand_over(self) -> bool:
        """Give the wheel to the networks, or take it back. Returns False if there is no network to give it to."""
        self.refresh()
        self.autopilot = bool(self.arbiter) and not self.autopilot
        self.control = Control.NETWORK if self.autopilot else Control.PERSON
        self.touched = False
        self._handover = Handover()
        return bool(self.arbiter)

    def teach(self) -> None:
        """Take the wheel, and teach the road type under the car."""
        self._open_draft()
        self.autopilot, self.control = False, Control.PERSON

    def _open_draft(self) -> None:
        if self.garage:
            self.draft = self.garage.draft(self.subject, header_of(self.world), self.world.scene.seed)
            if self.trial and self.trial.world.scene.roads != (self._road,):
                self.trial = self.new_readiness_test()
            self.draft.on = True
            self.draft.learner.labelling.cut()

    def adopt(self, learner: LiveLearner) -> None:
        """Continue the lesson with `learner`. What the previous learner had learned is saved to a file first."""
        if self.garage:
            self.refresh()
            self.garage.save(asked=False)
            self.garage.drafts[self.subject] = Draft(learner)
            self.trial = self.new_readiness_test()
            self.arbiter = None
            self.teach()

    def change_speed(self, steps: int) -> None:
        self.cruise = float(np.clip(self.cruise + steps * SPEED_STEP, *SPEEDS))

    def cut(self) -> None:
        """Tell the recorder and the learner that the next frame does not follow on from the last."""
        for listener in self._listeners:
            listener.cut()

    def reset(self) -> None:
        """Put the car back in its lane. In a race, the lap no longer counts."""
        self.world.put_back(np.array([True]))
        if self.race:
            self.race.watch.clean = False
        self._moved()

    def restart(self, next_rival: bool = False) -> None:
        """Start the race again, against the next rival if `next_rival` is set."""
        if self.race:
            if next_rival:
                self.race.choose_rival(bool(self.arbiter))
            else:
                self.race.restart()
            self._moved()

    def _moved(self) -> None:
        self.before = self.world.pose
        self.cut()

    def erase(self) -> None:
        for listener in self._listeners:
            listener.erase_last(ERASE_S)
        self.refresh()

    def _decide(self) -> None:
        """Run the networks on the current frame, and decide who has the wheel for this tick."""
        world = self.world
        self.frame = world.frames[0]
        self.decision = ArbiterDriver(self.arbiter).decide(world.frames, world.car) if self.arbiter else None
        self._steered = self.touched
        self.touched = False
        if not (self.autopilot and self.decision):
            self.control = Control.PERSON
            return
        disagreement = abs(self.decision.steering[0] - self.wheel) / useful_lock(world.car, world.cars.speed)[0]
        fit = not self.decision.hand_back[0]
        self.control = self._handover.step(self._steered, bool(self.pedal), fit, disagreement)

    @property
    def off_road(self) -> bool:
        return bool(self.world.off_road[0] or self.world.strayed[0] > OFF_ROAD_M)

    @property
    def by_person(self) -> bool:
        return self.control in (Control.PERSON, Control.CORRECTING)

    def command(self, world: World) -> Command:
        """The command of whoever has the wheel. The driving loop calls this, because the session is its driver."""
        if self.by_person:
            return self._script.command(world) if self._script else Command(np.array([self.wheel]), pedal=self.pedal)
        if self.decision and self.control is not Control.HANDED_BACK:
            steering = np.array([self.wheel]) if self._steered else self.decision.steering
            return Command(steering, speed=self.decision.speed, pedal=self.pedal or np.nan)
        return Command(np.array([self.steering]), self.unattended, speed=0)  # the wheel is held while the car stops

    def tick(self) -> None:
        """Drive one step, and pass it on to the recorder, the learner, the race and the coach."""
        self._decide()
        cars = self.world.cars
        wanted = 0.0 if self.control is Control.HANDED_BACK and not self.unattended else self.cruise
        if not self.world.pedals:
            cars.speed = cars.speed + np.clip(wanted - cars.speed, -ACCELERATION * STEP_S, ACCELERATION * STEP_S)
        if self.by_person:
            self.recorder = self.recorder or FileRecorder(self._path, header_of(self.world))
            if not self.draft:
                self._open_draft()

        self.before = self.world.pose
        tick = record_tick(self._drive, self._listeners, self.teacher if self.by_person else NETWORK)
        self.was_lost = bool(tick.put_back[0])
        self.steering = float(tick.steering[0])
        self.pressed = float(tick.pedal[0])
        if self.was_lost or tick.restarted[0]:
            self.before = self.world.pose
        if self.race:
            driver: str | None
            if tick.handed_back[0] or (self.by_person and self._script):
                driver = None  # a scripted driver steered
            elif self.by_person or self.control is Control.NUDGED:
                driver = racing.YOU
            else:
                driver = racing.NETWORK
            try:
                self.race.add(tick, driver, self.arbiter.pilots if self.arbiter else ())
            except InputError as error:  # the lap could not be saved
                self.problem = str(error)
        self.trace.append((self.steering, self.by_person))
        if self.by_person:
            self.coach.add(tick)
            self.histogram += histogram(tick.steering)
        if self.draft and self.draft.learner.learning and self.world.ticks % (RATE_HZ // 3) == 0:
            self.refresh()

    def work(self) -> None:
        """Do one of a tick's WORK_PER_FRAME pieces of learning, and a step of the test drive if one is due."""
        self._work_calls += 1
        if self.draft and self.trial:
            self.draft.learner.work()
            if self.trial.running and (self.trial.promising or self._work_calls % WORK_PER_FRAME == 0):
                if not self.world.pedals:
                    self.trial.world.cars.speed[:] = self.cruise
                self.trial.step()
                self.draft.verdict = self.trial.verdict

    def close(self) -> None:
        if self.recorder:
            self.recorder.close()
