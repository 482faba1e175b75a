"""Classification by sparse codes, as a scikit-learn estimator."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import (
    assert_all_finite,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from dldenoise.errors import InputError
from dldenoise.estimators.embedding import as_samples
from dldenoise.estimators.fitting import fit_model
from dldenoise.estimators.model import Model
from dldenoise.estimators.options import Options
from dldenoise.kernels.threads import use_threads


class DictionaryClassifier(ClassifierMixin, BaseEstimator):
    """Classify samples by their sparse codes over learned atoms (Lin, Liu and Zha, 2012).

    `X` is vectors, (n_samples, n_features), or images, (n_samples, height, width) with or without
    a last axis of colours. Whatever is left at None is chosen from the training data.

    Parameters
    ----------
    n_components : int, optional
        The number of atoms. It is lowered to the number of samples.
    method : "idl", "dksvd" or "ksvd"
        Incoherent dictionary learning, or one of its baselines: discriminative K-SVD, and K-SVD
        that does not use the labels' error.
    n_nonzero_coefs : int, optional
        The most atoms for a sample.
    paper : bool
        Keep to the published pipeline.
    pca : int, optional
        Principal components to keep: by default 504, or as many as the data has.
    features : str, optional
        "plain", "roots" or "standardised"; for images also "fine-edges", "coarse-edges" or
        "contrast".
    rule : "linear" or "residual", optional
        A linear classifier of the code, or the class whose own atoms leave the least residual.
    incoherence, label_weight, ridge : float, optional
        The paper's λ, η and β: by default 0.01 (0.1 with `paper`), 0.01 and η / 10.
    cross_validate : bool
        Choose λ and η, unless they are given, by 3-fold cross-validation.
    init_iter : int, optional
        Iterations of the K-SVD start: by default 10, or 2 for "idl" with `paper`.
    max_iter : int
        The most iterations of the method.
    tol : float
        Stop once the objective has twice in a row changed by less than this share of itself.
    random_state : int or RandomState, optional
        An int gives the same model as the command's `--seed`.
    threads : int, optional
        By default, every core. The result does not depend on it.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    components_ : array of shape (n_atoms, n_pca)
        The atoms, in the coordinates that PCA gives.
    chosen_ : dict
        The settings that were used, under the command's names. Its "notes" say what was lowered.
    objectives_ : array of shape (n_iter_,)
    n_iter_ : int

    Examples
    --------
    >>> DictionaryClassifier().fit([[1, 0], [0, 1]], ["a", "b"]).predict([[3, 1]]).tolist()
    ['a']
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = Options.method,
        n_nonzero_coefs: int | None = None,
        paper: bool = Options.paper,
        pca: int | None = None,
        features: str | None = None,
        rule: str | None = None,
        incoherence: float | None = None,
        label_weight: float | None = None,
        ridge: float | None = None,
        cross_validate: bool = Options.cross_validate,
        init_iter: int | None = None,
        max_iter: int = Options.iterations,
        tol: float = Options.tolerance,
        random_state: Any = None,
        threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.n_nonzero_coefs = n_nonzero_coefs
        self.paper = paper
        self.pca = pca
        self.features = features
        self.rule = rule
        self.incoherence = incoherence
        self.label_weight = label_weight
        self.ridge = ridge
        self.cross_validate = cross_validate
        self.init_iter = init_iter
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.threads = threads

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from samples and their labels, which may be of any hashable type."""
        options = self._options()
        samples = as_samples(validate_data(self, X, allow_nd=True))
        if y is None:
            raise InputError("a classifier requires y to be passed, but the target y is None")
        labels = column_or_1d(_as_labels(y), warn=True)
        assert_all_finite(labels, input_name="y")
        check_consistent_length(samples, labels)
        with use_threads(self.threads):
            return self._adopt(fit_model(samples, labels, options))

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """A score for each class, or with two classes the second's lead over the first."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label with the highest score."""
        winners = self._scores(X).argmax(axis=1)
        return self.classes_[winners]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of labels that are predicted right."""
        predicted, labels = self.predict(X), column_or_1d(_as_labels(y))
        check_consistent_length(predicted, labels)
        return float(np.average(predicted == labels, weights=sample_weight))  # type: ignore[arg-type]

    def save(self, path: str | Path) -> None:
        """Write the model and its preprocessing, as `dldenoise classify fit` does."""
        check_is_fitted(self)
        self._model.save(path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """A fitted classifier from a saved model. `chosen_` says how it was fitted."""
        return cls()._adopt(Model.load(path))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _adopt(self, model: Model) -> Self:
        self._model = model
        self.classes_ = model.classes
        self.components_ = model.labelled.atoms
        self.chosen_ = dict(model.origin)
        self.objectives_ = np.array(self.chosen_.pop("objectives", []))
        self.n_iter_ = len(self.objectives_)
        return self

    def _scores(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        if len(self._model.shape) == 1 and getattr(X, "ndim", 2) <= 2:
            samples = validate_data(self, X, reset=False)
        else:
            samples = check_array(X, allow_nd=True)
        with use_threads(self.threads):
            return self._model.scores(as_samples(samples))

    def _options(self) -> Options:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        return Options(
            method=self.method,
            paper=self.paper,
            atoms=self.n_components,
            sparsity=self.n_nonzero_coefs,
            pca=self.pca,
            features=self.features,
            rule=self.rule,
            incoherence=self.incoherence,
            label_weight=self.label_weight,
            ridge=self.ridge,
            cross_validate=self.cross_validate,
            start_iterations=self.init_iter,
            iterations=self.max_iter,
            tolerance=self.tol,
            seed=int(seed),
        )


def _as_labels(y: Any) -> Any:
    """Keep a list's labels as they are, where NumPy would unpack tuples or turn numbers to text."""
    if isinstance(y, list | tuple):
        texts = {isinstance(label, str | bytes) for label in y}
        if len(texts) > 1 or any(isinstance(label, tuple) for label in y):
            return np.fromiter(y, object)
    return y
