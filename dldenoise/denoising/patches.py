"""Cut square patches out of an image shaped (colours, height, width), and add them back."""

import numpy as np

from dldenoise.kernels.compiling import kernel
from dldenoise.kernels.lanes import (
    HALF_LANES,
    element,
    filled_like,
    load_half,
    padded,
    put,
    store,
    total,
)
from dldenoise.kernels.memory import aligned_empty, aligned_zeros, load_half_first, read_only
from dldenoise.sparse.codes import Codes


def grid(length: int, size: int, step: int) -> np.ndarray:
    """Where patches start along an axis: every `step`, and at the far border."""
    return np.append(np.arange(0, length - size, min(step, size)), length - size)


def coverage(starts: np.ndarray, size: int) -> np.ndarray:
    """How many of the patches at `starts` cover each position along their axis."""
    return np.bincount((starts[:, None] + np.arange(size)).ravel())


def take_patches(
    image: np.ndarray, corners: np.ndarray, size: int, bound: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take the patches whose top left pixels are at the flat positions `corners`.

    Returns the patches that are longer than `bound` once each colour's mean is removed, as rows;
    which of the corners those are; and the means of all of them, shaped (corners, colours).
    """
    colours = len(image)
    features = colours * size**2
    # The kernel writes whole vectors, so the last row needs room to spill into.
    memory = aligned_empty((len(corners) * features + HALF_LANES,), image.dtype)
    is_taken = np.empty(len(corners), bool)
    means = np.empty((len(corners), colours), image.dtype)
    ones = np.ones(HALF_LANES, image.dtype)
    count = _take(read_only(image), corners, size, bound * bound, ones, memory, is_taken, means)
    return memory[: count * features].reshape(count, features), is_taken, means


def pad_atoms(dictionary: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Atoms shaped (atoms, colours, size, size), with their rows padded for `sum_patches`."""
    *others, size = dictionary.shape
    atoms = aligned_zeros((*others, padded(size, HALF_LANES)), dtype)
    atoms[..., :size] = dictionary
    return atoms


def sum_patches(
    rows: np.ndarray,
    columns: np.ndarray,
    atoms: np.ndarray,
    codes: Codes,
    is_coded: np.ndarray,
    means: np.ndarray,
) -> np.ndarray:
    """Rebuild a grid of patches from their codes and means, and sum them where they overlap.

    The result is the image's full width, from the first of `rows` down to the last patch's foot.
    """
    _, colours, size, width = atoms.shape
    sums = np.zeros((colours, rows[-1] - rows[0] + size, columns[-1] + width), atoms.dtype)
    flat = (np.arange(width) < size).astype(atoms.dtype)
    corners = ((rows - rows[0])[:, None] * sums.shape[2] + columns).ravel()
    _add(corners, atoms, codes, is_coded, means, flat, sums)
    return sums[..., : columns[-1] + size]


@kernel
def _take(
    image: np.ndarray,
    corners: np.ndarray,
    size: int,
    least_energy: float,
    ones: np.ndarray,
    out: np.ndarray,
    is_taken: np.ndarray,
    means: np.ndarray,
) -> int:
    colours, height, width = image.shape
    zeros, count = filled_like(load_half(ones, 0), 0), 0
    for patch in range(len(corners)):
        squares = zeros
        for colour in range(colours):
            corner, sums = colour * height * width + element(corners, patch), zeros
            for at in range(0, size, HALF_LANES):
                for row in range(size):
                    sums += load_half_first(image, corner + row * width + at, size - at)
            put(means, patch * colours + colour, total(sums) / (size * size))
            mean = element(means, patch * colours + colour)
            to = (count * colours + colour) * size * size
            # Right to left, so that what a row's last vector spills is written over afterwards.
            for at in range((size - 1) & -HALF_LANES, -1, -HALF_LANES):
                level = load_half_first(ones, 0, size - at) * mean
                for row in range(size):
                    pixels = load_half_first(image, corner + row * width + at, size - at) - level
                    store(out, to + row * size + at, pixels)
                    squares += pixels * pixels
        is_long = total(squares) > least_energy
        is_taken[patch] = is_long
        count += is_long
    return count


@kernel
def _add(
    corners: np.ndarray,
    atoms: np.ndarray,
    codes: Codes,
    is_coded: np.ndarray,
    means: np.ndarray,
    flat: np.ndarray,
    sums: np.ndarray,
) -> None:
    _, colours, size, span = atoms.shape
    _, height, width = sums.shape
    coded, atom_length = 0, colours * size * span
    for patch in range(len(corners)):
        first = element(codes.starts, coded)
        coded += is_coded[patch]
        stop = element(codes.starts, coded)
        for colour in range(colours):
            corner = colour * height * width + element(corners, patch)
            for at in range(0, span, HALF_LANES):
                level = load_half(flat, at) * element(means, patch * colours + colour)
                # Four rows at a time share the reading of the code. Rows past the patch's foot
                # repeat the top one, and are not stored.
                for top in range(0, size, 4):
                    start = (colour * size + top) * span + at
                    below1 = span if top + 1 < size else 0
                    below2 = 2 * span if top + 2 < size else 0
                    below3 = 3 * span if top + 3 < size else 0
                    row0 = row1 = row2 = row3 = level
                    for entry in range(first, stop):
                        source = element(codes.atoms, entry) * atom_length + start
                        value = element(codes.values, entry)
                        row0 += load_half(atoms, source) * value
                        row1 += load_half(atoms, source + below1) * value
                        row2 += load_half(atoms, source + below2) * value
                        row3 += load_half(atoms, source + below3) * value
                    to = corner + top * width + at
                    store(sums, to, load_half(sums, to) + row0)
                    if below1:
                        store(sums, to + width, load_half(sums, to + width) + row1)
                    if below2:
                        store(sums, to + 2 * width, load_half(sums, to + 2 * width) + row2)
                    if below3:
                        store(sums, to + 3 * width, load_half(sums, to + 3 * width) + row3)
