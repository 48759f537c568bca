import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grbray.cluster.fanout import MAX_STARTS, bundles, fan_out
from grbray.errors import GrbrayError


@given(st.integers(1, 5000), st.integers(1, 2000), st.floats(1e-6, 1e6))
def test_bundles_hold_every_task_once_and_leave_no_worker_idle(n_tasks, workers, seconds):
    made = list(bundles(range(n_tasks), workers, seconds))
    assert [task for bundle in made for task in bundle] == list(range(n_tasks))
    assert len(made) >= min(n_tasks, workers)


def test_slow_tasks_end_singly_and_quick_ones_spare_the_driver():
    assert [len(bundle) for bundle in bundles(range(120), 2, 30_000)][-10:] == [1] * 10
    assert len(list(bundles(range(40_000), 1600, 14_000))) == 2500


def dying(log, lives):
    def work(task):
        with log.open("a") as stream:
            stream.write("x")
        if log.stat().st_size <= lives:
            os._exit(1)
        return task

    return work


@pytest.mark.ray
def test_a_task_that_kills_its_worker_once_is_done_again(tmp_path):
    assert sorted(fan_out("try", None, dying(tmp_path / "log", 1), range(30), "cpu", 1, 1)) == list(range(30))


@pytest.mark.ray
@pytest.mark.slow
def test_a_task_that_always_kills_its_worker_ends_the_stage(tmp_path):
    with pytest.raises(GrbrayError, match=f"died {MAX_STARTS} times"):
        list(fan_out("try", None, dying(tmp_path / "log", 1000), [0], "cpu", 1, 1))
    assert (tmp_path / "log").stat().st_size == MAX_STARTS
