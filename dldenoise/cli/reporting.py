"""What `dldenoise run` says about each file, and about the batch."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from dldenoise.cli.console import Console
from dldenoise.cli.wording import (
    count,
    describe_amount,
    describe_mean,
    describe_models,
    describe_psnr,
    describe_ssim,
    noise_record,
)
from dldenoise.jobs.names import noisy_path
from dldenoise.jobs.outcome import Outcome, Result, Scores
from dldenoise.jobs.request import Job, Request

if TYPE_CHECKING:
    from dldenoise.noise.model import NoiseModel

_UNKNOWN = {
    **dict.fromkeys(("shape", "axes", "dtype", "noise", "removed", "psnr_basis", "test_copy")),
    **vars(Scores()),
    "notes": [],
}


class Reporter:
    def __init__(self, console: Console, request: Request) -> None:
        self._console, self._request = console, request
        self._statuses: Counter[str] = Counter()
        self._psnrs: list[float] = []
        self._ssims: list[float] = []
        self._start = time.perf_counter()

    def add(self, outcome: Outcome) -> None:
        job, result = outcome.job, outcome.result
        self._statuses[outcome.status] += 1
        record = {
            "input": job.input,
            "output": None if outcome.error else job.output,
            "status": outcome.status,
            "error": None,
            **_UNKNOWN,
            **(self._fields(job, result) if result else {}),
            "seconds": result.seconds if result else 0.0,
        }
        if outcome.error:
            self._console.failure(record, outcome.error)
        elif result is None:
            self._console.report(record, f"{job.input}: skipped, as {job.output} exists")
        else:
            facts = f"{result.size}, {result.dtype}, {result.seconds:.2f} s"
            details = (f"  {line}" for line in self._details(job, result))
            self._console.report(record, f"{job.input} -> {job.output} ({facts})", *details)
            if result.scores.psnr is not None and result.scores.ssim is not None:
                self._psnrs.append(result.scores.psnr)
                self._ssims.append(result.scores.ssim)

    def close(self) -> None:
        statuses = self._statuses
        if statuses.total() > 1:
            self._console.summary(
                f"{count(statuses.total(), 'file')} in {time.perf_counter() - self._start:.1f} s: "
                f"{statuses['ok']} denoised, {statuses['skipped']} skipped, "
                f"{statuses['error']} failed.{describe_mean(self._psnrs, self._ssims)}"
            )

    def _fields(self, job: Job, result: Result) -> dict[str, Any]:
        if result.scores.psnr is not None:
            basis = "reference" if job.reference else "added noise"
        else:
            basis = "test copy" if result.test_copy else "noise level"
        return {
            **{name: getattr(result, name) for name in ("shape", "axes", "dtype", "removed")},
            "noise": noise_record(result.noise),
            "psnr_basis": basis,
            **vars(result.scores),
            "test_copy": result.test_copy and vars(result.test_copy),
            "notes": result.notes,
        }

    def _details(self, job: Job, result: Result) -> Iterator[str]:
        if result.noise:
            yield from self._noise_lines(job, result.noise)
            yield from self._psnr_lines(job, result)
        yield from (f"Note: {note}." for note in result.notes)

    def _noise_lines(self, job: Job, models: Sequence[NoiseModel]) -> Iterator[str]:
        if self._request.add_noise and job.output:
            yield f"Noise: {models[0].describe()}, added and saved in {noisy_path(job.output)}"
        elif self._request.settings.sigma is not None:
            yield f"Noise: {models[0].describe()}, as given"
        else:
            first, *others = describe_models(models)
            yield f"Noise measured in {first}" if others else f"Noise measured: {first}"
            yield from others

    def _psnr_lines(self, job: Job, result: Result) -> Iterator[str]:
        scores = result.scores
        if scores.psnr is not None:
            yield f"PSNR against {job.reference or 'the clean input'}: {_stages(scores)}"
        elif result.test_copy:
            own = describe_amount(result.measured_sigma or 0)
            yield f"The file was denoised as given, but its own noise measures only {own}."
            yield "It looks like a test image, so a copy got that noise, was denoised and scored."
            yield f"PSNR of the test copy: {_stages(result.test_copy)}"
            yield "--add-noise saves that pair of noisy and denoised pictures."
        else:
            implied = describe_psnr(scores.psnr_noisy or 0).removesuffix(" (identical)")
            yield f"PSNR of the input, as its noise level implies: {implied}{_peak(scores)}"
            yield (
                f"Noise removed: {describe_amount(result.removed)} rms. "
                "The result's PSNR needs --reference."
            )


def _stages(scores: Scores) -> str:
    stages = {"noisy": scores.psnr_noisy, "after K-SVD": scores.psnr_ksvd, "result": scores.psnr}
    known = (f"{name} {describe_psnr(psnr)}" for name, psnr in stages.items() if psnr is not None)
    return f"{', '.join(known)}; SSIM {describe_ssim(scores.ssim or 0)}{_peak(scores)}"


def _peak(scores: Scores) -> str:
    return "" if scores.peak == 255 else f" (peak {scores.peak:g})"
