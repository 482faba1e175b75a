"""What became of one input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from dldenoise.jobs.request import Job

if TYPE_CHECKING:
    from dldenoise.noise.model import NoiseModel


@dataclass(frozen=True)
class Scores:
    """PSNR in decibels at each stage, and the result's SSIM. None is unknown."""

    psnr_noisy: float | None = None
    psnr_ksvd: float | None = None
    psnr: float | None = None
    ssim: float | None = None
    peak: float | None = None


@dataclass(frozen=True)
class Result:
    """A file that was denoised."""

    shape: tuple[int, ...]
    axes: str
    dtype: str
    #: The size in words.
    size: str
    #: One model for each channel or unrelated page, in order.
    noise: list[NoiseModel]
    #: The root mean square of the input minus the result.
    removed: float
    #: Without a reference, only the noisy PSNR is known, from the noise level.
    scores: Scores
    #: For a picture that is much cleaner than `--sigma` says: a copy with that noise added.
    test_copy: Scores | None = None
    #: The noise that was found in such a picture.
    measured_sigma: float | None = None
    notes: list[str] = field(default_factory=list)
    #: From reading to scoring, without any wait for other files.
    seconds: float = 0.0


@dataclass(frozen=True)
class Outcome:
    job: Job
    result: Result | None = None
    error: str | None = None

    @property
    def status(self) -> Literal["ok", "skipped", "error"]:
        return "ok" if self.result else "error" if self.error else "skipped"


def overall_sigma(models: Sequence[NoiseModel]) -> float:
    return math.hypot(*(model.sigma for model in models)) / math.sqrt(len(models))
