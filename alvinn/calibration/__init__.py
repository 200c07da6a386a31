"""Finds a camera's and a car's geometry from images and steering alone. docs/calibration.md has the method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from alvinn.calibration.fit import fit_geometry
from alvinn.calibration.pairs import sample_pairs
from alvinn.data.geometry import Geometry, Ground
from alvinn.data.recording import Recording
from alvinn.data.store import Header
from sim.defaults import SPEED
from sim.errors import InputError


def given_geometry(header: Header, speed: float = SPEED) -> Geometry:
    if not (header.camera and header.vehicle):
        raise InputError("this drive does not come with its geometry")
    return Geometry(Ground.seen_by(header.camera), header.vehicle, speed, speed)


def _told_horizon(header: Header) -> float | None:
    """As a share of the frame, from `--horizon` or from a `Camera`, which both speak of the whole image."""
    told = header.imported.horizon if header.imported else None
    if told is None and header.camera:
        told = Ground.seen_by(header.camera).horizon
    return None if told is None else header.source.in_crop(told)


def calibrate(recordings: Sequence[Recording] | Recording) -> Geometry:
    """The geometry that recordings of one camera and car share: given, stored, or else found now."""
    recordings = [recordings] if isinstance(recordings, Recording) else recordings
    first = recordings[0].header
    speeds = np.concatenate([recording.speed[recording.learnable] for recording in recordings])
    speed = float(np.median(speeds[np.isfinite(speeds)])) if np.isfinite(speeds).any() else None
    if first.camera and first.vehicle:
        return given_geometry(first, speed or SPEED)
    if first.geometry and all(recording.header.geometry == first.geometry for recording in recordings):
        return first.geometry
    horizon = next((told for each in recordings if (told := _told_horizon(each.header)) is not None), None)
    with threadpool_limits(1):
        return replace(fit_geometry(sample_pairs(recordings, speed), horizon), logged_speed=speed)


def calibrated(recording: Recording) -> Recording:
    """The recording, with its geometry in its header."""
    return recording.with_header(geometry=calibrate(recording))
