"""Labels photos with an exported model. It needs jax, flatbuffers and Pillow, but not jaxda.

jaxda export runs/photos --output photos.jax
python examples/exported_photos.py photos.jax a.jpg b.jpg
"""

import json
import sys
from pathlib import Path

import jax
import numpy as np
from PIL import Image, ImageOps


def read_photo(path: str, wanted: dict) -> np.ndarray:
    with Image.open(path) as stored:
        photo = ImageOps.exif_transpose(stored).convert(wanted["mode"])
    side = wanted["shape"][1]
    kept = min(photo.size) * side / wanted["shorter_side"]
    left, top = (photo.width - kept) / 2, (photo.height - kept) / 2
    centre = (left, top, left + kept, top + kept)
    return np.atleast_3d(photo.resize((side, side), Image.Resampling.BICUBIC, centre))


def main(export: str, *photos: str) -> list[tuple[str, float]]:
    function = jax.export.deserialize(bytearray(Path(export).read_bytes()))
    about = json.loads(Path(f"{export}.json").read_bytes())
    probabilities = function.call(np.stack([read_photo(path, about["input"]) for path in photos]))
    return [(about["classes"][row.argmax()], row.max()) for row in np.asarray(probabilities)]


if __name__ == "__main__":
    for path, (label, confidence) in zip(sys.argv[2:], main(*sys.argv[1:]), strict=True):
        print(f"{path}: {label} ({confidence:.1%})")
