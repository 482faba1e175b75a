"""`dldenoise run`: denoise files or folders."""

from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import click

from dldenoise.cli.console import Console
from dldenoise.cli.options import (
    FILE,
    Command,
    CountOrAll,
    Size,
    axes_option,
    duc_option,
    incoherence_option,
    noise_option,
    option,
    peak_option,
    pursuit_option,
    threads_option,
    update_option,
    with_console,
)
from dldenoise.cli.reporting import Reporter
from dldenoise.cli.startup import quick_imports
from dldenoise.jobs.inputs import find_inputs
from dldenoise.jobs.outcome import Outcome
from dldenoise.jobs.outputs import make_jobs
from dldenoise.jobs.request import DTYPES, Job, Request
from dldenoise.settings import CHOICES, Settings

_PRESET = "by --quality"


@click.command(
    "run",
    cls=Command,
    epilog="""
    dldenoise run photo.jpg
    dldenoise run noisy.png --sigma 25 --reference clean.png
    dldenoise run barbara.png --sigma 25 --add-noise --figure comparison.png
    dldenoise run scans/ --out-dir clean/ --skip-existing --json
    dldenoise run slide.ome.tif --memory 600MB
""",
)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=FILE)
@option(
    "Noise",
    "--sigma",
    type=float,
    metavar="S",
    show_default="measured",
    help="Standard deviation of white noise, in the file's own units.",
)
@noise_option
@option(
    "Noise",
    "--strength",
    type=float,
    metavar="F",
    default=Settings.strength,
    help="How much noise to remove. Below 1 leaves some grain.",
)
@option(
    "Noise",
    "--mask",
    type=FILE,
    metavar="FILE",
    help="A picture whose non-zero pixels are missing, and are filled in.",
)
@option(
    "Effort",
    "--quality",
    type=click.Choice(CHOICES["quality"]),
    default=Settings.quality,
    help="Trades time for PSNR.",
)
@option("Effort", "--no-refine", is_flag=True, help="Stop after K-SVD: the paper's method alone.")
@threads_option("Effort")
@option(
    "Effort",
    "--memory",
    type=Size(),
    show_default="no limit",
    help="The most memory to use, such as 600MB or 2GB.",
)
@option(
    "Effort",
    "--scheduler",
    metavar="ADDRESS",
    help="Run on this Dask cluster. `local` starts one on this machine.",
)
@option(
    "Output",
    "-o",
    "--output",
    type=FILE,
    metavar="FILE",
    show_default="NAME.denoised.EXT",
    help="The output for a single input. Another extension converts.",
)
@option(
    "Output",
    "-d",
    "--out-dir",
    type=FILE,
    metavar="FOLDER",
    show_default="beside each input",
    help="Put the outputs here, mirroring subfolders.",
)
@option(
    "Output",
    "--dtype",
    type=click.Choice(DTYPES),
    default=Request.dtype,
    help="The output's number type. Units do not change.",
)
@option("Output", "--skip-existing", is_flag=True, help="Pass over inputs whose output exists.")
@option(
    "Output",
    "--figure",
    type=FILE,
    metavar="PICTURE.png",
    help="Draw noisy, denoised, what was removed, a zoom and the atoms.",
)
@option(
    "Output",
    "--save-dictionary",
    type=FILE,
    metavar="FILE",
    help="Save the learned dictionary, for --dictionary.",
)
@option(
    "Scoring",
    "--reference",
    type=FILE,
    metavar="FILE|FOLDER",
    help="The clean picture or pictures, for true PSNR and SSIM.",
)
@option(
    "Scoring",
    "--add-noise",
    is_flag=True,
    help="The input is clean: add noise of --sigma, denoise, and score against the input.",
)
@option(
    "Scoring",
    "--seed",
    type=int,
    metavar="N",
    default=Settings.seed,
    help="Seeds the added noise and the choice of training patches.",
)
@peak_option
@pursuit_option
@update_option
@duc_option
@option(
    "Method",
    "--iterations",
    type=int,
    metavar="N",
    show_default=_PRESET,
    help="Training iterations. 0 uses the starting dictionary as it is.",
)
@option(
    "Method",
    "--patch-size",
    type=int,
    metavar="P",
    show_default=_PRESET,
    help="The side of a patch, in pixels.",
)
@option(
    "Method",
    "--atoms",
    type=int,
    metavar="N",
    show_default=_PRESET,
    help="Atoms in the dictionary.",
)
@option(
    "Method",
    "--gain",
    type=float,
    metavar="C",
    show_default=_PRESET,
    help="A patch is coded until its error is C times the noise.",
)
@option(
    "Method",
    "--train-patches",
    type=CountOrAll(),
    show_default=_PRESET,
    help="Patches to train on in each iteration.",
)
@incoherence_option
@option(
    "Method",
    "--dictionary",
    type=FILE,
    metavar="FILE",
    show_default="the DCT",
    help="Start from this saved dictionary.",
)
@axes_option
@with_console
def command(
    console: Console,
    inputs: tuple[Path, ...],
    no_refine: bool,
    dictionary: Path | None,
    threads: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Denoise files or folders. Each INPUT is a noisy image, a folder or a quoted glob."""

    def take(kind: type) -> dict[str, Any]:
        return {item.name: options.pop(item.name) for item in fields(kind) if item.name in options}

    atoms = None
    if dictionary:
        from dldenoise.files.saved import load_dictionary

        atoms = load_dictionary(dictionary, patch_size=options["patch_size"]).atoms
    settings = Settings(refine=not no_refine, dictionary=atoms, **take(Settings))
    request = Request(settings, **take(Request))
    jobs = make_jobs(find_inputs(inputs), request, dictionary=dictionary, **options)
    _run(console, jobs, request, threads, scheduler)


def _run(
    console: Console, jobs: list[Job], request: Request, threads: int | None, scheduler: str | None
) -> None:
    reporter = Reporter(console, request)
    if not any(job.is_due for job in jobs):  # so there is no need to load the denoiser
        for job in jobs:
            reporter.add(Outcome(job, error=job.problem))
        reporter.close()
        return
    with quick_imports():
        if scheduler is None:
            from dldenoise.jobs.batch import run_jobs
        else:
            from dldenoise.jobs.cluster import run_on_cluster

            run_jobs = partial(run_on_cluster, address=scheduler, say=console.message)
    label = jobs[0].input.name if len(jobs) == 1 else f"{len(jobs)} files"
    with console.announcing_compilation(), console.progress(1.0, label) as advance:
        run_jobs(jobs, request, reporter.add, advance, threads)
    reporter.close()
