"""Gives the wheel to the most confident network, frame after frame, or hands it back."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from alvinn.data.files import PathLike
from alvinn.data.source import Picture, as_images, as_rgb
from alvinn.net.costs import sigmoid
from alvinn.pilot.camera_faults import FreezeWatch, shows_nothing
from alvinn.pilot.code import PACES
from alvinn.pilot.familiarity import FIT
from alvinn.pilot.pilot import Decision, Glance, Pilot, as_pilot
from alvinn.pilot.second_look import SIGNS
from alvinn.pilot.timing import Forecast, Timing
from sim.arrays import Array
from sim.camera import RATE_HZ
from sim.defaults import MAX_DELAY_S
from sim.errors import InputError, check_range

MAX_NETWORKS = 64
SMOOTHING_S = 0.11  # of each network's log-odds: enough to ride out one bad frame
LEAD = 2.0  # a rival takes over when its odds are this many times those of the network in control
# A shadow or a change of road type is a brief dip in confidence; an unknown road is a lasting one. So the
# arbiter hands back at once below LOST, or when the last second or so averages below FIT, and until it is at RESUME.
LATELY_S = 1.2
LOST, RESUME = 0.3, 0.8
SURE = 3.0  # higher log-odds add nothing to that average, or a run of them would hide a doubt for too long
TRUSTED, TRUSTED_AGAIN = 0.6, 0.75  # as FIT and RESUME, for the steering's own checks, whatever the rule says
REST_S = 1.0  # while the network in control leads and is SURE, its rivals look only this often
CAUSES = ("the camera shows nothing", "the camera is frozen", "no network knows this road")
HAND_BACK = -1


class Votes(NamedTuple):
    """What a rule chooses from."""

    steering: Array  # (cars, networks); NaN for the default rule, which has no use for it
    confidence: Array  # (cars, networks): familiarity, the chance that the road is its own, smoothed over time
    lately: Array  # (cars,): the best confidence, smoothed over longer
    in_control: Array  # (cars,): the rule's last choice; before the first, the most confident


Rule = Callable[[Votes], Array]  # for each car, a network's index or HAND_BACK


def most_confident(votes: Votes) -> Array:
    """The default rule. Both the change of network and the hand-back have hysteresis, against chatter."""
    confidence, in_control = votes.confidence, votes.in_control
    odds = confidence / (1 - confidence)
    odds[np.arange(odds.shape[1]) == in_control[:, None]] *= LEAD
    choice: Array = odds.argmax(axis=1)
    needed = np.where(in_control == HAND_BACK, RESUME, FIT)
    choice[(confidence.max(axis=1) < LOST) | (votes.lately < needed)] = HAND_BACK
    return choice


class Decisions(NamedTuple):
    """Each (cars,)."""

    steering: Array
    confidence: Array
    network: Array  # an index into the arbiter's pilots
    hand_back: Array
    speed: Array  # each NaN where the network has not learned it
    throttle: Array


class _Average:
    """Of what was added over about the last `seconds`."""

    def __init__(self, seconds: float, rate_hz: float) -> None:
        self._share, self._value = -math.expm1(-1 / (seconds * rate_hz)), np.zeros(0)

    def add(self, value: Array) -> Array:
        self._value = self._value + self._share * (value - self._value) if self._value.size else value.copy()
        return self._value


class _Memory:
    """Of one drive. Each array has a row for each car."""

    def __init__(self, cars: int, networks: int, rate_hz: float) -> None:
        self.frames = 0
        self.log_odds = np.zeros((cars, networks))  # from each network's latest look
        self.smoothed, self.lately, self.trust = (_Average(s, rate_hz) for s in (SMOOTHING_S, LATELY_S, LATELY_S))
        self.choice: Array = np.full(cars, HAND_BACK)
        self.network: Array = np.zeros(cars, int)  # the choice; on a hand-back, the one that came closest
        self.causes: Array = np.zeros((cars, len(CAUSES) + 1), bool)  # the last is doubt of the steering
        self.signs = np.zeros((cars, len(SIGNS)))
        self.freeze = FreezeWatch(rate_hz)
        self.forecast: Forecast | None = None


class Arbiter:
    def __init__(
        self,
        pilots: Sequence[Pilot | PathLike],
        rate_hz: float = RATE_HZ,
        rule: Rule = most_confident,
        hand_backs: bool = True,
        delay_s: float = 0.0,
    ) -> None:
        """`delay_s` is how much later the car acts on its steering than it did in the lesson."""
        check_range("the pilot's delay", delay_s, 0, MAX_DELAY_S)
        self.delay_s = delay_s
        check_range("rate_hz", rate_hz, 0.1, 1000)
        self.rate_hz, self.rule, self.hand_backs = rate_hz, rule, hand_backs
        self.names: list[str] = []
        self.set_pilots(pilots)

    def __repr__(self) -> str:
        return f"<Arbiter of {len(self.names)}: {', '.join(map(repr, self.names)):.120}>"

    def set_pilots(self, models: Sequence[Pilot | PathLike]) -> None:
        """Newer versions of the same networks carry on from the same state."""
        if isinstance(models, str) or not isinstance(models, Iterable):
            raise InputError("an arbiter takes a list of pilots, or of model files")
        pilots = list(map(as_pilot, models))
        check_range("the number of networks", len(pilots), 1, MAX_NETWORKS)
        headless = [f"network {n}, '{pilot.name}'," for n, pilot in enumerate(pilots, 1) if not pilot.familiarity]
        if headless and len(pilots) > 1:
            raise InputError(f"{headless[0]} has no reconstruction head, so it has no confidence and drives alone")
        self.pilots = pilots
        self._timing = Timing([pilot.geometry for pilot in pilots], self.rate_hz, self.delay_s)
        names: list[str] = []
        for number, pilot in enumerate(pilots, 1):
            names.append(f"{pilot.name} ({number})" if pilot.name in names else pilot.name)
        if names != self.names:
            self.names = names
            self.reset()

    def reset(self) -> None:
        """Forget the frames so far, as at the start of a drive."""
        self._memory = _Memory(0, 0, self.rate_hz)
        # (cars, networks) on the latest frames. That of the network in control counts its own checks too.
        self.confidences: Array | None = None

    def steer(self, image: Picture) -> Decision:
        """One car's next image: a 30×32 frame, or an image from the camera the networks were taught with."""
        steering, confidence, network, hand_back, *paces = map(np.ndarray.item, self.steer_batch(as_rgb(image)[None]))
        speed, throttle = (None if math.isnan(pace) else pace for pace in paces)
        confidence = confidence if self.pilots[0].familiarity else None
        return Decision(steering, confidence, self.names[network], hand_back, speed, throttle)

    def steer_batch(self, frames: Array | Sequence[Picture]) -> Decisions:
        """One frame for each car, uint8 (cars, 30, 32, 3), or one image each. Each car has its own memory."""
        images, eyes = as_images(frames), [pilot.eye for pilot in self.pilots]
        # A network from another camera gets its own crop of these images.
        size = next((s for s, _ in eyes if (s.rows, s.columns) == images.shape[1:3]), eyes[0][0])
        sights = {eye: eye[1].of_images(eye[0].sized(size.rows, size.columns), images) for eye in dict.fromkeys(eyes)}
        return self.steer_sights([sights[eye] for eye in eyes])

    def steer_sights(self, sights: Sequence[Array]) -> Decisions:
        """`steer_batch`, given what each pilot sees of the images."""
        cars = np.arange(len(sights[0]))
        if len(cars) != len(self._memory.choice):
            self._memory = _Memory(len(cars), len(self.pilots), self.rate_hz)
        # Networks glance at the road, and one is chosen for each car.
        memory, looking = self._memory, self._who_looks()
        glances = {
            index: pilot.glance(pilot.retina.light_of(sights[index][looking[:, index]]))
            for index, pilot in enumerate(self.pilots)
            if looking[:, index].any()
        }
        votes = self._vote(glances, looking)
        memory.choice = self._choose(votes, looking)
        declined = memory.choice == HAND_BACK
        network = np.where(declined, np.where(looking, votes.confidence, -1).argmax(axis=1), memory.choice)

        # That one looks again. It or the camera may still give cause to hand back.
        answers, trust, paces, seen = self._look_again(glances, looking, network, sights)
        blank, frozen = shows_nothing(seen), memory.freeze.frozen(seen)
        doubted = memory.trust.add(trust) < np.where(memory.causes[:, -1], TRUSTED_AGAIN, TRUSTED)
        memory.causes, memory.frames = np.column_stack([blank, frozen, declined, doubted]), memory.frames + 1
        hand_back = np.asarray(memory.causes.any(axis=1)) & self.hand_backs
        confidence = votes.confidence[cars, network] * trust * ~(blank | frozen)
        self.confidences, memory.network = votes.confidence.copy(), network
        self.confidences[cars, network] = confidence

        steering, memory.forecast = self._timing.steer(answers, network, memory.forecast)
        return Decisions(steering, confidence, network, hand_back, *self._paces(paces, confidence, hand_back))

    def why(self, car: int = 0) -> str:
        """Why it handed back on the latest frame; "" if it had no cause to."""
        if self.confidences is None or not (causes := self._memory.causes[car]).any():
            return ""
        sign = self.pilots[self._memory.network[car]].checks.worst(self._memory.signs[car])
        return (*CAUSES, sign)[int(causes.argmax())]

    @property
    def _own_rule(self) -> bool:
        """A rule of someone's own hears every network's steering and confidence on every frame."""
        return self.rule is not most_confident

    def _who_looks(self) -> Array:
        """(cars, networks)"""
        memory = self._memory
        everyone = self._own_rule or memory.frames % math.ceil(REST_S * self.rate_hz) == 0
        contested = (memory.log_odds.argmax(axis=1) != memory.choice) | ~(memory.log_odds.max(axis=1) >= SURE)
        return np.asarray((contested | everyone)[:, None] | (np.arange(len(self.pilots)) == memory.choice[:, None]))

    def _vote(self, glances: dict[int, Glance], looking: Array) -> Votes:
        memory, steering = self._memory, np.full(looking.shape, np.nan)
        for index, glance in glances.items():
            pilot = self.pilots[index]
            memory.log_odds[looking[:, index], index] = glance.log_odds
            if self._own_rule:
                steering[:, index] = pilot.code.decode(glance.outputs[:, pilot.heads.steering])
        confidence = sigmoid(memory.smoothed.add(memory.log_odds))
        lately = sigmoid(memory.lately.add(np.minimum(memory.log_odds.max(axis=1), SURE)))
        return Votes(steering, confidence, lately, memory.choice if memory.frames else memory.log_odds.argmax(axis=1))

    def _choose(self, votes: Votes, looking: Array) -> Array:
        choice, cars = np.asarray(self.rule(votes)), len(votes.lately)
        whole = choice.dtype.kind in "iu" and choice.shape == (cars,)
        if not (whole and choice.min() >= HAND_BACK and choice.max() < len(self.pilots)):
            raise InputError(f"a rule must return an array of {cars} network indices, with -1 to hand back")
        # Smoothed odds lag, so they can favour a rival that has just gone to rest. It has no answer for this frame.
        resting = (choice != HAND_BACK) & ~looking[np.arange(cars), choice]
        return np.where(resting, votes.in_control, choice)

    def _look_again(
        self, glances: dict[int, Glance], looking: Array, network: Array, sights: Sequence[Array]
    ) -> tuple[Array, Array, Array, Array]:
        """Each car's steering, trust, pace and sight, by its own network."""
        (answers, trust, paces), seen = np.empty((3, len(network))), np.empty_like(sights[0])
        for index in set(network.tolist()):
            own, glance = network == index, glances[index]
            if not (rows := own[looking[:, index]]).all():
                glance = Glance(*(part[rows] for part in glance))
            read = self.pilots[index].look_again(glance)
            answers[own], trust[own], paces[own] = read.steering, read.trust, read.pace
            self._memory.signs[own], seen[own] = read.signs, sights[index][own]
        return answers, trust, paces, seen

    def _paces(self, paces: Array, confidence: Array, hand_back: Array) -> Array:
        """Each car's speed, and its throttle."""
        both = np.full((len(PACES), len(paces)), np.nan)
        for index, pilot in enumerate(self.pilots):
            if pilot.pace and (own := self._memory.network == index).any():
                pace = pilot.cautious(paces[own], confidence[own])
                both[PACES.index(pilot.pace.kind), own] = np.where(hand_back[own], 0, pace)
        return both
