"""The refinement and its kernels, against plain NumPy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from dldenoise.denoising import groups, refinement
from dldenoise.denoising.groups import GroupFilter, Shrinkage
from dldenoise.denoising.matching import ROWS_AT_ONCE, TRACKING_SIDE, match_patches
from dldenoise.denoising.refinement import refine
from dldenoise.denoising.schedules import build_schedule, choose_schedule, read_tables
from dldenoise.kernels.lanes import LANES
from dldenoise.kernels.threads import use_threads

SHRINKAGE = Shrinkage(-0.5, 0.1, 0.08, 0.2, 0.7, 0.3, 0.6, 1.2)


def with_spare_room(image):
    return np.pad(image, [(0, 0), (0, 0), (0, ROWS_AT_ONCE), (0, LANES)])


def offsets(image, components, patch):
    """Of a patch's pixels from its corner."""
    return np.ravel_multi_index(np.ix_(components, [0], *map(range, patch)), image.shape).ravel()


def match_twin(image, corners, taps, reference, side, reach):
    """Each candidate's squared distance, by its offset."""
    pixels, shape = image.ravel(), image.shape[1:]

    def window(frame, centre, span):
        starts = np.clip(
            np.subtract(centre, span // 2), 0, np.maximum(np.subtract(corners, span), 0)
        )
        sides = (range(at, min(at + span, most)) for at, most in zip(starts, corners, strict=True))
        places = np.ravel_multi_index(np.ix_([frame], *sides), shape).ravel()
        gaps = pixels[places[:, None] + taps] - pixels[reference + taps]
        return dict(zip(places, np.square(gaps).sum(axis=1), strict=True))

    frame, *own_place = np.unravel_index(reference, shape)
    distances = window(frame, own_place, side)
    for others in (range(frame + 1, shape[0]), range(frame - 1, -1, -1)):
        centre = own_place
        for other in others[:reach]:
            distances |= (found := window(other, centre, TRACKING_SIDE))
            centre = np.unravel_index(min(found, key=found.get), shape)[1:]
    return distances


@pytest.mark.parametrize(
    ("shape", "side", "reach"),
    [((1, 1, 60, 70), 32, 0), ((3, 1, 21, 27), 48, 0), ((1, 6, 40, 37), 16, 2)],
)
def test_a_group_is_the_reference_and_then_its_nearest_patches(rng, shape, side, reach):
    image = with_spare_room(rng.standard_normal(shape, np.float32))
    corners, taps = (
        (shape[2] - 4, shape[3] - 5),
        offsets(image, range(shape[0]), (5, 6))[::2].copy(),
    )
    rows, columns = (np.array([0, count // 2, count - 1]) for count in corners)
    found = match_patches(image, corners, taps, rows, columns, side, reach, 24)
    references = np.ravel_multi_index(np.ix_(range(shape[1]), rows, columns), image.shape[1:])
    assert_array_equal(found[:, 0], references.ravel())
    for group in found:
        distances = match_twin(image, corners, taps, group[0], side, reach)
        assert len(set(group)) == 24
        # The distances' last bits hold an index, so near ties may swap.
        assert_allclose([distances[at] for at in group], sorted(distances.values())[:24], rtol=1e-3)


def test_equal_patches_still_make_a_whole_group():
    image, place = with_spare_room(np.zeros((1, 1, 30, 30), np.float32)), np.array([20])
    taps = offsets(image, [0], (4, 4))
    (group,) = match_patches(image, (27, 27), taps, place, place, 32, 0, 32)
    assert group[0] == 20 * image.shape[-1] + 20
    assert len(set(group)) == 32
    assert np.max(np.divmod(group, image.shape[-1])) < 27


def filter_twin(estimate, noisy, members, components, patch, settings):
    sums, taps = np.zeros((2, estimate.size)), offsets(estimate, components, patch)
    count, pixels = members.shape[1], len(taps)
    window = np.tile(np.outer(*map(groups.taper, patch)).ravel(), len(components))
    ranks = np.exp(settings.weight - settings.rank_decay * np.arange(count) / count)
    for places in members[:, :, None] + taps:
        clean, rough = (image.ravel()[places].astype(float) for image in (estimate, noisy))
        guide = clean + settings.guide_mix * (rough - clean)
        mean = rough.mean(axis=0) + settings.mean_mix * (guide - rough).mean(axis=0)
        guide -= guide.mean(axis=0)
        variance = min(groups.LEAST_VARIANCE + np.mean(guide**2), groups.MOST_VARIANCE)
        ridge = np.exp(settings.ridge) * (count**0.5 + pixels**0.5) ** 2 / 4
        ridge *= variance**settings.ridge_power
        inverse = np.linalg.inv(guide.T @ guide + ridge * np.eye(pixels))
        theta = np.eye(pixels) - (1 - settings.leak) * ridge * inverse
        passed = np.square(theta).sum(axis=0) + groups.ERROR_FLOOR / count
        weights = np.outer(ranks, window / passed / passed.mean() ** settings.weight_power)
        np.add.at(sums[0], places, weights * ((rough - mean) @ theta + mean))
        np.add.at(sums[1], places, weights)
    return sums.reshape(2, *estimate.shape)


@pytest.mark.parametrize(
    ("components", "patch", "count"),
    [(range(1), (8, 8), 32), (range(3), (4, 4), 24), (range(1, 2), (6, 5), 8)],
)
def test_the_filter_agrees_with_its_twin(rng, components, patch, count):
    estimate = with_spare_room(2 * rng.standard_normal((3, 2, 20, 20), np.float32))
    noisy = estimate + rng.standard_normal(estimate.shape, np.float32)
    corners = rng.integers([2, 12, 12], size=(5, count, 3)).transpose(2, 0, 1)
    members = np.ravel_multi_index(corners, estimate.shape[1:]).astype(np.int32, order="C")
    sums = np.zeros((2, *estimate.shape), np.float32)
    GroupFilter(estimate, components, patch, count, SHRINKAGE).add(estimate, noisy, members, sums)
    expected = filter_twin(estimate, noisy, members, components, patch, SHRINKAGE)
    assert_allclose(sums, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("size", [(700, 900), (255, 301), (129, 20)])
@pytest.mark.parametrize("name", read_tables())
def test_blocks_that_run_together_never_write_to_the_same_pixels(name, size):
    schedule = build_schedule(read_tables()[name], 25, 3)
    searches = schedule.rounds[0].searches
    # A match lies up to half a window away, and can move that far again in each frame.
    drift = schedule.frame_reach * TRACKING_SIDE // 2
    reach = max(drift, *(search.side // 2 for search in searches))
    extent = max(search.patch[0] for search in searches), LANES // 2
    blocks, waits_for = refinement._order_blocks(size, schedule)
    assert sum(len(rows) * len(columns) for rows, columns in blocks) == size[0] * size[1]
    for earlier, later in itertools.combinations(range(len(blocks)), 2):
        sides = zip(blocks[earlier], blocks[later], strict=True)
        gaps = [max(a.start - b.stop, b.start - a.stop) - 2 * reach for a, b in sides]
        assert earlier in waits_for[later] or gaps[0] >= extent[0] - 1 or gaps[1] >= extent[1] - 1


def test_a_curve_runs_through_its_knots_and_follows_the_level():
    table = read_tables()["grey-balanced"] | {"rounds": 5, "momentum": [1, 3, 2, 0.5]}
    for level, shift in [(25, 0), (50, 0.5), (1e6, 1)]:
        momenta = [round_.blend.momentum for round_ in build_schedule(table, level, 1).rounds]
        assert_allclose(momenta, np.array([1, 2, 3, 2.5, 2]) + shift)


@pytest.mark.parametrize("is_stack", [False, True])
@pytest.mark.parametrize("colours", [1, 3])
@pytest.mark.parametrize("quality", ["fast", "balanced", "best"])
def test_every_schedule_improves_on_its_guide_on_any_threads(
    astronaut, rng, quality, colours, is_stack
):
    frames = [astronaut[20:140, at : at + 64, :colours] for at in range(90, 93 if is_stack else 91)]
    clean = np.moveaxis(frames, -1, 0) / 25
    noisy = (clean + rng.standard_normal(clean.shape)).astype(np.float32)
    guide = ndimage.gaussian_filter(noisy, (0, 0, 1, 1))
    schedule, results = choose_schedule(quality, 25, colours, is_stack), []
    for threads in (1, 3):
        with use_threads(threads):
            results.append(refine(noisy, guide, schedule))
    assert_array_equal(*results)
    assert np.std(results[0] - clean) < 0.85 * np.std(guide - clean)
    assert abs(np.mean(results[0] - noisy)) < 0.01
