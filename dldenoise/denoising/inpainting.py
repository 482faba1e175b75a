"""Fill in missing pixels from the dictionary, and then from groups of similar patches.

Each step denoises the picture and moves the missing pixels towards the result. Under a Gaussian
model of patches, that leads to their expected value given the known pixels. A noise level that
falls from step to step gets there sooner, and carries strong edges across wide gaps.
"""

import math
from dataclasses import replace

import numpy as np

from dldenoise.denoising.frames import Frames
from dldenoise.denoising.groups import Shrinkage
from dldenoise.denoising.ksvd import denoise_patches
from dldenoise.denoising.layout import Region
from dldenoise.denoising.presets import Method
from dldenoise.denoising.refinement import refine
from dldenoise.denoising.resampling import binned, local
from dldenoise.denoising.schedules import MOST_JOINT_COMPONENTS, Blend, Round, Schedule, Search
from dldenoise.denoising.working import WorkingSpace, mix, whiten
from dldenoise.noise.white import WhiteNoise

#: The steps with the dictionary, and those with groups, for each quality.
EFFORTS = {"fast": (4, 2), "balanced": (5, 6), "best": (8, 12)}
#: The noise levels, as in `WorkingSpace.level`, at which the steps start and at least end.
_FIRST_LEVEL, _LAST_LEVEL = 30, 5
#: A missing pixel moves this many times as far as the denoiser takes it. Two is unstable.
_OVERSHOOT = 1.8
_MOMENTUM = 0.3
_RIDGES = (0.5, -0.3)
_PATCH_SIZES, _JOINT_PATCH_SIZE = (7, 5, 6), 4
_MARGIN = 24


def fill_missing(
    frames: Frames,
    space: WorkingSpace,
    atoms: np.ndarray,
    method: Method,
    dictionary_steps: int,
    group_steps: int = 0,
) -> None:
    """Replace the smooth stand-ins of the missing pixels, in place."""
    if not frames.missing.any():
        return
    lost = frames.missing & ~_borrow_from_other_frames(frames)
    if not lost.any():
        return
    near = _around(lost)
    frames = frames._replace(pixels=frames.pixels[near], missing=lost[near])
    # A plain scaling, unlike a noise model's filter, leaves a missing pixel's error where it is.
    sigmas = space.noise.sigmas
    units = np.where(sigmas > 0, sigmas, sigmas.max()) * max(_LAST_LEVEL / space.level, 1)
    white = whiten(WhiteNoise(units), frames)
    missing = np.ascontiguousarray(np.moveaxis(frames.missing, -1, 0))
    basis = space.basis * math.sqrt(len(space.basis) / len(white))

    def correction(estimate: np.ndarray) -> np.ndarray:
        return missing * (mix(np.linalg.pinv(basis), estimate) - white)

    settings = replace(method.ksvd, noisy_weight=0.0)
    first = max(_FIRST_LEVEL / max(space.level, _LAST_LEVEL), 1.5)
    for level in np.geomspace(first, 1, dictionary_steps).tolist():
        components = mix(basis / level, white).swapaxes(0, 1)
        coded = [denoise_patches(frame, atoms, settings, 2) for frame in components]
        white += _OVERSHOOT * correction(level * np.stack(coded, 1))

    estimate, change = mix(basis, white), 0.0
    for step, ridge in enumerate(np.linspace(*_RIDGES, group_steps).tolist()):
        schedule = _one_round(step, ridge, len(basis), method.frame_reach)
        estimate = refine(mix(basis, white), estimate, schedule)
        change = _OVERSHOOT * correction(estimate) + _MOMENTUM * change
        white += change
    np.copyto(
        frames.pixels, np.moveaxis(white, 0, -1) * units + frames.centre, where=frames.missing
    )


def noise_left(masks: list[np.ndarray]) -> float:
    """How strong the noise is around a typical known pixel, given that filled ones hold none."""
    shares = np.hstack([binned(np.moveaxis(mask, -1, 0) * 1.0, 16).ravel() for mask in masks])
    shares.sort()
    known = np.cumsum(1 - shares)
    return math.sqrt(max(1 - shares[known.searchsorted(known[-1] / 2)], 0.25))


def _borrow_from_other_frames(frames: Frames) -> np.ndarray:
    """Fill the middle of a wide gap from the nearest frames that have it. Returns where."""
    count, is_lent = len(frames.pixels), np.zeros_like(frames.missing)
    if count == 1:
        return is_lent
    known = ~(frames.missing | frames.blank)
    for index in range(count):
        lost = frames.missing[index]
        wanted = np.moveaxis(local(np.logical_and, np.moveaxis(lost, -1, 0), 2), 0, -1)
        for distance in range(1, count):
            if not wanted.any():
                break
            others = [at for at in (index - distance, index + distance) if 0 <= at < count]
            lent = known[others] & wanted
            found = lent.any(axis=0)
            sums = (frames.pixels[others] * lent).sum(axis=0)
            frames.pixels[index][found] = sums[found] / lent.sum(axis=0)[found]
            is_lent[index] |= found
            wanted &= ~found
    return is_lent


def _around(missing: np.ndarray) -> Region:
    """The rows and columns that hold the missing pixels, with a margin."""
    spans = (np.flatnonzero(missing.any(axis=(0, other, 3))) for other in (2, 1))
    return slice(None), *(slice(max(at[0] - _MARGIN, 0), at[-1] + 1 + _MARGIN) for at in spans)


def _one_round(step: int, ridge: float, components: int, frame_reach: int) -> Schedule:
    """Patches change size from step to step, which also moves their grid."""
    shrinkage = Shrinkage(
        ridge=ridge,
        ridge_power=0.0,
        leak=0.0,
        guide_mix=0.1,
        mean_mix=0.0,
        weight=0.0,
        weight_power=0.3,
        rank_decay=2.0,
    )
    size = _PATCH_SIZES[step % len(_PATCH_SIZES)]
    spans = [range(index, index + 1) for index in range(components)]
    if components > 1 and step % 2:
        size, spans = _JOINT_PATCH_SIZE, [range(min(components, MOST_JOINT_COMPONENTS))]
    filters = [(span, shrinkage) for span in spans]
    search = Search((size, size), (size, size), 48, 32, 2, 1, filters)
    return Schedule([Round([search], Blend(0.5, 0.0, 1.0, 0.0))], frame_reach, 0.0)
