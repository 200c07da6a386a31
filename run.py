"""Runs alvinn from a checkout, first installing it into .venv if needed. `python run.py test` runs the tests."""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
OPTIONAL = ("gym", "onnx", "opencv", "video")  # extras that the tests use; a new Python may have no wheels for them


def pip_install(*arguments: str) -> bool:
    return not subprocess.call([PYTHON, "-m", "pip", "install", "-q", *arguments], cwd=ROOT, stdout=sys.stderr)


def install(extra: str) -> None:
    """Install alvinn into .venv, unless a stamp file shows that this is already done.

    The stamp is written last, so an interrupted install starts again from nothing.
    """
    import tomllib  # imported late, so that a Python too old to have it still reaches the version check below

    stamp = VENV / "installed.txt"
    project = f"{ROOT}\n{(ROOT / 'pyproject.toml').read_text('utf-8')}"
    installed = stamp.read_text("utf-8") if stamp.exists() else None
    if installed in (project + extra, project + "[test]"):
        return
    print("Installing into .venv; this happens once.", file=sys.stderr)
    stamp.unlink(missing_ok=True)
    if installed != project:
        venv.create(VENV, clear=True, with_pip=True, symlinks=os.name != "nt")
    if not pip_install("-e", f".{extra}"):
        sys.exit("The install failed; see above. Run this again to retry.")
    optional = tomllib.loads(project.partition("\n")[2])["project"]["optional-dependencies"]
    for name in OPTIONAL if extra else ():
        if not pip_install("--only-binary", ":all:", *optional[name]):
            print(f"The `{name}` extra cannot be installed for this Python, so its tests are skipped.", file=sys.stderr)
    # Python 3.11 reads this pointer to the checkout in the local code page, so it must be plain ASCII.
    for pointer in VENV.glob("**/site-packages/*alvinn*.pth"):
        pointer.write_text(os.path.relpath(ROOT, pointer.parent), "ascii")
    stamp.write_text(project + extra, "utf-8")


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("alvinn needs Python 3.11 or newer.")
    testing = sys.argv[1:2] == ["test"]
    install("[test]" if testing else "")
    if testing:
        sys.exit(subprocess.call([PYTHON, "-m", "pytest", "-n", "auto", *sys.argv[2:]], cwd=ROOT))
    os.environ.setdefault("ALVINN_HOME", str(ROOT))
    os.environ["ALVINN_COMMAND"] = f"python {subprocess.list2cmdline(sys.argv[:1])}"
    command = [PYTHON, "-P", "-m", "alvinn", *sys.argv[1:]]
    if os.name != "nt":
        os.execv(PYTHON, command)  # replace this process, so that signals reach alvinn directly
    signal.signal(signal.SIGINT, lambda *_: None)  # leave Ctrl-C for alvinn to handle
    sys.exit(subprocess.call(command))
