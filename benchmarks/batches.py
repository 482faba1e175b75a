"""Whole processes: start-up, a batch of small files, and two runs at once. A minute or two."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import (
    DLDENOISE,
    add_noise,
    at_most,
    load_image,
    load_images,
    parser_of_parts,
    print_table,
    run_command,
    time_warm,
)
from benchmarks.inputs import compile_kernels, run_files
from dldenoise.denoising.planning import make_plan
from dldenoise.settings import Settings

SIDE, ROWS, COLUMNS = 128, 10, 20


def save_noisy(path: Path, clean: np.ndarray, seed: int = 0) -> Path:
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(add_noise(clean, 25, seed).round().clip(0, 255).astype(np.uint8)).save(path)
    return path


def shortest(*command: object, repeats: int = 5) -> float:
    return min(run_command(command).seconds for _ in range(repeats))


def help_text(folder: Path) -> None:
    numpy = shortest(sys.executable, "-c", "import numpy")
    rows = [['python -c "import numpy"', f"{numpy:.3f}", "", ""]]
    for line in ("--help", "run --help"):
        ratio = (seconds := shortest(*DLDENOISE, *line.split())) / numpy
        rows.append([f"dldenoise {line}", f"{seconds:.3f}", f"{ratio:.2f}", at_most(ratio, 2)])
    print_table("Help", ["Command", "Seconds", "Times NumPy's", "Target"], rows)


def save_pieces(folder: Path) -> None:
    """The small files are the pieces of the large one, so both hold the same detail."""
    pictures = list(load_images("bsd68").values())
    squares = [pictures[index % len(pictures)][:256, :256] for index in range(ROWS * COLUMNS // 4)]
    whole = np.block([squares[row :: ROWS // 2] for row in range(ROWS // 2)])
    save_noisy(folder / "large.png", whole)
    (folder / "truth").mkdir()
    pieces = whole.reshape(ROWS, SIDE, COLUMNS, SIDE).swapaxes(1, 2).reshape(-1, SIDE, SIDE)
    for index, piece in enumerate(pieces):
        save_noisy(folder / "small" / f"{index:03}.png", piece, index)
        Image.fromarray(piece).save(folder / "truth" / f"{index:03}.png")


def small_files(folder: Path) -> None:
    rows = []
    for options in (["--sigma", 25], []):
        one, many = (run_files(folder / name, *options).seconds for name in ("large.png", "small"))
        label = " ".join(map(str, options)) or "none"
        rows.append([label, one, many, many / one, at_most(many / one, 1.5)])
    title = f"{ROWS * COLUMNS} files of {SIDE}×{SIDE} against one file with as many pixels"
    print_table(title, ["Options", "One file, s", "Batch, s", "Ratio", "Target"], rows)


def effort(folder: Path) -> None:
    (part,) = make_plan(add_noise(load_image(), 25), "YX", Settings(sigma=25)).parts
    full = [
        f"--{name.replace('_', '-')}={getattr(part.method.ksvd, name)}"
        for name in ("atoms", "iterations", "train_patches")
    ]
    some = [*sorted((folder / "small").glob("???.png"))[::3], "--reference", folder / "truth"]
    by_size, in_full = (
        np.mean([record["psnr"] for record in run_files(*some, "--sigma", 25, *options).result])
        for options in ([], full)
    )
    cost = in_full - by_size
    row = [f"{by_size:.3f}", f"{in_full:.3f}", f"{cost:.3f}", at_most(cost, 0.05)]
    header = ["By size", "As for 512×512", "Cost", "Target"]
    print_table("Mean PSNR of the small files by training effort, dB", header, [row])


def two_processes(folder: Path) -> None:
    def run(index: int) -> None:
        run_files(folder / "large.png", "-o", folder / f"{index}.png")

    with ThreadPoolExecutor(2) as pool:
        apart, together = (
            time_warm(lambda each=each: list(each(run, range(2))), 1, warm_up=False).seconds
            for each in (map, pool.map)
        )
    row = [apart, together, together / apart, at_most(together / apart, 1)]
    print_table("Two processes", ["One after the other, s", "At once, s", "Ratio", "Target"], [row])


if __name__ == "__main__":
    parser = parser_of_parts(__doc__, help_text, small_files, effort, two_processes)
    parts = parser.parse_args().parts
    compile_kernels()
    with tempfile.TemporaryDirectory() as name:
        save_pieces(Path(name))
        for part in parts:
            part(Path(name))
