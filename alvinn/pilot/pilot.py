"""A pilot: one network, with everything it needs to turn a camera image into steering."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from alvinn.data.files import PathLike
from alvinn.data.source import Picture, Source
from alvinn.net import Network
from alvinn.net.costs import ACTIVATIONS, sigmoid
from alvinn.pilot.code import SteeringCode
from alvinn.pilot.confidence import CLUES, FIT, MAX_LOG_ODDS, clues
from alvinn.pilot.retina import GREY, PIXELS, SMALL_PIXELS, Retina, as_planes
from sim.arrays import Array
from sim.camera import FRAME_SHAPE, Camera
from sim.errors import InputError

MAX_WEIGHT = 1e6  # far beyond any trained weight, and too small to overflow


class Decision(NamedTuple):
    steering: float  # −1..1, positive right
    confidence: float | None  # 0..1; None from a pilot without a reconstruction head
    network: str  # the name of the network that steers, or that came closest
    hand_back: bool  # no network is fit to drive: someone else must


class History(NamedTuple):
    """How training went. Driving does not need it."""

    notes: dict[str, Any]
    curve: Array  # (points, 4): examples seen, cost, steering RMSE on training and on held-out frames
    frames: Array  # a few held-out frames: the worst first, then a spread of the rest
    labels: Array


def _no_history() -> History:
    return History({}, np.zeros((0, 4)), np.zeros((0, *FRAME_SHAPE), np.uint8), np.zeros(0))


@dataclass(frozen=True, eq=False)
class Pilot:
    network: Network  # its outputs are the steering units, then the reconstruction if there is one
    retina: Retina = field(default_factory=Retina)
    code: SteeringCode = field(default_factory=SteeringCode)
    calibration: Array | None = None  # None without a reconstruction head
    name: str = "network"
    road: str = ""  # the road type it was taught on, if known
    source: Source = field(default_factory=Source)
    camera: Camera | None = None
    history: History = field(default_factory=_no_history)

    def __post_init__(self) -> None:
        outputs = self.code.units + (0 if self.calibration is None else SMALL_PIXELS)
        if (self.network.sizes[0], self.network.sizes[-1]) != (PIXELS, outputs):
            raise InputError(
                f"this pilot needs {PIXELS} inputs and {outputs} outputs, not {self.network.sizes}"
            )
        if self.code.units > 1 and self.network.output != "sigmoid":
            raise InputError("a steering hill needs sigmoid outputs")
        if self.calibration is not None and self.calibration.shape != (CLUES,):
            raise InputError(f"a calibration is {CLUES} numbers")
        for numbers in (self.network.vector, self.calibration):
            if numbers is not None and not np.abs(numbers).max() <= MAX_WEIGHT:
                raise InputError("some weights are not finite or far too large")

    @cached_property
    def _panel(self) -> "Panel":
        return Panel([self])

    def read(self, frames: Array) -> "Readings":
        """What the network makes of uint8 (n, 30, 32, 3) frames, each on its own."""
        return Readings(*(values[:, 0] for values in self._panel.read(frames)))

    def steer(self, image: Picture) -> Decision:
        """Judge one image, with no memory of earlier ones. An `Arbiter` adds that."""
        readings = self.read(self.source.frame(image)[None])
        confidence = None if self.calibration is None else float(sigmoid(readings.log_odds)[0])
        unfit = confidence is not None and confidence < FIT
        return Decision(float(readings.steering[0]), confidence, self.name, unfit)

    def save(self, path: PathLike) -> None:
        """Write a model file. One that is already there is replaced, but only by a whole file."""
        from alvinn.pilot.model_file import save_pilot

        save_pilot(self, path)


class Readings(NamedTuple):
    """Each (frames, networks)."""

    steering: Array
    log_odds: Array  # that the network knows this road; NaN without a reconstruction head
    resemblance: Array  # of the reconstruction to the retina, uncalibrated


class _Stack:
    """Pilots of one shape, with their weights stacked so that each layer is a single product."""

    def __init__(self, pilots: Sequence[Pilot]) -> None:
        first = pilots[0]
        self.retina, self.code, self.network = first.retina, first.code, first.network
        self.mixes = np.array([pilot.retina.mix for pilot in pilots], np.float32)
        layers = zip(*(pilot.network.weights for pilot in pilots), strict=True)
        self.layers = [np.array([theta.T for theta in layer], np.float32, order="C") for layer in layers]
        headless = first.calibration is None
        self.calibrations = None if headless else np.array([pilot.calibration for pilot in pilots])[:, None]

    def read(self, planes: Array) -> Readings:
        retinas = a = self.retina.see_mixes(planes, self.mixes).transpose(1, 0, 2)
        for layer in self.layers:
            z = a @ layer[:, 1:]
            z += layer[:, :1]
            a = ACTIVATIONS[self.network.output if layer is self.layers[-1] else self.network.hidden].value(z)
        hills, rebuilt = a[..., : self.code.units], a[..., self.code.units :]
        steering = self.code.decode(hills).T
        if self.calibrations is None:
            return Readings(steering, steering * np.nan, steering * np.nan)
        found = clues(retinas, hills, rebuilt)
        log_odds = np.vecdot(found, self.calibrations).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
        return Readings(steering, log_odds.T, found[..., 0].T)


class Panel:
    """Runs every pilot on every frame."""

    CHUNK = 64  # frames at a time: memory stays flat, and the work stays in the processor's cache

    def __init__(self, pilots: Sequence[Pilot]) -> None:
        alike: dict[object, list[int]] = {}
        for index, pilot in enumerate(pilots):
            net = pilot.network
            shape = (replace(pilot.retina, mix=GREY), pilot.code, net.sizes, net.hidden, net.output)
            alike.setdefault(shape, []).append(index)
        self._stacks = [
            (np.array(members), _Stack([pilots[i] for i in members])) for members in alike.values()
        ]
        self._count = len(pilots)

    def read(self, frames: Array) -> Readings:
        if frames.dtype != np.uint8 or frames.shape[1:] != FRAME_SHAPE:
            raise InputError(
                f"frames must be uint8 of shape (n, 30, 32, 3), not {frames.dtype} {frames.shape}"
            )
        readings = np.empty((3, len(frames), self._count))
        for start in range(0, len(frames), self.CHUNK):
            planes = as_planes(frames[start : start + self.CHUNK])
            for members, stack in self._stacks:
                readings[:, start : start + self.CHUNK, members] = stack.read(planes)
        return Readings(*readings)
