"""What a user may choose about the classifier. Light to import, so that `--help` can show it."""

from dataclasses import dataclass

from dldenoise.errors import OptionError
from dldenoise.settings import MOST_ATOMS, check_amount, check_choice, check_whole

METHODS = ("idl", "dksvd", "ksvd")
RULES = ("linear", "residual")
FEATURES = ("fine-edges", "coarse-edges", "contrast", "roots", "plain", "standardised")

INCOHERENCE, PAPER_INCOHERENCE, LABEL_WEIGHT = 0.01, 0.1, 0.01
RIDGE_PER_LABEL_WEIGHT = 0.1  # the paper's γ
PAPER_SPARSITY, PCA = 16, 504
# The paper leaves the start's length open. Its method validates better after a short one.
START_ITERATIONS, PAPER_IDL_START_ITERATIONS = 10, 2
# Samples have unit length, so beyond these a weight silences the other terms in float32.
_LEAST_LABEL_WEIGHT, _MOST_WEIGHT = 1e-12, 1e6


@dataclass(frozen=True)
class Options:
    """The options of `DictionaryClassifier` and `dldenoise classify`. None leaves one open."""

    method: str = "idl"
    paper: bool = False
    atoms: int | None = None
    sparsity: int | None = None
    pca: int | None = None
    features: str | None = None
    rule: str | None = None
    incoherence: float | None = None
    label_weight: float | None = None
    ridge: float | None = None
    cross_validate: bool = False
    start_iterations: int | None = None
    iterations: int = 10
    tolerance: float = 1e-3
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        for name, choices, published in (
            ("features", FEATURES, "plain"),
            ("rule", RULES, "linear"),
        ):
            if (value := getattr(self, name)) is not None:
                check_choice(name, value, choices)
                if self.paper and value != published:
                    raise OptionError(f"the paper's pipeline has {name} {published}, not {value}")
        for name, most in ("atoms", MOST_ATOMS), ("sparsity", self.atoms), ("pca", None):
            if (value := getattr(self, name)) is not None:
                check_whole(name, value, 1, most or MOST_ATOMS)
        for name, least in ("incoherence", 0), ("label_weight", _LEAST_LABEL_WEIGHT), ("ridge", 0):
            if (value := getattr(self, name)) is not None:
                check_amount(name, value)
                if not least <= value <= _MOST_WEIGHT:
                    raise OptionError(
                        f"{name} must be from {least} to {_MOST_WEIGHT:g}, not {value}"
                    )
        if self.start_iterations is not None:
            check_whole("start_iterations", self.start_iterations, 1)
        check_whole("iterations", self.iterations, 1)
        check_whole("seed", self.seed, 0)
        check_amount("tolerance", self.tolerance)
