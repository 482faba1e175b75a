"""What `classify fit` and `classify evaluate` share: the model's options, reading and fitting."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import click

from dldenoise.cli.console import Console, print_error
from dldenoise.cli.options import option
from dldenoise.estimators import options as defaults
from dldenoise.estimators.options import FEATURES, METHODS, RULES, Options

if TYPE_CHECKING:
    from dldenoise.jobs.examples import Examples, Listing

DATA_HELP = """

DATA is a folder with one subfolder of images for each class, or an .npz file with `labels` and
either `images` or `features`."""

_VALIDATED, _BY_DATA = "by validation", "by the data's size"

# fmt: off
_MODEL_OPTIONS = (
    option("Model", "--method", type=click.Choice(METHODS), default=Options.method,
           help="Incoherent dictionary learning, or one of its baselines."),
    option("Model", "--paper", is_flag=True, help="Keep to the published pipeline."),
    option("Model", "--atoms", type=int, metavar="N", show_default=_BY_DATA,
           help="Atoms in the dictionary."),
    option("Model", "--sparsity", type=int, metavar="T",
           show_default=f"by the rule; {defaults.PAPER_SPARSITY} with --paper",
           help="The most atoms for a sample."),
    option("Model", "--pca", type=int, metavar="N", show_default=f"up to {defaults.PCA}",
           help="Principal components to keep."),
    option("Model", "--features", type=click.Choice(FEATURES), show_default=_VALIDATED,
           metavar="KIND", help=f"How a sample is described: {', '.join(FEATURES)}."),
    option("Model", "--rule", type=click.Choice(RULES), show_default=_VALIDATED,
           help="A linear classifier of the code, or the class with the least residual."),
    option("Weights", "--incoherence", type=float, metavar="L",
           show_default=f"{defaults.INCOHERENCE}; {defaults.PAPER_INCOHERENCE} with --paper",
           help="Lambda: the weight of the penalty on correlated atoms."),
    option("Weights", "--label-weight", type=float, metavar="E",
           show_default=str(defaults.LABEL_WEIGHT), help="Eta: the weight of the labels' error."),
    option("Weights", "--ridge", type=float, metavar="B",
           show_default=f"{defaults.RIDGE_PER_LABEL_WEIGHT} x eta",
           help="Beta: the weight of the penalty on the linear classifier."),
    option("Weights", "--cross-validate", is_flag=True,
           help="Choose lambda and eta, unless given, on the training data."),
    option("Learning", "--start-iterations", type=int, metavar="N",
           show_default=f"{defaults.START_ITERATIONS}; "
                        f"{defaults.PAPER_IDL_START_ITERATIONS} for idl with --paper",
           help="Iterations of the K-SVD start."),
    option("Learning", "--iterations", type=int, metavar="N", default=Options.iterations,
           help="The most iterations of the method."),
    option("Learning", "--tolerance", type=float, metavar="F", default=Options.tolerance,
           help="The relative change in the objective that counts as convergence."),
    option("Learning", "--seed", type=int, metavar="N", default=Options.seed,
           help="Seeds the splits, the folds, the start and the order of the atoms."),
)
# fmt: on


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add an option for each field of `Options`."""
    for decorator in reversed(_MODEL_OPTIONS):
        command = decorator(command)
    return command


def read(console: Console, listing: Listing, *, paper: bool) -> Examples:
    """Read DATA, and say what was odd about it. An unreadable image makes the status 1."""
    from dldenoise.estimators.features import PAPER_PIXELS, WORKING_PIXELS
    from dldenoise.jobs.examples import read_examples

    with console.progress(len(listing.items), "Reading") as advance:
        examples = read_examples(listing, PAPER_PIXELS if paper else WORKING_PIXELS, advance)
    for note in examples.notes:
        console.message(f"Note: {note}.")
    for failure in examples.failures:
        print_error(failure)
        console.failed = True
    return examples


def describe_choices(origin: Mapping[str, Any]) -> str:
    """What a fit used, in the words of the options."""
    weights = {"idl": ("incoherence", "label_weight"), "dksvd": ("label_weight",), "ksvd": ()}
    names = ("method", "features", "rule", "pca", "atoms", "sparsity")
    parts = [f"--{name} {origin[name]}" for name in names]
    parts += [
        f"--{name.replace('_', '-')} {origin[name]:.3g}" for name in weights[origin["method"]]
    ]
    return " ".join(parts)
