"""The laps that are kept for each race, and a race's report in words."""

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
    """The clean laps of one race, by who drove them. A generated track's are not written down.

    Each lap is a new file, whose name holds its time. So two windows never rewrite each other's laps, and a damaged
    file costs one lap.
    """

    def __init__(self, world: World) -> None:
        scene, track = world.scene, world.roadmap.tracks[0]
        # Whatever can change a lap's time starts a new book.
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
    """Each lap's time. Then its best clean one beside a person's best here, or else beside the scripted expert's."""
    course, track, numbered = episode.course, episode.track, list(enumerate(episode.laps, 1))
    helped = ", which does not count: the car was put back, or the expert steered"
    lines = [f"Lap {number}: {lap_time(lap.seconds)}{helped * (not lap.clean)}" for number, lap in numbered]
    if not (clean := [(lap.seconds, number) for number, lap in numbered if lap.clean]):
        return lines or ["It finished no lap."]
    scene = Scene(course.roads, course.seed, conditions=course.conditions, track=track)
    book = LapBook(world := World(scene, course.speed, course.delay_s, course.car))
    number, whose, rival = min(clean)[1], "your best", None if course.kicks else book.bests.get(YOU)
    lines += book.problems
    if rival and number == 1 and track.closed and world.pedals:
        lines.append("Your best is a flying lap, and lap 1 began from rest. Drive two laps or more to compare them.")
        rival = None
    if not rival and against_expert:  # the expert's lap begins as this one did
        [driven] = replace(course, laps=min(number, 2)).drive("expert", np.zeros(1, int), True)[1]
        whose, rival = "the scripted expert's", driven.laps[-1]
    if not (rival and rival.clean):
        return lines
    lap = episode.laps[number - 1]
    lines.append(f"Lap {number} against {whose}, {lap_time(rival.seconds)}: {lap.seconds - rival.seconds:+.2f} s.")
    return lines + won_and_lost(lap, rival, track)
