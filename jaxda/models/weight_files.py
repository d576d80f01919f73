"""Finding and reading safetensors files, on disk or on the Hugging Face Hub."""

from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxda.errors import DiskError, InputError
from jaxda.runtime import buckets

FILENAME = "model.safetensors"
_PICKLES = (".bin", ".ckpt", ".pkl", ".pt", ".pth")
_FLOATS: dict[str, Any] = {
    "F64": np.float64,
    "F32": np.float32,
    "F16": np.float16,
    "BF16": jnp.bfloat16,
}
#: The statuses under 500 that may pass: a timeout, and too many requests.
_PASSING = (408, 429)
_CONVERT = (
    "jaxda reads only safetensors, since a pickle can run code; convert a PyTorch state dict with "
    f"safetensors.torch.save_file(torch.load(FILE, weights_only=True), {FILENAME!r})"
)


def is_on_hub(weights: str) -> bool:
    return not (buckets.is_address(weights) or Path(weights).expanduser().exists())


def locate(weights: str, revision: str | None = None) -> Path:
    """The file that a path, a folder or a Hugging Face name stands for, fetched if need be."""
    path = buckets.local(weights).expanduser()
    if path.is_dir():
        return _file_in(path)
    if path.suffix in _PICKLES:
        raise InputError(f"cannot load {path}: {_CONVERT}")
    if path.is_file():
        return path
    if path.suffix == ".safetensors" or weights.count("/") != 1 or weights[0] in "./~":
        raise InputError(
            f"no weights at {path}: give a .safetensors file, a folder that holds one, "
            "or a Hugging Face name of the form OWNER/MODEL"
        )
    return fetch(weights, FILENAME, "model.weights", revision)


def read(path: Path) -> dict[str, np.ndarray]:
    """A file's floating-point tensors, as float32."""
    import safetensors

    try:
        # Unlike safetensors.numpy, the raw interface lets bfloat16 through.
        tensors = safetensors.deserialize(path.read_bytes())
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(
            f"cannot read {path}, which is truncated or not a safetensors file ({error}); "
            "put a complete copy in its place"
        ) from error
    return {
        name: np.frombuffer(tensor["data"], _FLOATS[tensor["dtype"]])
        .astype(np.float32, copy=False)
        .reshape(tensor["shape"])
        for name, tensor in tensors
        if tensor["dtype"] in _FLOATS
    }


def _file_in(folder: Path) -> Path:
    if (folder / FILENAME).is_file():
        return folder / FILENAME
    files = sorted(folder.glob("*.safetensors"))
    if len(files) > 1:
        names = ", ".join(file.name for file in files)
        raise InputError(f"{folder} holds several weight files ({names}); name one of them")
    if not files:
        pickled = any(file.suffix in _PICKLES for file in folder.iterdir())
        advice = _CONVERT if pickled else f"put the weights at {folder / FILENAME}"
        raise InputError(f"{folder} holds no .safetensors file: {advice}")
    return files[0]


def fetch(name: str, file: str, key: str, revision: str | None = None) -> Path:
    """A file of a model on the Hub, which the config's `key` has named.

    Raises:
        InputError: if the Hub has no such file, or refuses it.
        DiskError: if the Hub is out of reach, so that a job may try again.
    """
    import huggingface_hub as hub

    address = repr(name)
    try:
        address = hub.hf_hub_url(name, file, revision=revision)
        cached = hub.try_to_load_from_cache(name, file, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hub.hf_hub_download(name, file, revision=revision))
    except Exception as error:  # the client raises its own errors, its HTTP library's and the OS's
        refusal = _refusal(error)
        cause = str(refusal or error).strip().partition("\n")[0] or type(error).__name__
        kind = InputError if refusal else DiskError
        raise kind(
            f"{name} is not a local path, and {address} could not be downloaded: {cause}\n"
            f"Save {file} in any folder and set {key} to that folder."
        ) from error


def fetch_optional(name: str, file: str, key: str, revision: str | None = None) -> Path | None:
    """None if the model has no such file. An outage is no sign of that, and raises."""
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(name, file, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    if cached is not None or hub.is_offline_mode():  # the cache has noted that there is none
        return None
    try:
        return fetch(name, file, key, revision)
    except InputError:
        return None


def _refusal(error: BaseException) -> BaseException | None:
    """The error, if the name is malformed or the Hub has said no. Asking again can't help then."""
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    # The client reports some refusals as a file that its cache lacks.
    for each in error, error.__cause__:
        if isinstance(each, HFValidationError):
            return each
        status = each.response.status_code if isinstance(each, HfHubHTTPError) else None
        if status and status < 500 and status not in _PASSING:
            return each
    return None
