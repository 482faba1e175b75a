"""Dictionary learning as a scikit-learn transformer."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from dldenoise.errors import InputError, OptionError
from dldenoise.kernels.threads import use_threads
from dldenoise.settings import MOST_ATOMS, Settings, check_amount, check_choice, check_whole
from dldenoise.sparse.codes import Codes, squared_errors
from dldenoise.sparse.correlation import unit_rows
from dldenoise.sparse.encode import checked_pursuit
from dldenoise.sparse.incoherent import choose_update
from dldenoise.sparse.learning import Learned, learn
from dldenoise.sparse.online import online_start
from dldenoise.sparse.pursuit import Pursuit
from dldenoise.sparse.starts import cosine_dictionary, dct_dictionary, sample_dictionary
from dldenoise.sparse.updates import UPDATES

_FLOATS = (np.float64, np.float32)
_SAFE_PEAKS = (2.0**-20, 2.0**20)  # sums of their squares stay far inside float32's range


class DictionaryLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learn atoms of which a few describe each sample (Smith and Elad, 2013).

    Parameters
    ----------
    n_components : int, optional
        The number of atoms, at most 16,384. By default those of `dict_init`, or one a feature.
    n_nonzero_coefs : int, optional
        The most atoms for a sample. With no `max_error` either, a tenth of the features.
    max_error : float, optional
        Stop coding a sample once its residual's norm is this small.
    pursuit : "coefromp" or "omp"
        How samples are coded in training. `transform` has no earlier codes, and uses OMP.
    update : "ksvd" or "mod"
    duc : int
        Dictionary update cycles in each iteration.
    incoherence : float
        The weight of the penalty on correlated atoms (Lin, Liu and Zha, 2012), relative to the
        coefficients' energy per atom. Try 0.01 to 1.
    max_iter : int
        Iterations. 0 keeps the starting dictionary.
    dict_init : "online", "data", "dct" or array of shape (n_components, n_features)
        "data" is random samples. "online" improves those by three quick passes over small
        batches, where there are enough samples. "dct" is the redundant DCT, in two dimensions if
        the features make a square.
    random_state : int or RandomState, optional
    threads : int, optional
        By default, every core. The result does not depend on it.

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
        Unit atoms: float32 if the samples were, and otherwise float64.
    errors_ : array of shape (n_iter_,)
        The root mean square residual of the training samples after each iteration.
    seconds_ : array of shape (n_iter_,)
        The time that each iteration took.
    n_iter_ : int

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((100, 8))
    >>> DictionaryLearner(16, n_nonzero_coefs=3).fit_transform(X).shape
    (100, 16)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_nonzero_coefs: int | None = None,
        max_error: float | None = None,
        pursuit: str = Settings.pursuit,
        update: str = Settings.update,
        duc: int = Settings.duc,
        incoherence: float = Settings.incoherence,
        max_iter: int = 10,
        dict_init: str | ArrayLike = "online",
        random_state: Any = None,
        threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_nonzero_coefs = n_nonzero_coefs
        self.max_error = max_error
        self.pursuit = pursuit
        self.update = update
        self.duc = duc
        self.incoherence = incoherence
        self.max_iter = max_iter
        self.dict_init = dict_init
        self.random_state = random_state
        self.threads = threads

    def fit(
        self, X: ArrayLike, y: Any = None, *, callback: Callable[[Self], bool | None] | None = None
    ) -> Self:
        """Learn the atoms from `X`, shaped (n_samples, n_features).

        `callback` is handed this estimator, fitted so far, after each iteration. It stops the
        learning by returning True.
        """
        signals = validate_data(self, X, dtype=_FLOATS, order="C", ensure_all_finite=False)
        check_choice("update", self.update, tuple(UPDATES))
        check_whole("duc", self.duc, 1)
        check_whole("max_iter", self.max_iter, 0)
        check_amount("incoherence", self.incoherence)
        seed = int(check_random_state(self.random_state).randint(2**31))
        signals, scale = _in_safe_range(signals)
        start = self._start(signals, seed)
        pursuit = self._pursuit(self.pursuit, start, scale)
        update = choose_update(self.update, self.duc, self.incoherence, seed)

        def keep(learned: Learned) -> None:
            self.components_ = learned.dictionary
            self.errors_ = np.array(learned.errors) * scale
            self.seconds_ = np.array(learned.seconds)
            self.n_iter_ = len(learned.errors)

        def report(learned: Learned) -> bool | None:
            keep(learned)
            return callback(self) if callback else False

        with use_threads(self.threads):
            if isinstance(self.dict_init, str) and self.dict_init == "online":
                omp = self._pursuit("omp", start, scale)
                start = online_start(signals, start, omp, np.random.default_rng(seed))
            keep(learn(signals, start, pursuit, update, self.max_iter, on_iteration=report))
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Dense codes, shaped (n_samples, n_components). `sparse_encode` gives sparse ones."""
        _, codes, scale = self._encode(X)
        codes = codes._replace(values=codes.values * scale)
        return codes.to_csr(len(self.components_)).toarray()

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The samples that dense or sparse codes describe."""
        check_is_fitted(self)
        codes = check_array(X, accept_sparse=True, dtype=_FLOATS)
        if codes.shape[1] != len(self.components_):
            raise InputError(
                f"the codes have {codes.shape[1]} columns, not one for each of the "
                f"{len(self.components_)} atoms"
            )
        return codes @ self.components_

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Minus the root mean square residual of `X`, so that higher is better."""
        signals, codes, scale = self._encode(X)
        with use_threads(self.threads):
            errors = squared_errors(signals, self.components_, codes)
        return -math.sqrt(errors.sum() / signals.size) * scale

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _encode(self, X: ArrayLike) -> tuple[np.ndarray, Codes, float]:
        check_is_fitted(self)
        signals, scale = _in_safe_range(
            validate_data(self, X, reset=False, dtype=_FLOATS, order="C", ensure_all_finite=False)
        )
        with use_threads(self.threads):
            codes = self._pursuit("omp", self.components_, scale)(signals, self.components_)
        return signals, codes, scale

    def _pursuit(self, method: str, atoms: np.ndarray, scale: float) -> Pursuit:
        goal = checked_pursuit(method, self.n_nonzero_coefs, self.max_error, *atoms.shape)
        bound = None if goal.max_error is None else goal.max_error / scale
        return Pursuit(method, goal.max_atoms, bound)

    def _start(self, signals: np.ndarray, seed: int) -> np.ndarray:
        features = signals.shape[1]
        if self.dict_init is not None and not isinstance(self.dict_init, str):
            atoms = check_array(self.dict_init, dtype=_FLOATS, input_name="dict_init")
            shape = (len(atoms) if self.n_components is None else self.n_components, features)
            if atoms.shape != shape:
                raise OptionError(f"dict_init must be shaped {shape}, not {atoms.shape}")
            check_whole("the number of atoms", len(atoms), 1, MOST_ATOMS)
            return unit_rows(atoms)[0]
        count = features if self.n_components is None else self.n_components
        check_whole("n_components", count, 1, MOST_ATOMS)
        check_choice("dict_init", self.dict_init or "data", ("online", "data", "dct"))
        if self.dict_init != "dct":
            return sample_dictionary(signals, count, np.random.default_rng(seed))
        side = math.isqrt(features)
        if side > 1 and side**2 == features:
            return dct_dictionary(side, count)
        return cosine_dictionary(features, count)


def _in_safe_range(signals: np.ndarray) -> tuple[np.ndarray, float]:
    """The signals over a power of two, and that power. Ordinary ones are not copied."""
    peak = float(np.maximum(signals.max(), -signals.min()))
    if not math.isfinite(peak):
        raise InputError("X must not hold NaN or infinity")
    if peak == 0 or _SAFE_PEAKS[0] < peak < _SAFE_PEAKS[1]:
        return signals, 1.0
    exponent = math.frexp(peak)[1] - 1
    return np.ldexp(signals, -exponent), 2.0**exponent
