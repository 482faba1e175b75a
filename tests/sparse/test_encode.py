"""`sparse_encode` on the arrays and options that users really pass."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from dldenoise import sparse_encode
from dldenoise.errors import InputError, OptionError
from dldenoise.sparse.starts import dct_dictionary

pursuits = pytest.mark.parametrize("pursuit", ["omp", "coefromp"])


def residuals(signals, atoms, codes):
    return np.linalg.norm(signals - codes.astype(float) @ atoms.astype(float), axis=1)


def encode(signals, atoms, pursuit, **goal):
    """With CoefROMP, from a warm start, since that is a path of its own."""
    start = sparse_encode(signals, atoms, **goal) if pursuit == "coefromp" else None
    return sparse_encode(signals, atoms, pursuit=pursuit, warm_start=start, **goal)


def test_the_result_is_a_csr_array_with_a_tenth_of_the_features(planted, dtype):
    signals, atoms = planted(10, 40, 60, 8, dtype=dtype)
    codes = sparse_encode(signals, atoms)
    assert isinstance(codes, sparse.csr_array)
    assert (codes.shape, codes.dtype, codes.nnz) == ((10, 60), dtype, 40)
    assert sparse_encode(signals[:0], atoms).shape == (0, 60)


@pursuits
def test_atoms_of_any_length_only_rescale_the_code(planted, rng, dtype, tolerance, pursuit):
    signals, atoms = planted(50, 20, 40, 3, dtype=dtype)
    lengths = 10 ** rng.uniform(-6, 6, 40)
    codes = encode(signals, (atoms * lengths[:, None]).astype(dtype), pursuit, n_nonzero_coefs=3)
    expected = encode(signals, atoms, pursuit, n_nonzero_coefs=3)
    assert_allclose(codes.toarray() * lengths, expected.toarray(), atol=tolerance)


@pursuits
@pytest.mark.parametrize("goal", [{"n_nonzero_coefs": 12}, {"max_error": 0.01}, {"max_error": 0}])
def test_repeated_and_zero_atoms_give_the_projection(planted, dtype, tolerance, pursuit, goal):
    signals, few = planted(200, 16, 5, 2, noise=0.3, dtype=dtype)
    atoms = np.concatenate([0 * few, few, -3 * few, few[:2] + few[2:4]])
    codes = encode(signals, atoms, pursuit, **goal)
    projection = np.linalg.lstsq(few.T, signals.T)[0].T @ few
    assert_allclose(codes @ atoms, projection, atol=tolerance)
    assert codes.indices.min() >= 5
    assert np.diff(codes.indptr).max() <= 5


@pursuits
def test_zero_signals_and_zero_dictionaries_give_empty_codes(pursuit):
    assert encode(np.zeros((3, 4)), np.eye(4), pursuit, n_nonzero_coefs=2).nnz == 0
    assert encode(np.ones((3, 4)), np.zeros((6, 4)), pursuit, max_error=0.1).nnz == 0


def test_a_coherent_dictionary_can_code_to_full_rank(rng, dtype):
    signals, atoms = rng.standard_normal((100, 64)).astype(dtype), dct_dictionary(8, 256)
    codes = sparse_encode(signals, atoms, n_nonzero_coefs=64)
    assert residuals(signals, atoms, codes).max() < (0.01 if dtype == np.float32 else 1e-7)


@pursuits
def test_the_bound_holds_where_the_peak_is_100000_times_the_noise(planted, rng, dtype, pursuit):
    clean, atoms = planted(100, 64, 128, 3, noise=0)
    signals = (1e5 / np.abs(clean).max() * clean + rng.standard_normal(clean.shape)).astype(dtype)
    codes = encode(signals, atoms, pursuit, max_error=8.8)
    assert np.median(residuals(signals, atoms, codes)) > 6
    assert residuals(signals, atoms, codes).max() < 8.81
    assert codes.nnz < 4 * len(signals)


@pursuits
@pytest.mark.parametrize("scale", [1e-30, 1e-6, 1e6, 1e30])
def test_scaling_the_signals_scales_the_code(planted, dtype, tolerance, pursuit, scale):
    signals, atoms = planted(30, 20, 40, 3, dtype=dtype)
    codes = encode(signals * dtype(scale), atoms, pursuit, max_error=0.3 * scale)
    expected = encode(signals, atoms, pursuit, max_error=0.3)
    assert_allclose(codes.toarray() / scale, expected.toarray(), atol=tolerance)


@pursuits
def test_each_signal_is_coded_whatever_its_neighbours_scale(planted, dtype, tolerance, pursuit):
    signals, atoms = planted(30, 20, 40, 3, dtype=dtype)
    scales = np.logspace(-30, 3, 30)[:, None]
    codes = encode((signals * scales).astype(dtype), atoms, pursuit, n_nonzero_coefs=3)
    expected = encode(signals, atoms, pursuit, n_nonzero_coefs=3)
    assert_allclose(codes.toarray() / scales, expected.toarray(), atol=tolerance)


@pytest.mark.parametrize(
    "change",
    [
        lambda array: np.broadcast_to(array, array.shape),
        np.asfortranarray,
        lambda array: array.astype(array.dtype.newbyteorder()),
        lambda array: np.repeat(array, 2, axis=1)[:, ::2],
        lambda array: np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(-1, 20),
        np.ma.array,
    ],
    ids=["read-only", "Fortran", "byte-swapped", "strided", "unaligned", "masked"],
)
def test_odd_arrays_work_and_are_not_modified(planted, dtype, change):
    signals, atoms = planted(30, 20, 40, 3, dtype=dtype)
    odd = change(signals.copy()), change(atoms.copy())
    assert_array_equal(sparse_encode(*odd).toarray(), sparse_encode(signals, atoms).toarray())
    assert_array_equal(odd[0], signals)
    assert_array_equal(odd[1], atoms)


@pytest.mark.parametrize(
    "form", [np.asarray, sparse.coo_array, sparse.csc_matrix, sparse.csr_array]
)
def test_a_warm_start_may_have_any_form(planted, form):
    signals, atoms = planted(30, 20, 40, 6)
    start = sparse_encode(signals, atoms, n_nonzero_coefs=15)
    given, options = form(start.toarray()), {"n_nonzero_coefs": 6, "pursuit": "coefromp"}
    codes = sparse_encode(signals, atoms, warm_start=given, **options)
    expected = sparse_encode(signals, atoms, warm_start=start, **options)
    assert_array_equal(codes.toarray(), expected.toarray())
    assert_array_equal(sparse.csr_array(given).toarray(), start.toarray())


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"X": np.ones(4)}, InputError, "shaped"),
        ({"X": np.ones((2, 5))}, InputError, "5 features"),
        ({"X": [[1, 2], [3]]}, InputError, "one length"),
        ({"X": np.ones((2, 4), complex)}, InputError, "real"),
        ({"X": [[np.nan, 1, 1, 1], [1, 1, 1, 1]]}, InputError, "finite"),
        ({"X": np.full((2, 4), np.inf, np.float32), "max_error": 1}, InputError, "finite"),
        ({"X": np.ma.masked_equal(np.eye(4), 1)}, InputError, "masked"),
        ({"dictionary": np.full((3, 4), np.nan)}, InputError, "finite"),
        ({"dictionary": np.ones((0, 4))}, InputError, "atoms"),
        ({"dictionary": np.ones((20_000, 4))}, InputError, "16384"),
        ({"n_nonzero_coefs": 4}, OptionError, "3 atoms"),
        ({"n_nonzero_coefs": 0}, OptionError, "from 1"),
        ({"n_nonzero_coefs": 1.5}, OptionError, "whole"),
        ({"max_error": -1}, OptionError, "0 or more"),
        ({"max_error": np.nan}, OptionError, "finite"),
        ({"pursuit": "lars"}, OptionError, "omp or coefromp"),
        ({"threads": 0}, OptionError, "threads"),
        ({"warm_start": np.ones((2, 3))}, OptionError, "coefromp"),
        ({"warm_start": np.ones((2, 4)), "pursuit": "coefromp"}, InputError, "shaped"),
        ({"warm_start": np.full((2, 3), np.nan), "pursuit": "coefromp"}, InputError, "finite"),
    ],
)
def test_bad_input_gets_one_clear_line(changes, error, words):
    with pytest.raises(error, match=words) as caught:
        sparse_encode(**{"X": np.ones((2, 4)), "dictionary": np.eye(3, 4), **changes})
    assert "\n" not in str(caught.value)
