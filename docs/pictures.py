"""Makes the pictures in the docs. The film needs the networks of `alvinn demo`: python docs/pictures.py [FOLDER]"""

import subprocess
import sys
from pathlib import Path

import numpy as np

from alvinn.lab.figures import as_png, new_figure
from sim.defaults import CLEAR, CONDITIONS, ROADS
from sim.scene import Scene
from sim.world import World

DOCS = Path(__file__).parent


def contact_sheet() -> None:
    columns = (CLEAR, *CONDITIONS)
    figure, axes = new_figure(len(ROADS), len(columns), (10, 5.4))
    for road, row in zip(ROADS, axes.reshape(len(ROADS), -1), strict=True):
        for name, each in zip(columns, row, strict=True):
            world = World(Scene(road, 5, conditions=name))
            world.put_back(np.array([True]), np.array([135.0]))
            each.imshow(world.frames[0])
            each.set(xticks=[], yticks=[], frame_on=False, title=name if road == ROADS[0] else None)
        row[0].set_ylabel(road)
    (DOCS / "conditions.png").write_bytes(as_png(figure))


def film(folder: Path) -> None:
    options = f"--road {','.join(ROADS)} --conditions scenery --seed 4 --seconds 4 --width 560 --force".split()
    models = [folder / f"{road}.npz" for road in ROADS]
    subprocess.check_call([sys.executable, "-m", "alvinn", "watch", *models, *options, "--video", DOCS / "drive.gif"])


if __name__ == "__main__":
    contact_sheet()
    film(Path(sys.argv[1] if sys.argv[1:] else "demo"))
