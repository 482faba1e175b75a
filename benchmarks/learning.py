"""`DictionaryLearner` against its peers, and against itself: `make bench-learning`.

scikit-learn's ten passes would take minutes more, so it gets one unless `--full` is given.
"""

import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np
from sklearn.decomposition import MiniBatchDictionaryLearning

from benchmarks.common import fastest_blas, print_table, run_isolated, time_warm
from benchmarks.ksvd import probe_spams
from benchmarks.patch_sets import make_problem
from dldenoise import DictionaryLearner

THREADS, PASSES = 2, 10
#: The weight of the L1 penalty: of 15, 30 and 60, the one that gives SPAMS its lowest test error.
PENALTY = 30


def ours(problem, **options):
    learner = DictionaryLearner(
        len(problem.start), n_nonzero_coefs=problem.sparsity, random_state=0, threads=THREADS
    )
    return learner.set_params(**options)


def ours_batch(problem, signals):
    return ours(problem, dict_init=problem.start, pursuit="omp").fit(signals).components_


def ours_online(problem, signals):
    return ours(problem, max_iter=0).fit(signals).components_


def ours_default(problem, signals):
    return ours(problem).fit(signals).components_


def dictlearn(problem, signals):
    from dictlearn import DictionaryLearning

    options = {"n_nonzero_coefs": problem.sparsity, "dict_init": problem.start, "random_state": 0}
    return DictionaryLearning(len(problem.start), max_iter=10, **options).fit(signals).components_


def spams_l0(problem, signals, mode=3):
    import spams

    return spams.trainDL(
        signals.T,
        D=problem.start.T.copy("F"),
        mode=mode,
        lambda1=problem.sparsity if mode == 3 else PENALTY,
        batchsize=512,
        iter=PASSES * len(signals) // 512,
        numThreads=THREADS,
        verbose=False,
    ).T


def spams_l1(problem, signals):
    return spams_l0(problem, signals, mode=2)


def scikit_learn(passes, problem, signals):
    options = {"dict_init": problem.start, "tol": 0, "max_no_improvement": None, "random_state": 0}
    learner = MiniBatchDictionaryLearning(
        len(problem.start), alpha=PENALTY, max_iter=passes, **options
    )
    with warnings.catch_warnings(action="ignore"):
        return learner.fit(signals).components_


def time_learner(learn, problem, repeats):
    learn(problem, problem.train[:500])
    return time_warm(lambda: learn(problem, problem.train), repeats, warm_up=False)


def compare_peers(passes):
    problem = make_problem(8)
    numpy_blas, spams_blas = fastest_blas(), fastest_blas(probe_spams)

    def run(learn, repeats, blas=numpy_blas):
        atoms, seconds = run_isolated(
            time_learner, learn, problem, repeats, environment=blas
        ).result
        return problem.test_error(atoms), seconds

    batch, online = run(ours_batch, 5), run(ours_online, 5)
    rows = [
        ("Ours: OMP, 2 DUCs, 10 iterations from the same atoms", batch, None, ""),
        ("dictlearn: approximate K-SVD, 10 iterations", run(dictlearn, 1), batch, "≥ 25×"),
        ("Ours: the default online start alone", online, None, ""),
        ("Ours: the defaults, with 10 iterations", run(ours_default, 2), None, ""),
        ("spams.trainDL: 6 atoms, 10 passes", run(spams_l0, 3, spams_blas), online, "≥ 5×"),
        ("spams.trainDL: L1, 10 passes", run(spams_l1, 1, spams_blas), online, ""),
        (
            f"MiniBatchDictionaryLearning: {passes} of 10 passes",
            run(partial(scikit_learn, passes), 1),
            online,
            "",
        ),
    ]
    print_table(
        f"Figure 1's problem, {THREADS} threads",
        ["Learner", "Test RMSE", "Seconds", "Ours is faster by", "Target"],
        [
            [name, error, f"{seconds:.3f}", _lead(rival, error, seconds) if rival else "", target]
            for name, (error, seconds), rival, target in rows
        ],
    )


def _lead(rival, error, seconds):
    return f"{seconds / rival[1]:.1f}×" if rival[0] <= error else "never reaches that RMSE"


def race_pursuits(busiest):
    problem = make_problem(15, busiest=busiest)
    learner = ours(problem, dict_init=problem.start, max_iter=30)
    learner.fit(problem.train[:100]).set_params(pursuit="omp", duc=1).fit(problem.train)
    goal, seconds = learner.errors_[-1], learner.seconds_.sum()
    learner.set_params(pursuit="coefromp", duc=2)
    learner.fit(problem.train, callback=lambda so_far: so_far.errors_[-1] <= goal)
    quick = learner.seconds_.sum()
    lead = _lead((learner.errors_[-1], quick), goal, seconds)
    patches = "Highest variance (figure 2)" if busiest else "Random"
    return [patches, goal, seconds, learner.n_iter_, quick, lead, "≥ 3×" if busiest else ""]


def scale(count):
    problem = make_problem(8, count, busiest=False)
    seconds = time_warm(lambda: ours_default(problem, problem.train), 2).seconds
    tracemalloc.start()
    ours_default(problem, problem.train)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, problem.train.nbytes / 1e6, peak / 1e6, peak / count / 6])


if __name__ == "__main__":
    compare_peers(PASSES if "--full" in sys.argv else 1)
    print_table(
        "Figure 2's problem: CoefROMP with 2 DUCs reaches the training RMSE of 30 OMP iterations",
        ["Patches", "RMSE", "OMP, s", "Iterations", "CoefROMP, s", "Faster by", "Target"],
        [race_pursuits(busiest) for busiest in (True, False)],
    )
    small, large = scale(50_000), scale(500_000)
    print_table(
        "Ten times the samples, with the defaults (target: at most 11× the time)",
        ["Samples", "Seconds", "Data, MB", "Peak beyond the data, MB", "Bytes a coefficient"],
        [["50,000", *small], ["500,000", *large], ["Ratio", *(large / small)]],
    )
