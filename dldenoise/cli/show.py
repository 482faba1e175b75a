"""`dldenoise show`: describe and draw a saved dictionary."""

import json
from pathlib import Path

import click

from dldenoise.cli.console import Console, printable
from dldenoise.cli.options import FILE, Command, option, with_console
from dldenoise.cli.wording import count

_MOST_LISTED = 5


@click.command(
    "show",
    cls=Command,
    epilog="""
    dldenoise show dictionary.npz
    dldenoise show dictionary.npz -o atoms.png
""",
)
@click.argument("dictionary", metavar="DICTIONARY.npz", type=FILE)
@option("Output", "-o", "--output", type=FILE, metavar="PICTURE.png", help="Draw the atoms.")
@with_console
def command(console: Console, dictionary: Path, output: Path | None) -> None:
    """Print a saved dictionary's size, coherence and origin, and draw its atoms."""
    from dldenoise.files.saved import describe_colours, load_dictionary
    from dldenoise.jobs.outputs import check_output
    from dldenoise.plots.saving import check_figure_name, save_figure
    from dldenoise.sparse.coherence import coherence

    if output:
        check_figure_name(output)
        check_output(output, [dictionary])
    saved = load_dictionary(dictionary)
    atoms, colours, size, _ = saved.atoms.shape
    cosines = coherence(saved.atoms)
    summary = f"{count(atoms, 'atom')} for {size}x{size} {describe_colours(colours)} patches"
    if output:
        from dldenoise.plots.atoms import atoms_figure

        save_figure(atoms_figure(saved.atoms, printable(f"{dictionary.name}: {summary}")), output)
    record = {
        "input": dictionary,
        "output": output,
        "status": "ok",
        "version": saved.version,
        "atoms": atoms,
        "colours": colours,
        "patch_size": size,
        "coherence": cosines.largest,
        "correlation": cosines.mean,
        "origin": saved.origin,
    }
    console.answer(
        record,
        f"{dictionary}: {summary} (format version {saved.version})",
        f"Coherence {cosines.largest:.3f}, mean correlation {cosines.mean:.3f} "
        "(the largest and the mean absolute cosine between atoms)",
        "Origin:",
        *(
            f"  {key}: {_describe(value)}"
            for key, value in saved.origin.items()
            if value is not None
        ),
    )


def _describe(value: object) -> str:
    if isinstance(value, list):
        more = f" and {len(value) - _MOST_LISTED} more" * (len(value) > _MOST_LISTED)
        return ", ".join(map(str, value[:_MOST_LISTED])) + more
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return f"{value:.4g}" if isinstance(value, float) else str(value)
