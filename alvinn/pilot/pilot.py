"""A pilot: one network, with everything it needs to turn a camera image into steering."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alvinn.data.files import PathLike
from alvinn.data.geometry import Geometry
from alvinn.data.source import ImportOptions, Picture, Source, as_images
from alvinn.net import Network
from alvinn.net.costs import ACTIVATIONS, sigmoid
from alvinn.pilot.checks import Checks, SecondLook, Witness
from alvinn.pilot.code import Heads, PaceCode, SteeringCode
from alvinn.pilot.confidence import FIT, RESEMBLANCE, SHAPES, Calibration, clues
from alvinn.pilot.gaze import Gaze
from alvinn.pilot.history import History
from alvinn.pilot.retina import COLUMNS, PIXELS, ROWS, Retina, Retinas, as_planes
from sim.arrays import Array
from sim.camera import Camera
from sim.errors import InputError
from sim.thumbnail import Thumbnail

MAX_NAME = 80
MAX_WEIGHT = 1e6  # far beyond any trained weight, and too small to overflow


def checked_name(name: str) -> str:
    if not 0 < len(name.strip()) <= MAX_NAME:
        raise InputError(f"a network's name must have 1 to {MAX_NAME} characters")
    return name.strip()


class Decision(NamedTuple):
    steering: float  # −1..1, positive right
    confidence: float | None  # 0..1; None from a pilot without a reconstruction head
    network: str  # the name of the network that steers, or that came closest
    hand_back: bool  # no network is fit to drive: someone else must
    # From a network that has learned one of these. It is less when the network is unsure, and 0 on a hand-back.
    speed: float | None = None  # m/s
    throttle: float | None = None  # in its lesson's own scale and sign


@dataclass(frozen=True, eq=False)
class Pilot:
    network: Network  # `heads` says which outputs are which
    retina: Retina = field(default_factory=Retina)
    code: SteeringCode = field(default_factory=SteeringCode)
    calibration: Calibration | None = None  # None without a reconstruction head
    name: str = "network"
    road: str = ""  # the road type it was taught on, if known
    source: Source = field(default_factory=Source)
    camera: Camera | None = None
    history: History = field(default_factory=History)
    imports: tuple[ImportOptions, ...] = ()  # how the logs that taught it were read
    gaze: Gaze = field(default_factory=Gaze)
    geometry: Geometry | None = None  # of its lesson; format 1 did not keep it
    checks: Checks = field(default_factory=Checks)
    pace: PaceCode | None = None

    def __post_init__(self) -> None:
        outputs = self.heads.size
        if (self.network.sizes[0], self.network.sizes[-1]) != (PIXELS, outputs):
            raise InputError(f"this pilot needs {PIXELS} inputs and {outputs} outputs, not {self.network.sizes}")
        if self.heads.hills > 1 and self.network.output != "sigmoid":
            raise InputError("a steering hill needs sigmoid outputs")
        if self.calibration and [part.shape for part in self.calibration] != SHAPES:
            raise InputError("the calibration has the wrong shape")
        witness = self.checks.witness
        if witness and (witness.network.sizes, witness.retina.dark) != (
            (*self.network.sizes[:-1], self.code.units),
            self.retina.dark,
        ):
            raise InputError("the witness has the wrong shape")
        for numbers in (self.network.vector, *(self.calibration or ()), *([witness.network.vector] if witness else ())):
            if not np.abs(numbers).max() <= MAX_WEIGHT:
                raise InputError("some weights are not finite or far too large")

    def __repr__(self) -> str:
        seconds = self.history.notes.seconds
        taught = f", taught for {seconds:.0f} s" if seconds else ""
        return f"<Pilot {self.name[:MAX_NAME]!r}: {'-'.join(map(str, self.network.sizes))}{taught}>"

    def _repr_png_(self) -> bytes:
        units = self.network.weights[0][:64, 1:].reshape(-1, ROWS, COLUMNS)
        picture = Thumbnail(f"{repr(self)[1:-1]}. Its hidden units' weights:", 48 * -(-len(units) // 16))
        for first in range(0, len(units), 16):
            picture.add_row(units[first : first + 16] / (2.5 * units.std() + 1e-9), 16)
        return picture.png()

    @property
    def heads(self) -> Heads:
        return Heads.of(self.code, self.pace, bool(self.calibration))

    @property
    def eye(self) -> tuple[Source, Gaze]:
        """How it crops an image and looks at it."""
        return self.source, self.gaze

    @cached_property
    def _panel(self) -> "Panel":
        return Panel([self])

    @cached_property
    def second_look(self) -> SecondLook:
        return SecondLook(self.checks, Witness(self.retina, self.network), self.code, self.pace, self.geometry)

    def read(self, images: Array | Sequence[Picture]) -> "Readings":
        """What the network makes of a batch of frames, or of its camera's images, each on its own."""
        return self.read_sights(self.gaze.of_images(self.source, as_images(images)))

    def read_sights(self, sights: Array) -> "Readings":
        first, chunks = self._panel.read([sights]), range(0, max(len(sights), 1), Panel.CHUNK)
        looks = (self.second_look(as_planes(sights[start : start + Panel.CHUNK])) for start in chunks)
        steering, pace, signs = map(np.concatenate, zip(*looks, strict=True))
        return Readings(
            steering,
            sigmoid(first.log_odds[:, 0]),
            sigmoid(self.checks.log_odds(signs)),
            signs,
            first.resemblance[:, 0],
            pace,
        )

    def steer(self, image: Picture) -> Decision:
        """Judge one image, with no memory of earlier ones. An `Arbiter` adds that."""
        readings = self.read([image])
        confidence = None if self.calibration is None else float(readings.confidence[0])
        unfit = confidence is not None and confidence < FIT
        decision = Decision(float(readings.steering[0]), confidence, self.name, unfit)
        if not self.pace:
            return decision
        pace = 0.0 if unfit else float(self.pace.cautious(readings.pace, readings.confidence)[0])
        return decision._replace(speed=pace) if self.pace.kind == "speed" else decision._replace(throttle=pace)

    def named(self, name: str) -> "Pilot":
        return replace(self, name=checked_name(name))

    def save(self, path: PathLike) -> None:
        """Write a model file. One that is already there is replaced, but only by a whole file."""
        from alvinn.pilot.model_file import save_pilot

        save_pilot(self, path)


class Readings(NamedTuple):
    """What one pilot makes of each frame."""

    steering: Array
    familiarity: Array  # the chance that this is its road; NaN without a reconstruction head
    trust: Array  # the chance that it steers rightly, if it is
    signs: Array  # (frames, SIGNS): what that rests on
    resemblance: Array
    pace: Array  # before any caution; NaN if it has learned none

    @property
    def confidence(self) -> Array:
        return np.asarray(self.familiarity * self.trust)


class Glances(NamedTuple):
    """Every network's first look, each (frames, networks)."""

    steering: Array
    log_odds: Array  # that the network knows this road; NaN without a reconstruction head
    resemblance: Array  # of the reconstruction to the retina, uncalibrated


class _Stack:
    """Pilots of one shape, with their weights stacked so that each layer is a single product."""

    def __init__(self, pilots: Sequence[Pilot]) -> None:
        first = pilots[0]
        self.retina, self.code, self.heads = first.retina, first.code, first.heads
        self.retinas = Retinas([pilot.retina for pilot in pilots])
        layers = zip(*(pilot.network.weights for pilot in pilots), strict=True)
        stacked = [np.array([theta.T for theta in layer], np.float32, order="C") for layer in layers]
        self.layers = [
            (layer[:, 1:], layer[:, :1], name) for layer, name in zip(stacked, first.network.activations, strict=True)
        ]
        calibrations = [pilot.calibration for pilot in pilots if pilot.calibration]
        self.calibration = Calibration(*map(np.array, zip(*calibrations, strict=True))) if calibrations else None

    def read(self, planes: Array) -> Glances:
        light = self.retina.light(planes)
        retinas = a = self.retinas.see(light)
        for weights, bias, activation in self.layers:
            z = a @ weights
            z += bias
            a = ACTIVATIONS[activation].value(z)
        hills, rebuilt = a[..., self.heads.steering], a[..., self.heads.picture]
        steering = self.code.decode(hills).T
        if self.calibration is None:
            return Glances(steering, steering * np.nan, steering * np.nan)
        found = clues(light, retinas, hills, rebuilt)
        return Glances(steering, self.calibration.log_odds(found).T, found[..., RESEMBLANCE].T)


class Panel:
    """Runs every pilot on every frame."""

    CHUNK = 64  # frames at a time: memory stays flat, and the work stays in the processor's cache

    def __init__(self, pilots: Sequence[Pilot]) -> None:
        self.eyes = list(dict.fromkeys(pilot.eye for pilot in pilots))
        self.eye_of = np.array([self.eyes.index(pilot.eye) for pilot in pilots])
        alike: dict[object, list[int]] = {}
        for index, pilot in enumerate(pilots):
            net = pilot.network
            shape = (self.eye_of[index], pilot.retina.dark, pilot.code, pilot.heads.hills, net.sizes, net.output)
            alike.setdefault(shape, []).append(index)
        self._stacks = [
            (np.array(members), self.eye_of[members[0]], _Stack([pilots[i] for i in members]))
            for members in alike.values()
        ]
        self._count = len(pilots)

    def look(self, images: Array) -> list[Array]:
        """The sights that each of `eyes` gets. A network from another camera gets its own crop of these images."""
        size = next((s for s, _ in self.eyes if (s.rows, s.columns) == images.shape[1:3]), self.eyes[0][0])
        return [gaze.of_images(source.sized(size.rows, size.columns), images) for source, gaze in self.eyes]

    def read(self, sights: Sequence[Array]) -> Glances:
        count = len(sights[0])
        if len(self._stacks) == 1 and 0 < count <= self.CHUNK:  # the usual case needs no piecing together
            return self._stacks[0][2].read(as_planes(sights[0]))
        readings = np.empty((len(Glances._fields), count, self._count))
        for start in range(0, count, self.CHUNK):
            chunk = slice(start, start + self.CHUNK)
            for members, eye, stack in self._stacks:
                readings[:, chunk, members] = stack.read(as_planes(sights[eye][chunk]))
        return Glances(*readings)
