"""Random changes to training images, as a pure JAX function."""

import functools

import chex
import jax
import jax.numpy as jnp
import pydantic

from jaxda.data.images.warp import warp

_WHITE = 255.0


class Augmentation(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """How far images may change. Each amount is drawn per image, uniformly within ± its setting.

    Attributes:
        flip: mirror half of the images left to right.
        shift: translation along each axis, as a fraction of the side.
        rotate: in degrees.
        zoom: the scale is 1 ± this.
        brightness: an offset, as a fraction of the full range.
        contrast: the distance from the image's mean is scaled by 1 ± this.
        color: each channel gets a gain of 1 ± this, and an offset of ± half this of the range.
        invert: the probability that a channel is inverted, drawn for each channel.
        noise: the deviation of Gaussian noise, as a fraction of the full range.
        target: whether the target's images change too.
    """

    flip: bool = False
    shift: float = pydantic.Field(default=0.0, ge=0, lt=1)
    rotate: float = pydantic.Field(default=0.0, ge=0, le=180)
    zoom: float = pydantic.Field(default=0.0, ge=0, lt=1)
    brightness: float = pydantic.Field(default=0.0, ge=0, le=1)
    contrast: float = pydantic.Field(default=0.0, ge=0, le=1)
    color: float = pydantic.Field(default=0.0, ge=0, le=1)
    invert: float = pydantic.Field(default=0.0, ge=0, le=1)
    noise: float = pydantic.Field(default=0.0, ge=0, le=1)
    target: bool = True

    @property
    def enabled(self) -> bool:
        return any(self.model_dump(exclude={"target"}).values())

    def __call__(self, images: jax.Array, key: jax.Array) -> jax.Array:
        return augment(images, key, self) if self.enabled else images


def augment(images: jax.Array, key: jax.Array, settings: Augmentation) -> jax.Array:
    """Change images of shape (n, height, width, channels) and scale 0..255, giving float32.

    `settings` is static: whatever is off adds nothing to the compiled program.
    """
    chex.assert_rank(images, 4)
    images = jnp.asarray(images, jnp.float32)
    if not settings.enabled:
        return images
    one = functools.partial(_augment_one, settings=settings)
    return jax.vmap(one)(images, jax.random.split(key, len(images)))


def _augment_one(image: jax.Array, key: jax.Array, settings: Augmentation) -> jax.Array:
    flip_key, warp_key, tone_key, noise_key = jax.random.split(key, 4)
    if settings.flip:
        image = jnp.where(jax.random.bernoulli(flip_key), image[:, ::-1], image)
    if settings.shift or settings.rotate or settings.zoom:
        image = warp(
            image, warp_key, shift=settings.shift, rotate=settings.rotate, zoom=settings.zoom
        )
    image = _tone(image, tone_key, settings)
    if settings.noise:
        image += _WHITE * settings.noise * jax.random.normal(noise_key, image.shape, image.dtype)
    return jnp.clip(image, 0, _WHITE)


def _tone(image: jax.Array, key: jax.Array, settings: Augmentation) -> jax.Array:
    brightness_key, contrast_key, color_key, invert_key = jax.random.split(key, 4)
    per_channel = (1, 1, image.shape[-1])
    if settings.contrast:
        image += settings.contrast * _signed(contrast_key) * (image - image.mean())
    if settings.brightness:
        image += _WHITE * settings.brightness * _signed(brightness_key)
    if settings.color:
        gain, offset = settings.color * _signed(color_key, (2, *per_channel))
        image = (1 + gain) * image + _WHITE / 2 * offset
    if settings.invert:
        inverted = jax.random.bernoulli(invert_key, settings.invert, per_channel)
        image = jnp.where(inverted, _WHITE - image, image)
    return image


def _signed(key: jax.Array, shape: tuple[int, ...] = ()) -> jax.Array:
    return jax.random.uniform(key, shape, jnp.float32, minval=-1, maxval=1)
