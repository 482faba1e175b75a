"""Fit on some labelled samples, and count how many others come out right."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dldenoise.errors import InputError
from dldenoise.estimators.fitting import fit_model
from dldenoise.estimators.options import Options
from dldenoise.estimators.selection import deal
from dldenoise.sparse.coherence import coherence

#: Samples and their labels.
Part = tuple[np.ndarray, np.ndarray]


class Evaluation(NamedTuple):
    """The outcome of one or more splits."""

    accuracies: list[float]
    correlation: float  #: the mean absolute cosine between atoms
    classes: list[str]
    confusion: np.ndarray  #: how often each true class, a row, got each label, over all splits
    origins: list[dict[str, Any]]
    notes: list[str]

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.accuracies))

    def by_class(self) -> dict[str, tuple[int, int]]:
        """For each class that was tested, how many were right and of how many."""
        rows = zip(self.classes, self.confusion.diagonal(), self.confusion.sum(axis=1), strict=True)
        return {name: (int(right), int(tested)) for name, right, tested in rows if tested}


def random_halves(
    samples: np.ndarray, labels: np.ndarray, splits: int, seed: int
) -> Iterator[tuple[Part, Part]]:
    """Training and test parts, each with half of every class. A class's only sample trains."""
    rng = np.random.default_rng(seed)
    places = np.unique(labels, return_inverse=True)[1]
    for _ in range(splits):
        if not (halves := deal(places, 2, rng)):
            raise InputError("no class has two samples, so none can be held out: use --test")
        is_tested = halves[1]
        yield (samples[~is_tested], labels[~is_tested]), (samples[is_tested], labels[is_tested])


def evaluate(
    splits: Iterable[tuple[Part, Part]],
    options: Options,
    progress: Callable[[float], None] = lambda _: None,
) -> Evaluation:
    """Fit on the first part of each split, and test on the second. Each adds 1 to `progress`."""
    outcomes, correlations, origins, notes = [], [], [], []
    for index, (training, (samples, true)) in enumerate(splits):
        model = fit_model(*training, replace(options, seed=options.seed + index), progress)
        known, predicted = model.classes, model.predict(samples)
        if "U" in (true.dtype.kind, known.dtype.kind):
            # The number 3 is the class of a folder named 3.
            known, true, predicted = (labels.astype(str) for labels in (known, true, predicted))
        outcomes.append(np.stack([true, predicted]))
        correlations.append(coherence(model.labelled.atoms).mean)
        origins.append(model.origin)
        notes += model.origin["notes"]
        if len(unknown := np.setdiff1d(true, known)):
            notes.append(f"test classes that were not trained count as errors: {_list(unknown)}")
        if len(untested := np.setdiff1d(known, true)):
            notes.append(f"these classes were trained but have no test sample: {_list(untested)}")
    classes, places = np.unique(np.hstack(outcomes), return_inverse=True)
    confusion = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(confusion, tuple(places.reshape(2, -1)), 1)
    return Evaluation(
        [float(np.mean(true == predicted)) for true, predicted in outcomes],
        float(np.mean(correlations)),
        classes.astype(str).tolist(),
        confusion,
        origins,
        list(dict.fromkeys(notes)),
    )


def _list(labels: np.ndarray, most: int = 5) -> str:
    more = f" and {len(labels) - most} more" * (len(labels) > most)
    return ", ".join(map(str, labels[:most])) + more
