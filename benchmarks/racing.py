"""Laps of real circuits that the network never saw. python benchmarks/racing.py FOLDER [FIRST_SEED] [LESSONS]

FOLDER holds four or more track files, such as those of github.com/TUMFTM/racetrack-database.
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np

import alvinn
from sim.circuits.building import load_track
from sim.measures import Report

TAUGHT_ON, LESSON_S, LAPS = 3, 180, 2


def race(policy: object, track: Path, seed: int = 0, laps: int = LAPS, speed: float | None = None) -> Report:
    return alvinn.evaluate(policy, "circuit", car="racer", track=track, laps=laps, seed=seed, speed=speed)


@cache
def steady_lap(track: Path) -> float:
    """Seconds, at about the highest constant speed at which the scripted expert's steering stays on. It errs fast."""
    stays, leaves = 6.0, 30.0
    while leaves - stays > 0.4:
        speed = (stays + leaves) / 2
        stays, leaves = (stays, speed) if race("expert", track, laps=1, speed=speed).interventions else (speed, leaves)
    return load_track(track).length / leaves


def main(tracks: list[Path], first_seed: int, lessons: int) -> None:
    for teacher in ("expert", "novice"):
        for seed in range(first_seed, first_seed + lessons):
            order = [tracks[index] for index in np.random.default_rng(seed).permutation(len(tracks))]
            taught, unseen = order[:TAUGHT_ON], sorted(order[TAUGHT_ON:])
            lesson = [alvinn.record("circuit", teacher, LESSON_S, seed, car="racer", track=each) for each in taught]
            pilot = alvinn.train(lesson, seed=seed)
            pupils, teachers = ([race(who, track, seed) for track in unseen] for who in (pilot, teacher))
            own, theirs = (np.array([each.as_dict()["lap_seconds"] for each in runs]) for runs in (pupils, teachers))
            saved = 1 - own / [steady_lap(track) for track in unseen]
            print(
                f"{teacher}, seed {seed}, on {', '.join(track.stem for track in taught)}:"
                f" {sum(each.laps for each in pupils)} laps,"
                f" {sum(each.interventions for each in pupils)} interventions"
                f" (teacher {sum(each.interventions for each in teachers)}),"
                f" most handed back {max(each.handback_share for each in pupils):.2%},"
                f" time over the teacher's {(own / theirs).mean():.3f} (worst {(own / theirs).max():.3f}),"
                f" {saved.mean():.0%} less than at a constant speed",
                flush=True,
            )


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    seed, count = [*map(int, sys.argv[2:]), *(100, 3)[len(sys.argv) - 2 :]]
    main(sorted(Path(sys.argv[1]).glob("*.csv")), seed, count)
