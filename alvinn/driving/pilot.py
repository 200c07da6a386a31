"""A pilot: a model at work, on one image at a time."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alvinn.data.files import PathLike
from alvinn.data.source import Picture, as_images
from alvinn.model.confidence import MIN_CONFIDENCE, Measurements, Reference, log_odds, measure
from alvinn.model.file import load_model, save_model
from alvinn.model.model import Model
from alvinn.model.retina import first_channel
from alvinn.net.costs import sigmoid
from sim.arrays import Array, evenly_spaced
from sim.camera import COLUMNS, ROWS
from sim.errors import InputError
from sim.thumbnail import Thumbnail

MAX_NAME = 80
# When a picture is slid by four columns, the steering must change by this share of the largest steering taught.
# A network that can drive changes it by 0.12 to 1.
MIN_RESPONSE = 0.05
UNLEARNED = -2.0  # the highest log-odds given to a network that responds less
_RESPONSE_FRAMES = 32  # how many kept frames the response is measured on
_CHUNK = 64  # ROI frames read at a time, so that memory use stays flat and the work stays in the processor's cache


def checked_name(name: str) -> str:
    if not 0 < len(name.strip()) <= MAX_NAME:
        raise InputError(f"a network's name must have 1 to {MAX_NAME} characters")
    return name.strip()


class Decision(NamedTuple):
    steering: float  # −1..1, positive right
    confidence: float | None  # 0..1; None from a pilot without a reconstruction head
    network: str  # the name of the network that steers, or that came closest
    hand_back: bool  # no network is fit to drive: someone else must
    # A network may have learned one of these two. The value is lower when the network is unsure, and 0 on a hand-back.
    speed: float | None = None  # m/s
    throttle: float | None = None  # in the lesson's own scale and sign


class Readings(NamedTuple):
    """What a pilot makes of each ROI frame."""

    steering: Array
    log_odds: Array  # the log-odds that the network can drive this road; NaN without a reconstruction head
    correlation: Array  # between the reconstruction and the retina, which is Pomerleau's own score
    pace: Array  # before `Pilot.cautious` lowers it; NaN if the network has learned no pace

    @property
    def confidence(self) -> Array:
        return sigmoid(self.log_odds)


@dataclass(frozen=True, eq=False, repr=False)
class Pilot(Model):
    def steer(self, image: Picture) -> Decision:
        """Judge one image, with no memory of earlier ones. An `Arbiter` adds such a memory."""
        readings = self.read([image])
        confidence = float(readings.confidence[0]) if self.reconstructs else None
        unfit = confidence is not None and confidence < MIN_CONFIDENCE
        decision = Decision(float(readings.steering[0]), confidence, self.name, unfit)
        if not self.pace:
            return decision
        pace = 0.0 if unfit else float(self.cautious(readings.pace, readings.confidence)[0])
        return decision._replace(speed=pace) if self.chooses_speed else decision._replace(throttle=pace)

    def read(self, images: Array | Sequence[Picture]) -> Readings:
        """Read a batch of frames, or of images from the pilot's camera. Each is judged on its own."""
        return self.read_roi_frames(self.roi.of_images(self.source, as_images(images)))

    def read_roi_frames(self, roi_frames: Array) -> Readings:
        chunks = (roi_frames[start : start + _CHUNK] for start in range(0, max(len(roi_frames), 1), _CHUNK))
        parts = (self.read_log_images(self.retina.log_images_of(chunk)) for chunk in chunks)
        return Readings(*map(np.concatenate, zip(*parts, strict=True)))

    def read_log_images(self, log_images: Array) -> Readings:
        """Read log images of ROI frames, (n, 3 colours, 960). The ONNX export traces this method."""
        inputs = self.retina.inputs(log_images)
        heads = self.heads
        unknown = np.full(len(log_images), np.nan)
        outputs = self.network.predict(inputs)
        steering = self.code.decode(outputs[:, heads.steering])
        pace = self.pace.decode(outputs[:, heads.pace]) if self.pace else unknown
        if not self.reconstructs:
            return Readings(steering, unknown, unknown, pace)
        found = measure(log_images, inputs, outputs[:, heads.steering], outputs[:, heads.picture])
        odds = log_odds(self.reference.features(found))
        return Readings(steering, odds if self.has_learned else np.minimum(odds, UNLEARNED), found.correlation, pace)

    def measurements(self, roi_frames: Array) -> Measurements:
        """Take the measurements that the confidence is computed from."""
        log_images = self.retina.log_images_of(roi_frames)
        inputs = self.retina.inputs(log_images)
        outputs = self.network.predict(inputs)
        return measure(log_images, inputs, outputs[:, self.heads.steering], outputs[:, self.heads.picture])

    @cached_property
    def reference(self) -> Reference:
        return Reference(self.measurements(self.history.frames), bool(self.geometry and self.geometry.lens))

    @cached_property
    def has_learned(self) -> bool:
        """Whether the steering follows the road when the kept frames are slid sideways.

        A network that has learned a constant is sure of every picture, so none of the confidence's features would
        count against it.
        """
        frames = evenly_spaced(self.history.frames, _RESPONSE_FRAMES)
        outputs = (self.network.predict(self.retina(np.roll(frames, columns, axis=2))) for columns in (-2, 2))
        left, right = (self.code.decode(each[:, self.heads.steering]) for each in outputs)
        return bool(abs(np.median(right - left)) > MIN_RESPONSE * self.reach)

    def cautious(self, pace: Array, confidence: Array) -> Array:
        """Return the pace to drive at, which is lower when the confidence is low."""
        return self.pace.cautious(pace, confidence if self.reconstructs else None) if self.pace else pace

    def named(self, name: str) -> "Pilot":
        return replace(self, name=checked_name(name))

    def save(self, path: PathLike) -> None:
        """Write a model file. An existing file is replaced, but only once the new one is complete."""
        save_model(self, path)

    def __repr__(self) -> str:
        seconds = self.history.notes.seconds
        taught = f", taught for {seconds:.0f} s" if seconds else ""
        return f"<Pilot {self.name[:MAX_NAME]!r}: {'-'.join(map(str, self.network.sizes))}{taught}>"

    def _repr_png_(self) -> bytes:
        units = first_channel(self.network.weights[0][:64, 1:]).reshape(-1, ROWS, COLUMNS)
        picture = Thumbnail(f"{repr(self)[1:-1]}. Its hidden units' weights:", 48 * -(-len(units) // 16))
        for first in range(0, len(units), 16):
            picture.add_row(units[first : first + 16] / (2.5 * units.std() + 1e-9), 16)
        return picture.png()


def load_pilot(path: PathLike) -> Pilot:
    return load_model(path, Pilot)


def as_pilot(model: Pilot | PathLike) -> Pilot:
    """Wherever the API takes a pilot, it takes the name of a model file too."""
    if not isinstance(model, Pilot | str | os.PathLike):
        raise InputError(f"expected a pilot or the name of a model file, not {model!r:.60}")
    return model if isinstance(model, Pilot) else load_pilot(model)
