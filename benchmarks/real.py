"""Real recordings: error, correction and replay, beside PilotNet's error; and how the arbiter routes between them.

python benchmarks/real.py FOLDER [NAME...] [--folds] [--alone]    FOLDER holds one recording in each of its subfolders.

Both sides learn from the first 80% of a recording and predict the rest. With --folds each fifth is predicted in turn,
and 40 frames on either side of it are left out. --alone leaves PilotNet out.
"""

import argparse
import cmath
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import alvinn
from alvinn.data.geometry import Geometry, Lens
from alvinn.evaluation.replay import Replay, replay, seen_from
from alvinn.evaluation.scoring import Score, score
from alvinn.importing import Imported
from alvinn.importing.pictures import Shot
from alvinn.training.metrics import rmse

MIN_FRAMES, GAP = 500, 40
SHIFT_M, FILLS = 0.6, 5


def correction(pilot: alvinn.Pilot, test: alvinn.Recording) -> float:
    """How far it steers back from a shifted view, as a share of what steering for the same point calls for."""
    geometry, roi_frames = pilot.geometry, pilot.roi.of_recording(test[test.learnable])
    shifts = (np.full(len(roi_frames), shift) for shift in (-SHIFT_M, SHIFT_M))
    left, right = (
        pilot.read_roi_frames(seen_from(geometry.roi_ground, roi_frames, shift, shift * 0)).steering for shift in shifts
    )
    return np.mean(left - right) / (4 * SHIFT_M / geometry.lookahead_m(geometry.speed) ** 2 / geometry.vehicle.lock)


def side_cameras(pilot: alvinn.Pilot, shots: list[Shot]) -> str:
    """A Udacity log has real shifted views."""
    seen = []
    for centre in (Path(shot.file) for shot in shots):
        left, right = (centre.with_name(centre.name.replace("center", side)) for side in ("left", "right"))
        if left != centre and left.exists():
            seen.append(pilot.read(list(map(Image.open, (left, centre, right)))).steering)
    back = -np.diff(seen) if seen else None
    return f"; side cameras: steers back in {np.mean(back > 0):.1%}, by {back.mean():.2f}" if seen else ""


def moved(lens: Lens, image: Image.Image, shift_m: float, turn: float) -> Image.Image:
    """A wide camera's whole image, as it would be from beside the car. Whatever is above the floor only turns."""
    level, drop = lens.camera.rays(*(each.astype(np.float32) for each in lens.camera.pixels()))
    points = level * lens.camera.height_m / np.maximum(drop, 1e-3) * cmath.exp(1j * turn) + 1j * shift_m
    for _ in range(FILLS):  # as in our own views, floor that was out of view is taken from further ahead
        row, column = lens.camera.to_pixel(points + lens.camera.ahead_m)
        outside = (np.abs(column - lens.shape[1] / 2) > lens.shape[1] / 2) | (row > lens.shape[0])
        points = points + 0.25 * np.abs(points) * (outside & (drop > 0.05))
    above = lens.camera.to_pixel(level * cmath.exp(1j * turn) + lens.camera.ahead_m, lens.camera.height_m - drop)
    row, column = (
        np.rint(np.where(drop > 1e-3, floor, wall)).clip(0, size - 1).astype(int)
        for floor, wall, size in zip((row, column), above, lens.shape, strict=True)
    )
    return Image.fromarray(np.asarray(image.resize(lens.shape[::-1]))[row, column].reshape(*lens.shape, 3))


def pilotnet_on(
    imported: Imported, taught: np.ndarray, result: Score, geometry: Geometry
) -> tuple[np.ndarray, Replay | None]:
    """Its errors, and with a wide lens its replay. It gets the format's crop; or else the whole of a small car's image,
    and the lower 55% of any other's."""
    import pilotnet
    import torch

    recording, crop, footage = imported.recording, imported.recording.header.source.crop, result.footage
    images = pilotnet.decode(
        [shot.file for shot in imported.shots], crop if crop[0] or geometry.lens else (0.45, 1, 0, 1)
    )
    model = pilotnet.fit(images[taught], recording.steering[taught], seed=0)
    tested = np.rint(result.time * recording.header.rate_hz).astype(int)

    def steer(rows: np.ndarray, offset: np.ndarray, heading: np.ndarray) -> np.ndarray:
        views = map(partial(moved, geometry.lens), map(footage.image, rows), offset.tolist(), heading.tolist())
        pixels = np.array([view.resize(pilotnet.SIZE, Image.Resampling.BILINEAR) for view in views])
        return pilotnet.predict(model, torch.from_numpy(pixels).permute(0, 3, 1, 2)).clip(-1, 1)

    errors = pilotnet.predict(model, images[tested]) - recording.steering[tested]
    return errors, geometry.lens and replay(steer, footage, geometry, result.line)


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
                errors, driven = pilotnet_on(imported, taught, result, pilot.geometry_in(alvinn.calibrate(recording)))
                theirs.append(errors)
                print(f"    PilotNet's replay: {driven}")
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
