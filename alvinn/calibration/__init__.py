"""Finds a camera's and a car's geometry from images and steering alone. docs/calibration.md has the method.

`calibrate`, below, is the entry point. It tries a wide lens first, and otherwise fits a pinhole camera.

    pairs       samples the pairs of nearby frames that both fits work on
    fit         fits a pinhole camera, and the car's response to its steering
    motion      measures how a pinhole camera's picture moves between frames
    still       finds the horizon and the bonnet in the average picture
    wide        fits a camera with a wide lens, and the car's speed
    tracking    follows corners from one picture to the next
    lens        fits the lens and its mounting to those corners
    rectifying  chooses the part of the ground that a wide camera's images are rectified to
"""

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

# If steering and turning correlate less than this, the recordings may steer in opposite signs. The first few are then
# calibrated separately and compared.
LOW_CORRELATION = 0.85
MAX_COMPARED = 8


def given_geometry(header: Header, speed: float = SPEED) -> Geometry:
    """Return the geometry of a recording whose header describes its camera and car, as a simulated drive's does."""
    if not (header.camera and header.vehicle):
        raise InputError("this recording does not describe its camera and car")
    if header.camera.fisheye:
        return replace(rectified(header.camera, header.vehicle, speed), logged_speed=speed)
    ground = Ground.seen_by(header.camera)
    return Geometry(ground, header.vehicle, speed, speed).scaled(USUAL.width_m / ground.width_m)


def _given_horizon(header: Header) -> float | None:
    """Return the horizon from `--horizon` or from the header's `Camera`, or None if there is neither.

    Both of those refer to the whole image. The result is a share of the cropped frame's height.
    """
    given = header.imported.horizon if header.imported else None
    if given is None and header.camera:
        given = Ground.seen_by(header.camera).horizon
    return None if given is None else header.source.in_crop(given)


def _refuse_opposite_signs(recordings: Sequence[Recording]) -> None:
    alone = [calibrate(recording) for recording in recordings[:MAX_COMPARED]]
    sides = {geometry.vehicle.lock > 0: n for n, geometry in enumerate(alone, 1) if "steering" not in geometry.guessed}
    if len(sides) > 1:
        raise InputError(
            f"positive steering turns right in recording {sides[True]} and left in recording {sides[False]}; "
            f"import recording {sides[False]} with the opposite --steering-scale"
        )


def calibrate(recordings: Sequence[Recording] | Recording) -> Geometry:
    """Return the geometry that recordings of one camera and car share.

    A geometry that is given or stored in the headers is used as it is. Otherwise the geometry is found in the video.
    """
    recordings = [recordings] if isinstance(recordings, Recording) else recordings
    first = common_header(recordings)
    speeds = np.concatenate([recording.speed[recording.learnable] for recording in recordings])
    speed = float(np.median(speeds[np.isfinite(speeds)])) if np.isfinite(speeds).any() else None
    if first.camera and first.vehicle:
        return given_geometry(first, speed or SPEED)
    if first.geometry and all(recording.header.geometry == first.geometry for recording in recordings):
        return first.geometry
    horizon = next((given for each in recordings if (given := _given_horizon(each.header)) is not None), None)
    with threadpool_limits(1):
        step = max(round(APART_S * first.rate_hz), 1)
        pairs = sample_pairs(recordings, speed, step)
        # A lens is fitted about the image's centre, so the images must be uncropped. They must be larger than a frame.
        whole_image = first.source.crop == WHOLE and all(each.details for each in recordings)
        found = (whole_image and horizon is None and fit_wide(pairs, first.source)) or fit_geometry(pairs, horizon)
        if step > 1 and "steering" in found.guessed:  # a fast car may move too far in `step` frames to be matched
            closer = fit_geometry(sample_pairs(recordings, speed, 1), horizon)
            found = min(found, closer, key=lambda geometry: len(geometry.guessed))
    if len(recordings) > 1 and found.ordered and (found.sureness or 0) < LOW_CORRELATION:
        _refuse_opposite_signs(recordings)
    # If most frames' stretches end before the car reaches the look-ahead point, the frames are treated as stills.
    seconds = np.array(
        [(run.stop - run.start) / each.header.rate_hz for each in recordings for run in each.stretches()]
    )
    long_enough = bool((seconds - found.lookahead_s).clip(0).sum() > seconds.sum() / 2)
    return replace(found, logged_speed=speed, ordered=found.ordered and long_enough)


def calibrated(recording: Recording) -> Recording:
    """Return the recording with its geometry stored in its header."""
    return recording.with_header(geometry=calibrate(recording))
