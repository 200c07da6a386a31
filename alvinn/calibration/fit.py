"""Fits a pinhole camera and a car to pairs of pictures.

Whatever the video does not show gets a cautious default, and is listed in the geometry's `guessed`.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alvinn.calibration.motion import BACKWARD, Matches, Motion, fine_turns, rough_turns, texture, unturned
from alvinn.calibration.pairs import UP, Pairs
from alvinn.calibration.still import bonnet, streak_scores
from alvinn.data.geometry import LOOKAHEAD_S, SKY_SHARE, Geometry, Ground, Vehicle
from sim.arrays import Array
from sim.camera import ROWS, Camera
from sim.defaults import SPEED

MIN_PAIRS = 20
PERSPECTIVES = np.concatenate([np.arange(0, 0.65, 0.05), 1 / np.arange(1.5, 0.24, -0.02)])
STEPS = np.geomspace(0.008, 0.8, 15)  # the values of `Motion.step` to try
LAGS = [(lag, delay) for lag in np.arange(0, 0.41, 0.05).tolist() for delay in np.arange(-0.15, 0.51, 0.025).tolist()]

# A measurement is believed only if its evidence reaches these thresholds.
MIN_STREAK_SHARE = 0.25  # the share of streaks that meet at the horizon, if there is no motion to confirm that horizon
MIN_PEAK_RATIO = 1.45  # the best horizon's streak score, divided by the median score
MIN_FORWARD_MATCH = 0.015  # the forward match minus the backward match
MIN_VIDEO_MATCH = 0.08  # the match of neighbouring frames, for the frames to count as a video
MIN_CORRELATION = 0.6  # the correlation of steering and turning
# Over a few seconds any two slow curves correlate. So with n pairs, the correlation must also reach 1 − n / this.
CHANCE_PAIRS = 200

# A guess uses the simulator's camera, and a car that corrects a view's widest shift with about a third of full lock.
USUAL = Ground.seen_by(Camera())
USUAL_ROW = float(USUAL.to_pixel(np.array(LOOKAHEAD_S * SPEED))[0])
USUAL_WIDTH_M = USUAL.width_m / float(USUAL.size_at(USUAL_ROW))
CAUTIOUS_LOCK = 0.15
NARROWEST_M = 2.8  # if the bottom row were narrower than this, a shifted view would be mostly made up


class Response(NamedTuple):
    """How the picture turns with the steering."""

    gain: float
    centre: float
    lag_s: float
    delay_s: float
    correlation: float


def response_to(pairs: Pairs, turns: Array) -> Response:
    """Regress the pairs' `turns` on their steering for each lag and delay, and return the fit that correlates best."""

    def fit(lag_s: float, delay_s: float) -> Response:
        terms = np.column_stack([pairs.steered(lag_s, delay_s) * pairs.distance, pairs.distance])
        gain, offset = np.linalg.lstsq(terms, turns, rcond=None)[0].tolist()
        explained = 1 - np.var(turns - terms @ [gain, offset]) / (np.var(turns) + 1e-18)
        steers = terms[:, 0].std() > 1e-3 and np.ptp(pairs.steering) > 0 and gain != 0
        return Response(gain, -offset / (gain or 1), lag_s, delay_s, float(np.sqrt(max(explained, 0))) * bool(steers))

    return max((fit(*lags) for lags in LAGS), key=lambda response: response.correlation)


def is_chance(response: Response, pairs: int) -> bool:
    """Return whether a response fitted to this many pairs is too weak or too far off centre to be believed."""
    return response.correlation < max(MIN_CORRELATION, 1 - pairs / CHANCE_PAIRS) or abs(response.centre) > 1


def _perspective(pairs: Pairs, matches: Matches | None) -> float | None:
    """Return the ground's `perspective`, which places the horizon, or None if the video does not show it.

    Streaks place the horizon precisely, but a bonnet has streaks too. The motion gives only a rough horizon, but a
    bonnet does not fool it. So the two scores are multiplied.
    """
    if len(pairs) < MIN_PAIRS:
        return None
    scores = streaks = streak_scores(pairs.log_images[0], pairs.steered(0.3), PERSPECTIVES)
    if streaks.max() <= MIN_PEAK_RATIO * np.median(streaks):
        return None
    if matches:
        rough = PERSPECTIVES[::4]
        driving = np.array([matches.best_step(perspective, STEPS)[1] for perspective in rough])
        scores = streaks * np.interp(PERSPECTIVES, rough, driving)
    best = int(scores.argmax())
    return float(PERSPECTIVES[best]) if matches or streaks[best] > MIN_STREAK_SHARE else None


def _usual_motion(perspective: float) -> Motion:
    """Return the default motion, for a lens about 60° wide that is mounted above the car's pivot."""
    return Motion(perspective, 0, 0.8 * min(perspective, 1 / max(perspective, 1)) + 0.1, 1.3 / max(perspective, 1) ** 2)


def _is_video(matches: Matches) -> bool:
    """Return whether neighbouring frames match well enough to be a video, rather than separate stills."""
    return max(matches.unmoved, *(matches.of(1, step)[0] for step in STEPS)) >= MIN_VIDEO_MATCH


def fit_geometry(sample: Pairs, horizon: float | None = None) -> Geometry:
    """Fit a pinhole camera and a car to the pairs. `horizon`, if it is known, is a share of the frame's height."""
    pairs = sample[sample.joined]
    matches: Matches | None = None
    if len(pairs) >= MIN_PAIRS:
        earlier, later = map(texture, pairs.log_images)
        steering = pairs.steered()
        straightest = np.argsort(np.abs(steering - np.median(steering)), kind="stable")[: len(pairs) // 2]
        matches = Matches(earlier[straightest], later[straightest])
        if not _is_video(matches):  # in a short drive, even the straightest half may turn too fast to match
            usual = _usual_motion(USUAL.perspective)._replace(step=STEPS[6])
            everywhere = np.ones_like(UP)
            turns = rough_turns(earlier, later, everywhere, usual, pairs.distance, steering)
            without_turns = unturned(earlier, later, everywhere, usual, turns)
            matches = without_turns if _is_video(without_turns) else None
    found = _perspective(sample, matches) if horizon is None else 1 / (1 - horizon)
    motion = _usual_motion(USUAL.perspective if found is None else found)
    guessed = ["horizon"] if found is None else []
    if not matches:
        return replace(_geometry(motion, 1.0, None, 1.0), ordered=False, guessed=(*guessed, "flow", "steering"))

    bottom = bonnet(pairs.log_images[0], motion.perspective)
    used = (1 - bottom < UP).astype(np.float32)  # 1 for the pixels above the bonnet
    motion = motion._replace(step=matches.best_step(motion.perspective, STEPS)[0])
    turns = rough_turns(earlier, later, used, motion, pairs.distance, steering)
    matches = unturned(earlier, later, used, motion, turns)
    step = matches.best_step(motion.perspective, STEPS)[0]
    # Subtracting the backward match finds the right peak, but shifts the peak to a longer step. So the finer search
    # around the peak subtracts only half as much.
    step = matches.best_step(motion.perspective, step * np.geomspace(0.6, 1.3, 40), BACKWARD / 2)[0]
    motion, turns = fine_turns(earlier, later, used, motion._replace(step=step), pairs.distance, turns)
    response = response_to(pairs, turns)

    forward, backward = matches.of(motion.perspective, step)
    if forward - backward < MIN_FORWARD_MATCH:
        guessed.append("flow")
        motion = motion._replace(step=0)
    if is_chance(response, len(pairs)):
        guessed.append("steering")
    geometry = _geometry(motion, pairs.rate_hz / pairs.step, None if "steering" in guessed else response, bottom)
    return replace(geometry, sureness=response.correlation, guessed=tuple(guessed))


def _geometry(motion: Motion, pairs_hz: float, response: Response | None, bottom: float) -> Geometry:
    """Convert a motion from the picture's own units into a geometry in metres.

    If the motion's step is 0, the speed is guessed. If there is no `response`, the steering's effect is guessed.
    """
    width = motion.aspect**0.5
    ground = Ground(motion.near, width, 1.0, motion.perspective)
    top = max((ground.horizon - SKY_SHARE * bottom) / (1 - SKY_SHARE), 0)
    rows = (top, bottom) if top > 1 / ROWS or bottom < 1 else (0.0, 1.0)  # cropping one row is not worth the blur
    roi_ground = ground.between(*rows)
    speed = (
        motion.step * pairs_hz
        or max(float(roi_ground.to_ground(USUAL_ROW).real), 0.1 * roi_ground.depth_m) / LOOKAHEAD_S
    )
    vehicle = Vehicle(1)
    if response:
        # Dividing by the correlation raises an uncertain gain, so the pilot corrects too gently rather than wildly.
        lock = response.gain / response.correlation * width * pairs_hz / speed
        vehicle = Vehicle(lock, response.centre, response.lag_s, response.delay_s)
    lookahead = float(Geometry(ground, vehicle, speed, rows=rows).lookahead_m(speed))
    lookahead_width = roi_ground.width_m / float(roi_ground.size_at(roi_ground.to_pixel(np.array(lookahead))[0]))
    scale = max(USUAL_WIDTH_M / lookahead_width, NARROWEST_M / roi_ground.width_m)
    lock = vehicle.lock / scale if response else CAUTIOUS_LOCK * (LOOKAHEAD_S * SPEED / (lookahead * scale)) ** 2
    ground = Ground(motion.near * scale, width * scale, scale, motion.perspective)
    return Geometry(ground, replace(vehicle, lock=lock), speed * scale, rows=rows, sureness=0.0)
