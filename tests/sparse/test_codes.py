from hypothesis import example, given
from hypothesis import strategies as st

from dldenoise.sparse.codes import cut


@given(st.integers(1, 500), st.integers(1, 40))
@example(3, 1)
def test_runs_cover_every_row_once_and_none_is_empty_or_too_long(count, size):
    runs = [range(count)[run] for run in cut(count, size)]
    assert [row for run in runs for row in run] == list(range(count))
    assert all(1 <= len(run) <= size for run in runs)
