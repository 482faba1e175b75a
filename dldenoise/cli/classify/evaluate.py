"""`dldenoise classify evaluate`: fit on one part of the data, and test on another."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dldenoise.cli.classify.shared import (
    DATA_HELP,
    describe_choices,
    model_options,
    read,
)
from dldenoise.cli.console import Console, printable
from dldenoise.cli.options import FILE, Command, option, threads_option, with_console
from dldenoise.errors import OptionError
from dldenoise.estimators.options import Options

if TYPE_CHECKING:
    from dldenoise.estimators.evaluation import Evaluation


@click.command(
    "evaluate",
    cls=Command,
    help="Fit on DATA and test on --test, or do both on random halves of DATA." + DATA_HELP,
    epilog="""
        dldenoise classify evaluate faces/ --splits 10 --figure confusion.png
        dldenoise classify evaluate train.npz --test test.npz --json
        dldenoise classify evaluate yaleb/ --paper --pca 504 --atoms 570 --sparsity 16 --splits 10
    """,
)
@click.argument("data", type=FILE)
@option(
    "Testing", "--test", type=FILE, metavar="DATA", help="Test on this, and fit on all of DATA."
)
@option(
    "Testing",
    "--splits",
    type=click.IntRange(min=1),
    metavar="N",
    show_default="1",
    help="Stratified random halves of DATA to average over.",
)
@option("Testing", "--figure", type=FILE, metavar="PICTURE.png", help="Draw the confusion matrix.")
@model_options
@threads_option("General")
@with_console
def command(
    console: Console,
    data: Path,
    test: Path | None,
    splits: int | None,
    figure: Path | None,
    threads: int | None,
    **chosen: Any,
) -> None:
    began = time.perf_counter()
    options = Options(**chosen)
    if test and splits:
        raise OptionError("--test and --splits cannot go together")

    from dldenoise.estimators.evaluation import evaluate, random_halves
    from dldenoise.jobs.examples import list_examples
    from dldenoise.jobs.outputs import check_output
    from dldenoise.kernels.threads import use_threads
    from dldenoise.plots.saving import check_figure_name, save_figure

    listings = [list_examples(path) for path in (data, test) if path]
    if figure:
        check_figure_name(figure)
        check_output(figure, [item.path for listing in listings for item in listing.items])
    with use_threads(threads), console.announcing_compilation():
        training = read(console, listings[0], paper=options.paper)
        if test:
            tested = read(console, listings[1], paper=options.paper)
            pairs = iter([((training.samples, training.labels), (tested.samples, tested.labels))])
        else:
            pairs = random_halves(training.samples, training.labels, splits or 1, options.seed)
        with console.progress(splits or 1, "Fitting") as advance:
            result = evaluate(pairs, options, advance)
    for note in result.notes:
        console.message(f"Note: {note}.")
    if figure:
        from dldenoise.plots.confusion import confusion_figure

        title, names = f"Accuracy {result.accuracy:.2%}", list(map(printable, result.classes))
        save_figure(confusion_figure(result.confusion, names, title), figure)
    _report(console, result, time.perf_counter() - began)


def _report(console: Console, result: Evaluation, seconds: float) -> None:
    by_class, accuracies = result.by_class(), result.accuracies
    record = {
        "accuracy": result.accuracy,
        "correlation": result.correlation,
        "seconds": seconds,
        "accuracies": accuracies,
        "per_class": {name: right / tested for name, (right, tested) in by_class.items()},
        "classes": result.classes,
        "confusion": result.confusion,
        "fits": result.origins,
    }
    spread = (
        f", the mean of {len(accuracies)} splits ({min(accuracies):.2%} to {max(accuracies):.2%})"
    )
    width = max(map(len, by_class))
    console.answer(
        record,
        f"Accuracy {result.accuracy:.2%}{spread * (len(accuracies) > 1)}",
        *(
            f"  {name:{width}} {right / tested:8.2%}  {right} of {tested}"
            for name, (right, tested) in by_class.items()
        ),
        *dict.fromkeys(f"Used {describe_choices(origin)}" for origin in result.origins),
        f"Mean correlation of the atoms {result.correlation:.3f}; {seconds:.1f} s",
    )
