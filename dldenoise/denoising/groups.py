"""Filter each group of similar patches with the Wiener filter that its guide implies.

With a group's patches as the centred rows of X (the guide) and of Z (the noisy image),

    Θ = I − (1 − leak) · d · (XᵀX + d I)⁻¹,   estimate = Z Θ + the mean patch.

This is the group estimate of NL-Bayes (Lebrun, Buades and Morel, 2013). Images are laid out as in
`matching`, and patches are at most `HALF_LANES` wide.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from dldenoise.kernels.compiling import kernel, subkernel
from dldenoise.kernels.lanes import (
    HALF_LANES,
    LANES,
    element,
    filled_like,
    load,
    load_half,
    padded,
    store,
    total,
)
from dldenoise.kernels.memory import aligned_empty, aligned_zeros, short_loops
from dldenoise.kernels.products import A_B, AT_B, BLOCK_ROWS, invert, multiply_block

#: A group's variance for each pixel is held to this range where it sets the ridge.
LEAST_VARIANCE, MOST_VARIANCE = 0.05, 100.0
#: Stands for the error of the mean patch and the bias, in patches' worth of noise.
ERROR_FLOOR = 2.5
_WINDOW_BETA = 1.6


class Shrinkage(NamedTuple):
    """The settings of one filter in one round."""

    ridge: float  #: log of d, in units of (√members + √pixels)² / 4
    ridge_power: float  #: d grows with the group's variance to this power
    leak: float  #: the share that passes where the guide shows nothing
    guide_mix: float  #: the guide is the estimate, moved this far towards the noisy image
    mean_mix: float  #: the mean patch is Z's, moved this far towards X's
    weight: float  #: log of this filter's say in the average
    weight_power: float  #: how strongly a group that lets much noise through is discounted
    rank_decay: float  #: the last member counts exp(−this) times as much as the first


class _Tables(NamedTuple):
    lines: np.ndarray  #: the offset of each row of the patch from its corner
    window: np.ndarray  #: (rows, HALF_LANES), zero past the patch's width
    ranks: np.ndarray  #: each member's weight
    identity: np.ndarray  #: over the patch's pixels, and zero in the padding
    unit: np.ndarray  #: over the padding too
    is_pixel: np.ndarray


class _Scratch(NamedTuple):
    guide: np.ndarray
    noisy: np.ndarray
    vectors: np.ndarray  #: the mean patch, and each pixel's weight
    theta: np.ndarray


class GroupFilter:
    """Filters groups of one shape, and adds the weighted estimates to running sums."""

    def __init__(
        self,
        image: np.ndarray,
        components: range,
        patch: tuple[int, int],
        members: int,
        shrinkage: Shrinkage,
    ) -> None:
        dtype, (rows, self._width) = image.dtype, patch
        planes = np.array(components)[:, None] * image[0].size
        lines = (planes + np.arange(rows) * image.shape[-1]).ravel()
        pixels = len(lines) * self._width
        window = np.zeros((rows, HALF_LANES), dtype)
        window[:, : self._width] = np.outer(*map(taper, patch))
        is_pixel = (np.arange(padded(pixels)) < pixels).astype(dtype)
        self._tables = _Tables(
            lines,
            np.tile(window, (len(components), 1)),
            np.exp(
                shrinkage.weight - shrinkage.rank_decay * np.arange(members) / members, dtype=dtype
            ),
            np.diag(is_pixel),
            np.eye(len(is_pixel), dtype=dtype),
            is_pixel,
        )
        self._shrinkage = shrinkage
        ridge = math.exp(shrinkage.ridge) * (math.sqrt(pixels) + math.sqrt(members)) ** 2 / 4
        # A smaller share of the trace than the second would be lost in the rounding of XᵀX.
        self._ridges = ridge, 8 * float(np.finfo(dtype).eps)

    def add(
        self, estimate: np.ndarray, noisy: np.ndarray, groups: np.ndarray, sums: np.ndarray
    ) -> None:
        """Add the weighted estimates to `sums[0]`, and their weights to `sums[1]`."""
        size, dtype = len(self._tables.is_pixel), estimate.dtype
        # Rows are copied as whole vectors, so the last one needs room to spill into.
        width = size + (0 if self._width == HALF_LANES else LANES)
        members = groups.shape[1]
        rows = aligned_zeros((2 * members + 2, width), dtype)
        theta, pair = aligned_empty((size, size), dtype), aligned_zeros((size, 2 * size), dtype)
        scratch = _Scratch(rows[:members], rows[members:-2], rows[-2:], theta)
        settings = self._width, self._shrinkage, self._ridges, self._tables
        _filter(estimate, noisy, groups, *settings, scratch, pair, sums)


@cache
def taper(length: int) -> np.ndarray:
    """A patch's weights along one side, which hide its edges."""
    return np.kaiser(length, _WINDOW_BETA)


@kernel
def _filter(
    estimate: np.ndarray,
    noisy: np.ndarray,
    groups: np.ndarray,
    width: int,
    shrinkage: Shrinkage,
    ridges: tuple[float, float],
    tables: _Tables,
    scratch: _Scratch,
    pair: np.ndarray,
    sums: np.ndarray,
) -> None:
    short_loops()
    members, pixels, size = groups.shape[1], len(tables.lines) * width, len(pair)
    guide, theta, stride = scratch.guide, scratch.theta, scratch.guide.shape[1]
    for group in range(len(groups)):
        _gather(estimate, noisy, groups, group, tables.lines, width, shrinkage.guide_mix, scratch)
        trace = _centre(scratch, tables.is_pixel, shrinkage.mean_mix)
        variance = min(LEAST_VARIANCE + trace / (members * pixels), MOST_VARIANCE)
        ridge = max(ridges[0] * variance**shrinkage.ridge_power, ridges[1] * trace)

        for row in range(0, size, BLOCK_ROWS):
            for column in range(row & -LANES, size, LANES):
                to = (pair, 2 * row * size + column)
                multiply_block(to, (guide, row), (guide, column), members, AT_B)
        for row in range(size):
            for column in range(0, size, LANES):
                at, unit = 2 * row * size + column, load(tables.unit, row * size + column)
                store(pair, at, load(pair, at) + unit * ridge)
                store(pair, at + size, unit)
        invert(pair, theta)
        _finish_theta(scratch, tables.identity, (1 - shrinkage.leak) * ridge, pixels, shrinkage)

        for row in range(0, members, BLOCK_ROWS):
            for column in range(0, size, LANES):
                to = (guide, row * stride + column)
                multiply_block(to, (scratch.noisy, row * stride), (theta, column), pixels, A_B)
        _scatter(scratch, groups, group, tables, width, sums)


@subkernel
def _gather(
    estimate: np.ndarray,
    noisy: np.ndarray,
    groups: np.ndarray,
    group: int,
    lines: np.ndarray,
    width: int,
    mix: float,
    scratch: _Scratch,
) -> None:
    short_loops()
    members, stride = scratch.guide.shape
    for line in range(len(lines)):
        for member in range(members):
            at = element(groups, group * members + member) + element(lines, line)
            clean, rough = load_half(estimate, at), load_half(noisy, at)
            store(scratch.guide, member * stride + line * width, clean + (rough - clean) * mix)
            store(scratch.noisy, member * stride + line * width, rough)


@subkernel
def _centre(scratch: _Scratch, is_pixel: np.ndarray, mix: float) -> float:
    """Take the means out of X and Z, keep the mean patch, and return the trace of XᵀX."""
    short_loops()
    guide, noisy = scratch.guide, scratch.noisy
    members, stride = guide.shape
    squares = zeros = filled_like(load(guide, 0), 0)
    for column in range(0, len(is_pixel), LANES):
        guide_mean = noisy_mean = zeros
        for member in range(members):
            guide_mean += load(guide, member * stride + column)
            noisy_mean += load(noisy, member * stride + column)
        guide_mean, noisy_mean = guide_mean * (1 / members), noisy_mean * (1 / members)
        mean, kept = noisy_mean + (guide_mean - noisy_mean) * mix, load(is_pixel, column)
        store(scratch.vectors, column, mean)
        for member in range(members):
            at = member * stride + column
            centred = (load(guide, at) - guide_mean) * kept
            store(guide, at, centred)
            store(noisy, at, load(noisy, at) - mean)
            squares += centred * centred
    return total(squares)


@subkernel
def _finish_theta(
    scratch: _Scratch, identity: np.ndarray, scale: float, pixels: int, shrinkage: Shrinkage
) -> None:
    """Turn the inverse into Θ, and weigh each pixel by the noise that its column lets through."""
    short_loops()
    theta, vectors = scratch.theta, scratch.vectors
    size, stride, floor = len(theta), vectors.shape[1], ERROR_FLOOR / len(scratch.guide)
    passed = 0.0
    for column in range(0, size, LANES):
        squares = filled_like(load(theta, 0), 0)
        for row in range(pixels):
            at = row * size + column
            entries = load(identity, at) - load(theta, at) * scale
            store(theta, at, entries)
            squares += entries * entries
        store(vectors, stride + column, squares + floor)
        passed += total(squares)
    discount = (passed / pixels + floor) ** -shrinkage.weight_power
    for column in range(stride, stride + size, LANES):
        store(vectors, column, discount / load(vectors, column))


@subkernel
def _scatter(
    scratch: _Scratch, groups: np.ndarray, group: int, tables: _Tables, width: int, sums: np.ndarray
) -> None:
    short_loops()
    members, stride = scratch.guide.shape
    to_weights = sums.size // 2
    for line in range(len(tables.lines)):
        mean = load_half(scratch.vectors, line * width)
        window = load_half(tables.window, line * HALF_LANES)
        window *= load_half(scratch.vectors, stride + line * width)
        for member in range(members):
            at = element(groups, group * members + member) + element(tables.lines, line)
            weights = window * element(tables.ranks, member)
            values = load_half(scratch.guide, member * stride + line * width) + mean
            store(sums, at, load_half(sums, at) + values * weights)
            store(sums, at + to_weights, load_half(sums, at + to_weights) + weights)
