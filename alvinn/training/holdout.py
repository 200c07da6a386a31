"""Chooses the frames that are held out of training, so that a network can be tested on them."""

from collections.abc import Sequence

import numpy as np

from alvinn.calibration import calibrate
from alvinn.data.recording import Recording
from alvinn.driving.pilot import Pilot
from alvinn.training.labels.recordings import labels_for
from sim.arrays import Array
from sim.errors import InputError

# Neighbouring frames are near copies, so whole blocks are held out. A block lasts this many look-ahead times, which is
# 3 s for most cars.
HELD_OUT_LOOKAHEADS = 4.5


def every_tenth_block(labelled: Array, lookahead_frames: float) -> Array:
    """Return a mask of every tenth block of the `labelled` frames, counting back from the last block."""
    block = max(1, min(round(HELD_OUT_LOOKAHEADS * lookahead_frames), labelled.sum() // 10))
    held = labelled.copy()
    held[labelled] = np.arange(labelled.sum())[::-1] // block % 10 == 0
    return held


def frames_after(recording: Recording, road: str | None, first: float) -> Array:
    """Return a mask of the learnable frames on `road` that come after the `first` share of the recording."""
    later = np.arange(len(recording)) >= int(first * len(recording))
    return later & recording.learnable & (road is None or recording.road == road)


def frames_to_test(wholes: Sequence[Recording], road: str | None, first: float, held_out: Sequence[Array]) -> Array:
    """Return a mask of the test frames in the whole recordings, joined end to end.

    These are the frames after the `first` share. If there are none, the `held_out` blocks are used.
    """
    later = np.concatenate([frames_after(whole, road, first) for whole in wholes])
    if later.any():
        return later
    return np.concatenate(
        [np.pad(mask, (0, len(whole) - len(mask))) for whole, mask in zip(wholes, held_out, strict=True)]
    )


def unseen_by(pilot: Pilot, recording: Recording) -> Array:
    """Return a mask of the frames that a pilot was tested on. The pilot must have learned from `recording`."""
    kept = {frame.tobytes() for frame in pilot.history.frames}
    if not (pilot.history.notes.first and kept & {each.tobytes() for each in pilot.roi.of_recording(recording)}):
        raise InputError(
            f"cannot tell which frames of this recording '{pilot.name}' was tested on; leave out --held-out"
        )
    road = pilot.road if pilot.road in recording.roads else None
    geometry = pilot.geometry or calibrate(recording)
    if (first := pilot.history.notes.first or 1) < 1:
        return frames_after(recording, road, first)
    return every_tenth_block(
        np.isfinite(labels_for(pilot, recording, geometry)[0]["lookahead"]),
        geometry.lookahead_s * recording.header.rate_hz,
    )
