"""Noisy inputs of any size, made from the sample images, on which nothing was tuned."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.common import DLDENOISE, SAMPLES, Measurement, run_command
from dldenoise.files.lazy import LazyArray, Region
from dldenoise.files.picture import Picture, series_of_array
from dldenoise.files.writing import open_output
from dldenoise.rounding import cast


def noisy_mosaic(
    height: int, width: int, sample: str = "camera", sigma: float = 25, dtype: str = "uint8"
) -> LazyArray:
    """A sample image, mirrored to fill any size, with fresh noise. It is made as it is read."""
    clean = np.asarray(Image.open(SAMPLES / f"{sample}.png"))

    def read(region: Region) -> np.ndarray:
        places = (np.arange(part.start, part.stop) for part in region)
        pixels = clean[np.ix_(*map(_mirrored, places, clean.shape))]
        generator = np.random.default_rng([part.start for part in region])
        noise = generator.standard_normal(pixels.shape, np.float32)
        return cast(pixels + sigma * noise, np.dtype(dtype))

    return LazyArray((height, width, *clean.shape[2:]), np.dtype(dtype), read)


def write_image(path: str | Path, image: np.ndarray, axes: str | None = None) -> None:
    """Save a plain array in the format that the path names."""
    series = series_of_array(image, axes)
    with open_output(Picture(Path(), "array", [series]), path) as (sink,):
        if sink is not None:
            sink[...] = series.pixels[...]


def save_tiled_tiff(path: Path, *levels: LazyArray, side: int = 512) -> None:
    """Any levels after the first are its reduced copies."""
    import tifffile

    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for index, pixels in enumerate(levels):
            tiles = (
                pixels[top : top + side, left : left + side]
                for top in range(0, pixels.shape[0], side)
                for left in range(0, pixels.shape[1], side)
            )
            role = {"subfiletype": 1} if index else {"subifds": len(levels) - 1}
            file.write(tiles, shape=pixels.shape, dtype=pixels.dtype, tile=(side, side), **role)


def run_files(*arguments: object) -> Measurement:
    """`dldenoise run` in a process of its own. The result is its JSON records."""
    measured = run_command([*DLDENOISE, "run", *arguments, "--json", "--quiet"])
    records: list[dict[str, Any]] = [json.loads(line) for line in measured.result.splitlines()]
    return measured._replace(result=records)


def compile_kernels() -> None:
    """So that no timing includes the first run's compilation."""
    with tempfile.TemporaryDirectory() as folder:
        run_files(SAMPLES / "brick-noisy.png", SAMPLES / "astronaut-noisy.png", "-d", folder)


def _mirrored(places: np.ndarray, length: int) -> np.ndarray:
    places = places % (2 * length)
    return np.minimum(places, 2 * length - 1 - places)
