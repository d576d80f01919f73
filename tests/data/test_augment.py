import jax
import numpy as np
import pydantic
import pytest

from jaxda.data.images.augment import Augmentation, augment

COPIES = 200


def run(image, seed=0, **settings):
    images = np.broadcast_to(np.uint8(image), (COPIES, *np.shape(image)))
    compiled = jax.jit(augment, static_argnums=2)
    return np.asarray(compiled(images, jax.random.key(seed), Augmentation(**settings)))


def assert_fills(values, low, high):
    """The values stay in the range, and come close to both of its ends."""
    np.testing.assert_allclose([values.min(), values.max()], [low, high], atol=0.04 * (high - low))


def spot_positions(**settings):
    """Where a spot 8 pixels right of the centre of a 31 × 41 image goes, relative to the centre."""
    image = np.zeros((31, 41, 1))
    image[14:17, 27:30] = 255
    mass = run(image, **settings)[..., 0]
    y, x = np.indices(mass.shape[1:])
    return [(mass * axis).sum((1, 2)) / mass.sum((1, 2)) for axis in (y - 15, x - 20)]


def test_off_by_default():
    image = np.arange(12).reshape(2, 2, 3)
    assert not Augmentation().enabled
    np.testing.assert_array_equal(run(image)[0], image.astype(np.float32), strict=True)


def test_flip_mirrors_half_of_the_images():
    rows = run([[[1], [2]]], flip=True).reshape(COPIES, 2)
    assert np.unique(rows, axis=0).tolist() == [[1, 2], [2, 1]]
    assert 0.4 < np.mean(rows[:, 0] == 2) < 0.6


def test_shift_is_a_fraction_of_each_side():
    y, x = spot_positions(shift=0.2)
    assert_fills(y, -6.2, 6.2)
    assert_fills(x - 8, -8.2, 8.2)
    assert abs(np.corrcoef(y, x)[0, 1]) < 0.2


def test_rotation_is_in_degrees_about_the_centre():
    y, x = spot_positions(rotate=40)
    assert_fills(np.rad2deg(np.arctan2(y, x)), -40, 40)
    np.testing.assert_allclose(np.hypot(y, x), 8, atol=0.1)


def test_zoom_is_about_the_centre():
    y, x = spot_positions(zoom=0.25)
    assert_fills(x, 6, 10)
    np.testing.assert_allclose(y, 0, atol=1e-3)


def test_warping_brings_in_no_black_border_and_mixes_no_channels():
    warped = run(np.full((8, 8, 3), [50, 100, 200]), shift=0.5, rotate=90, zoom=0.5)
    np.testing.assert_allclose(warped, np.full(warped.shape, [50, 100, 200]), rtol=1e-5)


def test_brightness_adds_one_offset():
    change = run([[[100, 120, 140]]], brightness=0.2)[:, 0, 0] - [100, 120, 140]
    assert_fills(change, -51, 51)
    assert np.ptp(change, axis=1).max() < 1e-3


def test_contrast_keeps_the_mean():
    rows = run([[[80], [120]]], contrast=0.5).reshape(COPIES, 2)
    np.testing.assert_allclose(rows.mean(1), 100, rtol=1e-5)
    assert_fills(rows[:, 1] - rows[:, 0], 20, 60)


def test_colour_has_a_gain_and_an_offset_per_channel():
    dark, light = run([[[50] * 3], [[150] * 3]], color=0.2)[:, :, 0].swapaxes(0, 1)
    gain = (light - dark) / 100
    assert_fills(gain, 0.8, 1.2)
    assert_fills(dark - 50 * gain, -25.5, 25.5)
    assert abs(np.corrcoef(gain[:, 0], gain[:, 1])[0, 1]) < 0.2


def test_channels_invert_independently():
    pixels = run([[[55] * 3]], invert=0.3).reshape(COPIES, 3)
    assert np.unique(pixels).tolist() == [55, 200]
    assert np.mean(pixels == 200) == pytest.approx(0.3, abs=0.06)
    assert len(np.unique(pixels, axis=0)) == 8


def test_noise_has_its_deviation_and_is_clipped():
    noisy = run(np.full((4, 4, 3), [0, 128, 255]), noise=0.1)
    assert noisy[..., 1].std(axis=(1, 2), ddof=1).mean() == pytest.approx(25.5, rel=0.05)
    assert (noisy.min(), noisy.max()) == (0, 255)


def test_the_key_decides_the_result():
    first, again, other = (run([[[100]]], seed, brightness=0.2) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert (first != other).all()


@pytest.mark.parametrize("wrong", [{"flop": True}, {"zoom": 1}, {"noise": -0.1}, {"invert": 2}])
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(pydantic.ValidationError):
        Augmentation(**wrong)
