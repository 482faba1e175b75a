"""Varied pictures whose noise is known, made from the tuning images alone."""

import io
from collections.abc import Iterator
from functools import cache

import numpy as np
from PIL import Image
from scipy import fft, ndimage

import dldenoise
from benchmarks.common import load_images
from benchmarks.simulator import TO_YCC, photograph, random_camera

Pair = tuple[np.ndarray, np.ndarray]  # noisy and clean, shaped (H, W, colours)
Random = np.random.Generator
_SIDE = 256


def cases(seed: int) -> Iterator[Pair]:
    """A camera's shot in colour and grey, a detector's frame, and pictures without noise."""
    random = np.random.default_rng(seed)
    shot = _shot(random)
    grey = tuple(_grey(each) for each in shot)
    clean = _saved(_scene(random, random.choice([0.6, 0.8, 1, 1, 1, 1.4]), textures=0.3), random)
    for noisy, truth in (shot, (grey[0].round(), grey[1]), _frame(random)):
        yield noisy, truth
        part = _crop(noisy, random)
        yield noisy[part], truth[part]
    for picture in (clean, _grey(clean).round()):
        part = picture[_crop(picture, random) if random.random() < 0.5 else ...]
        yield part, part


def busy_cases(seed: int) -> Iterator[Pair]:
    """Clean pictures with few flat places, whose texture is the easiest to take for noise."""
    random = np.random.default_rng([seed, 1])
    grey, colour = (
        max((_part_of(name, random) for _ in range(3)), key=_least_detail)
        for name in ("tune-grey", "tune-colour")
    )
    if random.random() < 0.6:
        # The colour images are few, so a grey one gets tints, some of them from another.
        other = _resized(_part_of("tune-grey", random), len(grey)) - 128
        tints = ndimage.gaussian_filter(other, 1) * random.normal(0, 0.1, 3)
        colour = _tinted(grey[..., 0], random) + tints
    for picture in (grey, _saved(colour, random)):
        yield picture, picture


def _part_of(name: str, random: Random) -> np.ndarray:
    images = list(load_images(name).values())
    image = np.atleast_3d(np.rot90(images[random.integers(len(images))], random.integers(4)))
    side = int(min(*image.shape[:2], 320) * random.uniform(0.6, 1))
    top, left = (random.integers(length - side + 1) for length in image.shape[:2])
    part = image[top : top + side, left : left + side]
    return _resized(part, int(side * random.choice([0.6, 0.8, 1, 1, 1, 1.2]))).round().clip(0, 255)


def _least_detail(pixels: np.ndarray) -> float:
    steps = np.abs(np.diff(pixels[..., 0]))
    return float(np.quantile(ndimage.uniform_filter(steps, 16)[::4, ::4], 0.1))


def _shot(random: Random) -> Pair:
    # At full size, a large sensor's picture is far softer than the tuning images.
    scene = _scene(random, _log_uniform(random, 1, 3.5), textures=0.06, is_grainy=False)
    if random.random() < 0.4:
        scene = _among_plain_surfaces(scene, random)
    noisy, clean = photograph(scene, random_camera(random), random)
    if random.random() < 0.15:
        side = int(len(noisy) * random.choice([0.5, 0.75, 1.5]))
        return _saved(_resized(noisy, side), random), _resized(clean, side)
    return noisy.astype(float), clean


def _frame(random: Random) -> Pair:
    """Read noise or photon noise, which may be smeared, as a scan or a detector gives it."""
    scene = _scene(random, _log_uniform(random, 0.8, 2.5), textures=0.1, is_grainy=False)
    scene = _grey(scene) if random.random() < 0.7 else scene
    if random.random() < 0.35:
        scene, gain = 255 * (scene / 255) ** random.uniform(1, 3), _log_uniform(random, 0.3, 25)
        noise = gain * random.poisson(scene / gain) - scene + random.normal(0, 0.5, scene.shape)
    else:
        noise = random.normal(0, _log_uniform(random, 2, 30), scene.shape)
    if random.random() < 0.6:
        widths = _log_uniform(random, 0.35, 1.6) * np.array([random.choice([0, 1, 1, 1]), 1, 0])
        smeared = ndimage.gaussian_filter(noise, widths)
        noise = smeared * np.sqrt(noise.std() / smeared.std()) + random.choice([0, 0, 0.3]) * noise
    noisy = scene + noise
    return (_saved(noisy, random) if random.random() < 0.25 else noisy), scene


@cache
def _without_grain(name: str) -> list[np.ndarray]:
    """Enlarged film grain would pass for the camera's noise, and teach that noise is detail."""
    return [
        dldenoise.denoise(image, 4, channel_axis=-1 if image.ndim == 3 else None, dtype="float32")
        for image in load_images(name).values()
    ]


def _scene(random: Random, zoom: float, textures: float, is_grainy: bool = True) -> np.ndarray:
    chance = random.random()
    if chance < textures:
        scene = _tinted(_texture(random), random)
    else:
        name = "tune-grey" if chance > 0.65 else "tune-colour"
        images = list(load_images(name).values()) if is_grainy else _without_grain(name)
        image = np.atleast_3d(np.rot90(images[random.integers(len(images))], random.integers(4)))
        side = min(int(_SIDE / zoom), *image.shape[:2])
        top, left = (random.integers(length - side + 1) for length in image.shape[:2])
        scene = _resized(image[top : top + side, left : left + side], int(side * zoom) // 2 * 2)
        scene = scene[:_SIDE, :_SIDE]
        scene = _tinted(scene[..., 0], random) if scene.shape[-1] == 1 else scene
    if random.random() < 0.7:
        scene = 255 * (scene.clip(0) / 255) ** random.uniform(0.8, 1.6)
        scene = _grey(scene) + random.uniform(1, 2) * (scene - _grey(scene))
        scene = random.permutation(scene * [1, random.uniform(0.7, 1), random.uniform(0.4, 1)], 2)
    if random.random() < 0.04:
        scene = ndimage.gaussian_filter(scene, (30, 30, 0))
    return scene.clip(0, 255)


def _among_plain_surfaces(scene: np.ndarray, random: Random) -> np.ndarray:
    """Walls, sky and shadows: the noise is read there, but is not as strong there as elsewhere."""
    for _ in range(random.integers(1, 4)):
        outline, shading = (_rough(random, 3, len(scene))[..., None] for _ in range(2))
        colour = 255 * random.random() ** 1.5 * (1 - random.random(3) * random.random())
        cover = np.clip(20 * (outline - random.uniform(0.3, 1.3)), 0, 1)
        scene = scene + cover * (colour * np.exp(0.03 * shading) - scene)
    return scene.clip(0, 255)


def _texture(random: Random) -> np.ndarray:
    """Heaped blades and pebbles, or a rough surface: a picture with no flat place."""
    texture = _rough(random, random.uniform(0.8, 1.5))
    if random.random() < 0.7:
        size, stretch = _log_uniform(random, 2, 9), _log_uniform(random, 1, 6)
        reach = int(size * stretch**0.5 * 1.5) + 1
        heap, places = np.zeros((_SIDE + 2 * reach,) * 2), np.arange(-reach, reach)
        places = places[:, None] + 1j * places
        count = min(int((_SIDE / size) ** 2), 3000)
        for depth, (top, left) in enumerate(random.integers(_SIDE, size=(count, 2))):
            turned = places * np.exp(2j * np.pi * random.random()) / random.uniform(0.5, 1.5)
            radii = (turned.real**2 / stretch + turned.imag**2 * stretch) / size**2
            shade = random.normal(2 * depth / count, 0.6) - 0.7 * radii
            np.copyto(heap[top:, left:][: 2 * reach, : 2 * reach], shade, where=radii < 1)
        texture = heap[reach:-reach, reach:-reach] + random.uniform(0.1, 0.5) * texture
    texture = ndimage.gaussian_filter(texture, random.uniform(0.3, 0.9))
    texture = np.exp(random.uniform(0.15, 0.45) * (texture - texture.mean()) / texture.std())
    return random.uniform(70, 130) * texture


def _rough(random: Random, slope: float, side: int = _SIDE) -> np.ndarray:
    radii = np.hypot.outer(np.arange(side), np.arange(side)) + random.uniform(2, 12)
    field = fft.idctn(random.normal(size=radii.shape) / radii**slope)
    return (field - field.mean()) / field.std()


def _tinted(grey: np.ndarray, random: Random) -> np.ndarray:
    """Colours that follow the tones, and drift across the picture."""
    palette = random.normal(0, random.uniform(0.03, 0.2), (3, 5))
    tints = [
        np.interp(grey, np.linspace(0, 255, 5), row)
        + random.uniform(0, 0.1) * _rough(random, 1.9, len(grey))
        for row in palette
    ]
    return grey[..., None] * np.exp(np.dstack(tints))


def _saved(pixels: np.ndarray, random: Random) -> np.ndarray:
    pixels = pixels.round().clip(0, 255)
    if random.random() < 0.6:
        return pixels
    file = io.BytesIO()
    image = Image.fromarray(pixels.squeeze().astype(np.uint8))
    image.save(file, "JPEG", quality=int(random.integers(75, 98)))
    return np.atleast_3d(np.array(Image.open(file), float))


def _resized(pixels: np.ndarray, side: int) -> np.ndarray:
    planes = (Image.fromarray(plane) for plane in np.moveaxis(pixels, -1, 0).astype(np.float32))
    return np.dstack([plane.resize((side, side), Image.LANCZOS) for plane in planes]).astype(float)


def _crop(pixels: np.ndarray, random: Random) -> tuple[slice, ...]:
    side = min(int(random.integers(56, 144)), len(pixels))
    return tuple(slice(at, at + side) for at in random.integers(len(pixels) - side + 1, size=2))


def _grey(pixels: np.ndarray) -> np.ndarray:
    return pixels @ TO_YCC[:1].T


def _log_uniform(random: Random, least: float, most: float) -> float:
    return float(np.exp(random.uniform(np.log(least), np.log(most))))
