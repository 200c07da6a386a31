"""Gives the wheel to the most confident network, frame after frame, or hands it back.

The arbiter joins three parts: `choice` picks a network, `faults` watches for other reasons not to drive, and `timing`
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
    """Each (cars,)."""

    steering: Array
    confidence: Array
    network: Array  # an index into the arbiter's pilots
    hand_back: Array
    speed: Array  # each NaN where the network has not learned it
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
        """`delay_s` is how much later the car acts on its steering than it did in the lesson.

        Set `closed_loop` to false while its steering moves no car, as when a recording is played to it.
        """
        check_range("the pilot's delay", delay_s, 0, MAX_DELAY_S)
        self.delay_s, self.closed_loop = delay_s, closed_loop
        check_range("rate_hz", rate_hz, 0.1, 1000)
        self.rate_hz, self.rule, self.hand_backs = rate_hz, rule, hand_backs
        self.names: list[str] = []
        self.set_pilots(pilots)

    def __repr__(self) -> str:
        return f"<Arbiter of {len(self.names)}: {', '.join(map(repr, self.names)):.120}>"

    def set_pilots(self, models: Sequence[Pilot | PathLike]) -> None:
        """Newer versions of the same networks carry on from the same state."""
        if isinstance(models, str) or not isinstance(models, Iterable):
            raise InputError("an arbiter takes a list of pilots, or of model files")
        pilots = list(map(as_pilot, models))
        check_range("the number of networks", len(pilots), 1, MAX_NETWORKS)
        headless = [f"network {n}, '{pilot.name}'," for n, pilot in enumerate(pilots, 1) if not pilot.reconstructs]
        if headless and len(pilots) > 1:
            raise InputError(f"{headless[0]} has no reconstruction head, so it has no confidence and drives alone")
        self.pilots = pilots
        self._timing = DelayCompensator([pilot.geometry for pilot in pilots], self.rate_hz, self.delay_s)
        names: list[str] = []
        for number, pilot in enumerate(pilots, 1):
            names.append(f"{pilot.name} ({number})" if pilot.name in names else pilot.name)
        if names != self.names:
            self.names = names
            self.reset()

    def reset(self) -> None:
        """Forget the frames so far, as at the start of a drive."""
        self.confidences: Array | None = None  # (cars, networks), on the latest frames

    def _begin(self, cars: int) -> None:
        self._selector = Selector(cars, len(self.pilots), self.rate_hz, self.rule)
        self._monitor = FaultMonitor(cars, self.rate_hz, self.closed_loop)
        self._filter_state: FilterState | None = None

    def steer(self, image: Picture) -> Decision:
        """One car's next image: a 30×32 frame, or an image from the camera the networks were taught with."""
        steering, confidence, network, hand_back, *paces = map(np.ndarray.item, self.steer_batch(as_rgb(image)[None]))
        speed, throttle = (None if math.isnan(pace) else pace for pace in paces)
        confidence = confidence if self.pilots[0].reconstructs else None
        return Decision(steering, confidence, self.names[network], hand_back, speed, throttle)

    def steer_batch(self, frames: Array | Sequence[Picture]) -> Decisions:
        """One frame for each car, uint8 (cars, 30, 32, 3), or one image each. Each car has its own memory."""
        images, eyes = as_images(frames), [pilot.preprocessing for pilot in self.pilots]
        # A network from another camera gets its own crop of these images.
        size = next((s for s, _ in eyes if (s.rows, s.columns) == images.shape[1:3]), eyes[0][0])
        roi_frames = {
            eye: eye[1].of_images(eye[0].sized(size.rows, size.columns), images) for eye in dict.fromkeys(eyes)
        }
        return self.steer_roi_frames([roi_frames[eye] for eye in eyes])

    def steer_roi_frames(self, roi_frames: Sequence[Array]) -> Decisions:
        """`steer_batch`, given what each pilot sees of the images."""
        cars = np.arange(len(roi_frames[0]))
        if self.confidences is None or len(self.confidences) != len(cars):
            self._begin(len(cars))
        answers, log_odds, paces = self._read(roi_frames, self._selector.looking)
        network, declined, self.confidences = self._selector.choose(answers, log_odds)
        steering, self._filter_state = self._timing.steer(answers[cars, network], network, self._filter_state)

        # One car has one camera, so the network that drives most of the cars stands for all.
        most = int(np.bincount(network).argmax())
        faults = self._monitor.check(self.pilots[most], roi_frames[most], steering, ~declined)
        self._causes = np.column_stack([faults, declined])
        hand_back = np.asarray(self._causes.any(axis=1)) & self.hand_backs
        self.confidences[cars, network] *= ~faults.any(axis=1)
        confidence = self.confidences[cars, network]
        speed, throttle = self._paces(paces[cars, network], network, confidence, hand_back)
        return Decisions(steering, confidence, network, hand_back, speed, throttle)

    def why(self, car: int = 0) -> str:
        """Why it handed back on the latest frame; "" if it had no cause to."""
        if self.confidences is None or not (causes := self._causes[car]).any():
            return ""
        return CAUSES[int(causes.argmax())]

    def _read(self, roi_frames: Sequence[Array], looking: Array) -> Array:
        """The steering, log-odds and pace of each network for each car. NaN where it is not `looking`."""
        answers = np.full((3, *looking.shape), np.nan)
        for index in np.flatnonzero(looking.any(axis=0)).tolist():
            pilot, rows = self.pilots[index], looking[:, index]
            read = pilot.read_log_images(pilot.retina.log_images_of(roi_frames[index][rows]))
            answers[:, rows, index] = read.steering, read.log_odds, read.pace
        return answers

    def _paces(self, paces: Array, network: Array, confidence: Array, hand_back: Array) -> Array:
        """Each car's speed, and its throttle."""
        both = np.full((len(PACES), len(paces)), np.nan)
        for index, pilot in enumerate(self.pilots):
            if pilot.pace and (own := network == index).any():
                pace = pilot.cautious(paces[own], confidence[own])
                both[PACES.index(pilot.pace.kind), own] = np.where(hand_back[own], 0, pace)
        return both
