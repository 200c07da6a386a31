"""What a frame should teach.

A keyboard's wheel is a poor label: it saws about the right value. With known geometry the label is the point
that the car went on to reach, found by dead reckoning. Without, it is the wheel smoothed over time.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sim.arrays import Array
from sim.car import FULL_LOCK, follow_wheel

AIM_S = 0.67
AIM_RANGE_M = (5.0, 22.0)
SMOOTHING_S = 0.25
# An unsure network steers too little, and in a sharp bend there is little lock left to put that right. So sharp
# steering is taught a little sharper still.
FIRMNESS = 0.3
MAX_WOBBLE = 0.45
OWN_ERROR = 0.085  # of a half-trained network: so much of its disagreement with the teacher is its own fault


def steer_toward(aim: Array) -> Array:
    """The steering whose arc passes through `aim`, a point in the car's frame (pure pursuit)."""
    return np.asarray((2 * aim.imag / np.abs(aim) ** 2 / FULL_LOCK).clip(-1, 1))


def aim_points(steering: Array, speed: Array, rate_hz: float) -> Array:
    """Where the car was a little later, seen from each frame of one stretch. NaN where the stretch ends first."""
    curvature, mean = steering[0] * FULL_LOCK, np.empty(len(steering))
    for index, wheel in enumerate(steering):
        mean[index], curvature = follow_wheel(curvature, wheel, 1 / rate_hz)
    step = speed / rate_hz
    turn = mean * step
    heading = np.cumsum(turn) - turn
    path = np.concatenate([[0], np.cumsum(step * np.exp(1j * (heading + turn / 2)))])
    distance = np.concatenate([[0], np.cumsum(step)])
    ahead = distance[:-1] + (AIM_S * speed).clip(*AIM_RANGE_M)
    return np.asarray((np.interp(ahead, distance, path, right=np.nan) - path[:-1]) * np.exp(-1j * heading))


def label_stretch(steering: Array, speed: Array, rate_hz: float, geometry: bool) -> Array:
    """Aim points (complex) with geometry, else smoothed steering (real)."""
    if geometry:
        return aim_points(steering, speed, rate_hz)
    return np.asarray(gaussian_filter1d(steering, SMOOTHING_S * rate_hz, mode="nearest"))


def as_steering(labels: Array) -> Array:
    if not np.iscomplexobj(labels):
        return labels
    steering = steer_toward(labels)
    return np.asarray((steering * (1 + FIRMNESS * np.abs(steering))).clip(-1, 1))


def steadied(aims: Array, answers: Array, stretch: Array, rate_hz: float) -> Array:
    """Aim points moved toward what a half-trained network `answers` on the same frames.

    That network knows the teacher's usual line but not yet each wobble. Left alone it would go on to learn
    those too: that one keeps left in shadow, say, because the teacher happened to.
    """
    wobble = (answers - as_steering(aims)).clip(-MAX_WOBBLE, MAX_WOBBLE)
    wobble -= wobble.mean()  # the teacher's usual line stays; a half-trained network's own lean is chance
    teachers_share = 1 - OWN_ERROR**2 / max(wobble.var(), OWN_ERROR**2)
    parts = np.split(wobble, np.flatnonzero(np.diff(stretch)) + 1)
    change = teachers_share * np.concatenate([gaussian_filter1d(part, SMOOTHING_S * rate_hz) for part in parts])
    return np.asarray(aims + 0.5j * change * FULL_LOCK * np.abs(aims) ** 2)
