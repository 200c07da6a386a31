"""Keeps bends from being swamped by straight road."""

import numpy as np

from alvinn.learn.labels import as_steering
from sim.arrays import Array

BINS = 15


def steering_bins(labels: Array) -> Array:
    """Which of BINS equal ranges, from full left to full right, each label falls in."""
    return np.asarray(((as_steering(labels) + 1) / 2 * BINS).astype(int).clip(0, BINS - 1))


def balanced_odds(bins: Array, strength: float) -> Array:
    """How often to draw each frame: at strength 0 all alike, at 1 each range of steering equally often."""
    counts = np.bincount(bins, minlength=BINS)
    weights = np.maximum(counts[bins], len(bins) / 50) ** -strength  # a few stray frames are not a bend
    return np.asarray(weights / weights.sum())
