"""Chooses how a lesson's road is best seen."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from alvinn.data.geometry import Geometry, Ground
from alvinn.data.recording import Recording
from alvinn.learn.clutter import add_clutter
from alvinn.learn.labels import Labeller
from alvinn.learn.settings import Settings
from alvinn.learn.views import in_headlights
from alvinn.pilot.gaze import Gaze
from alvinn.pilot.retina import GREY, Retina, as_planes, centring, ridges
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
) -> Retina:
    """Mix the colours so that the road stands out most from everything else: Fisher's discriminant.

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
        rows = Retina().light(planes[:, :, _GROUND]).reshape(-1, COLUMNS)
        return np.asarray((rows @ centring(COLUMNS, detail)).reshape(len(planes), 3, -1))

    road = edges().mean(axis=0)
    if clutter:
        add_clutter(planes, ground, rng)
    rest = edges() - road
    road = road if usual is None else usual.T
    mix = eigh(road @ road.T, (rest @ rest.transpose(0, 2, 1)).mean(axis=0))[1][:, -1]
    mix /= np.copysign(np.abs(mix).sum(), mix.sum())
    return Retina(tuple(mix), surround=float(np.interp(mix.sum(), _MIX_SUMS, _SURROUNDS)))


def _broad(retina: Retina) -> Retina:
    return replace(retina, surround=_BROAD_SURROUND, row_share=_BROAD_ROW_SHARE)


def _steadiness(retina: Retina, frames: Array, aims: Array) -> float:
    """The share of the retina's contrast that frames with alike steering have in common. The rest is not the road."""
    seen = retina(frames[np.argsort(np.angle(aims))])[:, _GROUND]
    alike = [group.mean(axis=0) for group in np.array_split(seen, min(_GROUPS, len(seen)))]
    return float(np.mean(np.square(alike)) / (np.mean(np.square(seen)) + 1e-12))


def choose_retina(
    frames: Array,
    aims: Array,
    labeller: Labeller,
    gaze: Gaze,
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
    ground, clutter = labeller.geometry.sight, settings.clutter
    if labeller.chooses_speed:
        # A corner far ahead is a surface that ends, or lies across a row. Kerbs are too thin to show that.
        return replace(_fisher(frames, ground, clutter, rng, count, _WHOLE_ROW), surround=_WHOLE_ROW, row_share=0.5)
    retina = _fisher(frames, ground, clutter, rng, count, usual=usual)
    return _broad(retina) if gaze.lines or _steadiness(retina, frames, aims) < _UNSTEADY else retina


def choose_gaze(recording: Recording, aims: Array, geometry: Geometry, clutter: bool) -> Gaze:
    """Thin lines alone, if they show the road as steadily as the whole picture. Changing light counts against that."""

    def steadiness(sights: Array) -> float:
        retina = _fisher(sights, geometry.sight, clutter, np.random.default_rng(0), len(sights))
        return _steadiness(_broad(retina), sights, aims)

    whole, lines = Gaze.of(geometry), Gaze.of(geometry, lines=True)
    if recording.details is None:
        return whole
    seen = whole.of_recording(recording)
    return lines if steadiness(lines.of_recording(recording)) > steadiness(seen) * (1 - _light_change(seen)) else whole


def choose_witness(retina: Retina, frames: Array, aims: Array) -> Retina:
    """An unlike retina: thin lines in grey, dark or bright as the road has them. With none, another surround."""
    groups = np.array_split(np.argsort(np.angle(aims)), min(2 * _GROUPS, len(frames)))
    usual = np.array([(GREY @ retina.light_of(frames[rows])).mean(axis=0) for rows in groups], np.float32)
    peaks = {side: ridges(side * usual).reshape(-1, ROWS, COLUMNS)[:, 7:, 3:-3].max(axis=2).mean() for side in (-1, 1)}
    if peaks[side := max(peaks, key=peaks.__getitem__)] > _FAINTEST_LINE:
        return Retina(surround=_WHOLE_ROW, dark=retina.dark, lines=side)
    return _broad(retina) if retina.surround < _BROAD_SURROUND else replace(retina, surround=2.5, row_share=1)
