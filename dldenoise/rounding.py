"""Store computed values in a file's or an array's number type."""

import numpy as np


def cast(values: np.ndarray, dtype: np.dtype, maximum: int | None = None) -> np.ndarray:
    """Convert to a type without wrapping round or overflowing: integers are rounded and clipped."""
    if dtype.kind in "iu" and (values.dtype != dtype or maximum):
        limits = np.iinfo(dtype)
        highest = np.nextafter((maximum or limits.max) + 1.0, 0)  # 2**63 - 1 is not a float
        values = np.rint(values, dtype=float)
        values.clip(limits.min, highest, out=values)
        values[np.isnan(values)] = 0
    elif dtype.kind == "f" and dtype.itemsize < max(values.dtype.itemsize, 4):
        largest = float(np.finfo(dtype).max)
        if not -largest <= float(values.min(initial=0)) <= float(values.max(initial=0)) <= largest:
            values = np.where(np.isinf(values), values, values.clip(-largest, largest))
    return values.astype(dtype, copy=False)
