"""How near the two hottest kernels of a default run come to a large matrix product's rate."""

import time
import timeit
from collections import Counter
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import dldenoise
from benchmarks.common import add_noise, fastest_blas, load_image, print_table, run_isolated
from dldenoise.denoising import groups, refinement

FILTER, MATCH = "Filtering groups", "Matching patches"


def filter_operations(_, group_filter, estimate, noisy, members, sums) -> float:
    """A symmetric product, its inverse and a full product, without padding or copying."""
    pixels = group_filter._tables.is_pixel.sum()
    return len(members) * pixels**2 * (3 * members.shape[1] + pixels)


def match_operations(members, image, corners, taps, rows, columns, side, *_) -> float:
    """A difference, a square and a sum for each pixel that is compared, without the sorting."""
    return 3 * len(members) * side**2 * len(taps)


def measure(noisy: np.ndarray) -> tuple[Counter, Counter, float, float]:
    seconds, operations = Counter(), Counter()

    def metered(name, owner, attribute, count):
        function = getattr(owner, attribute)

        def call(*arguments):
            start = time.thread_time()
            result = function(*arguments)
            seconds[name] += time.thread_time() - start
            operations[name] += count(result, *arguments)
            return result

        return mock.patch.object(owner, attribute, call)

    dldenoise.denoise(noisy, 25, threads=1)
    with (
        metered(FILTER, groups.GroupFilter, "add", filter_operations),
        metered(MATCH, refinement, "match_patches", match_operations),
    ):
        start = time.thread_time()
        dldenoise.denoise(noisy, 25, threads=1)
        whole = time.thread_time() - start
    square = np.ones((1000, 1000), np.float32)
    with threadpool_limits(1):
        times = timeit.repeat(lambda: square @ square, timer=time.thread_time, repeat=20, number=1)
    product = 2 * len(square) ** 3 / min(times)
    return seconds, operations, whole, product


if __name__ == "__main__":
    measured = run_isolated(measure, add_noise(load_image(), 25), environment=fastest_blas())
    seconds, operations, whole, product = measured.result
    rows = [
        [name, f"{spent / whole:.0%}", round(rate / 1e9), f"{rate / product:.0%}"]
        for name, spent in seconds.most_common()
        for rate in [operations[name] / spent]
    ]
    title = f"Barbara on one core, where a float32 matrix product does {product / 1e9:.0f} GFLOP/s"
    print_table(title, ["Kernel", "Share of the run", "GFLOP/s", "Of the product's rate"], rows)
