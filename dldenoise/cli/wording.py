"""Counts and scores in words."""

import math
from collections.abc import Sequence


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
