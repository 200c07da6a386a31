"""Which conditions hold where along a track. `sim.render` draws them, and `sim.world` applies the gusts."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from sim.arrays import Array
from sim.defaults import CLEAR, CONDITIONS, HARD
from sim.errors import InputError
from sim.track import SAMPLE_M

SHADOWS, DUSK, NIGHT, FOG, RAIN, WORN, SCENERY, BUMPS = range(len(CONDITIONS))
ROUND_M = 680.0  # under `hard`, every condition occurs once in about this distance
FADE_M = 20.0
TILT = np.radians(1.0)  # root mean square of the camera's pitch and of its roll
WET_GRIP = 0.75  # the grip in rain, as a share of the dry grip
GUST_M_S = 0.2  # root mean square of the sideways drift
# Wavelengths along the road, in metres, of pitch, roll and gusts.
_WAVES = 2 * np.pi / np.array([[6.1, 9.7, 17.3], [7.3, 12.7, 23.0], [31.0, 53.0, 97.0]])


def parse_conditions(conditions: str | Sequence[str]) -> frozenset[str]:
    """Turn a list of conditions, or a string of them with commas, into a set of names. `clear` is the empty set."""
    names = [name.strip() for name in (conditions.split(",") if isinstance(conditions, str) else conditions)]
    known = (CLEAR, *CONDITIONS, HARD)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"unknown condition '{unknown[0]}': choose from {', '.join(known)}")
    return frozenset(names) - {CLEAR}


def _random_pairs(rng: np.random.Generator) -> Array:
    """Shuffle the eight conditions into four pairs. Dusk is never paired with night."""
    while True:
        pairs = rng.permutation(len(CONDITIONS)).reshape(-1, 2)
        if not any({DUSK, NIGHT} == set(pair) for pair in pairs):
            return pairs


def strengths(conditions: frozenset[str], samples: int, rng: np.random.Generator) -> Array:
    """The strength of each condition, from 0 to 1, at each sample of a track. The shape is (samples, conditions)."""
    table = np.zeros((samples, len(CONDITIONS)), np.float32)
    if HARD in conditions:
        pairs = np.concatenate([_random_pairs(rng) for _ in range(max(round(samples * SAMPLE_M / ROUND_M), 1))])
        np.put_along_axis(table, pairs[np.arange(samples) * len(pairs) // samples], 1, axis=1)
        table = uniform_filter1d(table, round(FADE_M / SAMPLE_M), axis=0, mode="wrap").round(4)
    table[:, [name in conditions for name in CONDITIONS]] = 1
    return table


def jolts(along: Array, phases: Array) -> tuple[Array, Array]:
    """The camera's tilt (pitch + 1j × roll, in radians) and the sideways drift (m/s) that `bumps` causes."""
    waves = np.sin(along[:, None, None] * _WAVES + phases).sum(axis=2) / np.sqrt(_WAVES.shape[1] / 2)
    return TILT * (waves[:, 0] + 1j * waves[:, 1]), GUST_M_S * waves[:, 2]
