"""`dldenoise estimate`: measure the noise and print its model."""

import time
from pathlib import Path

import click

from dldenoise.cli.console import Console, printable
from dldenoise.cli.options import FILE, Command, axes_option, noise_option, option, with_console
from dldenoise.cli.wording import describe_models, noise_record
from dldenoise.errors import InputError, OptionError
from dldenoise.jobs.failures import describe_failure
from dldenoise.jobs.inputs import find_inputs
from dldenoise.jobs.outputs import check_output
from dldenoise.jobs.request import Request
from dldenoise.settings import Settings


@click.command(
    "estimate",
    cls=Command,
    epilog="""
        dldenoise estimate photo.jpg
        dldenoise estimate frame.tif --noise poisson --figure noise.png
        dldenoise estimate scans/ --json
    """,
)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=FILE)
@noise_option
@option("Noise", "--mask", type=FILE, metavar="FILE", help="Ignore this picture's non-zero pixels.")
@option(
    "Output",
    "--figure",
    type=FILE,
    metavar="PICTURE.png",
    help="Plot the noise against brightness and frequency.",
)
@axes_option
@with_console
def command(
    console: Console,
    inputs: tuple[Path, ...],
    noise: str,
    mask: Path | None,
    figure: Path | None,
    axes: str | None,
) -> None:
    """Measure the noise, and print the model that `run` would use.

    Each INPUT is an image, a folder or a quoted glob.
    """
    request = Request(Settings(noise=noise), mask=mask, axes=axes, figure=figure)
    items = find_inputs(inputs)
    if figure and len(items) > 1:
        raise OptionError(f"--figure takes one input, not {len(items)}: measure them one at a time")
    if figure:
        check_output(figure, [items[0].path, mask])
    with console.progress(len(items), "Measuring") as advance:
        for item in items:
            try:
                if item.problem:
                    raise InputError(item.problem)
                _estimate(console, item.path, request)
            except BrokenPipeError:
                raise
            except Exception as error:  # One bad file must not stop the others.
                console.failure({"input": item.path}, describe_failure(error, item.path))
            advance(1)


def _estimate(console: Console, path: Path, request: Request) -> None:
    from dldenoise.jobs.measuring import measure_file

    start = time.perf_counter()
    picture, models, profiles = measure_file(path, request)
    if request.figure:
        from dldenoise.plots.noise import noise_figure
        from dldenoise.plots.saving import save_figure

        shown = f", the first {len(profiles)} of {len(models)}" * (len(profiles) < len(models))
        save_figure(noise_figure(profiles, printable(path.name + shown)), request.figure)
    series = picture.series[0]
    record = {
        "input": path,
        "status": "ok",
        "error": None,
        "shape": series.shape,
        "axes": series.axes,
        "dtype": series.dtype.name,
        "noise": noise_record(models),
        "seconds": time.perf_counter() - start,
    }
    first, *others = describe_models(models)
    console.answer(record, f"{path}: {first}", *others)
