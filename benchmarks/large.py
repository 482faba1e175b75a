"""Large data: peak memory, time per pixel, streaming inside --memory, Ctrl-C, and a cluster.

At full size it takes about six minutes and 9 GB of temporary disk. Name some parts to run only
those; `--scale 0.1` gives every picture a tenth of its pixels.
"""

import itertools
import math
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from benchmarks.common import (
    DLDENOISE,
    SAMPLES,
    at_least,
    at_most,
    parser_of_parts,
    print_table,
    time_warm,
)
from benchmarks.inputs import compile_kernels, noisy_mosaic, run_files, save_tiled_tiff, write_image

MB = 1e6
TASKS = 300


def side(megapixels: float) -> int:
    return round(math.sqrt(megapixels * 1e6))


def photo(folder: Path, scale: float) -> None:
    height, width = (round(length * math.sqrt(scale)) for length in (4000, 6000))
    pixels = np.asarray(noisy_mosaic(height, width, "astronaut", sigma=8))
    Image.fromarray(pixels).save(folder / "photo.jpg", quality=95)
    (record,), seconds, peak = run_files(folder / "photo.jpg")
    row = [f"{width}×{height}", record["noise"]["model"], seconds, round(peak / MB)]
    header = ["Size", "Noise", "Seconds", "Peak MB", "Target"]
    print_table("A colour JPEG, with no options", header, [[*row, at_most(peak / MB, 1200)]])


def scaling(folder: Path, scale: float) -> None:
    """Start-up is left out, because it would flatter the large sizes."""
    rows, smallest = [], None
    for megapixels in (1, 10 * scale**0.5, 100 * scale):
        path = folder / "grey.tif"
        save_tiled_tiff(path, noisy_mosaic(side(megapixels), side(megapixels)))
        # The first file loads the kernels. --memory makes the second wait for it.
        first = SAMPLES / "brick-noisy.png"
        records, _, peak = run_files(first, path, "-d", folder, "--memory", "1GB")
        cost = records[-1]["seconds"] / megapixels
        smallest = smallest or cost
        growth = cost / smallest
        rows.append([f"{megapixels:.3g}", round(peak / MB), cost, growth, at_most(growth, 1.15)])
    header = ["Megapixels", "Peak MB", "Seconds a megapixel", "Against 1 megapixel", "Target"]
    print_table("Time per pixel, grey tiled TIFF", header, rows)


def streaming(folder: Path, scale: float) -> None:
    """Only the first run denoises. The others pass its result through the other formats."""
    length, rows = side(225 * scale), []
    levels = (noisy_mosaic(length // step, length // step, dtype="float64") for step in (1, 4, 16))
    save_tiled_tiff(folder / "a.ome.tif", *levels)
    names = ["a.ome.tif", "b.ome.tif", "c.ome.zarr", "d.npy", "e.npy"]
    for source, output in itertools.pairwise(names):
        options = "--quality fast" + " --sigma 25 --strength 0" * bool(rows)
        paths = (folder / source, "-o", folder / output)
        _, seconds, peak = run_files(*paths, *options.split(), "--memory", "600MB")
        line = f"{source} -o {output} {options}"
        rows.append([line, seconds, round(peak / MB), at_most(peak / MB, 600)])
        (shutil.rmtree if paths[0].is_dir() else Path.unlink)(paths[0])
    title = f"{length}×{length} float64, {8 * length**2 / MB:.0f} MB, with --memory 600MB"
    print_table(title, ["Run", "Seconds", "Peak MB", "Target"], rows)


def interrupt(folder: Path, scale: float) -> None:
    path = folder / "slow.tif"
    save_tiled_tiff(path, noisy_mosaic(4000, 4000, "astronaut"))
    waits = []
    for delay in (0.2, 0.6, 1.2, 2.5, 4):
        with subprocess.Popen([*DLDENOISE, "run", path], stderr=subprocess.DEVNULL) as process:
            time.sleep(delay)
            process.send_signal(signal.SIGINT)
            start = time.perf_counter()
            status = process.wait()
        left = [*folder.glob(".dldenoise*"), *folder.glob("slow.denoised*")]
        wait = time.perf_counter() - start
        waits.append([delay, status, len(left), wait, at_most(wait, 1)])
    print_table("Ctrl-C", ["After, s", "Status", "Files left", "Ends within, s", "Target"], waits)


def cluster(folder: Path, scale: float) -> None:
    from dldenoise.jobs.cluster import local_cluster

    path, length = folder / "shared.tif", 1024 * max(2, round(4 * math.sqrt(scale)))
    save_tiled_tiff(path, noisy_mosaic(length, length))
    np.save(folder / "tiny.npy", np.asarray(noisy_mosaic(8, 1024 * TASKS)))
    idle = ["--sigma", 25, "--strength", 0]

    def seconds(*arguments: object) -> float:
        return run_files(*arguments).result[0]["seconds"]

    with local_cluster(2) as local:
        remote = ["--scheduler", local.scheduler_address]
        seconds(folder / "tiny.npy", "--sigma", 25, *remote)  # The workers load their kernels.
        threads, workers = seconds(path, "--threads", 2), seconds(path, *remote)
        start = time.process_time()  # The scheduler runs in this process.
        tasks = seconds(folder / "tiny.npy", *idle, *remote)
        scheduler = (time.process_time() - start) / TASKS
    task = (tasks - seconds(folder / "tiny.npy", *idle)) / TASKS
    tiles = (length // 1024) ** 2
    result = tifffile.imread(folder / "shared.denoised.tif")
    encoding = time_warm(lambda: write_image(folder / "again.tif", result), 1).seconds / tiles
    tile = 2 * workers / tiles
    # For a file so large that learning is lost in it. One worker encodes it at the end.
    hundred = max(tile / 100, scheduler) + encoding
    rows = [
        ["Two threads, s", threads],
        ["Two one-thread workers, s", workers],
        [f"Workers' speed over threads' ({at_least(threads / workers, 0.8)})", threads / workers],
        ["A tile on one worker, s", tile],
        ["Added time for each task, ms", 1000 * task],
        ["Scheduler's processor time for each task, ms", 1000 * scheduler],
        ["Encoding a finished tile (Deflate), ms", 1000 * encoding],
        ["Estimate: 100 workers are as fast as this many", round(tile / hundred)],
    ]
    print_table(f"A cluster on loopback, {length}×{length} grey", ["What", "Measured"], rows)


if __name__ == "__main__":
    parser = parser_of_parts(__doc__, photo, scaling, streaming, interrupt, cluster)
    parser.add_argument("--scale", type=float, default=1.0)
    options = parser.parse_args()
    compile_kernels()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as name:
            part(Path(name), options.scale)
