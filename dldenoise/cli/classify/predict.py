"""`dldenoise classify predict`: label images or vectors with a saved model."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dldenoise.cli.console import Console
from dldenoise.cli.options import FILE, Command, threads_option, with_console
from dldenoise.errors import InputError
from dldenoise.jobs.failures import describe_failure

if TYPE_CHECKING:
    from dldenoise.estimators.model import Model
    from dldenoise.jobs.inputs import Input

_IMAGES_AT_ONCE = 256


@click.command(
    "predict",
    cls=Command,
    epilog="""
        dldenoise classify predict model.npz stranger.png
        dldenoise classify predict model.npz unsorted/ digits.npz --json
    """,
)
@click.argument("saved", metavar="MODEL.npz", type=FILE)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=FILE)
@threads_option("General")
@with_console
def command(console: Console, saved: Path, inputs: tuple[Path, ...], threads: int | None) -> None:
    """Print a label for each sample.

    Each INPUT is an image, a folder, a quoted glob, or an .npz file with `images` or `features`.
    """
    from dldenoise.estimators.model import Model
    from dldenoise.jobs.inputs import find_inputs
    from dldenoise.kernels.threads import use_threads
    from dldenoise.sparse.codes import cut

    model, found = Model.load(saved), find_inputs(inputs, with_outputs=True)
    with (
        use_threads(threads),
        console.announcing_compilation(),
        console.progress(len(found), "Labelling") as advance,
    ):
        for is_arrays, group in groupby(found, lambda item: item.path.suffix.lower() == ".npz"):
            items = list(group)
            for run in cut(len(items), _IMAGES_AT_ONCE):
                (_label_arrays if is_arrays else _label_images)(console, model, items[run])
                advance(run.stop - run.start)


def _label_images(console: Console, model: Model, items: list[Input]) -> None:
    import numpy as np

    from dldenoise.jobs.examples import read_images

    results = read_images(items, model.conform)
    images = [result for result in results if not isinstance(result, str)]
    labels = iter(model.predict(np.concatenate(images)) if images else ())
    for item, result in zip(items, results, strict=True):
        if isinstance(result, str):
            console.failure({"input": item.path}, result)
        else:
            label = next(labels)
            record = {"input": item.path, "status": "ok", "label": label}
            console.answer(record, f"{item.path}: {label}")


def _label_arrays(console: Console, model: Model, items: list[Input]) -> None:
    from dldenoise.jobs.examples import read_samples

    for item in items:
        try:
            labels = model.predict(read_samples(item.path))
        except InputError as error:
            console.failure({"input": item.path}, describe_failure(error, item.path))
            continue
        for index, label in enumerate(labels):
            record = {"input": item.path, "index": index, "status": "ok", "label": label}
            console.answer(record, f"{item.path}[{index}]: {label}")
