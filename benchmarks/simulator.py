"""Simulated cameras and microscopes, on which the noise models' constants are fitted."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

# From a typical sensor's white-balanced primaries to sRGB.
SENSOR_TO_SRGB = np.array([[1.75, -0.6, -0.15], [-0.2, 1.55, -0.35], [0.03, -0.53, 1.5]])
TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]])
CROSS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
TENT = np.outer([1, 2, 1], [1, 2, 1]) / 4


@dataclass(frozen=True)
class Camera:
    """A sensor and the processing that follows it. Lengths are in pixels."""

    lens_blur: float = 0.5
    exposure: float = 1.0
    vignetting: float = 0.0  # how much more gain one side of the frame needs than the other
    full_well: float = 500  # electrons at white
    read_noise: float = 2.0  # electrons
    white_balance: tuple[float, float, float] = (2.0, 1.0, 1.6)
    saturation: float = 1.0  # the share of the colour matrix that is applied
    demosaicer: str = "directional"
    toe: float = 0.0  # how far the tone curve darkens shadows
    black_point: float = 0.0  # tones under this are crushed
    shoulder: float = 0.0  # how far it flattens highlights
    chroma_smoothing: float = 1.0
    chroma_cleaning: float = 0.0  # the share of colour noise that is removed at every scale
    luma_smoothing: float = 0.3  # the share of small detail that is smoothed away
    coring: float = 0.0  # small detail under about this many times the noise is suppressed
    sharpening: float = 0.5
    resize: float = 1.0
    jpeg_quality: int | None = 95
    subsampling: str = "4:2:2"


def random_camera(random: np.random.Generator) -> Camera:
    def pick(*choices):
        return choices[random.integers(len(choices))]

    return Camera(
        lens_blur=random.uniform(0.3, 1.0),
        exposure=pick(0.5, 0.7, 1, 1, 2),
        vignetting=pick(0, 0, 0.5),
        full_well=float(np.exp(random.uniform(np.log(150), np.log(4000)))),
        read_noise=random.uniform(1, 3),
        white_balance=(random.uniform(1.4, 2.4), 1.0, random.uniform(1.3, 2.4)),
        saturation=random.uniform(0.4, 1.1),
        demosaicer=pick("bilinear", "differences", "directional", "directional"),
        toe=random.uniform(0, 1),
        black_point=pick(0, 0, 0.05, 0.12),
        shoulder=random.uniform(0, 0.7),
        chroma_smoothing=pick(0, 0.7, 1.2, 2.0, 3.0, 5.0),
        chroma_cleaning=pick(0, 0, 0.3, 0.5, 0.7),
        luma_smoothing=pick(0, 0.4, 0.8),
        coring=pick(0, 1, 2, 3),
        sharpening=pick(0, 0.4, 0.8),
        resize=pick(1, 1, 1, 1, 0.7, 1.3),
        jpeg_quality=pick(None, 98, 95, 92, 85, 75),
        subsampling=pick("4:4:4", "4:2:2", "4:2:0"),
    )


def photograph(
    scene: np.ndarray, camera: Camera, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit shot of an sRGB scene, and the same shot without noise or compression."""
    matrix = np.eye(3) + camera.saturation * (SENSOR_TO_SRGB - np.eye(3))
    light = camera.exposure * _blur(((scene / 255 + 0.055) / 1.055) ** 2.4, camera.lens_blur)
    rows, columns = np.indices(scene.shape[:2])
    filters = np.eye(3)[rows % 2 + columns % 2]
    electrons_per_unit = camera.full_well / (filters @ camera.white_balance)
    electrons_per_unit /= 1 + camera.vignetting * columns / columns.max()
    mosaic = np.sum(light @ np.linalg.inv(matrix).T * filters, axis=-1).clip(0)
    electrons = random.poisson(mosaic * electrons_per_unit)
    noisy = random.normal(electrons, camera.read_noise) / electrons_per_unit

    def develop(raw: np.ndarray) -> np.ndarray:
        linear = (_demosaic(raw, filters, camera.demosaicer) @ matrix.T).clip(0, 1)
        tones = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
        tones *= 1 - camera.toe * 0.6 * np.exp(-tones / 0.15)
        tones += camera.shoulder * tones**2 * (1 - tones)
        return _finish(
            255 * (tones - camera.black_point).clip(0) / (1 - camera.black_point), camera
        )

    clean, shot = develop(mosaic), develop(noisy)
    error = shot - clean
    shot -= camera.chroma_cleaning * (error - error @ TO_YCC[:1].T)
    shot = shot.round().clip(0, 255).astype(np.uint8)
    if camera.jpeg_quality:
        file = io.BytesIO()
        Image.fromarray(shot).save(
            file, "JPEG", quality=camera.jpeg_quality, subsampling=camera.subsampling
        )
        shot = np.array(Image.open(file))
    return shot, clean


def micrograph(
    scene: np.ndarray, random: np.random.Generator, *, photons: float, excess: float = 0.3
) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit fluorescence frame of a grey scene and its mean, with `photons` at the peak.

    A photomultiplier gives each photon a random gain, whose relative variance is `excess`.
    """
    rate = photons * ndimage.gaussian_filter((scene / 255) ** 3, 1.0)
    gain, offset = 150 / photons, 4
    counts = random.poisson(rate)
    charge = random.gamma(counts / excess, excess) if excess else counts
    frame = random.normal(offset + gain * charge, 0.6)
    return frame.round().clip(0, 255).astype(np.uint8), offset + gain * rate


def _blur(pixels: np.ndarray, width: float) -> np.ndarray:
    return ndimage.gaussian_filter(pixels, width, axes=(0, 1))


def _demosaic(raw: np.ndarray, filters: np.ndarray, method: str) -> np.ndarray:
    def spread(values: np.ndarray, colour: int) -> np.ndarray:
        kernel = CROSS if colour == 1 else TENT
        return ndimage.convolve(values * filters[..., colour], kernel, mode="mirror")

    def along_axes(*taps: float) -> np.ndarray:
        return np.array([ndimage.convolve1d(raw, taps, axis, mode="mirror") for axis in (0, 1)])

    if method == "bilinear":
        return np.stack([spread(raw, colour) for colour in range(3)], axis=-1)
    # Green is corrected by the other colours' curvature, as Hamilton and Adams do.
    guesses = along_axes(-0.25, 0.5, 0.5, 0.5, -0.25)
    green = guesses.mean(axis=0)
    if method == "directional":
        roughness = np.abs(along_axes(1, 0, -1)) + np.abs(along_axes(-1, 0, 2, 0, -1))
        green = np.where(roughness[0] < roughness[1], *guesses)
    green = np.where(filters[..., 1], raw, green)
    return np.stack([green + spread(raw - green, colour) for colour in range(3)], axis=-1)


def _finish(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    ycc = pixels @ TO_YCC.T
    ycc[..., 1:] = _blur(ycc[..., 1:], camera.chroma_smoothing)
    luma = ycc[..., 0]
    # Cameras smooth flat areas and spare edges, so their noise is weakest where it is measured.
    detail = luma - _blur(luma, 1.0)
    activity = _blur(detail**2, 1.5)
    luma -= camera.luma_smoothing * detail / (1 + activity * camera.full_well / 150**2)
    for width in (0.7, 1.4) if camera.coring else ():
        detail = luma - _blur(luma, width)
        threshold = camera.coring * 35 / np.sqrt(camera.full_well) / width
        luma -= 0.8 * detail / (1 + (detail / threshold) ** 2)
    luma += camera.sharpening * (luma - _blur(luma, 1.0))
    pixels = ycc @ np.linalg.inv(TO_YCC).T
    if camera.resize != 1:
        pixels = ndimage.zoom(pixels, (camera.resize, camera.resize, 1))
    return pixels.clip(0, 255)
