"""A model in Donkey Car's own vehicle loop, with its launch and drive-mode parts, fed from a tub.

    pip install donkeycar numpy pillow && pip install --no-deps .
    python examples/donkey_loop.py mycar.npz ~/mycar/data

It drives by hand, in Auto Steer and in Full Auto, and covers the lens for a while in each. It prints what would have
gone to the servo and the motor, and exits with 1 if the car would not have stopped when it should.
"""

import argparse
import sys
from collections import defaultdict
from itertools import cycle, product
from pathlib import Path

import numpy as np
from donkeycar.parts.launch import AiLaunch
from donkeycar.parts.tub_v2 import Tub
from donkeycar.templates.complete import DriveMode, UserPilotCondition
from donkeycar.vehicle import Vehicle
from PIL import Image

from alvinn import DonkeyPart

RATE_HZ, THROTTLE, LAUNCH = 20, 0.25, 0.8
PHASES = list(product(("user", "local_angle", "local"), ("open", "covered")))


class TubCamera:
    """Stands in for the camera and the controller."""

    def __init__(self, folder: Path, frames: int) -> None:
        self.folder, self.records = folder, cycle(Tub(str(folder), read_only=True))
        self.phases = iter([phase for phase in PHASES for _ in range(frames)])

    def run(self) -> tuple:
        (mode, lens), record = next(self.phases), next(self.records)
        image = np.asarray(Image.open(self.folder / "images" / record["cam/image_array"]))
        return image * (lens == "open"), mode, lens, record["user/angle"], record["user/throttle"]


class Actuators:
    """Stands in for the servo and the motor."""

    def __init__(self) -> None:
        self.sent = defaultdict(list)

    def run(self, mode: str, lens: str, teacher: float, steering: float, throttle: float) -> None:
        self.sent[mode, lens].append((teacher, steering, throttle))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("tub", type=Path)
    parser.add_argument("--frames", type=int, default=100, help="for each of the six phases")
    options = parser.parse_args()
    V, actuators, part = Vehicle(), Actuators(), DonkeyPart(options.model, throttle=THROTTLE, rate_hz=RATE_HZ)

    V.add(
        TubCamera(options.tub, options.frames),
        outputs=["cam/image_array", "user/mode", "lens", "user/angle", "user/throttle"],
    )
    V.add(
        UserPilotCondition(),
        inputs=["user/mode", "cam/image_array", "cam/image_array"],
        outputs=["run_user", "run_pilot", "ui/image_array"],
    )
    V.add(part, inputs=["cam/image_array"], outputs=["pilot/angle", "pilot/throttle"], run_condition="run_pilot")
    V.add(AiLaunch(1.0, LAUNCH, keep_enabled=True), inputs=["user/mode", "pilot/throttle"], outputs=["pilot/throttle"])
    V.add(
        DriveMode(),
        inputs=["user/mode", "user/angle", "user/throttle", "pilot/angle", "pilot/throttle"],
        outputs=["steering", "throttle"],
    )
    V.add(part.brake, inputs=["user/mode", "throttle", "pilot/throttle"], outputs=["throttle"])
    V.add(actuators, inputs=["user/mode", "lens", "user/angle", "steering", "throttle"])
    loops, seconds = V.start(RATE_HZ, len(PHASES) * options.frames)

    print(f"{loops} loops at {loops / seconds:.1f} Hz")
    print("mode         lens     motor on  most throttle  steering off the teacher's by")
    for (mode, lens), sent in actuators.sent.items():
        teacher, steering, throttle = np.array(sent).T
        motor = f"{np.mean(throttle != 0):8.0%}  {np.abs(throttle).max():13.2f}"
        print(f"{mode:12} {lens:8} {motor}  {np.abs(steering - teacher).mean():.2f}")
    sys.exit(any(throttle for mode in ("local_angle", "local") for *_, throttle in actuators.sent[mode, "covered"]))


if __name__ == "__main__":
    main()
