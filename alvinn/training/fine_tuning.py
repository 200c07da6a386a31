"""Fine-tuning: training an existing model further.

A network that learns only a new lesson forgets the old one, so frames of the old lesson are rehearsed too.
"""

import tomllib
from dataclasses import replace

import numpy as np

from alvinn.data.geometry import Geometry
from alvinn.data.store import Header
from alvinn.driving.pilot import Pilot
from alvinn.net import Network
from alvinn.net.layout import unroll
from alvinn.training.context import Context
from alvinn.training.examples import Examples
from alvinn.training.settings import DEFAULTS, Settings
from alvinn.training.trainer import Trainer
from sim.arrays import Array
from sim.errors import InputError

_FEW_CORRECTIONS_S = 20.0  # less driving than this is too little to find a geometry in


def geometry_after(start: Pilot, header: Header, found: Geometry, seconds: float) -> Geometry:
    """Choose the geometry for fine-tuning `start`, given the one that was `found` in the new recordings.

    A few corrections say little about the geometry, so they use the model's own.
    """
    if start.source != header.source:
        raise InputError(f"the recording has {header.source}, but '{start.name}' takes {start.source}")
    old = start.geometry
    steering_known = "steering" not in found.guessed
    if old and "steering" not in old.guessed:
        if steering_known and found.vehicle.lock * old.vehicle.lock < 0:
            raise InputError(
                f"positive steering turns one way in the recording and the other way for '{start.name}'; "
                "if the camera is mirrored or the servo reversed, train a new network"
            )
        if found.sureness is not None and (seconds < _FEW_CORRECTIONS_S or not steering_known):
            return replace(old, ordered=found.ordered)
    return start.geometry_in(found)


def check_car(start: Pilot, header: Header) -> None:
    """Refuse a recording from another simulated car. Car files are compared by values, not by names or comments."""
    notes = start.history.notes
    if notes.car_toml and header.car_toml and tomllib.loads(notes.car_toml) != tomllib.loads(header.car_toml):
        raise InputError(f"'{start.name}' was taught in another car, the {notes.car}; train a new network")


def _without(network: Network, outputs: slice) -> Network:
    """Return a copy of the network without these outputs."""
    *inner, last = network.weights
    last = np.delete(last, outputs, axis=0)
    return Network((*network.sizes[:-1], len(last)), unroll([*inner, last]).astype(np.float32), network.output)


def without_pace(pilot: Pilot) -> Pilot:
    history = replace(pilot.history, paces=np.zeros(0))
    return replace(pilot, network=_without(pilot.network, pilot.heads.pace), history=history, pace=None)


def fine_tuner(start: Pilot, context: Context, settings: Settings, rng: np.random.Generator) -> Trainer:
    """Make a trainer that starts from a copy of the weights of `start`.

    Those weights only make sense with the model's own layers and retina, so `settings` may not choose others.
    """
    hidden, outputs = start.network.sizes[1:-1], start.code.units
    same_hidden = settings.hidden_layers in (DEFAULTS.hidden_layers, hidden)
    if not (same_hidden and settings.outputs in (DEFAULTS.outputs, outputs)):
        raise InputError(f"'{start.name}' has its layers already, so fine-tuning cannot change them")
    if settings.retina not in (None, start.retina):
        raise InputError(f"'{start.name}' has its retina already, so fine-tuning cannot change it")
    loss = settings.loss or start.history.notes.loss
    settings = replace(settings, hidden=hidden, outputs=outputs, reconstruction=start.reconstructs, loss=loss)
    # If the new lesson has no pace, the outputs for the pace are dropped.
    untaught = slice(0) if context.labeller.profile else start.heads.pace
    return Trainer(context, start.retina, settings, rng, _without(start.network, untaught), start.name)


class Rehearsal:
    """The frames that a model kept of its earlier lessons. `examples` makes their views, in their own geometry."""

    def __init__(self, start: Pilot, like: Examples) -> None:
        if not len(start.history.frames):
            raise InputError(
                f"'{start.name}' keeps no frames of its lesson, so fine-tuning would forget that lesson; "
                "train on the old and new recordings together"
            )
        labeller = replace(like.labeller, geometry=start.geometry or like.labeller.geometry, reach=start.reach)
        self.examples = Examples(labeller, like.retina, like.settings, like.rng)
        self.examples.code = like.code
        history = start.history
        paces = history.paces if labeller.profile else history.labels * np.nan
        self._frames = history.frames
        self._labels = labeller.recalled(history.labels, paces)

    def draw(self, count: int) -> tuple[Array, Array]:
        rows = self.examples.rng.integers(len(self._frames), size=count)
        return self._frames[rows], self._labels[rows]
