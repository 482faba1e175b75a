"""Lin, Liu and Zha's Tables 1 and 3 beside ours, their histogram, and the learned digit atoms."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from benchmarks.common import at_least, at_most, data_path, print_table
from benchmarks.figures import run_parts, save_figure
from dldenoise.estimators.evaluation import random_halves
from dldenoise.estimators.features import PAPER_PIXELS, unit_length
from dldenoise.estimators.fitting import fit_model
from dldenoise.estimators.options import Options
from dldenoise.jobs.examples import list_examples, read_examples
from dldenoise.plots.atoms import draw_atoms
from dldenoise.sparse.coherence import coherence
from dldenoise.sparse.correlation import unit_rows

FACES = Options(paper=True, pca=504, atoms=570, sparsity=16)
DIGITS = Options(paper=True, atoms=300, sparsity=15)
STAND_IN = Options(paper=True, atoms=100, sparsity=5)

METHODS = {"IDL": "idl", "D-KSVD": "dksvd", "K-SVD": "ksvd"}
DEFAULTS = "Our defaults"
COLOURS = {"IDL": "tab:green", "D-KSVD": "tab:red", "K-SVD": "tab:blue"}
# As published: test accuracy, training accuracy and mean correlation.
TABLE_1 = {
    "IDL": (95.86, None, 0.2860),
    "D-KSVD": (94.70, None, 0.3680),
    "K-SVD": (93.54, None, 0.3816),
}
TABLE_3 = {
    "IDL": (93.85, 97.49, 0.2746),
    "D-KSVD": (93.38, 98.51, 0.3748),
    "K-SVD": (92.6, 100, 0.3866),
}


def read(path):
    examples = read_examples(list_examples(path), PAPER_PIXELS, lambda _: None)
    return examples.samples, examples.labels


def stand_in(splits):
    digits = load_digits()
    return (
        "scikit-learn's digits",
        STAND_IN,
        random_halves(digits.images[:, None], digits.target, splits, 0),
    )


def faces(splits):
    """A name, the paper's options, and pairs of training and test parts."""
    if path := data_path("yaleb"):
        return "Extended Yale B", FACES, random_halves(*read(path), splits, 0)
    print("No yaleb in the data folder: using scikit-learn's digits in its place.\n")
    return stand_in(splits)


def digits():
    if path := data_path("usps"):
        return "USPS", DIGITS, [(read(path / "train.npz"), read(path / "test.npz"))]
    print("No usps in the data folder: using scikit-learn's digits in its place.\n")
    return stand_in(1)


def compare(title, published, name, options, splits):
    """Print one table. Returns its numbers, and each method's model from the last split."""
    trials = {label: replace(options, method=method) for label, method in METHODS.items()}
    trials[DEFAULTS] = Options()
    runs, models = {label: [] for label in trials}, {}
    for seed, (training, test) in enumerate(splits):
        for label, trial in trials.items():
            models[label] = model = fit_model(*training, replace(trial, seed=seed))
            scores = [
                100 * np.mean(model.predict(samples) == true) for samples, true in (test, training)
            ]
            runs[label].append([*scores, coherence(model.labelled.atoms).mean])
    rows = []
    for label, found in runs.items():
        test, training, correlation = np.mean(found, axis=0)
        theirs = ["" if each is None else f"{each:g}" for each in published.get(label, [None] * 3)]
        rows.append([label, test, theirs[0], training, theirs[1], f"{correlation:.3f}", theirs[2]])
    header = ["Method", "Test, %", "Paper", "Training, %", "Paper", "Correlation", "Paper"]
    print_table(f"{title}: {name}, {len(found)} split(s)", header, rows)
    columns = ["test", "training", "correlation"]
    return {"data": name, "columns": columns, "ours": runs, "published": published}, models


def draw_histogram(models, name):
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes, edges, counts = figure.add_subplot(), np.linspace(0, 1, 51), {}
    for label in METHODS:
        atoms = unit_rows(models[label].labelled.atoms)[0]
        cosines = np.abs(atoms @ atoms.T)[np.triu_indices(len(atoms), 1)]
        counts[label] = np.histogram(cosines, edges)[0].tolist()
        axes.stairs(counts[label], edges, label=label, color=COLOURS[label], linewidth=1.5)
    axes.set(xlabel="Absolute cosine", ylabel="Pairs of atoms", title=f"Atom correlations: {name}")
    axes.legend()
    return figure, {"edges": edges.tolist(), "counts": counts}


def draw_digit_atoms(models, name):
    figure = Figure(figsize=(8, 4.3), layout="constrained")
    for axes, label in zip(figure.subplots(1, 2), ("IDL", "K-SVD"), strict=True):
        model = models[label]
        pixels = model.labelled.atoms @ model.projection.axes.T
        draw_atoms(axes, pixels.reshape(-1, *model.shape), f"{label}: {name}")
    return figure


def mean_of(table, label, column="test"):
    return float(np.mean(table["ours"][label], axis=0)[table["columns"].index(column)])


def table_1(quick):
    table, models = compare("Table 1", TABLE_1, *(stand_in(1) if quick else faces(10)))
    figure, table["histogram"] = draw_histogram(models, table["data"])
    is_real = not quick and bool(data_path("yaleb"))
    save_figure("lin-liu-zha-faces", figure, table, for_manual=is_real)
    if is_real:
        idl, correlation = mean_of(table, "IDL"), mean_of(table, "IDL", "correlation")
        results = [
            ("IDL, %", idl, at_least, 96.3),
            ("IDL above K-SVD, points", idl - mean_of(table, "K-SVD"), at_least, 0.5),
            ("IDL's correlation", correlation, at_most, 0.1),
            ("Our defaults, %", mean_of(table, DEFAULTS), at_least, 99.5),
        ]
        rows = [[name, value, judge(value, target)] for name, value, judge, target in results]
        print_table("Targets on Extended Yale B", ["Measure", "Result", "Target"], rows)


def table_3(quick):
    name, options, splits = stand_in(1) if quick else digits()
    table, models = compare("Table 3", TABLE_3, name, options, splits)
    is_real = not quick and bool(data_path("usps"))
    save_figure("lin-liu-zha-digits", draw_digit_atoms(models, name), table, for_manual=is_real)
    if is_real:
        training, test = ((unit_length(images), true) for images, true in splits[0])
        ours = mean_of(table, DEFAULTS)
        rows = [
            ["Our defaults", ours, at_least(ours, 95.8)],
            [
                "An RBF SVM on unit-length pixels, C = 10",
                100 * SVC(C=10).fit(*training).score(*test),
                "",
            ],
        ]
        print_table("Target on USPS", ["Classifier", "Test, %", "Target"], rows)


if __name__ == "__main__":
    run_parts(__doc__, table_1, table_3)
