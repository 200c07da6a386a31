"""The instruments beside and below the view. They change once per camera frame."""

from collections.abc import Sequence

import numpy as np

from alvinn.cockpit.canvas import FAINT, LINE, NETWORK, PANEL, PERSON, TEXT, WARNING, Box, Canvas
from alvinn.cockpit.handover import Control
from alvinn.cockpit.session import TRACE_S, Session
from alvinn.data.source import Source
from alvinn.driving.pilot import Pilot
from alvinn.model.confidence import MIN_CONFIDENCE
from alvinn.model.filters import SMALL_SHAPE
from alvinn.model.hills import SteeringCode
from alvinn.model.retina import Retina, first_channel
from alvinn.model.roi import RegionOfInterest
from sim.arrays import Array
from sim.camera import COLUMNS, RATE_HZ, ROWS
from sim.toml_file import Colour

_LEFT, _WIDTH = 906, 364
_CONFIDENCES: Box = (_LEFT, 352, _WIDTH, 218)
_NETWORKS_SHOWN = 7
_UNITS_SHOWN = 20


def _panel(canvas: Canvas, box: Box, title: str) -> None:
    canvas.box(box, PANEL, 8)
    canvas.text(title, box[0] + 12, box[1] + 17, 13, bold=True, room=box[2] - 24)


def _pictures(canvas: Canvas, frame: Array, retina: Array, reconstruction: Array | None) -> None:
    _panel(canvas, (_LEFT, 10, _WIDTH, 166), "What the network sees")
    pictures = {"camera, 30×32": frame, "retina": retina.reshape(ROWS, COLUMNS), "reconstruction": reconstruction}
    for index, (name, picture) in enumerate(pictures.items()):
        box = (_LEFT + 12 + index * 116, 44, 108, 101)
        if picture is None:
            canvas.box(box, LINE, outline=1)
            canvas.text("none", box[0] + 54, 94, 12, FAINT, anchor="center")
        else:
            canvas.picture(picture, box)
        canvas.text(name, box[0] + 54, 159, 12, FAINT, anchor="center")


def _hill(
    canvas: Canvas,
    hill: Array,
    top: float,
    height: float,
    shares: Sequence[float | None],
    words: Sequence[str],
    colour: Colour,
) -> None:
    """Draw a hill of outputs as bars, with markers for the network's answer and the person's.

    `shares` holds the positions of those two markers, from −1 to 1. `words` labels the left end, the right end, the
    person's marker and the network's marker.
    """
    left, width = _LEFT + 12, _WIDTH - 24
    if len(hill) > 1:
        canvas.bars(hill, (left, top, width, height), colour)
    reach = width / 2 * (1 - 1 / (len(hill) if len(hill) > 1 else 30))
    for share, ink, y, flip in zip(shares, (NETWORK, PERSON), (top + 4, top + height + 1), (-1, 1), strict=True):
        if share is not None:
            x = left + width / 2 + share * reach
            canvas.polygon([(x, y), (x - 5, y + 7 * flip), (x + 5, y + 7 * flip)], ink)
    y = top + height + 16
    canvas.text(words[0], left, y, 12, FAINT)
    canvas.text(words[1], left + width, y, 12, FAINT, anchor="midright")
    canvas.text(f"▲ {words[2]}", left + 76, y, 12, PERSON)
    canvas.text(f"▼ {words[3]}", left + 176, y, 12, NETWORK)


def draw_insides(canvas: Canvas, pilot: Pilot | None, roi_frame: Array, wheel: float | None, pace: float) -> None:
    """Draw a network's inputs and outputs. With no pilot, draw the hill that a network would be taught.

    `pace` is the car's actual speed or throttle, or NaN if that is unknown.
    """
    retina = (pilot.retina if pilot else Retina())(roi_frame[None])
    code = SteeringCode()
    hill = code.encode(np.array(wheel or 0))
    paces = np.zeros(0)
    reconstruction = None
    if pilot:
        outputs = pilot.network.predict(retina)[0]
        code = pilot.code
        hill, paces, rest = (outputs[head] for head in pilot.heads)
        reconstruction = (rest.reshape(SMALL_SHAPE) * 2 - 1) * 1.4 if rest.size else None
    _pictures(canvas, roi_frame, first_channel(retina), reconstruction)
    title = f"Output units of {pilot.name}" if pilot else "Output units: the hill to be learned"
    _panel(canvas, (_LEFT, 184, _WIDTH, 160), title)
    answers = (float(code.decode(hill)) if pilot else None, wheel)
    shares = [None if each is None else float(np.interp(each, code.span, (-1, 1))) for each in answers]
    words = ("left", "right", "wheel", "network")
    colour = NETWORK if pilot else PERSON
    _hill(canvas, hill, 216, 36 if paces.size else 96, shares, words, colour)
    if pilot and (units := pilot.pace):
        wanted = units.decode(paces)
        shares = [float(units.share(wanted)), None if np.isnan(pace) else float(units.share(np.abs(pace)))]
        _hill(canvas, paces, 282, 34, shares, ("slow", "fast", units.kind, units.describe(float(wanted))), colour)


def draw_confidences(canvas: Canvas, names: Sequence[str], confidence: Array, steering: int | None) -> None:
    """Draw a bar for each of the most confident networks. `steering` is the index of the one that steers, if any."""
    _panel(canvas, _CONFIDENCES, "Confidence of each network")
    left, width = _LEFT + 150, 160
    for row, index in enumerate(np.sort(np.argsort(-confidence)[:_NETWORKS_SHOWN]).tolist()):
        y = 396 + row * 22
        steers = index == steering
        canvas.text("▶" if steers else "", _LEFT + 12, y, 12, NETWORK)
        canvas.text(names[index], _LEFT + 28, y, 13, TEXT if steers else FAINT, bold=steers, room=116)
        if np.isnan(confidence[index]):
            canvas.text("has no confidence", left, y, 12, FAINT)
            continue
        canvas.box((left, y - 6, width, 12), LINE, 3)
        canvas.box((left, y - 6, width * confidence[index], 12), NETWORK if steers else FAINT, 3)
        canvas.line([(left + width * MIN_CONFIDENCE, y - 9), (left + width * MIN_CONFIDENCE, y + 8)], TEXT)
        canvas.text(f"{confidence[index]:.2f}", _LEFT + _WIDTH - 12, y, 12, anchor="midright")
    canvas.text("▶ is steering.  Left of the line is unfit to drive.", _LEFT + 12, 555, 12, FAINT)


def _confidences(canvas: Canvas, session: Session) -> None:
    arbiter, decision = session.arbiter, session.decision
    if arbiter and arbiter.confidences is not None and decision:
        steering = int(decision.network[0]) if session.control in (Control.NETWORK, Control.NUDGED) else None
        draw_confidences(canvas, arbiter.names, arbiter.confidences[0], steering)
    else:
        _panel(canvas, _CONFIDENCES, "Confidence of each network")
        message = "No network yet." if session.garage else "No networks: this drive is only recorded."
        canvas.text(message, _LEFT + 12, 400, 13, FAINT)


def _wheel(canvas: Canvas, session: Session) -> None:
    _panel(canvas, (_LEFT, 578, _WIDTH, 106), f"Wheel, and its last {TRACE_S} s")
    x, y = _LEFT + 46, 642
    colour = PERSON if session.by_person else NETWORK
    canvas.circle(x, y, 31, colour, 5)
    for spoke in np.exp(1j * (session.steering * 2.1 + np.array([0, np.pi / 2, np.pi]))) * 28:
        canvas.line([(x, y), (x + spoke.real, y + spoke.imag)], colour, 5)
    canvas.circle(x, y, 8, colour)
    left, width = _LEFT + 108, _WIDTH - 120
    canvas.line([(left, y), (left + width, y)], LINE)
    canvas.text("R", left - 14, y - 24, 11, FAINT)
    canvas.text("L", left - 14, y + 24, 11, FAINT)
    steering, by_person = np.reshape(session.trace, (-1, 2)).T
    # A car with pedals uses little of its lock at speed, so its trace is magnified.
    scale = np.abs(steering).max(initial=0.2) if session.world.car.pedals else 1
    points = np.column_stack([left + np.arange(len(steering)) * width / (TRACE_S * RATE_HZ), y - 33 * steering / scale])
    for run in np.split(np.arange(len(points)), np.flatnonzero(np.diff(by_person)) + 1):
        if len(run):
            canvas.line(points[run], PERSON if by_person[run[0]] else NETWORK, 2)


def _hidden_units(canvas: Canvas, pilot: Pilot | None) -> None:
    weights = first_channel(pilot.network.weights[0][:_UNITS_SHOWN, 1:]) if pilot else np.zeros((0, 0))
    count = f": {len(weights)} of {pilot.network.sizes[1]}" if pilot else ""
    _panel(canvas, (10, 556, 566, 128), f"Hidden units' weights{count}")
    if not pilot:
        canvas.text("The weights start as noise and grow into road shapes as you drive.", 22, 626, 13, FAINT)
    for index, unit in enumerate(weights):
        box = (22 + index % 10 * 54.6, 586 + index // 10 * 47, 50, 44)
        canvas.picture(unit.reshape(ROWS, COLUMNS) / max(2.5 * float(unit.std()), 0.06), box)


def _lesson(canvas: Canvas, session: Session) -> None:
    learner = session.draft.learner if session.draft else None
    changed = learner and session.garage and learner.settings != session.garage.settings
    note = ", knobs changed (L)" if changed else ""
    _panel(canvas, (584, 556, 312, 128), f"Lesson: {learner.road}{note}" if learner else "Lesson")
    if not learner:
        canvas.text("Nothing is being taught.", 596, 604, 13, FAINT)
        canvas.text("A network learns whenever you steer.", 596, 626, 13, FAINT)
        return
    assert session.draft and session.trial
    ready, draft = session.ready, session.draft
    state = "READY to drive" if ready else "being tested…" if session.trial.promising else "not ready yet"
    canvas.text(state, 596, 596, 15, NETWORK if ready else TEXT, bold=True)
    canvas.box((596, 609, 288, 10), LINE, 3)
    canvas.box((596, 609, 288 * session.trial.progress, 10), NETWORK if ready else FAINT, 3)
    canvas.text(f"Test drive: {session.trial.verdict}", 596, 633, 12, FAINT, room=290)
    saved = ", not saved" if draft.unsaved else ", saved" if draft.saved_at else ""
    canvas.text(f"{learner.seconds:.0f} s of driving learned{saved}", 596, 651, 12, FAINT)
    if learner.labelling.skipping:
        canvas.text(f"Not learning: {learner.labelling.skipping}", 596, 669, 12, WARNING, room=290)


def draw_histogram(canvas: Canvas, counts: Array, box: Box, title: str) -> None:
    left, top, width, height = box
    _panel(canvas, box, title)
    canvas.bars(counts / max(counts.max(), 1), (left + 12, top + 34, width - 24, height - 60), PERSON)
    for word, x, anchor in (
        ("left", 12, "midleft"),
        ("straight", width / 2, "center"),
        ("right", width - 12, "midright"),
    ):
        canvas.text(word, left + x, top + height - 14, 12, FAINT, anchor=anchor)


def draw_panels(canvas: Canvas, session: Session) -> None:
    pilot = session.on_show
    roi = pilot.roi if pilot else RegionOfInterest()
    roi_frame = roi.of_images(Source(*session.frame.shape[:2]), session.frame[None])[0]
    wheel = session.steering if session.by_person or not pilot else None
    draw_insides(canvas, pilot, roi_frame, wheel, session.world.cars.speed[0])
    _confidences(canvas, session)
    _wheel(canvas, session)
    if session.garage:
        _hidden_units(canvas, pilot)
        _lesson(canvas, session)
    else:
        draw_histogram(
            canvas, session.histogram, (10, 556, 886, 128), "Steering so far: a good lesson has plenty on both sides"
        )
