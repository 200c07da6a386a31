"""Real recordings: error and training time beside PilotNet's, and how the arbiter routes between them.

python benchmarks/real.py FOLDER [NAME...]    FOLDER holds one recording in each of its subfolders.

Both sides learn from the first 80% of a recording and predict the rest, on one core. Decoding is not timed.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pilotnet
import torch

import alvinn
from alvinn.lab.scoring import score
from alvinn.learn.errors import rmse

MIN_FRAMES = 500


def main(folder: Path, names: list[str]) -> None:
    torch.set_num_threads(1)
    pilots, tests, ratios = [], [], []
    for path in [folder / name for name in names] or sorted(path for path in folder.iterdir() if path.is_dir()):
        try:
            imported = alvinn.import_recording(path)
        except alvinn.InputError as error:
            print(error)
            continue
        recording, split = imported.recording, int(0.8 * len(imported.recording))
        if len(recording) < MIN_FRAMES and not names:
            print(f"{path.name}: {len(recording)} frames, too few to compare on")
            continue
        images, test = pilotnet.decode(imported.images, recording.header.source.crop), recording[split:]
        start = time.perf_counter()
        pilot = alvinn.train(recording[:split])
        middle = time.perf_counter()
        model = pilotnet.fit(images[:split], recording.steering[:split], seed=0)
        time_ratio = (middle - start) / (time.perf_counter() - middle)
        ours = score({pilot: test}).as_dict()
        theirs = rmse(pilotnet.predict(model, images[split:]) - test.steering)
        print(
            f"{path.name}: {len(recording)} frames; RMSE {ours['rmse']:.3f}, PilotNet {theirs:.3f}, "
            f"constant {ours['baseline_rmse']:.3f}; {time_ratio:.3f} of PilotNet's time",
            flush=True,
        )
        pilots.append(pilot)
        tests.append(test)
        ratios.append(ours["rmse"] / theirs)
    print(f"Geometric mean of RMSE over PilotNet's: {np.exp(np.log(ratios).mean()):.3f}")
    for pilot, test in zip(pilots, tests, strict=True):
        result = score(dict.fromkeys(pilots, test))
        print(
            f"{pilot.name}: {result.shares[pilot.name]:.1%} to its own network, {result.handback_share:.1%} handed back"
        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
