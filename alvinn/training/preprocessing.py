"""Chooses the preprocessing that shows a lesson's road best: the region of interest (ROI) and the retina.

A retina subtracts the local mean brightness from each pixel. Its *surround* is the width, in columns, of that mean.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from alvinn.data.geometry import Geometry, Ground
from alvinn.data.recording import Recording
from alvinn.model.filters import centring, ridges
from alvinn.model.retina import GREY, Retina, as_planes
from alvinn.model.roi import RegionOfInterest
from alvinn.training.augmentation.clutter import add_clutter
from alvinn.training.augmentation.views import in_headlights
from alvinn.training.labels.steering import Labeller
from alvinn.training.settings import Settings
from sim.arrays import Array
from sim.camera import COLUMNS, ROWS
from sim.errors import InputError

_FINE, _BROAD, _WHOLE_ROW = 1.2, 4.0, 1000.0  # the surrounds that show a rut, a road's edge, and a road's surface
_STEADY_LIGHT = 0.1  # the most `_light_change` in steady light; shadows give 0.07, and changing weather 0.4
SAMPLE = 450  # this many frames are enough to choose from
_GROUPS = 8  # frames are grouped by steering, so that the road lies in about one place in each group
_MIN_STEADINESS = 0.07  # see `_steadiness`; ruts in snow score 0.09 or more in any weather
_BROAD_SURROUND, _BROAD_ROW_SHARE = 8.0, 0.6  # the surround is a quarter of a row, and empty rows stay faint
_ENOUGH_DAYLIGHT = 0.2  # with this share of frames in daylight, the headlit ones are left out of the colour mix
# The surround depends on the sum of the colour mix. A sum of 0 is pure hue: brightness cancels and noise is the main
# problem, so a wide surround keeps the most signal. A sum near 1 is pure brightness, which needs a narrow surround to
# remove shadows and headlights.
_MIX_SUMS, _SURROUNDS = (0, 0.7), (5, 1.7)
_FAINTEST_LINE = 0.03  # in the log image; the edges of a plain road give half as much
_GROUND = slice(6 * COLUMNS, None)  # the rows that a bend or a bump does not sweep across


def _light_change(frames: Array) -> float:
    """Return the standard deviation of the frames' brightness, as a share of its mean."""
    brightness = frames.mean(axis=(1, 2, 3))
    return float(brightness.std() / (brightness.mean() + 1e-9))


def _fisher(
    frames: Array,
    ground: Ground,
    clutter: bool,
    rng: np.random.Generator,
    count: int,
    detail: float = 0,
    usual: Array | None = None,
) -> tuple[Retina, Retina]:
    """Return retinas for the two colour mixes in which the road stands out most: Fisher's discriminants.

    The road is taken to be whatever stays in place from frame to frame. Tarmac in a lawn is best told by hue, which
    shadows hardly change. Ruts in snow can only be told by brightness.

    `count` frames are sampled. `detail` is the surround to compare at, or 0 to choose one. `usual` is the road's mean
    cross-section, which shows the road without its bends.
    """
    sample = frames[rng.integers(len(frames), size=count)]
    # Fine features, such as ruts, locate the road best. But if the light changes during the lesson, broad features,
    # such as the road's edges, are lost less often.
    detail = detail or (_FINE if _light_change(sample) <= _STEADY_LIGHT else _BROAD)
    daylit = ~in_headlights(sample)
    planes = as_planes(sample[daylit] if daylit.mean() > _ENOUGH_DAYLIGHT else sample)

    def edges() -> Array:
        rows = Retina().log_images(planes[:, :, _GROUND]).reshape(-1, COLUMNS)
        return (rows @ centring(COLUMNS, detail)).reshape(len(planes), 3, -1)

    road = edges().mean(axis=0)
    if clutter:
        add_clutter(planes, ground, rng)
    rest = edges() - road
    road = road if usual is None else usual.T
    _, second, first = eigh(road @ road.T, (rest @ rest.transpose(0, 2, 1)).mean(axis=0))[1].T
    first, second = (mix / np.copysign(np.abs(mix).sum(), mix.sum()) for mix in (first, second))
    surround = float(np.interp(first.sum(), _MIX_SUMS, _SURROUNDS))
    # The second mix is mostly a hue. Its contrast is set for the whole frame, so a row without that hue stays faint.
    return Retina(tuple(first), surround), Retina(tuple(second), _SURROUNDS[0], row_share=0)


def _broad(retina: Retina) -> Retina:
    return replace(retina, surround=_BROAD_SURROUND, row_share=_BROAD_ROW_SHARE)


def _steadiness(retina: Retina, frames: Array, lookaheads: Array) -> float:
    """Return the share of the retina's contrast that frames with similar steering have in common.

    That share is taken to be the road, and the rest to be something else.
    """
    seen = retina(frames[np.argsort(np.angle(lookaheads))])[:, _GROUND]
    alike = [group.mean(axis=0) for group in np.array_split(seen, min(_GROUPS, len(seen)))]
    return float(np.mean(np.square(alike)) / (np.mean(np.square(seen)) + 1e-12))


def choose_retina(
    frames: Array,
    lookaheads: Array,
    labeller: Labeller,
    roi: RegionOfInterest,
    settings: Settings,
    rng: np.random.Generator,
    count: int = 384,
    usual: Array | None = None,
) -> Retina:
    """Return the retina of `settings`, or else choose one that suits these frames.

    A narrow surround removes shadows. A broad one is used if the ROI keeps only thin lines, which have no shadows. It
    is also used if no fine feature stays in place, because a narrow surround would then show only noise.
    """
    if settings.retina is not None:
        if not isinstance(settings.retina, Retina):
            raise InputError("the retina must be an alvinn.Retina")
        return settings.retina
    ground, clutter = labeller.geometry.roi_ground, settings.clutter
    if labeller.chooses_speed:
        # Far ahead, a corner looks like a surface that ends or lies across a row. Kerbs are too thin to show that.
        first, second = _fisher(frames, ground, clutter, rng, count, _WHOLE_ROW)
        first = replace(first, surround=_WHOLE_ROW, row_share=0.5)
    else:
        first, second = _fisher(frames, ground, clutter, rng, count, usual=usual)
        first = _broad(first) if roi.lines or _steadiness(first, frames, lookaheads) < _MIN_STEADINESS else first
    if settings.channels == 1:
        return first
    return replace(first, others=(_second_channel(first, frames, lookaheads), second)[: settings.channels - 1])


def choose_roi(recording: Recording, lookaheads: Array, geometry: Geometry, clutter: bool) -> RegionOfInterest:
    """Choose between an ROI that keeps the whole picture and one that keeps only thin lines.

    Thin lines win if they show the road more steadily. Changing light counts against the whole picture.
    """

    def steadiness(roi_frames: Array) -> float:
        retina, _ = _fisher(roi_frames, geometry.roi_ground, clutter, np.random.default_rng(0), len(roi_frames))
        return _steadiness(_broad(retina), roi_frames, lookaheads)

    whole, lines = RegionOfInterest.of(geometry), RegionOfInterest.of(geometry, lines=True)
    if recording.details is None:
        return whole
    seen = whole.of_recording(recording)
    return lines if steadiness(lines.of_recording(recording)) > steadiness(seen) * (1 - _light_change(seen)) else whole


def _second_channel(retina: Retina, frames: Array, lookaheads: Array) -> Retina:
    """Choose a channel that is not fooled by the same things as `retina`.

    The channel shows thin dark or bright lines. If the road has none, the channel is `retina` with another surround.
    """
    groups = np.array_split(np.argsort(np.angle(lookaheads)), min(2 * _GROUPS, len(frames)))
    usual = np.array([(GREY @ retina.log_images_of(frames[rows])).mean(axis=0) for rows in groups], np.float32)
    peaks = {side: ridges(side * usual).reshape(-1, ROWS, COLUMNS)[:, 7:, 3:-3].max(axis=2).mean() for side in (-1, 1)}
    if peaks[side := max(peaks, key=peaks.__getitem__)] > _FAINTEST_LINE:
        return Retina(surround=_WHOLE_ROW, lines=side)
    return _broad(retina) if retina.surround < _BROAD_SURROUND else replace(retina, surround=2.5, row_share=1)
