"""Which column is which: as the user says, or by its name, or else by what it holds."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from alvinn.importing.cells import numbers, time_in
from alvinn.importing.containers import IMAGE
from alvinn.importing.layouts import CENTRE, NAMED
from alvinn.importing.tables import Table, is_data, plain_name
from sim.arrays import Array
from sim.errors import InputError

_NOT_THE_TEACHER = (
    "(?!.*(torque|speed|rate|veloc|pilot|pred|model|auto|trim|gain|offset|yaw|pitch|roll|imu|gyro"
    "|turnsig|turnlight|indicat|blink))"
)
# For each role, patterns for the whole of a name without case or punctuation. The first that matches wins.
NAMES = {
    "steering": f"steering steeringangle steer userangle {_NOT_THE_TEACHER}.*(steer|lenk).* angle .*angularz "
    f"{_NOT_THE_TEACHER}.*(angle|wheel|servo|turn|curvature).* agl|str|direction",
    "throttle": "throttle userthrottle (?!.*(pilot|pred|auto)).*throttle.* gas|motor|esc|power|thr|ttl|(motor|esc)pwm",
    "speed": "speed (vehicle|car)?(speed|velocity|vel)(ms|mps|kmh|kph|mph)? .*linearx",
    "time": "time timestamp timestampms .*(time|stamp|clock|elapsed|millis|micros|nanos).* "
    "(t|ts)(s|ms|us|ns|micro|sec)?|secs?|seconds|ms|us|ns|mil|date|epoch|ticks|zeit",
    "mode": "usermode (drive|driving|control|pilot)?mode driver|pilot|controller|control|source",
    "autopilot": "(is)?(auto|autopilot|autonomous|ai|engaged)(on|active|enabled|mode)?",
    "valid": "(is)?(valid|keep|kept|manual|human|recording)",
    "deleted": "(is)?(erased|deleted|removed|excluded?|ignored?|skip|discard(ed)?)",
    "segment": "segment (session|episode|run)(id|no|number)?",
    "camera": "(cam|camera|sensor)(id|name)?|frameid|topic",
    "image": f"camimagearray ({CENTRE}).* .*(rgb|colou?r).* "
    "(image|img|picture|photo|file)(path|file|name|filename|id|no|number)?|path "
    f".*({CENTRE}).* frame(id|no|num|number|index|idx|count)? id|idx|index|n|name .*(image|img|frame).*",
}
Roles = dict[str, int]


class NoLogError(InputError):
    """This table is something else, such as a list of requirements."""


def parse_columns(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",")] if text else []
    for role, equals, _ in pairs:
        if not equals or role.strip() not in NAMES:
            raise InputError(
                f"--columns must look like image=NAME,steering=NAME, not '{text}'; it can name {', '.join(NAMES)}"
            )
    return {role.strip(): name.strip() for role, _, name in pairs}


def _label(table: Table, index: int) -> str:
    like = "".join(f" ({cell[-30:]})" for cell in table.sample(index)[:1])
    return f"'{table.names[index]}'" if table.names[index] else f"column {index + 1}{like}"


def _ambiguous(table: Table, role: str, indices: Sequence[int]) -> InputError:
    which = f"could be {' or '.join(_label(table, i) for i in indices[:8])}" if indices else "has no column"
    names = ", ".join(filter(None, table.names[:20]))
    return (InputError if indices else NoLogError)(
        f"{table.path}: the {role} {which}; use `import` with --columns {role}=NAME, where NAME is "
        f"{f'one of {names}, or ' * bool(names)}a column's number from 1"
    )


def _told(table: Table, role: str, name: str) -> int:
    same = [i for i, each in enumerate(table.names) if each == name] or [
        i for i, each in enumerate(table.names) if each and plain_name(each) == plain_name(name)
    ]
    if not same and name.isdecimal() and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    if len(same) != 1:
        raise _ambiguous(table, role, same) if same else NoLogError(f"{_ambiguous(table, role, [])}; not '{name}'")
    return same[0]


def _by_name(table: Table, role: str, among: Sequence[int]) -> int | None:
    for pattern in NAMES[role].split():
        if found := [index for index in among if re.fullmatch(pattern, plain_name(table.names[index]))]:
            if len(found) > 1 and role in ("steering", "image"):
                raise _ambiguous(table, role, found)
            return found[0]
    return None


def _mostly(truths: Sequence[object] | Array) -> bool:
    return 2 * sum(map(bool, truths)) > len(truths)


def _image(table: Table, holding: Sequence[int]) -> int:
    """Of several cameras, the one in the middle."""
    if len(holding) == 1:
        return holding[0]
    central = [index for index in holding if re.search(CENTRE, table.sample(index)[0].lower())]
    if (named := _by_name(table, "image", holding)) is None and len(central) != 1:
        raise _ambiguous(table, "image", holding)
    return central[0] if named is None else named


def _check_numbers(table: Table, index: int) -> None:
    cells = table.column(index)
    odd = [(row, cells[row]) for row in np.flatnonzero(np.isnan(numbers(cells))).tolist()]
    odd = [(row, cell) for row, cell in odd if cell.lower() not in ("", "nan", "none", "null", "na", "n/a", "-")]
    table.refuse_if_common(odd, "the steering is not a plain number; write it like -0.25")


def _by_content(table: Table, roles: Roles, free: Sequence[int], told: dict[str, str]) -> None:
    """A counter or a clock only rises. Steering wanders, to both sides if it is signed. A throttle may follow it."""
    measured: dict[int, Array] = {}
    varied = []
    for index in free:
        values = np.array(list(map(time_in, table.column(index))))
        if not _mostly(np.isfinite(values)):
            if _mostly([re.fullmatch(r"\W*\d[\d\W]*", cell) for cell in table.sample(index)]) and not measured:
                _check_numbers(table, index)  # so that the next column is not taken in its place
            continue
        steps = np.diff(values := values[np.isfinite(values)])
        rises = len(steps) >= 5 and values.min() >= 0 and np.mean(steps >= 0) > 0.97
        if not (rises and np.mean(steps > 0) > 0.9 and values.max() > 1):
            measured[index] = values
            varied += [index] * bool(steps.any() and not rises)
        elif (role := "image" if np.median(steps) in range(1, 8) else "time") not in roles | told and not table.names[
            index
        ]:
            roles[role] = index
    varied = varied or list(measured)[:1] * (
        table.layout is not NAMED and not any(table.names[index] for index in measured)
    )
    signed = [index for index in varied if 0.15 < np.mean(measured[index][measured[index] != 0] < 0) < 0.85]
    if not signed and (negative := [index for index in varied if measured[index].min() < 0]) not in ([], varied[:1]):
        signed = sorted({*negative, *varied})  # a throttle that reverses, or steering that is mostly one way
    unnamed = not any(table.names[index] for index in varied)
    if len(varied) == 1 or (varied and unnamed and signed in ([], varied[:1])):
        roles["steering"] = steering = varied[0]
    elif unnamed and len(signed) == 1 and len(varied) == 2:
        roles["steering"] = steering = signed[0]
    else:
        raise _ambiguous(table, "steering", varied or list(measured) * (table.layout is not NAMED))
    rest = [i for i in measured if not table.names[i] and (i > steering or i in varied) and i != steering]
    if rest and "throttle" not in roles | told and _mostly(measured[rest[0]]):  # a brake is mostly 0
        roles["throttle"] = rest[0]
    guessed = (f"{_label(table, index)} for the {role}" for role, index in roles.items() if index in free)
    table.notes.append(f"It took {' and '.join(guessed)}; --columns overrides that.")


def map_columns(table: Table, told: dict[str, str]) -> Roles:
    """A role that is told to be blank has no column. There may be no image: rows then go with pictures in order."""
    if not any(any(map(is_data, row)) for row in table.rows) and not table.path.is_dir():
        raise NoLogError(f"{table.path} has no row with a picture's name or a number; it must be CSV or JSON in UTF-8")
    roles = {role: _told(table, role, name) for role, name in told.items() if name and role != "camera"}
    everything = range(len(table.names))
    holding = [index for index in everything if _mostly(list(map(IMAGE.search, table.sample(index))))]
    if holding and "image" not in told:
        roles["image"] = _image(table, holding)
    for role in (role for role in NAMES if role not in roles and (role not in told or role == "camera")):
        free = [index for index in everything if index not in (*roles.values(), *holding)]
        if role == "camera":  # `frame_id` is the camera to ROS, and the frame's number to others
            free = [index for index in free if len(set(table.sample(index))) <= 8 < len(table.rows)]
        if (found := _by_name(table, role, free)) is not None:
            roles[role] = found
    if "steering" not in roles:
        _by_content(table, roles, [index for index in everything if index not in roles.values()], told)
    elif "steering" not in told and not table.layout.sign:
        rivals = [index for index in everything if index not in roles.values()]
        with suppress(InputError):
            taken = f"It took {_label(table, roles['steering'])} for the steering"
            if (rival := _by_name(table, "steering", rivals)) is not None:
                table.notes.append(f"{taken}, and not {_label(table, rival)}; --columns overrides that.")
            elif not re.search("steer|userangle", plain_name(table.names[roles["steering"]])):
                table.notes.append(f"{taken}; --columns overrides that.")
    _check_numbers(table, roles["steering"])
    return roles
