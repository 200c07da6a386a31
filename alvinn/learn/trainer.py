"""The one trainer: a network in the making, with its examples and its descent. It serves offline and live learning."""

from dataclasses import replace

import numpy as np

from alvinn.learn.descent import Descent, diverged, start_network
from alvinn.learn.examples import Examples
from alvinn.learn.lesson import Place
from alvinn.learn.pacing import as_numbers
from alvinn.learn.settings import Settings
from alvinn.net import Network
from alvinn.pilot.history import History
from alvinn.pilot.model import MAX_WEIGHT
from alvinn.pilot.pilot import Pilot
from alvinn.pilot.retina import Retina
from sim.arrays import Array


class Trainer:
    def __init__(
        self,
        place: Place,
        retina: Retina,
        settings: Settings,
        rng: np.random.Generator,
        network: Network | None = None,
        name: str = "",
    ) -> None:
        self._name = name or place.name
        self._place, self.retina, self.settings = place, retina, settings
        self.examples = Examples(place.labeller, retina, settings, rng)
        self.network = network or start_network(settings, retina.size, self.examples.heads, rng)
        self.descent = Descent(self.network, self.examples.heads, settings)

    def steer(self, x: Array, network: Network | None = None) -> Array:
        return self.examples.code.decode((network or self.network).predict(x)[:, self.examples.heads.steering])

    def pilot(self, network: Network, history: History, frames: int) -> Pilot:
        """A pilot with its own copy of the weights, which were learned from so many `frames`."""
        if not np.abs(network.vector).max() < MAX_WEIGHT:
            raise diverged("the weights blew up")
        place, settings, pacing = self._place, self.settings, self.examples.labeller.pacing
        history = history.noting(
            l2=settings.penalty(frames),
            loss=settings.cost,
            optimiser=settings.optimiser,
            habits=as_numbers(pacing) if pacing else None,
        )
        return Pilot(
            network=replace(network, vector=network.vector.copy()),
            retina=self.retina,
            code=self.examples.code,
            pace=self.examples.pace,
            name=self._name,
            road=place.road,
            source=place.header.source,
            camera=place.header.camera,
            imports=place.imports,
            gaze=place.gaze,
            geometry=place.geometry,
            history=history,
        )
