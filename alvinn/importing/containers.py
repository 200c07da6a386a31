"""Where a log lies: in the user's own folder, which is only ever read, or in an archive, unpacked for the while."""

import lzma
import os
import re
import shutil
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import IO

from sim.errors import InputError

IMAGE = re.compile(r"\.(jpe?g|png|bmp|webp|tiff?|p[pg]m)\s*$", re.IGNORECASE)
VIDEO = re.compile(r"\.(avi|mp4|m4v|mov|mkv|webm|h264|mjpe?g|mpe?g|ts|wmv)$", re.IGNORECASE)
TABLE = re.compile(r"\.(csv|tsv|txt|log|dat|json|jsonl|ndjson)$", re.IGNORECASE)
ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)

MAX_DEPTH = 6  # of folders within folders
MAX_FILES = 2_000_000
MAX_UNPACKED = 20 * 10**9
MAX_SWELLING, FREE_BYTES = 100, 200 * 10**6  # pictures hardly compress, so what swells more is not a recording

Member = tuple[str, int, Callable[[], IO[bytes] | None]]  # its name, its size, and how to open it


def natural(name: str) -> list[tuple[str, Decimal]]:
    """A key that sorts 9.jpg before 10.jpg, and 1.05.jpg before 1.1.jpg."""
    return [(text, Decimal(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*(?:(?<=\d)\.\d+)?)", name)]


def is_log(path: Path) -> bool:
    """Whether it is something to import."""
    return path.is_dir() or any(kind.search(path.name) for kind in (TABLE, VIDEO, ARCHIVE))


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _members(archive: Path) -> Iterator[Member]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as packed:
            yield from ((each.filename, each.file_size, partial(packed.open, each)) for each in packed.infolist())
    else:
        with tarfile.open(archive) as tar:
            yield from ((each.name * each.isfile(), each.size, partial(tar.extractfile, each)) for each in tar)


def _unpack(archive: Path, into: Path) -> None:
    """Only plain files that a recording may need, under names that cannot lead out of `into`."""
    most, total = min(MAX_UNPACKED, FREE_BYTES + MAX_SWELLING * archive.stat().st_size), 0
    try:
        for count, (name, size, opened) in enumerate(_members(archive), 1):
            if (total := total + size) > most or count > MAX_FILES:
                raise InputError(
                    f"{archive} unpacks to more than {most // 10**6:,} MB or {MAX_FILES:,} files, the limit for an "
                    "archive of its size; unpack it yourself and name the folder"
                )
            parts = [part.replace(":", "_") for part in re.split(r"[\\/]", name) if part not in ("", ".")]
            needed = name.endswith(".catalog") or any(kind.search(name) for kind in (IMAGE, VIDEO, TABLE))
            if needed and not any(map(_hidden, parts)) and (source := opened()):
                (target := into.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
                with source, target.open("wb") as file:
                    shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition("\n")[0][-120:]
        raise InputError(f"{archive} cannot be unpacked ({cause}); unpack it yourself and name the folder") from error


class Container:
    """What was unpacked is deleted when this is."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if path.suffix.lower() in (".7z", ".rar", ".gz", ".bag", ".h5", ".xlsx") and not ARCHIVE.search(path.name):
            raise InputError(f"{path} cannot be read as it is; unpack it to images or a video with a CSV log")
        self.path, self.root = path, (path if path.is_dir() else path.parent).resolve()
        self.named = self.root / path.name if path.is_file() else None  # the one log or video that was asked for
        self.name, self._shown = self.name_of(path), path if path.is_dir() else path.parent
        self._listings: dict[Path, tuple[list[Path], list[str]]] = {}
        if self.named and ARCHIVE.search(path.name):
            self._shown = path
            self.unpack([path])

    @staticmethod
    def name_of(path: Path) -> str:
        """What its recording is called."""
        if path.is_dir():
            return path.resolve().name
        return ARCHIVE.sub("", path.name) if ARCHIVE.search(path.name) else path.resolve().parent.name

    def unpack(self, archives: list[Path]) -> None:
        """From now on it holds what they hold."""
        self.root, self.named = Path(tempfile.mkdtemp(prefix="alvinn-")).resolve(), None
        weakref.finalize(self, shutil.rmtree, self.root, ignore_errors=True)
        for archive in archives:
            _unpack(archive, self.root / archive.name if len(archives) > 1 else self.root)

    def listing(self, folder: Path) -> tuple[list[Path], list[str]]:
        """Its folders and its files' names, in order, without hidden ones and without links to folders."""
        if folder not in self._listings:
            with os.scandir(folder) as entries:
                seen = sorted((each for each in entries if not _hidden(each.name)), key=lambda each: natural(each.name))
            folders = [Path(each) for each in seen if each.is_dir(follow_symlinks=False) and os.access(each, os.R_OK)]
            deep = len(folder.relative_to(self.root).parts) >= MAX_DEPTH
            self._listings[folder] = [] if deep else folders, [each.name for each in seen if each.is_file()]
        return self._listings[folder]

    def walk(self, folder: Path) -> Iterator[Path]:
        yield folder
        for inner in self.listing(folder)[0]:
            yield from self.walk(inner)

    def files(self, folder: Path, kind: re.Pattern[str]) -> list[Path]:
        return [path for name in self.listing(folder)[1] if kind.search(name) and self.holds(path := folder / name)]

    def holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def as_shown(self, text: str) -> str:
        """With paths as the user knows them."""
        return text.replace(str(self.root), str(self._shown))

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(self.as_shown(str(error))) from error
