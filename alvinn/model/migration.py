"""Converts the contents of a model file of format 1 or 2 to the current format."""

from typing import Any

import numpy as np

from alvinn.net import Network
from alvinn.net.layout import unroll
from sim.arrays import Array


def joined(network: Network, witness: Network) -> Network:
    """Merge two networks into one that has the inputs and the hidden units of both.

    `witness` is format 2's name for its second network, which may have fewer outputs. Each output that both networks
    have gets the mean of their two weighted sums.
    """
    thetas = []
    for ours, theirs in zip(network.weights, witness.weights, strict=True):
        # Zero weights keep each network's units from seeing the other's. Column 0 holds the biases of both.
        above = np.pad(ours, ((0, 0), (0, theirs.shape[1] - 1)))
        below = np.insert(theirs, [1] * (ours.shape[1] - 1), 0, 1)
        thetas.append(np.vstack([above, below]))
    above[: len(below)] = (above[: len(below)] + below) / 2
    thetas[-1] = above
    return Network((thetas[0].shape[1] - 1, *map(len, thetas)), unroll(thetas), network.output)


def migrate(meta: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Update `meta` and `arrays` in place.

    The old formats also hold a confidence that was fitted to the one model. That is ignored, because the shared network
    in confidence.py takes its place.
    """
    if retina := meta.get("checks", {}).get("witness"):  # a second network, with a retina of its own
        sizes, output = tuple(meta["sizes"]), meta["output"]
        witness = Network(
            (*sizes[:-1], meta["code"]["units"]), arrays["witness"].astype(np.float32, casting="same_kind"), output
        )
        both = joined(Network(sizes, arrays["weights"], output), witness)
        meta["sizes"], arrays["weights"], meta["retina"]["others"] = both.sizes, both.vector, [retina]
