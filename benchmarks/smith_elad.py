"""Redraw the three figures of Smith and Elad (2013): `make figures-smith_elad`."""

import argparse
import json
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import add_noise, load_image, print_table, psnr, results_path
from benchmarks.patch_sets import make_problem
from dldenoise import DictionaryLearner, sparse_encode
from dldenoise.denoising.ksvd import KsvdSettings, denoise_patches, learn_dictionary
from dldenoise.kernels.threads import use_threads

NAMES = {"omp": "OMP", "coefromp": "CoefROMP", "ksvd": "K-SVD", "mod": "MOD"}
SIGMA, THREADS = 25, 2
TRAINING, TEST, TEST_BY_OMP = "Training RMSE", "Test RMSE", "Test RMSE, coded by OMP"

#: For each panel and each of its curves, the seconds so far and the value after each iteration.
Panels = dict[str, dict[str, dict[str, list[float]]]]


def label(method, duc):
    return f"{NAMES[method]}, {duc} DUC" + "s" * (duc > 1)


def curve(seconds, values):
    return {"seconds": np.cumsum(seconds).round(3).tolist(), "values": np.round(values, 3).tolist()}


def learning_curves(problem, iterations, pursuit, update, duc):
    """Test patches are coded as the training ones are, from their own last codes, and by OMP."""
    options = {"n_nonzero_coefs": problem.sparsity, "pursuit": pursuit}
    own_errors, omp_errors, codes = [], [], None

    def test(learner):
        nonlocal codes
        atoms, warm = learner.components_, codes if pursuit == "coefromp" else None
        codes = sparse_encode(problem.test, atoms, warm_start=warm, **options)
        own_errors.append(problem.test_error(atoms, codes))
        omp_errors.append(problem.test_error(atoms) if warm is not None else own_errors[-1])

    learner = DictionaryLearner(update=update, duc=duc, dict_init=problem.start, **options)
    learner.set_params(max_iter=1).fit(problem.train[:100])  # loads the kernels
    learner.set_params(max_iter=iterations).fit(problem.train, callback=test)
    measures = {TRAINING: learner.errors_, TEST: own_errors, TEST_BY_OMP: omp_errors}
    return {name: curve(learner.seconds_, values) for name, values in measures.items()}


def figure_1(quick: bool) -> Panels:
    problem = make_problem(8, 2000, 500) if quick else make_problem(8)
    runs = {
        label(update, duc): learning_curves(problem, 3 if quick else 30, "omp", update, duc)
        for update, duc in product(("ksvd", "mod"), (1, 2, 4))
    }
    return {panel: {name: run[panel] for name, run in runs.items()} for panel in (TRAINING, TEST)}


def figure_2(quick: bool) -> Panels:
    problem = make_problem(15, 1500, 300) if quick else make_problem(15)
    runs = {
        label(pursuit, duc): learning_curves(problem, 3 if quick else 30, pursuit, "ksvd", duc)
        for pursuit, duc in [("omp", 1), ("coefromp", 1), ("coefromp", 2)]
    }
    panels = TRAINING, TEST, TEST_BY_OMP
    return {panel: {name: run[panel] for name, run in runs.items()} for panel in panels}


def denoising_curve(clean, size, iterations, pursuit, duc):
    """The time is the learning's alone, without the pass that makes each picture."""
    noisy = add_noise(clean, SIGMA)[None] / SIGMA
    settings = KsvdSettings(
        patch_size=size,
        atoms=4 * size**2,
        gain=1.1,
        pursuit=pursuit,
        update="ksvd",
        duc=duc,
        iterations=iterations,
        train_patches="all",
        incoherence=0.0,
        seed=0,
        noisy_weight=30 / SIGMA,
    )
    seconds, scores = [], []

    def score(learned):
        result = denoise_patches(noisy, learned.dictionary.reshape(-1, 1, size, size), settings)
        seconds.append(learned.seconds[-1])
        scores.append(psnr(clean, SIGMA * result[0]))

    learn_dictionary([noisy], settings, on_iteration=score)
    return curve(seconds, scores)


def figure_3(quick: bool) -> Panels:
    clean = load_image()[200:264, 200:264] if quick else load_image()
    return {
        f"PSNR, {size}×{size} (dB)": {
            label(pursuit, duc): denoising_curve(clean, size, 2 if quick else 10, pursuit, duc)
            for pursuit, duc in product(("omp", "coefromp"), (1, 2))
        }
        for size in (8, 16)
    }


def draw(panels: Panels, path: Path) -> None:
    """A column for each panel: against iterations above, and against time below."""
    figure = Figure(figsize=(3.8 * len(panels), 5.6), layout="constrained")
    for column, (panel, curves) in zip(
        figure.subplots(2, len(panels)).T, panels.items(), strict=True
    ):
        methods = list(dict.fromkeys(name.split(",")[0] for name in curves))
        for name, points in curves.items():
            method, duc, _ = name.split()
            style = {"1": "-", "2": "--", "4": ":"}[duc]
            look = {"color": f"C{methods.index(method[:-1])}", "linestyle": style, "label": name}
            column[0].plot(np.arange(len(points["values"])) + 1, points["values"], **look)
            column[1].plot(points["seconds"], points["values"], **look)
        column[0].set(title=panel, xlabel="Iterations")
        column[1].set(xlabel=f"Seconds of learning, {THREADS} threads")
    figure.axes[0].legend(fontsize="small")
    figure.savefig(path, dpi=80)


def report(number: int, panels: Panels) -> None:
    rows, shown = [], (1, 2, 4, 10, 30)
    for panel, curves in panels.items():
        for name, points in curves.items():
            values = points["values"]
            reached = [count for count in shown if count <= len(values)]
            pace = f"{points['seconds'][-1] / len(values):.3f}"
            rows.append([panel, name, *(values[count - 1] for count in reached), pace])
    header = ["Measure", "Method", *(f"After {count}" for count in reached), "Seconds each"]
    print_table(f"Smith and Elad's figure {number}, by iteration", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few seconds, on small problems")
    parser.add_argument("--out-dir", type=Path, help="by default, results")
    arguments = parser.parse_args()
    folder = arguments.out_dir or results_path("")
    folder.mkdir(parents=True, exist_ok=True)
    for number, experiment in enumerate((figure_1, figure_2, figure_3), 1):
        with use_threads(THREADS):
            panels = experiment(arguments.quick)
        stem = folder / f"smith-elad-{number}"
        stem.with_suffix(".json").write_text(json.dumps(panels) + "\n")
        draw(panels, stem.with_suffix(".png"))
        report(number, panels)
    print(f"The figures and their numbers are in {folder}.")


if __name__ == "__main__":
    main()
