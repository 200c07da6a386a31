"""Runs every network on every frame, and gives the wheel to the most confident or hands it back."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from alvinn.data.source import Picture, as_images, as_rgb
from alvinn.net.costs import sigmoid
from alvinn.pilot.checks import SIGNS
from alvinn.pilot.code import PACES
from alvinn.pilot.confidence import FIT
from alvinn.pilot.pilot import Decision, Panel, Pilot
from alvinn.pilot.retina import PIXELS, as_planes
from alvinn.pilot.timing import Memory, Timing
from sim.arrays import Array, dot
from sim.camera import FRAME_SHAPE, RATE_HZ
from sim.defaults import MAX_DELAY_S
from sim.errors import InputError, check_range

MAX_NETWORKS = 64
SMOOTHING_S = 0.11
LEAD = 2.0  # a rival takes over when its odds are this many times those of the network in control
# A shadow or a change of road type is a brief dip in confidence; an unknown road is a lasting one. So the
# arbiter hands back at once below LOST, or when the last second or so averages below FIT.
LATELY_S = 1.2
LOST, RESUME = 0.3, 0.8
SURE = 3.0  # higher log-odds add nothing to that average, or a run of them would hide a doubt for too long
TRUSTED, TRUSTED_AGAIN = 0.6, 0.75  # the same for the steering's own checks, whatever the rule says
CAUSES = ("the camera shows nothing", "the camera is frozen", "no network knows this road")
FROZEN_S = 0.4
MIN_COHERENCE = 0.15  # between neighbouring rows; pure noise has 0 ± 0.03, and a road at dusk over 0.4
HAND_BACK = -1
_MEAN = np.full((PIXELS, 1), 1 / PIXELS, np.float32)


class Votes(NamedTuple):
    """What a rule chooses from."""

    steering: Array  # (cars, networks)
    confidence: Array  # (cars, networks): calibrated, and smoothed over time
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


def _shows_nothing(frames: Array) -> Array:
    """Blank frames and pure noise, whatever any network makes of them."""
    green = frames.reshape(len(frames), -1)[:, 1::3].astype(np.float32)
    green -= green @ _MEAN
    row, rounding = FRAME_SHAPE[1], 0.1  # what is left of a blank frame is tiny, but perfectly coherent
    return np.asarray(dot(green[:, row:], green[:, :-row]) <= MIN_COHERENCE * dot(green, green) + rounding)


class Arbiter:
    def __init__(
        self,
        pilots: Sequence[Pilot],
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
        self._choice: Array = np.zeros(0, int)
        self.set_pilots(pilots)

    def __repr__(self) -> str:
        return f"<Arbiter of {len(self.names)}: {', '.join(map(repr, self.names)):.120}>"

    def set_pilots(self, pilots: Sequence[Pilot]) -> None:
        """Newer versions of the same networks carry on from the same state."""
        if not (isinstance(pilots, Iterable) and all(isinstance(pilot, Pilot) for pilot in pilots)):
            raise InputError("an arbiter takes a list of pilots; load_pilot(path) opens one")
        check_range("the number of networks", len(pilots), 1, MAX_NETWORKS)
        headless = [f"network {n}, '{pilot.name}'," for n, pilot in enumerate(pilots, 1) if not pilot.calibration]
        if headless and len(pilots) > 1:
            raise InputError(f"{headless[0]} has no reconstruction head, so it has no confidence and drives alone")
        self.pilots, self._panel, self._headless = list(pilots), Panel(pilots), bool(headless)
        self._pace = -np.expm1(-1 / (self.rate_hz * np.array([SMOOTHING_S] * len(pilots) + [LATELY_S])))
        self._timing = Timing([pilot.geometry for pilot in pilots], self.rate_hz, self.delay_s)
        names: list[str] = []
        for number, pilot in enumerate(pilots, 1):
            names.append(f"{pilot.name} ({number})" if pilot.name in names else pilot.name)
        if names != self.names:
            self.names = names
            self.reset()

    def reset(self) -> None:
        """Forget the frames so far, as at the start of a drive."""
        self.votes: Votes | None = None  # on the latest frames

    def steer_batch(self, frames: Array | Sequence[Picture]) -> Decisions:
        """One frame for each car, uint8 (cars, 30, 32, 3), or one image each. Each car has its own memory."""
        return self.steer_sights(self._panel.look(as_images(frames)))

    def steer_sights(self, sights: Sequence[Array]) -> Decisions:
        """`steer_batch`, with what each different `Pilot.eye` sees, in the pilots' order."""
        steering, log_odds, _ = self._panel.read(sights)
        frames = sights[0]
        # Each network's log-odds, and then the best of them, which is smoothed over longer.
        now = np.concatenate([log_odds, np.minimum(log_odds.max(axis=1, keepdims=True), SURE)], axis=1)
        pixels = np.concatenate(sights, axis=1).reshape(len(frames), -1)
        if fresh := self.votes is None or len(frames) != len(self._choice):
            self._smoothed, self._choice, self._still = now, log_odds.argmax(axis=1), np.zeros(len(frames))
            self._memory: Memory | None = None
        else:
            self._smoothed += (now - self._smoothed) * self._pace
            self._still = (self._still + 1) * (pixels == self._last).all(axis=1)
        self._last: Array = pixels
        confidences = sigmoid(self._smoothed)
        self.votes = Votes(steering, confidences[:, :-1], confidences[:, -1], self._choice)

        self._choice = np.asarray(self.rule(self.votes))
        if self.rule is not most_confident:
            self._check_choice(len(frames))
        declined = self._choice == HAND_BACK
        network = np.where(declined, self.votes.confidence.argmax(axis=1), self._choice)
        chosen = (np.arange(len(frames)), network)
        if len(sights) > 1:  # it is the chosen network's part of the picture that must show something
            frames = np.array(sights)[self._panel.eye_of[network], chosen[0]]
        answers, paces, trust, signs = self._second_looks(frames, network)
        self._trust: Array = trust if fresh else self._trust + (trust - self._trust) * self._pace[-1]
        doubted = self._trust < np.where(False if fresh else self._causes[-1], TRUSTED_AGAIN, TRUSTED)
        blank, frozen = _shows_nothing(frames), self._still >= FROZEN_S * self.rate_hz
        self._causes: Array = np.array([blank, frozen, declined, doubted])
        self._signs, self._network = signs, network
        confidence = self.votes.confidence[chosen] * trust * ~(blank | frozen)
        steering, self._memory = self._timing.steer(answers, network, self._memory)
        hand_back = np.asarray(self._causes.any(axis=0)) & self.hand_backs
        return Decisions(steering, confidence, network, hand_back, *self._cautious(paces, confidence, hand_back))

    def _cautious(self, paces: Array, confidence: Array, hand_back: Array) -> Array:
        """Each car's speed, and its throttle."""
        both = np.full((len(PACES), len(paces)), np.nan)
        for index, pilot in enumerate(self.pilots):
            if pilot.pace and (cars := self._network == index).any():
                pace = pilot.pace.cautious(paces[cars], confidence[cars])
                both[PACES.index(pilot.pace.kind), cars] = np.where(hand_back[cars], 0, pace)
        return both

    def _second_looks(self, sights: Array, network: Array) -> tuple[Array, Array, Array, Array]:
        """Each car's steering, pace, trust and signs, by the one network that it has chosen."""
        (answers, paces, trust), signs = np.empty((3, len(sights))), np.empty((len(sights), len(SIGNS)))
        for index in set(network.tolist()):
            pilot, cars = self.pilots[index], network == index
            answers[cars], paces[cars], signs[cars] = pilot.second_look(as_planes(sights[cars]))
            trust[cars] = sigmoid(pilot.checks.log_odds(signs[cars]))
        return answers, paces, trust, signs

    def why(self, car: int = 0) -> str:
        """Why it handed back on the latest frame; "" if it had no cause to."""
        if self.votes is None or not self._causes[:, car].any():
            return ""
        sign = self.pilots[self._network[car]].checks.worst(self._signs[car])
        return (*CAUSES, sign)[int(self._causes[:, car].argmax())]

    def _check_choice(self, cars: int) -> None:
        choice = self._choice
        whole = choice.dtype.kind in "iu" and choice.shape == (cars,)
        if not (whole and choice.min() >= HAND_BACK and choice.max() < len(self.pilots)):
            raise InputError(f"a rule must return an array of {cars} network indices, with -1 to hand back")

    def steer(self, image: Picture) -> Decision:
        """One car's next image: a 30×32 frame, or an image from the camera the networks were taught with."""
        steering, confidence, network, hand_back, *paces = map(np.ndarray.item, self.steer_batch(as_rgb(image)[None]))
        speed, throttle = (None if np.isnan(pace) else pace for pace in paces)
        return Decision(
            steering, None if self._headless else confidence, self.names[network], hand_back, speed, throttle
        )
