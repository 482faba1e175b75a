"""Choose the features, the decision rule and the weights, by validation on the training data.

Everything that is fitted, PCA included, is fitted anew without the fold that scores it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dldenoise.errors import InputError
from dldenoise.estimators.embedding import STANDARD, Describer, image_shape, principal_components
from dldenoise.estimators.features import IMAGE_FEATURES
from dldenoise.estimators.options import FEATURES, PAPER_SPARSITY, PCA, Options
from dldenoise.estimators.supervised import Recipe, draw_atoms_by_class, fit_labelled
from dldenoise.kernels.threads import map_blocks

_FOLDS = 3
_MOST_SAMPLES, _MOST_CLASSES = 1200, 200
#: (rule, whitening, sparsity). Whitening suits many classes with few samples each.
_DECISIONS = (("linear", 0.25, 48), ("residual", 0.0, 6))
# With fewer numbers a code says too little for a linear rule, however well the start does.
_LEAST_FOR_LINEAR = 64
_SOFTNESS = 0.1  # of the typical margin: a win by less than this counts only in part
# Standardised images tie a model to one brightness scale, so they have to win clearly.
_STANDARD_HANDICAP = 0.02
_INCOHERENCE_STEPS, _LABEL_WEIGHT_STEPS = (1, 1 / 3, 3, 1 / 10), (1, 10, 1 / 10)


class Design(NamedTuple):
    """How samples become signals, and signals decisions."""

    features: str
    rule: str
    whitening: float | None  #: None is the paper's PCA: centred, and not scaled
    sparsity: int

    def sparsity_for(self, options: Options, components: int) -> int:
        """Enough atoms to fit any signal would tell no class from another."""
        return options.sparsity or max(min(self.sparsity, components // 2), 1)


def choose_design(samples: np.ndarray, labels: np.ndarray, options: Options, atoms: int) -> Design:
    """The design whose starting atoms, which cost little to make, classify best."""
    if options.paper:
        return Design("plain", "linear", None, PAPER_SPARSITY)
    designs = _designs(samples.shape[1:], options, atoms >= labels.max() + 1)
    rng = np.random.default_rng(options.seed)
    chosen = _subset(labels, rng)
    samples, labels = samples[chosen], np.unique(labels[chosen], return_inverse=True)[1]
    folds = deal(labels, _FOLDS, rng)
    if len(designs) == 1 or not folds:
        return designs[0]

    def validate(features: str) -> dict[Design, float]:
        margins: dict[Design, list] = {each: [] for each in designs if each.features == features}
        # Only standardising is fitted: other features can be shared by the folds.
        shared = None if features == STANDARD else Describer.fit(features, samples)(samples)
        for is_held in folds:
            rows = Describer.fit(features, samples[~is_held])(samples) if shared is None else shared
            components = principal_components(rows[~is_held], options.pca or PCA, centre=False)
            counts = np.bincount(labels[~is_held])
            for design, found in margins.items():
                signals = components.projection(design.whitening)(rows)
                draws = np.random.default_rng(options.seed)
                start = draw_atoms_by_class(
                    signals[~is_held], counts, max(atoms, len(counts)), draws
                )
                sparsity = design.sparsity_for(options, signals.shape[1])
                scores = start.scores(signals[is_held], design.rule, sparsity)
                found.append(_margins(scores, labels[is_held]))
        handicap = _STANDARD_HANDICAP * (features == STANDARD and samples.ndim > 2)
        return {design: _merit(found) - handicap for design, found in margins.items()}

    parts = map_blocks(validate, dict.fromkeys(design.features for design in designs))
    merits = {design: merit for part in parts for design, merit in part.items()}
    return max(designs, key=merits.__getitem__)


def choose_weights(
    samples: np.ndarray, labels: np.ndarray, options: Options, design: Design, recipe: Recipe
) -> Recipe:
    """The recipe with the best λ and η on a grid about its own. Those that were given stay."""
    frees_incoherence = options.incoherence is None and recipe.method == "idl"
    frees_label_weight = options.label_weight is None and recipe.method != "ksvd"
    recipes = [
        replace(
            recipe,
            incoherence=recipe.incoherence * first,
            label_weight=recipe.label_weight * second,
            ridge=recipe.ridge * (second if options.ridge is None else 1),
        )
        for first, second in product(
            _INCOHERENCE_STEPS if frees_incoherence else [1],
            _LABEL_WEIGHT_STEPS if frees_label_weight else [1],
        )
    ]
    if len(recipes) == 1:
        return recipe
    folds = deal(labels, _FOLDS, np.random.default_rng(options.seed))
    if not folds:
        raise InputError("cross-validation needs a class with at least two samples")

    def validate(is_held: np.ndarray) -> list[np.ndarray]:
        rows = Describer.fit(design.features, samples[~is_held])(samples)
        components = principal_components(rows[~is_held], options.pca or PCA, centre=options.paper)
        signals = components.projection(design.whitening)(rows)
        # The same share of the samples as in the whole fit.
        atoms = max(int(recipe.atoms * (~is_held).mean()), min(recipe.atoms, labels.max() + 1))

        def margins(trial: Recipe) -> np.ndarray:
            fitted, _ = fit_labelled(
                signals[~is_held], labels[~is_held], replace(trial, atoms=atoms)
            )
            return _margins(
                fitted.scores(signals[is_held], trial.rule, trial.sparsity), labels[is_held]
            )

        return map_blocks(margins, recipes)

    merits = [_merit(found) for found in zip(*map(validate, folds), strict=True)]
    return recipes[np.argmax(merits)]


def deal(labels: np.ndarray, folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Which samples each stratified fold holds out. A class's only sample is never held out."""
    turns = np.empty(len(labels), np.int64)
    turns[np.lexsort((rng.random(len(labels)), labels))] = np.arange(len(labels)) % folds
    turns[np.bincount(labels)[labels] < 2] = -1
    return [turns == fold for fold in range(folds) if fold in turns]


def _designs(shape: tuple[int, ...], options: Options, has_class_atoms: bool) -> list[Design]:
    """Those that the options and the data allow. The first is the guess without validation."""
    names = [name for name in FEATURES if image_shape(shape) or name not in IMAGE_FEATURES]
    if options.features not in (None, *names):
        raise InputError(f"{options.features} features need images of at least 6x6 pixels")
    if options.rule == "residual" and not has_class_atoms:
        raise InputError("the residual rule needs at least one atom for each class")
    if len(shape) == 1:
        # A vector that could be a square image may as well not be one.
        names.sort(key=lambda name: name != "plain")
    rule = options.rule if has_class_atoms else "linear"
    if rule is None and math.prod(shape) < _LEAST_FOR_LINEAR:
        rule = "residual"
    return [
        Design(name, *decision)
        for name, decision in product(names, _DECISIONS)
        if options.features in (None, name) and rule in (None, decision[0])
    ]


def _subset(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Few enough samples to validate quickly, spread evenly over the classes, sorted by class."""
    counts = np.bincount(labels)
    classes = np.lexsort((rng.random(len(counts)), counts < 2))[:_MOST_CLASSES]
    order = rng.permutation(np.flatnonzero(np.isin(labels, classes)))
    order = order[np.argsort(labels[order], kind="stable")]
    ranks = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return order[np.sort(np.argsort(ranks, kind="stable")[:_MOST_SAMPLES])]


def _margins(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """By how much each sample's own class beats the best other."""
    is_own = labels[:, None] == np.arange(scores.shape[1])
    return scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1)


def _merit(folds: Sequence[np.ndarray]) -> float:
    """Accuracy, softened so that it still ranks designs that make the same few errors."""
    margins = np.concatenate(folds).astype(np.float64)
    return float(expit(margins / (_SOFTNESS * np.abs(margins).mean() + 1e-6)).mean())
