"""Fit a classifier from start to end: choose, embed, learn."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict

import numpy as np

from dldenoise.errors import InputError
from dldenoise.estimators.embedding import Describer, conformed, principal_components
from dldenoise.estimators.features import WORKING_PIXELS, reduced_size
from dldenoise.estimators.model import Model
from dldenoise.estimators.options import (
    INCOHERENCE,
    LABEL_WEIGHT,
    PAPER_IDL_START_ITERATIONS,
    PAPER_INCOHERENCE,
    PCA,
    RIDGE_PER_LABEL_WEIGHT,
    START_ITERATIONS,
    Options,
)
from dldenoise.estimators.selection import Design, choose_design, choose_weights
from dldenoise.estimators.supervised import Recipe, fit_labelled
from dldenoise.kernels.threads import use_threads
from dldenoise.settings import MOST_ATOMS


def fit_model(
    samples: np.ndarray,
    names: np.ndarray,
    options: Options,
    progress: Callable[[float], None] = lambda _: None,
) -> Model:
    """`names` are the samples' labels. The model's origin notes each option that was lowered."""
    classes, labels = _encoded(names)
    if not 2 <= len(classes) <= MOST_ATOMS:
        found = f"one class, {classes[0]}" if len(classes) == 1 else len(classes)
        raise InputError(f"a classifier needs 2 to {MOST_ATOMS} classes, and the data has {found}")
    atoms = min(options.atoms or _usual_atoms(len(samples), len(classes), options), len(samples))
    with use_threads():
        if samples.ndim == 4 and not options.paper:
            size = reduced_size(samples.shape[2:], WORKING_PIXELS)
            samples = conformed(samples, (samples.shape[1], *size))
        design = choose_design(samples, labels, options, atoms)
        progress(0.3)
        describer = Describer.fit(design.features, samples)
        rows = describer(samples)
        components = principal_components(rows, options.pca or PCA, centre=options.paper)
        projection = components.projection(design.whitening)
        signals = projection(rows)
        del rows, components
        progress(0.2)
        recipe = _recipe(options, design, atoms, signals.shape[1])
        if options.cross_validate:
            recipe = choose_weights(samples, labels, options, design, recipe)
        labelled, objectives = fit_labelled(signals, labels, recipe)
    progress(0.5)
    used = {**asdict(recipe), "features": design.features, "pca": signals.shape[1]}
    origin = used | {"samples": len(samples), "objectives": objectives}
    origin["notes"] = _notes(options, used, len(samples))
    return Model(
        classes,
        samples.shape[1:],
        describer,
        projection,
        labelled,
        recipe.rule,
        recipe.sparsity,
        origin,
    )


def _encoded(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, sorted where they can be, and each label's place among them."""
    if y.dtype == object:
        found = list(dict.fromkeys(y))
        with suppress(TypeError):
            found = sorted(found)
        places = {label: place for place, label in enumerate(found)}
        return np.fromiter(found, object), np.array([places[label] for label in y])
    classes, labels = np.unique(y, return_inverse=True)
    if y.dtype.kind == "f" and (classes % 1).any() and len(classes) > len(y) / 2:
        raise InputError(
            "Unknown label type: the labels are continuous, like a regression's target"
        )
    return classes, labels


def _usual_atoms(samples: int, classes: int, options: Options) -> int:
    if options.paper:
        # Fifteen a class for the paper's faces, and 300 for its digits.
        return min(max(15 * classes, 300), max(samples // 2, classes), MOST_ATOMS)
    return min(max(1000, min(4 * classes, 4000), classes), MOST_ATOMS)


def _recipe(options: Options, design: Design, atoms: int, components: int) -> Recipe:
    usual = PAPER_INCOHERENCE if options.paper else INCOHERENCE
    label_weight = float(options.label_weight or LABEL_WEIGHT)
    is_paper_idl = options.paper and options.method == "idl"
    usual_start = PAPER_IDL_START_ITERATIONS if is_paper_idl else START_ITERATIONS
    return Recipe(
        method=options.method,
        paper=bool(options.paper),
        rule=design.rule,
        atoms=int(atoms),
        sparsity=int(min(design.sparsity_for(options, components), atoms)),
        incoherence=float(usual if options.incoherence is None else options.incoherence),
        label_weight=label_weight,
        ridge=RIDGE_PER_LABEL_WEIGHT * label_weight
        if options.ridge is None
        else float(options.ridge),
        start_iterations=options.start_iterations or usual_start,
        iterations=options.iterations,
        tolerance=options.tolerance,
        seed=options.seed,
    )


def _notes(options: Options, used: dict, samples: int) -> list[str]:
    causes = {
        "atoms": f"there are only {samples} training samples",
        "pca": "the training data spans no more dimensions",
        "sparsity": "there are no more atoms",
    }
    return [
        f"{name} was lowered from {asked} to {used[name]}: {cause}"
        for name, cause in causes.items()
        if (asked := getattr(options, name)) not in (None, used[name])
    ]
