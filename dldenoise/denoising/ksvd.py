"""K-SVD denoising (Elad and Aharon, 2006), with Smith and Elad's (2013) faster learning.

Images are finite, shaped (colours, height, width), at least a patch wide and high, and their noise
is white with unit deviation. Patches span all colours, and each colour's mean is left out of them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, pairwise
from typing import Literal

import numpy as np

from dldenoise.denoising.patches import coverage, grid, pad_atoms, sum_patches, take_patches
from dldenoise.kernels.memory import aligned_empty
from dldenoise.kernels.threads import map_blocks, use_threads
from dldenoise.sparse.codes import cut
from dldenoise.sparse.incoherent import choose_update
from dldenoise.sparse.learning import Learned, learn
from dldenoise.sparse.pursuit import Coder, Pursuit, block_size
from dldenoise.sparse.starts import dct_dictionary

_BLOCK_NUMBERS, _ROUND_BLOCKS = 2**18, 8
# A sample is small enough for its noise to show in the atoms. So it is drawn from stronger patches
# and coded to a looser bound, by this factor, and each atom resists as if it had a few more users.
_MARGIN, _INERTIA = 1.04, 500.0


@dataclass(frozen=True)
class KsvdSettings:
    """How to learn a dictionary, and how to denoise with it."""

    patch_size: int
    atoms: int
    gain: float  #: patches are coded until the residual's root mean square is this small
    pursuit: str
    update: str
    duc: int
    iterations: int
    #: How many patches train each iteration. Only those that stand out from the noise count.
    train_patches: int | Literal["all"]
    incoherence: float
    seed: int
    noisy_weight: float  #: how many patches the noisy pixel counts for in the average


def learn_dictionary(
    windows: Sequence[np.ndarray],
    settings: KsvdSettings,
    start: np.ndarray | None = None,
    on_iteration: Callable[[Learned], bool | None] | None = None,
) -> np.ndarray:
    """Learn atoms, shaped (atoms, colours, size, size), from an image or crops from across it.

    Half of a sample of patches is renewed at each iteration, and the other half starts warm.
    With all patches, this is the papers' method as it stands.
    """
    size, colours, dtype = settings.patch_size, len(windows[0]), windows[0].dtype
    if start is None:
        start = dct_dictionary(size, settings.atoms, colours)
    atoms = start.reshape(len(start), -1).astype(dtype)
    margin, inertia = (1, 0.0) if settings.train_patches == "all" else (_MARGIN, _INERTIA)
    bound = margin * settings.gain * math.sqrt(atoms.shape[1])
    pursuit = Pursuit(settings.pursuit, max_error=bound, meets_bound=False)
    update = choose_update(
        settings.update, settings.duc, settings.incoherence, settings.seed, inertia
    )
    if settings.iterations > 0:
        with use_threads():
            signals, renew = _training_patches(windows, settings, bound)
            if len(signals):
                atoms = learn(
                    signals,
                    atoms,
                    pursuit,
                    update,
                    settings.iterations,
                    measure=False,
                    renew=renew,
                    on_iteration=on_iteration,
                ).dictionary
    return atoms.reshape(-1, colours, size, size)


def denoise_patches(
    image: np.ndarray, dictionary: np.ndarray, settings: KsvdSettings, step: int = 1
) -> np.ndarray:
    """Code the patches on a grid of `step` by OMP, and average them with the noisy image."""
    size, flat = dictionary.shape[-1], dictionary.reshape(len(dictionary), -1)
    bound = settings.gain * math.sqrt(flat.shape[1])
    rows, columns = (grid(length, size, step) for length in image.shape[1:])
    atoms = pad_atoms(dictionary, image.dtype)
    code = Coder(Pursuit("omp", max_error=bound, meets_bound=False), flat)

    def rebuild(band: slice) -> np.ndarray:
        corners = (rows[band, None] * image.shape[2] + columns).ravel()
        signals, is_coded, means = take_patches(image, corners, size, bound)
        return sum_patches(rows[band], columns, atoms, code(signals), is_coded, means)

    bands = cut(len(rows), max(block_size(len(rows) * len(columns), flat) // len(columns), 1))
    result = image * image.dtype.type(settings.noisy_weight)
    with use_threads():
        # A few bands at a time, since their sums overlap and together would outweigh the image.
        for run in cut(len(bands), 128):
            for band, sums in zip(bands[run], map_blocks(rebuild, bands[run]), strict=True):
                top = rows[band.start]
                result[:, top : top + sums.shape[1]] += sums
    counts = np.outer(*(coverage(starts, size).astype(image.dtype) for starts in (rows, columns)))
    counts += settings.noisy_weight
    result /= counts
    return result


def _training_patches(
    windows: Sequence[np.ndarray], settings: KsvdSettings, bound: float
) -> tuple[np.ndarray, Callable[[], slice] | None]:
    """The first iteration's patches and, unless that is all of them, a way to renew half.

    A patch within the bound has an empty code and teaches nothing, so it is left out.
    """
    supply = _PatchSupply(windows, settings.patch_size, bound, settings.seed)
    wanted = supply.total if settings.train_patches == "all" else settings.train_patches
    # Aligned, so that a random row lies on the fewest cache lines.
    signals = aligned_empty((min(wanted, supply.total), supply.features), windows[0].dtype)
    found = supply.fill(signals)
    if found < wanted or found == supply.total:
        return signals[:found], None
    halves = cycle([slice(0, found // 2), slice(found // 2, found)])

    def renew() -> slice:
        half = next(halves)
        supply.fill(signals[half])
        return half

    return signals, renew


class _PatchSupply:
    """The windows' patches, numbered in reading order, and an even way to sample them."""

    def __init__(self, windows: Sequence[np.ndarray], size: int, bound: float, seed: int) -> None:
        self._windows, self._size, self._bound = windows, size, bound
        counts = [math.prod(side - size + 1 for side in window.shape[1:]) for window in windows]
        self._firsts = np.cumsum([0, *counts])
        self.total, self.features = int(self._firsts[-1]), len(windows[0]) * size**2
        # A golden-ratio stride visits every patch once before any twice, and spreads any run of
        # visits over the whole image, without the cost of shuffling them all.
        self._stride = round(self.total * (math.sqrt(5) - 1) / 2)
        while math.gcd(self._stride, self.total) > 1:
            self._stride += 1
        self._next = int(np.random.default_rng(seed).integers(self.total))
        self._visited = self._found = 0
        self._block = max(_BLOCK_NUMBERS // self.features, 1)

    def fill(self, rows: np.ndarray) -> int:
        """Write the next patches above the bound into `rows`. Returns how many there were."""
        filled, unseen = 0, self.total
        while filled < len(rows) and unseen > 0:
            share = (self._found + 1) / (self._visited + 1)
            needed = math.ceil(1.05 * (len(rows) - filled) / share)
            # Short rounds reuse their memory. Each covers the whole image, so any long run of rows
            # uses the atoms alike, and threads that share an atom's users get equal shares.
            visits = min(needed, unseen, _ROUND_BLOCKS * self._block)
            parts = self._take(self._visit(visits))
            self._found += sum(map(len, parts))
            filled, unseen = filled + _copy_evenly(parts, rows[filled:]), unseen - visits
        return filled

    def _visit(self, count: int) -> np.ndarray:
        """The next patches' numbers, ascending."""
        first, self._next = self._next, (self._next + self._stride * count) % self.total
        self._visited += count
        return np.sort((first + self._stride * np.arange(count)) % self.total)

    def _take(self, numbers: np.ndarray) -> list[np.ndarray]:
        """Those of the patches with these ascending numbers that are above the bound, in runs."""
        groups = np.split(numbers, np.searchsorted(numbers, self._firsts[1:-1]))

        def take_block(block: tuple[int, np.ndarray]) -> np.ndarray:
            window, within = self._windows[block[0]], block[1] - self._firsts[block[0]]
            corners = within + within // (window.shape[2] - self._size + 1) * (self._size - 1)
            return take_patches(window, corners, self._size, self._bound)[0]

        blocks = [
            (index, group[run])
            for index, group in enumerate(groups)
            for run in cut(len(group), self._block)
        ]
        return map_blocks(take_block, blocks)


def _copy_evenly(parts: list[np.ndarray], rows: np.ndarray) -> int:
    """Copy the parts' rows into `rows`, thinned evenly if they are too many. Returns how many."""
    ends = np.cumsum([0, *map(len, parts)])
    count = min(int(ends[-1]), len(rows))
    places = ends * count // max(ends[-1], 1)

    def copy(run: slice) -> None:
        for part, (first, stop) in zip(parts[run], pairwise(places[run.start :]), strict=False):
            chosen = np.arange(stop - first) * len(part) // max(stop - first, 1)
            # The default mode copies through a buffer.
            part.take(chosen, axis=0, out=rows[first:stop], mode="clip")

    map_blocks(copy, cut(len(parts), _ROUND_BLOCKS // 2))
    return count
