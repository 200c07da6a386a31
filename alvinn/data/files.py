"""Chooses where outputs go, and writes them without harming what is already on disk."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count, filterfalse
from pathlib import Path

from alvinn.data.inputs import refuse_if_input
from sim.errors import InputError

PathLike = str | os.PathLike[str]
_NETWORK_FILE_SYSTEMS = re.compile(r"nfs|cifs|smb|afp|afs|9p|ceph|lustre|gpfs|webdav|davfs|vboxsf|fuse\.")


def home() -> Path:
    """Return the default folder for recordings, models and settings."""
    return Path(os.environ.get("ALVINN_HOME") or Path.home() / "alvinn")


def safe_name(name: str) -> str:
    """Turn `name` into a file name that every system accepts."""
    return re.sub(r"[^\w.-]+", "-", name).strip("-.")[:80] or "unnamed"


def check_input(path: Path, kind: str) -> None:
    if not path.exists():
        raise InputError(f"{path}: no such file; check the name of the {kind}")
    if not path.is_file():
        raise InputError(f"{path} is not a file; name a {kind} file")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty, so it is not a {kind}; use another copy")


def is_on_network_share(path: Path) -> bool:
    """Return whether `path` lies on another computer's disk."""
    import psutil  # imported here because the light install, for a car, has no psutil

    path = path.resolve()
    mounts = [each for each in psutil.disk_partitions(all=True) if path.is_relative_to(each.mountpoint)]
    mount = max(mounts[::-1], key=lambda each: len(each.mountpoint), default=None)
    is_remote = bool(mount and (_NETWORK_FILE_SYSTEMS.match(mount.fstype) or "remote" in mount.opts))
    return path.drive.startswith("\\\\") or is_remote


def _free_names(folder: Path, stem: str, suffix: str) -> Iterator[Path]:
    return filterfalse(os.path.lexists, (folder / f"{stem}-{number:03d}{suffix}" for number in count(1)))


def _rename_if_free(temporary: Path, path: Path) -> bool:
    """Give `temporary` the name `path` unless that name is taken, and return whether this worked.

    The check and the renaming are one atomic step, so if two programs want the same name, only one gets it.
    """
    try:
        if temporary.is_dir():
            temporary.rename(path)
            return True
        try:
            os.link(temporary, path)
        except OSError:  # a memory card's file system has no links
            path.touch(exist_ok=False)
            temporary.replace(path)
    except OSError:
        if not os.path.lexists(path):
            raise
        return False
    return True


@dataclass
class Output(os.PathLike[str]):
    """A file or folder to be written. All writing goes through `writing`, so no program loses another's work."""

    path: Path  # after writing, this is the name that the output actually got
    force: bool = False  # whether to replace an existing file or folder
    stem: str | None = None  # set if the user did not choose the name; if the name is taken, stem-001 etc. are tried
    updates: bool = False  # True for a file that alvinn reads in order to rewrite it, such as the settings

    @classmethod
    def of(cls, path: PathLike, force: bool = False) -> "Output":
        return path if isinstance(path, Output) else cls(Path(path), force)

    @classmethod
    def numbered(cls, folder: Path, stem: str, suffix: str) -> "Output":
        """Return an output with the first of the names stem-001, stem-002, ... that is free in `folder`."""
        return cls(next(_free_names(folder, safe_name(stem), suffix)), stem=safe_name(stem))

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def _protect_inputs(self) -> None:
        if not self.updates:
            refuse_if_input(self.path, replaces=self.force or not self.stem)

    def check(self) -> None:
        """Refuse, before any work is done, an output that cannot be written or would replace something."""
        path = self.path
        self._protect_inputs()
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"cannot write {path}: {folder} is not a folder that may be written to")
        if path.is_dir() and not self.stem:
            raise InputError(f"{path} is a folder; name a file to write")
        if path.exists() and not (self.force or self.stem):
            raise InputError(f"{path} already exists; choose another name, or replace it with --force")

    @contextmanager
    def writing(self, folder: bool = False, prepare: Callable[[Path], None] = lambda path: None) -> Iterator[Path]:
        """Yield a temporary path for the caller to write and close. If all goes well, give it the output's real name.

        `prepare` is called with each real name just before that name is tried.
        """
        self._protect_inputs()
        wanted = self.path
        scratch = wanted.with_name(f".{secrets.token_hex(6)}.part")
        temporary = scratch / f"new{wanted.suffix}"
        try:
            scratch.mkdir(parents=True)
            if folder:
                temporary.mkdir()
            else:
                temporary.touch()
            yield temporary
            if not folder:
                with temporary.open("rb+") as file:
                    os.fsync(file.fileno())
            self._publish(temporary, prepare)
        except OSError as error:
            raise InputError(f"cannot write {wanted}: {error.strerror or error}") from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        if self.path != wanted and not self.stem:
            raise InputError(f"another program wrote {wanted} meanwhile, so this output was kept as {self.path}")

    def _publish(self, temporary: Path, prepare: Callable[[Path], None]) -> None:
        """Move `temporary` to the output's name. Without `force`, use a numbered name if that name is taken."""
        wanted = self.path
        if self.force:
            self._protect_inputs()  # the command may have read more files while it wrote this output
            prepare(wanted)
            if temporary.is_dir() and wanted.exists():
                wanted.rename(temporary.with_name("old"))
            temporary.replace(wanted)
            return
        suffix = "" if temporary.is_dir() else wanted.suffix
        for path in chain([wanted], _free_names(wanted.parent, self.stem or wanted.stem, suffix)):
            prepare(path)
            if _rename_if_free(temporary, path):
                self.path = path
                return

    def write(self, content: bytes) -> None:
        with self.writing() as temporary:
            temporary.write_bytes(content)
