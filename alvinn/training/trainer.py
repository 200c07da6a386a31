"""The trainer joins a network, its examples and its gradient descent. Offline and live learning both use it."""

from dataclasses import replace

import numpy as np

from alvinn.driving.pilot import Pilot
from alvinn.model.history import History
from alvinn.model.model import MAX_WEIGHT
from alvinn.model.retina import Retina
from alvinn.net import Network
from alvinn.training.context import Context
from alvinn.training.descent import Descent, diverged, start_network
from alvinn.training.examples import Examples
from alvinn.training.labels.speed_profile import as_numbers
from alvinn.training.settings import Settings
from sim.arrays import Array


class Trainer:
    def __init__(
        self,
        context: Context,
        retina: Retina,
        settings: Settings,
        rng: np.random.Generator,
        network: Network | None = None,
        name: str = "",
    ) -> None:
        self._name = name or context.name
        self._context, self.retina, self.settings = context, retina, settings
        self.examples = Examples(context.labeller, retina, settings, rng)
        self.network = network or start_network(settings, retina.size, self.examples.heads, rng)
        self.descent = Descent(self.network, self.examples.heads, settings)

    def steer(self, x: Array, network: Network | None = None) -> Array:
        """Return the steering for the inputs `x`, from `network` or else from the network in training."""
        return self.examples.code.decode((network or self.network).predict(x)[:, self.examples.heads.steering])

    def pilot(self, network: Network, history: History, frames: int) -> Pilot:
        """Make a pilot with its own copy of the weights. `frames` is the number of frames that were trained on."""
        if not np.abs(network.vector).max() < MAX_WEIGHT:
            raise diverged("the weights grew too large")
        context, settings = self._context, self.settings
        profile = self.examples.labeller.profile
        history = history.noting(
            l2=settings.penalty(frames),
            loss=settings.cost,
            optimiser=settings.optimiser,
            habits=as_numbers(profile) if profile else None,
        )
        return Pilot(
            network=replace(network, vector=network.vector.copy()),
            retina=self.retina,
            code=self.examples.code,
            pace=self.examples.pace,
            name=self._name,
            road=context.road,
            source=context.header.source,
            camera=context.header.camera,
            imports=context.imports,
            roi=context.roi,
            geometry=context.geometry,
            history=history,
        )
