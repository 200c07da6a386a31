"""The camera, the car and the road that a network is trained for."""

from dataclasses import dataclass, field

from alvinn.calibration import given_geometry
from alvinn.data.geometry import Geometry
from alvinn.data.source import ImportOptions
from alvinn.data.store import Header
from alvinn.model.history import Notes
from alvinn.model.roi import RegionOfInterest
from alvinn.training.labels.speed_profile import SpeedProfile, speed_code
from alvinn.training.labels.steering import Labeller


@dataclass(frozen=True, eq=False)
class Context:
    """Where a network learns: all that it takes over from its lesson, but for the frames."""

    header: Header  # of the first recording
    road: str
    labeller: Labeller
    roi: RegionOfInterest = field(default_factory=RegionOfInterest)
    imports: tuple[ImportOptions, ...] = ()

    @classmethod
    def simulated(cls, header: Header, road: str) -> "Context":
        """Before there is a lesson, which only the simulator's own geometry allows."""
        geometry = given_geometry(header)
        code = speed_code(geometry)
        profile = SpeedProfile(code, code.fastest) if code else None  # the teacher's own is fitted later
        return cls(header, road, Labeller(geometry, profile=profile), RegionOfInterest.of(geometry))

    @property
    def geometry(self) -> Geometry:
        return self.labeller.geometry

    @property
    def name(self) -> str:
        return self.road or self.header.name or "network"

    @property
    def notes(self) -> Notes:
        """What it takes to drive there again."""
        header = self.header
        car, car_toml = header.car or None, header.car_toml or None
        return Notes(road_toml=header.roads.get(self.road), car=car, car_toml=car_toml, edged=header.edged)
