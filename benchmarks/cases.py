"""The cases of `make bench-all`, and the files that they read."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import SAMPLES, Environment, add_noise, load_image
from benchmarks.inputs import noisy_mosaic, write_image
from benchmarks.simulator import Camera, photograph

SIDE = 512
SIGMAS = (2, 5, 10, 50, 100)
FORMATS = ("jpg", "webp", "gif", "bmp", "pgm", "tif", "npy", "fits", "zarr")
BASE = "Barbara, sigma 25"
ONE_THREAD = "1 thread"


@dataclass(frozen=True)
class Case:
    """`code` and `peer` are Python, in which `x` is the array in the file `source`."""

    name: str
    source: str
    code: str
    peer: str | None = None
    #: Untimed, and needed before the code.
    setup: str = ""
    environment: Environment = field(default_factory=dict)
    #: A long case runs only once, as start-up is lost in it.
    is_long: bool = False

    @property
    def denoises(self) -> bool:
        """Only these do work that can be held against Barbara's, sample for sample."""
        return "['run'" in self.code or ".denoise(" in self.code


def command(name: str, source: str, line: str = "run {} --sigma 25", **more: object) -> Case:
    return Case(name, source, _call(line.format(source)), **more)


def _call(line: str) -> str:
    return f"assert execute({[*shlex.split(line), '--quiet']!r}) == 0"


def _bm3d(sigma: float) -> str:
    return f"import bm3d; bm3d.bm3d(x, {sigma})"


def _grey(side: int = SIDE, sigma: float = 25, dtype: str = "uint8") -> np.ndarray:
    return np.asarray(noisy_mosaic(side, side, "camera", sigma, dtype))


def _colour(height: int = SIDE, width: int = SIDE, sigma: float = 25) -> np.ndarray:
    return np.asarray(noisy_mosaic(height, width, "astronaut", sigma))


def _bytes(pixels: np.ndarray) -> np.ndarray:
    return pixels.round().clip(0, 255).astype(np.uint8)


def _sample(name: str) -> np.ndarray:
    return np.asarray(Image.open(SAMPLES / f"{name}.png"))


def _random() -> np.random.Generator:
    return np.random.default_rng(0)


def _texture() -> np.ndarray:
    from scipy.ndimage import gaussian_filter

    return 128 + 180 * gaussian_filter(_random().normal(size=(SIDE, SIDE)), 1)


def _patches() -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(_grey(dtype="float32"), (8, 8))[::3, ::3]
    return (windows - windows.mean((2, 3), keepdims=True)).reshape(-1, 64)


def _digits() -> np.ndarray:
    from sklearn.datasets import load_digits

    digits = load_digits()
    np.savez("digits.npz", images=digits.images, labels=digits.target)
    np.save("labels.npy", digits.target)
    return digits.data


#: Each is written under its name when a case first needs it. Pixels are in 8-bit counts.
SOURCES: dict[str, Callable[[], np.ndarray]] = {
    "barbara.png": lambda: _bytes(add_noise(load_image(), 25)),
    "clean.png": lambda: _sample("camera"),
    "grey.png": _grey,
    **{f"grey.{kind}": _grey for kind in FORMATS},
    **{f"{side}.png": lambda side=side: _grey(side) for side in (64, 128, 256, 1024, 2048)},
    **{f"sigma{s}.npy": lambda s=s: _grey(sigma=s, dtype="float32") for s in SIGMAS},
    "colour.png": _colour,
    "colour2.png": lambda: _colour(sigma=2),
    "alpha.png": lambda: np.dstack([_colour(), np.where(_sample("camera") < 50, 0, 255)]).astype(
        np.uint8
    ),
    "faint.jpg": lambda: _colour(sigma=1),
    "24mp.jpg": lambda: _colour(4000, 6000, 8),
    "deep.tif": lambda: (_grey(dtype="float32") * 100 + 20_000).astype(np.uint16),
    "deep.png": lambda: _colour().astype(np.uint16) * 257,
    "holes.fits": lambda: np.where(
        _random().random((SIDE, SIDE)) < 0.01, np.nan, _grey(dtype="f4")
    ),
    "double.npy": lambda: _grey(sigma=0.1, dtype="float64"),
    "flat.png": lambda: _bytes(add_noise(np.full((SIDE, SIDE), 128), 25)),
    "texture.npy": lambda: add_noise(_texture(), 25),
    "texture2.npy": lambda: add_noise(_texture(), 2),
    "counts.tif": lambda: _random().poisson(_sample("camera") / 4).astype(np.uint16),
    "photo.png": lambda: _bytes(photograph(_colour(sigma=0), Camera(), _random())[0]),
    "mask.png": lambda: _random().random((SIDE, SIDE)) < 0.3,
    "stack.tif": lambda: np.stack(
        [_bytes(add_noise(_sample("camera")[n : n + 192, 160:352], 25, n)) for n in range(8)]
    ),
    "pages.tif": lambda: np.stack(
        [np.asarray(noisy_mosaic(256, 256, name)) for name in ("camera", "brick") * 2]
    ),
    "patches.npy": _patches,
    "digits.npy": _digits,
}
#: Files that a case needs besides its source, if its code or its setup names them.
COMPANIONS = ("mask.png", "clean.png")

_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
_OPTIONS = (
    "--quality fast",
    "--quality best",
    "--no-refine",
    "--pursuit omp",
    "--update mod",
    "--duc 4",
    "--patch-size 4",
    "--patch-size 12",
    "--patch-size 16",
    "--train-patches all",
    "--incoherence 0.1",
    "--mask mask.png",
    "--reference clean.png",
    "--figure figure.png",
    "--dtype float32",
    "--scheduler local",
)
_TRAIN = "train {} -o atoms.npz"
_FIT = "classify fit digits.npz -o model.npz"
_ATOMS = "d = x[::100][:256] / np.linalg.norm(x[::100][:256], axis=1, keepdims=True)"
_LABELS = "y = np.load('labels.npy')"

CASES = [
    command(BASE, "barbara.png", peer=_bm3d(25)),
    command(ONE_THREAD, "barbara.png", "run {} --sigma 25 --threads 1"),
    command("AVX2 only", "barbara.png", environment=_AVX2),
    command("64×64", "64.png", peer=_bm3d(25)),
    *(command(f"{side}×{side}", f"{side}.png") for side in (128, 256, 1024, 2048)),
    command("24-megapixel JPEG", "24mp.jpg", "run {}", is_long=True),
    command("grey", "grey.png"),
    command("colour", "colour.png", peer="import bm3d; bm3d.bm3d_rgb(x, 25)"),
    command("colour, sigma 2", "colour2.png", "run {} --sigma 2"),
    command("colour with alpha", "alpha.png"),
    command("nearly clean JPEG", "faint.jpg", "run {}"),
    command("16-bit", "deep.tif", "run {} --sigma 2500"),
    command("16-bit colour", "deep.png", "run {}"),
    command("1% NaN", "holes.fits"),
    command("float64, sigma 0.1", "double.npy", "run {} --sigma 0.1"),
    command("stack", "stack.tif", peer="import bm4d; bm4d.bm4d(x, 25)"),
    command("unrelated pages", "pages.tif", "run {}"),
    *(command(f"sigma {s}", f"sigma{s}.npy", f"run {{}} --sigma {s}") for s in SIGMAS),
    command("flat", "flat.png"),
    command("texture", "texture.npy"),
    command("texture, sigma 2", "texture2.npy", "run {} --sigma 2", peer=_bm3d(2)),
    command("clean, measured", "clean.png", "run {}"),
    command("clean, with a test copy", "clean.png"),
    command("--add-noise", "clean.png", "run {} --sigma 25 --add-noise"),
    command("white noise, measured", "grey.png", "run {}"),
    command("poisson noise", "counts.tif", "run {} --noise poisson"),
    command("correlated noise", "photo.png", "run {} --noise correlated"),
    *(command(each, "grey.png", f"run {{}} --sigma 25 {each}") for each in _OPTIONS),
    *(command(f".{kind}", f"grey.{kind}") for kind in FORMATS),
    command("estimate, grey", "grey.png", "estimate {}"),
    command("estimate, photo", "photo.png", "estimate {}"),
    command(
        "score",
        "grey.png",
        "score {} clean.png",
        peer="from skimage import io, metrics as m\n"
        "a, b = map(io.imread, ['grey.png', 'clean.png'])\n"
        "m.peak_signal_noise_ratio(b, a); m.structural_similarity(a, b)",
    ),
    command("train", "1024.png", _TRAIN),
    command("show", "64.png", "show atoms.npz -o atoms.png", setup=_call(_TRAIN.format("64.png"))),
    command("classify fit", "digits.npy", _FIT),
    *(
        command(f"classify fit {each}", "digits.npy", f"{_FIT} {each}")
        for each in ("--method dksvd", "--method ksvd", "--paper")
    ),
    command(
        "classify predict", "digits.npy", "classify predict model.npz digits.npz", setup=_call(_FIT)
    ),
    command("classify evaluate", "digits.npy", "classify evaluate digits.npz --splits 1"),
    Case("denoise()", "grey.png", "dldenoise.denoise(x, 25)"),
    Case(
        "denoise(), Dask array",
        "1024.png",
        "import dask.array as da; dldenoise.denoise(da.from_array(x, 512), 25).compute()",
    ),
    Case("estimate_noise()", "grey.png", "dldenoise.estimate_noise(x)"),
    Case(
        "sparse_encode()",
        "patches.npy",
        "dldenoise.sparse_encode(x, d, n_nonzero_coefs=6)",
        "import spams; assert spams.omp(x.T, d.T, L=6, eps=0.0).nnz",
        _ATOMS,
    ),
    Case(
        "sparse_encode(), CoefROMP to an error",
        "patches.npy",
        "dldenoise.sparse_encode(x, d, max_error=230, pursuit='coefromp')",
        "import spams; assert spams.omp(x.T, d.T, eps=230.0**2).nnz",
        _ATOMS,
    ),
    Case(
        "DictionaryLearner",
        "patches.npy",
        "dldenoise.DictionaryLearner(256, n_nonzero_coefs=6, max_iter=10).fit_transform(x)",
        "import spams; spams.trainDL(x.T, K=256, mode=3, lambda1=6, iter=len(x) * 10 // 512,"
        " batchsize=512, verbose=False)",
    ),
    Case(
        "DictionaryClassifier",
        "digits.npy",
        "dldenoise.DictionaryClassifier().fit(x, y).predict(x)",
        setup=_LABELS,
    ),
]


def make_files(case: Case) -> int:
    """Write what the case reads into the working folder, and return its source's samples."""
    for name in (case.source, *(name for name in COMPANIONS if name in case.code)):
        if not Path(name).exists():
            pixels = SOURCES[name]()
            np.save(f"{name}.x.npy", pixels)
            write_image(name, pixels, "YXS" if pixels.shape[2:] == (4,) else None)
    return np.load(f"{case.source}.x.npy", mmap_mode="r").size
