"""Teach a car to drive by showing it. docs/api.md describes these names."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alvinn import net as net
    from alvinn.calibration import calibrate as calibrate
    from alvinn.cockpit.filming import film as film
    from alvinn.data.recording import Recording as Recording
    from alvinn.importing import import_recording as import_recording
    from alvinn.lab.evaluate import evaluate as evaluate
    from alvinn.lab.explain import explain as explain
    from alvinn.lab.teach import record as record
    from alvinn.learn.offline import train as train
    from alvinn.learn.settings import Settings as Settings
    from alvinn.pilot.arbiter import Arbiter as Arbiter
    from alvinn.pilot.donkey import DonkeyPart as DonkeyPart
    from alvinn.pilot.pilot import Decision as Decision
    from alvinn.pilot.pilot import Pilot as Pilot
    from alvinn.pilot.pilot import load_pilot as load_pilot
    from alvinn.pilot.retina import Retina as Retina
    from sim.errors import InputError as InputError

# Each name is imported when first used, so that `alvinn --help` need not wait for NumPy.
_HOMES = {
    "Arbiter": "alvinn.pilot.arbiter",
    "Decision": "alvinn.pilot.pilot",
    "DonkeyPart": "alvinn.pilot.donkey",
    "InputError": "sim.errors",
    "Pilot": "alvinn.pilot.pilot",
    "Recording": "alvinn.data.recording",
    "Retina": "alvinn.pilot.retina",
    "Settings": "alvinn.learn.settings",
    "calibrate": "alvinn.calibration",
    "evaluate": "alvinn.lab.evaluate",
    "explain": "alvinn.lab.explain",
    "film": "alvinn.cockpit.filming",
    "import_recording": "alvinn.importing",
    "load_pilot": "alvinn.pilot.pilot",
    "record": "alvinn.lab.teach",
    "train": "alvinn.learn.offline",
}


SIM_TAKEN = "a module of yours is called `sim`, and so is alvinn's simulator; rename yours"


def __getattr__(name: str) -> Any:
    if name == "net":
        return import_module("alvinn.net")
    if name not in _HOMES:
        raise AttributeError(f"module 'alvinn' has no attribute {name!r}")
    if not ((spec := find_spec("sim")) and (Path(spec.origin or "").parent / "roads" / "dirt.toml").is_file()):
        raise ImportError(SIM_TAKEN)
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*_HOMES, "net"]
