"""Chooses a network for each car, from the networks' recent confidence."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from alvinn.model.confidence import MIN_CONFIDENCE
from alvinn.net.costs import sigmoid
from sim.arrays import Array
from sim.errors import InputError

SMOOTHING_S = 0.11  # each network's log-odds are smoothed over this long, which is enough to ride out one bad frame
# A road rarely changes type, and a wrong network can lose the lane in a few frames. So a rival needs better odds than
# the network in control: by the first ratio, times up to the second if that network has driven for the last TENURE_S.
TAKEOVER_RATIO, TENURE_RATIO = 2.0, 8.0
TENURE_S = 2.0
# A shadow or a change of road type is a brief dip in confidence, and an unknown road is a lasting one. So the default
# rule hands back when the last second or so averages below MIN_CONFIDENCE, and resumes at RESUME.
LATELY_S = 1.2
RESUME = 0.8
SURE = 3.0  # log-odds are capped at this in that average, or a run of high ones would hide a doubt for too long
REST_S = 1.0  # while the network in control leads and is SURE, its rivals rest, and run only this often
HAND_BACK = -1


class Votes(NamedTuple):
    """What a rule chooses from."""

    steering: Array  # (cars, networks)
    confidence: Array  # (cars, networks), smoothed over time
    lately: Array  # (cars,): the best confidence, smoothed over longer
    in_control: Array  # (cars,): the rule's last choice; before the first, the most confident
    tenure: Array  # (cars, networks): the share of the last few seconds for which each network was in control


Rule = Callable[[Votes], Array]  # for each car, a network's index or HAND_BACK


def most_confident(votes: Votes) -> Array:
    """The default rule. Changing network and handing back both have hysteresis, so that neither flickers."""
    confidence = votes.confidence
    in_control = votes.in_control
    odds = confidence / (1 - confidence) * TENURE_RATIO**votes.tenure
    odds[np.arange(odds.shape[1]) == in_control[:, None]] *= TAKEOVER_RATIO
    choice: Array = odds.argmax(axis=1)
    needed = np.where(in_control == HAND_BACK, RESUME, MIN_CONFIDENCE)
    choice[votes.lately < needed] = HAND_BACK
    return choice


class _Average:
    """An exponential moving average of the values added over about the last `seconds`."""

    def __init__(self, seconds: float, rate_hz: float) -> None:
        self._share = -math.expm1(-1 / (seconds * rate_hz))
        self._value = np.zeros(0)

    def add(self, value: Array) -> Array:
        self._value = self._value + self._share * (value - self._value) if self._value.size else value.copy()
        return self._value


class Selector:
    """Applies a rule over one drive, and decides which networks need to run on each frame.

    Rivals rest only under the default rule. A custom rule gets every network's answer on every frame.
    """

    def __init__(self, cars: int, networks: int, rate_hz: float, rule: Rule) -> None:
        self._rule = rule
        self._frames = 0
        self._rest = math.ceil(REST_S * rate_hz) if rule is most_confident else 1
        self._smoothed = _Average(SMOOTHING_S, rate_hz)
        self._lately = _Average(LATELY_S, rate_hz)
        self._tenure = _Average(TENURE_S, rate_hz)
        self._log_odds = np.zeros((cars, networks))  # from the last frame that each network read
        self._choice: Array = np.full(cars, HAND_BACK)
        self.looking: Array = np.ones((cars, networks), bool)  # which networks must read each car's next picture

    def choose(self, steering: Array, log_odds: Array) -> tuple[Array, Array, Array]:
        """Choose from the (cars, networks) answers of the networks that were `looking`.

        Return each car's network, whether the rule declined to drive, and the confidences of all the networks. Where
        the rule declined, the network is the one that came closest.
        """
        latest = self._log_odds = np.where(self.looking, log_odds, self._log_odds)
        confidence = sigmoid(self._smoothed.add(latest))
        leader = latest.argmax(axis=1)
        lately = sigmoid(self._lately.add(np.minimum(latest.max(axis=1), SURE)))
        in_control = self._choice if self._frames else leader
        tenure = self._tenure.add((np.arange(latest.shape[1]) == in_control[:, None]) * float(self._frames > 0))
        votes = Votes(steering, confidence, lately, in_control, tenure)
        choice = self._checked(np.asarray(self._rule(votes)))
        declined = choice == HAND_BACK
        # Smoothed odds lag, so they can favour a rival that has just gone to rest. That rival has no answer for this
        # frame, so the last choice stands.
        self._choice = np.where(declined | self.looking[np.arange(len(choice)), choice], choice, votes.in_control)
        network = np.where(declined, np.where(self.looking, confidence, -1).argmax(axis=1), self._choice)

        self._frames += 1
        contested = (leader != self._choice) | ~(latest.max(axis=1) >= SURE) | (self._frames % self._rest == 0)
        self.looking = contested[:, None] | (np.arange(latest.shape[1]) == self._choice[:, None])
        return network, declined, confidence

    def _checked(self, choice: Array) -> Array:
        cars, networks = self.looking.shape
        whole = choice.dtype.kind in "iu" and choice.shape == (cars,)
        if not (whole and choice.min() >= HAND_BACK and choice.max() < networks):
            raise InputError(f"a rule must return an array of {cars} network indices, with -1 to hand back")
        return choice
