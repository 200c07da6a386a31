"""Whether a small car stops when it should, and only then. It is also the quick check of a change to learning.

python benchmarks/stops.py [TUB...] [--rooms 120 124]

For each real recording, a pilot learns the first 80%. `DonkeyPart` is then played the rest: as it is, spoiled, and from
the other recordings. In each simulated room, the car is driven in other light, and is then steered off the track.
"""

import argparse
import io
from pathlib import Path

import numpy as np
import rooms
from joblib import Parallel, delayed
from PIL import Image

import alvinn
from alvinn.deploy.donkey import DonkeyPart
from alvinn.evaluation.scoring import score
from alvinn.simulation.record import teaching_world
from sim.camera import RATE_HZ
from sim.scene import Scene
from sim.world import World


def compressed(image: np.ndarray) -> np.ndarray:
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=35)
    return np.asarray(Image.open(file))


SPOILED = {
    "its own": lambda image: image,
    "exposure +60%": lambda image: (1.6 * image).clip(0, 255).astype(np.uint8),
    "JPEG 35": compressed,
    "upside down": lambda image: image[::-1, ::-1],
}


def taught(path: Path) -> tuple[alvinn.Pilot, list[str], float]:
    """The pilot, the images that it has not seen, and their rate."""
    recording = (imported := alvinn.import_recording(path)).recording
    pilot = alvinn.train(recording[: (end := int(0.8 * len(recording)))].with_header(geometry=None))
    print(f"{path.name}: on the last 20%, {score({pilot: recording}, slice(end, None)).replay}", flush=True)
    later = [shot.file for shot, used in zip(imported.shots[end:], recording.learnable[end:], strict=True) if used]
    return pilot, later, recording.header.rate_hz


def stopped(pilot: alvinn.Pilot, files: list[str], rate_hz: float, spoil=SPOILED["its own"]) -> float:
    part, size = DonkeyPart(pilot, throttle=0.2, rate_hz=rate_hz), (pilot.source.columns, pilot.source.rows)
    return np.mean([part.run(spoil(np.asarray(Image.open(file).resize(size))))[1] == 0 for file in files])


def run_off(room: int) -> tuple[np.ndarray, float, int]:
    """Seconds from crossing a tape to stopping, as the wheel is jammed; and the hand-backs and departures otherwise."""
    pilot, like = alvinn.train(alvinn.record("tape", "novice", seed=room)), teaching_world("tape", room)
    departures, _, handed_back = rooms.drive(rooms.Ours(pilot), room, rooms.MINUTE // 2)
    world, arbiter = World(Scene(like.scene.roads, room + 3, episodes=range(6)), car=like.car), alvinn.Arbiter([pilot])
    outside, stops = [], []
    for tick in range(14 * RATE_HZ):
        decisions = arbiter.steer_batch(world.frames)
        outside.append(np.abs(world.offset) > world.roadmap.half_width[world.sample])
        stops.append(decisions.hand_back)
        world.step(decisions.steering if tick < 3 * RATE_HZ else np.tile([-0.4, 0, 0.4], 2))
    left = np.argmax(outside, axis=0)
    since = np.where(np.arange(len(stops))[:, None] >= left, stops, False)
    seconds = np.where(since.any(axis=0), since.argmax(axis=0) - left, np.inf) / RATE_HZ
    return seconds[np.any(outside[: -2 * RATE_HZ], axis=0)], handed_back, departures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tubs", type=Path, nargs="*")
    parser.add_argument("--rooms", type=int, nargs=2, default=[120, 124])
    options, parallel = parser.parse_args(), Parallel(-1, backend="multiprocessing")
    pilots = dict(zip(options.tubs, parallel(delayed(taught)(path) for path in options.tubs), strict=True))
    for path, (pilot, later, rate_hz) in pilots.items():
        shares = {name: stopped(pilot, later, rate_hz, spoil) for name, spoil in SPOILED.items()}
        shares |= {other.name: stopped(pilot, pilots[other][1], rate_hz) for other in pilots if other != path}
        print(f"{path.name} stops in: {', '.join(f'{name} {share:.0%}' for name, share in shares.items())}")
    numbers = range(options.rooms[0], options.rooms[1] + 1)
    for room, (seconds, handed_back, departures) in zip(numbers, parallel(map(delayed(run_off), numbers)), strict=True):
        print(
            f"Room {room}: {departures} departure(s) and {handed_back:.1%} handed back in other light; "
            f"off the track, it stops after {np.sort(seconds).round(1)} s"
        )


if __name__ == "__main__":
    main()
