"""The laps that are kept for each track and car, and a race's report in words."""

import json
import zlib
from dataclasses import replace

import numpy as np

from alvinn.data.files import Output, home, safe_name
from alvinn.lab.evaluate import Episode
from sim.car import Car
from sim.errors import InputError
from sim.laps import Lap, lap_time, won_and_lost
from sim.track import Track

YOU, NETWORK = "you", "network"


class LapBook:
    """Every clean lap's time and the best lap itself, by who drove. A generated track's are not written down."""

    def __init__(self, track: Track, car: Car) -> None:
        # A track or a car that is changed under the same name starts a new book.
        shape = (track.position.view(float)[::401].round().astype(int).tolist(), replace(car, name="", toml=""))
        stem = f"{safe_name(track.name)}-{safe_name(car.name)}-{zlib.crc32(repr(shape).encode()):08x}"
        self.path = home() / "laps" / f"{stem}.json" if track.name else None
        self.times: dict[str, list[float]] = {}
        self.bests: dict[str, Lap] = {}

    def read(self) -> None:
        if not (self.path and self.path.exists()):
            return
        try:
            for who, kept in json.loads(self.path.read_bytes()).items():
                time, along, offset = rows = np.array([kept["best"][name] for name in Lap._fields[:3]], float)
                if not (rows.ndim == 2 and np.isfinite(rows).all() and (np.diff(time) >= 0).all() and time[-1] > 0):
                    raise ValueError("the best lap is malformed")
                self.times[who], self.bests[who] = list(map(float, kept["laps"])), Lap(time, along, offset)
        except (ValueError, TypeError, LookupError, AttributeError, OSError) as error:
            raise InputError(f"{self.path} is damaged ({error}); mend it, or delete it to start afresh") from error

    def add(self, who: str, lap: Lap) -> None:
        self.read()  # another window may have added its own
        self.times.setdefault(who, []).append(round(lap.seconds, 3))
        self.bests[who] = min(self.bests.get(who, lap), lap, key=lambda each: each.seconds)
        if self.path:
            rows = {
                who: {name: getattr(best, name).round(3).tolist() for name in Lap._fields[:3]}
                for who, best in self.bests.items()
            }
            book = {who: {"laps": self.times[who], "best": rows[who]} for who in rows}
            Output(self.path, force=True).write(json.dumps(book).encode())


def race_report(episode: Episode, against_expert: bool) -> list[str]:
    """Each lap's time. Then its best clean one beside a person's best here, or else beside the scripted expert's."""
    course, numbered = episode.course, list(enumerate(episode.laps, 1))
    helped = ", which does not count: the car was put back, or the expert steered"
    lines = [f"Lap {number}: {lap_time(lap.seconds)}{helped * (not lap.clean)}" for number, lap in numbered]
    if not (clean := [(lap.seconds, number) for number, lap in numbered if lap.clean]):
        return lines or ["It finished no lap."]
    (book := LapBook(episode.track, course.car)).read()
    number, whose, rival = min(clean)[1], "your best", book.bests.get(YOU)
    if not rival and against_expert:  # a flying lap is set beside a flying lap
        [driven] = replace(course, laps=min(number, 2)).drive("expert", np.zeros(1, int), True)[1]
        whose, rival = "the scripted expert's", driven.laps[-1]
    if not (rival and rival.clean):
        return lines
    lap = episode.laps[number - 1]
    lines.append(f"Lap {number} against {whose}, {lap_time(rival.seconds)}: {lap.seconds - rival.seconds:+.2f} s.")
    return lines + won_and_lost(lap, rival, episode.track)
