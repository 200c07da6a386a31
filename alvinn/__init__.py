"""Teach a car to drive by showing it. This module holds the public API, which docs/api.md describes.

`net` is backpropagation, and `model` is a network with its inputs, outputs and file. `data`, `importing` and
`calibration` supply recordings, `training` learns from them, and `driving` steers with the result. `simulation`
connects all that to the simulator, `evaluation` and `reports` judge it, and `deploy` puts it on a car. `teaching`,
`cockpit` and `cli` are the classroom tools, the window and the command line.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alvinn import net as net
    from alvinn.calibration import calibrate as calibrate
    from alvinn.cockpit.filming import film as film
    from alvinn.data.recording import Recording as Recording
    from alvinn.deploy.donkey import DonkeyPart as DonkeyPart
    from alvinn.driving.arbiter import Arbiter as Arbiter
    from alvinn.driving.pilot import Decision as Decision
    from alvinn.driving.pilot import Pilot as Pilot
    from alvinn.driving.pilot import load_pilot as load_pilot
    from alvinn.evaluation.closed_loop import evaluate as evaluate
    from alvinn.importing import import_recording as import_recording
    from alvinn.model.retina import Retina as Retina
    from alvinn.simulation.record import record as record
    from alvinn.teaching.explain import explain as explain
    from alvinn.training.offline.loop import train as train
    from alvinn.training.settings import Settings as Settings
    from sim.errors import InputError as InputError

# Each name is imported when first used, so that `alvinn --help` need not wait for NumPy.
_MODULES = {
    "Arbiter": "alvinn.driving.arbiter",
    "Decision": "alvinn.driving.pilot",
    "DonkeyPart": "alvinn.deploy.donkey",
    "InputError": "sim.errors",
    "Pilot": "alvinn.driving.pilot",
    "Recording": "alvinn.data.recording",
    "Retina": "alvinn.model.retina",
    "Settings": "alvinn.training.settings",
    "calibrate": "alvinn.calibration",
    "evaluate": "alvinn.evaluation.closed_loop",
    "explain": "alvinn.teaching.explain",
    "film": "alvinn.cockpit.filming",
    "import_recording": "alvinn.importing",
    "load_pilot": "alvinn.driving.pilot",
    "record": "alvinn.simulation.record",
    "train": "alvinn.training.offline.loop",
}


SIM_TAKEN = "a module of yours is called `sim`, and so is alvinn's simulator; rename yours"


def __getattr__(name: str) -> Any:
    if name == "net":
        return import_module("alvinn.net")
    if name not in _MODULES:
        raise AttributeError(f"module 'alvinn' has no attribute {name!r}")
    if not ((spec := find_spec("sim")) and (Path(spec.origin or "").parent / "roads" / "dirt.toml").is_file()):
        raise ImportError(SIM_TAKEN)
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*_MODULES, "net"]
