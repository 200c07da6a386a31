"""Where a log lies: in the user's own folder, which is only ever read, or in an archive, unpacked for the while."""

import glob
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
from typing import IO, NamedTuple

from alvinn.data.inputs import protect_folder
from sim.errors import InputError

IMAGE = re.compile(r"\.(jpe?g|png|bmp|webp|tiff?|p[pg]m)\s*$", re.IGNORECASE)
VIDEO = re.compile(r"\.(avi|mp4|m4v|mov|mkv|webm|h26[45]|hevc|mjpe?g|mpe?g|ts|wmv)$", re.IGNORECASE)
TABLE = re.compile(r"\.(csv|tsv|txt|log|dat|json|jsonl|ndjson)$", re.IGNORECASE)
ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)

MAX_DEPTH = 6  # of folders within folders
MAX_FILES = 250_000  # in an archive: listing and unpacking more takes minutes
MAX_UNPACKED = 20 * 10**9
MAX_SWELLING, FREE_BYTES = 100, 200 * 10**6  # pictures hardly compress, so what swells more is not a recording


class _Member(NamedTuple):
    name: str
    size: int
    content: Callable[[], IO[bytes] | None]
    same_as: str = ""  # the earlier member that it is a hard link to


def natural(name: str) -> list[tuple[str, Decimal]]:
    """A key that sorts 9.jpg before 10.jpg, and 1.05.jpg before 1.1.jpg."""
    return [(text, Decimal(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*(?:(?<=\d)\.\d+)?)", name)]


def is_log(path: Path) -> bool:
    """Whether it is something to import."""
    return path.is_dir() or any(kind.search(path.name) for kind in (TABLE, VIDEO, ARCHIVE))


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _zip_entries(archive: Path) -> int:
    """From the record that ends a ZIP of over 65,535 entries, or else 0. `zipfile` must parse all to count them."""
    with archive.open("rb") as file:
        file.seek(max(archive.stat().st_size - 2**17, 0))
        _, found, record = file.read().rpartition(b"PK\x06\x06")
    return int.from_bytes(record[28:36], "little") if found and record[52:56] == b"PK\x06\x07" else 0


@contextmanager
def _members(archive: Path) -> Iterator[Iterator[_Member]]:
    if archive.suffix.lower() != ".zip":
        with tarfile.open(archive) as tar:
            yield (
                _Member(
                    each.name * (each.isfile() or each.islnk()),
                    each.size,
                    partial(tar.extractfile, each),
                    each.linkname,
                )
                for each in tar
            )
        return
    _check_size(archive, _zip_entries(archive), 0)
    try:  # macOS and Linux write names in UTF-8 without setting the flag that says so
        packed = zipfile.ZipFile(archive, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        packed = zipfile.ZipFile(archive)
    with packed:
        yield (_Member(each.filename, each.file_size, partial(packed.open, each)) for each in packed.infolist())


def _check_size(archive: Path, files: int, size: int, packed_size: int = 0) -> None:
    if size > (most := min(MAX_UNPACKED, FREE_BYTES + MAX_SWELLING * packed_size)) or files > MAX_FILES:
        what = f"{MAX_FILES:,} files" if files > MAX_FILES else f"{most // 10**6:,} MB"
        raise InputError(
            f"{archive} unpacks to more than {what}, the limit for this archive; unpack it yourself and name the folder"
        )


def _place(name: str, into: Path) -> Path | None:
    """Only for a file that a recording may need, and under a name that cannot lead out of `into`."""
    parts = [
        part.replace(":", "_") if os.name == "nt" else part
        for part in re.split(r"[\\/]", name)
        if part not in ("", ".")
    ]
    needed = name.endswith(".catalog") or any(kind.search(name) for kind in (IMAGE, VIDEO, TABLE))
    return into.joinpath(*parts) if needed and not any(map(_hidden, parts)) else None


def _unpack(archive: Path, into: Path) -> None:
    """It is listed first, so that one past the limits is refused before anything is written."""
    try:
        with _members(archive) as listing:
            members, size, packed_size = [], 0, archive.stat().st_size
            for member in listing:
                members.append(member)
                _check_size(archive, len(members), size := size + member.size, packed_size)
            for member in members:
                if target := _place(member.name, into):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.unlink(missing_ok=True)
                    if (earlier := _place(member.same_as, into)) and earlier.is_file():
                        target.hardlink_to(earlier)
                    elif not member.same_as and (source := member.content()):
                        with source, target.open("wb") as file:
                            shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition("\n")[0][-120:]
        raise InputError(f"{archive} cannot be unpacked ({cause}); unpack it yourself and name the folder") from error


def _name_of(path: Path) -> str:
    """What its recording is called."""
    if path.is_dir():
        return path.resolve().name
    return ARCHIVE.sub("", path.name) if ARCHIVE.search(path.name) else path.resolve().parent.name


class Container:
    """What was unpacked is deleted when this is."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if path.suffix.lower() in (".7z", ".rar", ".gz", ".bag", ".h5", ".xlsx") and not ARCHIVE.search(path.name):
            raise InputError(f"{path} cannot be read as it is; unpack it to images or a video with a CSV log")
        self.path, self.root = path, (path if path.is_dir() else path.parent).resolve()
        self.named = self.root / path.name if path.is_file() else None  # the one log or video that was asked for
        self.name, self._shown = _name_of(path), path if path.is_dir() else path.parent
        if path.is_dir():
            protect_folder(path)
        self._listings: dict[Path, tuple[list[Path], list[str]]] = {}
        if self.named and ARCHIVE.search(path.name):
            self._shown = path
            self.unpack([path])

    def name_log_beside(self) -> bool:
        """For a folder of pictures, turn to the log of the same name that lies beside it, if there is one."""
        logs = [path for path in self.root.parent.glob(f"{glob.escape(self.root.name)}.*") if TABLE.search(path.name)]
        if found := self.path.is_dir() and len(logs) == 1 and logs[0].stem == self.root.name:
            self.root, self.named, self._shown = self.root.parent, logs[0], Path(os.path.normpath(self._shown / ".."))
        return found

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
