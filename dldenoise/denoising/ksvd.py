"""K-SVD denoising (Elad and Aharon, 2006), with Smith and Elad's (2013) faster learning.

Images are finite, shaped (colours, height, width), at least a patch wide and high, and their noise
is white with unit deviation. Patches span all colours, and each colour's mean is left out of them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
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

_BLOCK_NUMBERS = 2**18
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
) -> tuple[np.ndarray, Callable[[], np.ndarray] | None]:
    """The first iteration's patches and, unless that is all of them, a supply of fresh ones.

    A patch within the bound has an empty code and teaches nothing, so it is left out.
    """
    supply = _PatchSupply(windows, settings.patch_size, bound, settings.seed)
    if settings.train_patches == "all" or settings.train_patches >= supply.total:
        return supply.take(np.arange(supply.total)), None
    signals = supply.draw(settings.train_patches)
    if len(signals) < settings.train_patches:
        return signals, None
    return signals, partial(supply.draw, max(len(signals) // 2, 1))


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    """The parts' rows in one aligned array, where a random row is on the fewest cache lines."""
    if len(parts) == 1:
        return parts[0]
    ends = np.cumsum([len(part) for part in parts])
    rows = aligned_empty((int(ends[-1]), parts[0].shape[1]), parts[0].dtype)

    def copy(index: int) -> None:
        rows[ends[index] - len(parts[index]) : ends[index]] = parts[index]

    map_blocks(copy, range(len(parts)))
    return rows


class _PatchSupply:
    """The windows' patches, numbered in reading order, and an even way to sample them."""

    def __init__(self, windows: Sequence[np.ndarray], size: int, bound: float, seed: int) -> None:
        self._windows, self._size, self._bound = windows, size, bound
        counts = [math.prod(side - size + 1 for side in window.shape[1:]) for window in windows]
        self._firsts = np.cumsum([0, *counts])
        self.total = int(self._firsts[-1])
        # A golden-ratio stride visits every patch once before any twice, and spreads any run of
        # visits over the whole image, without the cost of shuffling them all.
        self._stride = round(self.total * (math.sqrt(5) - 1) / 2)
        while math.gcd(self._stride, self.total) > 1:
            self._stride += 1
        self._next = int(np.random.default_rng(seed).integers(self.total))
        self._visited = self._found = 0

    def draw(self, count: int) -> np.ndarray:
        """The next `count` patches above the bound, or all that there are."""
        drawn, unseen = [], self.total
        while count > 0 and unseen > 0:
            visits = min(math.ceil(1.05 * count * (self._visited + 1) / (self._found + 1)), unseen)
            numbers = (self._next + self._stride * np.arange(visits)) % self.total
            patches = self.take(np.sort(numbers))
            self._next = (self._next + self._stride * visits) % self.total
            self._visited, self._found = self._visited + visits, self._found + len(patches)
            if len(patches) > count:
                patches = patches[np.arange(count) * len(patches) // count]
            drawn.append(patches)
            count, unseen = count - len(patches), unseen - visits
        return _stacked(drawn)

    def take(self, numbers: np.ndarray) -> np.ndarray:
        """Those of the patches with these ascending numbers that are above the bound."""
        most = max(_BLOCK_NUMBERS // (len(self._windows[0]) * self._size**2), 1)
        groups = np.split(numbers, np.searchsorted(numbers, self._firsts[1:-1]))

        def take_block(block: tuple[int, np.ndarray]) -> np.ndarray:
            window, within = self._windows[block[0]], block[1] - self._firsts[block[0]]
            corners = within + within // (window.shape[2] - self._size + 1) * (self._size - 1)
            return take_patches(window, corners, self._size, self._bound)[0]

        blocks = [
            (index, group[run])
            for index, group in enumerate(groups)
            for run in cut(len(group), most)
        ]
        return _stacked(map_blocks(take_block, blocks))
