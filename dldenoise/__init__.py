"""Denoise an image with a dictionary learned from that image."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dldenoise.errors import DldenoiseError, InputError, OptionError

if TYPE_CHECKING:
    from dldenoise.denoising.api import denoise, estimate_noise
    from dldenoise.estimators.classifier import DictionaryClassifier
    from dldenoise.estimators.learner import DictionaryLearner
    from dldenoise.sparse.encode import sparse_encode

__version__ = "0.1.0"
__all__ = [
    "DictionaryClassifier",
    "DictionaryLearner",
    "DldenoiseError",
    "InputError",
    "OptionError",
    "denoise",
    "estimate_noise",
    "sparse_encode",
]

# Imported on first use, because Numba and scikit-learn take a second to load.
_HOMES = {
    "denoise": "denoising.api",
    "estimate_noise": "denoising.api",
    "sparse_encode": "sparse.encode",
    "DictionaryLearner": "estimators.learner",
    "DictionaryClassifier": "estimators.classifier",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
