"""NumPy's .npy, streamed both ways."""

from pathlib import Path

import numpy as np

from dldenoise.files.converting import Target
from dldenoise.files.lazy import Sliceable, blocks, raw_array, transposed
from dldenoise.files.picture import Picture, series_of_array


def read(path: Path, axes: str | None) -> Picture:
    mapped = np.lib.format.open_memmap(path, "r")  # parses the header, and never unpickles
    is_fortran = np.isfortran(mapped)
    stored = raw_array(
        path, mapped.offset, (mapped.T if is_fortran else mapped).shape, mapped.dtype
    )
    series = series_of_array(_flipped(stored, is_fortran), axes)
    notes = ["the last axis is taken as colour; --axes says otherwise"]
    is_guess = series.samples > 1 and axes is None
    native = (is_fortran, not mapped.dtype.isnative)
    return Picture(path, "NumPy", [series], notes * is_guess, native=native)


def write(path: Path, picture: Picture, target: Target) -> None:
    (series,) = picture.series
    is_fortran, is_swapped = picture.native or (False, False)
    dtype = series.dtype.newbyteorder() if is_swapped else series.dtype
    header = {"descr": dtype.str, "fortran_order": is_fortran, "shape": series.shape}
    stored = _flipped(series.stored, is_fortran)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for region in blocks(stored.shape):
            file.write(np.ascontiguousarray(stored[region], dtype).data)


def _flipped(array: Sliceable, is_fortran: bool) -> Sliceable:
    return transposed(array, range(array.ndim)[::-1]) if is_fortran else array
