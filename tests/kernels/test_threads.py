"""Blocks of work shared among threads."""

import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from dldenoise.kernels.threads import map_blocks, thread_count, use_threads


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_blocks_run_side_by_side_and_come_back_in_order():
    meeting = threading.Barrier(3, timeout=120)

    def work(block):
        meeting.wait()
        return block, thread_count()

    with use_threads(3):
        assert map_blocks(work, range(6)) == [(block, 1) for block in range(6)]


def test_blas_has_one_thread_meanwhile_and_gets_its_own_back():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert map_blocks(lambda _: blas_threads(), range(2)) == [{1}, {1}]
        assert blas_threads() == before


def test_an_error_on_any_thread_reaches_the_caller_and_stops_the_rest():
    started = []

    def work(block):
        started.append(block)
        raise ZeroDivisionError

    with use_threads(3), pytest.raises(ZeroDivisionError):
        map_blocks(work, range(100))
    assert len(started) <= 3


def test_a_block_waits_for_those_that_it_names_unless_one_fails():
    order, chain = [], [[], *([turn] for turn in range(19))]

    def work(block):
        time.sleep(0.002 * (block % 2 == 0))
        order.append(block)
        return 1 / (block - 30)

    with use_threads(4):
        map_blocks(work, range(20), chain)
        assert order == list(range(20))
        with pytest.raises(ZeroDivisionError):
            map_blocks(work, range(25, 45), chain)
