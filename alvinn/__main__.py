import sys
from pathlib import Path

# `python -m` looks in the caller's folder first, where a sim.py or a random.py would hide the real one.
if not sys.flags.safe_path and Path(sys.path[0]) == Path.cwd() != Path(__file__).parent.parent:
    del sys.path[0]

from alvinn.cli import main

main()
