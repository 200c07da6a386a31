"""Gives the wheel to the most confident network, frame after frame, or hands it back.

The arbiter joins three parts: `selection` picks a network, `faults` watches for other reasons not to drive, and `delay`
makes up for the car's delay.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from alvinn.data.files import PathLike
from alvinn.data.source import Picture, as_images, as_rgb
from alvinn.driving.delay import DelayCompensator, FilterState
from alvinn.driving.faults import FAULTS, FaultMonitor
from alvinn.driving.pilot import Decision, Pilot, as_pilot
from alvinn.driving.selection import Rule, Selector, most_confident
from alvinn.model.hills import PACES
from sim.arrays import Array
from sim.camera import RATE_HZ
from sim.defaults import MAX_DELAY_S
from sim.errors import InputError, check_range

MAX_NETWORKS = 64
CAUSES = (*FAULTS, "no network knows this road")


class Decisions(NamedTuple):
    """The decisions for a batch of cars. Each array has the shape (cars,)."""

    steering: Array
    confidence: Array
    network: Array  # an index into the arbiter's pilots
    hand_back: Array
    speed: Array  # speed and throttle are each NaN where the network has not learned them
    throttle: Array


class Arbiter:
    def __init__(
        self,
        pilots: Sequence[Pilot | PathLike],
        rate_hz: float = RATE_HZ,
        rule: Rule = most_confident,
        hand_backs: bool = True,
        delay_s: float = 0.0,
        closed_loop: bool = True,
    ) -> None:
        """`rule` chooses the network. With `hand_backs` false the arbiter drives on, but `why` still gives the cause.

        `delay_s` is how much later the car acts on its steering than it did in the lesson.
        Set `closed_loop` to false if the arbiter's steering moves no car, as when a recording is played to it.
        """
        check_range("the pilot's delay", delay_s, 0, MAX_DELAY_S)
        self.delay_s = delay_s
        self.closed_loop = closed_loop
        check_range("rate_hz", rate_hz, 0.1, 1000)
        self.rate_hz = rate_hz
        self.rule = rule
        self.hand_backs = hand_backs
        self.names: list[str] = []
        self.set_pilots(pilots)

    def __repr__(self) -> str:
        return f"<Arbiter of {len(self.names)}: {', '.join(map(repr, self.names)):.120}>"

    def set_pilots(self, models: Sequence[Pilot | PathLike]) -> None:
        """Replace the pilots. If their names are unchanged, the arbiter keeps its memory of the drive so far."""
        if isinstance(models, str) or not isinstance(models, Iterable):
            raise InputError("an arbiter takes a list of pilots, or of model files")
        pilots = list(map(as_pilot, models))
        check_range("the number of networks", len(pilots), 1, MAX_NETWORKS)
        headless = [f"network {n}, '{pilot.name}'," for n, pilot in enumerate(pilots, 1) if not pilot.reconstructs]
        if headless and len(pilots) > 1:
            raise InputError(f"{headless[0]} has no reconstruction head, so it has no confidence and drives alone")
        self.pilots = pilots
        self._compensator = DelayCompensator([pilot.geometry for pilot in pilots], self.rate_hz, self.delay_s)
        names: list[str] = []
        for number, pilot in enumerate(pilots, 1):
            names.append(f"{pilot.name} ({number})" if pilot.name in names else pilot.name)
        if names != self.names:
            self.names = names
            self.reset()

    def reset(self) -> None:
        """Forget the frames so far, as at the start of a drive. The next frame then calls `_begin`."""
        self.confidences: Array | None = None  # (cars, networks), on the latest frames

    def _begin(self, cars: int) -> None:
        self._selector = Selector(cars, len(self.pilots), self.rate_hz, self.rule)
        self._monitor = FaultMonitor(cars, self.rate_hz, self.closed_loop)
        self._filter_state: FilterState | None = None

    def steer(self, image: Picture) -> Decision:
        """Decide on one car's next image: a 30×32 frame, or an image from the camera that taught the networks."""
        steering, confidence, network, hand_back, *paces = map(np.ndarray.item, self.steer_batch(as_rgb(image)[None]))
        speed, throttle = (None if math.isnan(pace) else pace for pace in paces)
        confidence = confidence if self.pilots[0].reconstructs else None
        return Decision(steering, confidence, self.names[network], hand_back, speed, throttle)

    def steer_batch(self, frames: Array | Sequence[Picture]) -> Decisions:
        """Decide for many cars at once, from uint8 (cars, 30, 32, 3) frames or from one image for each car.

        The arbiter keeps a separate memory for each car.
        """
        images = as_images(frames)
        preprocessing = [pilot.preprocessing for pilot in self.pilots]
        # A network that was taught with another camera gets its own crop of these images.
        sources = [source for source, _ in preprocessing]
        matching = next((each for each in sources if (each.rows, each.columns) == images.shape[1:3]), sources[0])
        roi_frames = {
            (source, roi): roi.of_images(source.sized(matching.rows, matching.columns), images)
            for source, roi in dict.fromkeys(preprocessing)
        }
        return self.steer_roi_frames([roi_frames[each] for each in preprocessing])

    def steer_roi_frames(self, roi_frames: Sequence[Array], read: Array | None = None) -> Decisions:
        """Like `steer_batch`, but from ROI frames that are already made: one array of them for each pilot.

        If the pilots have `read` the frames already, pass their steering, log-odds and pace, as (3, cars, networks).
        """
        cars = np.arange(len(roi_frames[0]))
        if self.confidences is None or len(self.confidences) != len(cars):
            self._begin(len(cars))
        answers, log_odds, paces = self._read(roi_frames, self._selector.looking) if read is None else read
        network, declined, self.confidences = self._selector.choose(answers, log_odds)
        steering, self._filter_state = self._compensator.steer(answers[cars, network], network, self._filter_state)

        # A fault belongs to the camera or the car, so one network's ROI frames are enough to check. The network that
        # drives the most cars is used for all of them.
        busiest = int(np.bincount(network).argmax())
        faults = self._monitor.check(self.pilots[busiest], roi_frames[busiest], steering, ~declined)
        self._causes = np.column_stack([faults, declined])
        hand_back = np.asarray(self._causes.any(axis=1)) & self.hand_backs
        self.confidences[cars, network] *= ~faults.any(axis=1)  # a fault makes the reported confidence 0
        confidence = self.confidences[cars, network]
        speed, throttle = self._paces(paces[cars, network], network, confidence, hand_back)
        return Decisions(steering, confidence, network, hand_back, speed, throttle)

    def why(self, car: int = 0) -> str:
        """Say why the arbiter handed back on the latest frame, or return "" if it had no cause to."""
        if self.confidences is None or not (causes := self._causes[car]).any():
            return ""
        return CAUSES[int(causes.argmax())]

    def _read(self, roi_frames: Sequence[Array], looking: Array) -> Array:
        """Return steering, log-odds and pace, as (3, cars, networks). They are NaN where `looking` is false."""
        answers = np.full((3, *looking.shape), np.nan)
        for index in np.flatnonzero(looking.any(axis=0)).tolist():
            pilot = self.pilots[index]
            rows = looking[:, index]
            read = pilot.read_log_images(pilot.retina.log_images_of(roi_frames[index][rows]))
            answers[:, rows, index] = read.steering, read.log_odds, read.pace
        return answers

    def _paces(self, paces: Array, network: Array, confidence: Array, hand_back: Array) -> Array:
        """Return each car's speed and throttle, as (2, cars). A pace falls with the confidence, to 0 on a hand-back."""
        both = np.full((len(PACES), len(paces)), np.nan)
        for index, pilot in enumerate(self.pilots):
            if pilot.pace and (own := network == index).any():
                pace = pilot.cautious(paces[own], confidence[own])
                both[PACES.index(pilot.pace.kind), own] = np.where(hand_back[own], 0, pace)
        return both
