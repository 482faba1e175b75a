import numpy as np
import pytest


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture
def tolerance(dtype):
    """What rounding may do to a number of about 1."""
    return 2e-4 if dtype == np.float32 else 1e-10


@pytest.fixture
def planted(rng):
    """Makes signals that are sums of `sparsity` random unit atoms plus noise, and those atoms."""

    def make(count, features, n_atoms, sparsity, noise=0.05, dtype=np.float64):
        atoms = rng.standard_normal((n_atoms, features))
        atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
        supports = rng.random((count, n_atoms)).argsort(axis=1)[:, :sparsity]
        weights = rng.uniform(0.5, 2, supports.shape) * rng.choice([-1, 1], supports.shape)
        signals = np.einsum("ij,ijk->ik", weights, atoms[supports])
        signals += noise * rng.standard_normal(signals.shape)
        return signals.astype(dtype), atoms.astype(dtype)

    return make
