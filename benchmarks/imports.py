"""How `import` grows: six minutes and an hour of video, and 10 and 100 tubs. Whole commands are measured."""

import json
import os
import shutil
import tempfile
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image
from rigs import Rig
from scaling import command

from sim.camera import Camera

VIDEO_HZ, VIDEO_SIZE = 30, (320, 240)
TUB_FRAMES = 1200  # a minute


def drive() -> list[tuple[Image.Image, float]]:
    """With a sensor's noise, so that the pictures are as large to keep as real ones."""
    recording, rng = Rig(Camera(120, 160), clock=2).record("dirt", 0, 40), np.random.default_rng(0)
    noisy = (np.asarray(recording.image(row)) + rng.normal(0, 4, (120, 160, 3)) for row in range(len(recording)))
    images = (Image.fromarray(each.clip(0, 255).astype(np.uint8)) for each in noisy)
    return list(zip(images, recording.steering.tolist(), strict=True))


def write_video(folder: Path, frames: list[tuple[Image.Image, float]], minutes: int) -> None:
    folder.mkdir()
    large = [(av.VideoFrame.from_image(image.resize(VIDEO_SIZE)).reformat(format="yuv420p"), s) for image, s in frames]
    with av.open(folder / "drive.mp4", "w") as file, (folder / "drive.csv").open("w") as log:
        stream = file.add_stream("libx264", VIDEO_HZ, {"preset": "ultrafast"}, width=320, height=240)
        log.write("frame,steering\n")
        for number, (frame, steering) in enumerate(islice(cycle(large), minutes * 60 * VIDEO_HZ)):
            frame.pts, frame.time_base = number, 1 / stream.codec_context.framerate
            file.mux(stream.encode(frame))
            log.write(f"{number},{steering}\n")
        file.mux(stream.encode())


def write_tubs(folder: Path, frames: list[tuple[Image.Image, float]], count: int) -> None:
    (first := folder / "tub_0").joinpath("images").mkdir(parents=True)
    with (first / "catalog_0.catalog").open("w") as catalog:
        for index, (image, steering) in enumerate(islice(cycle(frames), TUB_FRAMES)):
            image.save(first / "images" / (name := f"{index}_cam_image_array_.jpg"))
            record = {"_index": index, "_timestamp_ms": 1.7e12 + 50 * index, "cam/image_array": name}
            print(json.dumps(record | {"user/angle": steering, "user/throttle": 0.3}), file=catalog)
    (first / "manifest.json").write_text('[]\n[]\n{}\n{}\n{"paths": ["catalog_0.catalog"], "deleted_indexes": []}')
    for number in range(1, count):
        shutil.copytree(first, folder / f"tub_{number}", copy_function=os.link)


def main() -> None:
    frames = drive()
    for write, sizes, unit in ((write_video, (6, 60), "minutes of video"), (write_tubs, (10, 100), "tubs")):
        results = []
        for size in sizes:
            write(folder := Path(f"{write.__name__}-{size}"), frames, size)
            results.append(command(f"import {folder} -o out.drive --force"))
            shutil.rmtree(folder)
            print(f"{size} {unit}: {results[-1][0]:.0f} s, {results[-1][1]:.0f} MB", flush=True)
        print(f"Ten times as much takes {results[1][0] / results[0][0]:.1f}× the time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        main()
