"""A pilot as an ONNX graph: frames in, steering, confidence and any pace out, with the retina and decoding inside.

Pillow's resizing is written out here. From the retina on, the pilot's own code is traced.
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
from alvinn.model.confidence import FIT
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
_STEEPER = 10  # near one half, a confidence moves about this many times as far as the steering for one rounded pixel
_TRIED = 16


def _rounded(g: Graph, pixels: str, matrix: Array) -> str:
    return g("Floor", g("Add", g("MatMul", pixels, matrix), 0.5))


def _stretched(g: Graph, pixels: str, matrix: Array) -> str:
    """`matrix` goes from the old rows to the new."""
    return g("Transpose", _rounded(g, g("Transpose", pixels, perm=[0, 1, 3, 2]), matrix), perm=[0, 1, 3, 2])


def _resized(g: Graph, pixels: str, old: tuple[int, int], new: tuple[int, int], crop: Crop) -> str:
    """As Pillow does it: across and then down, rounding each time. Its own filter gives the weights."""

    def weights(old: int, new: int, start: float, stop: float) -> Array:
        identity = Image.fromarray(np.eye(old, dtype=np.float32))
        return np.asarray(identity.resize((new, old), Image.Resampling.BILINEAR, (start * old, 0, stop * old, old)))

    return _stretched(g, _rounded(g, pixels, weights(old[1], new[1], *crop[2:])), weights(old[0], new[0], *crop[:2]))


def _by_rows(g: Graph, function: Callable[..., Any], shape: tuple[int, int], *planes: str) -> str:
    """Trace a filter of rows over planes that have this many rows and columns."""
    example = np.zeros((2, shape[1]), np.float32)
    filtered = function(*(Traced.of(g, g("Reshape", each, [-1, shape[1]]), example) for each in planes))
    return g("Reshape", filtered, [-1, 3, *shape])


def _filtered(
    g: Graph, roi: RegionOfInterest, planes: str, shape: tuple[int, int], shrunk: Callable[[str], str]
) -> str:
    if not roi.lines:
        return shrunk(planes)
    lines = shrunk(_by_rows(g, thin_lines, shape, planes))
    return _by_rows(g, lines_on_ground, (ROWS, COLUMNS), lines, shrunk(planes))


def _upright(g: Graph, source: Source, planes: str) -> str:
    """As `Source.upright` does it."""
    if source.rotation % 180:
        planes = g("Transpose", planes, perm=[0, 1, 3, 2])
    for axis in {0: (), 90: (3,), 180: (2, 3), 270: (2,)}[source.rotation]:
        planes = g("Gather", planes, list(range(source.upright_shape[axis - 2]))[::-1], axis=axis)
    return planes


def _roi_frame(g: Graph, roi: RegionOfInterest, source: Source, planes: str) -> str:
    """As `Gaze.of_images` makes it."""
    whole, frame, detail = source.upright_shape, (ROWS, COLUMNS), source.detail_shape
    planes = _upright(g, source, planes)
    if lens := roi.lens:
        if whole != detail or source.crop != WHOLE:
            planes = _resized(g, planes, whole, detail if source.has_detail else frame, source.crop)
        planes = planes if detail == lens.shape else _resized(g, planes, detail, lens.shape, WHOLE)
        pixels = g("Reshape", planes, [-1, 3, lens.shape[0] * lens.shape[1]])
        planes, finer = g("Gather", pixels, lens.sources.ravel().tolist(), axis=2), (FINER * ROWS, FINER * COLUMNS)
        planes = g("Reshape", planes, [-1, 3, *finer])
        return _filtered(
            g, roi, planes, finer, lambda each: _resized(g, each, finer, frame, (roi.top, roi.bottom, 0, 1))
        )
    if not source.has_detail:
        planes = planes if source == Source() else _resized(g, planes, whole, frame, source.crop)
        return planes if roi.plain else _filtered(g, roi, planes, frame, lambda p: _stretched(g, p, roi.stretching.T))
    if roi.plain:
        return _resized(g, planes, whole, frame, source.crop)
    planes, rows = _resized(g, planes, whole, detail, source.crop), (roi.top, roi.bottom, 0, 1)
    return _filtered(g, roi, planes, detail, lambda pixels: _resized(g, pixels, detail, frame, rows))


def _results(pilot: Pilot, readings: Readings) -> dict[str, Array]:
    results = {"steering": readings.steering}
    if pilot.reconstructs:
        results["confidence"] = readings.confidence
    if pilot.pace:
        results[pilot.pace.kind] = pilot.cautious(readings.pace, readings.confidence)
    return results


def left_out(pilot: Pilot) -> list[str]:
    """What whoever runs the file must do without, or do themselves."""
    said = [
        "It judges each picture alone. It leaves out the arbiter's smoothing and timing, and its checks of the wiring "
        "and for a blank or frozen camera.",
        f"It does not hand back by itself: stop the car when its confidence stays under {FIT}."
        if pilot.reconstructs
        else "It has no confidence, so it cannot tell when it is lost.",
        f"Its {pilot.pace.kind} has no cap and is never 0: set your own limit, and stop the car yourself."
        if pilot.pace
        else "It gives no throttle.",
    ]
    for way in pilot.imports[-1:]:
        if (way.as_logged(0), way.as_logged(1)) != (0, 1):
            factor = way.as_logged(1) - way.as_logged(0)
            said.append(
                f"Its steering is from -1 to 1. In the log's units that is {way.as_logged(0):g} {factor:+g} × it."
            )
    return said


def to_onnx(pilot: Pilot, full_size: bool) -> onnx.ModelProto:
    """Its input is `frame`, 30×32; or at `full_size`, the camera's own `image`."""
    name, taken = ("image", pilot.source) if full_size else ("frame", Source())
    g = Graph()
    planes = g("Transpose", g("Cast", name, to=onnx.TensorProto.FLOAT), perm=[0, 3, 1, 2])
    roi_frame = g("Reshape", _roi_frame(g, pilot.roi, taken, planes), [-1, 3, PIXELS])
    log_images = pilot.retina.log_images(Traced.of(g, roi_frame, np.zeros((2, 3, PIXELS), np.float32)))
    frame = helper.make_tensor_value_info(name, onnx.TensorProto.UINT8, ["n", taken.rows, taken.columns, 3])
    try:
        graph = g.finish(frame, _results(pilot, pilot.read_log_images(log_images)))
    except NotImplementedError as error:
        raise InputError(f"{error} into ONNX; alvinn/deploy/tracing.py lists what can") from error
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=7, producer_name="alvinn"
    )
    source = pilot.source
    about = {"source_size": f"{source.columns}x{source.rows}", "crop": ",".join(map(str, source.crop))}
    about["rotation"] = str(source.rotation)
    helper.set_model_props(model, about | {"leaves_out": " ".join(left_out(pilot))})
    return model


def export_onnx(pilot: Pilot, output: Output, full_size: bool = False) -> float:
    """Returns the largest difference between onnxruntime's answers and the pilot's, on its sample frames."""
    model, source = to_onnx(pilot, full_size).SerializeToString(), pilot.source if full_size else Source()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    noise, differences = np.random.default_rng(0).integers(0, 256, (4, *FRAME_SHAPE), np.uint8), []
    for frame in (*evenly_spaced(pilot.history.frames, _TRIED), *noise):
        upright = np.asarray(Image.fromarray(frame).resize(source.upright_shape[::-1]))
        image = np.rot90(upright, source.rotation // 90)[None].copy()
        ours = _results(pilot, pilot.read_roi_frames(pilot.roi.of_images(source, image)))
        theirs = session.run(None, {session.get_inputs()[0].name: image})
        scales = {"confidence": _STEEPER} | ({pilot.pace.kind: pilot.pace.fastest} if pilot.pace else {})
        differences += [abs(a - ours[name]).max() / scales.get(name, 1) for name, a in zip(ours, theirs, strict=True)]
    if not (difference := float(np.max(differences))) <= (IMAGE_TOLERANCE if full_size else TOLERANCE):
        raise InputError(
            f"onnxruntime's answers differ from the model's by {difference:.2g}, so {output} was not written"
        )
    output.write(model)
    return difference
