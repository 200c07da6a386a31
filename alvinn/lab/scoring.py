"""Scoring on a recording: a replay in closed loop, and the networks' steering beside the teacher's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from alvinn.calibration import calibrate
from alvinn.data.files import Output
from alvinn.data.recording import Recording
from alvinn.lab.figures import BLUE, ORANGE, as_png, new_figure
from alvinn.lab.replay import Footage, Replay, replay, replay_keys
from alvinn.learn.errors import rmse
from alvinn.pilot.arbiter import Arbiter
from alvinn.pilot.pilot import Pilot
from sim.arrays import Array
from sim.errors import InputError


def beats_constant(error: float, constant_error: float) -> bool:
    """By a margin, since a few per cent either way is chance on a short recording."""
    return bool(error < 0.95 * constant_error)


@dataclass(frozen=True, eq=False)
class Score:
    time: Array
    recorded: Array
    predicted: Array
    constant: float  # the mean steering that the most used network was taught
    shares: dict[str, float]
    handback_share: float
    replay: Replay | None

    def as_dict(self) -> dict[str, Any]:
        errors, baseline = self.predicted - self.recorded, self.constant - self.recorded
        varies = min(np.ptp(self.predicted), np.ptp(self.recorded)) > 1e-9
        return {
            **replay_keys(self.replay),
            "frames": len(errors),
            "rmse": rmse(errors),
            "mae": float(np.abs(errors).mean()),
            "correlation": float(np.corrcoef(self.predicted, self.recorded)[0, 1]) if varies else None,
            "baseline_rmse": rmse(baseline),
            "baseline_mae": float(np.abs(baseline).mean()),
            "shares": self.shares,
            "handback_share": self.handback_share,
        }


def score(seen: Mapping[Pilot, Recording]) -> Score:
    """Play a recording, as each pilot sees it, to an arbiter. The frames that count are those that training takes."""
    pilots, recording = list(seen), next(iter(seen.values()))
    if not (rows := np.flatnonzero(recording.learnable)).size:
        raise InputError("the recording has no frame to score on: each is erased, standing, or steered by a network")
    arbiter, kept = Arbiter(pilots, recording.header.rate_hz), recording[rows]
    by_eye = {(pilot.source, pilot.gaze): each for pilot, each in seen.items()}
    sights = {eye: eye[1].of_recording(by_eye[eye][rows]) for eye in arbiter.eyes}
    decisions = (
        arbiter.steer_sights([each[index : index + 1] for each in sights.values()]) for index in range(len(rows))
    )
    steering, _, network, hand_back = map(np.concatenate, zip(*decisions, strict=True))
    shares = np.bincount(network, minlength=len(pilots)) / len(kept)
    by_name, most_used = dict(zip(arbiter.names, shares.tolist(), strict=True)), pilots[int(shares.argmax())]

    # One virtual car has one geometry, so the replay is for the networks that share the most used one's crop.
    alike = [pilot for pilot in pilots if seen[pilot].header.source == seen[most_used].header.source]
    shown, geometry = [sights[eye] for eye in Arbiter(alike).eyes], calibrate(seen[most_used])
    driven = replay(alike, Footage(shown, kept.steering, kept.speed, kept.segment, kept.header.rate_hz, geometry))
    constant = most_used.history.notes.mean_steering or 0.0
    return Score(kept.time, kept.steering, steering, constant, by_name, float(hand_back.mean()), driven)


def plot_score(result: Score, output: Output) -> None:
    figure, (along, against) = new_figure(1, 2, (13, 4.2), width_ratios=(2.6, 1))
    along.plot(result.time, result.recorded, color=ORANGE, linewidth=1, label="recorded")
    along.plot(result.time, result.predicted, color=BLUE, linewidth=1.2, label="predicted")
    along.axhline(result.constant, color="grey", linestyle="--", linewidth=1, label="constant")
    along.set(xlabel="time (s)", ylabel="steering (right is positive)", ylim=(-1.05, 1.05))
    along.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    against.plot([-1, 1], [-1, 1], color="grey", linewidth=1)
    against.plot(result.recorded, result.predicted, ".", markersize=3, alpha=0.4)
    against.set(xlabel="recorded", ylabel="predicted", aspect="equal")
    output.write(as_png(figure))
