"""Finds the picture that belongs to each row of a log, and decodes it."""

import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from alvinn.data.source import Source, as_rgb
from alvinn.importing.containers import IMAGE, Container
from sim.arrays import Array
from sim.errors import InputError

if TYPE_CHECKING:
    from alvinn.importing.video import Video

MISSING, OUTSIDE = "missing image", "image outside the folder"
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM")  # Pillow would hand some others to outside programs
_USUAL_FOLDER = re.compile(r"im(g|age)s?|frames|cent(er|re)|train\w*", re.IGNORECASE)


class Shot(NamedTuple):
    """Where a picture is."""

    file: str = ""
    frame: int = 0
    video: "Video | None" = None
    fault: str = ""  # why there is none


class UnreadableError(Exception):
    """The message is the cause, as it is counted."""


def _key(name: str) -> str:
    """`7`, `7.0` and `0007` are one name. A colon may have become `_` on the way through an archive or Windows."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", unicodedata.normalize("NFC", name).lower().replace(":", "_"))


def _keys(names: Sequence[str], bare: bool) -> dict[str, str]:
    """Each picture's name, by what a log may call it: in full, or `bare`, by its stem or the number in it."""
    names = list(filter(IMAGE.search, names))
    if not bare:
        return {_key(name): name for name in names}
    stems = {_key(IMAGE.sub("", name)): name for name in names}
    counted = {_key(digits[0]): name for stem, name in stems.items() if len(digits := re.findall(r"\d+", stem)) == 1}
    return (counted if len(counted) > 0.9 * len(stems) else {}) | stems


def _folder_of(container: Container, log: Path, written: Sequence[str], keys: set[str], bare: bool) -> Path | None:
    """A path may be from another machine. So: the folder most like it, of those that hold any of these pictures."""

    def count(folder: Path) -> int:
        return len(keys & _keys(container.listing(folder)[1], bare).keys())

    def likeness(folder: Path) -> tuple[int, bool, int, bool]:
        same = (a.lower() == b.lower() for a, b in zip(folder.parts[::-1], written[::-1], strict=False))
        namesake = log.stem == folder.name or re.findall(r"\d+", log.stem) == re.findall(r"\d+", folder.name) != []
        return sum(takewhile(bool, same)), namesake, count(folder), bool(_USUAL_FOLDER.fullmatch(folder.name))

    home = log if log.is_dir() else log.parent
    direct = Path(os.path.realpath(home.joinpath(*written)))
    if container.holds(direct) and os.path.isdir(direct) and 2 * count(direct) > len(keys):  # noqa: PTH112
        return direct
    for top in (home,) if log.is_dir() else (home, container.root):
        ranked = sorted(((likeness(each), each) for each in container.walk(top) if count(each)), reverse=True)
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            raise InputError(
                f"{log}: its pictures could be those in {ranked[0][1]} or in {ranked[1][1]}; move one away"
            )
        if ranked:
            return ranked[0][1]
    return None


def locate(container: Container, log: Path, cells: Sequence[str]) -> list[Shot]:
    """A folder is chosen for all the names that share a path, so that a missing picture's namesake is never taken."""
    by_folder: dict[tuple[tuple[str, ...], bool], list[tuple[int, str]]] = defaultdict(list)
    for row, cell in enumerate(cells):
        *written, name = re.split(r"[\\/]+", cell.replace("\0", ""))
        by_folder[tuple(written), not IMAGE.search(name)].append((row, _key(name)))
    shots, home, taken = [Shot(fault=MISSING)] * len(cells), log if log.is_dir() else log.parent, set[str]()
    for (parts, bare), rows in sorted(by_folder.items(), key=lambda item: -len(item[1])):
        folder = _folder_of(container, log, parts, {key for _, key in rows}, bare)
        names, found = _keys(container.listing(folder)[1], bare) if folder else {}, set()
        for row, key in rows:
            if key in names and (file := f"{folder}{os.sep}{names[key]}") not in taken:
                outside = os.path.islink(file) and not container.holds(Path(file))  # noqa: PTH114
                shots[row] = Shot(fault=OUTSIDE) if outside else Shot(file)
                found.add(file)
            elif not (folder or container.holds(home.joinpath(*parts))):
                shots[row] = Shot(fault=OUTSIDE)
        taken |= found
    return shots


def decode(shot: Shot, seeking: bool = False) -> Array:
    try:
        if shot.video:
            return as_rgb(shot.video.picture(shot.frame, seeking))
        if not Path(shot.file).stat().st_size:
            raise UnreadableError("empty image")
        with warnings.catch_warnings(action="ignore"), Image.open(shot.file, formats=_FORMATS) as image:
            Source(image.height, image.width)
            return as_rgb(image)
    except (InputError, Image.DecompressionBombError) as error:
        raise UnreadableError("image too large") from error
    except (OSError, ValueError, SyntaxError, RuntimeError) as error:
        raise UnreadableError("cut or unreadable image") from error
