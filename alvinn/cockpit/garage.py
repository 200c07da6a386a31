"""The garage: the saved networks, the networks that are still learning, and the choices kept between starts."""

import json
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from alvinn.cockpit.gamepad import is_mapping
from alvinn.data.files import Output, home
from alvinn.data.store import Header
from alvinn.driving.arbiter import MAX_NETWORKS
from alvinn.driving.pilot import Pilot, load_pilot
from alvinn.simulation.venue import car_of, road_of
from alvinn.training.context import Context
from alvinn.training.lesson import MIN_SECONDS
from alvinn.training.live.learner import LiveLearner
from alvinn.training.settings import Settings
from sim.car import VAN, Car
from sim.circuits.files import READERS
from sim.defaults import CARS, CIRCUIT, CLEAR, CONDITIONS, HARD, RC, ROADS, TAPE, TRACKS
from sim.errors import InputError
from sim.road import Road

MIXED = "mixed route"
GENERATED = "a new one each time"


@dataclass
class Preferences:
    road: str = ROADS[0]
    conditions: str = "scenery"  # separated by commas
    car: str = CARS[0]
    track: str = GENERATED
    reverse: bool = False
    networks: dict[str, bool] = field(default_factory=dict)  # on or off, by path under the home folder
    gamepads: dict[str, list[int]] = field(default_factory=dict)  # by device; see Gamepads

    @classmethod
    def load(cls, problems: list[str] | None = None) -> "Preferences":
        """Read settings.json.

        A damaged setting gets its default and is reported in `problems`, so that a bad file cannot stop the cockpit.
        """
        path = home() / "settings.json"
        defaults = asdict(cls())
        try:
            saved = dict(json.loads(path.read_text("utf-8-sig")))
        except FileNotFoundError:
            saved = {}
        except (ValueError, TypeError, RecursionError, OSError):
            saved = {"everything": None}
        valid = {
            name: value for name, value in saved.items() if name in defaults and type(value) is type(defaults[name])
        }
        if not all(map(is_mapping, valid.get("gamepads", {}).values())):
            del valid["gamepads"]
        if problems is not None and (wrong := [name for name in saved if name not in valid]):
            problems.append(f"{path.name} is damaged, so the default is used for {', '.join(map(str, wrong))}.")
        return cls(**valid)

    @property
    def place(self) -> tuple[object, ...]:
        """The choices that say where to drive, and in which car. Changing any of them needs a new session."""
        return self.road, self.conditions, self.car, self.track, self.reverse

    def forget_place(self) -> None:
        self.road, self.conditions, self.car, self.track, self.reverse = astuple(Preferences())[: len(self.place)]

    def choose(self, setting: str, name: str) -> None:
        """Set one preference. The small car and its room go together, so choosing or leaving one changes the other."""
        setattr(self, setting, name)
        if (setting, name) in (("car", RC), ("road", TAPE)):
            self.car, self.road, self.track = RC, TAPE, GENERATED
        elif self.car == RC and name in (*ROADS, CIRCUIT, MIXED):
            self.car = CARS[0]
        elif self.road == TAPE and name in CARS:
            self.road = ROADS[0]

    def switch(self, condition: str) -> None:
        """Switch one condition on or off. Several can be on at once, and `clear` switches them all off."""
        chosen = set() if condition == CLEAR else set(self.conditions.split(",")) ^ {condition}
        self.conditions = ",".join(name for name in (*CONDITIONS, HARD) if name in chosen) or CLEAR

    def save(self) -> None:
        output = Output(home() / "settings.json", force=True, updates=True)
        output.write(json.dumps(asdict(self), indent=2).encode())


class Subject(NamedTuple):
    """The road type and the car that one network is taught for."""

    road: Road | None
    car: Car


def _user_files(folder: str, *suffixes: str) -> dict[str, str]:
    return {path.name: str(path) for path in sorted((home() / folder).glob("[!.]*")) if path.suffix.lower() in suffixes}


def choices() -> dict[str, dict[str, Any]]:
    """The options for the road, conditions, car and track: the built-in ones, and the user's from the home folder."""
    return {
        "road": {**{name: name for name in (*ROADS, CIRCUIT, TAPE)}, MIXED: ROADS, **_user_files("roads", ".toml")},
        "conditions": {name: name for name in (CLEAR, *CONDITIONS, HARD)},
        "car": {**{name: name for name in CARS}, **_user_files("cars", ".toml")},
        "track": {GENERATED: None, **{name: name for name in TRACKS}, **_user_files("tracks", *READERS)},
    }


@dataclass
class Saved:
    """A network that has a model file. In the home garage, `key` is the file's path under the home folder."""

    key: str
    pilot: Pilot
    on: bool = True

    @property
    def subject(self) -> Subject:
        return Subject(road_of(self.pilot), car_of(self.pilot))


@dataclass
class Draft:
    """A network that is learning. While on and unsaved, a draft drives in place of its subject's saved networks."""

    learner: LiveLearner
    pilot: Pilot | None = None
    on: bool = True
    saved_at: float = 0  # the lesson's length in seconds at the last save
    verdict: str = ""  # the result of the latest test drive

    @property
    def unsaved(self) -> bool:
        return self.pilot is not None and self.learner.seconds != self.saved_at


class Garage:
    def __init__(self, preferences: Preferences, saved: Sequence[Saved] = (), remembers: bool = False) -> None:
        self.preferences = preferences
        self.saved = list(saved)
        self._remembers = remembers  # whether the preferences record which networks are on
        self.drafts: dict[Subject, Draft] = {}
        self.problems: list[str] = []
        self.written: dict[Path, str] = {}  # each model file that was written, with its verdict
        self.settings = Settings()  # the training settings of new networks
        self.name: str | None = None  # the name to save new networks under, in place of their road's name

    @classmethod
    def at_home(cls) -> "Garage":
        """Load every model in the home folder that can drive the simulator. By default each subject's newest is on."""
        garage = cls(Preferences(), remembers=True)
        garage.preferences = Preferences.load(garage.problems)
        paths = [path for folder in ("models", "demo") for path in (home() / folder).glob("[!.]*.npz")]
        for path in sorted(paths, key=lambda path: (path.lstat().st_mtime, path.name), reverse=True):
            try:
                pilot = load_pilot(path)
                subject = Subject(road_of(pilot), car_of(pilot))
            except (InputError, OSError) as error:
                garage.problems.append(str(error))
                continue
            if pilot.camera == subject.car.true_camera:
                key = path.relative_to(home()).as_posix()
                newest = all(other.subject != subject or not other.pilot.reconstructs for other in garage.saved)
                garage.saved.append(Saved(key, pilot, bool(garage.preferences.networks.get(key, newest))))
        return garage

    def remember(self) -> None:
        if self._remembers:
            self.preferences.networks = {saved.key: saved.on for saved in self.saved}
        self.preferences.save()

    def pilots(self, car: Car = VAN) -> list[Pilot]:
        """The networks that are on. Drafts and networks from the home folder count only if taught in this car."""
        learning = ((key, draft.pilot) for key, draft in self.drafts.items() if draft.on and draft.unsaved)
        drafts = {key: pilot for key, pilot in learning if pilot and key.car == car}
        suited = (each for each in self.saved if each.subject.car == car or not self._remembers)
        saved = [each.pilot for each in suited if each.on and each.subject not in drafts]
        return sorted([*drafts.values(), *saved][:MAX_NETWORKS], key=lambda pilot: pilot.name)

    def draft(self, subject: Subject, header: Header, seed: int) -> Draft:
        """The subject's draft. A new draft fine-tunes a copy of a saved network if one is on, or else starts afresh."""
        if subject not in self.drafts:
            own = (s.pilot for s in self.saved if s.on and s.subject == subject and s.pilot.reconstructs)
            context = Context.simulated(header, subject.road.name if subject.road else "")
            self.drafts[subject] = Draft(LiveLearner(context, seed, next(own, None), self.settings))
        return self.drafts[subject]

    def newest(self, draft: Draft) -> Pilot | None:
        """The draft's current network, with the name under which it is shown and saved."""
        pilot = draft.learner.pilot()
        if pilot and self.name:
            # As in `train`, the road type tells apart networks that share a name. The first keeps the plain name.
            is_first = draft is next(iter(self.drafts.values()), draft)
            pilot = replace(pilot, name=self.name if is_first else f"{self.name}-{pilot.road}")
        suffix = " (scripted)" if draft.learner.scripted else ""
        return pilot and replace(pilot, name=pilot.name + suffix)

    def save(self, asked: bool = True) -> dict[Path, str]:
        """Write each changed draft as a new file. Returns their verdicts.

        `asked` is False for an automatic save. Lessons shorter than MIN_SECONDS are then skipped, and a new network
        does not displace a saved one that is on.
        """
        paths = {}
        for subject, draft in self.drafts.items():
            worthwhile = asked or draft.learner.seconds >= MIN_SECONDS
            if draft.unsaved and worthwhile and (pilot := self.newest(draft)):
                output = Output.numbered(home() / "models", pilot.name, ".npz")
                pilot.save(output)
                path = output.path
                rivals = [saved for saved in self.saved if saved.on and saved.subject == subject]
                for saved in rivals if asked else ():
                    saved.on = False
                self.saved.insert(0, Saved(f"models/{path.name}", pilot, asked or not rivals))
                self.preferences.networks[self.saved[0].key] = self.saved[0].on
                draft.saved_at = draft.learner.seconds
                paths[path] = draft.verdict or "not yet tested"
        self.written |= paths
        if paths:
            self.remember()
        return paths
