"""Labels whole recordings, one unbroken stretch at a time."""

from collections.abc import Sequence

import numpy as np

from alvinn.data.geometry import Geometry
from alvinn.data.recording import Recording
from alvinn.driving.pilot import Pilot
from alvinn.model.hills import PaceCode
from alvinn.training.augmentation.views import largest_move, lookaheads_from
from alvinn.training.labels.speed_profile import PaceProfile, Run, SpeedProfile, fit_profile, pace_in
from alvinn.training.labels.steering import BENDS, Labeller, as_labels, curvature_toward
from sim.arrays import Array

# The share of views that stay near the line. A car is mostly near its lane, and a network that expects this is fooled
# less often.
NEAR_SHARE = 0.75


def labels_in(recording: Recording, labeller: Labeller, road: str | None = None, offset: Array | None = None) -> Array:
    """Label every frame. The look-ahead point is NaN for a frame that has no label, or is not on `road`."""
    labels = as_labels(np.full(len(recording), np.nan))
    pace = pace_in(recording, labeller.profile.code) if labeller.profile else recording.speed
    for run in recording.stretches():
        labels[run] = labeller.labels(
            recording.steering[run],
            recording.speed[run],
            pace[run],
            recording.header.rate_hz,
            None if offset is None else offset[run],
        )
    labels["lookahead"][(recording.road != road) & (road is not None)] = np.nan
    return labels


def profile_of(
    recordings: Sequence[Recording], geometry: Geometry, code: PaceCode | None, road: str | None, start: Pilot | None
) -> PaceProfile | None:
    """Fit the teacher's speed or throttle profile. Return None unless every recording has the pace for `code`."""
    if not code or code.is_speed != geometry.vehicle.chooses_speed:
        return None
    parts = [each if road is None else each[each.road == road] for each in recordings]
    runs = [
        Run.of(geometry, part.steering[run], pace[run], part.header.rate_hz)
        for part, pace in ((part, pace_in(part, code)) for part in parts if len(part))
        for run in part.stretches()
    ]
    if not (runs and all(np.isfinite(run.pace).all() for run in runs)):
        return None
    return fit_profile(code, Run(*np.hstack(runs)), recordings[0].header.rate_hz, start)


def labels_for(
    pilot: Pilot, recording: Recording, geometry: Geometry, offset: Array | None = None
) -> tuple[Array, Labeller]:
    """Return the labels that a recording would teach a pilot, and their labeller.

    Given the car's `offset` from a line, the labels steer for that line.
    """
    road = pilot.road if pilot.road in recording.roads else None
    labeller = Labeller(geometry, pilot.reach, profile=profile_of([recording], geometry, pilot.pace, road, pilot))
    return labels_in(recording, labeller, road, offset), labeller


def labeller_for(geometry: Geometry, labels: Array, least_reach: float, profile: PaceProfile | None) -> Labeller:
    """Make a labeller with enough steering for the lesson's sharpest bend and its views, up to full lock.

    `labels` are the lesson's look-ahead points.
    """
    if isinstance(profile, SpeedProfile):  # a network that chooses its speed is shown corners of every sharpness
        least_reach = 1
    vehicle = geometry.vehicle
    ahead = np.array(complex(geometry.lookahead_m(geometry.speed)))
    view = abs(curvature_toward(lookaheads_from(geometry.roi_ground, ahead, *largest_move(geometry.roi_ground, 0))))
    # Leave room for a view from beside the lesson's sharpest bend, or for the largest view of a gentle bend.
    sharpest = max(np.abs(curvature_toward(labels)).max() + view / 2, 1.8 * view)
    reach = float(min(max(sharpest / abs(vehicle.lock), least_reach), 1 + abs(vehicle.centre)))
    usual = np.quantile(np.abs(curvature_toward(labels)), 0.95) / abs(vehicle.lock * reach)
    # Views bend the road a fifth more than the lesson's own sharper bends.
    return Labeller(geometry, reach, float(np.clip(1.2 * usual, *BENDS)), NEAR_SHARE, profile)
