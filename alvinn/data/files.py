"""Where outputs go, and how they get there without harming what is already on disk."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from sim.errors import InputError

PathLike = str | os.PathLike[str]


def home() -> Path:
    """The folder for default recordings, models and settings."""
    return Path(os.environ.get("ALVINN_HOME") or Path.home() / "alvinn")


def safe_name(name: str) -> str:
    """`name` as a file name that every system accepts."""
    return re.sub(r"[^\w.-]+", "-", name).strip("-.")[:80] or "unnamed"


def numbered(folder: Path, stem: str, suffix: str) -> Path:
    """The first of stem-001, stem-002, ... that is free in `folder`."""
    names = (folder / f"{safe_name(stem)}-{number:03d}{suffix}" for number in count(1))
    return next(path for path in names if not path.exists())


def check_input(path: Path, kind: str) -> None:
    if not path.exists():
        raise InputError(f"{path}: no such file; check the name of the {kind}")
    if not path.is_file():
        raise InputError(f"{path} is not a file; name a {kind} file")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty, so it is not a {kind}; use another copy")


def check_output(path: Path, force: bool = False, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, an output that would replace something or land in an input."""
    for source in inputs:
        same = path.exists() and source.exists() and path.samefile(source)
        if same or path.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{path} would change the input {source}; choose another output")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"cannot write {path}: {folder} is not a folder that may be written to")
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write")
    if path.exists() and not force:
        raise InputError(f"{path} already exists; choose another name, or replace it with --force")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name to write and close. It becomes `path` only if all went well."""
    temporary = path.with_name(f".{secrets.token_hex(6)}.part{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
