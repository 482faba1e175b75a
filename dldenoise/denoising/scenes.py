"""Tell which frames of a stack show one scene, and so can share a model and help each other."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dldenoise.denoising.holes import fill_smoothly
from dldenoise.denoising.layout import Box, Reader
from dldenoise.denoising.resampling import binned

_CROP, _BIN = 384, 4
_NOISE_RATIO = 1.25
_LEAST_CORRELATION = 0.4
_TONE_TOLERANCE = 0.1


class _Summary(NamedTuple):
    noise: float  #: a rough standard deviation
    noise_doubt: float  #: its relative error, which is large for few or coarsely rounded pixels
    tones: np.ndarray  #: quantiles of the brightness
    spectrum: np.ndarray  #: of the detail, scaled to unit energy


def find_scenes(reader: Reader, is_noise_known: bool) -> Iterator[list[Box]]:
    """Group each channel's frames into scenes. A scene is a list of runs of frames."""
    for lines in reader.layout.channels():
        if len(lines) == len(lines[0].frames) == 1:
            yield lines
            continue
        scenes: list[list[Box]] = []
        above: tuple[_Summary, list[Box]] | None = None
        for line in lines:
            # A line's first frame is compared with the first of the line before.
            previous = above
            for index in range(len(line.frames)):
                frame = line.frame(index)
                summary = _summarise(reader, frame)
                if previous is None or not _are_alike(previous[0], summary, is_noise_known):
                    scene = [frame]
                    scenes.append(scene)
                elif index == 0:
                    scene = previous[1]
                    scene.append(frame)
                else:
                    scene[-1] = replace(frame, frames=range(scene[-1].frames.start, index + 1))
                previous = summary, scene
                above = previous if index == 0 else above
        yield from scenes


def _summarise(reader: Reader, frame: Box) -> _Summary:
    rows, columns = (
        span[max(len(span) - _CROP, 0) // 2 :][:_CROP] for span in (frame.rows, frame.columns)
    )
    block = reader.read(replace(frame, rows=rows, columns=columns))
    grey = fill_smoothly(block.known_pixels()[0]).mean(axis=-1)
    wrinkles = np.abs(np.diff(np.diff(grey, 2, axis=0), 2, axis=1))
    # The mean of the smaller values, unlike a median, is not thrown by whole-number counts.
    calm = np.sort(wrinkles, axis=None)[: wrinkles.size * 9 // 10]
    noise = float(calm.mean()) / 4 if calm.size else 0.0
    small = binned(grey, min(_BIN, *grey.shape))
    detail = np.diff(small, axis=0, prepend=small[:1]) + 1j * np.diff(
        small, axis=1, prepend=small[:, :1]
    )
    detail /= np.abs(detail).max() or 1
    return _Summary(
        noise,
        10 / np.sqrt(np.count_nonzero(calm) + 1),
        np.quantile(small, [0.05, 0.25, 0.5, 0.75, 0.95]),
        np.fft.fft2(detail / (np.linalg.norm(detail) or 1)),
    )


def _are_alike(first: _Summary, second: _Summary, is_noise_known: bool) -> bool:
    """Alike frames have the same noise, and either the same tones or the same shifted detail."""
    weaker, stronger = sorted((first.noise, second.noise))
    if not is_noise_known and stronger > (_NOISE_RATIO + first.noise_doubt) * weaker:
        return False
    tolerance = _TONE_TOLERANCE * min(np.ptp(first.tones), np.ptp(second.tones)) + weaker / _BIN
    if np.abs(first.tones - second.tones).max() <= tolerance:
        return True
    correlations = np.fft.ifft2(first.spectrum * second.spectrum.conj()).real
    return bool(correlations.max() > _LEAST_CORRELATION)
