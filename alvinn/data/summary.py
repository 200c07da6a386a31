"""Describes what a recording holds, and what it lacks for training."""

from collections import Counter
from typing import Any

import numpy as np

from alvinn.data.geometry import Geometry
from alvinn.data.recording import Recording
from alvinn.data.source import Source
from alvinn.data.store import Header
from sim.arrays import Array

HISTOGRAM_BINS = 21
ENOUGH_S = 60.0
BEND = 0.05  # steering beyond this counts as a bend
CORNERING = 2.0  # m/s²; in a car with pedals, sideways acceleration beyond this counts as a bend
KEY_POSITIONS = 5  # steering with no more distinct values than this is taken to come from a keyboard
FEW_BENDS = 0.06  # at least this share of the frames should bend to each side


def histogram(steering: Array) -> Array:
    """Count the frames in each bin of steering, from full left to full right."""
    return np.histogram(steering, HISTOGRAM_BINS, (-1, 1))[0]


def ranges_of(mask: Array, rate_hz: float) -> list[list[float]]:
    """Return the start and end, in seconds, of each run of True in `mask`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list((edges.reshape(-1, 2) / rate_hz).tolist())


def too_short(seconds: float) -> list[str]:
    """Return a list with one warning if `seconds` is too little to learn from, and an empty list otherwise."""
    if round(seconds) < ENOUGH_S:
        return [f"Only {seconds:.0f} s can be learned from: a minute or two teaches better."]
    return []


def shortcomings(recording: Recording) -> list[str]:
    steering, speed = recording.steering[recording.learnable], recording.speed[recording.learnable]
    return too_short(len(steering) / recording.header.rate_hz) + steering_lacks(recording.header, steering, speed)


def steering_lacks(header: Header, steering: Array, speed: Array) -> list[str]:
    """Return a warning for each fault in the steering: mostly zeros, too few bends to one side, or clipping."""
    lacks: list[str] = []
    if not len(steering):
        return lacks
    if (vehicle := header.vehicle) and vehicle.chooses_speed:  # a circuit is mostly straight, and goes one way round
        corners = np.abs(steering * vehicle.lock) * speed**2 > CORNERING
        missing = [
            side for side, sign in (("left", -1), ("right", 1)) if np.mean(corners & (steering * sign > 0)) < 0.03
        ]
        return [f"Too few {side} bends at speed. Drive further, or on another track too." for side in missing]
    if (zeros := np.mean(np.abs(steering) < 0.005)) > 0.5:
        lacks.append(f"Mostly zeros: the wheel is straight in {zeros:.0%} of frames. Steer gently, through more bends.")
    left, right = np.mean(steering < -BEND), np.mean(steering > BEND)
    for side, share in (("left", left), ("right", right)):
        if share < FEW_BENDS:
            lacks.append(f"Too few {side} bends: {share:.0%} of frames. Drive further, or the other way round.")
    # Steering that an import left in the log's own scale, or that came from keys, cannot have been clipped.
    scaled = not header.imported or abs(header.imported.steering_scale or 1) != 1
    if (
        not header.roads
        and scaled
        and len(np.unique(steering)) > KEY_POSITIONS
        and (locked := np.mean(np.abs(steering) > 0.99)) > max(0.3, float(zeros))
    ):
        lacks.append(f"The wheel is at full lock in {locked:.0%} of frames: check the steering's scale.")
    return lacks


def geometry_facts(geometry: Geometry, source: Source) -> dict[str, Any]:
    """Return the geometry's main figures. Rows are measured from the top, as shares of the whole image's height."""
    vehicle = geometry.vehicle
    return {
        "horizon": source.in_image(geometry.horizon),
        "rows": list(map(source.in_image, geometry.looked_at)),
        "lens_degrees": geometry.lens and float(np.degrees(geometry.lens.camera.horizontal_fov)),
        "aim_s": geometry.lookahead_s,
        "turn_rate": float(np.degrees(abs(vehicle.lock) * geometry.speed)),
        "sign": int(np.sign(vehicle.lock)),
        "centre": vehicle.centre,
        "lag_s": geometry.late_s,
        "sureness": geometry.sureness,
        "guessed": list(geometry.guessed),
    }


def describe_geometry(geometry: Geometry, source: Source) -> list[str]:
    facts = geometry_facts(geometry, source)
    verb = "is guessed to be" if "horizon" in geometry.guessed else "is"
    if facts["horizon"] >= 0:
        horizon = f"the horizon {verb} {facts['horizon']:.2f} of the way down"
    elif facts["horizon"] > -2:
        horizon = f"the horizon {verb} above the image"
    else:
        horizon = "the lens points down at the ground"
    lines = [
        f"Camera: {horizon}. The network looks at rows "
        f"{facts['rows'][0]:.2f} to {facts['rows'][1]:.2f}, and steers for the road {facts['aim_s']:.1f} s ahead."
    ]
    if geometry.lens:
        lines[0] += f" The lens is about {facts['lens_degrees']:.0f}° wide."
    if "steering" not in geometry.guessed:
        lines.append(
            f"Car: a steering of 1 turns it {'right' if facts['sign'] > 0 else 'LEFT'} at about "
            f"{facts['turn_rate']:.0f}°/s, {facts['lag_s']:.2f} s late; {facts['centre']:+.2f} goes straight."
        )
        if geometry.sureness is not None:
            lines[-1] += f" The turning in the video follows the steering with r = {geometry.sureness:.2f}."
    if geometry.guessed:
        names = {
            "horizon": "where the horizon is",
            "flow": "how fast the car goes",
            "steering": "what the steering does",
        }
        why = "" if geometry.ordered else " (the frames are separate stills, too few, or of a parked car)"
        unknown = ", or ".join(names[name] for name in geometry.guessed)
        lines.append(f"The video does not show {unknown}{why}, so a cautious default is used.")
    return lines


def summarise(recording: Recording) -> dict[str, Any]:
    header, steering = recording.header, recording.steering[recording.learnable]
    steering = steering if len(steering) else np.zeros(1)
    return {
        "frames": len(recording),
        "seconds": recording.seconds,
        "steering_mean": float(steering.mean()),
        "steering_min": float(steering.min()),
        "steering_max": float(steering.max()),
        "rate_hz": header.rate_hz,
        "learnable_frames": int(recording.learnable.sum()),
        "standing_or_reversing": int((~recording.moving).sum()),
        "segments": len(recording.stretches()),
        "erased": dict(Counter(recording.erased[recording.erased != ""])),
        "erased_ranges": ranges_of(recording.erased != "", header.rate_hz),
        "drivers": dict(Counter(recording.driver)),
        "roads": dict(Counter(recording.road[recording.road != ""])),
        "camera": f"{header.source}, geometry {'known' if header.vehicle else 'from the video'}",
        "geometry": header.geometry and geometry_facts(header.geometry, header.source),
        "seed": header.seed,
        "conditions": header.conditions or None,
        "lacks": shortcomings(recording),
    }
