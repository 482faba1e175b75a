"""Refine a first estimate by rounds of filtering groups of similar patches.

Each round has an estimate x and a noisy image z, at first the K-SVD result and the input. It
filters z under x's guidance, averages the groups into the next x, and moves z towards it. The
scheme follows LIChI (Herbreteau and Kervrann, 2024).
"""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from dldenoise.denoising.groups import GroupFilter
from dldenoise.denoising.matching import ROWS_AT_ONCE, TRACKING_SIDE, match_patches
from dldenoise.denoising.resampling import local_mean
from dldenoise.denoising.schedules import Blend, Round, Schedule, Search
from dldenoise.denoising.tiles import EVEN_STRIDES
from dldenoise.kernels.compiling import kernel
from dldenoise.kernels.lanes import HALF_LANES, LANES, padded
from dldenoise.kernels.memory import aligned_zeros
from dldenoise.kernels.threads import map_blocks
from dldenoise.sparse.codes import cut

_LEAST_BLOCK_WIDTH = 112
_UPDATE_SAMPLES = 2**18
_WASH_RADIUS = 8


def refine(
    noisy: np.ndarray,
    guide: np.ndarray,
    schedule: Schedule,
    on_round: Callable[[], None] = lambda: None,
) -> np.ndarray:
    """Improve `guide`. Images are (components, frames, height, width), and the noise is unit."""
    images = _Images(noisy, guide, schedule.rounds[0])
    blocks, waits_for = _order_blocks(images.size, schedule)
    for index, round_ in enumerate(schedule.rounds):
        tasks = [
            _prepare_search(images, search, index + 57 * order, schedule.frame_reach)
            for order, search in enumerate(round_.searches)
        ]
        map_blocks(partial(_run_tasks, tasks), blocks, waits_for)
        following = schedule.rounds[min(index + 1, len(schedule.rounds) - 1)]
        images.advance(round_.blend, following.blend.match_mix)
        on_round()
    result = images.estimate[images.inner]

    def wash(plane: tuple[int, ...]) -> None:
        result[plane] += schedule.wash * local_mean(noisy[plane] - result[plane], _WASH_RADIUS)

    map_blocks(wash, np.ndindex(noisy.shape[:2]))
    return result


class _Images:
    """The working images, with the spare rows and columns that whole vectors reach into."""

    def __init__(self, noisy: np.ndarray, guide: np.ndarray, first: Round) -> None:
        components, frames, height, width = noisy.shape
        # An odd number of cache lines in a row keeps a window's rows in different cache sets.
        stride = (padded(width + LANES) // LANES | 1) * LANES
        shape = (components, frames, height + ROWS_AT_ONCE, stride)
        self.size, self.inner = (height, width), (..., slice(height), slice(width))
        self.input, self.noisy, self.estimate = (
            aligned_zeros(shape, noisy.dtype) for _ in range(3)
        )
        self.input[self.inner] = self.noisy[self.inner] = noisy
        self.estimate[self.inner] = guide
        self.sums = aligned_zeros((2, *shape), noisy.dtype)
        compared = max(search.compared for search in first.searches)
        self.matched = aligned_zeros((compared, *shape[1:]), np.float32)
        self.advance(Blend(0.0, 0.0, 1.0, 0.0), first.blend.match_mix)

    def advance(self, blend: Blend, match_mix: float) -> None:
        """Turn the sums into the next estimate and noisy image, and clear them."""
        images = (self.input, *self.sums, self.noisy, self.estimate, self.matched)
        flat = [image.reshape(-1) for image in images]
        shares = np.array([*blend[1:], match_mix], self.input.dtype)
        map_blocks(
            lambda run: _advance(*(image[run] for image in flat), shares),
            cut(self.input.size, _UPDATE_SAMPLES),
        )


Task = Callable[[range, range], None]


def _prepare_search(images: _Images, search: Search, turn: int, frame_reach: int) -> Task:
    """A function that matches and filters the references whose corners lie in a block."""
    corners = images.size[0] - search.patch[0] + 1, images.size[1] - search.patch[1] + 1
    # Each turn moves the grid to where it has not been.
    grids = [
        np.array(sorted({0, *range(int((turn * shift + 0.5) % 1 * step), count, step), count - 1}))
        for count, step, shift in zip(corners, search.step, EVEN_STRIDES, strict=True)
    ]
    # Comparing only some pixels is faster, and leaves the others' noise out of the choice.
    component, row, column = np.indices((search.compared, *search.patch))
    is_compared = (component + row * (search.sparsity // 2) + column + turn) % search.sparsity == 0
    taps = (component * images.matched[0].size + row * images.matched.shape[-1] + column)[
        is_compared
    ]
    filters = [
        GroupFilter(images.estimate, components, search.patch, search.members, shrinkage)
        for components, shrinkage in search.filters
    ]

    def work(*block: range) -> None:
        rows, columns = (
            grid[grid.searchsorted(span.start) : grid.searchsorted(span.stop)]
            for grid, span in zip(grids, block, strict=True)
        )
        groups = match_patches(
            images.matched, corners, taps, rows, columns, search.side, frame_reach, search.members
        )
        for group_filter in filters:
            group_filter.add(images.estimate, images.noisy, groups, images.sums)

    return work


def _run_tasks(tasks: list[Task], block: tuple[range, range]) -> None:
    for task in tasks:
        task(*block)


def _order_blocks(
    size: tuple[int, int], schedule: Schedule
) -> tuple[list[tuple[range, range]], list[list[int]]]:
    """Blocks, and for each its neighbours among those before. No others add to the same pixels.

    Threads can then share the sums, and each pixel gets its terms in the same order every time.
    """
    searches = schedule.rounds[0].searches
    span = max(schedule.frame_reach * TRACKING_SIDE, *(search.side for search in searches))
    tallest = max(search.patch[0] for search in searches)
    least = span + tallest, max(span + HALF_LANES, _LEAST_BLOCK_WIDTH)
    rows, columns = map(_spans, size, least)
    # Every other block comes first, so that a thread seldom has to wait.
    places = sorted(np.ndindex(len(rows), len(columns)), key=lambda at: (at[0] % 2, at[1] % 2))
    turns: dict[tuple[int, int], int] = {}
    waits_for = []
    for turn, (y, x) in enumerate(places):
        around = itertools.product((y - 1, y, y + 1), (x - 1, x, x + 1))
        waits_for.append([turns[place] for place in around if place in turns])
        turns[y, x] = turn
    return [(rows[y], columns[x]) for y, x in places], waits_for


def _spans(length: int, least: int) -> list[range]:
    """Cut a side into spans, of which those between two others are at least `least` long."""
    count = length // (2 * least) * 2 or 1
    edges = [length * index // count for index in range(count + 1)]
    if count == 2:  # Halves would have to take turns.
        edges[1:2] = (length - least) // 2, (length + least) // 2
    return list(itertools.starmap(range, itertools.pairwise(edges)))


@kernel
def _advance(
    original: np.ndarray,
    sums: np.ndarray,
    weights: np.ndarray,
    noisy: np.ndarray,
    estimate: np.ndarray,
    matched: np.ndarray,
    shares: np.ndarray,
) -> None:
    momentum, noise_kept, feedback, match_mix = shares[0], shares[1], shares[2], shares[3]
    for at in range(len(original)):
        average = sums[at] / weights[at] if weights[at] > 0 else estimate[at]
        clean = average + momentum * (average - estimate[at])
        estimate[at] = clean
        noisy[at] = clean + noise_kept * (noisy[at] - clean) + feedback * (original[at] - noisy[at])
        sums[at] = weights[at] = 0
    for at in range(len(matched)):
        matched[at] = estimate[at] + match_mix * (noisy[at] - estimate[at])
