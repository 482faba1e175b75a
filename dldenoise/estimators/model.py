"""A fitted classifier with its preprocessing: all that a prediction needs, and its saved form."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dldenoise.errors import InputError, OutputError
from dldenoise.estimators.embedding import (
    STANDARD,
    Describer,
    Projection,
    conformed,
    describe_shape,
    image_shape,
)
from dldenoise.estimators.features import IMAGE_FEATURES, WORKING_PIXELS
from dldenoise.estimators.options import FEATURES, RULES
from dldenoise.estimators.supervised import Labelled
from dldenoise.files.saved import SavedModel, load_model, save_model
from dldenoise.kernels.threads import use_threads
from dldenoise.settings import MOST_ATOMS
from dldenoise.sparse.codes import cut

_BLOCK_NUMBERS = 2**24


@dataclass(frozen=True)
class Model:
    """`origin` records how it was fitted, and has no part in a prediction."""

    classes: np.ndarray
    shape: tuple[int, ...]  #: of a sample: (features,) or (colours, height, width)
    describer: Describer
    projection: Projection
    labelled: Labelled
    rule: str
    sparsity: int
    origin: dict[str, Any]

    def conform(self, samples: np.ndarray) -> np.ndarray:
        """The samples in this model's shape. Images of another size are resized."""
        if samples.ndim == 4 and len(self.shape) == 3:
            if samples.shape[1] != self.shape[0] and 1 not in (samples.shape[1], self.shape[0]):
                raise InputError(
                    f"the model is for images with {self.shape[0]} channels, not {samples.shape[1]}"
                )
            return conformed(samples, self.shape)
        if math.prod(samples.shape[1:]) != math.prod(self.shape):
            raise InputError(
                f"the model is for {describe_shape(self.shape)}, "
                f"not {describe_shape(samples.shape[1:])}"
            )
        if samples.ndim == 4:
            return np.moveaxis(samples, 1, -1).reshape(len(samples), -1)
        if len(self.shape) == 3:
            return np.moveaxis(samples.reshape(-1, *self.shape[1:], self.shape[0]), -1, 1)
        return samples

    def scores(self, samples: np.ndarray) -> np.ndarray:
        """A score for each sample and class. The highest wins."""
        parts = []
        with use_threads():
            for run in cut(len(samples), max(_BLOCK_NUMBERS // len(self.projection.mean), 2)):
                signals = self.projection(self.describer(self.conform(samples[run])))
                parts.append(self.labelled.scores(signals, self.rule, self.sparsity))
        return np.concatenate(parts)

    def predict(self, samples: np.ndarray) -> np.ndarray:
        return self.classes[self.scores(samples).argmax(axis=1)]

    def save(self, path: str | Path) -> None:
        classes = self.classes
        if classes.dtype == object:
            classes = np.array(classes.tolist())
            if classes.dtype == object or classes.tolist() != self.classes.tolist():
                raise OutputError(f"cannot write {path}: labels must be all numbers or all text")
        arrays = {
            "classes": classes,
            "shape": np.array(self.shape),
            "moments": self.describer.moments,
            "frequencies": self.describer.frequencies,
            "mean": self.projection.mean,
            "axes": self.projection.axes,
            **self.labelled._asdict(),
        }
        details = {
            "features": self.describer.name,
            "unit_signals": self.projection.is_unit,
            "rule": self.rule,
            "sparsity": self.sparsity,
            "origin": self.origin,
        }
        save_model(path, SavedModel(arrays, details))

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        saved = load_model(path)
        arrays, details = saved.arrays, saved.details
        try:
            mean, axes, atoms, weights = (
                arrays[name].astype(np.float32, casting="equiv")
                for name in ("mean", "axes", "atoms", "weights")
            )
            shape, bounds = (
                arrays[name].astype(np.int64, casting="safe") for name in ("shape", "bounds")
            )
            fitted = (arrays[name].astype(float, casting="equiv") for name in Describer._fields[1:])
            model = cls(
                arrays["classes"],
                tuple(shape.tolist()),
                Describer(details["features"], *fitted),
                Projection(mean, axes, details["unit_signals"]),
                Labelled(atoms, weights, bounds),
                details["rule"],
                details["sparsity"],
                dict(details["origin"]),
            )
            is_whole = model._is_whole()
        except (KeyError, TypeError, ValueError, IndexError):
            is_whole = False
        if not is_whole:
            raise InputError(f"{path} is damaged: its parts are missing or do not fit together")
        return model

    def _is_whole(self) -> bool:
        """The kernels trust the sizes, so a file's must be checked."""
        (name, moments, frequencies), (mean, axes, _) = self.describer, self.projection
        atoms, weights, bounds = self.labelled
        size, count = math.prod(self.shape), len(self.classes)
        most = 4 * WORKING_PIXELS if len(self.shape) == 3 else _BLOCK_NUMBERS
        has_class_atoms = bounds.shape == (count + 1,) and (np.diff(bounds) > 0).all()
        return bool(
            name in FEATURES
            and self.rule in RULES
            and isinstance(self.sparsity, int)
            and 1 <= self.sparsity <= MOST_ATOMS
            and self.classes.ndim == 1
            and count > 1
            and len(self.shape) in (1, 3)
            and min(self.shape) > 0
            and size <= (most if name in IMAGE_FEATURES else max(len(mean), len(frequencies)))
            and (name not in IMAGE_FEATURES or image_shape(self.shape))
            and moments.shape == (2, size * (name == STANDARD))
            and frequencies.ndim == 2
            and len(frequencies) == moments.shape[1]
            and np.isfinite(frequencies).all()
            and np.isfinite(moments[0]).all()
            and (moments[1] > 0).all()
            and mean.shape == self.describer(np.ones((1, *self.shape), np.uint8))[0].shape
            and atoms.ndim == 2
            and atoms.size > 0
            and len(atoms) <= MOST_ATOMS
            and axes.shape == (len(mean), atoms.shape[1])
            and weights.shape == (len(atoms), count)
            and all(np.isfinite(array).all() for array in (mean, axes, atoms, weights))
            and (
                self.rule == "linear"
                or (has_class_atoms and bounds[[0, -1]].tolist() == [0, len(atoms)])
            )
        )
