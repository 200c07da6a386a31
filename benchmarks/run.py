"""Runs a benchmark with its peers, which it installs into benchmarks/.venv the first time.

python benchmarks/run.py speed | decision | commands | scaling | imports | cockpit | driving | trust
python benchmarks/run.py ablation | stops TUB...
python benchmarks/run.py rooms | rigs | replay | ready | real FOLDER | racing FOLDER | metadrive_laps PYTHON
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

NAMES = (
    "speed",
    "decision",
    "commands",
    "scaling",
    "imports",
    "cockpit",
    "driving",
    "trust",
    "ablation",
    "rigs",
    "replay",
    "ready",
    "real",
    "rooms",
    "stops",
    "racing",
    "metadrive_laps",
)
HERE = Path(__file__).resolve().parent
PYTHON = HERE / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

if __name__ == "__main__":
    if not sys.argv[1:] or sys.argv[1] not in NAMES:
        sys.exit(__doc__)
    stamp, peers = HERE / ".venv" / "installed.txt", HERE / "requirements.txt"
    if not stamp.exists() or stamp.read_bytes() != peers.read_bytes():
        venv.create(HERE / ".venv", clear=True, with_pip=True)
        subprocess.check_call([PYTHON, "-m", "pip", "install", "-q", "-r", peers, "-e", HERE.parent])
        stamp.write_bytes(peers.read_bytes())
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    sys.exit(subprocess.call([PYTHON, HERE / f"{sys.argv[1]}.py", *sys.argv[2:]], env=os.environ | one_thread))
