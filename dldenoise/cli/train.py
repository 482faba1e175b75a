"""`dldenoise train`: learn a dictionary from images and save it."""

import math
import time
from pathlib import Path
from typing import Any

import click

from dldenoise.cli.console import Console
from dldenoise.cli.options import (
    FILE,
    Command,
    CountOrAll,
    axes_option,
    duc_option,
    incoherence_option,
    option,
    pursuit_option,
    threads_option,
    update_option,
    with_console,
)
from dldenoise.cli.wording import count
from dldenoise.errors import InputError, OptionError
from dldenoise.jobs.failures import describe_failure
from dldenoise.jobs.request import check_axes
from dldenoise.settings import Settings, check_whole

_PATCH_SIZE, _REDUNDANCY, _SPARSITY = 8, 4, 6
_RECORDED = ("pursuit", "update", "duc", "iterations", "incoherence", "sigma", "seed")


@click.command(
    "train",
    cls=Command,
    epilog="""
    dldenoise train photos/ -o dictionary.npz
    dldenoise train photos/ -o dictionary.npz --atoms 192 --duc 4 --test-patches 10000
    dldenoise train noisy/ -o dictionary.npz --sigma 25
""",
)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=FILE)
@option(
    "Output",
    "-o",
    "--output",
    type=FILE,
    metavar="DICTIONARY.npz",
    required=True,
    help="Where to save the dictionary.",
)
@option(
    "Patches",
    "--patch-size",
    type=int,
    metavar="P",
    show_default=str(_PATCH_SIZE),
    help="The side of a patch, in pixels.",
)
@option(
    "Patches",
    "--train-patches",
    type=CountOrAll(),
    default=100_000,
    help="Patches to learn from, drawn evenly from all the images. Memory follows it.",
)
@option(
    "Patches",
    "--test-patches",
    type=click.IntRange(min=0),
    metavar="N",
    default=0,
    help="Further patches to hold out, for a test error.",
)
@option("Patches", "--grey", is_flag=True, help="Average the colours, for a grey dictionary.")
@option(
    "Patches",
    "--seed",
    type=int,
    metavar="N",
    default=Settings.seed,
    help="Seeds the choice of patches and of starting atoms.",
)
@option(
    "Method",
    "--sparsity",
    type=int,
    metavar="K",
    show_default=f"{_SPARSITY} without --sigma",
    help="The most atoms for a patch.",
)
@option(
    "Method",
    "--sigma",
    type=float,
    metavar="S",
    help="The images have white noise of this deviation: code patches only down to it.",
)
@option(
    "Method",
    "--gain",
    type=float,
    metavar="C",
    default=1.1,
    help="With --sigma, a patch is coded until its error is C times the noise.",
)
@pursuit_option
@option(
    "Method",
    "--atoms",
    type=int,
    metavar="N",
    show_default=f"{_REDUNDANCY} x P x P",
    help="Atoms in the dictionary.",
)
@option("Method", "--iterations", type=int, metavar="N", default=20, help="Training iterations.")
@update_option
@duc_option
@incoherence_option
@option(
    "Method",
    "--start",
    type=click.Choice(("online", "data", "dct")),
    default="online",
    help="Start from random patches, after a few quick passes or as they are, or from the DCT.",
)
@option(
    "Method",
    "--dictionary",
    type=FILE,
    metavar="FILE",
    help="Start from this saved dictionary instead.",
)
@threads_option("Method")
@axes_option
@with_console
def command(
    console: Console,
    inputs: tuple[Path, ...],
    output: Path,
    test_patches: int,
    grey: bool,
    sparsity: int | None,
    start: str,
    dictionary: Path | None,
    threads: int | None,
    axes: str | None,
    **options: Any,
) -> None:
    """Learn a dictionary from images. Each INPUT is an image, a folder or a quoted glob.

    Files are read one at a time, and only a sample of their patches is kept.
    """
    import numpy as np

    from dldenoise.files.reading import read_picture
    from dldenoise.files.saved import save_dictionary
    from dldenoise.jobs.outputs import check_output
    from dldenoise.jobs.sampling import PatchSample
    from dldenoise.jobs.training import find_training_inputs, hold_out, train_dictionary
    from dldenoise.kernels.threads import use_threads

    began = time.perf_counter()
    check_axes(axes)
    settings = _settle(options, dictionary)
    size, atoms, wanted = options["patch_size"], options["atoms"], options["train_patches"]
    if sparsity is not None:
        check_whole("sparsity", sparsity, 1, atoms)
    elif settings.sigma is None:
        sparsity = min(_SPARSITY, atoms, size**2 // 2)
    items = find_training_inputs(inputs)
    check_output(output, [dictionary, *(item.path for item in items)])

    most = math.inf if wanted == "all" else wanted + test_patches
    sample, used = PatchSample(size, most, np.random.default_rng(settings.seed), grey=grey), []
    with console.progress(len(items), "Reading") as advance:
        for item in items:
            try:
                if item.problem:
                    raise InputError(item.problem)
                sample.add(read_picture(item.path, axes))
                used.append(item.path.name)
            except Exception as error:  # One bad file must not stop the others.
                console.failure({"input": item.path}, describe_failure(error, item.path))
            advance(1)
    if not used:
        return
    patches, unit = sample.take()
    del sample
    training, test = hold_out(patches, test_patches)

    with (
        use_threads(threads),
        console.announcing_compilation(),
        console.progress(options["iterations"], "Learning") as advance,
    ):
        trained = train_dictionary(
            training,
            test,
            unit,
            settings,
            sparsity=sparsity,
            start=start,
            on_iteration=lambda _: advance(1),
        )
    origin = {
        "command": "train",
        "inputs": used,
        "start": dictionary.name if dictionary else start,
        "sparsity": sparsity,
        **{name: getattr(settings, name) for name in _RECORDED},
        "train_patches": len(training),
        "test_patches": len(test),
        "train_rmse": trained.train_rmse,
        "test_rmse": trained.test_rmse,
    }
    save_dictionary(output, trained.atoms, origin)
    seconds = time.perf_counter() - began
    shape = {"atoms": atoms, "colours": trained.atoms.shape[1], "patch_size": size}
    held_out = f", test RMSE {trained.test_rmse:.4g} on {len(test)} held out" if len(test) else ""
    console.report(
        {"output": output, "status": "ok", **shape, **origin, "history": trained.history}
        | {"seconds": seconds},
        f"{output}: {count(atoms, 'atom')} of {size}x{size} from {count(len(used), 'file')}, "
        f"in {seconds:.1f} s",
        f"Training RMSE {trained.train_rmse:.4g} on {len(training)} patches{held_out}",
    )


def _settle(options: dict[str, Any], dictionary: Path | None) -> Settings:
    """Check the options, and fill in the patch size and the number of atoms."""
    from dldenoise.files.saved import load_dictionary

    if dictionary:
        atoms = load_dictionary(dictionary, patch_size=options["patch_size"]).atoms
        if options["atoms"] not in (None, len(atoms)):
            raise OptionError(f"{dictionary} has {len(atoms)} atoms, not {options['atoms']}")
        options.update(dictionary=atoms, atoms=len(atoms), patch_size=atoms.shape[-1])
    Settings(**options)
    options["patch_size"] = options["patch_size"] or _PATCH_SIZE
    options["atoms"] = options["atoms"] or _REDUNDANCY * options["patch_size"] ** 2
    return Settings(**options)
