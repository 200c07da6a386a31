"""A pilot as an ONNX graph: frames in, steering, confidence and any pace out, with the retina and decoding inside.

It mirrors `Pilot.read` step by step, and is checked against it before the file is kept.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from alvinn.data.files import Output
from alvinn.data.source import Crop, Source
from alvinn.net import Network
from alvinn.pilot import confidence
from alvinn.pilot.checks import AGREED, FADING, NEAR_LOCK, SecondLook
from alvinn.pilot.code import BOLD, FIRMNESS, FLANKS, HALTING, HILL_FOOT, PACE_FOOT, PACE_UNITS, PaceCode, SteeringCode
from alvinn.pilot.gaze import LINE_DARK, LINE_GAIN, LINE_GROUND, Gaze, line_reach
from alvinn.pilot.pilot import Pilot
from alvinn.pilot.retina import COLUMNS, GAIN, LINE_REACHES, PIXELS, ROWS, SMALL_PIXELS, Retina, centring
from sim.arrays import Array, spread
from sim.camera import FRAME_SHAPE
from sim.errors import InputError

try:
    import onnx
    import onnxruntime
    from onnx import helper, numpy_helper
except ImportError as error:
    raise InputError(
        f"ONNX export needs two more packages: {sys.executable} -m pip install onnx onnxruntime"
    ) from error

OPSET = 13
TOLERANCE = 1e-3
IMAGE_TOLERANCE = 0.02  # Pillow rounds a few pixels the other way
_TRIED = 16
_HIGH = 8.0  # more than any grey's logarithm


class _Graph:
    """Calling it adds a node. A string names an earlier value; anything else becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, list(map(self._named, inputs)), [name], **attributes))
        return name

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.int64 if isinstance(value, list) else np.float32)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def total(self, values: str) -> str:
        return self("ReduceSum", values, [-1])

    def dot(self, a: str, b: Any) -> str:
        return self.total(self("Mul", a, b))

    def centred(self, values: str) -> str:
        return self("Sub", values, self("ReduceMean", values, axes=[-1]))

    def interpolated(self, values: str, known: Array, answers: Array) -> str:
        """As a sum of ramps."""
        ramps = self("Clip", self("Div", self("Sub", values, known[:-1]), np.maximum(np.diff(known), 1e-6)), 0.0, 1.0)
        return self("Add", self.dot(ramps, np.diff(answers)), answers[0])

    def shrunk(self, images: str) -> str:
        return self("AveragePool", images, kernel_shape=[2, 2], strides=[2, 2])


def _rounded(g: _Graph, pixels: str, matrix: Array) -> str:
    return g("Floor", g("Add", g("MatMul", pixels, matrix), 0.5))


def _stretched(g: _Graph, pixels: str, matrix: Array) -> str:
    """`matrix` goes from the old rows to the new."""
    return g("Transpose", _rounded(g, g("Transpose", pixels, perm=[0, 1, 3, 2]), matrix), perm=[0, 1, 3, 2])


def _resized(g: _Graph, pixels: str, old: tuple[int, int], new: tuple[int, int], crop: Crop) -> str:
    """As Pillow does it: across and then down, rounding each time. Its own filter gives the weights."""

    def weights(old: int, new: int, start: float, stop: float) -> Array:
        identity = Image.fromarray(np.eye(old, dtype=np.float32))
        return np.asarray(identity.resize((new, old), Image.Resampling.BILINEAR, (start * old, 0, stop * old, old)))

    return _stretched(g, _rounded(g, pixels, weights(old[1], new[1], *crop[2:])), weights(old[0], new[0], *crop[:2]))


def _gazed(g: _Graph, gaze: Gaze, planes: str, columns: int, shrunk: Callable[[str], str]) -> str:
    if not gaze.lines:
        return shrunk(planes)
    reach = line_reach(columns)
    window: dict[str, Any] = {"kernel_shape": [1, 2 * reach + 1], "pads": [0, reach, 0, reach]}
    opened = g("MaxPool", g("Neg", g("MaxPool", g("Neg", planes), **window)), **window)
    above = g("Div", g("Mul", g("Sub", planes, opened), 100.0), g("Add", opened, LINE_DARK))
    lines = g("Floor", g("Min", g("Add", above, 1e-3), 255.0))  # a whole quotient must not be rounded down
    ground = g("Floor", g("MatMul", shrunk(planes), np.full((COLUMNS, COLUMNS), 0.5 / COLUMNS)))
    return g("Min", g("Add", g("Add", g("Mul", shrunk(lines), LINE_GAIN), ground), LINE_GROUND), 255.0)


def _sight(g: _Graph, gaze: Gaze, source: Source, planes: str) -> str:
    """As `Gaze.of_images` makes it."""
    whole, frame, detail = (source.rows, source.columns), (ROWS, COLUMNS), source.detail_shape
    if not source.has_detail:
        return planes if gaze.plain else _gazed(g, gaze, planes, COLUMNS, lambda p: _stretched(g, p, gaze.stretching.T))
    if gaze.plain:
        return _resized(g, planes, whole, frame, source.crop)
    planes, rows = _resized(g, planes, whole, detail, source.crop), (gaze.top, gaze.bottom, 0, 1)
    return _gazed(g, gaze, planes, detail[1], lambda pixels: _resized(g, pixels, detail, frame, rows))


def _steering(g: _Graph, code: SteeringCode, hills: str) -> str:
    if code.units == 1:
        return g("Clip", hills, -1.0, 1.0)
    if code.decoding == "peak":
        window = g("Gather", code.windows, g("ArgMax", hills, axis=1, keepdims=0))
        foot = g("Mul", g("ReduceMax", hills, axes=[1]), HILL_FOOT)
        hills = g("Mul", g("Relu", g("Sub", hills, foot)), window)
    mass = g("Add", hills, 1e-12)
    centre = g("Div", g.dot(mass, np.arange(code.units)), g.total(mass))
    return g("Clip", g.interpolated(centre, *code.table), -1.0, 1.0)


def _pace(g: _Graph, code: PaceCode, hills: str, sure: str | None) -> str:
    mass = g("Add", g("Relu", g("Sub", hills, g("Mul", g("ReduceMax", hills, axes=[1]), PACE_FOOT))), 1e-6)
    before = g("MatMul", mass, np.triu(np.ones((PACE_UNITS, PACE_UNITS)), 1))
    flank = g.total(g("Clip", g("Div", g("Sub", g("Mul", g.total(mass), FLANKS[code.kind]), before), mass), 0.0, 1.0))
    above = g("Sub", g.interpolated(flank, *code.table), code.slowest)
    boldness = g.interpolated(sure, np.array([HALTING, BOLD]), np.arange(2)) if sure else 1.0
    return g("Mul", g("Add", g("Mul", above, boldness), code.slowest), float(code.sign))


def _ridges(g: _Graph, mixed: str) -> str:
    flat, bands = g("Reshape", mixed, [-1, 1, 1, PIXELS]), []
    for rows, reach in LINE_REACHES:
        band = g("Slice", flat, [rows.start * COLUMNS], [rows.stop * COLUMNS], [3])
        # Lifted above 0, so that the padding's zeros never win.
        sunk = g("Pad", g("Sub", _HIGH, band), [0, 0, 0, 2 * reach] * 2)
        eroded = g("Sub", _HIGH, g("MaxPool", sunk, kernel_shape=[1, 2 * reach + 1]))
        bands.append(g("Sub", band, g("MaxPool", eroded, kernel_shape=[1, 2 * reach + 1])))
    return g("Reshape", g("Concat", *bands, axis=3), [-1, 1, ROWS, COLUMNS])


def _retina(g: _Graph, eye: Retina, light: str) -> str:
    mixed = g("Conv", light, np.reshape(eye.mix, (1, 3, 1, 1)) * (eye.lines or 1), kernel_shape=[1, 1])
    rows = g("MatMul", _ridges(g, mixed) if eye.lines else mixed, centring(COLUMNS, eye.surround))
    power = g("Add", g("MatMul", eye.row_pool, g.dot(rows, rows)), eye.floor**2)
    return g("Tanh", g("Mul", rows, g("Div", GAIN, g("Sqrt", power))))


def _forward(g: _Graph, retina: str, layers: list[tuple[Array, Array]], like: Network) -> str:
    a = g("Reshape", retina, [-1, PIXELS])
    for (weights, bias), activation in zip(layers, like.activations, strict=True):
        a = g("Gemm", a, weights, bias)
        a = g("Sigmoid", a) if activation == "sigmoid" else a
    return a


def _second_look(g: _Graph, look: SecondLook, retinas: list[str]) -> tuple[str, str]:
    """The steering and its trust."""

    def hill(witness: int, view: int) -> str:
        layers = [(w[witness, view % w.shape[1]], bias[witness].ravel()) for w, bias in look.layers]
        return _forward(g, retinas[witness], layers, look.witnesses[0].network)

    def size(value: str) -> str:
        return g("Max", value, g("Neg", value))

    def share(hills: str) -> str:
        return g("Div", g("Sub", _steering(g, look.code, hills), look.centre), look.reach)

    own = [[hill(witness, view) for witness in range(len(retinas))] for view in range(len(look.sides))]
    hills = [g("Sqrt", g("Mul", *each)) if len(each) > 1 else each[0] for each in own]
    firm = g("Concat", *map(share, hills), axis=1)
    shares = g("Div", g("Mul", firm, 2.0), g("Add", g("Sqrt", g("Add", g("Mul", size(firm), 4 * FIRMNESS), 1.0)), 1.0))
    heights = g(
        "Add", size(g("Concat", *(g("ReduceMax", each, axes=[1]) for each in hills), axis=1)), confidence.LOWEST_HILL
    )
    room = g("Add", g("Mul", g("Sub", NEAR_LOCK, size(shares)), FADING), 100.0 * (look.sides == 0))
    counts = g("Mul", g("Mul", heights, heights), g("Clip", room, 0.0, 1.0))
    shares = g("Add", shares, look.sides * look.checks.swing)
    mean = g("Div", g.dot(shares, counts), g.total(counts))
    off, apart = g("Sub", shares, mean), g("Sub", share(own[0][0]), share(own[0][-1]))
    spreads = (g("Mul", apart, apart), g("Div", g.dot(g("Mul", off, off), counts), g.total(counts)))
    signs = g(
        "Log", g("Concat", g("ReduceMean", heights, axes=[1]), *(g("Add", s, AGREED**2) for s in spreads), axis=1)
    )
    checks = look.checks
    odds = g(
        "Add",
        g.dot(g("Sub", g("Concat", signs, size(mean), axis=1), np.array(checks.usual)), np.array(checks.weights)),
        checks.constant,
    )
    firm = g("Clip", g("Mul", mean, g("Add", g("Mul", size(mean), FIRMNESS), 1.0)), -1.0, 1.0)
    return g("Clip", g("Add", g("Mul", firm, look.reach), look.centre), *look.code.span), g("Sigmoid", odds)


def _familiarity(
    g: _Graph, calibration: confidence.Calibration, light: str, retina: str, hills: str, rebuilt: str
) -> str:
    seen = g.centred(g("Reshape", g.shrunk(retina), [-1, SMALL_PIXELS]))
    rebuilt = g.centred(rebuilt)
    spread = g("Add", g("Mul", g.dot(seen, seen), g.dot(rebuilt, rebuilt)), 1e-6)
    resemblance = g("Div", g.dot(seen, rebuilt), g("Sqrt", spread))
    hill = g("Log", g("Add", g("ReduceMax", hills, axes=[1]), confidence.LOWEST_HILL))
    small = g.shrunk(light)
    edges = g("Reshape", g("MatMul", small, confidence.EDGES), [-1, 3, SMALL_PIXELS])
    colour = g("MatMul", g("Reshape", g.dot(edges, g("Unsqueeze", rebuilt, [1])), [-1, 3]), confidence.HUE_FIRST)
    colour = g("Div", colour, g("Sqrt", g("Add", g.dot(colour, colour), 1e-12)))

    def log_odds(usual: Array, weights: Array) -> str:
        off = g("Sub", colour, usual)
        terms = g("Concat", resemblance, hill, g("Log", g("Add", g.dot(off, off), confidence.SAME_COLOUR)), axis=1)
        return g("Add", g.dot(terms, weights[:3]), weights[3])

    by_day, by_night = map(log_odds, calibration.colour, calibration.regression)
    green = g("Reshape", g("Slice", small, [1], [2], [1]), [-1, SMALL_PIXELS])
    headlit = g("Sigmoid", g("Sub", g.dot(green, confidence.BEAM.ravel()), confidence.BEAM_LEVEL))
    blend = g("Add", by_day, g("Mul", g("Sub", by_night, by_day), headlit))
    blocks = g("MatMul", g("Reshape", small, [-1, SMALL_PIXELS]), confidence.BLOCKS)
    look, odds = g("Reshape", blocks, [-1, calibration.centre.shape[1]]), g("Min", blend, confidence.MAX_LOG_ODDS)
    for row, (whitening, centre) in enumerate(zip(calibration.whitening, calibration.centre, strict=True)):
        off = g("Sub", g("MatMul", look, whitening), centre)
        lost = g("Mul", g("Log", g("Add", g.dot(off, off), 1e-9)), confidence.SLOPE[row])
        gain = g("Clip", g("Sub", confidence.AT_EDGE[row], lost), confidence.LEAST[row], confidence.MOST[row])
        odds = g("Add", odds, gain)
    return g("Sigmoid", g("Max", odds, -confidence.MAX_LOG_ODDS))


def left_out(pilot: Pilot) -> list[str]:
    """What whoever runs the file must do without, or do themselves."""
    said = [
        "It judges each picture alone. It leaves out the arbiter's smoothing and timing, and its checks for a blank or "
        "frozen camera.",
        f"It does not hand back by itself: stop the car when its confidence stays under {confidence.FIT}."
        if pilot.calibration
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
    g, eye, network = _Graph(), pilot.retina, pilot.network
    planes = g("Transpose", g("Cast", name, to=onnx.TensorProto.FLOAT), perm=[0, 3, 1, 2])
    planes = _sight(g, pilot.gaze, taken, planes)
    light = g("Log", g("Add", planes, eye.dark))
    look = pilot.second_look
    retinas = [_retina(g, each.retina, light) for each in look.witnesses]
    steering, trust = _second_look(g, look, retinas)
    outputs = [g("Reshape", steering, [-1], name="steering")]
    sure = None
    if pilot.calibration or pilot.pace:
        a = _forward(g, retinas[0], [(theta[:, 1:].T, theta[:, 0]) for theta in network.weights], network)

    def head(part: slice) -> str:
        return g("Slice", a, [part.start], [part.stop], [1])

    if pilot.calibration:
        hills, rebuilt = head(pilot.heads.steering), head(pilot.heads.picture)
        sure = g("Mul", _familiarity(g, pilot.calibration, light, retinas[0], hills, rebuilt), trust)
        outputs.append(g("Reshape", sure, [-1], name="confidence"))
    if pilot.pace:
        outputs.append(g("Reshape", _pace(g, pilot.pace, head(pilot.heads.pace), sure), [-1], name=pilot.pace.kind))

    frame = helper.make_tensor_value_info(name, onnx.TensorProto.UINT8, ["n", taken.rows, taken.columns, 3])
    results = [helper.make_tensor_value_info(each, onnx.TensorProto.FLOAT, ["n"]) for each in outputs]
    graph = helper.make_graph(g.nodes, "alvinn", [frame], results, g.constants)
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=7, producer_name="alvinn"
    )
    source = pilot.source
    about = {"source_size": f"{source.columns}x{source.rows}", "crop": ",".join(map(str, source.crop))}
    helper.set_model_props(model, about | {"leaves_out": " ".join(left_out(pilot))})
    return model


def export_onnx(pilot: Pilot, output: Output, full_size: bool = False) -> float:
    """Returns the largest difference between onnxruntime's answers and the pilot's, on its sample frames."""
    model, source = to_onnx(pilot, full_size).SerializeToString(), pilot.source if full_size else Source()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    noise, differences = np.random.default_rng(0).integers(0, 256, (4, *FRAME_SHAPE), np.uint8), []
    for frame in (*spread(pilot.history.frames, _TRIED), *noise):
        image = np.asarray(Image.fromarray(frame).resize((source.columns, source.rows)))[None]
        readings, answers = pilot.read(image), session.run(None, {session.get_inputs()[0].name: image})
        ours = [readings.steering, *[readings.confidence] * bool(pilot.calibration)]
        if pace := pilot.pace:  # compared as a share of the fastest
            ours.append(pace.cautious(readings.pace, readings.confidence) / pace.fastest)
            answers[-1] /= pace.fastest
        differences += [float(np.abs(theirs - mine).max()) for theirs, mine in zip(answers, ours, strict=True)]
    if not (difference := float(np.max(differences))) <= (IMAGE_TOLERANCE if full_size else TOLERANCE):
        raise InputError(
            f"onnxruntime's answers differ from the model's by {difference:.2g}, so {output} was not written"
        )
    output.write(model)
    return difference
