"""The time to fit the paper's classifier, beside dictlearn's, on the same features."""

from functools import partial

import numpy as np
from sklearn.base import clone

from benchmarks.common import (
    at_least,
    blas_kernels,
    parser_of_parts,
    print_table,
    run_isolated,
    time_warm,
)
from benchmarks.ksvd import side_blas
from benchmarks.lin_liu_zha import digits, faces
from dldenoise import DictionaryClassifier
from dldenoise.estimators.embedding import Describer, principal_components

ITERATIONS = {"init_iter": 10, "max_iter": 10}


def features(options, splits):
    """The first split, after the paper's preprocessing."""
    (training, training_labels), (test, test_labels) = next(iter(splits))
    describe = Describer.fit("plain", training)
    rows = describe(training)
    project = principal_components(rows, options.pca or rows.shape[1], centre=True).projection(None)
    return project(rows), training_labels, project(describe(test)), test_labels


def measure(estimator, data, dtype, repeats):
    training, training_labels, test, test_labels = data
    fit = partial(estimator.fit, training.astype(dtype), training_labels)
    brief = clone(estimator).set_params(init_iter=1, max_iter=1)
    brief.fit(training.astype(dtype), training_labels)  # compiles or loads the kernels
    seconds = time_warm(fit, repeats, warm_up=False).seconds
    return (
        seconds,
        100 * np.mean(estimator.predict(test.astype(dtype)) == test_labels),
        blas_kernels(),
    )


def ours(options, data, method):
    estimator = DictionaryClassifier(
        options.atoms,
        method=method,
        n_nonzero_coefs=options.sparsity,
        paper=True,
        tol=0,
        random_state=0,
        **ITERATIONS,
    )
    return measure(estimator, data, np.float32, 5)


def peer(options, data, dtype):
    from dictlearn.classification import DDLClassifier

    estimator = DDLClassifier(
        options.atoms,
        alpha=0.01,
        n_nonzero_coefs=options.sparsity,
        init_method="trained",
        random_state=0,
        **ITERATIONS,
    )
    return measure(estimator, data, dtype, 1)


def compare(name, options, splits):
    run, data = partial(run_isolated, environment=side_blas(True)), features(options, splits)
    theirs, their_accuracy, kernels = min(
        run(peer, options, data, dtype).result for dtype in (np.float32, np.float64)
    )
    rows = [["dictlearn `DDLClassifier`", theirs, "", "", their_accuracy]]
    for method in ("idl", "dksvd"):
        seconds, accuracy, _ = run(ours, options, data, method).result
        lead = f"{theirs / seconds:.1f}×", at_least(theirs / seconds, 5)
        rows.append([f"dldenoise `{method}`", seconds, *lead, accuracy])
    title = f"Fitting {name}: 10 iterations of K-SVD, then 10 of the method"
    print_table(title, ["Classifier", "Seconds", "Faster by", "Target", "Test accuracy, %"], rows)
    print(f"dictlearn's time is the better of float32 and float64. BLAS: {kernels}.\n")


def yaleb():
    compare(*faces(1))


def usps():
    compare(*digits())


if __name__ == "__main__":
    for part in parser_of_parts(__doc__, yaleb, usps).parse_args().parts:
        part()
