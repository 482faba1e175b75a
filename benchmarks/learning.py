"""`DictionaryLearner` against its peers, and against itself: `make bench-learning`.

scikit-learn's ten passes would take ten minutes. Unless `--full` is given it gets a tenth of one,
which is enough to show that SPAMS is the faster peer.
"""

import math
import tracemalloc
import warnings
from functools import partial

import numpy as np
from sklearn.decomposition import MiniBatchDictionaryLearning

from benchmarks.common import (
    at_least,
    at_most,
    parser_of_parts,
    print_table,
    run_isolated,
    time_warm,
)
from benchmarks.ksvd import side_blas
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
        len(problem.start), alpha=PENALTY, max_iter=math.ceil(passes), **options
    )
    with warnings.catch_warnings(action="ignore"):
        return learner.fit(signals[: round(passes * len(signals))]).components_


def time_learner(learn, problem, repeats):
    learn(problem, problem.train[:500])
    return time_warm(lambda: learn(problem, problem.train), repeats, warm_up=False)


def peers(arguments):
    problem, passes = make_problem(8), PASSES if arguments.full else 0.1

    def run(learn, repeats):
        blas = side_blas(learn not in (spams_l0, spams_l1))
        timing = run_isolated(time_learner, learn, problem, repeats, environment=blas).result
        return problem.test_error(timing.result), timing.seconds

    def row(name, result, rival=None, target=None):
        return [
            name,
            result[0],
            f"{result[1]:.3f}",
            *(lead(rival, result, target) if rival else ["", ""]),
        ]

    batch, online = run(ours_batch, 7), run(ours_online, 7)
    by_scikit_learn = run(partial(scikit_learn, passes), 1)
    rows = [
        row("Ours: OMP, 2 DUCs, 10 iterations from the same atoms", batch),
        row("dictlearn: approximate K-SVD, 10 iterations", run(dictlearn, 1), batch, 25),
        row("Ours: the default online start alone", online),
        row("Ours: the defaults, with 10 iterations", run(ours_default, 2)),
        row("spams.trainDL: 6 atoms, 10 passes", run(spams_l0, 3), online, 5),
        row("spams.trainDL: L1, 10 passes", run(spams_l1, 1), online),
        row(f"MiniBatchDictionaryLearning: {passes} of 10 passes", by_scikit_learn, online),
    ]
    header = ["Learner", "Test RMSE", "Seconds", "Ours is faster by", "Target"]
    print_table(f"Figure 1's problem, {THREADS} threads", header, rows)


def lead(own, other, target):
    """Two cells on an (error, seconds) against another. A higher error is no lead at all."""
    ratio = other[1] / own[1] if own[0] <= other[0] else 0
    return f"{ratio:.1f}×" if ratio else "higher RMSE", at_least(ratio, target) if target else ""


def race_pursuits(busiest):
    problem = make_problem(15, busiest=busiest)
    learner = ours(problem, dict_init=problem.start, max_iter=30)
    learner.fit(problem.train[:100]).set_params(pursuit="omp", duc=1).fit(problem.train)
    goal, seconds = learner.errors_[-1], learner.seconds_.sum()
    learner.set_params(pursuit="coefromp", duc=2)
    learner.fit(problem.train, callback=lambda so_far: so_far.errors_[-1] <= goal)
    quick = learner.seconds_.sum()
    verdict = lead((learner.errors_[-1], quick), (goal, seconds), 3 if busiest else None)
    patches = "Highest variance (figure 2)" if busiest else "Random"
    return [patches, goal, seconds, learner.n_iter_, quick, *verdict]


def pursuits(_):
    print_table(
        "Figure 2's problem: CoefROMP with 2 DUCs reaches the training RMSE of 30 OMP iterations",
        ["Patches", "RMSE", "OMP, s", "Iterations", "CoefROMP, s", "Faster by", "Target"],
        [race_pursuits(busiest) for busiest in (True, False)],
    )


def cost(count):
    problem = make_problem(8, count, busiest=False)
    seconds = time_warm(lambda: ours_default(problem, problem.train), 2).seconds
    tracemalloc.start()
    ours_default(problem, problem.train)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, problem.train.nbytes / 1e6, peak / 1e6, peak / count / 6])


def scaling(_):
    small, large = cost(50_000), cost(500_000)
    ratios = large / small
    print_table(
        "Ten times the samples, with the defaults",
        [
            "Samples",
            "Seconds",
            "Data, MB",
            "Peak beyond the data, MB",
            "Bytes a coefficient",
            "Target",
        ],
        [
            ["50,000", *small, ""],
            ["500,000", *large, ""],
            ["Ratio", *ratios, f"time {at_most(ratios[0], 11)}"],
        ],
    )


if __name__ == "__main__":
    parser = parser_of_parts(__doc__, peers, pursuits, scaling)
    parser.add_argument("--full", action="store_true", help="give scikit-learn its ten passes")
    arguments = parser.parse_args()
    for part in arguments.parts:
        part(arguments)
