"""Brings the contents of a model file of format 1 or 2 into today's structure."""

from typing import Any

import numpy as np

from alvinn.net import Network
from alvinn.net.layout import unroll
from sim.arrays import Array


def joined(network: Network, witness: Network) -> Network:
    """One network with the hidden units of both. Each of the witness's outputs gets the mean of the two sums."""
    thetas = []
    for ours, theirs in zip(network.weights, witness.weights, strict=True):
        above, below = (
            np.pad(ours, ((0, 0), (0, theirs.shape[1] - 1))),
            np.insert(theirs, [1] * (ours.shape[1] - 1), 0, 1),
        )
        thetas.append(np.vstack([above, below]))
    above[: len(below)] = (above[: len(below)] + below) / 2
    thetas[-1] = above
    return Network((thetas[0].shape[1] - 1, *map(len, thetas)), unroll(thetas), network.output)


def migrate(meta: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Changes both in place. What those formats fitted for their confidence is not read: see confidence.py."""
    if retina := meta.get("checks", {}).get("witness"):  # a second network, with a retina of its own
        sizes, output = tuple(meta["sizes"]), meta["output"]
        witness = Network(
            (*sizes[:-1], meta["code"]["units"]), arrays["witness"].astype(np.float32, casting="same_kind"), output
        )
        both = joined(Network(sizes, arrays["weights"], output), witness)
        meta["sizes"], arrays["weights"], meta["retina"]["others"] = both.sizes, both.vector, [retina]
