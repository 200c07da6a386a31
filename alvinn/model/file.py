"""The `.npz` model file: plain arrays and JSON, laid out in docs/formats.md. Nothing in it is executed."""

import json
import re
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import numpy as np

from alvinn.data.files import Output, PathLike, check_input
from alvinn.data.geometry import Geometry, Lens
from alvinn.data.source import ImportOptions, Source
from alvinn.model.hills import PaceCode, SteeringCode
from alvinn.model.history import History, Notes
from alvinn.model.migration import migrate
from alvinn.model.model import MAX_WEIGHT, Model
from alvinn.model.retina import Retina
from alvinn.model.roi import RegionOfInterest
from alvinn.net import Network
from sim.arrays import Array
from sim.camera import Camera
from sim.errors import InputError, check_range

VERSION = 3
FORMAT = "alvinn model"
MAX_BYTES = 100_000_000  # the limit once unpacked; a default model is 1.3 MB
ModelType = TypeVar("ModelType", bound=Model)


def save_model(model: Model, path: PathLike) -> None:
    output = Output.of(path, force=True)
    if output.path.suffix.lower() != ".npz" and output.path.exists():
        raise InputError(f"{path} already exists and is not a model; choose a name that ends in .npz")
    if any(type(channel) is not Retina for channel in model.retina.channels):
        raise InputError("a subclass of Retina cannot be saved, because a model file stores fields and not code")
    meta = {
        "format": FORMAT,
        "version": VERSION,
        "name": model.name,
        "road": model.road,
        "sizes": model.network.sizes,
        "output": model.network.output,
        "code": asdict(model.code),
        "pace": model.pace and asdict(model.pace),
        "retina": asdict(model.retina),
        "source": asdict(model.source),
        "camera": model.camera and asdict(model.camera),
        "gaze": asdict(model.roi),
        "geometry": model.geometry and asdict(model.geometry),
        "imports": list(map(asdict, model.imports)),
        "notes": asdict(model.history.notes),
    }
    with output.writing() as temporary, temporary.open("wb") as file:
        np.savez_compressed(
            file,
            meta=json.dumps(meta, default=lambda number: number.item()),
            weights=model.network.vector,
            curve=model.history.curve,
            frames=model.history.frames,
            labels=model.history.labels,
            paces=model.history.paces,
            road=model.history.road,
            wander=model.history.wander,
        )


def _unpack(path: Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES // 10**6} MB, the limit for a model")
        if archive.testzip():
            raise ValueError("a checksum is wrong")
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def load_model(path: PathLike, kind: type[ModelType]) -> ModelType:
    """Read a model file as an instance of `kind`. Any fault in the file is raised as an `InputError`."""
    path = Path(path)
    check_input(path, "model")
    not_a_model = InputError(f"{path} is not an alvinn model; name an .npz file made by `alvinn train`")
    with path.open("rb") as file:
        if file.read(2) != b"PK":  # every zip file starts with these bytes
            raise not_a_model
    try:
        arrays = _unpack(path)
        meta = json.loads(str(arrays.get("meta", "{}")))
        if meta.get("format") != FORMAT:
            raise not_a_model
        check_range("its version", meta["version"], 1, np.inf, whole=True)
        if meta["version"] > VERSION:
            raise InputError(f"{path} has format version {meta['version']}, from a newer alvinn; upgrade to open it")
        for size in meta["sizes"]:
            check_range("a layer's size", size, 1, MAX_WEIGHT, whole=True)
        if arrays["weights"].dtype not in (np.float32, np.float64):
            raise ValueError("its weights are not floating-point numbers")
        if not (isinstance(meta["name"], str) and isinstance(meta["road"], str)):
            raise ValueError("its name is not text")
        migrate(meta, arrays)
        code = SteeringCode(**meta["code"])
        pace = PaceCode(**meta["pace"]) if meta.get("pace") else None
        kept = (arrays["curve"], arrays["frames"], arrays["labels"], arrays.get("paces", np.zeros(0)))
        roi = meta.get("gaze", {})  # the file's name for the region of interest
        return kind(
            network=Network(tuple(meta["sizes"]), arrays["weights"], meta["output"]),
            retina=Retina.from_dict(meta["retina"]),
            code=code,
            pace=pace,
            name=meta["name"],
            road=meta["road"],
            source=Source(**meta["source"]),
            camera=None if meta["camera"] is None else Camera(**meta["camera"]),
            history=History(
                Notes(**meta["notes"]), *kept, *(arrays[name] for name in ("road", "wander") if name in arrays)
            ),
            imports=tuple(ImportOptions(**each) for each in meta.get("imports", ())),
            roi=RegionOfInterest(**roi | {"lens": None if roi.get("lens") is None else Lens.from_dict(roi["lens"])}),
            geometry=None if meta.get("geometry") is None else Geometry.from_dict(meta["geometry"]),
        )
    except Exception as error:  # zipfile, zlib and NumPy raise a dozen different types for a damaged file
        if str(error).startswith(str(path)):  # one of the errors above, which already names the file
            raise
        if unknown := re.search(r"unexpected keyword argument ('\w+')", str(error)):
            raise InputError(f"{path} has a setting, {unknown[1]}, from a newer or a changed alvinn") from error
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged or cut short ({cause}); use another copy or train again") from error
