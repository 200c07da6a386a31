"""Teaches Gymnasium's CarRacing-v3 from three scripted laps, then drives ten unseen tracks.

    pip install gymnasium box2d
    python examples/carracing.py [--seed 0] [--show]

The script that teaches may look at the track. The pilot sees only the picture. It only steers, so a cruise
control holds the speed for both.
"""

import argparse
from collections.abc import Callable, Iterator

import gymnasium
import numpy as np

import alvinn

RATE_HZ = 50
SPEED = 35.0
ZOOM_STEPS = 50  # the game opens by zooming in on the car
MAX_STEPS = 2300  # enough for one lap, and not for two
LOOKAHEAD_TILES = 4
CROP = (0.4, 0.68, 0.2, 0.8)  # the road ahead: not the car, nor the gauges, which show the steering


def nearest_tile(game: gymnasium.Env) -> tuple[np.ndarray, int]:
    """The track's centre line as seen from the car (x right, y ahead), and its nearest point."""
    hull = game.unwrapped.car.hull
    track = np.array(game.unwrapped.track)[:, 2:] @ [1, 1j]
    line = (track - complex(*hull.position)) * np.exp(-1j * hull.angle)
    return line, int(np.abs(line).argmin())


def scripted_steering(game: gymnasium.Env) -> float:
    line, nearest = nearest_tile(game)
    lookahead = line[(nearest + LOOKAHEAD_TILES) % len(line)]
    return float(np.clip(0.6 * np.arctan2(lookahead.real, lookahead.imag), -1, 1))


def lap(game: gymnasium.Env, seed: int, steer: Callable[[np.ndarray], float]) -> Iterator[tuple[np.ndarray, dict]]:
    """Each picture and the game's word on the step, until the lap is done or the car is lost."""
    image, _ = game.reset(seed=seed)
    for _ in range(ZOOM_STEPS):
        image, *_ = game.step(np.zeros(3))
    for _ in range(MAX_STEPS):
        gas = 0.3 * (game.unwrapped.car.hull.linearVelocity.length < SPEED)
        image, _, ended, _, info = game.step(np.array([steer(image), gas, 0]))
        yield image, info
        if ended:
            return


def teach(game: gymnasium.Env, seed: int) -> alvinn.Pilot:
    """The script is pushed about as it drives, so that the lesson shows how to recover."""
    rng, recordings = np.random.default_rng(seed), []
    for track in range(seed, seed + 3):
        images, labels, pushes = [], [], iter(np.repeat(rng.normal(0, 0.12, MAX_STEPS), 15))
        for image, _ in lap(
            game, track, lambda _, pushes=pushes: np.clip(scripted_steering(game) + next(pushes), -1, 1)
        ):
            images.append(image)
            labels.append(scripted_steering(game))
        recordings.append(alvinn.Recording.from_arrays(images, labels, RATE_HZ, crop=CROP))
    return alvinn.train(recordings, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="watch in a window")
    options = parser.parse_args()
    game = gymnasium.make("CarRacing-v3", max_episode_steps=-1, render_mode="human" if options.show else None)
    pilot, finished = teach(game, options.seed), 0
    for track in range(options.seed + 1000, options.seed + 1010):
        outcomes = [info for _, info in lap(game, track, lambda image: pilot.steer(image).steering)]
        finished += (done := outcomes[-1].get("lap_finished", False))
        visited = game.unwrapped.tile_visited_count / len(game.unwrapped.track)
        print(f"Track {track}: {'finished' if done else 'lost'}, {visited:.0%} of its tiles, {len(outcomes)} steps")
    print(f"Finished {finished} of 10 unseen tracks.")


if __name__ == "__main__":
    main()
