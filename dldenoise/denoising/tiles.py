"""Cut runs of frames into tiles, and choose the windows that stand for them.

Both depend on the shape and the method alone, never on memory or threads.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dldenoise.denoising.layout import Box, Region

#: Windows and all but the smallest tiles start at multiples of this, as chunks of large files do.
UNIT = 256
#: Pixels of context that the denoiser gets on each side of a tile, besides the noise model's.
HALO = 12
#: A tile and its context hold no more than this, unless the smallest area and depth do.
_MOST_SAMPLES = 1_650_000
#: Heights and widths. Wide tiles suit files that are stored by rows.
_AREAS = (
    (1024, 1024), (768, 1024), (512, 1024), (512, 768), (512, 512),
    (256, 512), (256, 256), (128, 256), (128, 128),
)  # fmt: skip
#: A seam between frames costs about as much as half a dB in one frame, so they must be rare.
_DEPTHS = (256, 128, 64, 48, 40, 32)
#: Multiples of these powers of the plastic number spread points evenly over a square.
EVEN_STRIDES = (0.7548776662, 0.5698402910)
_WHOLE_PIXELS, _MOST_WINDOWS = 20 * UNIT**2, 64


@dataclass(frozen=True)
class Tile:
    """One unit of work: `core` is written, from the pixels of `context`."""

    part: int
    core: Box
    context: Box
    region: Region  #: the core, as slices of the source


def cut_run(run: Box, colours: int, halo: int, frame_halo: int) -> Iterator[tuple[Box, Box]]:
    """The cores that cover a run of frames, each with its context.

    Of the grids whose contexts are small enough, it takes the one that repeats the least work.
    """
    wholes, reaches = (run.frames, run.rows, run.columns), (frame_halo, halo, halo)

    def cost(grid: Sequence[list[range]]) -> tuple[int, int]:
        lengths = [
            [len(_widen(span, whole, reach)) for span in spans]
            for spans, whole, reach in zip(grid, wholes, reaches, strict=True)
        ]
        largest = colours * math.prod(map(max, lengths))
        return max(largest, _MOST_SAMPLES), math.prod(map(sum, lengths))

    depths = [_cut(run.frames, depth, 1) for depth in (_DEPTHS if frame_halo else [1])]
    areas = [
        (_cut(run.rows, height, min(height, UNIT)), _cut(run.columns, width, min(width, UNIT)))
        for height, width in _AREAS
    ]
    grids = ((frames, *area) for frames in depths for area in areas)
    for spans in itertools.product(*min(grids, key=cost)):
        yield Box(run.line, *spans), Box(run.line, *map(_widen, spans, wholes, reaches))


def sample_boxes(runs: Sequence[Box]) -> list[Box]:
    """Every frame, up to about a megapixel in all; past that, windows from across the runs."""
    frames = [run.frame(index) for run in runs for index in range(len(run.frames))]
    _, height, width = frames[0].shape
    if len(frames) * height * width <= _WHOLE_PIXELS and len(frames) <= _MOST_WINDOWS:
        return frames
    rows, columns = _cut(frames[0].rows, UNIT, UNIT), _cut(frames[0].columns, UNIT, UNIT)
    area = height * width / (len(rows) * len(columns))
    cells = len(frames) * len(rows) * len(columns)
    count = min(max(round(2**20 / area), cells // 8), cells, _MOST_WINDOWS // 2)
    boxes = (
        replace(
            frames[(2 * index + 1) * len(frames) // (2 * count) % len(frames)],
            rows=rows[int((0.5 + index * EVEN_STRIDES[0]) % 1 * len(rows))],
            columns=columns[int((0.5 + index * EVEN_STRIDES[1]) % 1 * len(columns))],
        )
        for index in range(4 * count if len(frames) == 1 else count)
    )
    return list(dict.fromkeys(boxes))[:count]


def _cut(whole: range, most: int, unit: int) -> list[range]:
    """Near-equal spans of whole units. A remainder under half a unit joins the last one."""
    units = max((len(whole) + unit // 2) // unit, 1)
    count = math.ceil(units * unit / most)
    starts = [units * index // count * unit for index in range(count)]
    return [whole[start:stop] for start, stop in itertools.pairwise([*starts, len(whole)])]


def _widen(span: range, whole: range, reach: int) -> range:
    return range(max(span.start - reach, whole.start), min(span.stop + reach, whole.stop))
