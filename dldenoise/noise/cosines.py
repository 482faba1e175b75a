"""The orthonormal cosine transform of a whole plane, by a real Fourier transform (Makhoul, 1980).

SciPy has one, but importing it takes as long as denoising a small photo.
"""

import numpy as np


def to_cosines(plane: np.ndarray) -> np.ndarray:
    return _forward(_forward(plane).T).T


def from_cosines(cosines: np.ndarray) -> np.ndarray:
    return _backward(_backward(cosines.T).T)


def _forward(rows: np.ndarray) -> np.ndarray:
    length = rows.shape[1]
    turned = np.fft.rfft(np.hstack([rows[:, ::2], rows[:, 1::2][:, ::-1]]))
    turned *= _turns(length)
    return np.hstack([turned.real, -turned.imag[:, (length - 1) // 2 : 0 : -1]])


def _backward(rows: np.ndarray) -> np.ndarray:
    length = rows.shape[1]
    turned = rows[:, : length // 2 + 1].astype(complex)
    turned.imag[:, 1:] = -rows[:, : (length - 1) // 2 : -1]
    turned *= 1 / _turns(length)
    folded, evens = np.fft.irfft(turned, length), (length + 1) // 2
    values = np.empty_like(folded)
    values[:, ::2], values[:, 1::2] = folded[:, :evens], folded[:, : evens - 1 : -1]
    return values


def _turns(length: int) -> np.ndarray:
    orders = np.arange(length // 2 + 1)
    return np.exp(-0.5j * np.pi * orders / length) * np.sqrt((1 + (orders > 0)) / length)
