"""Tell which frames of a stack show one scene, and which are so alike that they help each other.

A scene has one noise model and one dictionary. It is a list of runs, whose frames lend each other
patches.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from dldenoise.denoising.holes import fill_smoothly
from dldenoise.denoising.layout import Block, Box, Reader
from dldenoise.denoising.resampling import binned
from dldenoise.kernels.compiling import kernel
from dldenoise.kernels.threads import map_blocks

_CROP, _BIN = 384, 4
_NOISE_RATIO = 1.25
_LEAST_CORRELATION = 0.4
_MOST_UNKNOWN = 0.75
_FRAMES_AT_ONCE = 8
#: Patches are compared within this reach. In a patch's own frame, the nearest are left out, since
#: they may share its noise.
_PATCH, _REACH, _TOO_NEAR = 8, 7, 2
_PATCH_SPACING, _MOST_PATCHES_ACROSS = 8, 12
#: The mean log ratio of distances up to which frames help each other, and a margin for chance.
_MOST_MISMATCH, _MISMATCH_SPREAD = 0.025, 0.35


class _Summary(NamedTuple):
    noise: float  #: a rough standard deviation
    noise_doubt: float  #: its relative error, which is large for few or coarsely rounded pixels
    grey: np.ndarray
    spectrum: np.ndarray  #: of the detail, scaled to unit energy


class _Tie(Enum):
    """What a frame shares with the one before."""

    NONE = auto()
    SCENE = auto()
    RUN = auto()


def find_scenes(reader: Reader, is_noise_known: bool) -> Iterator[list[Box]]:
    """Group each channel's frames into scenes."""
    for lines in reader.layout.channels():
        frames = [line.frame(index) for line in lines for index in range(len(line.frames))]
        scene = line_scene = frames[:1]
        scenes = [scene]
        for frame, tie in _ties(reader, frames, is_noise_known):
            starts_line = frame.frames.start == 0
            scene = line_scene if starts_line else scene
            if tie is _Tie.NONE:
                scenes.append(scene := [])
            run = scene.pop() if tie is _Tie.RUN and not starts_line else frame
            scene.append(replace(frame, frames=range(run.frames.start, frame.frames.stop)))
            line_scene = scene if starts_line else line_scene
        yield from scenes


def _ties(reader: Reader, frames: list[Box], is_noise_known: bool) -> Iterator[tuple[Box, _Tie]]:
    """Each frame after the first, with its tie to the latest frame that held data.

    A line's first frame is tied to the first of the line before.
    """
    if len(frames) == 1:
        return
    latest = line_first = _summarise(reader.read(_middle(frames[0])))
    for start in range(1, len(frames), _FRAMES_AT_ONCE):
        batch, pairs = frames[start : start + _FRAMES_AT_ONCE], []
        summaries = map_blocks(_summarise, [reader.read(_middle(frame)) for frame in batch])
        for frame, summary in zip(batch, summaries, strict=True):
            starts_line = frame.frames.start == 0
            before = line_first if starts_line else latest
            pairs.append((before, summary, is_noise_known))
            latest = summary or before
            line_first = latest if starts_line else line_first
        yield from zip(batch, map_blocks(lambda pair: _tie(*pair), pairs), strict=True)


def _middle(frame: Box) -> Box:
    rows, columns = (
        span[max(len(span) - _CROP, 0) // 2 :][:_CROP] for span in (frame.rows, frame.columns)
    )
    return replace(frame, rows=rows, columns=columns)


def _summarise(block: Block) -> _Summary | None:
    """None for a frame that is mostly lost."""
    if np.count_nonzero(block.unknown) > _MOST_UNKNOWN * block.unknown.size:
        return None
    grey = np.einsum("yxc->yx", block.known_pixels()[0]) / block.pixels.shape[-1]
    wrinkles = np.abs(np.diff(np.diff(grey, 2, axis=0), 2, axis=1))
    wrinkles = wrinkles[~np.isnan(wrinkles)]
    fill_smoothly(grey, np.isnan(grey))
    # The mean of the smaller values, unlike a median, is not thrown by whole-number counts.
    calm = np.sort(wrinkles)[: wrinkles.size * 9 // 10]
    noise = float(calm.mean()) / 4 if calm.size else 0.0
    small = binned(grey, min(_BIN, *grey.shape))
    scaled = small / (np.ptp(small) or 1)
    down, across = (np.diff(scaled, axis=axis, prepend=scaled.take([0], axis)) for axis in (0, 1))
    detail = down + 1j * across
    return _Summary(
        noise,
        10 / np.sqrt(np.count_nonzero(calm) + 1),
        grey,
        np.fft.fft2(detail / (np.linalg.norm(detail) or 1)),
    )


def _tie(first: _Summary | None, second: _Summary | None, is_noise_known: bool) -> _Tie:
    """A scene has the same noise throughout, and the same detail but for a shift."""
    if first is None or second is None:
        return _Tie.RUN
    weaker, stronger = sorted((first.noise, second.noise))
    if not is_noise_known and stronger > (_NOISE_RATIO + first.noise_doubt) * weaker:
        return _Tie.NONE
    if _can_lend(first.grey, second.grey):
        return _Tie.RUN
    correlations = np.fft.ifft2(first.spectrum * second.spectrum.conj()).real
    return _Tie.SCENE if correlations.max() > _LEAST_CORRELATION else _Tie.NONE


def _can_lend(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether patches find about as good a match in the other frame as in their own."""
    spare = [side - _PATCH - 2 * _REACH for side in first.shape]
    if min(spare) < 0:
        return True
    rows, columns = (
        _REACH
        + np.linspace(0, length, min(length // _PATCH_SPACING + 1, _MOST_PATCHES_ACROSS), dtype=int)
        for length in spare
    )
    pair = np.stack([first, second])
    pair /= np.ptp(pair) or 1
    own, other = _least_distances(pair, rows, columns) + np.finfo(float).tiny
    mismatch = (np.log(other) - np.log(own)).clip(-1, 1)
    # Chance errs both ways alike, and much further where there are few photons.
    spread = max(_MISMATCH_SPREAD, 4 * math.sqrt(np.mean(mismatch.clip(max=0) ** 2)))
    return bool(mismatch.mean() < _MOST_MISMATCH + spread / math.sqrt(mismatch.size))


@kernel
def _least_distances(pair: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """From each of the first frame's patches on a grid, to the nearest in either frame."""
    least = np.empty((2, len(rows), len(columns)))
    for frame, row, column in np.ndindex(least.shape):
        top, left, nearest = rows[row], columns[column], np.inf
        for down in range(-_REACH, _REACH + 1):
            for across in range(-_REACH, _REACH + 1):
                if frame == 1 or max(abs(down), abs(across)) > _TOO_NEAR:
                    distance = 0.0
                    for y in range(top, top + _PATCH):
                        own, match = pair[0, y, left:], pair[frame, y + down, left + across :]
                        for x in range(_PATCH):
                            distance += (own[x] - match[x]) ** 2
                    nearest = min(nearest, distance)
        least[frame, row, column] = nearest
    return least
