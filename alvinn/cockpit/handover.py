"""Who has the wheel while networks drive and a person touches the controls. The car is never left with no driver."""

from collections import deque
from enum import Enum

from sim.camera import RATE_HZ

TAKEOVER_S = 0.3  # of steering within RESUME_S, held or in taps, by which a person takes over. Less is a nudge
RESUME_S = 1.5  # without input, after which the network has the wheel again
BETWEEN_TAPS_S = 0.25  # for so long after any input, a person who has taken over keeps the wheel whatever happens
DISAGREEMENT = 0.15  # of the useful lock. The network resumes early if an untouched wheel is this far from its own


class Control(Enum):
    PERSON = "person"
    CORRECTING = "correcting"  # the person has taken the wheel from the network, and is teaching
    NUDGED = "nudged"  # the network drives, but for a tap on the wheel or a foot on a pedal. Nothing is learned
    NETWORK = "network"
    HANDED_BACK = "handed back"


class Handover:
    """It starts with the network in control."""

    def __init__(self) -> None:
        self._steered = deque[bool](maxlen=round(RESUME_S * RATE_HZ))
        self._idle_s, self._correcting = RESUME_S, False

    def step(self, steering: bool, pedalling: bool, fit: bool, disagreement: float) -> Control:
        """One tick. `fit` is whether a network would drive. `disagreement` is its steering's gap to the wheel."""
        touched = steering or pedalling
        self._steered.append(steering)
        self._idle_s = 0.0 if touched else self._idle_s + 1 / RATE_HZ
        if touched and (not fit or (steering and sum(self._steered) >= TAKEOVER_S * RATE_HZ)):
            self._correcting = True
        elif self._idle_s >= RESUME_S or (fit and self._idle_s > BETWEEN_TAPS_S and disagreement > DISAGREEMENT):
            self._correcting = False
        if self._correcting:
            return Control.CORRECTING
        return Control.HANDED_BACK if not fit else Control.NUDGED if touched else Control.NETWORK
