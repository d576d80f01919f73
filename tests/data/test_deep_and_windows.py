"""Images of over 8 bits, windows of signals, and MATLAB's text."""

import struct
import zlib

import h5py
import numpy as np
import pytest
from PIL import Image

from jaxda.config.request import Request
from jaxda.data.dataset import Dataset
from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.labels import find_classes
from jaxda.data.read import read
from jaxda.errors import InputError
from jaxda.predictor.export_inputs import exported_input
from jaxda.run.job import Job

RANDOM = np.random.default_rng(0)
RAMP = np.arange(256).reshape(16, 16)


def planned(source, target, *settings):
    request = Request.to_adapt([str(source)], str(target), None, ["method.name=coral", *settings])
    return Job.plan(request, None, None).task.problem


def stretched(top):
    return np.rint(RAMP * (top / 255)).astype(np.uint16)


@pytest.mark.parametrize("top", [1023, 4095, 65535])
def test_deep_images_share_one_scale_that_the_model_keeps(tmp_path, top):
    for name in ("s/a/0", "s/a/1", "s/b/0", "s/b/1", "t/0", "t/1"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        dimming = 4 if name.startswith("t") else 1
        Image.fromarray(stretched(top) // dimming).save(tmp_path / f"{name}.png")
    problem = planned(tmp_path / "s", tmp_path / "t", "model.image_size=16")
    np.testing.assert_array_equal(problem.source.rows[0][..., 0], RAMP)
    stored = ImageEncoder.model_validate_json(problem.inputs.encoder.model_dump_json())
    dim = stored.encode(read(str(tmp_path / "t/0.png")))[0][..., 0]
    np.testing.assert_allclose(dim, RAMP / 4, atol=1)


def encoded(dataset):
    return ImageEncoder(size=16).scaled_to([dataset]).encode(dataset)[0]


@pytest.mark.parametrize("top", [255, 4095])
@pytest.mark.parametrize("dtype", [np.uint16, np.int64])
def test_deep_arrays(top, dtype):
    np.testing.assert_array_equal(
        encoded(Dataset("X", stretched(top)[None].astype(dtype)))[..., 0], RAMP
    )


def test_a_dim_file_keeps_its_contrast(tmp_path):
    Image.fromarray((RAMP // 2).astype(np.uint16)).save(tmp_path / "a.png")
    np.testing.assert_allclose(encoded(read(str(tmp_path / "a.png")))[..., 0], RAMP, atol=1)


def png(path, values):
    """Pillow writes 16 bits only for plain grey."""
    kind = {2: 4, 3: 2, 4: 6}[values.shape[2]]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 16, 16, 16, kind, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return read(str(path))


def test_twelve_bits_of_colour(tmp_path):
    colours = np.dstack([stretched(4095), stretched(4095).T, stretched(4095)[::-1]])
    expected = np.dstack([RAMP, RAMP.T, RAMP[::-1]])
    np.testing.assert_array_equal(encoded(png(tmp_path / "a.png", colours)), expected)


@pytest.mark.parametrize("opaque", [4095, 65535])
@pytest.mark.parametrize("channels", [1, 3])
def test_twelve_bits_with_alpha_look_like_eight(tmp_path, opaque, channels):
    Image.fromarray(np.dstack([RAMP] * channels + [RAMP.T]).astype(np.uint8)).save(
        tmp_path / "8.png"
    )
    expected = encoded(read(str(tmp_path / "8.png")))
    values = np.dstack([stretched(4095)] * channels + [stretched(opaque).T])
    np.testing.assert_array_equal(encoded(png(tmp_path / "a.png", values)), expected)
    if channels == 3:
        np.testing.assert_array_equal(encoded(Dataset("X", values[None])), expected)


def negative(path, values):
    Image.fromarray(values).save(path, tiffinfo={262: 0})
    return read(str(path))


@pytest.mark.parametrize("top", [4095, 65535])
@pytest.mark.parametrize("counts_from_own_top", [True, False])
def test_a_tiff_in_which_zero_is_white(tmp_path, top, counts_from_own_top):
    dataset = negative(tmp_path / "a.tif", (top if counts_from_own_top else 65535) - stretched(top))
    np.testing.assert_array_equal(encoded(dataset)[..., 0], RAMP)


def test_such_a_tiff_for_a_model_of_eight_bits_and_for_one_that_learned_from_negatives(tmp_path):
    dataset = negative(tmp_path / "a.tif", 65535 - stretched(65535))
    np.testing.assert_array_equal(ImageEncoder(size=16).encode(dataset)[0][..., 0], RAMP)
    stored = ImageEncoder(size=16, white=65535)
    np.testing.assert_array_equal(stored.encode(dataset)[0][..., 0], 255 - RAMP)


def test_an_image_far_deeper_than_the_models_is_refused(tmp_path):
    Image.fromarray(stretched(65535)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"a\.png has values from 0 to 65535.* 0 to 4095"):
        ImageEncoder(size=16, white=4095).encode(read(str(tmp_path / "a.png")))[0]


def test_a_stray_image_is_named(tmp_path):
    for name in ("cat/0.png", "dog/0.png", "logo.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (2, 2)).save(tmp_path / name)
    with pytest.raises(InputError, match=r"no class for logo\.png; .*class folder"):
        find_classes(read(str(tmp_path)))


@pytest.mark.parametrize(
    "windows",
    [
        RANDOM.random((20, 6, 26)),
        RANDOM.integers(-128, 128, (20, 40, 8)),
        RANDOM.normal(size=(20, 9, 9)),
    ],
)
def test_windows_of_signals_are_learned_from_whole(tmp_path, windows):
    np.savez(path := tmp_path / "a.npz", X=windows, y=np.arange(20) % 2)
    problem, flat = planned(path, path), windows.reshape(20, -1).astype(np.float32)
    np.testing.assert_array_equal(problem.target, flat)
    inputs = problem.inputs
    for later in (path, windows):
        np.testing.assert_array_equal(inputs.encode(next(inputs.chunks(later))), flat)
    np.testing.assert_array_equal(exported_input(inputs.encoder).encode(np.float32(windows)), flat)
    with pytest.raises(InputError, match=r"windows of shape .*but the model takes"):
        inputs.encode(next(inputs.chunks(windows.reshape(20, 1, -1))))


@pytest.mark.parametrize(
    ("shape", "settings"),
    [((20, 8, 8), []), ((20, 62, 47), []), ((20, 6, 26), ["model.name=lenet"])],
)
def test_images_stay_images(tmp_path, shape, settings):
    np.savez(path := tmp_path / "a.npz", X=RANDOM.random(shape), y=np.arange(20) % 2)
    assert planned(path, path, *settings).kind == "images"


def characters(file, name, rows):
    file[name] = np.array([list(map(ord, row)) for row in rows], np.uint16).T
    file[name].attrs["MATLAB_class"] = np.bytes_("char")
    return file[name].ref


def cells(file, name, texts):
    references = [characters(file, f"#refs#/{n}", [text]) for n, text in enumerate(texts)]
    file.create_dataset(name, data=[references], dtype=h5py.ref_dtype)
    file[name].attrs["MATLAB_class"] = np.bytes_("cell")


def matlab_file(path, write_labels):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["x"] = np.ones((2, 3))
        write_labels(file)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return str(path)


@pytest.mark.parametrize(
    ("write", "stored", "expected"),
    [
        (characters, ["M", "F", "M"], ["M", "F", "M"]),
        (characters, ["MFM"], ["M", "F", "M"]),
        (characters, ["cat ", "émeu", "cat "], ["cat", "émeu", "cat"]),
        (cells, ["cat", "émeu", "cat"], ["cat", "émeu", "cat"]),
    ],
)
def test_text_in_a_matlab_7_3_file(tmp_path, write, stored, expected):
    path = matlab_file(tmp_path / "a.mat", lambda file: write(file, "y", stored))
    assert read(path).labels.tolist() == expected


def test_a_matlab_object_gets_a_message(tmp_path):
    def categorical(file):
        file["y"] = np.ones((6, 1), np.uint32)
        file["y"].attrs.update(MATLAB_class=np.bytes_("categorical"), MATLAB_object_decode=3)

    with pytest.raises(InputError, match=r"'y' is a MATLAB categorical.*cellstr"):
        read(matlab_file(tmp_path / "a.mat", categorical))
