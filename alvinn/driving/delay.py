"""Turns a network's answer into steering for the right moment, from nothing but the steering already sent.

A network steers for a point some time ahead, which suits a car that is late by a third of that time. If the point is
further, as when the camera sees nothing near, the answer comes early and is held back. If the car is later than it
was in the lesson, the answer is carried forward to when the car will act on it.

A pilot that was not told that the car is late, or fast, finds out from the weave that it causes. It runs a filter for
each of a few delays and speeds, and goes by the one that is least surprised by the answers.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from alvinn.data.geometry import LOOKAHEAD_LAGS, LOOKAHEAD_S, Geometry
from sim.arrays import Array, dot

SLACK_S = 0.05  # an answer this early does no harm, and any smoothing makes a lagging car drive worse
UNTOLD = ((1, 0.0), (1, 0.15), (1, 0.3), (2.5, 0.0))  # what is tried: times the speed, and seconds of further delay
EVIDENCE_S = 2.0  # surprises are remembered for about this long, which is one weave
CLEARLY = 0.5  # another filter is taken when it is surprised by only this share,
NOISE = 0.04  # counting in this much noise in an answer;
GLITCH = 0.3  # and no surprise counts for more than this
_PROCESS_NOISE = np.diag([0, 0.03, 0, 0.3])  # in each part of the forecast's state, beside 1 for an answer's own noise


class FilterState(NamedTuple):
    state: Array  # (filters, cars, 4 + frames): see `_Filter`; then the steering that was sent, newest first
    innovation: Array  # (filters, cars): the mean square by which each has lately missed the answers
    followed: Array  # (cars,): which filter


class _Filter(NamedTuple):
    """A Kalman filter, used as Smith's predictor. Several can be stacked in front.

    Time is in frames, and curvature in steering. The state is how far right of the car the road lies, how far right it
    points, the car's curvature and the road's.
    """

    step: Array  # (4 + frames, 4): from the state and the sent steering to the next state
    answer: Array  # (4,): what a network answers in a state
    gain: Array  # (4,)
    lead: Array  # (4 + frames,): how the answer will have changed by the time that the car acts on it


def _filter(lookahead: float, lag: float, delay: float | None, lead: float, frames: int) -> _Filter:
    """With no `delay`, steering does nothing, as when a recording is played or someone else has the wheel."""
    kept = math.exp(-1 / max(lag, 1e-3))
    step = np.array([[1, 1, 0, 0], [0, 1, -1, 1], [0, 0, kept, 0], [0, 0, 0, 1]])
    answer, steered = np.array([2 / lookahead**2, 2 / lookahead, 0, 1]), np.array([0, 0, 1 - kept, 0])  # pure pursuit
    doubt = np.eye(4)
    for _ in range(300):
        doubt = step @ doubt @ step.T + _PROCESS_NOISE * (10 / lookahead) ** 2
        gain = doubt @ answer / (answer @ doubt @ answer + 1)
        doubt -= np.outer(gain, answer @ doubt)

    def acting(age: float) -> Array:
        return np.outer((1 - np.abs(np.arange(frames) - age)).clip(0), steered)

    now = ahead = np.eye(4 + frames, 4)
    for done in range(math.ceil(lead)):
        sent = np.vstack([np.zeros((4, 4)), acting(max((delay or 0) - 1 - done, 0))])
        ahead = ahead + min(lead - done, 1) * (ahead @ step.T + sent - ahead)
    return _Filter(np.vstack([step.T, acting(-9 if delay is None else delay)]), answer, gain, (ahead - now) @ answer)


@lru_cache(maxsize=8)
def _filters(lookahead: float, lag: float, told: float, untold: tuple[tuple[float, float], ...]) -> _Filter:
    """One for each speed and further delay that is tried, and a last in which steering does nothing."""
    frames = math.ceil(told + max(delay for _, delay in untold)) + 1
    tried = [
        _filter(
            lookahead / speed,
            lag,
            told + delay,
            told + delay + (lookahead - lookahead / speed) / LOOKAHEAD_LAGS,
            frames,
        )
        for speed, delay in untold
    ]
    return _Filter(*map(np.array, zip(*tried, _filter(lookahead, lag, None, 0, frames), strict=True)))


class DelayCompensator:
    def __init__(self, geometries: Sequence[Geometry | None], rate_hz: float, delay_s: float) -> None:
        """A format 1 model has no geometry. Its aim is taken to suit its car, and it is only ever told of a delay."""
        lookahead_s, late_s = np.array(
            [(g.lookahead_s, g.late_s) if g else (LOOKAHEAD_S, LOOKAHEAD_S / LOOKAHEAD_LAGS) for g in geometries]
        ).T
        early = ((lookahead_s / LOOKAHEAD_LAGS - late_s - 0.5 / rate_hz - SLACK_S).clip(0) - delay_s) * rate_hz
        self._held = early.clip(0) / (1 + early.clip(0))  # the share of the last steering that stays
        late = max(-float(early.mean()), 0)  # all the networks drive one car
        untold = UNTOLD if all(geometries) else UNTOLD[:1]
        tried = tuple((speed, seconds * rate_hz) for speed, seconds in untold)
        self._filters = _filters(lookahead_s.mean() * rate_hz, late_s.mean() * rate_hz, late, tried)
        self._forgetting = -math.expm1(-1 / (EVIDENCE_S * rate_hz))

    def steer(self, answers: Array, network: Array, memory: FilterState | None) -> tuple[Array, FilterState]:
        """Each car's steering from its network's answer. There is no memory at the start of a drive."""
        filters, cars = self._filters, np.arange(len(answers))
        count, frames = len(filters.lead), filters.lead.shape[1] - 4
        if memory is None or memory.state.shape[::2] != (count, 4 + frames):  # newer networks may differ in timing
            known = np.tile(np.outer(answers, [0, 0, 1, 1, *[1] * frames]), (count, 1, 1))
            memory = FilterState(known, np.full((count, len(cars)), NOISE**2), cars * 0)
        state = memory.state @ filters.step
        missed = answers - (state @ filters.answer[..., None])[..., 0]
        known = np.concatenate([state + missed[..., None] * filters.gain[:, None], memory.state[..., 4:]], axis=2)
        innovation = memory.innovation + self._forgetting * (
            np.minimum(missed**2, GLITCH**2) + NOISE**2 - memory.innovation
        )
        best = innovation[:-1].argmin(axis=0)
        clear = innovation[best, cars] < CLEARLY * np.minimum(innovation[memory.followed, cars], innovation[-1])
        followed = np.where(clear, best, memory.followed)
        wanted = answers + dot(known[followed, cars], filters.lead[followed])
        steering = (wanted + self._held[network] * (known[0, :, 4] - wanted)).clip(-1, 1)
        known[..., 5:], known[..., 4] = memory.state[..., 4:-1], steering
        return steering, FilterState(known, innovation, followed)
