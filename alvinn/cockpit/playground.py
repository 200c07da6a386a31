"""The playground: one lesson, learned again and again with other settings. Nothing is drawn here."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from alvinn.cockpit.session import HUMAN, Session
from alvinn.simulation.record import header_of, record_scripted, teaching_world
from alvinn.training.context import Context
from alvinn.training.examples import targets
from alvinn.training.live.learner import LiveLearner
from alvinn.training.settings import Settings
from alvinn.training.trainer import Trainer
from sim.arrays import Array
from sim.camera import RATE_HZ
from sim.defaults import CLEAR
from sim.errors import InputError

UPDATES = 600  # in one run
OWN_S = 10  # a person's lesson is used once it is this long
SCRIPTED_S = 45  # the length of the scripted lesson that is used until then
EXAMPLE_UPDATES = 150  # each example is shown for this many updates
_OFFER_EVERY = 30  # the test drive gets new weights after this many updates
_TRIAL_EVERY = 3  # updates per step of the test drive, because a picture does not always have time for both
STUCK = 0.01  # an activation this near to 0 or 1 passes almost no error back


class Knob(NamedTuple):
    """A field of Settings that the user can change, and the values that it can take."""

    title: str
    setting: str
    values: tuple[Any, ...]
    lower: str  # the hint that is shown when the knob is below its default
    higher: str = ""  # the hint that is shown when the knob is above its default


KNOBS = (
    Knob(
        "Hidden units",
        "hidden",
        (1, 2, 4, 8, 16, 32, 64, 128),
        "With few hidden units each must stand for many roads. ALVINN drove with five: how few will do here?",
        "More hidden units cost time. See whether the cost or the driving improves.",
    ),
    Knob(
        "Learning rate",
        "learning_rate",
        (0.00002, 0.0002, None, 0.02, 0.2, 2.0),
        "Small steps go safely downhill, but do not get far. Compare the curve with the run before.",
        "Large steps overshoot the valley. Watch the cost, and the activations being driven to 0 and 1.",
    ),
    Knob(
        "Penalty λ",
        "l2",
        (0.0, None, 10.0, 100.0, 1000.0),
        "With no penalty nothing shrinks the random noise that the weights start with.",
        "λ pulls every weight toward 0. The weights get smoother, until they are too weak to make a hill.",
    ),
    Knob(
        "Starting weights",
        "initial_range",
        (0.0, 0.03, 0.3, 3.0),
        "From zero, every hidden unit gets the same error and so the same update. The units stay identical.",
        "Large weights start the units near 0 or 1, where the slope a (1 − a) is flat and little error gets back.",
    ),
    Knob(
        "Shifted views",
        "views",
        (False, True),
        "Without views the network sees only where its teacher drove. The cost falls sooner, but can the car recover?",
    ),
)


class Example(NamedTuple):
    picture: Array  # (3, 960)
    x: Array  # (1, 960)
    y: Array  # (1, outputs)


def _lesson(session: Session) -> tuple[LiveLearner, str]:
    """A learner that holds the lesson, and a description of the lesson. See OWN_S for whose lesson is used."""
    assert session.garage
    draft = session.garage.drafts.get(session.subject)
    if draft and len(draft.learner.buffer) >= OWN_S * RATE_HZ:
        whose = (
            "a lesson begun by a scripted driver"
            if draft.learner.scripted or session.teacher != HUMAN
            else "your lesson"
        )
        return draft.learner, f"{len(draft.learner.buffer) / RATE_HZ:.0f} s of {whose} on {session.road}"
    world, road = session.world, session.subject.road
    assert road
    scene = world.scene
    world = teaching_world(
        [road], scene.seed, world.held_speed, [CLEAR, *scene.conditions], world.delay_s, world.car, scene.track
    )
    learner = LiveLearner(Context.simulated(header_of(world), road.name), settings=session.garage.settings)
    record_scripted(world, "novice", SCRIPTED_S * RATE_HZ, learner.labelling)
    learner.scripted = True
    return learner, f"{SCRIPTED_S} s of a scripted driver, until you have driven {OWN_S} s yourself"


class Playground:
    def __init__(self, session: Session) -> None:
        self._original_learner, self.source = _lesson(session)
        self.settings = self._original_learner.settings
        self.trial = session.new_readiness_test(kicks=True)
        self.paused = False
        self._seed = 0
        self.earlier: Array = np.zeros((0, 4))  # the curve of the run before
        self._begin()

    def _begin(self) -> None:
        self.learner = self._original_learner.afresh(self.settings, self._seed)
        self.problem = ""
        self.learner.study()
        self.trainer.descent.gives_up = False
        self.trial.restart()
        self.before = self.trainer.network.vector.copy()  # the weights before the latest update
        self.next_example()

    @property
    def trainer(self) -> Trainer:
        assert self.learner.trainer
        return self.learner.trainer

    @property
    def finished(self) -> bool:
        return self.learner.updates >= UPDATES or bool(self.problem)

    def again(self, reseed: bool = False) -> None:
        """Learn the lesson again from the start. With `reseed`, the random weights and examples are new."""
        if reseed:
            self._seed += 1
        if len(self.learner.curve) > 2:
            self.earlier = np.array(self.learner.curve)
        self._begin()

    def position(self, knob: Knob) -> int:
        return knob.values.index(getattr(self.settings, knob.setting))

    def turn(self, knob: Knob, steps: int) -> None:
        if 0 <= (position := self.position(knob) + steps) < len(knob.values):
            self.settings = replace(self.settings, **{knob.setting: knob.values[position]})
            self.again()

    def restore(self) -> None:
        """Go back to the default settings, but keep the user's own gradient function."""
        self.settings = Settings(gradient=self.settings.gradient)
        self.again()

    def hint(self, knob: Knob) -> str:
        turned = self.position(knob) - knob.values.index(getattr(Settings(), knob.setting))
        return knob.lower if turned < 0 else knob.higher if turned else ""

    def next_example(self) -> None:
        """Choose a new example to show. Training's clutter is left out, because it would hide the road."""
        examples = self.trainer.examples
        planes, labels = examples.views(*self.learner.buffer.draw(1))
        x = examples.retina.inputs(examples.retina.log_images(planes))
        steering = examples.labeller.steering(labels["lookahead"])
        self.example = Example(planes[0], x, targets(examples.code, examples.pace, steering, labels["pace"], x))

    def update(self) -> None:
        """Take one step of gradient descent."""
        if self.problem:
            return
        learner = self.learner
        self.before = self.trainer.network.vector.copy()
        try:
            learner.study()
            if learner.updates % _OFFER_EVERY == 0 and (pilot := learner.pilot()):
                self.trial.offer(pilot)
        except InputError as error:
            self.problem = str(error)
            self.trial.restart()

    def advance(self) -> None:
        """Do the learning and test driving that fit in one picture."""
        if self.paused:
            return
        if not self.finished:
            self.update()
            if self.learner.updates % EXAMPLE_UPDATES == 0:
                self.next_example()
        if self.finished or self.learner.updates % _TRIAL_EVERY == 0:
            self.trial.step()
