"""Going on from a trained model. A network that learns only the new forgets the old, so the old is rehearsed."""

from dataclasses import replace

import numpy as np

from alvinn.learn.examples import Examples
from alvinn.learn.lesson import Place
from alvinn.learn.settings import DEFAULTS, Settings
from alvinn.learn.trainer import Trainer
from alvinn.net import Network
from alvinn.net.layout import unroll
from alvinn.pilot.pilot import Pilot
from sim.arrays import Array
from sim.errors import InputError


def _without(network: Network, outputs: slice) -> Network:
    *inner, last = network.weights
    last = np.delete(last, outputs, axis=0)
    return Network((*network.sizes[:-1], len(last)), unroll([*inner, last]).astype(np.float32), network.output)


def without_pace(pilot: Pilot) -> Pilot:
    history = replace(pilot.history, paces=np.zeros(0))
    return replace(pilot, network=_without(pilot.network, pilot.heads.pace), history=history, pace=None)


def going_on(start: Pilot, place: Place, settings: Settings, rng: np.random.Generator) -> Trainer:
    """With a copy of its weights, which mean something only in its own layers and through its own retina."""
    hidden, outputs = start.network.sizes[1:-1], start.code.units
    same_hidden = settings.hidden_layers in (DEFAULTS.hidden_layers, hidden)
    if not (same_hidden and settings.outputs in (DEFAULTS.outputs, outputs)):
        raise InputError(f"'{start.name}' has its layers already, so they cannot be chosen when going on from it")
    if settings.retina not in (None, start.retina):
        raise InputError(f"'{start.name}' has its retina already, so it cannot be chosen when going on from it")
    loss = settings.loss or start.history.notes.loss
    settings = replace(settings, hidden=hidden, outputs=outputs, reconstruction=start.rebuilds, loss=loss)
    untaught = slice(0) if place.labeller.pacing else start.heads.pace  # the new lesson has no pace, so that is lost
    return Trainer(place, start.retina, settings, rng, _without(start.network, untaught), start.name)


class Rehearsal:
    """The frames that a model kept of its lessons, with `examples` to make their views in their own geometry."""

    def __init__(self, start: Pilot, like: Examples) -> None:
        if not len(start.history.frames):
            raise InputError(f"'{start.name}' keeps no frames of its lesson, so it would forget it; train on both")
        labeller = replace(like.labeller, geometry=start.geometry or like.labeller.geometry, reach=start.reach)
        self.examples = Examples(labeller, like.retina, like.settings, like.rng)
        self.examples.code, history = like.code, start.history
        paces = history.paces if labeller.pacing else history.labels * np.nan
        self._frames, self._labels = history.frames, labeller.recalled(history.labels, paces)

    def draw(self, count: int) -> tuple[Array, Array]:
        rows = self.examples.rng.integers(len(self._frames), size=count)
        return self._frames[rows], self._labels[rows]
