"""Redraw the three figures of Smith and Elad (2013): `make figures-smith_elad`."""

from itertools import product

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchmarks.common import add_noise, data_path, load_image, load_images, print_table, psnr
from benchmarks.figures import run_parts, save_figure
from benchmarks.patch_sets import make_problem
from dldenoise import DictionaryLearner, sparse_encode
from dldenoise.denoising.ksvd import KsvdSettings, denoise_patches, learn_dictionary
from dldenoise.kernels.threads import use_threads
from dldenoise.sparse.starts import dct_dictionary

NAMES = {"omp": "OMP", "coefromp": "CoefROMP", "ksvd": "K-SVD", "mod": "MOD"}
SIGMA, THREADS = 25, 2
TRAINING, TEST, TEST_BY_OMP = "Training RMSE", "Test RMSE", "Test RMSE, coded by OMP"

#: For each panel and each of its curves, the seconds so far and the value after each iteration.
Panels = dict[str, dict[str, dict[str, list[float]]]]


def label(method, duc):
    return f"{NAMES[method]}, {duc} DUC" + "s" * (duc > 1)


def curve(seconds, values):
    return {"seconds": np.cumsum(seconds).round(4).tolist(), "values": np.round(values, 3).tolist()}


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


def by_panel(runs, *panels) -> Panels:
    return {panel: {name: run[panel] for name, run in runs.items()} for panel in panels}


def figure_1(quick: bool) -> None:
    problem = make_problem(8, 2000, 500) if quick else make_problem(8)
    runs = {
        label(update, duc): learning_curves(problem, 3 if quick else 30, "omp", update, duc)
        for update, duc in product(("ksvd", "mod"), (1, 2, 4))
    }
    report(1, by_panel(runs, TRAINING, TEST), quick)


def figure_2(quick: bool) -> None:
    problem = make_problem(15, 1500, 300) if quick else make_problem(15)
    runs = {
        label(pursuit, duc): learning_curves(problem, 3 if quick else 30, pursuit, "ksvd", duc)
        for pursuit, duc in [("omp", 1), ("coefromp", 1), ("coefromp", 2)]
    }
    report(2, by_panel(runs, TRAINING, TEST, TEST_BY_OMP), quick)


def denoising_curve(clean, size, iterations, pursuit, duc, update="ksvd"):
    """The time is the learning's alone, without the pass that makes each picture."""
    noisy = add_noise(clean, SIGMA)[None] / SIGMA
    settings = KsvdSettings(
        patch_size=size,
        atoms=4 * size**2,
        gain=1.1,
        pursuit=pursuit,
        update=update,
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

    learn_dictionary([noisy[:, :32, :32]], settings)  # loads the kernels
    learn_dictionary([noisy], settings, on_iteration=score)
    return curve(seconds, scores)


def figure_3(quick: bool) -> None:
    clean = load_image()[200:264, 200:264] if quick else load_image()
    panels = {
        f"PSNR, {size}×{size} (dB)": {
            label(pursuit, duc): denoising_curve(clean, size, 2 if quick else 10, pursuit, duc)
            for pursuit, duc in product(("omp", "coefromp"), (1, 2))
        }
        for size in (8, 16)
    }
    report(3, panels, quick)


def remarks(quick: bool) -> None:
    """What the paper says without a figure. A quick run leaves it out."""
    if quick:
        return
    problem, larger = make_problem(8), make_problem(12)
    cases = [
        ("Figure 1's problem", problem, 4),
        ("From the DCT", problem._replace(start=dct_dictionary(8, 192)), 4),
        ("10,000 training patches", problem._replace(train=problem.train[:10_000]), 4),
        ("12×12 patches, 432 atoms, k = 14", larger, 4),
        ("Figure 1's problem", problem, 200),
    ]
    rows = []
    for name, case, iterations in cases:
        one, four = (final_test_error(case, iterations, duc) for duc in (1, 4))
        rows.append([name, iterations, one, four, f"{1 - four / one:.1%}"])
    print_table("Test RMSE of K-SVD", ["Case", "Iterations", "1 DUC", "4 DUCs", "Gain"], rows)
    rows = []
    for pursuit, duc, update in ("omp", 1, "ksvd"), ("coefromp", 2, "ksvd"), ("coefromp", 2, "mod"):
        curves = [
            denoising_curve(clean, 8, 10, pursuit, duc, update)["values"]
            for clean in load_images("set12").values()
        ]
        means = np.mean(curves, axis=0)
        rows.append([f"{label(pursuit, duc)}, {NAMES[update]}", *means[[0, 1, 3, 9]]])
    header = ["Method", *(f"After {count}" for count in (1, 2, 4, 10))]
    print_table("Figure 3 at 8×8 over all of Set12: mean PSNR", header, rows)


def final_test_error(problem, iterations, duc):
    options = {"n_nonzero_coefs": problem.sparsity, "dict_init": problem.start, "pursuit": "omp"}
    learner = DictionaryLearner(max_iter=iterations, duc=duc, **options)
    return problem.test_error(learner.fit(problem.train).components_)


def draw(panels: Panels) -> Figure:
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
        column[0].xaxis.set_major_locator(MaxNLocator(6, integer=True))
        column[1].set(xlabel=f"Seconds of learning, {THREADS} threads")
    figure.axes[0].legend(fontsize="small")
    return figure


def report(number: int, panels: Panels, quick: bool) -> None:
    """Save the figure and print its table. Each panel's first curve is what the others race."""
    for_manual = not quick and bool(data_path("set12") and data_path("barbara.png"))
    save_figure(f"smith-elad-{number}", draw(panels), panels, for_manual=for_manual)
    rows = []
    for panel, curves in panels.items():
        first, sign = next(iter(curves.values())), -1 if "PSNR" in panel else 1
        shown = [count for count in (1, 2, 4, 10, 30) if count <= len(first["values"])]
        for name, points in curves.items():
            values, seconds = points["values"], points["seconds"]
            ahead = np.flatnonzero(sign * np.subtract(values, first["values"][-1]) <= 0)
            race = (
                [ahead[0] + 1, seconds[ahead[0]] / first["seconds"][-1]]
                if len(ahead)
                else ["–"] * 2
            )
            cost = seconds[-1] / first["seconds"][-1]
            rows.append([panel, name, *(values[count - 1] for count in shown), cost, *race])
    header = ["Measure", "Method", *(f"After {count}" for count in shown), "Relative time"]
    header += ["Iterations to match the first row", "Relative time to match"]
    print_table(f"Smith and Elad's figure {number}, by iteration", header, rows)


if __name__ == "__main__":
    with use_threads(THREADS):
        run_parts(__doc__, figure_1, figure_2, figure_3, remarks)
