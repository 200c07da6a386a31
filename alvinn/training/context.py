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
    """Everything that a network takes from its lesson, apart from the frames and their labels."""

    header: Header  # of the first recording
    road: str
    labeller: Labeller
    roi: RegionOfInterest = field(default_factory=RegionOfInterest)
    imports: tuple[ImportOptions, ...] = ()

    @classmethod
    def simulated(cls, header: Header, road: str) -> "Context":
        """Make a context before any frame is recorded. Only the simulator can give the geometry that early."""
        geometry = given_geometry(header)
        code = speed_code(geometry)
        profile = SpeedProfile(code, code.fastest) if code else None  # the teacher's profile is fitted later
        return cls(header, road, Labeller(geometry, profile=profile), RegionOfInterest.of(geometry))

    @property
    def geometry(self) -> Geometry:
        return self.labeller.geometry

    @property
    def name(self) -> str:
        return self.road or self.header.name or "network"

    @property
    def notes(self) -> Notes:
        """The notes that are needed to drive the same simulated road and car again."""
        header = self.header
        car, car_toml = header.car or None, header.car_toml or None
        return Notes(road_toml=header.roads.get(self.road), car=car, car_toml=car_toml, edged=header.edged)
