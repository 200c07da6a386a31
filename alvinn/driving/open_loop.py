"""Plays a recording to an arbiter, frame by frame. This is *open loop*: the steering does not affect the next frame.

Every figure and film of a model on a recording comes from here.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from alvinn.data.recording import Recording
from alvinn.driving.arbiter import Arbiter
from alvinn.driving.pilot import Pilot
from sim.arrays import Array


@dataclass(frozen=True, eq=False)
class Played:
    """What the arbiter decided. Each array has a row for each frame."""

    arbiter: Arbiter
    roi_frames: dict[Pilot, Array]
    steering: Array
    confidence: Array  # (frames, networks)
    network: Array
    hand_back: Array
    why: Array  # the reason for a hand-back, or ""


def play(seen: Mapping[Pilot, Recording], delay_s: float = 0.0) -> Played:
    """Play a recording to an arbiter of the pilots in `seen`, which maps each pilot to the recording in its own crop.

    The arbiter is reset at each break in the driving.
    """
    recording = next(iter(seen.values()))
    arbiter = Arbiter(list(seen), recording.header.rate_hz, delay_s=delay_s, closed_loop=False)
    by_preprocessing = {pilot.preprocessing: each for pilot, each in seen.items()}
    roi_frames = {(source, roi): roi.of_recording(each) for (source, roi), each in by_preprocessing.items()}
    frames = [roi_frames[pilot.preprocessing] for pilot in seen]
    # Open loop, no frame depends on the steering. So the networks read them in batches, which is ten times as quick.
    readings = map(Pilot.read_roi_frames, seen, frames)
    read = np.stack([(each.steering, each.log_odds, each.pace) for each in readings], axis=2)
    rows = []
    for index, starts in enumerate(np.diff(recording.segment, prepend=np.nan) != 0):
        if starts:
            arbiter.reset()
        now = slice(index, index + 1)
        decided = arbiter.steer_roi_frames([each[now] for each in frames], read[:, now])
        why = np.array([arbiter.why()], object)
        rows.append((decided.steering, arbiter.confidences, decided.network, decided.hand_back, why))
    columns = map(np.concatenate, zip(*rows, strict=True))
    return Played(arbiter, dict(zip(seen, frames, strict=True)), *columns)
