"""Find the patches that look most like each reference patch.

Images are C-contiguous and shaped (components, frames, rows, columns). A patch is named by the
offset of its top left pixel in the first component.
"""

import numpy as np

from dldenoise.kernels.compiling import inlined, kernel, subkernel
from dldenoise.kernels.lanes import (
    LANES,
    count_bits,
    element,
    filled_like,
    lanes_below,
    load,
    lowest_bit,
    number_lanes,
    put,
    store,
)
from dldenoise.kernels.memory import aligned_empty, short_loops

#: Window rows that are compared at once. Images need this many spare rows, and LANES spare columns.
ROWS_AT_ONCE = 4
#: The side of the window that follows a patch from one frame to the next.
TRACKING_SIDE = LANES
_FAR = np.float32(np.inf)


def match_patches(
    image: np.ndarray,
    corners: tuple[int, int],
    taps: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    side: int,
    frame_reach: int,
    members: int,
) -> np.ndarray:
    """A group for each reference on a grid in every frame: itself, then its matches, nearest first.

    Args:
        image: float32.
        corners: In how many rows and columns a patch may start. They must hold a whole group.
        taps: The offsets, from a patch's corner, of the pixels to compare.
        rows: The rows of the grid, and `columns` its columns.
        side: Of the window searched in the reference's own frame; a multiple of LANES.
        frame_reach: How many frames before and after it are searched, each around the best match
            of the one before.
        members: Patches in a group.
    """
    groups = np.empty((image.shape[1] * len(rows) * len(columns), members), np.int32)
    distances = aligned_empty((side**2 + 2 * frame_reach * TRACKING_SIDE**2,), np.float32)
    strips = np.empty(len(distances) // LANES, np.int64)
    shortlist = np.empty(2 * members + LANES, np.int32)
    buffers = distances, distances.view(np.int32), strips, shortlist
    _match(image, corners, taps, rows, columns, side, frame_reach, *buffers, groups)
    return groups


@kernel
def _match(
    image: np.ndarray,
    corners: tuple[int, int],
    taps: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    side: int,
    frame_reach: int,
    distances: np.ndarray,
    keys: np.ndarray,
    strips: np.ndarray,
    shortlist: np.ndarray,
    groups: np.ndarray,
) -> None:
    short_loops()
    _, frames, height, stride = image.shape
    limit, own = 1 << 30, 0
    for group in range(len(groups)):
        frame, place = divmod(group, len(rows) * len(columns))
        row, column = element(rows, place // len(columns)), element(columns, place % len(columns))
        reference = (frame * height + row) * stride + column
        used, y, x = 0, row, column
        # The reference's own frame, then those after it, then those before.
        for window in range(2 * frame_reach + 1):
            searched = frame + (window if window <= frame_reach else frame_reach - window)
            if window == frame_reach + 1:
                y, x = row, column
            if not 0 <= searched < frames:
                continue
            span = TRACKING_SIDE if window else side
            top = max(min(y - span // 2, corners[0] - span), 0)
            left = max(min(x - span // 2, corners[1] - span), 0)
            high, wide = min(span, corners[0]), min(span, corners[1])
            first, origin = used, searched * height * stride
            corner = origin + top * stride + left
            used = _compare(image, taps, reference, corner, high, wide, distances, strips, used)
            if window == 0:
                own = _index_in_window(row - top, column - left, wide)
            else:
                best = _nearest(distances, first * LANES, used * LANES)
                y, x = divmod(element(strips, best // LANES) + best % LANES - origin, stride)
        limit = _choose(keys, used * LANES, own, limit, shortlist, strips, groups, group)


@inlined
def _index_in_window(y: int, x: int, width: int) -> int:
    strips_across = (width + LANES - 1) // LANES
    strip = (y // ROWS_AT_ONCE * strips_across + x // LANES) * ROWS_AT_ONCE + y % ROWS_AT_ONCE
    return strip * LANES + x % LANES


@subkernel
def _compare(
    image: np.ndarray,
    taps: np.ndarray,
    reference: int,
    corner: int,
    height: int,
    width: int,
    distances: np.ndarray,
    strips: np.ndarray,
    used: int,
) -> int:
    """Append a window's squared distances, in strips of LANES. Return the strip count."""
    short_loops()
    stride = image.shape[-1]
    for y in range(0, height, ROWS_AT_ONCE):
        for x in range(0, width, LANES):
            start = corner + y * stride + x
            sum0 = sum1 = sum2 = sum3 = filled_like(load(image, 0), 0)
            for index in range(len(taps)):
                tap = element(taps, index)
                wanted = element(image, reference + tap)
                gap0 = load(image, start + tap) - wanted
                gap1 = load(image, start + tap + stride) - wanted
                gap2 = load(image, start + tap + 2 * stride) - wanted
                gap3 = load(image, start + tap + 3 * stride) - wanted
                sum0, sum1 = sum0 + gap0 * gap0, sum1 + gap1 * gap1
                sum2, sum3 = sum2 + gap2 * gap2, sum3 + gap3 * gap3
            store(distances, used * LANES, sum0)
            store(distances, (used + 1) * LANES, sum1)
            store(distances, (used + 2) * LANES, sum2)
            store(distances, (used + 3) * LANES, sum3)
            for below in range(ROWS_AT_ONCE):
                put(strips, used, start + below * stride)
                inside = width - x if y + below < height else 0
                for lane in range(inside, LANES):
                    put(distances, used * LANES + lane, _FAR)
                used += 1
    return used


@subkernel
def _nearest(distances: np.ndarray, start: int, stop: int) -> int:
    short_loops()
    best = start
    for strip in range(start, stop, LANES):
        nearer = lanes_below(load(distances, strip), element(distances, best))
        while nearer:
            index = strip + lowest_bit(nearer)
            if element(distances, index) < element(distances, best):
                best = index
            nearer &= nearer - 1
    return best


@subkernel
def _choose(
    keys: np.ndarray,
    count: int,
    own: int,
    limit: int,
    shortlist: np.ndarray,
    strips: np.ndarray,
    groups: np.ndarray,
    group: int,
) -> int:
    """Write the group's members. `limit` is a guess at their distance; return a better one."""
    short_loops()
    # Distances are not negative, so they sort as their bits do. With its index in the low bits
    # every key is different, and a limit exists that exactly any wanted number lie below.
    index_mask = LANES - 1
    while index_mask < count - 1:
        index_mask = 2 * index_mask + 1
    for strip in range(0, count, LANES):
        store(keys, strip, number_lanes(load(keys, strip), 0x7FFFFFFF & ~index_mask, strip))
    put(keys, own, own - index_mask - 1)

    members = groups.shape[1]
    low, high, stride = -1, 1 << 31, 1 << 21
    while True:
        found = 0
        for strip in range(0, count, LANES):
            found += count_bits(lanes_below(load(keys, strip), limit))
        if members <= found <= 2 * members:
            break
        if found < members:
            low, limit = limit, min(limit + stride, (limit + high) // 2)
        else:
            high, limit = limit, max(limit - stride, (limit + low) // 2)
        stride *= 2

    found = 0
    for strip in range(0, count, LANES):
        near = lanes_below(load(keys, strip), limit)
        while near:
            put(shortlist, found, element(keys, strip + lowest_bit(near)))
            found += 1
            near &= near - 1
    store(shortlist, found, filled_like(load(keys, 0), limit))
    for entry in range(found):
        key, rank = element(shortlist, entry), 0
        for strip in range(0, found, LANES):
            rank += count_bits(lanes_below(load(shortlist, strip), key))
        if rank < members:
            index = key & index_mask
            put(groups, group * members + rank, element(strips, index // LANES) + index % LANES)
    return limit
