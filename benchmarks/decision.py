"""One decision from a 160×120 image, as on a small car: its time and its process's memory, beside PilotNet's.

Each side runs in a process of its own, on one thread. The sides take turns, and each one's best round counts.
"""

import json
import re
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

ROUNDS, CALLS = 3, 500
CROP = (0.35, 1.0, 0.0, 1.0)
SIDES = ("DonkeyPart", "DonkeyPart, thin lines", "Pilot.steer", "Our ONNX file", "PilotNet, PyTorch", "PilotNet, ONNX")


def prepare(folder: Path) -> None:
    import pilotnet
    import torch

    import alvinn
    from alvinn.data.files import Output
    from alvinn.deploy.onnx_export import export_onnx

    lesson = alvinn.record("two-lane", seconds=30)
    images = np.array([Image.fromarray(frame).resize((160, 120)) for frame in lesson.frames])
    np.save(folder / "images.npy", images[:20])
    pilot = alvinn.train(alvinn.Recording.from_arrays(images, lesson.steering, crop=CROP))
    for side in SIDES[:2]:
        replace(pilot, roi=replace(pilot.roi, top=0.1, lines="lines" in side)).save(folder / f"{side}.npz")
    export_onnx(alvinn.load_pilot(folder / "DonkeyPart.npz"), Output(folder / "ours.onnx"), full_size=True)
    example = (torch.zeros(1, 3, *pilotnet.SIZE[::-1]),)
    torch.onnx.export(pilotnet.pilotnet().eval(), example, folder / "pilotnet.onnx", input_names=["x"], dynamo=False)


def decider(side: str, folder: Path) -> Callable[[np.ndarray], object]:
    def shrunk(image: np.ndarray) -> np.ndarray:
        small = Image.fromarray(image).resize((200, 66), Image.Resampling.BILINEAR, (0, 120 * CROP[0], 160, 120))
        return np.asarray(small, np.float32).transpose(2, 0, 1)[None] / 127.5 - 1

    if side.startswith("DonkeyPart"):
        from alvinn import DonkeyPart

        return DonkeyPart(folder / f"{side}.npz", throttle=0.2).run
    if side == "Pilot.steer":
        from alvinn import load_pilot

        return load_pilot(folder / "DonkeyPart.npz").steer
    if side.endswith("PyTorch"):
        import pilotnet
        import torch

        torch.set_num_threads(1)
        model = pilotnet.pilotnet().eval()
        return torch.inference_mode()(lambda image: model(torch.from_numpy(shrunk(image))))
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if side == "Our ONNX file":
        ours = onnxruntime.InferenceSession(folder / "ours.onnx", options)
        return lambda image: ours.run(None, {"image": image[None]})
    session = onnxruntime.InferenceSession(folder / "pilotnet.onnx", options)
    return lambda image: session.run(None, {"x": shrunk(image)})


def measure(side: str, folder: Path) -> tuple[float, float]:
    """Milliseconds, and the process's peak megabytes (on Linux)."""
    decide, images = decider(side, folder), cycle(np.load(folder / "images.npy"))
    seconds = min(timeit.repeat(lambda: decide(next(images)), number=CALLS, repeat=3))
    return 1000 * seconds / CALLS, int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1], Path(sys.argv[2]))))
        sys.exit()
    with tempfile.TemporaryDirectory() as name:
        prepare(Path(name))
        rounds = [
            [json.loads(subprocess.check_output([sys.executable, __file__, side, name])) for side in SIDES]
            for _ in range(ROUNDS)
        ]
    best = np.min(rounds, axis=0)
    for side, (ms, megabytes) in zip(SIDES, best, strict=True):
        print(f"{side}: {ms:.2f} ms, {best[-1, 0] / ms:.1f}× as fast as the last; {megabytes:.0f} MB")
