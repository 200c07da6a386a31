"""Who has the wheel while networks drive and a person touches the controls. The car is never left with no driver."""

from collections import deque
from enum import Enum

from sim.camera import RATE_HZ

TAKEOVER_S = 0.3  # a person takes over by steering this long within RESUME_S, held or in taps; less is a nudge
RESUME_S = 1.5  # the network takes the wheel again after this long without input
BETWEEN_TAPS_S = 0.25  # a person who has taken over always keeps the wheel for this long after any input
# The network resumes early if the untouched wheel differs from its steering by this share of the useful lock.
DISAGREEMENT = 0.15


class Control(Enum):
    PERSON = "person"
    CORRECTING = "correcting"  # the person has taken the wheel from the network, and is teaching
    NUDGED = "nudged"  # the network drives, while the person taps the wheel or presses a pedal; nothing is learned
    NETWORK = "network"
    HANDED_BACK = "handed back"


class Handover:
    """Decides at each tick who has the wheel. The network has it at first."""

    def __init__(self) -> None:
        self._steered = deque[bool](maxlen=round(RESUME_S * RATE_HZ))
        self._idle_s = RESUME_S
        self._correcting = False

    def step(self, steering: bool, pedalling: bool, fit: bool, disagreement: float) -> Control:
        """Advance by one tick, and return who has the wheel.

        `fit` is whether a network is able to drive. `disagreement` is the difference between the network's steering
        and the person's wheel, as a share of the useful lock.
        """
        touched = steering or pedalling
        self._steered.append(steering)
        self._idle_s = 0.0 if touched else self._idle_s + 1 / RATE_HZ
        if touched and (not fit or (steering and sum(self._steered) >= TAKEOVER_S * RATE_HZ)):
            self._correcting = True
        elif self._idle_s >= RESUME_S or (fit and self._idle_s > BETWEEN_TAPS_S and disagreement > DISAGREEMENT):
            self._correcting = False
        if self._correcting:
            return Control.CORRECTING
        if not fit:
            return Control.HANDED_BACK
        return Control.NUDGED if touched else Control.NETWORK
