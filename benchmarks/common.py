"""What the benchmarks share: data, noise, scores, timing, memory and tables."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "sample_images"
DATA = Path(os.environ.get("DLDENOISE_DATA") or ROOT / "data")
DLDENOISE = (sys.executable, "-m", "dldenoise")

Environment = Mapping[str, str | None]  # None unsets a variable

_COLOUR_SETS = ("cbsd68", "tune-colour")
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
# A process starts with its parent's peak memory, so a small one stands between.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True, check=True).stdout
seconds = time.perf_counter() - start
print(json.dumps([output, seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss]))
"""


class Timing(NamedTuple):
    result: Any
    seconds: float


class Measurement(NamedTuple):
    result: Any
    seconds: float
    peak_bytes: int


def data_path(name: str) -> Path | None:
    """A file or folder under $DLDENOISE_DATA (by default where `make data` puts it), if there."""
    return DATA / name if (DATA / name).exists() else None


@cache
def load_images(name: str) -> dict[str, np.ndarray]:
    """The clean 8-bit pictures of a set such as "set12", or of one file such as "barbara.png".

    Without that data it says so and gives sample images: as grey or colour as the set is.
    """
    from PIL import Image

    if found := data_path(name):
        paths = sorted(found.glob("*.png")) if found.is_dir() else [found]
    else:
        stems = ("astronaut", "coffee") if name in _COLOUR_SETS else ("camera", "brick")
        paths = [SAMPLES / f"{stem}.png" for stem in stems[: 1 if Path(name).suffix else None]]
        used = ", ".join(path.name for path in paths)
        print(f"No {name} (see `make data`): using {used} from sample_images in its place.\n")
    return {path.stem: np.asarray(Image.open(path)) for path in paths}


def load_image(name: str = "barbara.png") -> np.ndarray:
    (image,) = load_images(name).values()
    return image


def add_noise(clean: np.ndarray, sigma: float, seed: int = 0) -> np.ndarray:
    """The papers' noise: Gaussian, in floating point and not clipped."""
    return (clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)).astype(np.float32)


def psnr(clean: np.ndarray, result: np.ndarray, peak: float = 255, *, clip: bool = True) -> float:
    error = np.subtract(result.clip(0, peak) if clip else result, clean, dtype=float)
    return float(10 * np.log10(peak**2 / np.mean(error**2)))


def time_warm(call: Callable[[], Any], repeats: int = 3, *, warm_up: bool = True) -> Timing:
    """The result of a call, and its shortest time after a first call that is not timed."""
    if warm_up:
        call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return Timing(result, min(times))


def run_command(command: Iterable[object], environment: Environment | None = None) -> Measurement:
    """Run a command that must succeed: its stdout, wall time and largest process's peak memory."""
    report = subprocess.check_output(
        [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], env=_changed(environment)
    )
    output, seconds, peak = json.loads(report)
    return Measurement(output, seconds, peak * _RSS_UNIT)


def run_isolated(
    function: Callable[..., Any], *arguments: Any, environment: Environment | None = None
) -> Measurement:
    """Call a top-level function in a new process: its result, time and the process's peak memory.

    The script that calls this needs an `if __name__ == "__main__"` guard.
    """
    with (
        mock.patch.dict(os.environ, _changed(environment), clear=True),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(_measure, function, arguments).result()


def fastest_blas(probe: Callable[[], float] | None = None) -> Environment:
    """The environment for `run_isolated` or `run_command` in which a side is fastest.

    OpenBLAS picks its kernel when it loads, and an old copy bundled with a peer picks a slow one on
    a new processor. `probe` is a top-level function that gives the seconds of a short, typical
    piece of that side's work; by default, a NumPy matrix product.
    """
    features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    needs = {"Haswell": "AVX2", "SkylakeX": "AVX512_SKX"}
    kernels = [None, *(kernel for kernel, feature in needs.items() if features.get(feature))]
    return min(
        ({"OPENBLAS_CORETYPE": kernel} for kernel in kernels),
        key=lambda choice: run_isolated(probe or _time_product, environment=choice).result,
    )


def blas_kernels() -> str:
    """The BLAS libraries that this process has loaded, each with its kernel."""
    from threadpoolctl import threadpool_info

    return ", ".join(
        f"{Path(library['filepath']).parent.name} {library.get('architecture', '')}".strip()
        for library in threadpool_info()
        if library["user_api"] == "blas"
    )


def results_path(name: str) -> Path:
    """Where a benchmark may save a file. Git ignores that folder."""
    (ROOT / "results").mkdir(exist_ok=True)
    return ROOT / "results" / name


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table. A float gets two decimals; give a string for anything else."""
    cells = [[f"{c:.2f}" if isinstance(c, float) else str(c) for c in r] for r in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells]
    print(f"### {title}", "", *lines, "", sep="\n", flush=True)


def at_least(value: float, target: float) -> str:
    """A table's cell that gives a target, and says whether the value meets it."""
    return f"≥ {target:g}: {'met' if value >= target else 'MISSED'}"


def at_most(value: float, target: float) -> str:
    return f"≤ {target:g}: {'met' if value <= target else 'MISSED'}"


def parser_of_parts(
    description: str | None, *parts: Callable[..., None]
) -> argparse.ArgumentParser:
    """A command line whose `parts` are the functions that it names, or else all of them."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)

    def part(name: str) -> Callable[..., None]:
        return by_name.get(name) or parser.error(f"the parts are {', '.join(by_name)}")

    parser.add_argument("parts", nargs="*", type=part, default=parts, help=", ".join(by_name))
    return parser


def _changed(environment: Environment | None) -> dict[str, str]:
    merged = {**os.environ, **(environment or {})}
    return {name: value for name, value in merged.items() if value is not None}


def _measure(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Measurement:
    import resource

    result, seconds = time_warm(lambda: function(*arguments), 1, warm_up=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if sys.platform == "linux":  # where that figure includes the parent's peak
        peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return Measurement(result, seconds, peak * _RSS_UNIT)


def _time_product() -> float:
    matrix = np.ones((768, 768), np.float32)
    return time_warm(lambda: matrix @ matrix, 10).seconds
