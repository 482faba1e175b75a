"""Learn a dictionary from sampled patches, and measure it on others."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dldenoise.errors import InputError
from dldenoise.files.saved import describe_colours
from dldenoise.jobs.inputs import Input, find_inputs
from dldenoise.jobs.names import is_saved_noise, subject
from dldenoise.settings import Settings
from dldenoise.sparse.codes import squared_errors
from dldenoise.sparse.incoherent import choose_update
from dldenoise.sparse.learning import Learned, learn
from dldenoise.sparse.online import online_start
from dldenoise.sparse.pursuit import Pursuit
from dldenoise.sparse.starts import cosine_dictionary, dct_dictionary, sample_dictionary


class Trained(NamedTuple):
    """Atoms shaped (atoms, colours, size, size), and RMS errors in the files' units."""

    atoms: np.ndarray
    train_rmse: float
    test_rmse: float | None
    history: list[float]  #: the training error after each iteration's update


def find_training_inputs(arguments: Sequence[Path]) -> list[Input]:
    """The images named or found. An earlier output counts only if its input is absent."""
    items = find_inputs(arguments, with_outputs=True)
    plain = {item.path for item in find_inputs(arguments)}
    originals = {subject(path) for path in plain}
    return [
        item
        for item in items
        if item.path in plain or not (subject(item.path) in originals or is_saved_noise(item.path))
    ]


def hold_out(patches: np.ndarray, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """Split shuffled patches into training and test ones."""
    if wanted >= len(patches) > 0:
        raise InputError(
            f"the images have only {len(patches)} patches, too few to hold out {wanted}"
        )
    return patches[wanted:], patches[:wanted]


def train_dictionary(
    training: np.ndarray,
    test: np.ndarray,
    unit: float,
    settings: Settings,
    *,
    sparsity: int | None,
    start: str,
    on_iteration: Callable[[Learned], None],
) -> Trained:
    """Patches are shaped (patches, colours, size, size), and are the files' values over `unit`.

    They are coded with `sparsity` atoms, or to the noise if `settings` has a sigma.
    """
    if not training.any():
        raise InputError("there is nothing to learn from: every patch is flat or has no data")
    signals = training.reshape(len(training), -1)
    bound = None
    if settings.sigma is not None and settings.gain is not None:
        bound = settings.gain * settings.sigma / unit * math.sqrt(signals.shape[1])
        if np.einsum("ij,ij->i", signals, signals).max() <= np.square(bound):
            raise InputError(
                f"there is nothing to learn from: no patch stands out from noise of sigma "
                f"{settings.sigma:g}"
            )
    omp = Pursuit("omp", sparsity, bound)
    atoms = _starting_atoms(training, settings, start).reshape(-1, signals.shape[1])
    if start == "online" and settings.dictionary is None:
        atoms = online_start(signals, atoms, omp, np.random.default_rng(settings.seed))
    learned = learn(
        signals,
        atoms,
        Pursuit(settings.pursuit, sparsity, bound, meets_bound=False),
        choose_update(settings.update, settings.duc, settings.incoherence, settings.seed),
        settings.iterations or 0,
        on_iteration=on_iteration,
    )

    def rmse(patches: np.ndarray) -> float:
        rows = patches.reshape(len(patches), -1)
        codes = omp(rows, learned.dictionary)
        return unit * math.sqrt(squared_errors(rows, learned.dictionary, codes).sum() / rows.size)

    return Trained(
        learned.dictionary.reshape(-1, *training.shape[1:]),
        rmse(training),
        rmse(test) if len(test) else None,
        [unit * error for error in learned.errors],
    )


def _starting_atoms(patches: np.ndarray, settings: Settings, start: str) -> np.ndarray:
    _, colours, size, _ = patches.shape
    if settings.dictionary is not None:
        if (found := settings.dictionary.shape[1]) != colours:
            raise InputError(
                f"the dictionary is for {describe_colours(found)} images, "
                f"not {describe_colours(colours)} ones"
            )
        return settings.dictionary
    assert settings.atoms is not None
    if start != "dct":
        rng = np.random.default_rng(settings.seed)
        return sample_dictionary(patches.reshape(len(patches), -1), settings.atoms, rng)
    # The DCT wants brightness first and colour differences after it, as a DCT across colours has.
    atoms = dct_dictionary(size, settings.atoms, colours).reshape(settings.atoms, colours, -1)
    return cosine_dictionary(colours, colours).T @ atoms
