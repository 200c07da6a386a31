"""Works out which column has which role: from the user's --columns, else from its name, else from its values."""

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
# Each role has patterns, separated by spaces. A pattern must match a column's whole name, in lower case and without
# punctuation. The first pattern that matches wins.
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
Roles = dict[str, int]  # the index of each role's column


class NoLogError(InputError):
    """The file is not a driving log at all. It may be a list of requirements, for example."""


def parse_columns(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",")] if text else []
    for role, equals, _ in pairs:
        if not equals or role.strip() not in NAMES:
            raise InputError(
                f"--columns must look like image=NAME,steering=NAME, not '{text}'; the roles are {', '.join(NAMES)}"
            )
    return {role.strip(): name.strip() for role, _, name in pairs}


def _label(table: Table, index: int) -> str:
    """Describe a column for a message: by its name, or else by its number and an example cell."""
    like = "".join(f" ({cell[-30:]})" for cell in table.sample(index)[:1])
    return f"'{table.names[index]}'" if table.names[index] else f"column {index + 1}{like}"


def _ambiguous(table: Table, role: str, indices: Sequence[int]) -> InputError:
    """Make the error for a role that has several possible columns, or none."""
    which = f"could be {' or '.join(_label(table, i) for i in indices[:8])}" if indices else "has no column"
    names = ", ".join(filter(None, table.names[:20]))
    by_name = f"one of {names}, or " if names else ""
    return (InputError if indices else NoLogError)(
        f"{table.path}: the {role} {which}; use `import` with --columns {role}=NAME, where NAME is "
        f"{by_name}a column's number from 1"
    )


def _given_column(table: Table, role: str, name: str) -> int:
    """Find the column that --columns gives for a role, by its name or by its number from 1."""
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


def _image_column(table: Table, with_pictures: Sequence[int]) -> int:
    """Choose among the columns that name pictures. With several cameras, the one in the middle is chosen."""
    if len(with_pictures) == 1:
        return with_pictures[0]
    central = [index for index in with_pictures if re.search(CENTRE, table.sample(index)[0].lower())]
    if (named := _by_name(table, "image", with_pictures)) is None and len(central) != 1:
        raise _ambiguous(table, "image", with_pictures)
    return central[0] if named is None else named


def _check_numbers(table: Table, index: int) -> None:
    cells = table.column(index)
    odd = [(row, cells[row]) for row in np.flatnonzero(np.isnan(numbers(cells))).tolist()]
    odd = [(row, cell) for row, cell in odd if cell.lower() not in ("", "nan", "none", "null", "na", "n/a", "-")]
    table.refuse_if_common(odd, "the steering is not a plain number; write it like -0.25")


def _by_content(table: Table, roles: Roles, free: Sequence[int], told: dict[str, str]) -> None:
    """Guess the steering column from the values in the `free` columns, and add it to `roles`.

    A column that only rises is a frame counter or a clock. Steering goes up and down, and to both sides of 0 if it is
    signed. Another unnamed column may be the throttle. Those roles are added too, where they are found.
    """
    measured: dict[int, Array] = {}
    varied = []
    for index in free:
        values = np.array(list(map(time_in, table.column(index))))
        if not _mostly(np.isfinite(values)):
            if _mostly([re.fullmatch(r"\W*\d[\d\W]*", cell) for cell in table.sample(index)]) and not measured:
                _check_numbers(table, index)  # refuse badly written steering, or the next column would be chosen
            continue
        steps = np.diff(values := values[np.isfinite(values)])
        rises = len(steps) >= 5 and values.min() >= 0 and np.mean(steps >= 0) > 0.97
        if not (rises and np.mean(steps > 0) > 0.9 and values.max() > 1):
            measured[index] = values
            if steps.any() and not rises:
                varied.append(index)
        else:
            role = "image" if np.median(steps) in range(1, 8) else "time"
            if role not in roles | told and not table.names[index]:
                roles[role] = index
    if not varied and table.layout is not NAMED and not any(table.names[index] for index in measured):
        varied = list(measured)[:1]
    signed = [index for index in varied if 0.15 < np.mean(measured[index][measured[index] != 0] < 0) < 0.85]
    if not signed and (negative := [index for index in varied if measured[index].min() < 0]) not in ([], varied[:1]):
        signed = sorted({*negative, *varied})  # either a throttle that reverses, or steering that is mostly one way
    unnamed = not any(table.names[index] for index in varied)
    if len(varied) == 1 or (varied and unnamed and signed in ([], varied[:1])):
        roles["steering"] = steering = varied[0]
    elif unnamed and len(signed) == 1 and len(varied) == 2:
        roles["steering"] = steering = signed[0]
    else:
        raise _ambiguous(table, "steering", varied or ([] if table.layout is NAMED else list(measured)))
    rest = [i for i in measured if not table.names[i] and (i > steering or i in varied) and i != steering]
    if rest and "throttle" not in roles | told and _mostly(measured[rest[0]]):  # a brake is mostly 0
        roles["throttle"] = rest[0]
    guessed = (f"{_label(table, index)} for the {role}" for role, index in roles.items() if index in free)
    table.notes.append(f"The import used {' and '.join(guessed)}; --columns overrides that.")


def map_columns(table: Table, told: dict[str, str]) -> Roles:
    """Find the column of each role. `told` holds the names given by the user or the layout; a blank means no column.

    Only the steering is required. Without an image column, the rows are later paired with pictures in order or by time.
    """
    if not any(any(map(is_data, row)) for row in table.rows) and not table.path.is_dir():
        raise NoLogError(f"{table.path} has no row with a picture's name or a number; it must be CSV or JSON in UTF-8")
    roles = {role: _given_column(table, role, name) for role, name in told.items() if name and role != "camera"}
    everything = range(len(table.names))
    with_pictures = [index for index in everything if _mostly(list(map(IMAGE.search, table.sample(index))))]
    if with_pictures and "image" not in told:
        roles["image"] = _image_column(table, with_pictures)
    for role in (role for role in NAMES if role not in roles and (role not in told or role == "camera")):
        free = [index for index in everything if index not in (*roles.values(), *with_pictures)]
        if role == "camera":  # `frame_id` names the camera in ROS, but is the frame's number in other logs
            free = [index for index in free if len(set(table.sample(index))) <= 8 < len(table.rows)]
        if (found := _by_name(table, role, free)) is not None:
            roles[role] = found
    if "steering" not in roles:
        _by_content(table, roles, [index for index in everything if index not in roles.values()], told)
    elif "steering" not in told and not table.layout.sign:
        rivals = [index for index in everything if index not in roles.values()]
        with suppress(InputError):
            taken = f"The import used {_label(table, roles['steering'])} for the steering"
            if (rival := _by_name(table, "steering", rivals)) is not None:
                table.notes.append(f"{taken}, and not {_label(table, rival)}; --columns overrides that.")
            elif not re.search("steer|userangle", plain_name(table.names[roles["steering"]])):
                table.notes.append(f"{taken}; --columns overrides that.")
    _check_numbers(table, roles["steering"])
    return roles
