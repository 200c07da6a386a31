"""Exports a pilot as an ONNX graph, which takes frames and returns the steering, the confidence and any pace.

The graph includes the retina and the decoding of the hills. Pillow's resizing cannot be traced, so this module builds
those steps node by node. From the retina on, the graph is traced from the pilot's own code.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from alvinn.data.files import Output
from alvinn.data.geometry import FINER
from alvinn.data.source import WHOLE, Crop, Source
from alvinn.driving.pilot import Pilot, Readings
from alvinn.model.confidence import MIN_CONFIDENCE
from alvinn.model.filters import lines_on_ground, thin_lines
from alvinn.model.roi import RegionOfInterest
from sim.arrays import Array, evenly_spaced
from sim.camera import COLUMNS, FRAME_SHAPE, PIXELS, ROWS
from sim.errors import InputError

try:
    import onnx
    import onnxruntime
    from onnx import helper

    from alvinn.deploy.tracing import Graph, Traced
except ImportError as error:
    raise InputError(
        f"ONNX export needs two more packages: {sys.executable} -m pip install onnx onnxruntime"
    ) from error

OPSET = 13
TOLERANCE = 1e-3
IMAGE_TOLERANCE = 0.02  # Pillow rounds a few pixels the other way
# When one pixel is rounded differently, a confidence near 0.5 moves about this many times as far as the steering.
_CONFIDENCE_SENSITIVITY = 10
_CHECKED_FRAMES = 16  # how many kept frames an export is checked on
Shape = tuple[int, int]  # rows and columns


def _rounded(g: Graph, pixels: str, matrix: Array) -> str:
    """Multiply each row of pixels by `matrix`, and round to whole levels."""
    return g("Floor", g("Add", g("MatMul", pixels, matrix), 0.5))


def _stretched(g: Graph, pixels: str, matrix: Array) -> str:
    """Resample vertically. `matrix` maps the old rows to the new ones."""
    return g("Transpose", _rounded(g, g("Transpose", pixels, perm=[0, 1, 3, 2]), matrix), perm=[0, 1, 3, 2])


def _weights(old: Shape, new: Shape, crop: Crop) -> list[Array]:
    """The matrices that resize a crop down and across. Pillow's own filter supplies them."""

    def along(old: int, new: int, start: float, stop: float) -> Array:
        identity = Image.fromarray(np.eye(old, dtype=np.float32))
        return np.asarray(identity.resize((new, old), Image.Resampling.BILINEAR, (start * old, 0, stop * old, old)))

    return [along(old[0], new[0], *crop[:2]), along(old[1], new[1], *crop[2:])]


def _resampled(g: Graph, pixels: str, down: Array, across: Array) -> str:
    """Apply the matrices as Pillow does: across and then down, rounding each time."""
    return _stretched(g, _rounded(g, pixels, across), down)


def _resized(g: Graph, pixels: str, old: Shape, new: Shape, crop: Crop) -> str:
    return _resampled(g, pixels, *_weights(old, new, crop))


def _by_rows(g: Graph, function: Callable[..., Any], shape: Shape, *planes: str) -> str:
    """Trace a filter of rows over planes that have this many rows and columns."""
    example = np.zeros((2, shape[1]), np.float32)
    filtered = function(*(Traced.of(g, g("Reshape", each, [-1, shape[1]]), example) for each in planes))
    return g("Reshape", filtered, [-1, 3, *shape])


def _filtered(g: Graph, roi: RegionOfInterest, planes: str, shape: Shape, shrunk: Callable[[str], str]) -> str:
    """Add the nodes that match `RegionOfInterest._shrunk`."""
    if not roi.lines:
        return shrunk(planes)
    lines = shrunk(_by_rows(g, thin_lines, shape, planes))
    return _by_rows(g, lines_on_ground, (ROWS, COLUMNS), lines, shrunk(planes))


def _upright(g: Graph, source: Source, planes: str) -> str:
    """Add the nodes that match `Source.upright`."""
    if source.rotation % 180:
        planes = g("Transpose", planes, perm=[0, 1, 3, 2])
    for axis in {0: (), 90: (3,), 180: (2, 3), 270: (2,)}[source.rotation]:
        planes = g("Gather", planes, list(range(source.upright_shape[axis - 2]))[::-1], axis=axis)
    return planes


def _roi_frame(g: Graph, roi: RegionOfInterest, source: Source, planes: str) -> str:
    """Add the nodes that match `RegionOfInterest.of_images`."""
    whole = source.upright_shape
    frame = (ROWS, COLUMNS)
    detail = source.detail_shape
    rows = (roi.top, roi.bottom, 0, 1)
    planes = _upright(g, source, planes)
    if lens := roi.lens:
        if whole != detail or source.crop != WHOLE:
            planes = _resized(g, planes, whole, detail if source.has_detail else frame, source.crop)
        planes = planes if detail == lens.shape else _resized(g, planes, detail, lens.shape, WHOLE)
        pixels = g("Reshape", planes, [-1, 3, lens.shape[0] * lens.shape[1]])
        # Gathering whole pixels is three times as quick as gathering each colour on its own.
        pixels = g("Gather", g("Transpose", pixels, perm=[0, 2, 1]), lens.sources.ravel().tolist(), axis=1)
        planes = g("Transpose", pixels, perm=[0, 2, 1])
        finer = (FINER * ROWS, FINER * COLUMNS)
        planes = g("Reshape", planes, [-1, 3, *finer])
        return _filtered(g, roi, planes, finer, lambda each: _resized(g, each, finer, frame, rows))
    if not source.has_detail:
        planes = planes if source == Source() else _resized(g, planes, whole, frame, source.crop)
        return planes if roi.plain else _filtered(g, roi, planes, frame, lambda p: _stretched(g, p, roi.stretching.T))
    if roi.plain:
        return _resized(g, planes, whole, frame, source.crop)
    if not roi.lines:  # two resizings in a row are one product
        both = map(np.matmul, _weights(whole, detail, source.crop), _weights(detail, frame, rows))
        return _resampled(g, planes, *both)
    planes = _resized(g, planes, whole, detail, source.crop)
    return _filtered(g, roi, planes, detail, lambda pixels: _resized(g, pixels, detail, frame, rows))


def _results(pilot: Pilot, readings: Readings) -> dict[str, Array]:
    results = {"steering": readings.steering}
    if pilot.reconstructs:
        results["confidence"] = readings.confidence
    if pilot.pace:
        results[pilot.pace.kind] = pilot.cautious(readings.pace, readings.confidence)
    return results


def left_out(pilot: Pilot) -> list[str]:
    """List what the ONNX file does not do, as sentences for whoever runs it."""
    notes = [
        "The ONNX model judges each picture alone. It leaves out the arbiter's smoothing and timing, and the checks "
        "for reversed wiring and for a blank or frozen camera."
    ]
    if pilot.reconstructs:
        notes.append(
            f"The model never hands back by itself: stop the car when confidence stays under {MIN_CONFIDENCE}."
        )
    else:
        notes.append("The model has no confidence, so it cannot tell when it is lost.")
    if pilot.pace:
        notes.append(f"The {pilot.pace.kind} has no cap and is never 0: set your own limit, and stop the car yourself.")
    else:
        notes.append("The model gives no throttle.")
    for options in pilot.imports[-1:]:
        zero, one = options.as_logged(0), options.as_logged(1)
        if (zero, one) != (0, 1):
            notes.append(
                f"The steering is from -1 to 1. In the log's units that is {zero:g} {one - zero:+g} × steering."
            )
    return notes


def to_onnx(pilot: Pilot, full_size: bool) -> onnx.ModelProto:
    """Build the ONNX model. Its input is a 30×32 `frame`, or with `full_size` the camera's own `image`."""
    name, taken = ("image", pilot.source) if full_size else ("frame", Source())
    g = Graph()
    planes = g("Transpose", g("Cast", name, to=onnx.TensorProto.FLOAT), perm=[0, 3, 1, 2])
    roi_frame = g("Reshape", _roi_frame(g, pilot.roi, taken, planes), [-1, 3, PIXELS])
    log_images = pilot.retina.log_images(Traced.of(g, roi_frame, np.zeros((2, 3, PIXELS), np.float32)))
    frame = helper.make_tensor_value_info(name, onnx.TensorProto.UINT8, ["n", taken.rows, taken.columns, 3])
    try:
        graph = g.finish(frame, _results(pilot, pilot.read_log_images(log_images)))
    except NotImplementedError as error:
        raise InputError(f"{error} into ONNX; alvinn/deploy/tracing.py lists the operations that can") from error
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=7, producer_name="alvinn"
    )
    source = pilot.source
    about = {"source_size": f"{source.columns}x{source.rows}", "crop": ",".join(map(str, source.crop))}
    about["rotation"] = str(source.rotation)
    helper.set_model_props(model, about | {"leaves_out": " ".join(left_out(pilot))})
    return model


def export_onnx(pilot: Pilot, output: Output, full_size: bool = False) -> float:
    """Write the ONNX file, if onnxruntime's answers agree with the pilot's on some kept frames and on noise.

    Return the largest difference between those answers.
    """
    model = to_onnx(pilot, full_size).SerializeToString()
    source = pilot.source if full_size else Source()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    noise = np.random.default_rng(0).integers(0, 256, (4, *FRAME_SHAPE), np.uint8)
    differences = []
    for frame in (*evenly_spaced(pilot.history.frames, _CHECKED_FRAMES), *noise):
        upright = np.asarray(Image.fromarray(frame).resize(source.upright_shape[::-1]))
        image = np.rot90(upright, source.rotation // 90)[None].copy()
        ours = _results(pilot, pilot.read_roi_frames(pilot.roi.of_images(source, image)))
        theirs = session.run(None, {session.get_inputs()[0].name: image})
        scales = {"confidence": _CONFIDENCE_SENSITIVITY} | ({pilot.pace.kind: pilot.pace.fastest} if pilot.pace else {})
        differences += [abs(a - ours[name]).max() / scales.get(name, 1) for name, a in zip(ours, theirs, strict=True)]
    if not (difference := float(np.max(differences))) <= (IMAGE_TOLERANCE if full_size else TOLERANCE):
        raise InputError(
            f"onnxruntime's answers differ from the model's by {difference:.2g}, so {output} was not written"
        )
    output.write(model)
    return difference
