"""What a recording holds for each frame. The arrays of a `Recording` and the rows of its file follow this list."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sim.arrays import Array


class Row(NamedTuple):
    """The values recorded for one frame. A default stands for "unknown".

    The fields are in the file's order, so changing them needs a new version of the file format.
    """

    frames: Array  # uint8 (30, 32, 3)
    steering: float  # from −1 to 1, positive right
    speed: float = np.nan  # m/s
    throttle: float = np.nan  # in the car's own scale and sign
    time: float = 0.0  # seconds of driving since the first frame
    driver: str = "unknown"  # or "human", "expert", "novice" or "network"
    road: str = ""  # the road type's name
    segment: int = 0  # changes at every reset, kick, pause and gap in time
    erased: str = ""  # why the frame is erased; "" for a kept one


COLUMNS = Row._fields
_DTYPES = {name: object if kind is str else kind for name, kind in Row.__annotations__.items() if name != "frames"}


def filled(frames: Array, **given: Any) -> dict[str, Any]:
    """Return every column as an array. A column may be `given` as one value for all frames, or left to its default."""
    values = Row._field_defaults | given
    return {"frames": frames} | {
        name: np.array(values[name], dtype) if np.ndim(values[name]) else np.full(len(frames), values[name], dtype)
        for name, dtype in _DTYPES.items()
    }


def from_rows(frames: Array, rows: Sequence[Sequence[Any]]) -> dict[str, Any]:
    """Return every column as an array. Each of the `rows` holds a `Row`'s values, without the frame itself."""
    return {"frames": frames} | {
        name: np.array([row[index] for row in rows], dtype) for index, (name, dtype) in enumerate(_DTYPES.items())
    }
