"""Scores networks on a recording: replays it in closed loop, and compares their steering with the teacher's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from alvinn.calibration import calibrate
from alvinn.data.files import Output
from alvinn.data.geometry import Geometry
from alvinn.data.recording import Recording
from alvinn.driving.open_loop import play
from alvinn.driving.pilot import Pilot
from alvinn.evaluation.diagnosis import Diagnosis, diagnose
from alvinn.evaluation.replay import Replay, arbiter_on, replay, replay_keys
from alvinn.reports.figures import BLUE, ORANGE, as_png, new_figure
from alvinn.training.labels.recordings import labels_for
from alvinn.training.labels.usual_line import UsualLine, find_line
from alvinn.training.metrics import rmse
from sim.arrays import Array, evenly_spaced
from sim.errors import InputError

SHOWN = 6  # the most departures from the lane that are listed or plotted
_REPLAYED_FRAMES = 6000  # a longer recording is thinned to about this many frames, or fewer
_BLOCK_FRAMES = 600  # thinning keeps or drops whole blocks of this length


def beats_constant(error: float, constant_error: float) -> bool:
    """Whether `error` is clearly lower than a constant's. On a short recording, a few per cent either way is chance."""
    return bool(error < 0.95 * constant_error)


class PaceScore(NamedTuple):
    """A network's speed or throttle beside the teacher's, before low confidence slows the network down."""

    kind: str  # "speed" or "throttle"
    recorded: Array  # the labels that this recording would give in training
    predicted: Array

    @property
    def rmse(self) -> float:
        return rmse(self.predicted - self.recorded)

    @property
    def constant_rmse(self) -> float:
        return float(self.recorded.std())


def _score_pace(pilot: Pilot, recording: Recording, roi_frames: Array, geometry: Geometry) -> PaceScore | None:
    if not pilot.pace:
        return None
    wanted = labels_for(pilot, recording, geometry)[0]["pace"]
    if not np.isfinite(wanted).all():
        return None
    return PaceScore(pilot.pace.kind, wanted, pilot.read_roi_frames(roi_frames).pace)


@dataclass(frozen=True, eq=False)
class Score:
    """How the networks did on a recording. The first four arrays have a value for each frame that was scored."""

    time: Array  # s
    recorded: Array  # the teacher's steering
    predicted: Array  # the networks' steering
    confidence: Array
    constant: float  # the mean steering that the most used network was taught
    shares: dict[str, float]  # the share of the frames for which the arbiter chose each network
    handback_share: float
    replay: Replay | None
    diagnosis: Diagnosis
    mirrored: bool  # positive steering turns one way in the recording, and the other way in the lesson
    pace: PaceScore | None
    footage: Recording  # the frames that were replayed
    footage_time: Array
    line: UsualLine | None  # the teacher's usual line in the replayed frames

    @property
    def will_drive(self) -> bool | None:
        """Whether the networks should be able to drive here, or None if that cannot be told."""
        if self.mirrored:
            return False
        return self.replay.passed if self.replay else None

    @property
    def departures(self) -> Array:
        """A few of the frames at which the replay left the lane, at least a second apart."""
        lost = np.unique(self.replay.lost if self.replay else np.zeros(0, int))
        return evenly_spaced(lost[np.diff(self.footage_time[lost], prepend=-9) > 1], SHOWN)

    def as_dict(self) -> dict[str, Any]:
        errors, baseline = self.predicted - self.recorded, self.constant - self.recorded
        varies = min(np.ptp(self.predicted), np.ptp(self.recorded)) > 1e-9
        return {
            "will_drive": self.will_drive,
            **replay_keys(self.replay),
            "frames": len(errors),
            "rmse": rmse(errors),
            "mae": float(np.abs(errors).mean()),
            "correlation": float(np.corrcoef(self.predicted, self.recorded)[0, 1]) if varies else None,
            "baseline_rmse": rmse(baseline),
            "baseline_mae": float(np.abs(baseline).mean()),
            "pace_rmse": self.pace.rmse if self.pace else None,
            "baseline_pace_rmse": self.pace.constant_rmse if self.pace else None,
            "mirrored": self.mirrored,
            "shares": self.shares,
            "handback_share": self.handback_share,
            **self.diagnosis.as_dict(),
        }


def _rows_to_replay(recording: Recording) -> Array:
    """Choose enough learnable frames for a replay, in blocks from all over the recording."""
    rows = np.flatnonzero(recording.learnable)
    return rows[np.arange(len(rows)) // _BLOCK_FRAMES % -(-len(rows) // _REPLAYED_FRAMES) == 0]


def score(
    seen: Mapping[Pilot, Recording],
    rows: slice | Array = slice(None),
    line: UsualLine | None = None,
    replays_all: bool = False,
) -> Score:
    """Score pilots on `rows` of a recording. `seen` gives the recording as each pilot sees it.

    Only frames that training would accept are scored. The teacher's usual `line` is found in the whole recording,
    unless it is given. With `replays_all` the replay is not limited to `rows`, because a lesson's held-out tenth is too
    short to tell how a network will drive.
    """
    pilots = list(seen)
    whole = next(iter(seen.values()))
    rows = np.arange(len(whole))[rows]
    if not (rows := rows[whole.learnable[rows]]).size:
        raise InputError("the recording has no frame to score on: each is erased, standing, or steered by a network")
    parts = {each: each[rows] for each in set(seen.values())}
    played = play({pilot: parts[each] for pilot, each in seen.items()})
    kept = parts[whole]
    rate_hz = whole.header.rate_hz
    shares = np.bincount(played.network, minlength=len(pilots)) / len(kept)
    most_used = pilots[int(shares.argmax())]

    # A virtual car has only one geometry, so the replay uses only the networks with the same crop and lens as the most
    # used network.
    own = seen[most_used]
    found = calibrate(own)
    geometry = most_used.geometry_in(found)
    view = (own.header.source, most_used.roi.lens)
    if not line:
        roi_frames = played.roi_frames[most_used] if len(rows) == len(own) else most_used.roi.of_recording(own)
        line = find_line([own], [roi_frames], geometry)
    replayed = _rows_to_replay(whole) if replays_all else rows
    line = line and line.at(replayed)
    footage = whole[replayed] if replays_all else kept
    alike = {
        each: each.roi.of_recording(seen[each][replayed]) if replays_all else played.roi_frames[each]
        for each in seen
        if (seen[each].header.source, each.roi.lens) == view
    }
    driven = replay(arbiter_on(alike, footage, geometry), footage, geometry, line)
    taught = most_used.geometry
    side = np.sign(found.vehicle.lock)
    known = taught and "steering" not in (*found.guessed, *taught.guessed)
    mirrored = bool(taught and known and taught.vehicle.lock * side < 0)
    # Steering is measured from the lesson's straight ahead. If this recording's trim differs, that shows as a pull to
    # one side.
    teacher, network = (
        (each - (taught.vehicle.centre if taught else 0)) * side for each in (kept.steering, played.steering)
    )
    lost = replayed[driven.lost] if driven else rows[:0]
    lost = np.searchsorted(rows, lost[np.isin(lost, rows)])
    diagnosis = diagnose(teacher, network, rows / rate_hz, kept.segment, rate_hz, lost, bool(driven and driven.passed))
    return Score(
        time=rows / rate_hz,
        recorded=kept.steering,
        predicted=played.steering,
        confidence=played.confidence[np.arange(len(kept)), played.network],
        constant=most_used.history.notes.mean_steering or 0.0,
        shares=dict(zip(played.arbiter.names, shares.tolist(), strict=True)),
        handback_share=float(played.hand_back.mean()),
        replay=driven,
        diagnosis=diagnosis,
        mirrored=mirrored,
        pace=_score_pace(most_used, kept, played.roi_frames[most_used], geometry),
        footage=footage,
        footage_time=replayed / rate_hz,
        line=line,
    )


def plot_score(result: Score, output: Output) -> None:
    """Plot the predicted steering and pace against the recorded ones, and show where the replay left the lane."""
    lost = result.departures
    heights = [4.2]
    if result.pace:
        heights.append(4.2)
    if lost.size:
        heights.append(2)
    figure, (along, against, *below) = new_figure(
        len(heights), 2, (13, sum(heights)), width_ratios=(2.6, 1), height_ratios=heights
    )
    if lost.size:
        strip = below[-1].get_gridspec()[-1, :].subgridspec(1, SHOWN).subplots()
        for axes in (*below[-2:], *strip):
            axes.set_axis_off()
        for axes, index in zip(strip, lost.tolist(), strict=False):
            axes.imshow(result.footage.image(index))
            axes.set_title(f"left the lane at {result.footage_time[index]:.1f} s", fontsize=9)
    steps = np.diff(result.time, prepend=np.nan)
    time = np.where(steps > 1.5 * np.nanmin(steps, initial=np.inf), np.nan, result.time)  # no line across a gap
    along.plot(time, result.recorded, color=ORANGE, linewidth=1, label="recorded")
    along.plot(time, result.predicted, color=BLUE, linewidth=1.2, label="predicted")
    for rank, (start, end, *_) in enumerate(result.diagnosis.worst):
        along.axvspan(start, end, color="0.88", zorder=0, label=None if rank else "worst stretches")
    along.axhline(result.constant, color="grey", linestyle="--", linewidth=1, label="constant")
    along.set(xlabel="time (s)", ylabel="steering (right is positive)", ylim=(-1.05, 1.05))
    along.legend(ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    against.plot([-1, 1], [-1, 1], color="grey", linewidth=1)
    against.plot(result.recorded, result.predicted, ".", markersize=3, alpha=0.4)
    against.set(xlabel="recorded", ylabel="predicted", aspect="equal")
    if pace := result.pace:
        below[0].plot(time, pace.recorded, color=ORANGE, linewidth=1)
        below[0].plot(time, pace.predicted, color=BLUE, linewidth=1.2)
        below[0].axhline(pace.recorded.mean(), color="grey", linestyle="--", linewidth=1)
        below[0].set(xlabel="time (s)", ylabel=pace.kind)
        below[1].axline((pace.recorded.mean(),) * 2, slope=1, color="grey", linewidth=1)
        below[1].plot(pace.recorded, pace.predicted, ".", markersize=3, alpha=0.4)
        below[1].set(xlabel="recorded", ylabel="predicted", aspect="equal")
    output.write(as_png(figure))
