import numpy as np
import pytest
from sklearn.datasets import load_digits


@pytest.fixture(scope="session")
def digits():
    """Training images and labels, then test ones: 8×8 handwritten digits."""
    data = load_digits()
    order = np.random.default_rng(0).permutation(len(data.target))
    images, labels = data.images[order], data.target[order]
    return images[:200], labels[:200], images[200:600], labels[200:600]
