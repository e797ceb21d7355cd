"""Photometric augmentation: weather, lenses, sensors and codecs."""

from functools import cache

import cv2
import numpy as np

from offline_training.data.synthesis.patches import Rng, log_uniform
from tsr_perception.common.arrays import Array, Image
from tsr_perception.inputs.images import encode_jpeg

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]
_TO_GREY = np.tile([0.114, 0.587, 0.299], (3, 1))
_NOISE_SIDE = 512
_SODIUM_REFLECTANCE = 0.03, 0.47, 0.5  # How each channel predicts a paint's reflectance at 589 nm.
SODIUM_LIGHT_PROBABILITY = 0.06


def brightness(image: Image) -> float:
    """The mean level, plus one so that it can divide."""
    return float(sum(cv2.mean(image)[:3]) / 3 + 1)


def apply_sodium_light(rng: Rng, image: Image) -> Image:
    """Return `image` as lit mostly by orange light of one wavelength, in which blue is dark."""
    lamp = np.array([rng.uniform(0.1, 0.55), rng.uniform(0.6, 0.85), 1.15])
    lit = np.outer(lamp, _SODIUM_REFLECTANCE)
    return cv2.transform(image, lit + rng.uniform(0.1, 0.6) * (np.diag(lamp) - lit))


def recolour(rng: Rng, image: Image) -> Image:
    if rng.random() < SODIUM_LIGHT_PROBABILITY:
        return apply_sodium_light(rng, image)
    saturation = 0.0 if rng.random() < 0.03 else rng.uniform(0.55, 1.45)
    mixing = _TO_GREY + saturation * (np.eye(3) - _TO_GREY + rng.normal(0, 0.04, (3, 3)))
    return cv2.transform(image, mixing)


def repaint_scenery(rng: Rng, image: Image) -> Image:
    """Return `image` with its colours permuted, saturated or scaled, to resemble another scene."""
    mixing = np.eye(3)[rng.permutation(3)] if rng.random() < 0.5 else np.eye(3)
    saturating = _TO_GREY + log_uniform(rng, 0.8, 3) * (np.eye(3) - _TO_GREY)
    return cv2.transform(image, saturating @ mixing * log_uniform(rng, 0.5, 1.8))


def expose(rng: Rng, image: Image) -> Image:
    """Gamma, gain, white balance and haze. A dark picture is not darkened to nothing."""
    lowest_gain = min(1.0, max(0.25, 28 / brightness(image)))
    gain = log_uniform(rng, lowest_gain, 1.7) * np.exp(rng.normal(0, 0.07, 3))
    gamma = log_uniform(rng, 0.6, 1.4 if lowest_gain < 0.6 else 1.0)
    # Fog, or the glare of a windscreen.
    haze = rng.uniform(0, 0.45) * min(gain[1], 1) if rng.random() < 0.25 else 0
    curve = (_LEVELS**gamma * gain * (1 - haze) + haze) * 255 + 0.5
    return cv2.LUT(image, curve.clip(0, 255).astype(np.uint8))


def motion_blur(rng: Rng, image: Image, longest_px: float) -> Image:
    """Motion blur."""
    reach = rng.uniform(0.3, 1) * longest_px / 2
    angle, half = rng.uniform(0, np.pi), int(reach) + 1
    steps = np.linspace(-reach, reach, 16)[:, None] * (np.sin(angle), np.cos(angle)) + half
    kernel = np.zeros((2 * half + 1, 2 * half + 1), np.float32)
    np.add.at(kernel, tuple(np.rint(steps).astype(int).T), 1 / 16)
    return cv2.filter2D(image, -1, kernel)


@cache
def _noise_bank() -> Array:
    return np.random.default_rng(0).normal(size=(_NOISE_SIDE, _NOISE_SIDE, 3)).astype(np.float32)


def add_noise(rng: Rng, image: Image, sigma: float) -> Image:
    height, width = image.shape[:2]
    top, left = rng.integers(_NOISE_SIDE - height), rng.integers(_NOISE_SIDE - width)
    noise = _noise_bank()[top : top + height, left : left + width]
    return cv2.addWeighted(image, 1, noise, sigma, 0, dtype=cv2.CV_8U)


def compress(image: Image, quality: int) -> Image:
    encoded = np.frombuffer(encode_jpeg(image, quality), np.uint8)
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


def sharpen(image: Image, amount: float) -> Image:
    return cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (5, 5), 0), -amount, 0)


def through_bayer(image: Image) -> Image:
    """One colour a pixel, and the rest interpolated, which fringes each sharp edge."""
    mosaic = image[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = image[::2, ::2, 2], image[1::2, 1::2, 0]
    return cv2.cvtColor(mosaic, cv2.COLOR_BayerBG2BGR)


def machine_camera(rng: Rng, image: Image) -> Image:
    """As a vehicle's own camera gives it: sharp, uncompressed, and with its highlights clipped."""
    image = sharpen(image, rng.uniform(0, 1.2))
    if rng.random() < 0.6:
        level = log_uniform(rng, 35, 210)
        gain = min(level / brightness(image), 3) * np.exp(rng.normal(0, 0.06, 3))
        image = cv2.transform(image, np.diag(gain))
    image = add_noise(rng, image, rng.uniform(0.03, 0.3) * brightness(image) ** 0.5)
    if rng.random() < 0.7:
        image = through_bayer(image)
    if rng.random() < 0.5:  # Colour correction strengthens the fringes too.
        image = cv2.transform(image, _TO_GREY + rng.uniform(1, 1.7) * (np.eye(3) - _TO_GREY))
    return sharpen(image, rng.uniform(0, 0.8)) if rng.random() < 0.3 else image


def other_camera(rng: Rng, image: Image, blur_px: float) -> Image:
    """The picture (under 512 px) as another camera on another day might have taken it."""
    if rng.random() < 0.6:
        image = recolour(rng, image)
    if rng.random() < 0.8:
        image = expose(rng, image)
    optics = rng.random()
    if optics < 0.15:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1) * blur_px)
    elif optics < 0.3:
        image = motion_blur(rng, image, 4 * blur_px)
    elif optics < 0.45:
        image = sharpen(image, rng.uniform(0.3, 1.5))
    if rng.random() < 0.45:
        image = add_noise(rng, image, rng.uniform(0.1, 0.7) * brightness(image) ** 0.5)
    if rng.random() < 0.15:
        image = compress(image, int(rng.integers(30, 95)))
    return image
