"""Draws the preview that lets a user check an import and its calibration by eye."""

from typing import Any

import numpy as np

from alvinn.calibration import calibrate
from alvinn.data.files import Output
from alvinn.data.geometry import Geometry
from alvinn.data.recording import Recording
from alvinn.importing import Imported
from alvinn.model.retina import Retina
from alvinn.reports.figures import COLOURS, ORANGE, as_png, new_figure
from alvinn.reports.paths import Paths
from alvinn.reports.unrolled import DRIVEN, draw_road
from alvinn.training.labels.usual_line import find_line, first_part, sized_by_lane
from sim.arrays import Array
from sim.camera import COLUMNS, ROWS

SHOWN = 6
_HORIZON_COLOUR = COLOURS[4]


def _frames_to_show(recording: Recording) -> Array:
    """Choose frames from the sharpest left turn to the sharpest right, each with more driving after it.

    Such frames show best whether the steering has the wrong sign or gain.
    """
    second = round(recording.header.rate_hz)  # in frames
    rows = np.array([row for run in recording.stretches() for row in range(run.start, run.stop - 2 * second)], int)
    if len(rows) < SHOWN:
        return np.linspace(0, len(recording) - 1, SHOWN).astype(int)
    ahead = np.cumsum(recording.steering)
    rows = rows[np.argsort(ahead[rows + second] - ahead[rows], kind="stable")]
    return rows[(np.array([0.01, 0.12, 0.4, 0.6, 0.88, 0.99]) * len(rows)).astype(int)]


def _draw_geometry(axes: Any, recording: Recording, geometry: Geometry, paths: Paths, index: int) -> None:
    """Draw the region of interest, the horizon and the car's path over the image of frame `index`."""
    source = recording.header.source
    left, right = source.crop[2:]
    row, column = np.linspace(-0.5, ROWS - 0.5, 20), np.linspace(-0.5, COLUMNS - 0.5, 20)
    if geometry.lens:
        edge = np.hstack([(row, 0 * row - 0.5), (0 * row + row[-1], column), (row[::-1], 0 * row + column[-1])])
        down, across = np.clip(geometry.in_picture(geometry.roi_ground.to_ground(*edge)), 0, 1)
    else:
        down, across = np.repeat(geometry.rows, 2), np.array([0, 1, 1, 0])
    outline = left + across * (right - left), np.interp(down, (0, 1), source.crop[:2])
    axes.fill(*outline, edgecolor=ORANGE, facecolor="none", linewidth=2, clip_on=False, label="region of interest")
    guess = " (a guess)" if "horizon" in geometry.guessed else ""
    axes.axhline(source.in_image(geometry.horizon), color=_HORIZON_COLOUR, linestyle="--", label=f"horizon{guess}")
    if paths.measured:
        across, down = paths.taken(index).T
        places = left + across * (right - left), np.interp(down, (0, 2), (source.in_image(0), source.in_image(2)))
        axes.plot(*places, color=DRIVEN, linewidth=3, label="where the car went, by its steering")
    axes.set(xlim=(0, 1), ylim=(1, 0))


def save_preview(imported: Imported, output: Output) -> None:
    recording = imported.recording
    shown = _frames_to_show(recording)
    geometry, roi = sized_by_lane(calibrate(recording), recording)
    start = first_part(recording)
    line = find_line([start], [roi.of_recording(start)], geometry)
    paths = Paths(recording, geometry)
    roi_frames = roi.of_recording(recording[shown])
    heights = [2.2] * 3
    if line:
        heights += [1.5] * 2
    figure, axes = new_figure(len(heights), SHOWN, (14, sum(heights)), height_ratios=heights)
    if line:
        for each in axes[3 * SHOWN :]:
            each.remove()
        grid = axes[0].get_gridspec()
        axes = axes[: 3 * SHOWN]
        draw_road(figure.add_subplot(grid[3, :]), figure.add_subplot(grid[4, :]), line.road, line.wander)
    for index, roi_frame, (full, small, retina) in zip(shown, roi_frames, axes.reshape(3, -1).T, strict=True):
        if image := imported.whole(index):
            full.imshow(image.resize((320, 240)), extent=(0, 1, 1, 0), aspect=min(image.height / image.width, 1.5))
        _draw_geometry(full, recording, geometry, paths, index)
        full.set_title(f"frame {index}, steering {recording.steering[index]:+.2f}", fontsize=9)
        small.imshow(roi_frame)
        retina.imshow(Retina()(roi_frame[None]).reshape(ROWS, COLUMNS), cmap="gray", vmin=-1, vmax=1)
    for each in axes:
        each.set(xticks=[], yticks=[], frame_on=False)
    for each, name in zip(axes[::SHOWN], ("the image", "the region at 30×32", "a grey retina"), strict=True):
        each.set_ylabel(name)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, facecolor="0.8", edgecolor="none"
    )
    output.write(as_png(figure))
