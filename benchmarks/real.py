"""Real recordings: error, correction and replay, beside PilotNet's error; and how the arbiter routes between them.

python benchmarks/real.py FOLDER [NAME...] [--folds] [--alone]    FOLDER holds one recording in each of its subfolders.

Both sides learn from the first 80% of a recording and predict the rest. With --folds each fifth is predicted in turn,
and 40 frames on either side of it are left out. --alone leaves PilotNet out.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import alvinn
from alvinn.importing import Imported
from alvinn.importing.pictures import Shot
from alvinn.lab.replay import seen_from
from alvinn.lab.scoring import score
from alvinn.learn.steering_error import rmse

MIN_FRAMES, GAP = 500, 40
SHIFT_M = 0.6


def correction(pilot: alvinn.Pilot, test: alvinn.Recording) -> float:
    """How far it steers back from a shifted view, as a share of what steering for the same point calls for."""
    geometry, sights = pilot.geometry, pilot.gaze.of_recording(test[test.learnable])
    shifts = (np.full(len(sights), shift) for shift in (-SHIFT_M, SHIFT_M))
    left, right = (pilot.read_sights(seen_from(geometry.sight, sights, shift, shift * 0)).steering for shift in shifts)
    return np.mean(left - right) / (4 * SHIFT_M / geometry.aim_m(geometry.speed) ** 2 / geometry.vehicle.lock)


def side_cameras(pilot: alvinn.Pilot, shots: list[Shot]) -> str:
    """A Udacity log has real shifted views."""
    seen = []
    for centre in (Path(shot.file) for shot in shots):
        left, right = (centre.with_name(centre.name.replace("center", side)) for side in ("left", "right"))
        if left != centre and left.exists():
            seen.append(pilot.read(list(map(Image.open, (left, centre, right)))).steering)
    back = -np.diff(seen) if seen else None
    return f"; side cameras: steers back in {np.mean(back > 0):.1%}, by {back.mean():.2f}" if seen else ""


def pilotnet_errors(imported: Imported, taught: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """It gets the format's crop; or else the lower 65% of a tub's images, and 55% of any other's."""
    import pilotnet

    recording, crop = imported.recording, imported.recording.header.source.crop
    images = pilotnet.decode(
        [shot.file for shot in imported.shots],
        crop if crop[0] else (0.35 if "tub" in imported.format else 0.45, 1, 0, 1),
    )
    model = pilotnet.fit(images[taught], recording.steering[taught], seed=0)
    return pilotnet.predict(model, images[tested]) - recording.steering[tested]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--folds", action="store_true")
    parser.add_argument("--alone", action="store_true")
    options, pilots = parser.parse_args(), {}
    for path in [options.folder / name for name in options.names] or sorted(options.folder.glob("*/")):
        try:
            recording = (imported := alvinn.import_recording(path)).recording
        except alvinn.InputError as error:
            print(error)
            continue
        if len(recording) < MIN_FRAMES and not options.names:
            print(f"{path.name}: {len(recording)} frames, too few to compare on")
            continue
        index, ours, theirs, sure = np.arange(len(recording)), [], [], []
        for fold in range(5) if options.folds else [4]:
            start, stop = (len(recording) * each // 5 for each in (fold, fold + 1))
            taught = (index < start - GAP * options.folds) | (index >= stop + GAP * options.folds)
            pilot, test = alvinn.train(recording[taught].with_header(geometry=None)), recording[start:stop]
            result, pilots[pilot] = score({pilot: recording}, slice(start, stop)), test
            sure.append(result.confidence)
            ours.append(result.predicted - result.recorded)
            print(
                f"{path.name}, fifth {fold + 1}: RMSE {rmse(ours[-1]):.3f}, constant "
                f"{result.as_dict()['baseline_rmse']:.3f}; corrects {correction(pilot, test):.2f}; "
                f"replay {result.replay}{side_cameras(pilot, imported.shots[start:stop])}",
                flush=True,
            )
            if not options.alone:
                theirs.append(pilotnet_errors(imported, taught, np.flatnonzero(test.learnable) + start))
        peer = f", PilotNet {rmse(np.concatenate(theirs)):.3f}" if theirs else ""
        errors = np.abs(np.concatenate(ours))[np.argsort(np.concatenate(sure))]
        doubted = errors[: len(errors) // 10].mean() / errors[len(errors) // 10 :].mean()
        print(
            f"{path.name}: RMSE {rmse(errors):.3f}{peer}; {doubted:.2f}× the error in its least confident tenth",
            flush=True,
        )
    for pilot, test in () if options.folds else pilots.items():
        result = score(dict.fromkeys(pilots, test))
        own = result.shares[pilot.name]
        print(f"{pilot.name}: {own:.1%} to its own network, {result.handback_share:.1%} handed back")


if __name__ == "__main__":
    main()
