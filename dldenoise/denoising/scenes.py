"""Tell which frames of a stack show one scene, and so can share a model and help each other."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dldenoise.denoising.holes import fill_smoothly
from dldenoise.denoising.layout import Block, Box, Reader
from dldenoise.denoising.resampling import binned
from dldenoise.kernels.threads import map_blocks
from dldenoise.sparse.codes import cut

_CROP, _BIN = 384, 4
_NOISE_RATIO = 1.25
_LEAST_CORRELATION = 0.4
_TONE_TOLERANCE = 0.1
_MOST_UNKNOWN = 0.75
_FRAMES_AT_ONCE = 8


class _Summary(NamedTuple):
    noise: float  #: a rough standard deviation
    noise_doubt: float  #: its relative error, which is large for few or coarsely rounded pixels
    tones: np.ndarray  #: quantiles of the brightness
    spectrum: np.ndarray  #: of the detail, scaled to unit energy


class _Link(NamedTuple):
    """A scene, and what its latest frame with data looked like."""

    scene: list[Box]
    summary: _Summary | None


def find_scenes(reader: Reader, is_noise_known: bool) -> Iterator[list[Box]]:
    """Group each channel's frames into scenes. A scene is a list of runs of frames."""
    for lines in reader.layout.channels():
        if len(lines) == len(lines[0].frames) == 1:
            yield lines
            continue
        scenes: list[list[Box]] = []
        first = previous = None
        for frame, summary in _summaries(reader, lines):
            # A line's first frame is compared with the first of the line before.
            is_first = frame.frames.start == 0
            previous = first if is_first else previous
            if previous is None or not _are_alike(previous.summary, summary, is_noise_known):
                previous = _Link([frame], summary)
                scenes.append(previous.scene)
            else:
                start = 0 if is_first else previous.scene.pop().frames.start
                previous.scene.append(replace(frame, frames=range(start, frame.frames.stop)))
                previous = _Link(previous.scene, summary or previous.summary)
            first = previous if is_first else first
        yield from scenes


def _summaries(reader: Reader, lines: list[Box]) -> Iterator[tuple[Box, _Summary | None]]:
    """Each frame with its summary. One thread reads a few frames, and all threads summarise."""
    frames = [line.frame(index) for line in lines for index in range(len(line.frames))]
    for run in cut(len(frames), _FRAMES_AT_ONCE):
        blocks = [reader.read(_middle(frame)) for frame in frames[run]]
        yield from zip(frames[run], map_blocks(_summarise, blocks), strict=True)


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
        np.quantile(small, [0.05, 0.25, 0.5, 0.75, 0.95]),
        np.fft.fft2(detail / (np.linalg.norm(detail) or 1)),
    )


def _are_alike(first: _Summary | None, second: _Summary | None, is_noise_known: bool) -> bool:
    """Alike frames have the same noise, and either the same tones or the same shifted detail."""
    if first is None or second is None:
        return True
    weaker, stronger = sorted((first.noise, second.noise))
    if not is_noise_known and stronger > (_NOISE_RATIO + first.noise_doubt) * weaker:
        return False
    tolerance = _TONE_TOLERANCE * min(np.ptp(first.tones), np.ptp(second.tones)) + weaker / _BIN
    if np.abs(first.tones - second.tones).max() <= tolerance:
        return True
    correlations = np.fft.ifft2(first.spectrum * second.spectrum.conj()).real
    return bool(correlations.max() > _LEAST_CORRELATION)
