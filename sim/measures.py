"""How driving is measured. docs/evaluation.md defines each figure."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from sim.arrays import Array
from sim.car import STEP_S
from sim.laps import Lap, Stopwatch, lap_time
from sim.loop import Drive
from sim.scene import Scene
from sim.thumbnail import BLUE, GREY, ORANGE, WIDTH, Thumbnail
from sim.track import SAMPLE_M

INTERVENTION_S = 6.0  # the time that one intervention costs in the autonomy figure (Bojarski et al., 2016)
CHANGE_M = 30.0  # the choice of network is not judged within this distance of a change of road type
STALL_M = 30.0  # a car that gains less than this in a minute has stalled
_MINUTE = round(60 / STEP_S)  # in steps
LOG_COLUMNS = np.dtype(
    [
        *((name, np.float32) for name in ("steering", "speed", "offset", "confidence")),
        ("sample", np.int32),
        ("network", np.int16),
        ("handed_back", bool),
        ("intervention", bool),
        ("gained", float),  # metres along the road
        ("finished", bool),  # the car has driven its distance or has stalled, so the row does not count
    ]
)


def log_drive(drive: Drive, ticks: int, metres: float = np.inf) -> Array:
    """Drive for `ticks` steps, or until every car has gained `metres`. Returns LOG_COLUMNS for each tick and car.

    If `metres` is given, a car also finishes when it stalls, which means that it gains less than STALL_M in a minute.
    """
    cars = len(drive.world.scene)
    minutes = []
    done, stalled = np.zeros(cars), np.zeros(cars, bool)
    for first in range(0, ticks, _MINUTE):
        minutes.append(log := np.empty((min(ticks - first, _MINUTE), cars), LOG_COLUMNS))
        columns = [log[name] for name in LOG_COLUMNS.names or ()]
        for index in range(len(log)):
            if (finished := stalled | (done >= metres - 1e-6)).all():
                return np.concatenate([*minutes[:-1], log[:index]])
            t = drive.tick()
            done += t.gained
            values = (t.steering, t.speed, t.offset, t.command.confidence, t.sample, t.command.network)
            for column, value in zip(columns, (*values, t.handed_back, t.put_back, t.gained, finished), strict=True):
                column[index] = value
        stalled |= (log["gained"].sum(axis=0) < STALL_M) & np.isfinite(metres)
    return np.concatenate(minutes)


def laps_in(log: Array, lap_m: float) -> list[Lap]:
    """The completed laps in the log of one car, which must have started on the start line."""
    watch = Stopwatch(lap_m)
    columns = log[["gained", "offset", "intervention", "handed_back"]]
    for first in range(0, len(log), _MINUTE):
        for gained, offset, *helped in columns[first : first + _MINUTE].tolist():
            watch.add(gained, offset, any(helped))
    return watch.laps


@dataclass(frozen=True)
class Report:
    """Sums over a drive, and the figures made from them. Reports of separate drives combine exactly."""

    km: float = 0.0
    policy_km: float = 0.0
    frames: int = 0
    policy_frames: int = 0
    interventions: int = 0
    handbacks: int = 0
    switches: int = 0
    offset_sum_m: float = 0.0
    max_offset_m: float = 0.0
    judged_frames: int = 0  # frames that a network steered, away from any change of road type
    right_frames: int = 0  # judged frames whose network was taught on the road type under the car
    laps: int = 0  # counted only when laps are asked for
    clean_laps: int = 0  # laps with no intervention and no hand-back
    lap_seconds_sum: float = 0.0
    best_lap_seconds: float | None = None  # the time of the quickest clean lap
    unfinished_km: float = 0.0  # the distance that cars still had to go when they stalled

    @classmethod
    def of(cls, log: Array, scene: Scene, network_roads: Sequence[str] = ()) -> Self:
        """Summarise a log from `log_drive`. `network_roads` names the road type that each network was taught on."""
        driven = ~log["finished"]
        steered, handed_back = driven & ~log["handed_back"], driven & log["handed_back"]
        km = log["speed"].astype(float) * driven * (STEP_S / 1000 / scene.scale)
        offset = np.abs(log["offset"][steered].astype(float)) / scene.scale
        in_control = [network[ok & (network >= 0)] for network, ok in zip(log["network"].T, steered.T, strict=True)]

        names = np.array([road.name for road in scene.roads])
        reach = round(CHANGE_M / SAMPLE_M)
        # A sample is settled if the road type is the same CHANGE_M before it and CHANGE_M after it.
        settled = np.concatenate(
            [np.roll(names[t.kind], reach) == np.roll(names[t.kind], -reach) for t in scene.roadmap.tracks]
        )
        judged = log[steered & (log["network"] >= 0) & settled[log["sample"]] & bool(network_roads)]
        taught_on = np.array([[road == name for name in names] for road in (*network_roads, None)])
        return cls(
            km=float(km.sum()),
            policy_km=float(km[steered].sum()),
            frames=int(driven.sum()),
            policy_frames=int(steered.sum()),
            interventions=int(log["intervention"][driven].sum()),
            handbacks=int((np.diff(handed_back.astype(int), axis=0, prepend=0) > 0).sum()),
            switches=sum(int(np.count_nonzero(np.diff(networks))) for networks in in_control),
            offset_sum_m=float(offset.sum()),
            max_offset_m=float(offset.max(initial=0)),
            judged_frames=len(judged),
            right_frames=int(taught_on[judged["network"], scene.roadmap.kind[judged["sample"]]].sum()),
        )

    @classmethod
    def total(cls, reports: Iterable["Report"]) -> Self:
        parts = [asdict(report) for report in reports]
        best = min(filter(None, (part.pop("best_lap_seconds") for part in parts)), default=None)
        sums: dict[str, Any] = {name: sum(part[name] for part in parts) for name in parts[0]}
        sums.update(max_offset_m=max(part["max_offset_m"] for part in parts), best_lap_seconds=best)
        return cls(**sums)

    def __repr__(self) -> str:
        if not self.frames:
            return "<Report: nothing driven>"
        text = f"{self.km:.1f} km, {self.interventions} intervention(s), autonomy {self.autonomy:.3f}"
        text += f", offset {self.mean_offset_m:.2f} m" if self.policy_frames else ""
        return f"<Report: {text}{f', lap {lap_time(self.lap_seconds)}' if self.lap_seconds else ''}>"

    def _repr_png_(self) -> bytes:
        """A picture for notebooks: one bar that shows how the time was spent."""
        picture = Thumbnail(repr(self)[1:-1], 48)
        left = 0.0
        driving, declined = (self.autonomy, self.handback_share) if self.frames else (0.0, 0.0)
        shares = {
            "driving": driving,
            "handed back": declined,
            "interventions and stalls": max(1 - driving - declined, 0),
        }
        for index, ((name, share), colour) in enumerate(zip(shares.items(), (BLUE, GREY, ORANGE), strict=True)):
            if share > 1e-6:
                picture.draw.rectangle([left, 26, left := left + share * WIDTH, 48], colour)
            picture.draw.rectangle([2 + 200 * index, 56, 12 + 200 * index, 66], colour)
            picture.draw.text((18 + 200 * index, 53), f"{name} {share:.1%}", "black", font_size=13)
        return picture.png()

    @property
    def seconds(self) -> float:
        return self.frames * STEP_S

    @property
    def lap_seconds(self) -> float | None:
        """The mean lap time, or None if no lap was counted."""
        return self.lap_seconds_sum / self.laps if self.laps else None

    @property
    def handback_share(self) -> float:
        return 1 - self.policy_frames / self.frames

    @property
    def finished_share(self) -> float:
        """The share of the requested distance that was driven."""
        return self.km / (self.km + self.unfinished_km) if self.unfinished_km else 1.0

    @property
    def autonomy(self) -> float:
        """The share of the time that the policy drove unaided, times the share of the distance that was finished."""
        unaided = 1 - INTERVENTION_S * self.interventions / self.seconds - self.handback_share
        return max(0.0, unaided) * self.finished_share

    @property
    def mean_offset_m(self) -> float | None:
        """The mean distance from the lane centre while the policy steered, or None if it never steered."""
        return self.offset_sum_m / self.policy_frames if self.policy_frames else None

    @property
    def right_network_share(self) -> float | None:
        """The share of the judged frames that the right network steered, or None if no frame was judged."""
        return self.right_frames / self.judged_frames if self.judged_frames else None

    @property
    def interventions_per_100km(self) -> float | None:
        """The rate counts only the distance that the policy steered, and is None if that distance is zero."""
        return self.interventions * 100 / self.policy_km if self.policy_km else None

    @property
    def interventions_per_100km_ci(self) -> tuple[float, float] | None:
        """Garwood's exact 95% confidence interval, which assumes that interventions are independent events."""
        from scipy.special import gammaincinv

        if not self.policy_km:
            return None
        low = float(gammaincinv(self.interventions, 0.025)) if self.interventions else 0.0
        return low * 100 / self.policy_km, float(gammaincinv(self.interventions + 1, 0.975)) * 100 / self.policy_km

    def as_dict(self) -> dict[str, Any]:
        names = (
            *("km", "policy_km", "seconds", "interventions", "autonomy", "mean_offset_m", "max_offset_m"),
            *("handbacks", "handback_share", "right_network_share", "switches"),
            *("interventions_per_100km", "interventions_per_100km_ci", "laps", "clean_laps", "lap_seconds"),
            *("best_lap_seconds", "unfinished_km"),
        )
        return {name: getattr(self, name) for name in names}
