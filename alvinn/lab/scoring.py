"""Open-loop scoring: the networks' steering beside a recording's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from alvinn.data.files import Output
from alvinn.data.recording import Recording
from alvinn.lab.figures import BLUE, ORANGE, as_png, new_figure
from alvinn.learn.errors import rmse
from alvinn.pilot.arbiter import Arbiter
from alvinn.pilot.pilot import Pilot
from sim.arrays import Array
from sim.errors import InputError


def beats_constant(error: float, constant_error: float) -> bool:
    """By a margin, since a few per cent either way is chance on a short recording."""
    return error < 0.95 * constant_error


@dataclass(frozen=True, eq=False)
class Score:
    time: Array
    recorded: Array
    predicted: Array
    constant: float  # the mean steering that the most used network was taught
    shares: dict[str, float]
    handback_share: float

    def as_dict(self) -> dict[str, Any]:
        errors, baseline = self.predicted - self.recorded, self.constant - self.recorded
        varies = min(np.ptp(self.predicted), np.ptp(self.recorded)) > 1e-9
        return {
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
    if not len(kept := recording[recording.learnable]):
        raise InputError("the recording has no frame to score on: each is erased, standing, or steered by a network")
    arbiter = Arbiter(pilots, kept.header.rate_hz)
    frames = {pilot.source: each.frames for pilot, each in seen.items()}
    decisions = (
        arbiter.steer_crops([frames[source][index : index + 1] for source in arbiter.sources])
        for index in np.flatnonzero(recording.learnable)
    )
    steering, _, network, hand_back = map(np.concatenate, zip(*decisions, strict=True))
    shares = np.bincount(network, minlength=len(pilots)) / len(kept)
    constant = pilots[int(shares.argmax())].history.notes.mean_steering or 0.0
    by_name = dict(zip(arbiter.names, shares.tolist(), strict=True))
    return Score(kept.time, kept.steering, steering, constant, by_name, float(hand_back.mean()))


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
