"""A picture of what the network will see of an imported recording."""

import numpy as np
from PIL import Image

from alvinn.data.files import Output
from alvinn.data.importers import Imported
from alvinn.lab.figures import ORANGE, as_png, new_figure
from alvinn.pilot.retina import COLUMNS, ROWS, Retina

SHOWN = 6


def save_preview(imported: Imported, output: Output) -> None:
    recording = imported.recording
    top, bottom, left, right = recording.header.source.crop
    figure, axes = new_figure(3, SHOWN, (13, 6))
    for index, (full, frame, retina) in zip(
        np.linspace(0, len(recording) - 1, SHOWN).astype(int), axes.reshape(3, -1).T, strict=True
    ):
        with Image.open(imported.images[index]) as image:
            full.imshow(
                image.convert("RGB").resize((320, 240)),
                extent=(0, 1, 1, 0),
                aspect=min(image.height / image.width, 1.5),
            )
        full.plot(
            [left, right, right, left, left], [top, top, bottom, bottom, top], color=ORANGE, linewidth=2, clip_on=False
        )
        full.set_title(f"frame {index}, steering {recording.steering[index]:+.2f}", fontsize=9)
        frame.imshow(recording.frames[index])
        retina.imshow(
            Retina()(recording.frames[index : index + 1]).reshape(ROWS, COLUMNS), cmap="gray", vmin=-1, vmax=1
        )
    for each in axes:
        each.set(xticks=[], yticks=[], frame_on=False)
    for each, name in zip(axes[::SHOWN], ("image and crop", "30×32 frame", "a grey retina"), strict=True):
        each.set_ylabel(name)
    output.write(as_png(figure))
