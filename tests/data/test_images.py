import struct
import zlib

import numpy as np
import pydantic
import pytest
from PIL import Image

from jaxda.data.dataset import Dataset
from jaxda.data.images import encoder as image_encoder
from jaxda.data.images.collection import Images
from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.read import read
from jaxda.errors import InputError


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def encode(inputs, **settings):
    return ImageEncoder(**settings).encode(Dataset("set", inputs))


def as_files(folder, images):
    paths = [folder / f"{i}.png" for i in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    return Images.from_paths(paths)


def palette():
    image = Image.new("P", (8, 8), 1)
    image.putpalette([0, 0, 0, 10, 20, 30])
    return image


@pytest.mark.parametrize(
    ("name", "image", "options", "colour"),
    [
        ("grey.png", Image.new("L", (8, 8), 77), {}, [77] * 3),
        ("bits.png", Image.new("1", (8, 8), 1), {}, [255] * 3),
        ("deep.png", Image.new("I;16", (8, 8), 100 * 257), {}, [100] * 3),
        ("deep.tif", Image.new("I;16B", (8, 8), 100 * 257), {}, [100] * 3),
        ("deep.pgm", Image.new("I", (8, 8), 100 * 257), {}, [100] * 3),
        ("float.tif", Image.new("F", (8, 8), 0.2), {}, [51] * 3),
        ("opaque.png", Image.new("RGBA", (8, 8), (1, 2, 3, 255)), {}, [1, 2, 3]),
        ("veiled.png", Image.new("RGBA", (8, 8), (0, 0, 255, 51)), {}, [204, 204, 255]),
        ("clear.png", Image.new("LA", (8, 8), (0, 0)), {}, [255] * 3),
        ("palette.gif", palette(), {}, [10, 20, 30]),
        ("keyed.png", palette(), {"transparency": 1}, [255] * 3),
        ("print.jpg", Image.new("CMYK", (8, 8), (255, 0, 0, 0)), {}, [0, 255, 255]),
        ("misnamed.JPG", Image.new("RGB", (8, 8), (4, 5, 6)), {"format": "png"}, [4, 5, 6]),
    ],
)
def test_every_mode_gives_its_colour(tmp_path, name, image, options, colour):
    image.save(tmp_path / name, **options)
    dataset = read(str(tmp_path / name))
    assert dataset.ids.tolist() == [name]
    assert ImageEncoder(size=4).encode(dataset)[:].reshape(16, 3).tolist() == [colour] * 16


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_exif_rotation_is_applied(tmp_path, suffix):
    upright, exif = noise(8, 8, 3), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(
        path := tmp_path / f"a.{suffix}", exif=exif, lossless=True
    )
    np.testing.assert_array_equal(encode(Images.from_paths([path]), size=8)[0], upright)


def test_a_large_jpeg_decoded_small_looks_the_same(tmp_path):
    image = Image.fromarray(noise(6, 6, 3)).resize((600, 600), Image.Resampling.BICUBIC)
    image.save(tmp_path / "a.jpg", quality=95)
    expected = np.asarray(image.resize((16, 16), Image.Resampling.BICUBIC), int)
    actual = encode(Images.from_paths([tmp_path / "a.jpg"]), size=16)[0]
    assert np.abs(actual - expected).mean() < 2


@pytest.mark.parametrize("size", [8, 64])
@pytest.mark.parametrize("kept", [0, 20, 300])
def test_a_corrupt_image_is_named_once_it_is_needed(tmp_path, size, kept):
    rows = encode(as_files(tmp_path, noise(3, 16, 16, 3)), size=size)
    (path := tmp_path / "1.png").write_bytes(path.read_bytes()[:kept])
    assert rows[np.array([0, 2])].shape == (2, size, size, 3)
    with pytest.raises(InputError, match=r"1\.png is cut short, damaged or not an image"):
        rows[:]


@pytest.mark.parametrize("side", [9000, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    Image.new("L", (1, 1)).save(path := tmp_path / "huge.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"huge\.png is over the limit of 80,000,000 pixels"):
        encode(Images.from_paths([path]), size=8)[:]


def test_resizes_the_shorter_side_and_crops_the_centre(tmp_path):
    image = noise(60, 90, 3)
    resized = Image.fromarray(image).resize((48, 32), Image.Resampling.BICUBIC)
    actual = encode(as_files(tmp_path, [image]), size=28, crop_fraction=0.875)[0]
    np.testing.assert_allclose(actual, np.asarray(resized, int)[2:30, 10:38], atol=1)


@pytest.mark.parametrize("shape", [(12, 12), (12, 12, 3), (9, 14, 3), (30, 17), (20, 20, 4)])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("crop_fraction", [1.0, 0.8])
def test_arrays_and_files_give_the_same_pixels(
    tmp_path, monkeypatch, shape, channels, crop_fraction
):
    monkeypatch.setattr(image_encoder, "_BLOCK_VALUES", 1000)
    images = noise(5, *shape)
    settings = {"size": 12, "channels": channels, "crop_fraction": crop_fraction}
    expected = encode(as_files(tmp_path, images), **settings)[:]
    np.testing.assert_array_equal(encode(images, **settings)[:], expected, strict=True)


@pytest.mark.parametrize("rows", [slice(None), slice(1, 4), slice(0), np.array([4, 0, 0]), 2, -1])
@pytest.mark.parametrize("on_disk", [False, True])
def test_rows_index_like_an_array(tmp_path, rows, on_disk):
    images = noise(5, 64, 64, 3)
    encoded = encode(as_files(tmp_path, images) if on_disk else images, size=64)
    assert (encoded.shape, encoded.dtype) == (images.shape, images.dtype)
    np.testing.assert_array_equal(encoded[rows], images[rows], strict=True)


@pytest.mark.parametrize(
    "convert",
    [lambda x: x / 255, lambda x: x.astype(np.int64), lambda x: x.transpose(0, 3, 1, 2)],
    ids=["floats", "wide integers", "channels first"],
)
def test_other_array_layouts(convert):
    images = noise(2, 6, 6, 3)
    np.testing.assert_array_equal(encode(convert(images), size=6)[:], images)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((2, 5, 5, 2)), r"shape \(2, 5, 5, 2\)"),
        (np.zeros((0, 5, 5)), r"shape \(0, 5, 5\)"),
        (np.full((2, 5, 5), 256), "256, outside 0..255"),
        (np.full((2, 5, 5), -0.5), "-0.5, outside 0..1"),
        (np.stack([np.zeros((5, 5)), np.full((5, 5), np.nan)]), "image 1 .* nan"),
        (np.zeros((2, 25)), "set holds rows of features, but the model takes images"),
    ],
)
def test_arrays_that_are_not_images(array, cause):
    with pytest.raises(InputError, match=cause):
        encode(array, size=5)


def test_take_composes_and_concatenate_keeps_order(tmp_path):
    images = noise(6, 4, 4, 3)
    joined = Images.concatenate(
        [Images.from_array(images[:3]).take([2, 0]), as_files(tmp_path, images[3:])]
    )
    np.testing.assert_array_equal(
        encode(joined.take([4, 1, 2]).take([1, 2, 0]), size=4)[:], images[[0, 3, 5]]
    )
    assert len(joined.take([])) == 0


def test_fingerprints_follow_content_alone(tmp_path):
    images = noise(2, 4, 4)[[0, 1, 0]]
    for kept in Images.from_array(images), as_files(tmp_path, images):
        first, second, third = kept.fingerprints(np.arange(3))
        assert first == third != second
        assert kept.take([1]).fingerprints([0]) == [second]
    reshaped = Images.from_array(images.reshape(3, 2, 8))
    assert reshaped.fingerprints([0]) != Images.from_array(images).fingerprints([0])


def test_typical_size_is_the_median_shorter_side(tmp_path):
    assert as_files(tmp_path, [noise(90, 99), noise(50, 20), noise(5, 5)]).typical_size() == 20
    assert Images.from_array(noise(100, 9, 7)).typical_size() == 7


@pytest.mark.parametrize("wrong", [{"size": 0}, {"channels": 2}, {"crop_fraction": 1.5}, {"x": 1}])
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(pydantic.ValidationError):
        ImageEncoder(**{"size": 8} | wrong)
