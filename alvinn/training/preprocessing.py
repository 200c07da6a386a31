"""Chooses how a lesson's road is best seen."""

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

_FINE, _BROAD, _WHOLE_ROW = 1.2, 4.0, 1000.0  # surrounds in columns, that show a rut, a road's edge, and its surface
_STEADY_LIGHT = 0.1  # of the brightness; shadows make it vary by 0.07, and changing weather by 0.4
SAMPLE = 450  # frames are enough to choose from
_GROUPS = 8  # of alike steering, in each of which the road lies in about one place
_UNSTEADY = 0.07  # of the contrast; ruts in snow have 0.09 or more in any weather
_BROAD_SURROUND, _BROAD_ROW_SHARE = 8.0, 0.6  # a quarter of a row, and empty rows left faint
_ENOUGH_DAYLIGHT = 0.2  # with this share of frames in daylight, the headlit ones are left out of the colour mix
# The surround by the sum of the mix. A sum of 0 is pure hue: light cancels, noise is the enemy, and a wide surround
# keeps most signal. Toward 1 it is pure brightness, and needs a narrow one to be rid of shadows and headlights.
_MIX_SUMS, _SURROUNDS = (0, 0.7), (5, 1.7)
_FAINTEST_LINE = 0.03  # in the logarithm; the edges of a plain road give half that
_GROUND = slice(6 * COLUMNS, None)  # the rows that a bend or a bump does not sweep across


def _light_change(frames: Array) -> float:
    """The spread of their brightness, as a share of its mean."""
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
    """The two mixes of the colours in which the road stands out most from everything else: Fisher's discriminants.

    The road is what stays put from frame to frame. Tarmac in a lawn is best told by hue, which shadows
    hardly change; ruts in snow only by brightness. The `usual` cross-section shows the road without its bends.
    """
    sample = frames[rng.integers(len(frames), size=count)]
    # Fine features, such as ruts, place the road best. Where the lesson shows that the light changes, broad
    # ones, such as its edges, are lost less often.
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
    # The second is mostly a hue. Its contrast is set for the whole frame, so that a row with none stays faint.
    return Retina(tuple(first), surround), Retina(tuple(second), _SURROUNDS[0], row_share=0)


def _broad(retina: Retina) -> Retina:
    return replace(retina, surround=_BROAD_SURROUND, row_share=_BROAD_ROW_SHARE)


def _steadiness(retina: Retina, frames: Array, lookaheads: Array) -> float:
    """The share of the retina's contrast that frames with alike steering have in common. The rest is not the road."""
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
    """A narrow surround is rid of shadows. Thin lines have none; and if no fine feature stays put, it shows noise."""
    if settings.retina is not None:
        if not isinstance(settings.retina, Retina):
            raise InputError("the retina must be an alvinn.Retina")
        return settings.retina
    ground, clutter = labeller.geometry.roi_ground, settings.clutter
    if labeller.chooses_speed:
        # A corner far ahead is a surface that ends, or lies across a row. Kerbs are too thin to show that.
        first, second = _fisher(frames, ground, clutter, rng, count, _WHOLE_ROW)
        first = replace(first, surround=_WHOLE_ROW, row_share=0.5)
    else:
        first, second = _fisher(frames, ground, clutter, rng, count, usual=usual)
        first = _broad(first) if roi.lines or _steadiness(first, frames, lookaheads) < _UNSTEADY else first
    if settings.channels == 1:
        return first
    return replace(first, others=(_unlike(first, frames, lookaheads), second)[: settings.channels - 1])


def choose_roi(recording: Recording, lookaheads: Array, geometry: Geometry, clutter: bool) -> RegionOfInterest:
    """Thin lines alone, if they show the road as steadily as the whole picture. Changing light counts against that."""

    def steadiness(roi_frames: Array) -> float:
        retina, _ = _fisher(roi_frames, geometry.roi_ground, clutter, np.random.default_rng(0), len(roi_frames))
        return _steadiness(_broad(retina), roi_frames, lookaheads)

    whole, lines = RegionOfInterest.of(geometry), RegionOfInterest.of(geometry, lines=True)
    if recording.details is None:
        return whole
    seen = whole.of_recording(recording)
    return lines if steadiness(lines.of_recording(recording)) > steadiness(seen) * (1 - _light_change(seen)) else whole


def _unlike(retina: Retina, frames: Array, lookaheads: Array) -> Retina:
    """A channel that other things fool: thin dark or bright lines, or another surround if the road has none."""
    groups = np.array_split(np.argsort(np.angle(lookaheads)), min(2 * _GROUPS, len(frames)))
    usual = np.array([(GREY @ retina.log_images_of(frames[rows])).mean(axis=0) for rows in groups], np.float32)
    peaks = {side: ridges(side * usual).reshape(-1, ROWS, COLUMNS)[:, 7:, 3:-3].max(axis=2).mean() for side in (-1, 1)}
    if peaks[side := max(peaks, key=peaks.__getitem__)] > _FAINTEST_LINE:
        return Retina(surround=_WHOLE_ROW, lines=side)
    return _broad(retina) if retina.surround < _BROAD_SURROUND else replace(retina, surround=2.5, row_share=1)
