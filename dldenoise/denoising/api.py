"""The Python interface for denoising arrays."""

import threading
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from dldenoise.denoising.pipeline import Progress, denoise_tile, map_tiles, tile_memory
from dldenoise.denoising.planning import Plan, make_plan, measure_parts
from dldenoise.denoising.tiles import Tile
from dldenoise.errors import InputError, OptionError
from dldenoise.kernels.threads import use_threads
from dldenoise.noise.model import NoiseModel
from dldenoise.settings import Settings

#: Further tiles run side by side only while they stay under this many bytes in all.
_WORKING_BYTES = 2**30


def denoise(
    image: ArrayLike,
    sigma: float | None = None,
    *,
    channel_axis: int | None = None,
    axes: str | None = None,
    quality: str = Settings.quality,
    refine: bool = Settings.refine,
    mask: ArrayLike | None = None,
    noise: str = Settings.noise,
    strength: float = Settings.strength,
    pursuit: str = Settings.pursuit,
    update: str = Settings.update,
    duc: int = Settings.duc,
    iterations: int | None = None,
    patch_size: int | None = None,
    atoms: int | None = None,
    gain: float | None = None,
    train_patches: int | Literal["all"] | None = None,
    incoherence: float = Settings.incoherence,
    dictionary: ArrayLike | None = None,
    seed: int = Settings.seed,
    threads: int | None = None,
    dtype: DTypeLike | None = None,
    progress: Progress = lambda _: None,
) -> Any:
    """Denoise an image or a stack with a dictionary learned from it.

    K-SVD denoising (Elad and Aharon, 2006; Smith and Elad, 2013) gives a first picture. That then
    guides rounds that combine similar patches (after Herbreteau and Kervrann, 2022 and 2024).

    Args:
        image: Integers or real numbers, in any units. NaN and infinite pixels come back as they
            were. A Dask array is sampled at once, and gives a lazy result.
        sigma: The standard deviation of white noise, in the image's own units. Leave it out
            unless you added the noise yourself: real noise is seldom white, and is then measured.
        channel_axis: The axis of colours that are denoised together. Without it, all axes but
            the last two are frames of a stack.
        axes: Instead of `channel_axis`, a letter for each axis, such as "TCYX": Y and X, S for
            colours, C for channels that never mix, and any other for frames.
        quality: "fast", "balanced" or "best".
        refine: False stops after K-SVD.
        mask: Non-zero where a pixel is missing and is to be filled in. It has the image's shape,
            perhaps without the colours, or just its height and width.
        noise: The model to measure: "auto", "white", "poisson" or "correlated".
        strength: Below 1, the share of the noise to remove. Above 1, the noise is taken to be
            that many times stronger.
        pursuit: How patches are coded in training: "coefromp" or "omp".
        update: How atoms are updated: "ksvd" or "mod".
        duc: Dictionary update cycles in each iteration.
        iterations: Training iterations. This and the next four follow `quality` by default.
        patch_size: The side of the dictionary's patches.
        atoms: The number of atoms.
        gain: A patch is coded until its error is this many times the noise.
        train_patches: The patches to train on in each iteration, or "all".
        incoherence: The weight of the penalty on correlated atoms.
        dictionary: Atoms to start from, shaped (atoms, colours, size, size).
        seed: Chooses the training patches.
        threads: By default, one for each core. The result does not depend on it.
        dtype: The result's type. By default the image's; the units never change.
        progress: Is called, from any thread, with each further share of the work done. The
            shares add up to one.

    Returns:
        An array of the image's shape and units.

    Example:
        >>> clean = np.tile(np.linspace(0, 200, 64), (64, 1))
        >>> noisy = clean + np.random.default_rng(0).normal(0, 20, clean.shape)
        >>> bool(np.std(denoise(noisy, sigma=20) - clean) < 5)
        True
    """
    settings = Settings(
        sigma=sigma,
        noise=noise,
        strength=strength,
        quality=quality,
        refine=refine,
        pursuit=pursuit,
        update=update,
        duc=duc,
        iterations=iterations,
        patch_size=patch_size,
        atoms=atoms,
        gain=gain,
        train_patches=train_patches,
        incoherence=incoherence,
        dictionary=None if dictionary is None else _as_array(dictionary, "dictionary"),
        seed=seed,
    )
    source, letters, marks = _as_inputs(image, channel_axis, axes, mask)
    target = source.dtype if dtype is None else _output_type(dtype)
    with use_threads(threads):
        plan = make_plan(source, letters, settings, mask=marks)
        if isinstance(source, np.ndarray):
            return _denoise_now(source, plan, marks, target, progress)
    from dldenoise.denoising.deferred import denoise_lazily

    return denoise_lazily(source, plan, marks, target, threads)


def estimate_noise(
    image: ArrayLike,
    *,
    channel_axis: int | None = None,
    axes: str | None = None,
    noise: str = Settings.noise,
    mask: ArrayLike | None = None,
) -> NoiseModel:
    """Measure an image's noise. The arguments are those of `denoise`.

    The model's `sigma` is in the image's units, `describe()` gives it in words, and
    `parameters()` in numbers. A stack of unrelated pages or channels gives the model of the first.

    Example:
        >>> noisy = np.random.default_rng(0).normal(100, 5, (256, 256))
        >>> round(estimate_noise(noisy).sigma)
        5
    """
    source, letters, marks = _as_inputs(image, channel_axis, axes, mask)
    return next(measure_parts(source, letters, Settings(noise=noise), mask=marks)).noise


def _denoise_now(
    source: np.ndarray, plan: Plan, mask: np.ndarray | None, dtype: np.dtype, progress: Progress
) -> np.ndarray:
    result, one_at_a_time = np.empty(source.shape, dtype), threading.Lock()

    def fill(tile: Tile) -> None:
        def advance(share: float) -> None:
            with one_at_a_time:
                progress(share * result[tile.region].size / result.size)

        done = denoise_tile(plan, tile, source, mask=mask, dtype=dtype, progress=advance)
        result[tile.region] = done.pixels

    map_tiles(fill, plan, _WORKING_BYTES // tile_memory(plan))
    return result


def _as_inputs(
    image: Any, channel_axis: int | None, axes: str | None, mask: ArrayLike | None
) -> tuple[Any, str, np.ndarray | None]:
    """The image as a NumPy or Dask array, the letters of its axes, and the mask."""
    if isinstance(image, np.ndarray) and np.any(getattr(image, "mask", False)):
        raise InputError(
            "a masked array is ambiguous: give image.data with mask=image.mask to fill its gaps "
            "in, or fill them with NaN to leave them out"
        )
    is_lazy = type(image).__module__.startswith("dask.array")
    source = image if is_lazy else _as_array(image, "image")
    if np.isnan(source.shape).any():
        raise InputError("the Dask array's shape is unknown: call its compute_chunk_sizes() first")
    marks = None if mask is None else _as_array(mask, "mask")
    return source, _name_axes(source.shape, channel_axis, axes), marks


def _as_array(values: ArrayLike, name: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"the {name} is not a regular array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"the {name} must hold integers or real numbers, not {array.dtype}")
    return array


def _output_type(dtype: Any) -> np.dtype:
    try:
        if np.dtype(dtype).kind in "iuf":
            return np.dtype(dtype)
    except TypeError:
        pass
    raise OptionError(f"dtype must be an integer or floating-point type, not {dtype!r}")


def _name_axes(shape: tuple[int, ...], channel_axis: int | None, axes: str | None) -> str:
    if axes is not None:
        if channel_axis is not None or not isinstance(axes, str):
            raise OptionError("axes must be letters such as 'ZYX', and cannot go with channel_axis")
        return axes.upper()
    if len(shape) < (2 if channel_axis is None else 3):
        kind = "an image" if channel_axis is None else "an image with colours"
        raise InputError(f"an array of shape {shape} has too few axes for {kind}")
    if channel_axis is None:
        if len(shape) > 2 and shape[-1] in (3, 4):
            stack = "ZYX".rjust(len(shape), "T")
            raise InputError(
                f"is the last axis of shape {shape} colour or width? "
                f"Give channel_axis=-1 for colour, or axes={stack!r} for a stack"
            )
        return "YX".rjust(len(shape), "Q")
    if not isinstance(channel_axis, Integral) or not -len(shape) <= channel_axis < len(shape):
        raise OptionError(f"channel_axis {channel_axis!r} is not an axis of shape {shape}")
    letters = list("YX".rjust(len(shape) - 1, "Q"))
    letters.insert(channel_axis % len(shape), "S")
    return "".join(letters)
