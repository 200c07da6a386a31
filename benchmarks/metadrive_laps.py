"""Teaches in MetaDrive from images, steering and a rate, and then drives three unseen maps.

python benchmarks/metadrive_laps.py PYTHON [SEED]

PYTHON has MetaDrive 0.3.0.1, which needs NumPy 1.23: see docs/results.md. It needs a display, such as xvfb-run's.
"""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

import alvinn
from alvinn.data.summary import describe_geometry

RATE_HZ, LESSON_S = 10, 150
WANDER_M, WANDER_S, TREMOR = 0.3, 2.0, 0.02  # of the scripted teacher's line, and of its wheel
JERK, JERK_S, JERK_EVERY_S = 0.12, 0.5, 10
IN_LANE_M = 0.85  # then a wheel is on the line


class Game:
    def __init__(self, python: str) -> None:
        command = [python, Path(__file__).with_name("metadrive_server.py")]
        self._server = subprocess.Popen(command, stdin=-1, stdout=-1, stderr=subprocess.DEVNULL)

    def send(self, seed: int | None = None, steering: float = 0.0, line_m: float = 0.0) -> None:
        pickle.dump((seed, float(steering), float(line_m)), self._server.stdin)
        self._server.stdin.flush()
        image, self.offset, self.advice, self.finished = pickle.load(self._server.stdout)
        self.image = np.frombuffer(image, np.uint8).reshape(80, 160, 3)


def lesson(game: Game, seed: int) -> alvinn.Recording:
    rng, rows, line_m, kept = np.random.default_rng(seed), [], 0.0, np.exp(-1 / RATE_HZ / WANDER_S)
    game.send(seed)
    while len(rows) < LESSON_S * RATE_HZ:
        if game.finished:
            game.send(seed := seed + 1)
        line_m = kept * line_m + WANDER_M * np.sqrt(1 - kept**2) * rng.standard_normal()
        rows.append((game.image, game.advice + rng.normal(0, TREMOR), seed))
        game.send(None, rows[-1][1], line_m)
    images, steering, segment = zip(*rows, strict=True)
    return alvinn.Recording.from_arrays(images, steering, RATE_HZ, segment=segment)


def drive(game: Game, pilot: alvinn.Pilot, seed: int) -> str:
    arbiter, offsets, handed_back = alvinn.Arbiter([pilot], RATE_HZ), [], []
    game.send(seed)
    while not game.finished and abs(game.offset) < IN_LANE_M:
        jerks, since_s = divmod(len(offsets) / RATE_HZ, JERK_EVERY_S)
        decision = arbiter.steer(game.image)
        game.send(None, decision.steering + JERK * (-1) ** jerks * (jerks > 0 and since_s < JERK_S - 1e-6))
        offsets.append(abs(game.offset))
        handed_back.append(decision.hand_back)
    return (
        f"Map {seed}: {'finished' if game.finished else 'left the lane'} after {len(offsets) / RATE_HZ:.0f} s, offset "
        f"{np.mean(offsets):.3f} m (at most {max(offsets):.2f}), would hand back {np.mean(handed_back):.1%}"
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    first = int(sys.argv[2]) if sys.argv[2:] else 100
    metadrive = Game(sys.argv[1])
    taught = alvinn.train(lesson(metadrive, first), first)
    print(*describe_geometry(taught.geometry, taught.source), sep="\n")
    print(*(drive(metadrive, taught, first + 20 + n) for n in range(3)), sep="\n")
