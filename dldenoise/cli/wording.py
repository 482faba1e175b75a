"""Counts, scores and noise models in words."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dldenoise.jobs.outcome import overall_sigma

if TYPE_CHECKING:
    from dldenoise.noise.model import NoiseModel

_MOST_MODELS_LISTED = 6


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def describe_amount(amount: float) -> str:
    return f"{amount:.0f}" if 100 <= amount < 1e9 else f"{amount:.3g}"


def describe_psnr(psnr: float) -> str:
    if math.isfinite(psnr):
        return f"{psnr:.2f} dB"
    return "infinite (identical)" if psnr > 0 else "undefined"


def describe_ssim(ssim: float) -> str:
    return f"{ssim:.4f}" if math.isfinite(ssim) else "undefined"


def describe_mean(psnrs: Sequence[float], ssims: Sequence[float]) -> str:
    """A sentence on the files that have a finite PSNR, after a space; or nothing."""
    psnrs, ssims = ([each for each in scores if math.isfinite(each)] for scores in (psnrs, ssims))
    if not psnrs:
        return ""
    psnr, ssim = (sum(scores) / len(scores) if scores else math.nan for scores in (psnrs, ssims))
    return (
        f" Mean PSNR {describe_psnr(psnr)} over {count(len(psnrs), 'file')}, "
        f"mean SSIM {describe_ssim(ssim)}."
    )


def describe_models(models: Sequence[NoiseModel]) -> list[str]:
    """One model on one line; or a heading, and a line for each of the first few."""
    if len(models) == 1:
        return [models[0].describe()]
    listed = enumerate(models[:_MOST_MODELS_LISTED], 1)
    return [
        f"{len(models)} separate channels or pages:",
        *(f"  {number}: {model.describe()}" for number, model in listed),
        *["  (--json lists the rest)"] * (len(models) > _MOST_MODELS_LISTED),
    ]


def noise_record(models: Sequence[NoiseModel]) -> dict[str, Any] | None:
    if len(models) < 2:
        return models[0].parameters() if models else None
    names = {model.name for model in models}
    return {
        "model": names.pop() if len(names) == 1 else "mixed",
        "sigma": overall_sigma(models),
        "parts": [model.parameters() for model in models],
    }
