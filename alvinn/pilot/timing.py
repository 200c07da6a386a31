"""Turns a network's answer into steering for the right moment, from nothing but the steering already sent.

A network steers for a point some time ahead, which suits a car that is late by a third of that time. If the point is
further, as when the camera sees nothing near, the answer comes early and is held back. If the car is later than it
was in the lesson, the answer is carried forward to when the car will act on it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alvinn.data.geometry import AIM_LAGS, AIM_S, Geometry
from sim.arrays import Array

SLACK_S = 0.05  # an answer this early does no harm, and any smoothing makes a lagging car drive worse
_SURPRISES = np.diag([0, 0.03, 0, 0.3])  # in each part of the forecast's state, beside 1 for an answer's own noise


class Memory(NamedTuple):
    sent: Array  # (cars, frames): the latest steering, newest first
    state: Array  # (cars, 4): see `_Forecast`


class _Forecast:
    """A Kalman filter, used as Smith's predictor. Time is in frames, and curvature in steering.

    Its state is how far right of the car the road lies, how far right it points, the car's curvature and the road's.
    """

    def __init__(self, aim: float, lag: float, delay: float) -> None:
        kept = math.exp(-1 / max(lag, 1e-3))
        self._step = np.array([[1, 1, 0, 0], [0, 1, -1, 1], [0, 0, kept, 0], [0, 0, 0, 1]])
        self._answer = np.array([2 / aim**2, 2 / aim, 0, 1])  # pure pursuit
        self._steered = np.array([0, 0, 1 - kept, 0])
        doubt = np.eye(4)
        for _ in range(300):
            doubt = self._step @ doubt @ self._step.T + _SURPRISES * (10 / aim) ** 2
            self._gain = doubt @ self._answer / (self._answer @ doubt @ self._answer + 1)
            doubt -= np.outer(self._gain, self._answer @ doubt)
        self.frames = math.ceil(delay)
        self._last_share = delay - (self.frames - 1)  # of the oldest command on its way

    def __call__(self, answers: Array, memory: Memory) -> tuple[Array, Array]:
        """What the network will answer once the steering on its way has acted, and the new state."""
        acted = memory.sent[:, -2] + self._last_share * (memory.sent[:, -1] - memory.sent[:, -2])
        state = memory.state @ self._step.T + np.outer(acted, self._steered)
        ahead = state = state + np.outer(answers - state @ self._answer, self._gain)
        for age in reversed(range(self.frames)):
            share = self._last_share if age == self.frames - 1 else 1
            ahead = ahead + share * (ahead @ self._step.T + np.outer(memory.sent[:, age], self._steered) - ahead)
        return answers + (ahead - state) @ self._answer, state


class Timing:
    def __init__(self, geometries: Sequence[Geometry | None], rate_hz: float, delay_s: float) -> None:
        """A format 1 model has no geometry. Its aim is taken to suit its car."""
        aim_s, late_s = np.array([(g.aim_s, g.late_s) if g else (AIM_S, AIM_S / AIM_LAGS) for g in geometries]).T
        early = ((aim_s / AIM_LAGS - late_s - 0.5 / rate_hz - SLACK_S).clip(0) - delay_s) * rate_hz
        self._held = early.clip(0) / (1 + early.clip(0))  # the share of the last steering that stays
        late = -float(early.mean())  # all the networks drive one car
        self._forecast = _Forecast(aim_s.mean() * rate_hz, late_s.mean() * rate_hz, late) if late > 0 else None

    def steer(self, answers: Array, network: Array, memory: Memory | None) -> tuple[Array, Memory]:
        """Each car's steering from its network's answer. There is no memory at the start of a drive."""
        frames = 1 + (self._forecast.frames if self._forecast else 0)
        if memory is None or memory.sent.shape[1] != frames:  # newer networks may differ in their timing
            memory = Memory(np.outer(answers, np.ones(frames)), np.outer(answers, [0, 0, 1, 1]))
        wanted, state = self._forecast(answers, memory) if self._forecast else (answers, memory.state)
        steering = (wanted + self._held[network] * (memory.sent[:, 0] - wanted)).clip(-1, 1)
        return steering, Memory(np.concatenate([steering[:, None], memory.sent[:, :-1]], axis=1), state)
