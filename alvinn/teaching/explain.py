"""Builds the page that `alvinn explain` writes. Each function that returns a list of `Html` makes one section."""

from dataclasses import replace

import numpy as np

from alvinn.calibration import calibrate
from alvinn.data.files import PathLike
from alvinn.data.recording import Recording
from alvinn.driving.pilot import Pilot, as_pilot
from alvinn.model.confidence import MIN_CONFIDENCE
from alvinn.model.filters import SMALL_SHAPE
from alvinn.model.hills import PACE_UNITS
from alvinn.model.retina import first_channel, side_by_side
from alvinn.model.roi import RegionOfInterest
from alvinn.reports.figures import BLUE, ORANGE, as_png, new_figure
from alvinn.reports.html import Html, Page, captioned, page, pixels, png, row, tag
from alvinn.reports.unrolled import draw_road
from alvinn.teaching.walkthrough import Walkthrough
from alvinn.training.labels.recordings import labels_for
from alvinn.training.labels.usual_line import find_line
from alvinn.training.metrics import worst_apart
from sim.arrays import Array
from sim.camera import COLUMNS, ROWS
from sim.errors import InputError

SHOWN = 7  # frames in each row of examples


def _scaled(values: Array) -> Array:
    """Scale values so that 99% of them lie between −1 and 1."""
    return values / (np.quantile(np.abs(values), 0.99) + 1e-12)


def _hidden_units(pilot: Pilot) -> list[Html]:
    first, second = (theta[:, 1:] for theta in pilot.network.weights[:2])
    deep = len(pilot.network.sizes) > 3
    outgoing = second if deep else second[pilot.heads.steering]
    width = 96 * len(pilot.retina.channels)
    diagrams = []
    for unit, weights in enumerate(first):
        strip = np.repeat(
            outgoing[None, :, unit] / (np.abs(outgoing).max() + 1e-12), max(len(outgoing) // 8, 1), axis=0
        )
        above = (
            pixels(strip, f"weights out of unit {unit}", width)
            if len(outgoing) > 1
            else tag("div", f"{outgoing[0, unit]:+.2f}")
        )
        below = pixels(side_by_side(_scaled(weights)), f"weights into unit {unit}", width)
        diagrams.append(captioned(f"unit {unit}", tag("div", above, style="margin-bottom: 3px"), below))
    fed = "the next hidden layer" if deep else "the steering units, from full left to full right"
    return [
        tag("h2", "What each hidden unit looks for"),
        tag(
            "p",
            "As in Pomerleau's diagrams: each square is a unit's weights from one channel of the retina, and the "
            f"strip above is its weights to {fed}. White is positive and black negative. A unit is excited by a road "
            "that is bright where its weights are white, and votes for the steering where its strip is white.",
        ),
        row(diagrams),
    ]


def _curves(pilot: Pilot) -> list[Html]:
    curve, heading = pilot.history.curve, tag("h2", "Learning curves")
    if not len(curve):
        return [heading, tag("p", "This network kept no curves.")]
    figure, (cost, error) = new_figure(1, 2, (9.6, 3.2))
    seen = curve[:, 0] / 1000
    cost.plot(seen, curve[:, 1])
    cost.set(xlabel="thousands of examples", ylabel="cost J")
    error.plot(seen, curve[:, 2], color=BLUE, label="frames trained on")
    if np.isfinite(curve[:, 3]).any():  # live learning holds nothing out
        error.plot(seen, curve[:, 3], color=ORANGE, label="held-out frames")
    error.set(xlabel="thousands of examples", ylabel="steering RMSE", ylim=(0, None))
    error.legend(frameon=False)
    said = (
        "The cost never reaches zero, because the targets lie between 0 and 1. The steering error does not reach zero "
        "either, and can even rise: shifted views teach the network to correct drift that a wobbly teacher ignored."
    )
    return [heading, tag("p", said), png(as_png(figure), "cost and steering error during training")]


def _pace(pilot: Pilot, frames: Array, answers: Array, labels: Array | None) -> list[Html]:
    if not (code := pilot.pace):
        return []
    rows = np.argsort(answers)[np.linspace(0, len(answers) - 1, SHOWN).astype(int)]
    hills = pilot.network.predict(pilot.retina(frames[rows]))[:, pilot.heads.pace]
    figures = [
        captioned(
            code.describe(answers[index]) + ("" if labels is None else f" for {code.describe(labels[index])}"),
            pixels(frames[index], "frame"),
            pixels(np.where(np.linspace(1, 0, 10)[:, None] <= hill, -0.6, 0.9), f"the {code.kind} units"),
        )
        for index, hill in zip(rows, hills, strict=True)
    ]
    said = (
        f"The same hidden units feed a second hill, from {code.describe(code.slowest)} on the left to "
        f"{code.describe(code.fastest)} on the right. These frames run from the network's slowest answer to its "
        "fastest."
    )
    return [tag("h2", f"How the network chooses its {code.kind}"), tag("p", said), row(figures)]


def saliency(pilot: Pilot, retinas: Array) -> Array:
    """∂steering/∂pixel, by backpropagating all the way to the input. Steering here is the outputs' centre of mass."""
    network = pilot.network
    units = pilot.code.units
    layers, _ = network.forward(retinas)
    hills = layers[-1][:, pilot.heads.steering]
    output_slopes = np.zeros_like(layers[-1])  # ∂steering/∂output
    if units == 1:
        output_slopes[:, 0] = 1
    else:
        places = np.linspace(*pilot.code.span, units)
        mass = hills.sum(axis=1, keepdims=True) + 1e-12
        output_slopes[:, pilot.heads.steering] = (places - hills @ places[:, None] / mass) / mass
    errors = network.backward(layers, output_slopes * network.activations[-1].slope(layers[-1]))
    return errors[0] @ network.weights[0][:, 1:]


def _saliency(pilot: Pilot, frames: Array) -> list[Html]:
    figures = []
    for frame, slopes in zip(frames, saliency(pilot, pilot.retina(frames)), strict=True):
        signed = side_by_side(_scaled(slopes).clip(-1, 1))[..., None]
        colours = 255 - np.abs(signed) * (255 - np.where(signed > 0, (213, 94, 0), (0, 114, 178)))
        figures.append(
            tag("figure", pixels(frame, "frame"), pixels(colours.astype(np.uint8), "saliency", 3 * signed.shape[1]))
        )
    said = (
        "The same backward pass can be carried on to each channel of the retina. If an orange pixel gets brighter, the "
        "network steers further right. If a blue pixel gets brighter, the network steers further left."
    )
    return [tag("h2", "Saliency"), tag("p", said), row(figures)]


def _reconstructions(pilot: Pilot, frames: Array) -> list[Html]:
    heading = tag("h2", "Reconstructions")
    if not pilot.reconstructs:
        return [heading, tag("p", "This network has no reconstruction head, so it has no confidence.")]
    frames = np.concatenate([frames[: SHOWN - 1], frames[:1, ::-1]])
    retinas = pilot.retina(frames)
    correlation = pilot.read(frames).correlation
    reconstruction = pilot.network.predict(retinas)[:, pilot.heads.picture] * 2 - 1
    figures = [
        captioned(
            f"r {r:.2f}, conf. {pilot.steer(frame).confidence:.2f}",
            pixels(first_channel(retina).reshape(ROWS, COLUMNS), "retina"),
            pixels(made.reshape(SMALL_SHAPE), "reconstruction"),
        )
        for frame, retina, made, r in zip(frames, retinas, reconstruction, correlation, strict=True)
    ]
    said = (
        "Each pair shows the retina's first channel, and below it the network's reconstruction from its hidden units. "
        "Their correlation r is one input to the confidence. The last frame is upside down, to show a picture that "
        "the network does not know."
    )
    return [heading, tag("p", said), row(figures)]


def _hand_backs(pilot: Pilot, frames: Array) -> list[Html]:
    if not pilot.reconstructs:
        return []
    spoiled = np.concatenate([frames[:1, ::-1], np.roll(frames[:1], COLUMNS // 2, axis=2)])
    frames = np.concatenate([frames[np.argsort(pilot.read(frames).confidence)[: SHOWN - len(spoiled)]], spoiled])
    readings = pilot.read(frames)
    figures = []
    for frame, correlation, confidence in zip(frames, readings.correlation, readings.confidence, strict=True):
        said = "hands back" if confidence < MIN_CONFIDENCE else "drives"
        figures.append(captioned(f"r {correlation:.2f}, conf. {confidence:.2f}, {said}", pixels(frame, "frame")))
    said = (
        "Confidence is the chance that the network can drive this road. Confidence falls when the reconstruction is "
        "worse than usual, when the hill is low, and when the picture is unlike any in the lesson. These are the "
        "network's least confident frames, followed by two that were spoiled on purpose. Judging a single frame, the "
        f"network hands back if its confidence is under {MIN_CONFIDENCE}."
    )
    return [tag("h2", "Why the network hands back"), tag("p", said), row(figures)]


def _usual_line(road: Array, wander: Array) -> list[Html]:
    if not len(road):
        return []
    figure, (weaving, straightened) = new_figure(2, 1, (9.6, 3.4))
    draw_road(weaving, straightened, road, wander)
    said = (
        "Each column shows the ground across the road at one place that the car passed. The road seems to weave "
        "because the teacher wandered. Sliding each column to match the rest straightens the road, and shows the "
        "teacher's usual line. By default the labels steer for that line."
    )
    return [tag("h2", "The line that the network was taught"), tag("p", said), png(as_png(figure), "the unrolled road")]


def explain(pilot: Pilot | PathLike, recording: Recording | None = None) -> Page:
    """Make a page that shows how a network works, on the frames that its model keeps or on those of `recording`."""
    pilot = as_pilot(pilot)
    if not isinstance(recording, Recording | None):
        raise InputError("explain takes a pilot and at most one recording; Recording.open opens a file")
    frames, labels, paces = pilot.history.frames, pilot.history.labels, pilot.history.paces
    strip = (pilot.history.road, pilot.history.wander)
    origin = "Of the frames kept in the model"
    if recording is not None:
        geometry = pilot.geometry_in(calibrate(recording))
        roi_frames = pilot.roi.of_recording(recording)
        line = find_line([recording], [roi_frames], geometry)
        strip = (line.road, line.wander) if line else strip
        taught, labeller = labels_for(pilot, recording, geometry, line.offset if line else None)
        if not (rows := np.isfinite(taught["lookahead"])).any():
            raise InputError(
                "the recording has no frame with a label: a label needs a second or two of unbroken driving"
            )
        frames = roi_frames[rows]
        labels = labeller.steering(taught["lookahead"][rows])
        paces = taught["pace"][rows]
        origin = "Of the recording's frames"
    pilot = replace(pilot, roi=RegionOfInterest())  # these are ROI frames already, so they must not be cropped again
    if not len(frames):
        raise InputError("this model keeps no frames; give a recording with --on")
    readings = pilot.read(frames)
    answers = readings.steering
    has_pace_labels = bool(len(paces) and np.isfinite(paces).all())
    # The typical frames come from the half with the smaller errors, and run from left to right. The walkthrough follows
    # the one with the sharpest steering.
    order = np.argsort(-np.abs(answers - labels))
    better = order[len(order) // 2 :]
    better = better[np.argsort(labels[better])]
    typical = better[np.linspace(0, len(better) - 1, min(SHOWN, len(better))).astype(int)]
    followed = typical[np.abs(labels[typical]).argmax()]
    walk = Walkthrough(
        pilot, frames[followed], float(labels[followed]), float((paces if has_pace_labels else readings.pace)[followed])
    )
    worst = (
        captioned(f"{answers[i]:+.2f} for {labels[i]:+.2f}", pixels(frames[i], "frame"))
        for i in worst_apart(answers - labels, SHOWN)
    )
    head = f", {PACE_UNITS} for the {pilot.pace.kind}" if pilot.pace else ""
    head += " and a 15×16 reconstruction of the retina" if pilot.reconstructs else ""
    return page(
        f"Inside the network “{pilot.name}”",
        tag(
            "p",
            f"The network's layers are {'-'.join(map(str, pilot.network.sizes))}, with "
            f"{len(pilot.network.vector):,} weights. The input is a 30×32 retina. The outputs are "
            f"{pilot.code.units} steering unit(s){head}. Steering runs from −1, full left, to +1, full right.",
        ),
        *_hidden_units(pilot),
        *_usual_line(*strip),
        *_curves(pilot),
        *walk.forward(),
        *walk.backward(),
        *_pace(pilot, frames, readings.pace, paces if has_pace_labels else None),
        *_saliency(pilot, frames[typical]),
        *_reconstructions(pilot, frames[typical]),
        *_hand_backs(pilot, frames),
        tag("h2", "The worst frames"),
        tag(
            "p",
            f"{origin}, these are the ones where the network's steering is furthest from the label. Often it is the "
            "teacher who was wrong.",
        ),
        row(worst),
    )
