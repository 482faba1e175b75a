"""Whether the output's type can hold the picture, since units never change."""

from pathlib import Path

import numpy as np

from dldenoise.errors import OutputError
from dldenoise.files.lazy import blocks
from dldenoise.jobs.outcome import Result
from dldenoise.jobs.scoring import range_of
from dldenoise.jobs.subjects import Subject

# Noise alone may carry a pixel this many sigmas out of range, and it is about to be removed.
_NOISE_REACH = 6
_FEWEST_STEPS = 16
_FEW_COUNTS, _FAINT_SIGMA = 40, 5


def rounding_notes(result: Result, own_range: float) -> list[str]:
    """Whole counts undo much of the work on a faint picture, and can erase its background."""
    is_faint = own_range < _FEW_COUNTS and 0 < result.removed < _FAINT_SIGMA
    note = "so few counts lose detail to rounding, which --dtype float32 avoids"
    return [note] if is_faint and np.dtype(result.dtype).kind in "iu" else []


def check_dtype(subject: Subject, dtype: str, sigma: float, output: Path) -> None:
    wanted, own = np.dtype(dtype), subject.pixels.dtype
    if np.can_cast(own, wanted):
        return
    is_float = wanted.kind == "f"
    ranges, has_gaps = [], False
    for region in blocks(subject.pixels.shape):
        pixels = subject.pixels[region]
        pixels = pixels if subject.mask is None else pixels[~subject.mask[region]]
        ranges.append(range_of(pixels))
        has_gaps |= not np.isfinite(pixels).all()
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    limits = np.finfo(wanted) if is_float else np.iinfo(wanted)
    excess = max(float(limits.min) - low, high - float(limits.max))
    step = max(-low, high) * float(np.finfo(wanted).eps) if is_float else float(own.kind == "f")
    is_coarse = step > sigma and 0 < high - low < _FEWEST_STEPS * step
    if excess > _NOISE_REACH * sigma or is_coarse:
        loss = f"values from {low:.9g} to {high:.9g}"
    elif has_gaps and not is_float:
        loss = "NaN or infinity"
    else:
        return
    raise OutputError(
        f"cannot write {output}: {dtype} cannot hold {loss}, and --dtype does not rescale"
    )
