"""A model as the files of its `model/` folder, so that a pickle names no class inside jaxda."""

import tempfile
from pathlib import Path
from typing import Any

from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor


def pack(predictor: Predictor) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        storage.save(predictor, folder := Path(scratch, "model"))
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
    return {"files": files, "module": predictor.members[0].custom_module}


def unpack(packed: dict[str, Any]) -> Predictor:
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in packed["files"].items():
            Path(scratch, name).write_bytes(content)
        return storage.load(scratch, module=packed["module"])
