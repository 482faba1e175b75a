"""The small matrix kernels, against NumPy."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

from dldenoise.kernels.products import A_B, AT_B, MINUS_AT_B, invert, multiply_block


@njit
def three_products(sinks, left, right, count):
    multiply_block((sinks[0], 0), (left, 0), (right, 0), count, A_B)
    multiply_block((sinks[1], 0), (left, 0), (right, 0), count, AT_B)
    multiply_block((sinks[2], 0), (left, 0), (right, 0), count, MINUS_AT_B)


@njit
def call_invert(pair, inverse):
    invert(pair, inverse)


@pytest.mark.parametrize("count", [0, 1, 13])
def test_a_block_holds_the_product_and_nothing_else_is_written(rng, count):
    left, right = rng.standard_normal((2, 32, 32), np.float32)
    sinks = np.ones((3, 32, 32), np.float32)
    expected = sinks.copy()
    expected[0, :8, :16] = left[:8, :count] @ right[:count, :16]
    expected[1, :8, :16] = left[:count, :8].T @ right[:count, :16]
    expected[2, :8, :16] -= expected[1, :8, :16]
    three_products(sinks, left, right, count)
    assert_allclose(sinks, expected, atol=1e-5)


@pytest.mark.parametrize("size", [16, 48, 96])
def test_the_inverse_needs_only_the_upper_half(rng, size):
    rows = rng.standard_normal((32, size))
    matrix = rows.T @ rows + 3 * np.eye(size)
    inverse = np.empty((size, size), np.float32)
    call_invert(np.hstack([np.triu(matrix), np.eye(size)]).astype(np.float32), inverse)
    assert_allclose(inverse, np.linalg.inv(matrix), atol=1e-5)
