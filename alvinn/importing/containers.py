"""Opens the folder or archive that holds a log.

The user's own folder is only ever read. An archive is unpacked into a temporary folder.
"""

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

MAX_DEPTH = 6  # levels of folders within folders
MAX_FILES = 250_000  # in one archive; listing and unpacking more would take minutes
MAX_UNPACKED = 20 * 10**9  # bytes
# An archive may unpack to MAX_EXPANSION times its size, plus FREE_BYTES. Pictures hardly compress, so an archive that
# expands more than that is not a recording.
MAX_EXPANSION = 100
FREE_BYTES = 200 * 10**6


class _Member(NamedTuple):
    name: str
    size: int
    content: Callable[[], IO[bytes] | None]
    same_as: str = ""  # for a hard link, the name of the earlier member that it points to


def natural(name: str) -> list[tuple[str, Decimal]]:
    """A key that sorts 9.jpg before 10.jpg, and 1.05.jpg before 1.1.jpg."""
    return [(text, Decimal(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*(?:(?<=\d)\.\d+)?)", name)]


def is_log(path: Path) -> bool:
    """Whether the path is something to import: a folder, a table, a video or an archive."""
    return path.is_dir() or any(kind.search(path.name) for kind in (TABLE, VIDEO, ARCHIVE))


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _zip_entries(archive: Path) -> int:
    """Read the number of entries from the record that ends a ZIP of over 65,535 entries. Returns 0 if there is none.

    This is quicker than `zipfile`, which must parse every entry to count them.
    """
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
                    each.name if each.isfile() or each.islnk() else "",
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
    if size > (most := min(MAX_UNPACKED, FREE_BYTES + MAX_EXPANSION * packed_size)) or files > MAX_FILES:
        what = f"{MAX_FILES:,} files" if files > MAX_FILES else f"{most // 10**6:,} MB"
        raise InputError(
            f"{archive} unpacks to more than {what}, the limit for this archive; unpack it yourself and name the folder"
        )


def _destination(name: str, into: Path) -> Path | None:
    """The path at which to unpack a member, or None to skip the member.

    Only files that a recording may need are unpacked. Hidden names, which include `..`, are skipped, so that no path
    can lead out of `into`.
    """
    parts = [
        part.replace(":", "_") if os.name == "nt" else part
        for part in re.split(r"[\\/]", name)
        if part not in ("", ".")
    ]
    needed = name.endswith(".catalog") or any(kind.search(name) for kind in (IMAGE, VIDEO, TABLE))
    return into.joinpath(*parts) if needed and not any(map(_hidden, parts)) else None


def _unpack(archive: Path, into: Path) -> None:
    """Unpack an archive. Its members are listed first, so that nothing is written if the archive exceeds the limits."""
    try:
        with _members(archive) as listing:
            members = []
            size = 0
            packed_size = archive.stat().st_size
            for member in listing:
                members.append(member)
                size += member.size
                _check_size(archive, len(members), size, packed_size)
            for member in members:
                if target := _destination(member.name, into):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.unlink(missing_ok=True)
                    if (earlier := _destination(member.same_as, into)) and earlier.is_file():
                        target.hardlink_to(earlier)
                    elif not member.same_as and (source := member.content()):
                        with source, target.open("wb") as file:
                            shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition("\n")[0][-120:]
        raise InputError(f"{archive} cannot be unpacked ({cause}); unpack it yourself and name the folder") from error


def _recording_name(path: Path) -> str:
    """Name a recording after its folder or archive."""
    if path.is_dir():
        return path.resolve().name
    return ARCHIVE.sub("", path.name) if ARCHIVE.search(path.name) else path.resolve().parent.name


class Container:
    """The folder or archive that is being imported. Unpacked files are deleted along with this object."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if path.suffix.lower() in (".7z", ".rar", ".gz", ".bag", ".h5", ".xlsx") and not ARCHIVE.search(path.name):
            raise InputError(f"{path} cannot be read as it is; unpack it to images or a video with a CSV log")
        self.path = path
        self.root = (path if path.is_dir() else path.parent).resolve()
        self.named = self.root / path.name if path.is_file() else None  # the one log or video that was asked for
        self.name = _recording_name(path)
        self._shown = path if path.is_dir() else path.parent  # what messages call the root
        if path.is_dir():
            protect_folder(path)
        self._listings: dict[Path, tuple[list[Path], list[str]]] = {}
        if self.named and ARCHIVE.search(path.name):
            self._shown = path
            self.unpack([path])

    def name_log_beside(self) -> bool:
        """Switch from a folder of pictures to the log of the same name beside it. Returns whether one exists."""
        logs = [path for path in self.root.parent.glob(f"{glob.escape(self.root.name)}.*") if TABLE.search(path.name)]
        if found := self.path.is_dir() and len(logs) == 1 and logs[0].stem == self.root.name:
            self.root = self.root.parent
            self.named = logs[0]
            self._shown = Path(os.path.normpath(self._shown / ".."))
        return found

    def unpack(self, archives: list[Path]) -> None:
        """Unpack the archives into a temporary folder, which becomes the container's root."""
        self.root = Path(tempfile.mkdtemp(prefix="alvinn-")).resolve()
        self.named = None
        weakref.finalize(self, shutil.rmtree, self.root, ignore_errors=True)
        for archive in archives:
            _unpack(archive, self.root / archive.name if len(archives) > 1 else self.root)

    def listing(self, folder: Path) -> tuple[list[Path], list[str]]:
        """List a folder's subfolders and file names, in order. Hidden entries and links to folders are left out."""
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
        """Whether the path is inside the container, after any links are followed."""
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def as_shown(self, text: str) -> str:
        """Rewrite the paths in a message as the user knows them, for example with the archive's name."""
        return text.replace(str(self.root), str(self._shown))

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Apply `as_shown` to the message of any `InputError` that is raised in the block."""
        try:
            yield
        except InputError as error:
            raise InputError(self.as_shown(str(error))) from error
