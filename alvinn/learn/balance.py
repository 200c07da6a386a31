"""Keeps bends from being swamped by straight road."""

import numpy as np

from sim.arrays import Array

BINS = 15


def steering_bins(sharpness: Array) -> Array:
    """Which of BINS equal ranges, from −1 to 1, each value falls in."""
    return np.asarray(((sharpness + 1) / 2 * BINS).astype(int).clip(0, BINS - 1))


def balanced_odds(bins: Array, strength: float) -> Array:
    """How often to draw each frame: at strength 0 all alike, at 1 each range of steering equally often."""
    counts = np.bincount(bins, minlength=BINS)
    weights = np.maximum(counts[bins], len(bins) / 50) ** -strength  # a few stray frames are not a bend
    return np.asarray(weights / weights.sum())
