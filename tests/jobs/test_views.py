import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dldenoise.files.picture import Series
from dldenoise.jobs.subjects import Subject
from dldenoise.jobs.views import aligned


def test_axes_are_matched_by_letter_before_size(rng):
    stack = rng.random((2, 2, 5, 6))
    view = aligned(stack.transpose(2, 3, 1, 0), "YXCT", Series(stack, "TCYX"))
    assert_array_equal(view[1:, :, 2:4], stack[1:, :, 2:4])


def test_only_what_may_repeat_is_repeated(rng):
    plane, like = rng.random((5, 6)), Series(np.empty((3, 5, 6, 3)), "ZYXS")
    assert aligned(plane, "YX", like) is None
    assert aligned(plane.T, "YX", like, repeat=True) is None
    assert_array_equal(aligned(plane, "YX", like, repeat=True)[2, :, :, 1], plane)


@pytest.mark.parametrize(
    ("shape", "axes", "spans"),
    [
        ((8, 9), "YX", [(0, 8), (0, 9)]),
        ((30, 40, 3), "YXS", [(10, 20), (15, 25), (0, 3)]),
        ((2, 400), "YX", [(0, 2), (175, 225)]),
        ((400, 2), "YX", [(175, 225), (0, 2)]),
        ((10, 2, 5, 5), "TCYX", [(4, 6), (0, 2), (0, 5), (0, 5)]),
    ],
)
def test_the_centre_holds_at_most_so_many_pixels(shape, axes, spans):
    region = Subject(np.empty(shape), axes, None, None, None, None).central_region(100)
    assert [(part.start, part.stop) for part in region] == spans
