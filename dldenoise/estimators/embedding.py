"""From samples to the signals that are coded: features of unit length, then PCA.

Samples are vectors, (samples, features), or images, (samples, colours, height, width).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from dldenoise.errors import InputError
from dldenoise.estimators.features import (
    IMAGE_FEATURES,
    VECTOR_FEATURES,
    WORKING_PIXELS,
    reduced_size,
    resize,
    unit_length,
)
from dldenoise.kernels.threads import map_blocks
from dldenoise.sparse.codes import cut

#: The only features that keep a sample's length, and that suit columns in different units.
STANDARD = "standardised"

_LEAST_SIDE = 6
_WAVES = 128
_BLOCK_NUMBERS = 2**17
_LARGEST_EXACT_PCA = 3000
_LEAST_VARIANCE = 1e-7  # of the largest: below it, float32 holds only rounding


class Describer(NamedTuple):
    """Features of one kind. Only standardised ones fill the two arrays."""

    name: str
    moments: np.ndarray  #: each column's mean and deviation, (2, columns), or (2, 0)
    frequencies: np.ndarray  #: (columns, waves), or (0, 0)

    @classmethod
    def fit(cls, name: str, samples: np.ndarray) -> "Describer":
        if name != STANDARD:
            return cls(name, np.zeros((2, 0)), np.zeros((0, 0)))
        columns = samples.reshape(len(samples), -1).astype(np.float64)
        peaks = np.abs(columns).max(axis=0) + np.finfo(np.float64).tiny
        columns /= peaks
        deviations = columns.std(axis=0)
        # An infinite deviation silences a constant column.
        deviations[deviations < 1e-12] = np.inf
        frequencies = np.random.default_rng(0).normal(0, math.sqrt(2), (len(peaks), _WAVES))
        return cls(name, np.stack([columns.mean(axis=0), deviations]) * peaks, frequencies)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """A float32 row of unit length for each sample."""
        return by_blocks(self._describe, samples)

    def _describe(self, samples: np.ndarray) -> np.ndarray:
        rows = samples.reshape(len(samples), -1)
        if self.name == STANDARD:
            rows = (rows - self.moments[0]) / self.moments[1] / math.sqrt(rows.shape[1])
            # Random Fourier features, whose inner products fall with distance as a Gaussian does.
            # Beside them a row's length survives, and a class need not lie in a subspace.
            phases = (rows @ self.frequencies % (2 * np.pi)).astype(np.float32)
            waves = unit_length(np.hstack([np.cos(phases), np.sin(phases)]))
            return unit_length(_levelled(np.hstack([rows / 2, waves])))
        rows = _levelled(rows)
        if self.name in VECTOR_FEATURES:
            return unit_length(VECTOR_FEATURES[self.name](rows))
        images = rows.reshape(len(rows), *image_shape(samples.shape[1:]))
        images = resize(images, reduced_size(images.shape[2:], WORKING_PIXELS))
        return unit_length(IMAGE_FEATURES[self.name](images))


class Projection(NamedTuple):
    """Principal components, each with its scale."""

    mean: np.ndarray  #: (features,)
    axes: np.ndarray  #: (features, components)
    is_unit: bool  #: whether the result is scaled to unit length again

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        def project(block: slice) -> np.ndarray:
            signals = (rows[block] - self.mean) @ self.axes
            return unit_length(signals) if self.is_unit else signals

        return np.concatenate(map_blocks(project, cut(len(rows), 256)))


class Components(NamedTuple):
    """The result of PCA."""

    mean: np.ndarray
    axes: np.ndarray  #: (features, components), orthonormal
    variances: np.ndarray

    def projection(self, whitening: float | None) -> Projection:
        """Scale each by its variance to the power −`whitening`. None is the paper's plain PCA."""
        if whitening is None:
            return Projection(self.mean, self.axes, is_unit=False)
        return Projection(self.mean, self.axes * self.variances**-whitening, is_unit=True)


def principal_components(rows: np.ndarray, most: int, *, centre: bool) -> Components:
    """At most `most` components of unit rows: fewer if the rows span fewer, but at least one."""
    mean = rows.mean(axis=0, dtype=np.float64).astype(rows.dtype) * centre
    rows = rows - mean if centre else rows
    is_wide = len(rows) < rows.shape[1]
    if min(rows.shape) > max(_LARGEST_EXACT_PCA, 2 * most):
        from sklearn.utils.extmath import randomized_svd

        _, lengths, axes = randomized_svd(rows, most, n_iter=4, random_state=0)
        energies, vectors, is_wide = lengths**2, axes.T, False
    else:
        tall = rows.T if is_wide else rows
        runs = cut(len(tall), max(len(tall) // 4 + 1, 4096))
        gram = sum(map_blocks(lambda run: tall[run].T @ tall[run], runs))
        energies, vectors = (part[..., ::-1] for part in eigh(gram, driver="evd"))
    least = max(_LEAST_VARIANCE * math.sqrt(len(energies)) * energies[0], 1e-12)
    count = min(int((energies > least).sum()), most)
    if count == 0:
        return Components(mean, np.eye(len(mean), 1, dtype=rows.dtype), np.ones(1, rows.dtype))
    energies, axes = energies[:count], np.ascontiguousarray(vectors[:, :count])
    if is_wide:
        mixing = axes / np.sqrt(energies)
        axes = np.concatenate(map_blocks(lambda run: rows.T[run] @ mixing, cut(len(mean), 4096)))
    return Components(mean, axes, energies / len(rows))


def as_samples(array: np.ndarray) -> np.ndarray:
    """Vectors as they are, and images, which users hold with colours last, with colours first."""
    if array.ndim == 3:
        return array[:, None]
    if array.ndim == 4 and 1 <= array.shape[-1] <= 4:
        return np.moveaxis(array, -1, 1)
    if array.ndim != 2:
        raise InputError(
            "samples must be shaped (n, features), (n, height, width) or "
            f"(n, height, width, 1 to 4 colours), not {array.shape}"
        )
    return array


def describe_shape(shape: tuple[int, ...]) -> str:
    if len(shape) == 1:
        return f"vectors of {shape[0]} features"
    return f"{shape[2]}x{shape[1]} images"


def image_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A sample's shape as an image, or () if it can hardly be one. A vector may be a square."""
    side = math.isqrt(shape[0])
    if shape == (side**2,):
        shape = (1, side, side)
    return shape if len(shape) == 3 and min(shape[1:]) >= _LEAST_SIDE else ()


def conformed(images: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Images resized to `shape`. Colour becomes grey, or grey colour, where that asks for it."""

    def conform(block: np.ndarray) -> np.ndarray:
        block = resize(block.astype(np.result_type(block, np.float32)), shape[1:])
        if block.shape[1] != shape[0]:
            block = block.mean(axis=1, keepdims=True).repeat(shape[0], axis=1)
        return block

    return images if images.shape[1:] == tuple(shape) else by_blocks(conform, images)


def by_blocks(work: Callable[[np.ndarray], np.ndarray], samples: np.ndarray) -> np.ndarray:
    """`work` on a few samples at a time, so that what it makes on the way stays small."""
    size = max(_BLOCK_NUMBERS // math.prod(samples.shape[1:]), 1)
    return np.concatenate(
        map_blocks(lambda run: work(samples[run]), cut(len(samples), max(size, 2)))
    )


def _levelled(rows: np.ndarray) -> np.ndarray:
    """Each row over its peak, which fits float32 whatever the scale."""
    rows = rows.astype(np.result_type(rows, np.float32), copy=False)
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    return (rows / np.where(peaks > 0, peaks, 1)).astype(np.float32, copy=False)
