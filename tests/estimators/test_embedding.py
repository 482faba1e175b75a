import numpy as np
import pytest
from PIL import Image
from sklearn.decomposition import PCA

from dldenoise.estimators import embedding
from dldenoise.estimators.embedding import Describer, conformed, principal_components
from dldenoise.estimators.options import FEATURES


@pytest.mark.parametrize("shape", [(40, 15), (15, 40)])
@pytest.mark.parametrize("largest_exact", [3000, 1])
def test_pca_agrees_with_scikit_learn(rng, monkeypatch, shape, largest_exact):
    monkeypatch.setattr(embedding, "_LARGEST_EXACT_PCA", largest_exact)
    rows = (rng.standard_normal(shape) * 0.8 ** np.arange(shape[1]) + 1).astype(np.float32)
    others = rng.standard_normal(shape).astype(np.float32)
    found = principal_components(rows, 5, centre=True).projection(None)(others)
    np.testing.assert_allclose(abs(found), abs(PCA(5).fit(rows).transform(others)), atol=1e-3)


def test_pca_stops_at_the_rank(rng):
    rows = (rng.standard_normal((50, 3)) @ rng.standard_normal((3, 20))).astype(np.float32)
    assert principal_components(rows, 10, centre=False).axes.shape == (20, 3)
    assert principal_components(rows * 0, 10, centre=True).axes.shape == (20, 1)


@pytest.mark.parametrize("name", FEATURES)
@pytest.mark.parametrize("scale", [1e-200, 257, 1e200])
def test_features_do_not_depend_on_the_scale(rng, name, scale):
    images = rng.integers(0, 256, (5, 1, 9, 7)).astype(np.uint8)
    scaled = images * float(scale)
    expected = Describer.fit(name, images)(images)
    np.testing.assert_allclose(Describer.fit(name, scaled)(scaled), expected, atol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(expected, axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize(("name", "change"), [("contrast", "light"), ("coarse-edges", "shift")])
def test_features_withstand_what_they_are_for(camera, name, change):
    face = camera[120:184, 200:264].astype(float)
    changed = face * np.geomspace(0.02, 1, 64) if change == "light" else camera[123:187, 203:267]
    pair = np.stack([face, changed])[:, None]
    first, second = Describer.fit(name, pair)(pair)
    assert first @ second > 0.95 > np.corrcoef(pair.reshape(2, -1))[0, 1] + 0.1


@pytest.mark.parametrize("size", [(13, 20), (90, 75)])
def test_resizing_agrees_with_pillow(camera, size):
    image = camera[100:160, 200:250].astype(np.float32)
    expected = Image.fromarray(image).resize(size[::-1], Image.Resampling.BILINEAR)
    np.testing.assert_allclose(conformed(image[None, None], (3, *size))[0, 2], expected, atol=1e-3)
