"""Whole processes: start-up, a batch of small files, and two runs at once. About a minute."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import (
    DLDENOISE,
    SAMPLES,
    add_noise,
    fastest_blas,
    load_image,
    load_images,
    print_table,
    run_command,
    time_warm,
)
from benchmarks.inputs import run_files

SIDE, ROWS, COLUMNS = 128, 10, 20
BM3D = """
import sys, bm3d, numpy
from PIL import Image
result = bm3d.bm3d(numpy.asarray(Image.open(sys.argv[1]), float), 25)
Image.fromarray(result.round().clip(0, 255).astype("uint8")).save(sys.argv[2])
"""


def save_noisy(path: Path, clean: np.ndarray, seed: int = 0) -> Path:
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(add_noise(clean, 25, seed).round().clip(0, 255).astype(np.uint8)).save(path)
    return path


def shortest(*command: object, repeats: int = 5) -> float:
    return min(run_command(command).seconds for _ in range(repeats))


def start_up(folder: Path) -> None:
    clean = folder / "clean.png"
    Image.fromarray(load_image()).save(clean)
    noisy = save_noisy(folder / "noisy.png", load_image())
    numpy = shortest(sys.executable, "-c", "import numpy")
    rows: list[list[object]] = [['python -c "import numpy"', f"{numpy:.3f}", ""]]
    for line in ("--help", "run --help"):
        seconds = shortest(*DLDENOISE, *line.split())
        rows.append([f"dldenoise {line}", f"{seconds:.3f}", f"{seconds / numpy:.2f}× NumPy's time"])
    peer = None
    if find_spec("bm3d"):
        command = [sys.executable, "-c", BM3D, noisy, folder / "bm3d.png"]
        peer = run_command(command, fastest_blas()).seconds
        rows.append(["a script that calls bm3d", peer, ""])
    for path, options in ((noisy, "--sigma 25"), (noisy, ""), (clean, "--sigma 25")):
        seconds = shortest(*DLDENOISE, "run", path, *options.split(), repeats=3)
        speed = f"{peer / seconds:.1f}× as fast as bm3d" if peer else ""
        rows.append([f"dldenoise run {path.name} {options}".strip(), seconds, speed])
    print_table("One process, 512×512 grey", ["Command", "Seconds", "Against"], rows)


def small_files(folder: Path) -> None:
    """The small files are the pieces of the large one, so both hold the same detail."""
    pictures = list(load_images("bsd68").values())
    squares = [pictures[index % len(pictures)][:256, :256] for index in range(ROWS * COLUMNS // 4)]
    whole = np.block([squares[row :: ROWS // 2] for row in range(ROWS // 2)])
    large = save_noisy(folder / "large.png", whole)
    (folder / "truth").mkdir()
    pieces = whole.reshape(ROWS, SIDE, COLUMNS, SIDE).swapaxes(1, 2).reshape(-1, SIDE, SIDE)
    for index, piece in enumerate(pieces):
        save_noisy(folder / "small" / f"{index:03}.png", piece, index)
        Image.fromarray(piece).save(folder / "truth" / f"{index:03}.png")

    rows = []
    for options in (["--sigma", 25], []):
        one, many = (run_files(path, *options).seconds for path in (large, folder / "small"))
        rows.append([" ".join(map(str, options)) or "none", one, many, many / one])
    title = f"{len(pieces)} files of {SIDE}×{SIDE} against one file with as many pixels"
    print_table(title, ["Options", "One file, s", "Batch, s", "Ratio"], rows)

    some = [*sorted((folder / "small").glob("???.png"))[::5], "--reference", folder / "truth"]
    efforts = {"By size": [], "Every patch": ["--train-patches", "all", "--iterations", 10]}
    runs = (run_files(*some, "--sigma", 25, *options).result for options in efforts.values())
    scores = [f"{np.mean([record['psnr'] for record in records]):.3f}" for records in runs]
    print_table("Mean PSNR of the small files by training effort, dB", list(efforts), [scores])


def two_processes(folder: Path) -> None:
    def run(index: int) -> None:
        run_files(folder / "large.png", "-o", folder / f"{index}.png")

    with ThreadPoolExecutor(2) as pool:
        apart, together = (
            time_warm(lambda each=each: list(each(run, range(2))), 1, warm_up=False).seconds
            for each in (map, pool.map)
        )
    header = ["One after the other, s", "At once, s", "Ratio"]
    print_table("Two processes", header, [[apart, together, together / apart]])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        run_files(SAMPLES / "brick-noisy.png", "-d", name)  # compiles, the first time
        for part in (start_up, small_files, two_processes):
            part(Path(name))
