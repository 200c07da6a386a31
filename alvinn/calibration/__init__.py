"""Finds a camera's and a car's geometry from images and steering alone. docs/calibration.md has the method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from alvinn.calibration.fit import USUAL, fit_geometry
from alvinn.calibration.pairs import APART_S, sample_pairs
from alvinn.calibration.rectifying import rectified
from alvinn.calibration.wide import fit_wide
from alvinn.data.geometry import Geometry, Ground
from alvinn.data.recording import Recording
from alvinn.data.source import WHOLE
from alvinn.data.store import Header
from alvinn.data.together import common_header
from sim.defaults import SPEED
from sim.errors import InputError

DOUBTFUL = 0.85  # below this sureness, recordings may be at odds, so the first few are compared
MAX_COMPARED = 8


def given_geometry(header: Header, speed: float = SPEED) -> Geometry:
    if not (header.camera and header.vehicle):
        raise InputError("this drive does not come with its geometry")
    if header.camera.fisheye:
        return replace(rectified(header.camera, header.vehicle, speed), logged_speed=speed)
    ground = Ground.seen_by(header.camera)
    return Geometry(ground, header.vehicle, speed, speed).scaled(USUAL.width_m / ground.width_m)


def _told_horizon(header: Header) -> float | None:
    """As a share of the frame, from `--horizon` or from a `Camera`, which both speak of the whole image."""
    told = header.imported.horizon if header.imported else None
    if told is None and header.camera:
        told = Ground.seen_by(header.camera).horizon
    return None if told is None else header.source.in_crop(told)


def _refuse_opposite_signs(recordings: Sequence[Recording]) -> None:
    alone = [calibrate(recording) for recording in recordings[:MAX_COMPARED]]
    sides = {geometry.vehicle.lock > 0: n for n, geometry in enumerate(alone, 1) if "steering" not in geometry.guessed}
    if len(sides) > 1:
        raise InputError(
            f"positive steering turns right in recording {sides[True]} and left in recording {sides[False]}; "
            "import that one with the opposite --steering-scale"
        )


def calibrate(recordings: Sequence[Recording] | Recording) -> Geometry:
    """The geometry that recordings of one camera and car share: given, stored, or else found now."""
    recordings = [recordings] if isinstance(recordings, Recording) else recordings
    first = common_header(recordings)
    speeds = np.concatenate([recording.speed[recording.learnable] for recording in recordings])
    speed = float(np.median(speeds[np.isfinite(speeds)])) if np.isfinite(speeds).any() else None
    if first.camera and first.vehicle:
        return given_geometry(first, speed or SPEED)
    if first.geometry and all(recording.header.geometry == first.geometry for recording in recordings):
        return first.geometry
    horizon = next((told for each in recordings if (told := _told_horizon(each.header)) is not None), None)
    with threadpool_limits(1):
        pairs = sample_pairs(recordings, speed, step := max(round(APART_S * first.rate_hz), 1))
        # A lens is fitted about the image's centre, and to more than a frame holds.
        whole_image = first.source.crop == WHOLE and all(each.details for each in recordings)
        found = (whole_image and horizon is None and fit_wide(pairs, first.source)) or fit_geometry(pairs, horizon)
        if step > 1 and "steering" in found.guessed:  # a fast car moves too far in that time
            closer = fit_geometry(sample_pairs(recordings, speed, 1), horizon)
            found = min(found, closer, key=lambda geometry: len(geometry.guessed))
    if len(recordings) > 1 and found.ordered and (found.sureness or 0) < DOUBTFUL:
        _refuse_opposite_signs(recordings)
    # A film in scraps, most of which end before the aim is reached, is learned from as stills.
    seconds = np.array(
        [(run.stop - run.start) / each.header.rate_hz for each in recordings for run in each.stretches()]
    )
    whole = bool((seconds - found.lookahead_s).clip(0).sum() > seconds.sum() / 2)
    return replace(found, logged_speed=speed, ordered=found.ordered and whole)


def calibrated(recording: Recording) -> Recording:
    """The recording, with its geometry in its header."""
    return recording.with_header(geometry=calibrate(recording))
