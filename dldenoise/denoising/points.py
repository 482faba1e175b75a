"""Give stars, particles and other points of light back the flux that denoising took.

A point has no like among its neighbours, so any denoiser shrinks it. Around each one that stands
well clear of the noise, the part of the residual that has a point's shape is put back. That is a
few numbers a point, so little noise returns with them.
"""

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np

from dldenoise.denoising.resampling import binned, local, local_mean
from dldenoise.kernels.compiling import inlined, kernel, subkernel
from dldenoise.kernels.threads import map_blocks
from dldenoise.sparse.codes import cut

#: Gaussians of these widths span the profiles of points, and the apertures that measure them.
_WIDTHS, _RADIUS = (0.7, 1.4, 2.8), 7
#: For narrow points and wide ones: the radius of a ring, and how far the brightest pixel and the
#: blurred peak must stand above it. Where the ring varies, they must stand higher: texture is full
#: of peaks that are better left to the denoiser.
_RINGS = ((3, 3.8, 1.4), (6, 6.5, 6.0))
_BAND_PIXELS = 2**16
#: A transient differs by this much from all that lies within a few pixels' drift in other frames.
_LEAST_CHANGE, _DRIFT = 0.6, 4
#: Where more than this share of the pixels is new, it is motion, and only noise would come back.
_MOST_CROWD, _CROWD_RADIUS = 0.04, 32
_GLOW_RADIUS, _GLOW_SIGMAS = 24, 1
#: A spike stands this many times further from its eight neighbours than they do from each other.
_SPIKE_RATIO = 5
_AROUND = np.delete(np.indices((3, 3)).reshape(2, 9, 1) - 1, 4, axis=1)


class Points(NamedTuple):
    """The points of an image shaped (components, frames, height, width), whose noise is unit."""

    is_peak: np.ndarray  #: shaped (frames, height, width)
    spikes: tuple[np.ndarray, ...]  #: the indices of samples that stand out alone
    excess: np.ndarray  #: what was taken off each of them

    def add_transients(self, denoised: np.ndarray) -> None:
        """Add what stands out from the frames before and after, which would otherwise dilute it."""
        last = denoised.shape[1] - 1

        def mark(frame: int) -> None:
            own, *others = (
                binned(denoised[:, at], 2)
                for at in (frame, abs(frame - 1), last - abs(last - frame - 1))
            )
            above = own - local(np.maximum, np.maximum(*others), _DRIFT // 2)
            below = local(np.minimum, np.minimum(*others), _DRIFT // 2) - own
            is_new = np.maximum(above, below).max(axis=0) > _LEAST_CHANGE
            is_rare = local_mean(is_new.astype(np.float32), _CROWD_RADIUS // 2) < _MOST_CROWD
            rows, columns = np.nonzero(is_new & is_rare)
            self.is_peak[frame, 2 * rows, 2 * columns] = True

        map_blocks(mark, range(last + 1) if last else [])

    def restore(self, denoised: np.ndarray, noisy: np.ndarray) -> None:
        """Correct `denoised` in place. `noisy` is the image as `take_points` left it."""

        def put_back(at: tuple[int, ...]) -> None:
            _put_back(denoised[at], noisy[at], np.flatnonzero(self.is_peak[at[1]]), _profiles())

        if self.is_peak.any():
            map_blocks(put_back, np.ndindex(noisy.shape[:2]))
            denoised[self.spikes] += self.excess


def take_points(noisy: np.ndarray) -> Points:
    """Find the points, and in place level those of one pixel, such as hot pixels.

    Left in, they would take up atoms and let the noise around them through.
    """
    _, frames, height, width = noisy.shape
    is_peak = np.zeros((frames, height, width), bool)

    def find(band: tuple[int, slice]) -> None:
        frame, rows = band
        for plane in noisy[:, frame]:
            _mark_peaks(plane, rows.start, rows.stop, is_peak[frame])

    map_blocks(find, itertools.product(range(frames), cut(height, _BAND_PIXELS // width + 1)))
    frame, row, column = np.unravel_index(np.flatnonzero(is_peak), is_peak.shape)
    rows, columns = (
        _mirror.py_func(row + _AROUND[0], height),
        _mirror.py_func(column + _AROUND[1], width),
    )
    around = noisy[:, frame, rows, columns]
    excess = noisy[:, frame, row, column] - around.mean(axis=1)
    component, peak = np.nonzero(np.abs(excess) > _SPIKE_RATIO * np.ptp(around, axis=1))
    points = Points(
        is_peak, (component, frame[peak], row[peak], column[peak]), excess[component, peak]
    )
    noisy[points.spikes] -= points.excess
    return points


def restore_glow(denoised: np.ndarray, noisy: np.ndarray) -> None:
    """Put back, in place, wide changes of brightness that the noise cannot account for.

    Frames that lend each other patches would otherwise share a faint flash among them.
    """
    least = (_GLOW_SIGMAS / (2 * _GLOW_RADIUS + 1)) ** 2

    def put_back(at: tuple[int, ...]) -> None:
        lost = local_mean(noisy[at] - denoised[at], _GLOW_RADIUS)
        denoised[at] += lost * (1 - least / np.maximum(lost**2, least))

    map_blocks(put_back, np.ndindex(noisy.shape[:2]))


@cache
def _profiles() -> np.ndarray:
    """An orthonormal basis of round profiles."""
    rows, columns = np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1]
    bells = np.exp(-(rows**2 + columns**2).reshape(-1, 1) / 2 / np.square(_WIDTHS))
    return np.ascontiguousarray(np.linalg.qr(bells)[0].T).reshape(-1, *rows.shape)


@kernel
def _mark_peaks(image: np.ndarray, top: int, bottom: int, is_peak: np.ndarray) -> None:
    height, width = image.shape
    for y in range(top, bottom):
        row, marks = image[y], is_peak[y]
        for radius, least_pixel, least_blurred in _RINGS:
            above, below = image[_mirror(y - radius, height)], image[_mirror(y + radius, height)]
            for x in range(width):
                # Nearly every pixel fails this quick test, along its column alone.
                if abs(2 * row[x] - above[x] - below[x]) > 1.8 * least_pixel:
                    marks[x] |= _is_point(image, y, x, radius, least_pixel, least_blurred)


@subkernel
def _is_point(
    image: np.ndarray, y: int, x: int, radius: int, least_pixel: float, least_blurred: float
) -> bool:
    """Whether a pixel is the extreme of a bright point, or of a dark one."""
    peak = image[y, x]
    sign = 1 if peak > _pixel(image, y, x - radius) else -1
    rival = -np.inf
    for row in range(y - 1, y + 2):
        for column in range(x - 1, x + 2):
            rival = max(rival, sign * _pixel(image, row, column))
    if rival > sign * peak:
        return False
    slant, centre = (radius * 7 + 5) // 10, _blurred(image, y, x)
    height, sums, squares = np.inf, 0.0, 0.0
    for down, across in ((radius, 0), (0, radius), (slant, slant), (slant, -slant)):
        one = sign * (centre - _blurred(image, y - down, x - across))
        opposite = sign * (centre - _blurred(image, y + down, x + across))
        height = min(height, (one + opposite) / 2)
        if height < least_blurred:
            return False
        sums, squares = sums + one + opposite, squares + one * one + opposite * opposite
    spread = math.sqrt(max(squares / 8 - (sums / 8) ** 2, 0.0))
    pixel_height = height + sign * (peak - centre)
    return height >= least_blurred + spread and pixel_height >= least_pixel + 2 * spread


@subkernel
def _blurred(image: np.ndarray, y: int, x: int) -> float:
    total = 0.0
    for down in range(-1, 2):
        for across in range(-1, 2):
            total += (2 - abs(down)) * (2 - abs(across)) * _pixel(image, y + down, x + across)
    return total / 16


@inlined
def _pixel(image: np.ndarray, y: int, x: int) -> float:
    return image[_mirror(y, image.shape[0]), _mirror(x, image.shape[1])]


@inlined
def _mirror(index: int, length: int) -> int:
    return length - 1 - abs(length - 1 - abs(index))


@kernel
def _put_back(
    denoised: np.ndarray, noisy: np.ndarray, peaks: np.ndarray, profiles: np.ndarray
) -> None:
    """One projection after another, so that points that overlap get nothing twice."""
    height, width = noisy.shape
    for peak in peaks:
        top, left = peak // width - _RADIUS, peak % width - _RADIUS
        rows = range(max(top, 0), min(top + 2 * _RADIUS + 1, height))
        columns = range(max(left, 0), min(left + 2 * _RADIUS + 1, width))
        for profile in profiles:
            amount = 0.0
            for y in rows:
                for x in columns:
                    amount += profile[y - top, x - left] * (noisy[y, x] - denoised[y, x])
            for y in rows:
                for x in columns:
                    denoised[y, x] += amount * profile[y - top, x - left]
