"""A picture by which a person can see that an import and its calibration are right."""

from typing import Any

import numpy as np

from alvinn.calibration import calibrate
from alvinn.data.files import Output
from alvinn.data.geometry import Geometry
from alvinn.data.recording import Recording
from alvinn.importing import Imported
from alvinn.lab.figures import COLOURS, ORANGE, as_png, new_figure
from alvinn.lab.paths import Paths
from alvinn.pilot.gaze import Gaze
from alvinn.pilot.retina import Retina
from sim.arrays import Array
from sim.camera import COLUMNS, ROWS

SHOWN = 6
_HORIZON, _PATH = COLOURS[4], "#FF40FF"  # no road is painted magenta


def _moments(recording: Recording) -> Array:
    """From the sharpest left to the sharpest right, with road still to come: that shows a wrong sign or gain best."""
    reach = round(recording.header.rate_hz)
    rows = np.array([row for run in recording.stretches() for row in range(run.start, run.stop - 2 * reach)], int)
    if len(rows) < SHOWN:
        return np.linspace(0, len(recording) - 1, SHOWN).astype(int)
    ahead = np.cumsum(recording.steering)
    rows = rows[np.argsort(ahead[rows + reach] - ahead[rows], kind="stable")]
    return np.asarray(rows[(np.array([0.01, 0.12, 0.4, 0.6, 0.88, 0.99]) * len(rows)).astype(int)])


def _draw_geometry(axes: Any, recording: Recording, geometry: Geometry, paths: Paths, index: int) -> None:
    source = recording.header.source
    left, right = source.crop[2:]
    top, bottom = map(source.in_image, geometry.rows)
    axes.plot(
        [left, right, right, left, left],
        [top, top, bottom, bottom, top],
        color=ORANGE,
        linewidth=2,
        clip_on=False,
        label="looked at",
    )
    guess = " (a guess)" * ("horizon" in geometry.guessed)
    axes.axhline(source.in_image(geometry.ground.horizon), color=_HORIZON, linestyle="--", label=f"horizon{guess}")
    if paths.measured:
        across, down = paths.taken(index).T
        places = left + across * (right - left), np.interp(down, (0, 2), (source.in_image(0), source.in_image(2)))
        axes.plot(*places, color=_PATH, linewidth=3, label="where the car went, by its steering")
    axes.set(xlim=(0, 1), ylim=(1, 0))


def save_preview(imported: Imported, output: Output) -> None:
    recording, moments = imported.recording, _moments(imported.recording)
    geometry = calibrate(recording)
    paths, sights = Paths(recording, geometry), Gaze(*geometry.rows).of_recording(recording[moments])
    figure, axes = new_figure(3, SHOWN, (14, 6.6))
    for index, sight, (full, small, retina) in zip(moments, sights, axes.reshape(3, -1).T, strict=True):
        if image := imported.whole(index):
            full.imshow(image.resize((320, 240)), extent=(0, 1, 1, 0), aspect=min(image.height / image.width, 1.5))
        _draw_geometry(full, recording, geometry, paths, index)
        full.set_title(f"frame {index}, steering {recording.steering[index]:+.2f}", fontsize=9)
        small.imshow(sight)
        retina.imshow(Retina()(sight[None]).reshape(ROWS, COLUMNS), cmap="gray", vmin=-1, vmax=1)
    for each in axes:
        each.set(xticks=[], yticks=[], frame_on=False)
    for each, name in zip(axes[::SHOWN], ("the image", "those rows at 30×32", "a grey retina"), strict=True):
        each.set_ylabel(name)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, facecolor="0.8", edgecolor="none"
    )
    output.write(as_png(figure))
