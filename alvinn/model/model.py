"""A model: one network, with everything else that was learned or chosen with it."""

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
    road: str = ""  # the road type of the lesson, if known
    source: Source = field(default_factory=Source)
    camera: Camera | None = None
    history: History = field(default_factory=History)
    imports: tuple[ImportOptions, ...] = ()  # how the lesson's logs were read
    roi: RegionOfInterest = field(default_factory=RegionOfInterest)
    geometry: Geometry | None = None  # the lesson's geometry, which format 1 did not store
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
        """Whether the network has a reconstruction head. Without one it has no confidence."""
        return self.network.sizes[-1] > Heads.of(self.code, self.pace, False).size

    @property
    def chooses_speed(self) -> bool:
        return self.pace is not None and self.pace.is_speed

    @cached_property
    def heads(self) -> Heads:
        return Heads.of(self.code, self.pace, self.reconstructs)

    @property
    def preprocessing(self) -> tuple[Source, RegionOfInterest]:
        """The settings that turn a camera's image into an ROI frame. Models with equal settings can share frames."""
        return self.source, self.roi

    def geometry_in(self, found: Geometry) -> Geometry:
        """Adapt the geometry `found` in a recording to this model's region of interest and lens."""
        lens, roi = self.roi.lens, self.roi
        if lens and found.lens:
            found = replace(
                found.scaled(lens.camera.height_m / found.lens.camera.height_m), ground=lens.ground, lens=lens
            )
        elif self.geometry and (lens or found.lens):
            found = replace(self.geometry, ordered=found.ordered, logged_speed=found.logged_speed)
        elif found.lens:
            found = replace(found, ground=Ground.seen_by(found.lens.camera), lens=None)
        # A region that was chosen for another camera may end above this camera's horizon.
        return replace(found, rows=(roi.top, min(max(roi.bottom, found.ground.horizon + 0.02), 1)))

    @property
    def reach(self) -> float:
        """The largest steering that the network was taught, to either side of straight ahead."""
        return self.code.reach(self.geometry.vehicle.centre if self.geometry else 0)
