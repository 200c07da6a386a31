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

MISSING = "missing image"
OUTSIDE = "image outside the folder"
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM")  # Pillow would hand some others to outside programs
_USUAL_FOLDER = re.compile(r"im(g|age)s?|frames|cent(er|re)|train\w*", re.IGNORECASE)


class Shot(NamedTuple):
    """Where to find one picture: an image file, or a frame of a video."""

    file: str = ""
    frame: int = 0
    video: "Video | None" = None
    fault: str = ""  # why the row cannot be used; blank if it can


class UnreadableError(Exception):
    """A picture cannot be decoded. The message is the cause, under which the skipped frame is counted."""


def _key(name: str) -> str:
    """Normalise a name, so that its different spellings compare equal.

    `7`, `7.0` and `0007` are the same name. A colon counts as `_`, because an archive or Windows may have replaced it.
    """
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", unicodedata.normalize("NFC", name).lower().replace(":", "_"))


def _keys(names: Sequence[str], bare: bool) -> dict[str, str]:
    """Map what a log may call each picture to the picture's file name.

    With `bare`, the log leaves out the extension, and gives either the file's stem or just the number in the stem.
    """
    names = list(filter(IMAGE.search, names))
    if not bare:
        return {_key(name): name for name in names}
    stems = {_key(IMAGE.sub("", name)): name for name in names}
    counted = {_key(digits[0]): name for stem, name in stems.items() if len(digits := re.findall(r"\d+", stem)) == 1}
    return (counted if len(counted) > 0.9 * len(stems) else {}) | stems


def _folder_of(container: Container, log: Path, written: Sequence[str], keys: set[str], bare: bool) -> Path | None:
    """Find the folder that holds the pictures named by `keys`. `written` is the folder's path as the log gives it.

    That path may come from another machine. If it does not lead to the pictures, the result is the folder that is most
    like it, among those that hold any of the pictures.
    """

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
                f"{log}: its pictures could be those in {ranked[0][1]} or in {ranked[1][1]}; move one folder away"
            )
        if ranked:
            return ranked[0][1]
    return None


def locate(container: Container, log: Path, cells: Sequence[str]) -> list[Shot]:
    """Find the image file that each cell names.

    One folder is chosen for all the names that share a path. So a missing picture is never replaced by a file of the
    same name from another folder.
    """
    by_folder: dict[tuple[tuple[str, ...], bool], list[tuple[int, str]]] = defaultdict(list)
    for row, cell in enumerate(cells):
        *written, name = re.split(r"[\\/]+", cell.replace("\0", ""))
        by_folder[tuple(written), not IMAGE.search(name)].append((row, _key(name)))
    shots = [Shot(fault=MISSING)] * len(cells)
    home = log if log.is_dir() else log.parent
    taken: set[str] = set()
    for (parts, bare), rows in sorted(by_folder.items(), key=lambda item: -len(item[1])):
        folder = _folder_of(container, log, parts, {key for _, key in rows}, bare)
        names = _keys(container.listing(folder)[1], bare) if folder else {}
        found = set()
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
    """Read a picture as uint8 (rows, columns, 3), or raise `UnreadableError`. `seeking` lets a video skip ahead."""
    try:
        if shot.video:
            return as_rgb(shot.video.picture(shot.frame, seeking))
        if not Path(shot.file).stat().st_size:
            raise UnreadableError("empty image")
        with warnings.catch_warnings(action="ignore"), Image.open(shot.file, formats=_FORMATS) as image:
            Source(image.height, image.width)  # refuses an image that is too large, before it is decoded
            return as_rgb(image)
    except (InputError, Image.DecompressionBombError) as error:
        raise UnreadableError("image too large") from error
    except (OSError, ValueError, SyntaxError, RuntimeError) as error:
        raise UnreadableError("cut or unreadable image") from error
