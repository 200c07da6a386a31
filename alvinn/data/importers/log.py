"""What every importer makes of its format, before any image is opened."""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from alvinn.data.source import WHOLE, Crop
from alvinn.data.store import MAX_FRAMES
from sim.errors import InputError

MAX_LOG_BYTES = 200_000_000
_HEADER_LINES = 100

# Why an entry is left out.
BROKEN = "broken line"
NO_STEERING = "no steering value"
DELETED = "deleted"
AUTOPILOT = "steered by an autopilot"

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


class Format(NamedTuple):
    name: str
    usual_rate_hz: float
    crop: Crop = WHOLE
    steering_scale: float | None = None  # for formats that are not in −1..1
    image_folders: tuple[str, ...] = (".",)


UDACITY = Format("Udacity simulator log", 15, (0.38, 0.85, 0.0, 1.0), image_folders=("IMG", "."))
TUB_V1 = Format("Donkey Car tub v1", 20, (0.35, 1.0, 0.0, 1.0))
TUB_V2 = TUB_V1._replace(name="Donkey Car tub v2", image_folders=("images",))
DASHCAM = Format("dashcam data.txt", 20, (0.4, 1.0, 0.0, 1.0), steering_scale=1 / 90)
PLAIN = Format("plain CSV", 15, image_folders=(".", "images", "IMG"))


class Entry(NamedTuple):
    image: str = ""
    steering: float = math.nan
    speed: float = math.nan
    throttle: float = math.nan
    time: float = math.nan  # seconds, from any start
    session: object = None  # a change of it ends a segment
    skip: str = ""


@dataclass
class Log:
    format: Format
    folder: Path
    entries: list[Entry]
    notes: list[str] = field(default_factory=list)


def read_text(path: Path) -> str:
    """Only file names and numbers matter, so a folder name in some other encoding may come out garbled."""
    if not path.is_file():
        raise InputError(f"{path} is missing")
    if path.stat().st_size > MAX_LOG_BYTES:
        raise InputError(f"{path} is larger than {MAX_LOG_BYTES // 10**6} MB, the limit for a log")
    text = path.read_text("utf-8-sig", errors="replace")
    check_length(path, sum(1 for _ in islice(re.finditer(r"\w.*", text), 2 * MAX_FRAMES)) - _HEADER_LINES)
    return text


def check_length(path: Path, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise InputError(f"{path} has more than {MAX_FRAMES:,} frames, the most a recording may hold; split it")


def number(value: object) -> float:
    """A finite number, with a decimal point or comma; NaN for anything else."""
    text = unicodedata.normalize("NFKC", str(value)).strip().replace("\N{MINUS SIGN}", "-")
    parsed = float(text.replace(",", ".")) if len(text) < 100 and _NUMBER.fullmatch(text) else math.nan
    return parsed if math.isfinite(parsed) else math.nan
