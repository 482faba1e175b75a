"""What the scripts of `make figures` share: their command line, and where their results go."""

import io
import json
from collections.abc import Callable

from matplotlib.figure import Figure
from PIL import Image

from benchmarks.common import ROOT, parser_of_parts, results_path


def run_parts(description: str | None, *parts: Callable[[bool], None]) -> None:
    """Call the parts that the command line names, and tell each whether to be quick."""
    parser = parser_of_parts(description, *parts)
    parser.add_argument("--quick", action="store_true", help="a few seconds, on small problems")
    arguments = parser.parse_args()
    for part in arguments.parts:
        part(arguments.quick)
    print(f"The figures and their numbers are in {results_path('')}.")


def save_figure(name: str, figure: Figure, numbers: object, *, for_manual: bool) -> None:
    """Write a small PNG and its numbers to results/. `for_manual` redraws the manual's copy too."""
    results_path(f"{name}.json").write_text(json.dumps(numbers) + "\n")
    figure.savefig(drawn := io.BytesIO(), dpi=80)
    picture = Image.open(drawn).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
    picture.save(results_path(f"{name}.png"), optimize=True)
    if for_manual:
        picture.save(ROOT / "docs" / "images" / f"{name}.png", optimize=True)
