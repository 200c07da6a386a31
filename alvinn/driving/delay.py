"""Delay compensation: turns a network's answer into steering for the right moment.

The only other information that this needs is the steering already sent to the car.

A network steers for a look-ahead point some time ahead, which suits a car that is late by a third of that time. If the
point is further ahead, as when the camera sees nothing near, the answer comes too early, and smoothing delays it. If
the car is later than it was in the lesson, a Kalman filter predicts the answer for the moment when the car will act.

A car may also be late or fast without the pilot being told. The car then weaves, and the weave gives the cause away.
One filter runs for each of a few delays and speeds, and the pilot follows the filter with the smallest *innovation*,
which is the difference between the answer that a filter predicted and the one that the network gave.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from alvinn.data.geometry import LOOKAHEAD_LAGS, LOOKAHEAD_S, Geometry
from sim.arrays import Array, dot

SLACK_S = 0.05  # an answer this early does no harm, and any smoothing makes a lagging car drive worse
HYPOTHESES = ((1, 0.0), (1, 0.15), (1, 0.3), (2.5, 0.0))  # each is (factor on the speed, seconds of extra delay)
EVIDENCE_S = 2.0  # innovations are averaged over about this long, which is one weave
SWITCH_RATIO = (
    0.5  # another filter takes over when its mean squared innovation falls below this share of the current one's
)
ANSWER_NOISE = (
    0.04  # its square is added to each squared innovation, so that differences within the noise cause no switch
)
MAX_INNOVATION = 0.3  # a larger innovation counts as only this much
_PROCESS_NOISE = np.diag([0, 0.03, 0, 0.3])  # for each part of the state, relative to an answer's noise of 1


class FilterState(NamedTuple):
    state: Array  # (filters, cars, 4 + frames): the state of `_Filter`, then the steering sent, newest first
    innovation: Array  # (filters, cars): each filter's recent mean squared innovation
    followed: Array  # (cars,): the index of the filter in use


class _Filter(NamedTuple):
    """A Kalman filter, used as a Smith predictor. Several filters can be stacked along a leading axis.

    Time is measured in frames, and curvature in units of steering. The state has four parts: how far to the right of
    the car the road lies, how far to the right the road points, the car's curvature, and the road's curvature.
    """

    step: Array  # (4 + frames, 4): from the state and the sent steering to the next state
    answer: Array  # (4,): what a network answers in a state
    gain: Array  # (4,): the Kalman gain, by which an innovation corrects the state
    lead: Array  # (4 + frames,): how the answer will have changed by the time that the car acts on it


def _filter(lookahead: float, lag: float, delay: float | None, lead: float, frames: int) -> _Filter:
    """Build one filter. All times are in frames, and `frames` is how many past steering values are remembered.

    `lead` is how far ahead the answer is predicted. A `delay` of None means that the steering has no effect, as when a
    recording is played or someone else has the wheel.
    """
    kept = math.exp(-1 / max(lag, 1e-3))  # the share of the car's curvature that is left after one frame
    step = np.array([[1, 1, 0, 0], [0, 1, -1, 1], [0, 0, kept, 0], [0, 0, 0, 1]])
    answer = np.array([2 / lookahead**2, 2 / lookahead, 0, 1])  # pure pursuit
    steered = np.array([0, 0, 1 - kept, 0])
    covariance = np.eye(4)
    for _ in range(300):  # iterate until the gain has settled
        covariance = step @ covariance @ step.T + _PROCESS_NOISE * (10 / lookahead) ** 2
        gain = covariance @ answer / (answer @ covariance @ answer + 1)
        covariance -= np.outer(gain, answer @ covariance)

    def acting(age: float) -> Array:
        """The (frames, 4) effect on the state when the car acts on the steering that was sent `age` frames ago."""
        return np.outer((1 - np.abs(np.arange(frames) - age)).clip(0), steered)

    now = ahead = np.eye(4 + frames, 4)
    for done in range(math.ceil(lead)):
        sent = np.vstack([np.zeros((4, 4)), acting(max((delay or 0) - 1 - done, 0))])
        ahead = ahead + min(lead - done, 1) * (ahead @ step.T + sent - ahead)
    return _Filter(np.vstack([step.T, acting(-9 if delay is None else delay)]), answer, gain, (ahead - now) @ answer)


@lru_cache(maxsize=8)
def _filters(lookahead: float, lag: float, known_delay: float, hypotheses: tuple[tuple[float, float], ...]) -> _Filter:
    """Stack one filter for each (speed factor, extra delay), and a last one in which the steering has no effect."""
    frames = math.ceil(known_delay + max(extra for _, extra in hypotheses)) + 1
    tried = []
    for speed, extra in hypotheses:
        delay = known_delay + extra
        lead = delay + (lookahead - lookahead / speed) / LOOKAHEAD_LAGS
        tried.append(_filter(lookahead / speed, lag, delay, lead, frames))
    return _Filter(*map(np.array, zip(*tried, _filter(lookahead, lag, None, 0, frames), strict=True)))


class DelayCompensator:
    def __init__(self, geometries: Sequence[Geometry | None], rate_hz: float, delay_s: float) -> None:
        """`geometries` has each network's geometry, or None for a model of format 1, which did not store one.

        Such a model's look-ahead point is assumed to suit its car. With it, only the given `delay_s` is made up for.
        """
        lookahead_s, late_s = np.array(
            [(g.lookahead_s, g.late_s) if g else (LOOKAHEAD_S, LOOKAHEAD_S / LOOKAHEAD_LAGS) for g in geometries]
        ).T
        # How many frames too early each network's answer comes. A negative number means that it comes too late.
        early = ((lookahead_s / LOOKAHEAD_LAGS - late_s - 0.5 / rate_hz - SLACK_S).clip(0) - delay_s) * rate_hz
        self._held = early.clip(0) / (1 + early.clip(0))  # the share of the last steering that stays
        late = max(-float(early.mean()), 0)  # all the networks drive one car
        hypotheses = HYPOTHESES if all(geometries) else HYPOTHESES[:1]
        tried = tuple((speed, seconds * rate_hz) for speed, seconds in hypotheses)
        self._filters = _filters(lookahead_s.mean() * rate_hz, late_s.mean() * rate_hz, late, tried)
        self._forgetting = -math.expm1(-1 / (EVIDENCE_S * rate_hz))

    def steer(self, answers: Array, network: Array, memory: FilterState | None) -> tuple[Array, FilterState]:
        """Turn the answer of each car's network into steering, and return that with the `memory` for the next call.

        `memory` is None at the start of a drive.
        """
        filters = self._filters
        cars = np.arange(len(answers))
        count = len(filters.lead)
        frames = filters.lead.shape[1] - 4
        if memory is None or memory.state.shape[::2] != (count, 4 + frames):  # newer networks may differ in timing
            state = np.tile(np.outer(answers, [0, 0, 1, 1, *[1] * frames]), (count, 1, 1))
            memory = FilterState(state, np.full((count, len(cars)), ANSWER_NOISE**2), cars * 0)

        # Each filter predicts its state, and corrects it by how far it missed the network's answer.
        predicted = memory.state @ filters.step
        missed = answers - (predicted @ filters.answer[..., None])[..., 0]
        state = np.concatenate([predicted + missed[..., None] * filters.gain[:, None], memory.state[..., 4:]], axis=2)

        # The best filter takes over only if it clearly beats both the current one and the last one, in which the
        # steering has no effect.
        squared = np.minimum(missed**2, MAX_INNOVATION**2) + ANSWER_NOISE**2
        innovation = memory.innovation + self._forgetting * (squared - memory.innovation)
        best = innovation[:-1].argmin(axis=0)
        clear = innovation[best, cars] < SWITCH_RATIO * np.minimum(innovation[memory.followed, cars], innovation[-1])
        followed = np.where(clear, best, memory.followed)

        # A late answer is carried forward, and an early one is blended with the last steering.
        wanted = answers + dot(state[followed, cars], filters.lead[followed])
        steering = (wanted + self._held[network] * (state[0, :, 4] - wanted)).clip(-1, 1)
        state[..., 5:] = memory.state[..., 4:-1]
        state[..., 4] = steering
        return steering, FilterState(state, innovation, followed)
