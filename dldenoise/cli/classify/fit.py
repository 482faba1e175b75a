"""`dldenoise classify fit`: learn a classifier and save it."""

import time
from pathlib import Path
from typing import Any

import click

from dldenoise.cli.classify.shared import (
    DATA_HELP,
    describe_choices,
    model_options,
    read,
)
from dldenoise.cli.console import Console
from dldenoise.cli.options import FILE, Command, option, threads_option, with_console
from dldenoise.estimators.options import Options


@click.command(
    "fit",
    cls=Command,
    help="Learn a classifier from DATA and save it." + DATA_HELP,
    epilog="""
        dldenoise classify fit faces/ -o model.npz
        dldenoise classify fit digits.npz -o model.npz --paper --cross-validate
    """,
)
@click.argument("data", type=FILE)
@option(
    "Output",
    "-o",
    "--output",
    type=FILE,
    metavar="MODEL.npz",
    required=True,
    help="Where to save the model, with its preprocessing.",
)
@model_options
@threads_option("General")
@with_console
def command(console: Console, data: Path, output: Path, threads: int | None, **chosen: Any) -> None:
    began = time.perf_counter()
    options = Options(**chosen)

    from dldenoise.estimators.fitting import fit_model
    from dldenoise.jobs.examples import list_examples
    from dldenoise.jobs.outputs import check_output
    from dldenoise.kernels.threads import use_threads
    from dldenoise.sparse.coherence import coherence

    listing = list_examples(data)
    check_output(output, [item.path for item in listing.items])
    with use_threads(threads), console.announcing_compilation():
        examples = read(console, listing, paper=options.paper)
        with console.progress(1, "Fitting") as advance:
            model = fit_model(examples.samples, examples.labels, options, advance)
    for note in model.origin["notes"]:
        console.message(f"Note: {note}.")
    model.save(output)
    seconds = time.perf_counter() - began
    record = {"input": data, "output": output, "status": "ok", "classes": model.classes}
    correlation = coherence(model.labelled.atoms).mean
    console.report(
        {**record, **model.origin, "correlation": correlation, "seconds": seconds},
        f"{output}: {len(model.classes)} classes from {len(examples.labels)} samples, "
        f"in {seconds:.1f} s",
        f"Used {describe_choices(model.origin)}",
    )
