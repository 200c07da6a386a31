"""Keeps the laps of each race, and reports a race in words."""

import json
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from alvinn.data.files import Output, home, safe_name
from alvinn.evaluation.closed_loop import Episode
from sim.laps import Lap, lap_time, won_and_lost
from sim.scene import Scene
from sim.world import World

YOU, NETWORK = "you", "network"
_COLUMNS = Lap._fields[:3]


def _read_lap(path: Path) -> Lap:
    kept = json.loads(path.read_bytes())
    time, along, offset = rows = np.array([kept[name] for name in _COLUMNS], float)
    if not (rows.ndim == 2 and np.isfinite(rows).all() and (np.diff(time) >= 0).all() and time[-1] > 0):
        raise ValueError("the lap is malformed")
    return Lap(time, along, offset)


class LapBook:
    """The clean laps of one race, by who drove them. Laps on a generated track are not saved to disk.

    Each lap is a new file, with the lap time in its name. So two windows never overwrite each other's laps, and a
    damaged file loses only one lap.
    """

    def __init__(self, world: World) -> None:
        scene = world.scene
        track = world.roadmap.tracks[0]
        # The folder's name has a checksum of everything that can change a lap time, so each setup has its own laps.
        race = (
            track.position.view(float)[::41].round().astype(int).tolist(),
            scene.edges[:, ::41].round(1).tolist(),
            [replace(road, name="", toml="") for road in scene.roads],
            sorted(scene.conditions - {"scenery"}),
            (replace(world.car, name="", toml=""), float(world.held_speed or 0), world.delay_s),
        )
        name = f"{safe_name(track.name)}-{safe_name(world.car.name)}-{zlib.crc32(repr(race).encode()):08x}"
        self.folder = home() / "laps" / name if track.name else None
        self.bests: dict[str, Lap] = {}
        self.problems: list[str] = []
        for who in (YOU, NETWORK):
            self._read_best(who)

    def _read_best(self, who: str) -> None:
        """Load the fastest lap that can be read. Sorting the files by name sorts them by lap time."""
        for path in sorted(self.folder.glob(f"{who}-*.json")) if self.folder else ():
            try:
                self.bests[who] = _read_lap(path)
                return
            except (ValueError, TypeError, LookupError, RecursionError, OSError):
                self.problems.append(f"{path} is damaged, so that lap is left out.")

    def add(self, who: str, lap: Lap) -> None:
        self.bests[who] = min(self.bests.get(who, lap), lap, key=lambda each: each.seconds)
        if self.folder:
            rows = {name: getattr(lap, name).round(3).tolist() for name in _COLUMNS}
            Output.numbered(self.folder, f"{who}-{lap.seconds:010.3f}s", ".json").write(json.dumps(rows).encode())


def race_report(episode: Episode, against_expert: bool) -> list[str]:
    """List each lap's time, and compare the best clean lap with the user's own best in this race.

    If the user has no comparable lap and `against_expert` is set, the comparison is with the scripted expert.
    """
    course, track = episode.course, episode.track
    numbered = list(enumerate(episode.laps, 1))
    helped = ", which does not count: the car was put back, or the expert steered"
    lines = [f"Lap {number}: {lap_time(lap.seconds)}{'' if lap.clean else helped}" for number, lap in numbered]
    if not (clean := [(lap.seconds, number) for number, lap in numbered if lap.clean]):
        return lines or ["The car finished no lap."]
    scene = Scene(course.roads, course.seed, conditions=course.conditions, track=track)
    world = World(scene, course.speed, course.delay_s, course.car)
    book = LapBook(world)
    number = min(clean)[1]
    whose = "your best"
    rival = None if course.kicks else book.bests.get(YOU)
    lines += book.problems
    if rival and number == 1 and track.closed and world.pedals:
        lines.append("Your best is a flying lap, and lap 1 began from rest. Drive two laps or more to compare them.")
        rival = None
    if not rival and against_expert:
        # The expert's lap must begin as this one did: from rest for lap 1, and at speed for any later lap.
        [driven] = replace(course, laps=min(number, 2)).drive("expert", np.zeros(1, int), True)[1]
        whose = "the scripted expert's"
        rival = driven.laps[-1]
    if not (rival and rival.clean):
        return lines
    lap = episode.laps[number - 1]
    lines.append(f"Lap {number} against {whose}, {lap_time(rival.seconds)}: {lap.seconds - rival.seconds:+.2f} s.")
    return lines + won_and_lost(lap, rival, track)
