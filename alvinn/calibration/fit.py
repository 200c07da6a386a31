"""From pairs of pictures to a geometry. What the video cannot tell is guessed, cautiously, and marked as a guess."""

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
STEPS = np.geomspace(0.008, 0.8, 15)
LAGS = [(lag, delay) for lag in np.arange(0, 0.41, 0.05).tolist() for delay in np.arange(-0.15, 0.51, 0.025).tolist()]
# The least evidence that counts:
STREAKS = 0.25  # share of streaks that meet, where there is no motion to back them
PEAKED = 1.45  # times as many streaks meet at the best height as at a usual one
FORWARD = 0.015  # forward match less backward match
FILM = 0.08  # match of neighbouring frames
TURNING = 0.6  # correlation of steering and turning
CHANCE_PAIRS = 200  # in a few seconds any two slow curves correlate, so n pairs must also reach 1 − n / this
# For a guess: the simulator's camera, and a car that answers a view's widest shift with about a third of full lock.
USUAL = Ground.seen_by(Camera())
USUAL_ROW = float(USUAL.to_pixel(np.array(LOOKAHEAD_S * SPEED))[0])
USUAL_WIDTH_M = USUAL.width_m / float(USUAL.size_at(USUAL_ROW))
CAUTIOUS_LOCK = 0.15
NARROWEST_M = 2.8  # of the bottom row, or a shifted view would be mostly made up


class Response(NamedTuple):
    """How the picture turns with the steering."""

    gain: float
    centre: float
    lag_s: float
    delay_s: float
    correlation: float


def response_to(pairs: Pairs, turns: Array) -> Response:
    def fit(lag_s: float, delay_s: float) -> Response:
        terms = np.column_stack([pairs.steered(lag_s, delay_s) * pairs.pace, pairs.pace])
        gain, offset = np.linalg.lstsq(terms, turns, rcond=None)[0].tolist()
        explained = 1 - np.var(turns - terms @ [gain, offset]) / (np.var(turns) + 1e-18)
        steers = terms[:, 0].std() > 1e-3 and np.ptp(pairs.steering) > 0 and gain != 0
        return Response(gain, -offset / (gain or 1), lag_s, delay_s, float(np.sqrt(max(explained, 0))) * bool(steers))

    return max((fit(*lags) for lags in LAGS), key=lambda response: response.correlation)


def is_chance(response: Response, pairs: int) -> bool:
    return response.correlation < max(TURNING, 1 - pairs / CHANCE_PAIRS) or abs(response.centre) > 1


def _perspective(pairs: Pairs, matches: Matches | None) -> float | None:
    """Streaks place the horizon exactly, but a bonnet has some too. The motion is rough, but is not fooled."""
    if len(pairs) < MIN_PAIRS:
        return None
    scores = streaks = streak_scores(pairs.log_images[0], pairs.steered(0.3), PERSPECTIVES)
    if streaks.max() <= PEAKED * np.median(streaks):
        return None
    if matches:
        rough = PERSPECTIVES[::4]
        driving = np.array([matches.best_step(perspective, STEPS)[1] for perspective in rough])
        scores = streaks * np.interp(PERSPECTIVES, rough, driving)
    best = int(scores.argmax())
    return float(PERSPECTIVES[best]) if matches or streaks[best] > STREAKS else None


def _usual_motion(perspective: float) -> Motion:
    """A lens of about 60°, above the car's pivot."""
    return Motion(perspective, 0, 0.8 * min(perspective, 1 / max(perspective, 1)) + 0.1, 1.3 / max(perspective, 1) ** 2)


def _is_film(matches: Matches) -> bool:
    return max(matches.unmoved, *(matches.of(1, step)[0] for step in STEPS)) >= FILM


def fit_geometry(sample: Pairs, horizon: float | None = None) -> Geometry:
    """`horizon` is a share of the frame's height, if it is known."""
    pairs, matches = sample[sample.joined], None
    if len(pairs) >= MIN_PAIRS:
        earlier, later = map(texture, pairs.log_images)
        steering = pairs.steered()
        calm = np.argsort(np.abs(steering - np.median(steering)), kind="stable")[: len(pairs) // 2]
        matches = Matches(earlier[calm], later[calm])
        if not _is_film(matches):  # in a short drive, even the calmest half may turn too fast to match
            usual, everywhere = _usual_motion(USUAL.perspective)._replace(step=STEPS[6]), np.ones_like(UP)
            turns = rough_turns(earlier, later, everywhere, usual, pairs.pace, steering)
            matches = turned if _is_film(turned := unturned(earlier, later, everywhere, usual, turns)) else None
    found = _perspective(sample, matches) if horizon is None else 1 / (1 - horizon)
    motion = _usual_motion(USUAL.perspective if found is None else found)
    guessed = ["horizon"] * (found is None)
    if not matches:
        return replace(_geometry(motion, 1.0, None, 1.0), ordered=False, guessed=(*guessed, "flow", "steering"))

    bottom = bonnet(pairs.log_images[0], motion.perspective)
    used = (1 - bottom < UP).astype(np.float32)
    motion = motion._replace(step=matches.best_step(motion.perspective, STEPS)[0])
    turns = rough_turns(earlier, later, used, motion, pairs.pace, steering)
    matches = unturned(earlier, later, used, motion, turns)
    step = matches.best_step(motion.perspective, STEPS)[0]
    # Taking off the backward match finds the right peak, but pushes it outward. Near the peak, half as much will do.
    step = matches.best_step(motion.perspective, step * np.geomspace(0.6, 1.3, 40), BACKWARD / 2)[0]
    motion, turns = fine_turns(earlier, later, used, motion._replace(step=step), pairs.pace, turns)
    response = response_to(pairs, turns)

    forward, backward = matches.of(motion.perspective, step)
    guessed += ["flow"] * (forward - backward < FORWARD)
    guessed += ["steering"] * is_chance(response, len(pairs))
    motion = motion._replace(step=0) if "flow" in guessed else motion
    geometry = _geometry(motion, pairs.rate_hz / pairs.step, None if "steering" in guessed else response, bottom)
    return replace(geometry, sureness=response.correlation, guessed=tuple(guessed))


def _geometry(motion: Motion, pairs_hz: float, response: Response | None, bottom: float) -> Geometry:
    """From the picture's own units into metres. A step of 0 and no response are guessed."""
    width = motion.aspect**0.5
    ground = Ground(motion.near, width, 1.0, motion.perspective)
    top = max((ground.horizon - SKY_SHARE * bottom) / (1 - SKY_SHARE), 0)
    rows = (top, bottom) if top > 1 / ROWS or bottom < 1 else (0.0, 1.0)  # a row or so is not worth the blur
    roi_ground = ground.between(*rows)
    speed = (
        motion.step * pairs_hz
        or max(float(roi_ground.to_ground(USUAL_ROW).real), 0.1 * roi_ground.depth_m) / LOOKAHEAD_S
    )
    vehicle = Vehicle(1)
    if response:
        # A doubtful gain is taken to be high, so that the pilot corrects too gently rather than wildly.
        lock = response.gain / response.correlation * width * pairs_hz / speed
        vehicle = Vehicle(lock, response.centre, response.lag_s, response.delay_s)
    lookahead = float(Geometry(ground, vehicle, speed, rows=rows).lookahead_m(speed))
    lookahead_width = roi_ground.width_m / float(roi_ground.size_at(roi_ground.to_pixel(np.array(lookahead))[0]))
    scale = max(USUAL_WIDTH_M / lookahead_width, NARROWEST_M / roi_ground.width_m)
    lock = vehicle.lock / scale if response else CAUTIOUS_LOCK * (LOOKAHEAD_S * SPEED / (lookahead * scale)) ** 2
    ground = Ground(motion.near * scale, width * scale, scale, motion.perspective)
    return Geometry(ground, replace(vehicle, lock=lock), speed * scale, rows=rows, sureness=0.0)
