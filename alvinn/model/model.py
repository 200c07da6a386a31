"""A model: one network, with all else that was learned or chosen with it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from alvinn.data.geometry import Geometry, Ground
from alvinn.data.source import ImportOptions, Source
from alvinn.model.hills import Heads, PaceCode, SteeringCode
from alvinn.model.history import History
from alvinn.model.retina import Retina
from alvinn.model.roi import RegionOfInterest
from alvinn.net import Network
from sim.camera import Camera
from sim.errors import InputError

MAX_WEIGHT = 1e6  # far beyond any trained weight, and too small to overflow


@dataclass(frozen=True, eq=False)
class Model:
    network: Network  # `heads` says which outputs are which
    retina: Retina = field(default_factory=Retina)
    code: SteeringCode = field(default_factory=SteeringCode)
    name: str = "network"
    road: str = ""  # the road type it was taught on, if known
    source: Source = field(default_factory=Source)
    camera: Camera | None = None
    history: History = field(default_factory=History)
    imports: tuple[ImportOptions, ...] = ()  # how the logs that taught it were read
    roi: RegionOfInterest = field(default_factory=RegionOfInterest)
    geometry: Geometry | None = None  # of its lesson; format 1 did not keep it
    pace: PaceCode | None = None

    def __post_init__(self) -> None:
        inputs, outputs = self.retina.size, self.heads.size
        if (self.network.sizes[0], self.network.sizes[-1]) != (inputs, outputs):
            raise InputError(f"this pilot needs {inputs} inputs and {outputs} outputs, not {self.network.sizes}")
        if len(self.network.sizes) < 3:
            raise InputError("a pilot needs a hidden layer")
        if self.heads.hills > 1 and self.network.output != "sigmoid":
            raise InputError("a steering hill needs sigmoid outputs")
        if self.reconstructs and not len(self.history.frames):
            raise InputError("a network with a reconstruction head must keep frames of its lesson, for its confidence")
        if not np.abs(self.network.vector).max() <= MAX_WEIGHT:
            raise InputError("some weights are not finite or far too large")

    @property
    def reconstructs(self) -> bool:
        """It has a reconstruction head, and so a confidence."""
        return self.network.sizes[-1] > Heads.of(self.code, self.pace, False).size

    @property
    def chooses_speed(self) -> bool:
        return self.pace is not None and self.pace.is_speed

    @cached_property
    def heads(self) -> Heads:
        return Heads.of(self.code, self.pace, self.reconstructs)

    @property
    def preprocessing(self) -> tuple[Source, RegionOfInterest]:
        """How it crops an image and looks at it."""
        return self.source, self.roi

    def geometry_in(self, found: Geometry) -> Geometry:
        """A recording's geometry, as this model's gaze sees that recording."""
        lens, roi = self.roi.lens, self.roi
        if lens and found.lens:
            found = replace(
                found.scaled(lens.camera.height_m / found.lens.camera.height_m), ground=lens.ground, lens=lens
            )
        elif self.geometry and (lens or found.lens):
            found = replace(self.geometry, ordered=found.ordered, logged_speed=found.logged_speed)
        elif found.lens:
            found = replace(found, ground=Ground.seen_by(found.lens.camera), lens=None)
        # A gaze from another camera may end above this one's horizon.
        return replace(found, rows=(roi.top, min(max(roi.bottom, found.ground.horizon + 0.02), 1)))

    @property
    def reach(self) -> float:
        """The most steering that it was taught, to either side of straight ahead."""
        return self.code.reach(self.geometry.vehicle.centre if self.geometry else 0)
