"""`dldenoise score`: PSNR and SSIM of two files or two folders."""

import time
from pathlib import Path

import click

from dldenoise.cli.console import Console
from dldenoise.cli.options import FILE, Command, axes_option, peak_option, with_console
from dldenoise.cli.wording import count, describe_mean, describe_psnr, describe_ssim
from dldenoise.errors import InputError, OptionError
from dldenoise.jobs.failures import describe_failure
from dldenoise.jobs.inputs import find_results, is_folder
from dldenoise.jobs.references import References
from dldenoise.jobs.request import check_axes, check_peak


@click.command(
    "score",
    cls=Command,
    epilog="""
        dldenoise score photo.denoised.png clean.png
        dldenoise score results/ clean/ --json
    """,
)
@click.argument("image", type=FILE)
@click.argument("clean", type=FILE)
@peak_option
@axes_option
@with_console
def command(
    console: Console, image: Path, clean: Path, peak: float | None, axes: str | None
) -> None:
    """PSNR and SSIM of IMAGE against CLEAN: two files, or two folders.

    Folders are matched by relative path and stem, ignoring `.denoised`. Where IMAGE holds both
    an input and its output, the output is scored.
    """
    from dldenoise.jobs.scoring import score_files

    check_peak(peak)
    check_axes(axes)
    references = References(clean)
    if is_folder(image) and not is_folder(clean):
        raise OptionError(f"{image} is a folder, so {clean} must be one too")
    items, scores = find_results(image), []
    with console.progress(len(items), "Scoring") as advance:
        for item in items:
            start = time.perf_counter()
            try:
                if item.problem:
                    raise InputError(item.problem)
                reference = references.match(item)
                found = score_files(item.path, reference, axes=axes, peak=peak)
            except Exception as error:  # One bad file must not stop the others.
                console.failure({"input": item.path}, describe_failure(error, item.path))
            else:
                scores.append(found)
                record = {"input": item.path, "reference": reference, "status": "ok", "error": None}
                console.answer(
                    {**record, **vars(found), "seconds": time.perf_counter() - start},
                    f"{item.path}: PSNR {describe_psnr(found.psnr)}, "
                    f"SSIM {describe_ssim(found.ssim)} (against {reference}, peak {found.peak:g})",
                )
            advance(1)
    if len(items) > 1:
        mean = describe_mean([each.psnr for each in scores], [each.ssim for each in scores])
        console.summary(f"Scored {len(scores)} of {count(len(items), 'file')}.{mean}")
